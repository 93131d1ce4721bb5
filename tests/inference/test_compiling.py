"""Compiling kernels and keeping them between runs, and what happens when JAX changes."""

import os
import subprocess
import sys
import warnings
from unittest.mock import Mock

import jax
import numpy as np
import pytest
from jax.experimental import xla_metadata

import retinue
from retinue.inference.kernel import cache, native, sweep, xla
from retinue.inference.kernel.compiling import compiled
from retinue.models.core.counts import Data
from retinue.models.lda import LDA

pytestmark = pytest.mark.filterwarnings("error")

EDGES = [(reader, reader * step % 17) for reader in range(40) for step in (1, 2, 3)]
HIT = "/jax/compilation_cache/cache_hits"
FIT = f"""
import jax, retinue
events, before = [], dict(jax.config.values)
jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
print(retinue.fit({EDGES}, num_topics=4, num_sweeps=5, num_chains=2).labels.tolist())
print(events.count("{HIT}"), events.count("/jax/compilation_cache/cache_misses"))
print([name for name, value in before.items() if jax.config.values[name] != value])
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RETINUE_CACHE", str(tmp_path / "kernels"))
    return tmp_path / "kernels"


def fit_elsewhere(**environment):
    """Return the labels, the cache's hits and misses, and the settings of JAX that changed."""
    command = [sys.executable, "-c", FIT]
    return subprocess.check_output(command, env=os.environ | environment, text=True).splitlines()


def compiles(size=3):
    """Run a small kernel as a new process would, and return whether it had to be compiled."""
    terms, events = list(np.arange(2 * size, dtype=np.float32).reshape(2, size)), []

    def listen(event, **_):
        events.append(event)

    jax.monitoring.register_event_listener(listen)
    try:
        np.testing.assert_array_equal(compiled(native.total)(terms), sum(terms))
    finally:
        jax.monitoring.unregister_event_listener(listen)
    return HIT not in events


def test_a_second_process_compiles_no_kernel_and_gives_the_same_fit(folder):
    first, cold, changed = fit_elsewhere(PYTHONHASHSEED="1")
    # Naming only a GPU leaves out the CPU, which the kernel needs.
    second, warm, changed_for_gpu = fit_elsewhere(PYTHONHASHSEED="2", JAX_PLATFORMS="cuda")
    assert (cold, warm) == ("0 2", "2 0")
    assert first == second
    assert (changed, changed_for_gpu) == ("[]", "['jax_platforms']")


def test_jax_started_without_the_cpu_is_one_message(monkeypatch):
    monkeypatch.setattr(jax, "local_devices", Mock(side_effect=RuntimeError("Unknown backend cpu")))
    with pytest.raises(retinue.InputError, match="JAX_PLATFORMS=cuda,cpu"):
        retinue.fit(EDGES, num_topics=4)


def test_only_kernels_are_kept_and_each_for_its_own_types(folder):
    assert [compiles(), compiles(), compiles(size=2)] == [True, False, True]
    jax.jit(lambda x: x + 1)(1)
    assert len(list(folder.glob("*-cache"))) == 2


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-1], lambda b: b[:500] + bytes([b[500] ^ 1]) + b[501:]],
    ids=["empty", "cut", "flipped"],
)
def test_a_damaged_kernel_is_replaced(folder, damage):
    compiles()
    (path,) = folder.glob("*-cache")
    path.write_bytes(damage(path.read_bytes()))
    assert compiles()
    compiles()
    assert not compiles()


def test_the_cache_may_be_off_or_out_of_reach(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    for setting in ("off", "0", str(tmp_path / "file" / "kernels")):
        monkeypatch.setenv("RETINUE_CACHE", setting)
        assert compiles()
        assert compiles()
    monkeypatch.delenv("RETINUE_CACHE")
    monkeypatch.setattr(cache, "user_cache_path", Mock(side_effect=RuntimeError("no home")))
    assert compiles()
    assert os.listdir() == ["file"]


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX permissions")
def test_a_folder_that_others_can_write_to_is_not_used(folder):
    compiles()
    assert folder.stat().st_mode & 0o077 == 0
    folder.chmod(0o777)
    assert compiles()


@pytest.mark.parametrize("name", ["jax_compilation_cache_dir", "jax_enable_compilation_cache"])
def test_the_users_own_cache_settings_are_respected(name, folder, tmp_path):
    before, own = jax.config.values[name], name.endswith("dir") and str(tmp_path / "own")
    cache._configure({name: own})
    try:
        compiles()
        assert jax.config.values[name] == own
    finally:
        cache._configure({name: before})
    assert not list(folder.glob("*-cache"))


def test_the_kernels_unused_for_longest_make_room(folder, monkeypatch):
    compiles(2)
    (path,) = folder.glob("*-cache")
    monkeypatch.setattr(cache, "MOST_BYTES", int(2.5 * path.stat().st_size))
    (folder / "notes.txt").write_bytes(bytes(cache.MOST_BYTES))
    assert [compiles(size) for size in (3, 2, 4, 2, 3)] == [True, False, True, False, True]
    assert (folder / "notes.txt").exists()


def test_an_option_that_xla_has_dropped_is_left_out(folder, monkeypatch):
    usual = dict(xla.KERNEL_OPTIONS)
    monkeypatch.setitem(xla.KERNEL_OPTIONS, "xla_cpu_no_such_option", True)
    assert xla.known(xla.KERNEL_OPTIONS) == usual
    assert compiles()


@pytest.mark.parametrize(("name", "num_topics"), [("wlda-w", 1000), ("lda", 50_000)])
def test_many_topics_compile_to_one_function(name, num_topics):
    """With several cores in sight, older XLA would share long operations among threads and fail."""
    fit = retinue.fit(EDGES, name, num_topics=num_topics, num_sweeps=1, num_chains=1)
    assert len(fit.labels) == fit.graph.num_edges


@pytest.fixture
def forget_kernels():
    def forget():
        sweep.compiled_sweep.cache_clear()
        sweep._compiled_fill.cache_clear()

    yield forget
    forget()


def test_a_tag_that_xla_ignores_is_reported_even_from_the_cache(
    folder, forget_kernels, monkeypatch
):
    """On a small graph, newer XLA compiles the loop as one function of its own accord."""
    edges, model, tag = np.arange(300_000, dtype=np.int32), LDA(), xla_metadata.set_xla_metadata
    data = Data(edges // 25, edges % 20_000, 12_000, 20_000, 50)
    prior = model.prior(data)
    kernel = sweep.Kernel(model.conditional(), data, prior, False)
    state = kernel.state(np.zeros(len(edges), np.uint8))
    renamed = lambda result, **_: tag(result, another_tag="true", inlineable="false")  # noqa: E731
    monkeypatch.setattr(xla_metadata, "set_xla_metadata", renamed)
    for _ in "compiled", "loaded":
        forget_kernels()
        kernel = sweep.Kernel(model.conditional(), data, prior, False)
        with pytest.raises(UserWarning, match="slower"):
            kernel.sweep(np.ones(2, np.uint32), state, prior)


def test_a_fit_is_the_same_if_jax_drops_the_tag(forget_kernels, monkeypatch):
    def labels():
        forget_kernels()
        return retinue.fit(EDGES, num_topics=4, num_sweeps=2, num_chains=1).labels

    with monkeypatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setitem(sys.modules, xla_metadata.__name__, None)
        plain = labels()
    np.testing.assert_array_equal(plain, labels())
