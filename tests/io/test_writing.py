"""Exported tables and atomic files."""

import csv
import errno
import io
import json
import os
import stat

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from retinue.errors import InputError
from retinue.io import writing
from retinue.io.atomic import atomic_write
from retinue.io.edges import read_edges
from retinue.io.writing import write_table

ids = st.text("=+-@'\"#%,;\t 1aé", min_size=1, max_size=5).map(str.strip).filter(bool)


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(st.lists(st.tuples(ids, ids), min_size=1))
@example([("=cmd()", "'=cmd()"), ("# a", "-1"), ("'-1", "-1+1"), ("'a", "two\nlines")])
def test_no_exported_id_is_a_formula_and_each_reads_back(edges):
    graph, file = read_edges(edges, split=False), io.StringIO()
    write_table(graph.to_frame(), file)
    for row in csv.reader(io.StringIO(file.getvalue())):
        for cell in row:
            assert cell[0] not in "=+-@" or (cell[0] == "-" and cell[1:].isdigit())
    assert read_edges(io.StringIO(file.getvalue()), split=False) == graph


def test_paths_and_streams_get_the_same_table(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_ROWS", 2)
    frame = pd.DataFrame(
        {"=id": ["é", None, "a,b"], "rank": [1, 2, 3], "score": [-0.5, np.nan, 2.0]}, [9, 8, 7]
    )
    text, binary = io.StringIO(), io.BytesIO()
    for target in (tmp_path / "out.csv", text, binary):
        write_table(frame, target)
    expected = '\'=id,rank,score\né,1,-0.5\n,2,\n"a,b",3,2.0\n'
    assert (tmp_path / "out.csv").read_bytes() == binary.getvalue() == expected.encode()
    assert text.getvalue() == expected
    write_table(frame[:0], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "'=id,rank,score\n"


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), InputError)],
)
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path, failure, raised):
    path = tmp_path / "out"
    with atomic_write(path, "table") as file:
        file.write(b"earlier")

    def write():
        with atomic_write(path, "table") as file:
            file.write(b"later")
            file.flush()
            assert path.read_text() == "earlier"
            raise failure

    with pytest.raises(raised):
        write()
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


def test_an_unwritable_path_gets_a_message(tmp_path):
    for path in (tmp_path, tmp_path / "missing" / "out", "~nobody-at-all/out"):
        with pytest.raises(InputError, match="Cannot write"), atomic_write(path, "table"):
            pytest.fail("the file must not open")


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_links_permissions_and_pipes_survive(tmp_path):
    real, link, pipe = tmp_path / "real", tmp_path / "link", tmp_path / "pipe"
    real.touch(0o600)
    link.symlink_to(real)
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as listener:
        for path in (link, pipe):
            with atomic_write(path, "table") as file:
                file.write(b"new")
        assert listener.read() == real.read_bytes() == b"new"
    assert link.is_symlink()
    assert pipe.is_fifo()
    assert stat.S_IMODE(real.stat().st_mode) == 0o600


@given(st.lists(st.none() | st.text(), min_size=1, max_size=5))
@example(["@ann", "'@ann", "=1+1", None, "two\nlines"])
def test_json_and_parquet_hold_ids_unchanged(names):
    frame, text, packed = pd.DataFrame({"id": names}, dtype=object), io.StringIO(), io.BytesIO()
    write_table(frame, text, format="json")
    write_table(frame, packed, format="parquet")
    assert [row["id"] for row in json.loads(text.getvalue())] == names
    assert pl.read_parquet(packed.getvalue())["id"].to_list() == names


@pytest.mark.parametrize("size", [0, 2, 3])
def test_json_is_strict_however_many_parts_it_is_made_in(size, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_ROWS", 2)
    write_table(pd.DataFrame({"x": [np.nan, 0.1, np.inf]})[:size], tmp_path / "out.json")
    rows = json.loads((tmp_path / "out.json").read_text())
    assert rows == [{"x": None}, {"x": 0.1}, {"x": None}][:size]


def test_a_terminal_sees_ids_as_they_are_but_no_control_codes():
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    write_table(
        pd.DataFrame({"id": ["@ann", "\x1b[2J", "a\nb\u202e", "東京"]}), shown := Terminal()
    )
    assert shown.getvalue() == "id\n@ann\n\\x1b[2J\na\\nb\\u202e\n東京\n"
