"""Ids, graphs, planted graphs and the bundled data."""

import io
import os
import subprocess
import sys
from collections import Counter
from dataclasses import FrozenInstanceError

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.data import coding
from retinue.data.examples import DEBIAN, debian_corpus, debian_graph, debian_sections
from retinue.data.graph import Graph
from retinue.data.ids import Ids
from retinue.data.planted import planted_graph
from retinue.errors import InputError
from retinue.io.edges import read_edges

quick = settings(derandomize=True, deadline=None, max_examples=40, database=None)
words = st.text("019aB-é峨", min_size=1, max_size=4)
long_words = st.builds("".join, st.tuples(st.sampled_from(["", "1" * 20, "x" * 20]), words))
numbers = st.integers(-3, 20) | st.integers(-(2**63), 2**64)
edge_lists = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), min_size=1, max_size=50)


def pairs(graph):
    return list(zip(graph.readers[graph.reader], graph.writers[graph.writer], strict=True))


def documented_order(value):
    text = str(value)
    return len(text) if text.isdigit() else np.inf, text.encode()


@quick
@given(st.lists(long_words, min_size=1) | st.lists(numbers, min_size=1))
def test_ids_come_back_as_given_in_the_documented_order(values):
    ids, codes = Ids.encode(values)
    assert ids[codes].tolist() == values
    assert list(ids) == sorted(set(values), key=documented_order)
    assert ids.find(values).tolist() == codes.tolist()
    assert Ids.encode([str(value) for value in values])[0] == ids


def test_ids_with_clashing_hashes_stay_apart(monkeypatch):
    monkeypatch.setattr(
        pl.Series, "hash", lambda self, seed: pl.zeros(len(self), pl.UInt64, eager=True)
    )
    monkeypatch.setattr(coding, "_SLICE", 2)
    ids, codes = Ids.encode(["b", "a", "c", "a", "b"])
    assert (list(ids), codes.tolist()) == (["a", "b", "c"], [1, 0, 2, 0, 1])


def test_long_runs_of_one_id_get_its_code(monkeypatch):
    monkeypatch.setattr(coding, "_SLICE", 16)
    values = np.repeat(["b", "a", "b", "c"], [20, 3, 1, 9]).tolist()
    ids, codes = Ids.encode(values)
    assert (list(ids), ids[codes].tolist()) == (["a", "b", "c"], values)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint64, np.float32])
def test_every_numeric_type_gives_the_same_ids(dtype):
    ids, codes = Ids.encode(np.tile(np.array([100, 7, 10], dtype), 50))
    assert (list(ids), codes[:3].tolist()) == ([7, 10, 100], [2, 0, 1])


@pytest.mark.parametrize("copies", [1, 3000])
def test_find_matches_text_and_numbers_and_marks_the_unknown(copies):
    ids = Ids.encode(["7", "007", "josé", "bob"])[0]
    wanted = [7, "7", 7.0, "007", "jose\u0301", " bob", "Bob", "zz", None, ""]
    assert ids.find(wanted * copies).tolist() == [0, 0, 0, 1, 3, 2, -1, -1, -1, -1] * copies
    assert ids.find("bob") == 2
    assert "bob" in ids
    assert 8 not in ids


def test_find_translates_many_ids_at_once():
    even, thirds = (Ids.encode(np.arange(0, 60_000, step))[0] for step in (2, 3))
    expected = [n // 2 if n % 2 == 0 else -1 for n in range(0, 60_000, 3)]
    assert even.find(thirds).tolist() == expected


def test_the_code_for_unknown_does_not_wrap_round():
    with pytest.raises(IndexError):
        Ids.encode(["a", "b"])[0][[-1]]


@quick
@given(edge_lists, st.booleans(), st.integers(1, 2))
def test_a_graph_holds_its_edges_sorted_and_accounts_for_every_row(edges, keep, least):
    edges = [*edges, (99, 0), (99, 1)]
    graph = read_edges(edges, keep_repeats=keep, min_follows=least)
    follows = Counter(reader for reader, _ in set(edges))
    assert pairs(graph) == sorted(
        e for e in (edges if keep else set(edges)) if follows[e[0]] >= least
    )
    assert list(graph.writers) == sorted({writer for _, writer in pairs(graph)})
    reading = graph.reading
    assert reading.rows == graph.num_edges + reading.filtered_edges + reading.repeated * (not keep)


@quick
@given(edge_lists, st.floats(0.3, 0.7), st.integers(0, 9))
def test_split_shares_out_the_edges_and_keeps_copies_together(edges, share, seed):
    graph = read_edges([*edges, (99, 0)], keep_repeats=True)
    train, test = graph.split(share, seed)
    assert sorted(pairs(train) + pairs(test)) == pairs(graph)
    assert not set(pairs(train)) & set(pairs(test))
    assert len(set(pairs(test))) == round(share * len(set(pairs(graph))))
    assert train == read_edges(pairs(train), keep_repeats=True)
    assert graph.split(share, seed) == (train, test)


@pytest.mark.parametrize("share", [0, 1, -0.5, float("nan"), 0.01])
def test_an_impossible_split_is_refused(share):
    with pytest.raises(InputError, match="share"):
        read_edges([(1, 2), (3, 4)]).split(share)


def test_a_graph_cannot_be_changed():
    graph = read_edges([(1, 2)])
    with pytest.raises(ValueError, match="read-only"):
        graph.writer[0] = 1
    with pytest.raises(FrozenInstanceError):
        graph.writer = graph.reader


@quick
@given(st.lists(st.tuples(numbers, words), min_size=1))
def test_arrays_and_frames_give_the_graph_back(edges):
    graph, file = read_edges(edges, keep_repeats=True), io.BytesIO()
    np.savez(file, **graph.to_arrays())
    file.seek(0)
    loaded = Graph.from_arrays(np.load(file, allow_pickle=False))
    assert (pairs(loaded), loaded.reading) == (pairs(graph), graph.reading)
    assert read_edges(graph.to_frame(), keep_repeats=True) == graph


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("writer", np.array([0, 1, 2], np.int32)),
        ("writer", np.array([1, 0, 0], np.int32)),
        ("writer", np.array([0.0, 1.0, 0.0])),
        ("follows", np.array([2, 2])),
        ("follows", np.array([3])),
        ("readers", np.frombuffer(b"a\0b\0", np.uint8)),
        ("writers", np.frombuffer(b"\xff\0b\0", np.uint8)),
        ("reading", np.frombuffer(b"[]", np.uint8)),
    ],
)
def test_damaged_arrays_are_refused(name, value):
    arrays = read_edges([(1, "a"), (1, "b"), (2, "a")]).to_arrays()
    with pytest.raises(InputError, match="damaged"):
        Graph.from_arrays({**arrays, name: value})


def test_another_process_gives_the_same_codes_and_looks_ids_up_with_numpy_alone(tmp_path):
    edges = [(f"r{n % 7}", f"w{n * n % 31}") for n in range(60)]
    np.savez(tmp_path / "graph.npz", **read_edges(edges).to_arrays())
    script = f"""
import sys, numpy
from retinue.data.graph import Graph
import retinue.io.options
graph = Graph.from_arrays(numpy.load("graph.npz"))
assert graph.writers[graph.writers.find(["w4"])].tolist() == ["w4"]
assert not {{"polars", "pandas", "scipy", "jax"}} & set(sys.modules)
from retinue.io.edges import read_edges
assert read_edges({edges[::-1]}) == graph
"""
    other = {**os.environ, "PYTHONHASHSEED": "1234", "POLARS_MAX_THREADS": "1"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=other, check=True)


def test_the_planted_truth_matches_the_graph():
    planted = planted_graph(num_writers=3000, num_celebrities=200, popular_share=0.1)
    graph, popular = planted.graph, planted.edge_topic < 0
    assert graph == read_edges(graph.to_frame())  # sorted, no repeats and no idle ids
    assert (graph.num_edges, graph.num_readers) == (10_000, 400)
    assert planted.celebrity[graph.writer[popular]].all()
    assert planted.celebrity[graph.writer[~popular]].any()
    assert (planted.edge_topic == planted.writer_topic[graph.writer])[~popular].all()
    assert 0.05 < popular.mean() < 0.15
    np.testing.assert_allclose(planted.interests.sum(axis=1), 1)
    # A topic drawn from a Dirichlet(1/5, ...) has a mean share of 0.6; an unrelated one has 0.2.
    assert planted.interests[graph.reader, planted.edge_topic][~popular].mean() > 0.5


def test_planted_graphs_follow_their_seed():
    assert planted_graph(seed=1).graph == planted_graph(seed=1).graph != planted_graph(seed=2).graph
    assert (planted_graph(num_celebrities=0).edge_topic >= 0).all()


@pytest.mark.parametrize("wrong", [{"num_topics": 0}, {"num_edges": 3}, {"popular_share": 2}])
def test_an_impossible_planted_graph_is_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        planted_graph(**wrong)


def test_the_bundled_debian_data_hangs_together():
    graph, sections = debian_graph(), debian_sections()
    assert graph.writers[np.bincount(graph.writer).argmax()] == "libc6"
    assert np.bincount(graph.reader).min() == 10
    assert (sections["libc6"], sections["0ad"]) == ("libs", "games")
    documents = set(debian_corpus().ids)
    links = read_edges(DEBIAN / "links.tsv.gz")
    assert graph == read_edges(DEBIAN / "dependencies.tsv.gz")
    assert (
        debian_corpus().link_frame().equals(links.to_frame().set_axis(["source", "target"], axis=1))
    )
    assert {*links.readers, *links.writers} <= documents <= set(sections.index)
