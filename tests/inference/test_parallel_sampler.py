"""The GPU's sampler, on the CPU."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import retinue
from retinue.arrays import count
from retinue.fitting import sampling
from retinue.inference import uncollapsed
from retinue.inference.uncollapsed import UncollapsedKernel
from retinue.models.core.counts import Data
from retinue.models.lda import LDA

CPU = jax.local_devices(backend="cpu")[0]
KEY = np.ones(2, np.uint32)


def test_it_keeps_the_enumerated_posterior():
    (check,) = retinue.verify("polya-wr", rule="exact", checks="gpu")
    assert check.status == "passed", check


def test_the_check_notices_chunks_that_are_each_given_all_of_phi(monkeypatch):
    monkeypatch.setattr(uncollapsed, "_log_dirichlet", equal_shares(uncollapsed._log_dirichlet))
    (check,) = retinue.verify("polya-w", rule="exact", checks="gpu")
    uncollapsed._sweep.clear_cache()
    assert check.status == "failed"


def equal_shares(draw):
    answers = iter([lambda key, concentration: 0.0 * concentration, draw])
    return lambda *arguments: next(answers)(*arguments)


def test_a_fit_learns_and_resumes_even_with_a_tiny_beta(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "find_gpu", lambda model: CPU)
    graph = retinue.planted_graph(num_readers=40, num_writers=50, num_edges=500).graph
    run = {"model": "lda", "beta": 1e-8, "num_topics": 5, "num_chains": 1, "device": "gpu"}
    whole, half = (retinue.fit(graph, **run, num_sweeps=sweeps) for sweeps in (20, 10))
    whole.save(tmp_path / "whole")
    retinue.fit(graph, resume=half, num_sweeps=20).save(tmp_path / "resumed")
    assert (tmp_path / "whole").read_bytes() == (tmp_path / "resumed").read_bytes()
    assert retinue.load(tmp_path / "whole").settings["device"] == "gpu"

    (chain,), (early,) = whole.chains, half.chains
    np.testing.assert_array_equal(chain.trace["sizes"][-1], count(chain.latest.labels, 6))
    assert np.ptp(chain.latest.learned["alpha"]) > 0
    # With so small a beta, labels move among a writer's topics and never to a new one.
    now, before = (set(zip(graph.writer, c.latest.labels, strict=True)) for c in (chain, early))
    assert now < before


def test_memory_does_not_grow_with_writers_times_topics():
    size, num_topics = 1_000_000, 1000
    edges = np.arange(size, dtype=np.int32)
    data, model = Data(edges // 10_000, edges, 100, size, num_topics), LDA()
    prior = model.prior(data)
    kernel = UncollapsedKernel(model, data, prior, CPU, cells=1_000_000)
    sweep = jax.jit(lambda state: kernel.sweep(KEY, state, prior))
    compiled = sweep.lower(kernel.state(np.zeros(size, data.label_type))).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < size * num_topics * 4 / 10


def test_a_sweep_that_would_not_fit_on_the_device_is_refused(monkeypatch):
    edges = np.arange(100_000, dtype=np.int32)
    data, model = Data(edges, edges % 10, len(edges), 10, 10_000), LDA()  # theta takes 4 GB
    monkeypatch.setattr(uncollapsed, "_free_memory", lambda device: 3e9)
    with pytest.raises(retinue.InputError, match=r"GPU's memory, and 3\.0 GB"):
        UncollapsedKernel(model, data, model.prior(data), CPU)
    monkeypatch.setattr(uncollapsed, "_free_memory", lambda device: 80e9)
    UncollapsedKernel(model, data, model.prior(data), CPU)


def test_only_the_labels_asked_for_leave_the_device(monkeypatch):
    edges, some = np.arange(1000, dtype=np.int32), np.array([3, 500, 998])
    data, model = Data(edges // 10, edges % 7, 100, 7, 5), LDA()
    kernel = UncollapsedKernel(model, data, model.prior(data), CPU)
    state, copied, to_host = kernel.state((edges % 5).astype(np.uint8)), [], np.asarray
    monkeypatch.setattr(np, "asarray", lambda x, *a, **k: copied.append(x) or to_host(x, *a, **k))
    assert kernel.labels(state, some).tolist() == [3, 0, 3]
    assert [x.size for x in copied if isinstance(x, jax.Array)] == [3]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "2path-w"}, "2path-w .* CPU only"),
        ({"model": "polya-w", "rule": "published"}, "CPU only"),
        ({"shards": 2}, "shards or a GPU"),
        ({"device": "tpu"}, "cpu, gpu"),
    ],
)
def test_what_a_gpu_cannot_run_is_refused(settings, message, planted):
    with pytest.raises(retinue.InputError, match=message):
        retinue.fit(planted.graph, **{"device": "gpu", **settings})


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="this machine has a GPU")
def test_a_missing_gpu_is_one_message(command, tmp_path):
    (tmp_path / "edges.csv").write_text("1,2\n1,3\n2,3\n")
    status, _, said = command(
        "fit", tmp_path / "edges.csv", "-o", tmp_path / "a", "--device", "gpu"
    )
    assert status == 2
    assert "finds no GPU" in said


# A second CPU device, made JAX's first choice, stands in for a GPU.
ELSEWHERE = """
import jax, retinue
from retinue.inference.gibbs import Sampler
cpu, other = jax.devices("cpu")
jax.config.update("jax_default_device", other)
jax.config.update("jax_transfer_guard_device_to_device", "disallow")
observe, put, seen = Sampler.observe, jax.device_put, set()
def putting(tree, *arguments, **options):  # JAX's own guard would refuse a copy within a device
    seen.update(leaf.device for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array))
    return put(tree, *arguments, **options)
def observed(*arguments):
    seen.update(device for array in jax.live_arrays() for device in array.devices())
    return observe(*arguments)
Sampler.observe, jax.device_put = observed, putting
for shards in (1, 2):
    retinue.fit([(0, 0), (0, 1), (1, 1)], num_topics=5, num_sweeps=11, num_chains=1, shards=shards)
assert seen == {cpu}, seen
"""


def test_the_default_sampler_keeps_to_the_cpu_when_jax_prefers_another_device():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run([sys.executable, "-c", ELSEWHERE], env=environment, check=True)
