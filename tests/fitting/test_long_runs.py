"""Reproducibility, saved fits, checkpoints and resuming."""

import io
import json
import os
import pickle
import random
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import retinue
from retinue.fitting import sampling
from retinue.io.writing import write_table
from retinue.posterior.saved import read_run

FIXTURES = Path(__file__).parents[1] / "fixtures"
RUN = {"num_topics": 5, "num_chains": 3, "num_sweeps": 40}
# The command line, with a checkpoint at every report of progress.
EAGER = """
import signal, retinue.fitting.sampling
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
retinue.fitting.sampling.CHECKPOINT_SECONDS = 0
import retinue.__main__
"""


def as_bytes(fit, folder):
    fit.save(folder / "compared.fit")
    return (folder / "compared.fit").read_bytes()


@pytest.fixture(scope="module")
def saved(planted, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "planted.fit"
    retinue.fit(planted.graph, **RUN).save(path)
    return path


def test_cores_do_not_change_a_fit_and_seeds_do(planted, saved, tmp_path):
    for cores in (1, 3):
        assert (
            as_bytes(retinue.fit(planted.graph, **RUN, cores=cores), tmp_path) == saved.read_bytes()
        )
    labels = [
        c.latest.labels.tobytes()
        for seed in (0, 1)
        for c in retinue.fit(planted.graph, **RUN, seed=seed).chains
    ]
    assert len(set(labels)) == 6


@pytest.mark.parametrize("name", ["polya-w", "f2step"])
def test_an_interrupted_fit_resumes_to_the_same_file(name, planted, tmp_path, monkeypatch):
    whole = as_bytes(retinue.fit(planted.graph, name, **RUN), tmp_path)

    def until_interrupted(sampler, seed, chains, schedule, watch, cores):
        first = list(sampler.run((seed, 0), None, schedule, watch, lambda: None))[29]
        yield (first, None, None), 30
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(sampling, "run_chains", until_interrupted)
        with pytest.raises(KeyboardInterrupt, match="30 of 120 sweeps") as stop:
            retinue.fit(planted.graph, name, **RUN, checkpoint=tmp_path / "kept")
    with pytest.raises(retinue.InputError, match="unfinished"):
        retinue.load(tmp_path / "kept")
    for earlier in (stop.value.run, tmp_path / "kept"):
        assert as_bytes(retinue.fit(planted.graph, resume=earlier), tmp_path) == whole


@pytest.mark.parametrize("name", ["polya-w", "f2step"])
def test_a_finished_fit_runs_for_longer(name, planted, tmp_path):
    longer = retinue.fit(
        planted.graph, resume=retinue.fit(planted.graph, name, **RUN), num_sweeps=80
    )
    direct = retinue.fit(planted.graph, name, **{**RUN, "num_sweeps": 80})
    assert as_bytes(longer, tmp_path) == as_bytes(direct, tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"num_topics": 6},
        {"num_chains": 2},
        {"num_sweeps": 30},
        {"lambda1": 0.3},
        {"model": "lda"},
    ],
)
def test_resuming_with_other_settings_is_refused(change, planted, saved):
    with pytest.raises(retinue.InputError, match=f"Cannot resume.*{next(iter(change))}"):
        retinue.fit(planted.graph, resume=saved, **change)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"num_sweeps": 80},
        {"num_topics": "auto"},
        {"model": "plsa"},
        {"graph": [(1, 2)]},
    ],
    ids=str,
)
def test_the_checkpoint_of_another_fit_is_named_and_kept(change, planted, saved, tmp_path):
    checkpoint = tmp_path / "work.checkpoint"
    checkpoint.write_bytes(saved.read_bytes())
    arguments = {"graph": ["cat dog"]} if "model" in change else {"graph": planted.graph, **RUN}
    with pytest.raises(retinue.InputError, match=r"work.checkpoint holds the work of another fit"):
        retinue.fit(**arguments | change, checkpoint=checkpoint)
    assert checkpoint.read_bytes() == saved.read_bytes()


def test_a_longer_run_may_take_over_its_own_checkpoint(planted, saved, tmp_path):
    checkpoint = tmp_path / "work.checkpoint"
    checkpoint.write_bytes(saved.read_bytes())
    fit = retinue.fit(planted.graph, resume=saved, num_sweeps=50, checkpoint=checkpoint)
    assert fit.run.sweeps_done == 150


def test_resuming_with_other_edges_is_refused(planted, saved):
    with pytest.raises(retinue.InputError, match="edges differ"):
        retinue.fit(planted.graph.split(0.001)[0], resume=saved)


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_a_fit_stopped_at_random_resumes_to_the_same_file(planted, saved, command, tmp_path):
    edges, output = tmp_path / "edges.csv", tmp_path / "out.fit"
    write_table(planted.graph.to_frame().map("id{}".format), edges)
    arguments = ["fit", edges, "--topics", 5, "--chains", 2, "--sweeps", 1500, "--cores", 1]
    assert command(*arguments, "-o", tmp_path / "whole.fit")[0] == 0
    earlier = saved.read_bytes()
    output.write_bytes(earlier)
    checkpoint, rng = Path(f"{output}.checkpoint"), random.Random(0)

    def written():
        return checkpoint.stat().st_mtime_ns if checkpoint.exists() else 0

    for number, kind in enumerate([signal.SIGKILL, signal.SIGINT, signal.SIGKILL]):
        before, again = written(), ["--resume"] * (number > 0)
        process = subprocess.Popen(
            [sys.executable, "-c", EAGER, *map(str, arguments), "-o", output, *again],
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONHASHSEED": str(number)},
        )
        while written() == before and process.poll() is None:
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.2))
        process.send_signal(kind)
        said = process.communicate()[1].decode()
        assert process.returncode == (130 if kind == signal.SIGINT else -kind), said
        assert "Traceback" not in said
        assert output.read_bytes() == earlier
    assert read_run(checkpoint).sweeps_done > 0
    assert command(*arguments, "-o", output, "--resume")[0] == 0
    assert output.read_bytes() == (tmp_path / "whole.fit").read_bytes()
    assert not list(tmp_path.glob("*out.fit.*"))


def test_a_full_disk_leaves_the_earlier_file(saved, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    earlier = saved.read_bytes()[:100]
    (tmp_path / "a.fit").write_bytes(earlier)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(retinue.InputError, match="No space left"):
        retinue.load(saved).save(tmp_path / "a.fit")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a.fit", earlier)]


ID = st.text(st.characters(categories=("L", "N", "P")), min_size=1, max_size=5)


@settings(max_examples=15)
@given(st.lists(st.tuples(ID, ID), min_size=1, max_size=30), st.integers(1, 25))
def test_saving_and_loading_change_nothing(tmp_path_factory, edges, num_sweeps):
    folder = tmp_path_factory.mktemp("again")
    fit = retinue.fit(edges, num_topics=5, num_chains=2, num_sweeps=num_sweeps)
    content = as_bytes(fit, folder)
    loaded = retinue.load(folder / "compared.fit")
    assert as_bytes(loaded, folder) == content
    pd.testing.assert_frame_equal(loaded.memberships(), fit.memberships(), check_exact=True)


@settings(max_examples=60)
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_is_refused_unless_it_changes_nothing(saved, tmp_path_factory, where, truncate):
    folder, content = tmp_path_factory.mktemp("damaged"), bytearray(saved.read_bytes())
    at = int(where * len(content))
    content[at] ^= 0x10
    (folder / "a.fit").write_bytes(content[:at] if truncate else content)
    try:
        loaded, message = retinue.load(folder / "a.fit"), "damaged"
    except retinue.InputError as error:
        loaded, message = None, str(error)
    assert "damaged" in message
    assert loaded is None or as_bytes(loaded, folder) == saved.read_bytes()


def rewritten(source, target, name, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return target


def test_a_newer_format_is_refused(saved, tmp_path):
    newer = lambda text: json.dumps({**json.loads(text), "version": 3})  # noqa: E731
    with pytest.raises(retinue.InputError, match=r"version 3.*Upgrade"):
        retinue.load(rewritten(saved, tmp_path / "a.fit", "fit.json", newer))


@pytest.mark.parametrize("claim", [{"num_topics": 2 * 10**9}, {"num_topics": 6}, {"chains": []}])
def test_a_header_that_disagrees_with_the_arrays_means_damage(claim, saved, tmp_path):
    untrue = lambda text: json.dumps(json.loads(text) | claim)  # noqa: E731
    with pytest.raises(retinue.InputError, match="damaged"):
        retinue.load(rewritten(saved, tmp_path / "a.fit", "fit.json", untrue))


def test_loading_unpickles_nothing(saved, tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    pickled = io.BytesIO()
    np.save(pickled, np.array([Marker()]))
    with pytest.raises(retinue.InputError, match="damaged"):
        retinue.load(
            rewritten(saved, tmp_path / "a.fit", "watched.npy", lambda _: pickled.getvalue())
        )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("opener", ["retinue.load(path)", "pickle.load(open(path, 'rb'))"])
def test_a_fit_opens_in_a_new_process_without_jax(opener, saved, tmp_path):
    fit, path = retinue.load(saved), tmp_path / "pickled" if "pickle" in opener else saved
    expected = fit.recommend(0).to_json()
    (tmp_path / "pickled").write_bytes(pickle.dumps(fit))
    program = (
        f"import pickle, sys, retinue; path = sys.argv[1]; fit = {opener};"
        "fit.topics(); fit.memberships();"
        "print(fit.recommend(0).to_json()); assert 'jax' not in sys.modules"
    )
    printed = subprocess.run(
        [sys.executable, "-c", program, path], capture_output=True, text=True, check=True
    )
    assert printed.stdout.strip() == expected


# What each fixture scored for one reader when it was saved, in format version 1.
SAVED = {
    "polya-w": {"c#": 0.145252, "é": 0.13843, "NA": 0.081668},
    "simple": {"é": 0.155129, "c#": 0.144283, "NA": 0.082525},
    "2path-w": {"é": 0.195054, "c#": 0.132908, "NA": 0.060071},
    "wlda-w": {"c#": 0.427242, "é": 0.057425, "NA": 0.033952},
}


@pytest.mark.parametrize("model", SAVED)
def test_fits_saved_earlier_open_whole(model):
    fit = retinue.load(FIXTURES / f"graph-{model}.fit")
    scores = fit.recommend("bo").set_index("writer")["score"].to_dict()
    assert scores == pytest.approx(SAVED[model], abs=1e-6)
    longer = retinue.fit(fit.graph, resume=fit, num_sweeps=20)
    for before, after in zip(fit.chains, longer.chains, strict=True):
        np.testing.assert_array_equal(before.trace["log_joint"], after.trace["log_joint"][:16])


def test_fits_of_format_2_open_whole():
    fit = retinue.load(FIXTURES / "format-2-graph.fit")
    scores = fit.recommend("bo").set_index("writer")["score"].to_dict()
    assert scores == pytest.approx({"gin": 0.262514, "rum": 0.201727}, abs=1e-6)
    assert (fit.run.until_settled, fit.run.plain, fit.graph.reading.min_value) == (True, False, 4)
    documents = retinue.load(FIXTURES / "format-2-documents.fit")
    assert documents.settings["model"] == "polya-w"
    assert documents.shares[:, 0] == pytest.approx(
        [0.991902, 0.989253, 0.007933, 0.007933, 0.538462], abs=1e-6
    )
