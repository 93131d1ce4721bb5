"""A test set, or more documents, is read as the first file was."""

import json

import numpy as np
import pandas as pd
import pytest
from edge_files import pairs, stream
from scipy import sparse

from retinue import Corpus, Graph, InputError, load, planted_graph, read_documents, read_edges
from retinue.io.held_out_reading import read_like


def saved(data):
    return type(data).from_arrays(data.to_arrays())


@pytest.mark.parametrize(
    ("first", "options", "second", "expected"),
    [
        ("5,1\n6,1\n", {"columns": (2, 1)}, "5,2\n", "2>5"),
        ("user,followed_by\nx,u\ny,u\n", {}, "x,v\n", "v>x"),
        ("5,1\n6,1\n", {"columns": (2, 1)}, "reader,writer\n2,5\n", "2>5"),
        ("b,a\nx,u\ny,u\n", {"columns": "a,b"}, "a,b\nv,x\n", "v>x"),
        ("u,x,5\nu,y,4\n", {"values": 3, "min_value": 4}, "v,x,3\nv,y,4\n", "v>y"),
        ("user,item,n\nu,x,5\nu,y,4\n", {"values": "n"}, "n,user,item\n0,v,x\n1,v,y\n", "v>y"),
        ("user,item,rating\nu,x,5\nu,y,4\n", {"min_value": 4}, "user,item\nv,x\n", "v>x"),
        ("u,x,0\nu,y,4\n", {"values": False}, "v,x,0\n", "v>x"),
        ("1,2\n1,3\n", {"undirected": True}, "2,3\n", "2>3 3>2"),
        ("% sym\n1 2\n1 3\n", {}, "2 3\n", "2>3 3>2"),
        ("u x y\nv x\n", {"format": "adjacency"}, "w x y\n", "w>x w>y"),
        ("u x y\nv x\n", {"format": "adjacency"}, "reader,writer\nw,x\n", "w>x"),
        ("u~x\nu~y\n", {"separator": "~"}, "v~x\n", "v>x"),
        ("u\tx;y\n", {"split": ";", "header": False}, "v\tx;y\n", "v>x v>y"),
        ('u,"x\nu,y\n', {"quotes": False}, 'v,"x\n', 'v>"x'),
        ("9,9\n1,2\n1,3\n", {"skip": 1}, "9,9\n4,2\n", "4>2"),
        ("9,9\n1,2\n1,3\n", {"skip": 1}, "4,2\n4,3\n", "4>2 4>3"),
        ("u,x\nu,y\n", {"keep_repeats": True}, "v,x\nv,x\n", "v>x v>x"),
        ("1,峨\n1,2\n".encode("sjis"), {"encoding": "sjis"}, "2,峨\n".encode("sjis"), "2>峨"),
    ],
)
def test_a_second_file_is_read_as_the_first_was(first, options, second, expected):
    graph = read_edges(stream(first), **options)
    for earlier in (graph, saved(graph), saved(graph.split(0.5)[0])):
        edges = read_edges(
            stream(second), like=earlier.reading, known=(graph.readers, graph.writers)
        )
        assert " ".join(map(">".join, pairs(edges))) == expected
    assert read_like(saved(graph), stream(second)) == edges


def test_pairs_in_python_and_explicit_options_keep_their_own_order():
    graph = read_edges(stream("5,1\n6,1\n"), columns=(2, 1))
    assert pairs(read_like(graph, [(1, 5)])) == [(1, 5)]
    assert pairs(read_like(graph, stream("1,5\n"), columns=(1, 2))) == [("1", "5")]
    assert pairs(read_like(read_edges([(5, 1)], columns=(2, 1)), [(6, 1)])) == [(1, 6)]


def test_a_fit_of_the_first_format_remembers_its_columns_and_gains_no_fields():
    arrays = read_edges(stream("5,1\n6,1\n"), columns=(2, 1)).to_arrays()
    del arrays["reading_options"]
    assert list(json.loads(bytes(arrays["reading"])))[-1] == "filtered_edges"
    assert pairs(read_like(Graph.from_arrays(arrays), stream("5,2\n"))) == [("2", "5")]


@pytest.mark.parametrize(
    ("content", "cause"), [("1,7.0\n", "decimal point"), ("1,007\n", "zeros"), ("1,X\n", "case")]
)
def test_ids_in_another_spelling_have_their_cause_named(content, cause):
    graph = read_edges([(1, "7"), (1, "x"), (2, "8")])
    with pytest.raises(InputError, match=cause):
        read_like(graph, stream(content))
    assert cause in str(read_like(graph, stream(content + "1,8\n")).reading)


@pytest.mark.parametrize("declared", [True, False])
def test_split_keeps_both_directions_of_a_pair_together(declared):
    listed = [(a, b) for a in range(12) for b in range(a + 1) if (a + b) % 3]
    graph = read_edges(listed, undirected=True)
    graph = graph if declared else read_edges(pairs(graph))
    train, test = graph.split(0.3, seed=1)
    assert sorted(pairs(train) + pairs(test)) == pairs(graph)
    assert {(b, a) for a, b in pairs(test)} == set(pairs(test))


def test_new_documents_and_links_are_read_as_the_first_were():
    first = "the cat~x~a\nthe dog~y~b\nthe owl~y~c\n"
    options = {
        "columns": (3, 1),
        "separator": "~",
        "labels": 2,
        "header": False,
        "stop_words": None,
    }
    links = {"links": stream("b,a\n"), "link_options": {"columns": (2, 1)}}
    corpus = read_documents(stream(first), **links, **options)
    for like in (corpus, saved(corpus.split(0.3)[0])):
        new = read_documents(stream("the cat~y~d\nowl~x~e\n"), stream("e,d\n"), like=like)
        assert (list(new.ids), list(new.labels), new.num_tokens) == (["d", "e"], ["y", "x"], 3)
        assert new.link_frame().to_numpy().tolist() == [["d", "e"]]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, read_documents])
@pytest.mark.parametrize("width", [4, 9])
def test_an_unnamed_matrix_needs_the_columns_of_the_first(form, width):
    corpus = read_documents(np.eye(4, 6, dtype=int))
    for like in (corpus, saved(corpus.split(0.5)[0])):
        assert isinstance(read_documents(form(np.ones((2, 6), int)), like=like), Corpus)
        with pytest.raises(InputError, match=f"{width} columns, but the fitted one had 6"):
            read_documents(form(np.ones((2, width), int)), like=like)
    with pytest.raises(InputError, match="Name the matrix's columns"):
        read_documents(form(np.ones((2, 2), int)), like=read_documents(pd.Series(["cat dog"])))


def test_evaluate_reads_its_file_as_fit_did(tmp_path, command):
    train, test = planted_graph(num_readers=60, num_writers=80, num_edges=900).graph.split(0.2)
    for name, part in (("train", train), ("test", test)):
        part.to_frame().iloc[:, ::-1].to_csv(tmp_path / name, header=False, index=False)
    fit, quick = tmp_path / "a.fit", ["--sweeps", "4", "--chains", "1"]
    command("fit", tmp_path / "train", "--columns", "2,1", "-o", fit, "--draws", "1", *quick)
    scores = json.loads(command("evaluate", fit, tmp_path / "test", "--json")[1])
    assert scores["recall@20"] == pytest.approx(load(fit).evaluate(test)["recall@20"])
