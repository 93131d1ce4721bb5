"""Adding edges to a fit."""

import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

import retinue
from retinue import InputError, read_edges
from retinue.data.growing import grown, places_in
from retinue.models.core.predictive import Predictive, Table
from retinue.posterior.new_labels import NewEdges, new_labels

IDS = st.sampled_from(["1", "2", "10", "007", "a", "é"])
ROWS = st.lists(st.tuples(IDS, IDS, st.integers(0, 3), st.integers(0, 9)), max_size=12)
RUN = {"num_topics": 5, "num_chains": 2, "num_sweeps": 10}


@pytest.fixture(scope="module")
def fit(planted):
    return retinue.fit(planted.graph, **RUN).ranked(power=0.7)


def follows_of(fit, reader):
    edges = fit.graph.to_frame()
    return edges["writer"][edges["reader"] == reader].tolist()


def leading(fit):
    return fit.clusters().set_index("id")["topic"]


@given(ROWS, ROWS, st.booleans())
@settings(max_examples=40)
def test_a_grown_graph_is_both_sources_read_together(first, second, keep_repeats):
    def read(rows):
        table = pd.DataFrame(rows, columns=["user", "item", "plays", "time"])
        return read_edges(table, keep_repeats=keep_repeats)

    first, second = [("a", "a", 1, 0), *first], [("b", "1", 2, 3), *second]
    old, whole = read(first), grown(read(first), read(second))
    together = read(first + second)
    assert (whole, whole.seen) == (together, together.seen)
    np.testing.assert_equal(whole.columns, together.columns)
    places = places_in(whole, old)
    assert (np.diff(places) > 0).all()
    assert whole.to_frame().to_numpy()[places].tolist() == old.to_frame().to_numpy().tolist()


def tables(rng, num_readers, num_writers):
    def table(rows, columns):
        cells = sparse.csr_array(rng.integers(3, size=(rows, columns)) * 1.0)
        return Table(cells, np.ones((rows, 1)), rng.uniform(0.2, 1, (1, columns)))

    return Predictive(table(num_readers, 3), table(3, num_writers))


@pytest.mark.parametrize("pairs", [[(0, 0)], [(0, 0), (0, 1)], [(0, 1), (1, 1)]])
def test_new_labels_follow_their_conditional(pairs):
    """The joint of two edges has one more count wherever they share a topic."""
    old = tables(rng := np.random.default_rng(0), 2, 2)
    theta, phi = old.theta.rows(slice(None)), old.phi.rows(slice(None))
    (r, w), *second = pairs
    joint = theta[r] * phi[:, w] / phi.sum(axis=1)
    for r2, w2 in second:
        same = np.eye(3)
        then = (theta[r2] + same * (r2 == r)) * (phi[:, w2] + same * (w2 == w)) / phi.sum(axis=1)
        joint = joint[:, None] * then
    edges = NewEdges(*np.transpose(pairs), np.ones(len(pairs)))
    draws = np.array(list(islice(new_labels(rng, old, edges), 300)))
    found = np.bincount(np.ravel_multi_index(draws.T, joint.shape), minlength=joint.size)
    assert stats.chisquare(found, 300 * joint.ravel() / joint.sum()).pvalue > 1e-3


def test_newcomers_join_their_topic_and_the_rest_stays(fit):
    twins = [(-1 - reader, w) for reader in range(20) for w in follows_of(fit, reader)]
    topic = leading(fit)
    fans = topic.index[topic == 2][:30]
    later = fit.update(twins + [(reader, -5) for reader in fans])
    assert later.graph.num_readers == fit.graph.num_readers + 20
    assert later.graph.writers[0] == 0  # still integers
    assert (leading(later)[topic.index] == topic).mean() > 0.97
    assert np.mean([leading(later)[-1 - reader] == topic[reader] for reader in range(20)]) >= 0.8
    assert later.memberships("writers", -5).set_index("topic")["share"].idxmax() == 2
    assert (later.labels[places_in(later.graph, fit.graph)] == fit.labels).all()
    assert later.sizes == pytest.approx(np.bincount(later.labels) / later.graph.num_edges)
    assert (later.ranking, later.settings) == (fit.ranking, fit.settings)
    ends = [
        (g.readers[run.watched[:, 0]], g.writers[run.watched[:, 1]])
        for g, run in ((f.graph, f.run) for f in (fit, later))
    ]
    np.testing.assert_equal(*ends)


def test_topics_keep_their_numbers_when_the_smallest_becomes_the_largest(fit, tmp_path):
    topic = leading(fit)
    members = topic.index[topic == 4]
    crowd = [(1000 * n + r, w) for n in (1, 2, 3) for r in members for w in follows_of(fit, r)]
    stale = fit.update(crowd, num_sweeps=0)
    assert "updates have added" in stale.diagnose().headline
    swept = fit.update(crowd)
    swept.save(tmp_path / "swept.fit")
    for later in (stale, swept, retinue.load(tmp_path / "swept.fit").update([(0, -1)])):
        assert later.sizes.argmax() == 4
        moves = pd.crosstab(topic, leading(later)[topic.index])
        assert moves.idxmax(axis=1).tolist() == list(range(5))
    assert (stale.run.unswept, swept.run.unswept) == (len(crowd), 0)
    for chain in swept.chains:  # the traces are those of the new graph
        assert chain.trace["sizes"].sum(axis=1).tolist() == [swept.graph.num_edges] * 10
    with pytest.raises(InputError, match="was updated"):
        retinue.fit(swept.graph, resume=swept, num_sweeps=20)


def test_low_rows_are_never_recommended(fit, tmp_path):
    rated = read_edges(fit.graph.to_frame().assign(rating=5), min_value=4)
    fit = retinue.fit(rated, **RUN)
    best = fit.recommend(0, 2)["writer"].tolist()
    rows = pd.DataFrame({"reader": 0, "writer": [*best, -7], "rating": [3, 1, 2]})
    fit.update(rows).save(tmp_path / "low.fit")
    # Writer -7 was rated low before anyone followed them.
    fans = [(reader, -7) for reader in range(1, 200)]
    later = retinue.load(tmp_path / "low.fit").update(fans)
    listed = set(later.recommend(0, 10_000)["writer"])
    assert listed == set(later.graph.writers) - {*best, -7, *follows_of(fit, 0)}


def test_nothing_new_changes_nothing(fit):
    for nothing in (fit.graph, [], fit.graph.to_frame()[:3]):
        assert fit.update(nothing).recommend(3).equals(fit.recommend(3))


def test_the_command_updates_in_place_without_jax(fit, tmp_path):
    fit.save(path := tmp_path / "planted.fit")
    (new := tmp_path / "new.csv").write_text("reader,writer\n0,9999\n8888,1\n")
    script = (
        "import sys; from retinue.cli import main;"
        f"assert not main(['update', {str(path)!r}, {str(new)!r}, '-o', {str(path)!r}]);"
        "assert 'jax' not in sys.modules"
    )
    told = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stderr
    assert b"Added 2 edges, 1 reader and 1 writer" in told
    expected = fit.update([(0, 9999), (8888, 1)], cores=1)
    assert retinue.load(path).recommend(8888).equals(expected.recommend(8888))


def test_counts_weigh_edges_old_and_new():
    plays = [("ann", "a", 1), ("ann", "b", 4), ("ann", "c", 400), ("bob", "a", None)]
    plays = pd.DataFrame(plays, columns=["user", "artist", "plays"])
    fit = retinue.fit(plays, weights="values", num_topics=2, num_chains=1, num_sweeps=2)
    assert fit.problem.data.weight == pytest.approx([0.5, 1, 4, 1])
    later = fit.update(pd.DataFrame([("ann", "a", 8), ("cy", "d", 3)], columns=plays.columns))
    assert later.problem.data.weight == pytest.approx([1, 2 / 3, 4, 1, 1], rel=1e-5)
    with pytest.raises(InputError, match="`values`"):
        retinue.fit(plays, weights="values", values=False)
    with pytest.raises(InputError, match="other weights"):
        retinue.fit(plays.assign(plays=[9, 4, 400, 1]), resume=fit, num_sweeps=4)


@pytest.mark.parametrize("form", [list, lambda rows: read_edges(rows, values=3)])
def test_new_edges_meet_the_fits_threshold_in_any_form(form):
    log = pd.DataFrame({"user": "ann", "item": ["a", "b"], "time": [1, 2], "rating": [5, 4]})
    fit = retinue.fit(log, min_value=4, num_topics=2, num_chains=1, num_sweeps=2)
    graph = fit.update(form([("cy", "a", 1), ("cy", "b", 5), ("di", "a", 0)]), num_sweeps=0).graph
    assert graph.to_frame().to_numpy().tolist() == [["ann", "a"], ["ann", "b"], ["cy", "b"]]
    assert graph.seen.to_frame().to_numpy().tolist() == [["cy", "a"], ["di", "a"]]


def test_a_saved_update_opens_whole_and_goes_on():
    fit = retinue.load(Path(__file__).parents[1] / "fixtures" / "format-2-updated.fit")
    scores = fit.recommend("bo").set_index("writer")["score"].to_dict()
    assert scores == pytest.approx({"mead": 0.073018, "rum": 0.059650}, abs=1e-6)  # gin was seen
    assert fit.graph.value.tolist() == [4, 5, 2, 9, 2, 3, 8, 6]
    assert fit.graph.split(0.1, by="time")[1].to_frame().to_numpy().tolist() == [["di", "mead"]]
    assert (fit.run.unswept, fit.settings["weights"]) == (1, "values")
    later = fit.update(pd.DataFrame({"user": "bo", "item": ["rum", "mead"], "count": [1, 2]}))
    assert (later.run.unswept, later.topics()["topic_name"][0]) == (2, "soft")
    assert later.recommend("bo").empty
