"""The command line, as a user meets it."""

import io
import json
import os
import re
import subprocess
import sys

import pandas as pd
import pytest

import retinue
from retinue.io.writing import write_table


@pytest.fixture(scope="module")
def folder(planted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    for name, part in zip(("train", "test"), planted.graph.split(0.1), strict=True):
        frame = part.to_frame()
        named = {
            "reader": "r" + frame["reader"].astype(str),
            "writer": "=w" + frame["writer"].astype(str),
        }
        write_table(pd.DataFrame(named), folder / f"{name}.csv")
    retinue.fit(folder / "train.csv", num_topics=5).save(folder / "a.fit")
    (folder / "empty.csv").touch()
    (folder / "column.csv").write_text("reader\na\nb\n")
    (folder / "cut.fit").write_bytes((folder / "a.fit").read_bytes()[:-100])
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_the_commands_give_what_python_gives(command, tmp_path):
    status, output, said = command(
        "fit", "train.csv", "-o", tmp_path / "b.fit", "--topics", 5, "--progress"
    )
    assert (status, output) == (0, "")
    rows = len(pd.read_csv("train.csv"))
    assert f"{rows:,} rows" in said
    assert "100%" in said
    fit = retinue.load("a.fit")
    assert retinue.load(tmp_path / "b.fit").recommend().equals(fit.recommend())
    assert json.loads(command("inspect", "train.csv", "--json")[1])["edges"] == rows
    assert json.loads(command("topics", "a.fit", "-n", 3, "--json")[1]) == fit.topics(3).to_dict(
        "records"
    )
    assert (
        json.loads(command("evaluate", "a.fit", "test.csv", "--json")[1])
        == fit.evaluate("test.csv").to_dict()
    )
    printed = pd.read_csv(io.StringIO(command("memberships", "a.fit", "r7")[1]))
    pd.testing.assert_frame_equal(printed, fit.memberships(ids="r7"), check_dtype=False)

    assert command("recommend", "a.fit", "--all", "-n", 2, "-o", tmp_path / "out.csv")[0] == 0
    assert (tmp_path / "out.csv").read_text().startswith("reader,rank,writer,score\nr0,1,'=w")
    assert retinue.read_edges(tmp_path / "out.csv") == retinue.read_edges(fit.recommend(n=2))

    assert command("export", "a.fit", tmp_path / "tables")[0] == 0
    exported = pd.read_csv(tmp_path / "tables" / "memberships.csv")
    assert list(exported) == ["id", "topic", "share"]
    main_topic = exported.drop_duplicates("id").set_index("id")["topic"]
    assert main_topic.equals(
        exported.pivot(index="id", columns="topic", values="share")
        .idxmax(axis=1)[main_topic.index]
        .rename("topic")
    )
    pd.testing.assert_frame_equal(exported, fit.memberships(interval=None), check_dtype=False)


def test_constants_are_recorded_and_paths_shown(command, tmp_path):
    path, options = tmp_path / "b.fit", ["--model", "2path-w", "--c1", 2.5, "--alpha", 0.3]
    assert command("fit", "train.csv", "-o", path, "--topics", 5, *options)[0] == 0
    assert retinue.load(path).settings.items() >= {"c1": 2.5, "alpha": 0.3}.items()
    assert "held-out,share of edges" in command("paths", path, "--test", "test.csv")[1]
    assert command("paths", path, "--table", "writers")[1].startswith("writer,followers,popularity")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit missing.csv -o a.fit", "missing.csv"),
        ("fit empty.csv -o a.fit", "empty"),
        ("fit column.csv -o a.fit", "column"),
        ("fit train.csv -o a.fit --topics 0", "--topics must be"),
        ("fit train.csv -o a.fit --topics many", "--topics"),
        ("fit train.csv -o a.fit --topics 2.5", "whole number or auto"),
        ("fit train.csv -o a.fit --budget 5", "--topics auto"),
        ("fit train.csv -o a.fit --model ldaa", "no model named"),
        ("fit train.csv -o a.fit --sweeps 5 --warmup 9", "--warmup must be"),
        ("fit train.csv -o a.fit --resume --seed 4", "Cannot resume"),
        ("fit train.csv -o nowhere/a.fit", "Cannot write"),
        ("fit train.csv -o .", "folder"),
        ("fit train.csv -o train.csv", "also an input"),
        ("topics cut.fit", "damaged"),
        ("topics train.csv", "not a retinue fit"),
        ("topics missing.fit", "Cannot read"),
        ("topics a.fit -n 0", "n must be"),
        ("recommend a.fit nobody -o new.csv", "no reader 'nobody'"),
        ("recommend a.fit", "--all"),
        ("recommend a.fit --all -o a.fit", "also an input"),
        ("recommend a.fit --all -o cut.fit", "is not a table"),
        ("compare train.csv -o a.png --plot ./a.png", "both"),
        ("evaluate a.fit test.csv --columns writer,reader", "None of the"),
        ("export a.fit train.csv", "Cannot make the folder"),
        ("paths a.fit", "no popularity path"),
    ],
)
def test_a_mistake_is_one_message_and_harms_no_file(line, message, command, folder):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, output, said = command(*line.split())
    complaints = [text for text in said.splitlines() if text.startswith("retinue")]
    assert (status, output, len(complaints)) == (2, "", 1)
    assert message in complaints[0]
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_fit_takes_the_reading_options():
    fit = retinue.fit("train.csv", columns=["writer", "reader"], num_topics=5, num_sweeps=2)
    assert "r7" in fit.graph.writers


def test_results_are_utf8_whatever_the_locale(tmp_path):
    (tmp_path / "edges.csv").write_text("reader,writer\nann,東京\n", "utf-8")
    line = [sys.executable, "-m", "retinue", "inspect", tmp_path / "edges.csv"]
    printed = subprocess.check_output(line, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert "東京" in printed.decode()


def test_a_small_fit_imports_no_library_that_it_can_do_without(tmp_path):
    (tmp_path / "edges.csv").write_text("reader,writer\na,x\na,y\nb,x\nb,z\n")
    program = (
        "import sys, scipy.sparse;"  # which, in older versions, itself imports scipy.linalg
        "heavy = {'numpyro', 'pandas', 'scipy.linalg', 'scipy.special'} - set(sys.modules);"
        "import retinue.cli; retinue.cli.main(sys.argv[1:]); print(heavy & set(sys.modules))"
    )
    line = [sys.executable, "-c", program, "fit", "edges.csv", "-o", "a.fit", "--topics", "2"]
    line += ["--chains", "1"]  # the verdict on chains that agree takes R-hat from ArviZ
    assert subprocess.check_output(line, cwd=tmp_path, text=True) == "set()\n"
    assert (tmp_path / "a.fit").exists()


def test_help_imports_nothing_heavy():
    program = (
        "import atexit, sys, retinue.cli; heavy = {'jax', 'numpy', 'pandas', 'polars', 'scipy'};"
        "atexit.register(lambda: print(heavy & set(sys.modules))); retinue.cli.main(['--help'])"
    )
    printed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert printed.stdout.endswith("set()\n")


def test_the_demo_shows_fewer_celebrities_and_better_predictions(command):
    status, output, _ = command("demo")
    assert status == 0
    plain, ours = map(int, re.findall(r"libc6 is in (\d+) of", output))
    assert ours < plain
    plain, ours = map(int, re.findall(r"held-out perplexity (\d+), recall", output))
    assert ours < plain
