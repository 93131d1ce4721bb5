"""One topic for each account, the search for how many there are, and the labelled graph."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_mutual_info_score

import retinue
from retinue.fitting.grouping import find_groups
from retinue.inference.draws import Chain, Draw, Schedule
from retinue.models.polya import Polya
from retinue.posterior.run import Problem, Run
from retinue.posterior.sampled import Sampled

SHORT = {"num_topics": 2, "num_chains": 1, "num_sweeps": 20, "plain": True}
GROUPS = {"num_topics": "auto", "goal": "groups"}
READERS = {"gexf": nx.read_gexf, "graphml": nx.read_graphml}


def partition(groups):
    """Groups of 20."""
    return retinue.read_edges(nx.planted_partition_graph(groups, 20, 0.7, 0.002, seed=0))


def labelled(graph, topics, num_topics):
    """The posterior of one draw, which puts all of each reader's edges in the given topic."""
    draw = Draw(1, topics[graph.reader].astype(np.uint8), {})
    chain = Chain(draw, (draw,), {"sizes": np.bincount(draw.labels, None, num_topics + 1)[None]})
    problem = Problem(graph, Polya(alpha=0.01), num_topics)
    return Sampled(Run(problem, 0, Schedule(1, 0, 1), np.zeros((0, 2)), (chain,)))


@pytest.fixture(scope="module")
def cliques():
    return partition(2)


@pytest.fixture(scope="module")
def grouped(cliques):
    return retinue.fit(cliques, **GROUPS, plain=True, cores=2)  # plain sweeps compile faster


@pytest.mark.parametrize("alpha", [None, [0.1, 0.1, 99, 0.1, 0.1]], ids=str)
def test_clusters_are_the_largest_shares_and_need_no_dense_theta(planted, alpha, monkeypatch):
    fit = retinue.fit(planted.graph, alpha=alpha, **SHORT | {"num_topics": 5})
    leading = fit.memberships(interval=None).drop_duplicates("id").reset_index(drop=True)
    monkeypatch.setattr("retinue.models.core.predictive.Table.rows", None)
    pd.testing.assert_frame_equal(fit.clusters(), leading)


def test_neighbours_decide_only_where_ties_run_within_groups():
    stray = np.where(np.arange(60) == 7, 2, np.arange(60) // 20)
    fit = retinue.Fit(labelled(partition(3), stray, 3))
    table = fit.clusters()
    assert fit.memberships(ids=7)["topic"].iloc[0] != table["topic"][7] == table["topic"][8]
    assert table["share"][7] < 0.1

    two_sides = retinue.read_edges(nx.complete_bipartite_graph(8, 8))
    fit = retinue.Fit(labelled(two_sides, np.arange(16) // 8, 2))
    assert np.array_equal(fit.clusters()["topic"], np.asarray(fit.theta).argmax(axis=1))


@pytest.mark.parametrize(("groups", "expected"), [(1, 1), (3, 3), (7, 7), (23, 25)])
def test_the_search_counts_the_topics_in_use_and_adds_spares(groups, expected):
    def perfect_sampler(graph, num_topics, **_):
        return labelled(graph, graph.readers[:] // 20 % num_topics, num_topics)

    assert find_groups(partition(groups), perfect_sampler, print, 0)[0] == expected


def test_the_search_finds_the_planted_groups(grouped):
    table = grouped.clusters()
    assert grouped.num_topics == 2
    assert adjusted_mutual_info_score(table["id"] // 20, table["topic"]) > 0.95
    assert {"num_topics", "perplexity", "groups"} <= set(grouped.trials)
    assert grouped.trials["num_topics"].is_unique
    assert grouped.ranking == (1, 0)


def test_the_command_on_one_core_finds_the_same(cliques, grouped, tmp_path, command):
    cliques.to_frame().to_csv(tmp_path / "edges.csv", index=False)
    flags = "--topics", "auto", "--goal", "groups", "--plain", "--cores", 1
    status, _, err = command("fit", tmp_path / "edges.csv", "-o", tmp_path / "a.fit", *flags)
    assert (status, err.count(", groups ")) == (0, len(grouped.trials))
    pd.testing.assert_frame_equal(retinue.load(tmp_path / "a.fit").trials, grouped.trials)
    printed = pd.read_csv(io.StringIO(command("clusters", tmp_path / "a.fit")[1]))
    pd.testing.assert_frame_equal(printed, grouped.clusters())


def test_a_corpus_is_searched_by_the_same_code(tmp_path, monkeypatch):
    def search(graph, *_):
        return 3, [{"num_topics": 4, "tokens": graph.num_edges}]

    monkeypatch.setattr("retinue.fitting.tuning.find_groups", search)
    corpus = retinue.read_documents(["genes cells", "cells genes", "tax law", "law tax"])
    retinue.fit(corpus, "lda", num_topics="auto", num_sweeps=10).save(tmp_path / "a.fit")
    fit = retinue.load(tmp_path / "a.fit")
    assert (fit.num_topics, fit.settings["num_sweeps"]) == (3, 10)
    assert fit.trials.to_dict("records") == [{"num_topics": 4, "tokens": 8}]
    with pytest.raises(retinue.InputError, match="no lists"):
        retinue.fit(corpus, "lda", num_topics="auto", goal="lists")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"goal": "groups"}, "`goal` is for"),
        (GROUPS | {"goal": "teams"}, "one of lists, groups"),
        (GROUPS | {"budget": 5}, "`budget` is for"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(cliques, settings, message):
    with pytest.raises(retinue.InputError, match=message):
        retinue.fit(cliques, **settings)


def test_the_same_accounts_are_one_node(cliques, grouped):
    network = grouped.to_networkx()
    assert dict(network.nodes(data="topic")) == dict(grouped.clusters()[["id", "topic"]].values)
    edges = cliques.to_frame().assign(topic=grouped.labels).values.tolist()
    assert sorted(map(list, network.edges(data="topic"))) == edges


def test_users_and_items_that_share_numbers_are_two_nodes(planted, tmp_path):
    fit = retinue.fit(planted.graph, **SHORT)
    network = fit.to_networkx()
    assert len(network) == planted.graph.num_readers + planted.graph.num_writers
    labels = np.bincount(fit.labels[planted.graph.writer == 7])
    expected = {"kind": "writer", "topic": labels.argmax(), "share": labels.max() / labels.sum()}
    assert network.nodes["writer", 7] == expected


@pytest.mark.parametrize("suffix", READERS)
def test_ids_stay_text_in_a_file_for_gephi(suffix, tmp_path, command):
    ids = ["007", "7", '<b a="1">&amp;', "=1+1", "@ann", "é\n漢", "bell\a"]
    pairs = [(one, other) for one in ids[:3] for other in ids] + [("7", "007")]
    retinue.fit(pairs, keep_repeats=True, **SHORT).save(fit := tmp_path / "a.fit")
    path = tmp_path / f"a.{suffix}"
    for _ in range(2):  # its own output may be replaced
        assert command("clusters", fit, "-o", path)[0] == 0
    network = READERS[suffix](path)
    assert set(network) == {*ids[:-1], "bell\\x07"}
    assert all(node == label for node, label in network.nodes(data="label"))
    assert network.edges["7", "007"]["weight"] == 2
    assert network.nodes["7"]["topic"] in (0, 1)

    path.write_text("mine")
    status, _, err = command("clusters", fit, "-o", path)
    assert (status, path.read_text(), "left alone" in err) == (2, "mine", True)
    with pytest.raises(retinue.InputError, match=r"\.gexf or \.graphml"):
        retinue.load(fit).to_gephi(tmp_path / "a.xml")


def test_documents_are_nodes_and_links_are_edges():
    papers = {"a": "genes and cells", "b": "cells divide", "c": "tax law", "d": "law courts"}
    fit = retinue.fit(papers, links=[("a", "b"), ("d", "c")], num_topics=2)
    network = fit.to_networkx()
    assert list(network.edges) == [("a", "b"), ("d", "c")]
    assert [topic for _, topic in network.nodes(data="topic")] == fit.clusters()["topic"].tolist()
