"""Topical PageRank and topical HITS."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from retinue import topical_hits, topical_pagerank

LINKS = [(0, 1), (0, 2), (1, 2)]
THETA = np.array([[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]])
GRAPHS = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(1, 4)), max_size=15)


def shares(seed):
    return np.random.default_rng(seed).dirichlet(np.ones(3), 7)


@settings(max_examples=30)
@given(GRAPHS, st.integers(0, 99))
def test_the_sum_over_topics_is_pagerank(edges, seed):
    """The graphs have dead ends, several components, self-links, weights, or no edges."""
    graph = nx.empty_graph(7, nx.DiGraph)
    graph.add_weighted_edges_from(edges)
    ranking = topical_pagerank(graph, shares(seed))
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    expected = pd.Series(nx.pagerank(graph, tol=1e-13, max_iter=1000))
    assert ranking.converged
    np.testing.assert_allclose(ranking.scores.sum(axis=1), expected, atol=1e-9)
    np.testing.assert_allclose(ranking.importance.sum(), 1)
    assert ranking.scores.equals(topical_pagerank(graph, shares(seed)).scores)


def test_importance_solves_equation_two():
    follow = np.array([[0, 0, 0], [0.5, 0, 0], [0.5, 1, 0]])
    switch = 0.85 * np.eye(6) + 0.15 * THETA.reshape(6, 1) * np.kron(np.eye(3), np.ones((2, 2)))
    system = np.eye(6) - 0.85 * np.kron(follow, np.eye(2)) @ switch
    solved = np.linalg.solve(system, 0.15 * THETA.ravel() / 3).reshape(3, 2)
    np.testing.assert_allclose(topical_pagerank(LINKS, THETA).importance, solved / solved.sum(0))


def test_hits_finds_hubs_and_authorities():
    ranking = topical_hits(LINKS, THETA)
    np.testing.assert_allclose(ranking.importance[0], [0.112970, 0.345245, 0.541785], atol=1e-6)
    assert ranking.hubs.sum(axis=1).idxmax() == 0
    both = [
        rank(LINKS, THETA, direction="both").scores for rank in (topical_hits, topical_pagerank)
    ]
    np.testing.assert_allclose(*both, atol=1e-9)


@pytest.mark.parametrize("rank", [topical_pagerank, topical_hits])
@pytest.mark.parametrize("links", [LINKS, [], [(0, 0)], [(2, 1)]])
def test_mass_is_one_and_an_unused_topic_has_none(rank, links):
    ranking = rank(links, np.c_[THETA, np.zeros(3)])
    assert ranking.scores.to_numpy().sum() == pytest.approx(1)
    assert not ranking.scores[2].any()
    assert not ranking.importance[2].any()


def test_ids_and_topics_keep_their_names():
    theta = pd.DataFrame(THETA * 5, ["z", "007", "a"], ["art", "law"])
    named = topical_pagerank([("z", "007"), ("z", "a"), ("007", "a")], theta).scores
    plain = topical_pagerank(np.triu(np.ones((3, 3))), THETA).scores
    pd.testing.assert_frame_equal(
        named, plain.set_axis(theta.index).set_axis(theta.columns, axis=1)
    )


@pytest.mark.parametrize(
    ("links", "theta", "message"),
    [
        (sparse.csr_array(-np.eye(3, k=1)), THETA, "from 0 to 1 has weight -1"),
        (LINKS, THETA * [[1], [0], [1]], "Row 1 of theta"),
        (LINKS, THETA - 0.15, "Row 0 of theta"),
        ([*LINKS, (1, 9)], THETA, "no row for '9'"),
        (sparse.eye_array(2), THETA, "shape"),
    ],
)
def test_mistakes_are_named(links, theta, message):
    with pytest.raises(ValueError, match=message):
        topical_pagerank(links, theta)


def test_the_cap_gives_a_warning_and_the_last_iterate():
    with pytest.warns(UserWarning, match="max_iterations"):
        ranking = topical_pagerank(LINKS, THETA, max_iterations=1)
    assert (ranking.converged, ranking.iterations) == (False, 1)
    expected = 0.85 * np.array([0, 1 / 6, 1 / 2]) + (1 - 0.85 * 2 / 3) / 3
    np.testing.assert_allclose(ranking.scores.sum(axis=1), expected)
