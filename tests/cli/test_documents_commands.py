"""Documents on the command line."""

import io
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted_documents import make_fits, make_frames

import retinue
from retinue import read_documents

pytestmark = pytest.mark.filterwarnings("ignore:.* had no words", "ignore:There are no links")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    documents, links = make_frames()
    documents.to_csv("d.csv", index=False)
    links.to_csv("l.csv", index=False)


def test_another_process_on_one_core_saves_the_same_fit(files):
    fit = "fit d.csv --links l.csv -o a.fit --topics 5 --cores 1"
    environment = os.environ | {"PYTHONHASHSEED": "7", "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-m", "retinue", *fit.split()], check=True, env=environment)
    assert np.array_equal(retinue.load("a.fit").shares, make_fits()["limtm"].shares)
    program = "import retinue, sys; retinue.load('a.fit').topics(); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_commands_give_what_python_gives(files, command):
    def table(line):
        return pd.read_csv(io.StringIO(command(*line.split())[1]))

    warnings.simplefilter("default")
    line = "fit d.csv --links l.csv -o a.fit --topics 5 --xi 0.4 --restarts 2"
    status, output, said = command(*line.split())
    assert (status, output) == (0, "")
    assert "202 documents (2 empty, 1 unlinked" in said
    assert "Warning: 2 documents" in said
    fit = retinue.load("a.fit")
    assert fit.settings.items() >= {"model": "limtm", "xi": 0.4, "num_restarts": 2}.items()
    assert json.loads(command("topics", "a.fit", "--json")[1]) == fit.topics().to_dict("records")
    assert json.loads(command("evaluate", "a.fit", "--json")[1]) == fit.evaluate().to_dict()
    scored = json.loads(command("evaluate", "a.fit", "d.csv", "--json")[1])
    assert scored == fit.evaluate("d.csv").to_dict()
    pd.testing.assert_frame_equal(table("memberships a.fit d7"), fit.memberships(ids="d7"))
    pd.testing.assert_frame_equal(table("network a.fit --flow"), fit.link_flow())
    assert table("network a.fit")["id"].tolist() == fit.important()["id"].tolist()
    np.testing.assert_allclose(table("infer a.fit d.csv")["share"], fit.infer("d.csv")["share"])
    assert command("export", "a.fit", "out")[0] == 0
    written = Path("out/memberships.csv").read_text()
    assert written.startswith("id,topic,share\nd0,")
    assert "\n'=empty," in written
    assert pd.read_csv("out/clusters.csv")["topic"].tolist() == fit.shares.argmax(axis=1).tolist()


@pytest.mark.parametrize(("options", "model"), [("", "plsa"), ("--model lda --sweeps 9", "lda")])
def test_documents_need_no_links(options, model, files, command):
    assert command(*f"fit d.csv -o a.fit --topics 5 {options}".split())[0] == 0
    fit = retinue.load("a.fit")
    assert (fit.settings["model"], fit.corpus.num_documents) == (model, 202)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit d.csv --links missing.csv -o b.fit", "missing.csv"),
        ("fit d.csv --links l.csv -o l.csv", "also an input"),
        ("fit d.csv --links l.csv -o nowhere/b.fit", "Cannot write"),
        ("fit l.csv --links d.csv -o b.fit", "occurs more than once"),
        ("fit d.csv --links l.csv -o b.fit --restarts 0", "--restarts must be"),
        ("fit d.csv --links l.csv -o a.fit --resume --xi 0.1", "the earlier run has --xi"),
        ("evaluate a.fit --links l.csv", "held-out documents"),
        ("memberships a.fit --side writers", "documents, words"),
        ("recommend a.fit d1", "documents"),
    ],
)
def test_a_mistake_is_one_message(line, message, files, command):
    make_fits()["limtm"].save("a.fit")
    status, output, said = command(*line.split())
    assert (status, output) == (2, "")
    assert message in said.splitlines()[-1]


@pytest.mark.parametrize(("header", "columns"), [("id,title,abstract\n", "id,title"), ("", "1,2")])
def test_new_documents_are_read_from_the_fit_s_columns(header, columns, command, tmp_path):
    table, saved = tmp_path / "d.csv", tmp_path / "a.fit"
    rows = header + "1,cat dog,about stuff\n2,tax law,about stuff\n"
    table.write_text(rows)
    retinue.fit(read_documents(table, columns=columns), num_topics=2).save(saved)
    table.write_text(rows + "3,owl,cat\n")
    for name in ("infer", "evaluate"):
        status, _, said = command(name, saved, table)
        assert status == 0
        assert f"columns {columns.replace(',', ' and ')} out of 3" in said
        assert "3 documents, 1 with no known word. The fit knows 4 of 5 tokens." in said
