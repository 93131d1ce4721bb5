"""`CollapsedGibbs`: its chains against enumeration, and its place in NumPyro and ArviZ."""

import re
import subprocess
import sys
from pathlib import Path

import arviz as az
import idioms
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro import sample
from numpyro.infer import MCMC
from random_models import random_model
from scipy import stats
from textbook_models import CASES, author_topic, background, enumerated, lda, mixture

import retinue
from retinue.inference.derivation.collapsed_gibbs import DerivedSampler, dirichlet
from retinue.inference.derivation.lda_sweep import LDASweep
from retinue.inference.kernel import xla

FALSE_ALARM, SEED = 1e-5, 0


def run(model, data, draws=50, seed=SEED, **options):
    options = {"num_warmup": 20, "num_samples": draws, "progress_bar": False, **options}
    mcmc = MCMC(retinue.CollapsedGibbs(model), **options)
    mcmc.run(jax.random.key(seed), **data)
    return mcmc


def assert_matches_enumeration(model, data):
    """Test the frequency of every state, in draws that are too far apart to be correlated."""
    states, posterior = enumerated(model, data)
    sweeper = DerivedSampler(retinue.derive(model, **data)).sweeper

    def thirty_sweeps(state, keys):
        state, _ = jax.lax.scan(lambda state, key: (sweeper.sweep(key, state), None), state, keys)
        return state, sweeper.labels(state)

    keys = np.random.default_rng(SEED).integers(2**32, size=(2000, 30, 2), dtype=np.uint32)
    samples = jax.jit(
        lambda keys: jax.lax.scan(thirty_sweeps, sweeper.start(keys[-1, 0]), keys)[1]
    )(keys)

    def rows(labels):
        return np.hstack([np.reshape(labels[s], (len(labels[s]), -1)) for s in states])

    number = {tuple(row): n for n, row in enumerate(rows(states).tolist())}
    drawn = np.array([number[tuple(row)] for row in rows(samples).tolist()])  # none is impossible
    # States are pooled into bins by their probability, so that each bin expects many draws.
    order = np.argsort(posterior, kind="stable")
    bins = np.unique((40 * posterior[order].cumsum() - 1e-9).astype(int), return_inverse=True)[1]
    bins = bins[np.argsort(order)]
    expected = np.bincount(bins, posterior)
    observed = np.bincount(bins[drawn], minlength=len(expected))
    assert stats.chisquare(observed, expected * len(drawn)).pvalue > FALSE_ALARM


@pytest.mark.parametrize("name", CASES)
def test_the_chain_of_a_textbook_model_matches_the_enumerated_posterior(name):
    assert_matches_enumeration(*CASES[name][:2])


def many_values(doc, word):
    """Enough values to be weighed as a vector, with a prior that differs in every cell."""
    phi = sample("phi", dist.Dirichlet(0.2 + np.arange(40.0).reshape(10, 4) % 7 / 3))
    z = sample("z", dist.Categorical(idioms.table("theta", 2, 10)[doc]))
    sample("w", dist.Categorical(phi[z]), obs=word)


def few_of_many_authors(doc, word):
    wrote = np.array([[0, 0, 1, 0, 0, 0, 0], [0, 1, 1, 0, 0, 0, 2]])
    author_topic(1 - doc, word, wrote, V=4, K=2)


@pytest.mark.parametrize(
    "model", [many_values, few_of_many_authors, idioms.padded_documents, idioms.markov_chain]
)
def test_the_other_routes_through_the_sampler_match_it_too(model):
    assert_matches_enumeration(model, idioms.DATA)


@settings(max_examples=2)
@given(st.integers(0, 2**32 - 1))
def test_the_chain_of_a_random_model_matches_it_too(seed):
    assert_matches_enumeration(random_model(seed), {})


def test_lda_reaches_the_fast_kernel_however_it_is_written():
    def is_fast(model, data=idioms.DATA):
        return isinstance(DerivedSampler(retinue.derive(model, **data)).sweeper, LDASweep)

    assert is_fast(lda, CASES["lda"].data)
    assert all(map(is_fast, [idioms.padded_documents, idioms.sizes_from_the_data]))
    assert not any(map(is_fast, [idioms.only_words_masked, idioms.captions, many_values]))


@pytest.mark.parametrize("model", [background, author_topic, mixture])
def test_a_sweep_is_native_and_copies_no_large_array(model):
    rng, size = np.random.default_rng(0), 3000
    data = {
        "doc": rng.integers(50, size=size),
        "word": rng.integers(70, size=size),
        "V": 70,
        "K": 40,
    }
    if model is mixture:
        data = {"words": data["word"].reshape(-1, 3), "V": 70, "K": 40}
    else:
        data |= {"D": 50} if model is background else {"wrote": np.eye(50) + np.eye(50)[::-1]}
    sweeper = DerivedSampler(retinue.derive(model, **data)).sweeper
    key = np.zeros(2, np.uint32)
    lowered = jax.jit(sweeper.sweep, donate_argnums=1).lower(
        key, jax.eval_shape(sweeper.start, key)
    )
    assert "callback" not in lowered.as_text()
    compiled = lowered.compile()
    assert not xla.dispatches_a_loop(compiled)
    in_loops = compiled.as_text().split("ENTRY")[0]
    assert not re.findall(r"= \w+\[\d{4,}\]\S* copy\(", in_loops)


def test_tables_are_drawn_given_the_labels_and_arviz_reads_them():
    model, data, *_ = CASES["background"]
    mcmc = run(model, data, draws=1000, num_chains=2, chain_method="vectorized")
    samples, derived = jax.device_get(mcmc.get_samples()), retinue.derive(model, **data)
    assert set(samples) == {"theta", "phi", "share", "common", "z", "x"}
    counts = [
        derived.counts({"z": z, "x": x}) for z, x in zip(samples["z"], samples["x"], strict=True)
    ]
    for name, cell, outcome in [("share", (0,), 1), ("phi", (2, 1), 1), ("theta", (0, 2), 2)]:
        a = np.array([(n[name] + derived.concentrations[name])[cell[0]] for n in counts])
        law = stats.beta(a[:, outcome], a.sum(axis=1) - a[:, outcome])
        assert stats.kstest(law.cdf(samples[name][:, *cell]), "uniform").pvalue > FALSE_ALARM
    found = az.from_numpyro(mcmc)
    assert found.posterior["z"].dims == ("chain", "draw", "tokens")
    assert not np.array_equal(*found.posterior["z"].values)


@pytest.mark.parametrize("a", [0.05, 1.0, 3e5])
def test_rows_are_dirichlet_at_any_concentration(a):
    rows = dirichlet(jax.random.key(SEED), jnp.tile(jnp.array([a, 2 * a, 1.0]), (20_000, 1)))
    drawn = np.asarray(rows[:, 0], float)
    law, floor = stats.beta(a, 2 * a + 1), 1e-30  # below which single precision gives out
    uniform = (law.cdf(drawn[drawn > floor]) - law.cdf(floor)) / law.sf(floor)
    assert stats.kstest(uniform, "uniform").pvalue > FALSE_ALARM


def test_every_chain_method_gives_the_same_chains():
    script = """
import numpyro; numpyro.set_host_device_count(2)
import jax, numpy as np, retinue
from textbook_models import CASES
model, data, *_ = CASES["seeded"]
kernel, found = retinue.CollapsedGibbs(model), []
for method in "sequential", "parallel", "vectorized":
    options = dict(num_chains=2, chain_method=method, progress_bar=False)
    mcmc = numpyro.infer.MCMC(kernel, num_warmup=3, num_samples=30, **options)
    mcmc.run(jax.random.PRNGKey(0), *data.values(), extra_fields=["~z.phi", "~z.theta"])
    found.append(mcmc.get_samples(group_by_chain=True)["z"])
assert all(np.array_equal(found[0], z) for z in found) and not np.array_equal(*found[0])
"""
    tests = str(Path(idioms.__file__).parent)
    subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", script], cwd=tests, check=True
    )


def test_new_data_are_derived_afresh_and_impossible_labels_are_never_passed_off():
    def told(seen):
        z = sample("z", dist.Categorical(jnp.ones(3) / 3))
        sample("seen", dist.Categorical(jnp.eye(4)[z]), obs=seen)
        idioms.deterministic("twice", 2 * z)

    mcmc = MCMC(retinue.CollapsedGibbs(told), num_warmup=1, num_samples=5, jit_model_args=True)
    seen = np.array(2)
    for value, expected in [(2, 2), (1, 1), (3, -1)]:
        seen[()] = value
        mcmc.run(jax.random.key(0), seen)
        assert mcmc.get_samples()["twice"].tolist() == [2 * expected] * 5


def test_a_function_with_no_labels_gets_exact_draws_of_its_tables():
    def coin():
        sample("y", dist.Bernoulli(sample("p", dist.Beta(1, 1))), obs=np.array([1, 1, 1, 0.0]))

    drawn = run(coin, {}, draws=1000).get_samples()["p"]
    assert stats.kstest(drawn, stats.beta(4, 2).cdf).pvalue > FALSE_ALARM


def test_a_chain_starts_at_the_labels_that_it_is_given():
    kernel, (_, data, *_), z = retinue.CollapsedGibbs(lda), CASES["lda"], np.array([2, 0, 1, 2])
    state = kernel.init(jax.random.key(0), 0, {"z": z}, (), data)
    assert kernel.postprocess_fn((), data)(state.z)["z"].tolist() == z.tolist()
    with pytest.raises(retinue.InputError, match="`init_params` must hold 'z'"):
        kernel.init(jax.random.key(0), 0, {"z": z[:2]}, (), data)
