"""Keeping compiled kernels between runs."""

import os
import subprocess
import sys
from functools import partial
from types import ModuleType
from unittest.mock import Mock

import jax
import numpy as np
import pytest

import retinue
from retinue.inference.em import expectation
from retinue.inference.kernel import cache, compiling, general, lists, native, sparse, sweep
from retinue.inference.kernel.compiling import compiled
from retinue.inference.kernel.edge_range import EdgeRange
from retinue.inference.kernel.fingerprint import fingerprint
from retinue.models import lda
from retinue.models.core.conditional import Prior
from retinue.models.names import NAMES, model_named

TERMS = list(np.arange(6, dtype=np.float32).reshape(2, 3))
FIT = """
import jax, retinue
events = []
jax.monitoring.register_event_duration_secs_listener(lambda _, __, **about: events.append(about))
edges = [(reader, reader * step % 17) for reader in range(40) for step in (1, 2, 3)]
print(retinue.fit(edges, num_topics=4, num_sweeps=5, num_chains=2).labels.tolist())
print({"fun_name": "tagged"} in events)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RETINUE_CACHE", str(tmp_path / "kernels"))
    return tmp_path / "kernels"


def compiles(terms=TERMS):
    """Run a small kernel as a new process would, and return whether it had to be compiled."""
    kernel, lowered = compiled(native.total), []
    lower = kernel.lower
    kernel.lower = lambda *arguments: lowered.append(1) or lower(*arguments)
    result = kernel(terms)
    np.testing.assert_array_equal(result, sum(terms))
    assert jax.typeof(result) == jax.typeof(terms[0])
    return bool(lowered)


def test_a_second_process_traces_no_kernel_and_gives_the_same_fit(folder):
    def run(hash_seed):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-c", FIT], env=environment).splitlines()

    (first, cold), (second, warm) = run("1"), run("2")
    assert (cold, warm) == (b"True", b"False")
    assert first == second


def test_a_kernel_is_compiled_or_loaded_once_for_a_whole_fit(planted, folder, monkeypatch):
    retinue.fit(planted.graph, "lda", num_topics=5, num_sweeps=1, num_chains=1)
    for path in folder.glob("*"):
        path.unlink()
    asked, fetch = [], cache.fetch
    monkeypatch.setattr(cache, "fetch", lambda key: asked.append(key) or fetch(key))
    for _ in "compiled", "loaded":
        asked.clear()
        sweep.compiled_sweep.cache_clear()
        retinue.fit(planted.graph, "lda", num_topics=5, num_sweeps=12, num_chains=4, cores=4)
        assert 0 < len(asked) == len(set(asked))


def test_a_kernel_is_kept_for_its_own_types_and_setting_only(folder, monkeypatch):
    assert compiles()
    assert not compiles()
    assert compiles([term[:2] for term in TERMS])
    assert compiles([term.astype(np.int32) for term in TERMS])
    with jax.enable_x64():
        assert compiles()
    other = type("Topology", (), {"fingerprint": lambda self: 1})()
    monkeypatch.setattr(compiling, "get_topology_for_devices", lambda devices: other)
    assert compiles()
    monkeypatch.setattr(jax, "__version__", "99")
    assert compiles()
    monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math=true")
    assert compiles()


def test_every_built_in_model_and_kernel_has_a_fingerprint():
    assert fingerprint((sweep.sweep, sparse.resample, general.resample, expectation._sums))
    conditionals = {
        model_named(name, rule=rule).conditional()
        for name in NAMES
        for rule in ("exact", "published")
    }
    found = {fingerprint(conditional) for conditional in conditionals}
    assert None not in found
    assert len(found) == len(conditionals)


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (lists, "NO_LABEL", 2**29),
        (native, "_TAG_BODIES", not native._TAG_BODIES),
        (native.get, "__code__", native.bump.__code__),
        (EdgeRange, "patched", 1),
        (Prior, "__getattr__", Prior.at),
    ],
)
def test_a_change_deep_in_the_code_changes_the_fingerprint(owner, name, value, monkeypatch):
    before = fingerprint((sweep.sweep, lists.fill))
    monkeypatch.setattr(owner, name, value, raising=False)
    after = fingerprint((sweep.sweep, lists.fill))
    assert len({before, after, None}) == 3


def test_closures_and_bound_arguments_are_part_of_the_fingerprint():
    assert fingerprint(native.native(native.get)) != fingerprint(native.native(native.put))
    assert fingerprint(partial(native.read, size=2)) != fingerprint(partial(native.read, size=3))


def test_a_users_own_code_is_never_kept(folder, monkeypatch):
    namesake = ModuleType("profile")
    monkeypatch.setitem(sys.modules, "profile", namesake)
    exec("def part(n_kw, prior): return n_kw", vars(namesake))

    class Own:
        def __call__(self, n_kw, prior):
            return n_kw

    wrapped = jax.vmap(Own()), jax.jit(Own()), jax.vmap(jax.numpy.add, (0, None))
    for own in (lambda n_kw, prior: n_kw, Own(), Own().__call__, namesake.part, *wrapped):
        assert fingerprint(lda.LDA().factors()._replace(writer=own)) is None
    assert compiled(lambda x: x + 1)(np.float32(1)) == 2
    assert not list(folder.glob("*"))


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-1], lambda b: b[:500] + bytes([b[500] ^ 1]) + b[501:]],
    ids=["empty", "cut", "flipped"],
)
def test_a_damaged_kernel_is_replaced(folder, damage):
    compiles()
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert compiles()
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


def test_nothing_is_kept_beside_a_cache_of_jax(folder, monkeypatch):
    values = {**jax.config.values, "jax_compilation_cache_dir": "somewhere"}
    monkeypatch.setattr(type(jax.config), "values", values)
    assert compiles()
    assert not folder.exists()


def test_the_kernels_unused_for_longest_make_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    content = np.random.default_rng(0).bytes(1000)
    for age, key in enumerate("ab"):
        cache.keep(key, content)
        os.utime(folder / f"{key}.kernel", (age, age))
    (folder / "notes.txt").write_bytes(5 * content)
    assert cache.fetch("a") == content
    cache.keep("c", content)
    assert sorted(os.listdir(folder)) == ["a.kernel", "c.kernel", "notes.txt"]
