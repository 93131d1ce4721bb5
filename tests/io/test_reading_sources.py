"""Reading Parquet, Excel, matrices and Python objects."""

import sys

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import xlsxwriter
from edge_files import EDGES, NUMBERS, pairs, read

from retinue.errors import InputError
from retinue.io.edges import read_edges


def test_parquet_keeps_large_integers_exact(tmp_path):
    frame = pl.DataFrame({"time": [1.5], "item": ["a"], "user": np.array([2**64 - 1], np.uint64)})
    frame.write_parquet(tmp_path / "edges")
    assert pairs(read_edges(tmp_path / "edges")) == [(str(2**64 - 1), "a")]


def test_excel(tmp_path, monkeypatch):
    path = tmp_path / "edges.xlsx"
    sheets = {"blank": [], "a": [["Title"], [], ["from", "to"], [7, "007"]], "b": NUMBERS}
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 1, row)
    assert pairs(read_edges(path)) == [("7", "007")]
    assert "sheet 'a'" in str(read_edges(path).reading)
    assert pairs(read_edges(path, sheet="b")) == NUMBERS
    with pytest.raises(InputError, match="no sheet 'c'"):
        read_edges(path, sheet="c")
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(InputError, match=r"retinue\[excel\]"):
        read_edges(path)


def test_symmetric_and_undirected_graphs_go_both_ways():
    market = read("%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1\n")
    assert market == read_edges(nx.Graph([(1, 2)])) == read_edges([(1, 2), (2, 1)])


def test_every_kind_of_object_gives_the_graph_that_the_file_gives():
    edges = [(0, 10), (0, 2), (3, 2), (11, 0)]
    frame, dense = pd.DataFrame(edges), np.zeros((12, 11))
    dense[tuple(np.transpose(edges))] = 1
    sources = [
        edges,
        iter(edges),
        np.array(edges),
        *(frame.astype(kind) for kind in (int, float, object, "Int64", "category")),
        pl.DataFrame(edges, orient="row"),
        {"item": frame[1], "user": frame[0]},
        nx.DiGraph(edges),
        nx.DiGraph(edges).edges,
        nx.MultiDiGraph(edges * 2),
        dense,
        *(scipy.sparse.coo_array(dense).asformat(kind) for kind in ("csr", "csc", "coo", "dok")),
        scipy.sparse.csr_matrix(dense),
    ]
    expected = read("".join(f"{reader},{writer}\n" for reader, writer in edges))
    for source in sources:
        graph = read_edges(source)
        assert (graph, pairs(graph)) == (expected, sorted(edges))
    assert read_edges(frame.astype(str)) == read_edges(expected) == expected


def test_a_named_index_is_a_column_unless_the_frame_is_a_pivot():
    frame = pd.DataFrame(EDGES, columns=["user", "item"]).assign(shop=["p", "q", "q"])
    assert pairs(read_edges(frame.set_index("user"))) == EDGES
    ratings = frame.assign(stars=4).pivot(index="user", columns="item", values="stars")
    for pivot in (pd.crosstab(frame.user, frame.item), ratings):
        with pytest.raises(InputError, match=r"format=.matrix"):
            read_edges(pivot)
        assert pairs(read_edges(pivot, format="matrix")) == EDGES


@pytest.mark.parametrize("kind", [object, "string[python]", "str", "category"])
def test_missing_cells_of_a_frame_are_counted(kind):
    readers = pd.Series(["x", None, "y", ""], dtype=kind)
    graph = read_edges(pd.DataFrame({"a": readers, "b": [1, 2, np.nan, 4]}))
    assert (pairs(graph), graph.reading.incomplete) == ([("x", 1)], 3)


def test_a_frame_read_as_a_matrix_keeps_its_labels():
    grid = pd.DataFrame([[0, 1], [3, 0]], ["ann", "bob"], ["x", "y"])
    assert pairs(read_edges(grid, format="matrix")) == [("ann", "y"), ("bob", "x")]


def test_a_matrix_holds_counts_when_repeats_are_kept():
    matrix = scipy.sparse.csr_array([[0, 2.0], [1, 0]])
    assert pairs(read_edges(matrix, keep_repeats=True)) == [(0, 1), (0, 1), (1, 0)]
    for value in (0.3, np.inf, np.nan):
        matrix[1, 0] = value
        with pytest.raises(InputError, match=f"Row 1, column 0 of a matrix holds {value}"):
            read_edges(matrix, keep_repeats=True)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pd.DataFrame({"a": [1]}), "one column"),
        (pd.DataFrame({"a": [], "b": []}), "empty"),
        (pd.DataFrame({"a": [1], "b": [2.0**60]}), "too large to be exact"),
        (pd.DataFrame({"a": [1], "b": [{"x": "y"}]}), "one id in each cell"),
        (np.arange(12).reshape(4, 3), "format=.matrix"),
        ({"ann": ["bob"], "bob": ["ann"]}, "`columns`"),
        ([(1, 2), (3,)], "differ in length"),
        ([("a\0b", "c")], "zero byte"),
        (scipy.sparse.csr_array((2, 2)), "empty"),
        ([], "no rows"),
        (None, "NoneType"),
    ],
)
def test_a_bad_object_gets_a_message(source, message):
    with pytest.raises(InputError, match=message):
        read_edges(source)
