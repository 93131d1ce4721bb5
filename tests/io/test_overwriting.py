"""An output takes the place of an earlier one of its kind, and of nothing else."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

import retinue
from retinue.io.atomic import atomic_write, require_replaceable

EDGES = "reader,writer\nann,bob\nbob,cy\ncy,ann\n"
QUICK = "--topics", 2, "--chains", 1, "--sweeps", 2
FIXTURES = Path(__file__).parents[1] / "fixtures"
GRAPH, DOCUMENTS = FIXTURES / "graph-2path-w.fit", FIXTURES / "documents-limtm.fit"
TABLE_COMMANDS = [
    ("topics", GRAPH),
    ("memberships", GRAPH),
    ("paths", GRAPH),
    ("recommend", GRAPH, "--all"),
    ("similar", GRAPH, "c#"),
    ("network", DOCUMENTS),
]


@pytest.mark.parametrize("name", ["out", "out.checkpoint"])
def test_the_command_refuses_before_it_reads(name, command, tmp_path):
    (tmp_path / name).write_text(EDGES)
    status, _, said = command("fit", tmp_path / "absent.csv", "-o", tmp_path / "out")
    assert status == 2
    assert f"{name} exists and is not a retinue fit" in said
    assert (tmp_path / name).read_text() == EDGES


@pytest.mark.parametrize("settings", [{}, {"num_topics": "auto"}, {"model": "plsa"}])
def test_a_checkpoint_spares_another_kind_of_zip_file(settings, planted, tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("sheet.xml", EDGES)
    with pytest.raises(retinue.InputError, match="not a retinue fit"):
        retinue.fit(planted.graph, checkpoint=tmp_path / "book.xlsx", **settings)


def test_an_empty_file_and_a_fit_are_replaced_even_if_cut_short(command, tmp_path):
    edges, output = tmp_path / "edges.csv", tmp_path / "out.fit"
    edges.write_text(EDGES)
    for seed, kept in enumerate([0, None, 100]):
        output.write_bytes(output.read_bytes()[:kept] if seed else b"")
        assert command("fit", edges, "-o", output, *QUICK, "--seed", seed)[0] == 0
        assert retinue.load(output).settings["seed"] == seed


@pytest.mark.parametrize("name", ["out.csv", "out.json", "out.parquet"])
@pytest.mark.parametrize("line", TABLE_COMMANDS, ids=lambda line: line[0])
def test_a_table_replaces_itself_until_it_is_edited(line, name, command, tmp_path):
    output = tmp_path / name
    output.touch()
    for _ in range(2):
        assert command(*line, "-o", output) == (0, "", "")
    edited = output.read_bytes().swapcase()  # the size stays the same
    output.write_bytes(edited)
    status, _, said = command(*line, "-o", output)
    assert (status, output.read_bytes()) == (2, edited)
    assert f"{name} exists and is not a table as retinue wrote it" in said


@pytest.mark.parametrize("header", ["reader,writer", "id,topic,joined", "id,topic,share"])
@pytest.mark.parametrize("link", [shutil.copy, os.symlink, os.link])
def test_no_output_from_python_replaces_a_file_of_the_user_s(header, link, tmp_path):
    own, path = tmp_path / "own.csv", tmp_path / "memberships.csv"
    own.write_text(content := f"{header}\nann,0,1\n")
    link(own, path)
    fit = retinue.load(GRAPH)
    for write in (fit.save, fit.report, lambda _: fit.export(tmp_path)):
        with pytest.raises(retinue.InputError, match="left alone"):
            write(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == [content, content]


def test_an_export_is_replaced_whole_or_not_at_all(tmp_path):
    fit = retinue.load(GRAPH)
    fit.export(tmp_path / "first", interval=0.9)
    folder = (tmp_path / "first").rename(tmp_path / "moved")
    memberships, topics = fit.export(folder)
    assert memberships.read_text().startswith("id,topic,share\n")
    topics.write_text("topic,rank\nchess,1\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(retinue.InputError, match=r"topics\.csv exists"):
        fit.export(folder, interval=0.9)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_an_output_replaces_only_its_own_kind(tmp_path):
    kinds = "table", "report", "plot"
    for earlier in kinds:
        with atomic_write(tmp_path / earlier, earlier) as file:
            file.write(f"an earlier {earlier}".encode())
        require_replaceable(tmp_path / earlier, earlier)
        for later in {"fit", *kinds} - {earlier}:
            with pytest.raises(retinue.InputError, match="left alone"):
                require_replaceable(tmp_path / earlier, later)


def test_a_table_is_written_even_if_it_cannot_be_recorded(command, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", os.devnull)
    assert command("topics", GRAPH, "-o", tmp_path / "out.csv")[0] == 0
    assert (tmp_path / "out.csv").read_text().startswith("topic,rank")


def test_a_fit_can_be_thrown_away(command, tmp_path):
    (tmp_path / "edges.csv").write_text(EDGES)
    (tmp_path / "null").symlink_to(os.devnull)
    (tmp_path / "null.checkpoint").write_text(EDGES)  # a device needs no checkpoint
    assert command("fit", tmp_path / "edges.csv", "-o", tmp_path / "null", *QUICK)[0] == 0
    assert (tmp_path / "null.checkpoint").read_text() == EDGES


def test_the_command_keeps_the_checkpoint_of_another_fit(command, tmp_path):
    (tmp_path / "texts.csv").write_text("id,text\n1,cat dog\n2,tax law\n")
    checkpoint = shutil.copy(GRAPH, tmp_path / "out.fit.checkpoint")
    line = "fit", tmp_path / "texts.csv", "-o", tmp_path / "out.fit", "--topics", 2
    assert "out.fit.checkpoint" in command(*line)[2]
    assert checkpoint.read_bytes() == GRAPH.read_bytes()
