"""The Gibbs sampler under NumPyro's MCMC."""

import os
import subprocess
import sys
from itertools import product

import arviz as az
import jax
import numpy as np
import pytest
from numpyro.infer import MCMC
from scipy.special import softmax

from retinue import InputError
from retinue.inference.mcmc import Gibbs
from retinue.machine.threads import available_cores
from retinue.models.core.counts import CountTables, Data
from retinue.models.names import model_named

DATA = Data(np.array([0, 0, 1, 1, 2], np.int32), np.array([0, 1, 0, 2, 2], np.int32), 3, 3, 2)


def run(model, num_samples, **options):
    mcmc = MCMC(
        Gibbs(model, DATA), num_warmup=12, num_samples=num_samples, progress_bar=False, **options
    )
    mcmc.run(jax.random.key(0), extra_fields=["labels"])
    return mcmc


def test_draws_follow_the_enumerated_posterior():
    model = model_named("lda", alpha=0.7, beta=0.4)
    states = np.array(list(product(range(2), repeat=5)), np.uint8)
    joints = np.array([model.log_joint(CountTables(DATA, z), model.prior(DATA)) for z in states])
    mcmc = run(model, 2_000)
    visited = np.asarray(mcmc.get_extra_fields()["labels"]) @ 2 ** np.arange(5)[::-1]
    distance = abs(np.bincount(visited, minlength=32) / 2_000 - softmax(joints)).sum() / 2
    # Independent draws would be 0.05 away, and uniform labels are four times as far.
    assert distance < 0.1 < abs(1 / 32 - softmax(joints)).sum() / 4
    assert np.asarray(mcmc.get_samples()["log_joint"]) == pytest.approx(joints[visited], abs=1e-3)


def test_vectorised_chains_learn_their_own_hyperparameters():
    model = model_named("lda")
    mcmc = run(model, 30, num_chains=2, chain_method="vectorized")
    draws = mcmc.get_samples(group_by_chain=True)
    assert draws["alpha"].shape == (2, 30, 2)
    assert len(np.unique(draws["beta"])) > 20
    learned = {name: np.asarray(draws[name][1, -1], float) for name in model.learned}
    tables = CountTables(DATA, np.asarray(mcmc.get_extra_fields()["labels"][-1]))
    joint = model.log_joint(tables, model.settle(DATA, model.prior(DATA), learned))
    assert float(draws["log_joint"][1, -1]) == pytest.approx(joint, abs=1e-3)
    assert az.from_numpyro(mcmc).posterior["beta"].shape == (2, 30)


def test_a_published_rule_has_no_log_joint_and_data_is_not_given_twice():
    mcmc = run(model_named("polya-w", rule="published"), 3)
    assert set(mcmc.get_samples()) == {"sizes"}
    assert (mcmc.get_samples()["sizes"].sum(axis=1) == 5).all()
    with pytest.raises(InputError, match="alone"):
        mcmc.run(jax.random.key(0), DATA.reader)


# Labels of this size are too large for JAX to copy without the help of another thread.
PARALLEL = """
import jax, numpy as np, retinue
from numpyro.infer import MCMC
from retinue.inference.mcmc import Gibbs
from retinue.models.core.counts import Data
from retinue.models.lda import LDA
edges = np.arange(200_000, dtype=np.int32)
kernel = Gibbs(LDA(), Data(edges // 20, edges % 1000, 10_000, 1000, 5))
mcmc = MCMC(kernel, num_warmup=1, num_samples=2, num_chains=2, progress_bar=False)
try:
    mcmc.run(jax.random.key(0))
    print(mcmc.chain_method, mcmc.get_samples()["sizes"].sum(axis=1).tolist())
except retinue.InputError as error:
    print(error)
"""


def test_parallel_chains_run_or_are_refused_with_the_remedy():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    command = [sys.executable, "-c", PARALLEL]
    said = subprocess.check_output(command, env=environment, text=True, timeout=120)
    if available_cores() <= 2:
        assert 'chain_method="sequential"' in said
    else:
        assert said == f"parallel {[200_000.0] * 4}\n"
