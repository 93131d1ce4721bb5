import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks")

SCRIPT = """
import multiprocessing, numpy as np, retinue, sys
from scipy import sparse

def fit():
    edges = sparse.csr_array(np.tri(6, 7))
    return retinue.fit(edges, num_topics=2, num_sweeps=2, num_chains=1)

def train():
    fit().save(sys.argv[1])
    return "trained"

def score():
    return len(retinue.load(sys.argv[1]).recommend(0, n=2))

def use_jax():
    from retinue.inference.devices import on_cpu
    return on_cpu(np.ones(1))

def in_child(job):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            print(pool.apply_async(job).get(60))
        except retinue.InputError as error:
            print(error)

in_child(train)
fit()
in_child(use_jax)
in_child(score)
"""


def test_a_forked_child_samples_only_if_its_parent_has_not_and_can_always_score(tmp_path):
    command = [sys.executable, "-c", SCRIPT, tmp_path / "a.fit"]
    before, after, scored = subprocess.check_output(command, text=True, timeout=200).splitlines()
    assert (before, scored) == ("trained", "2")
    assert "used JAX" in after
    assert '"spawn"' in after
