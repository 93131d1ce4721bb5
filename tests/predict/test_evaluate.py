from math import log2

import numpy as np
import pandas as pd
import pytest

import retinue
from retinue.predict.evaluation import HeldOut, perplexity


def graph(text):
    return retinue.read_edges(pd.DataFrame(map(list, text.split()), columns=["reader", "writer"]))


@pytest.fixture(scope="module")
def split(planted):
    return planted.graph.split(0.1)


@pytest.fixture(scope="module")
def fit(split):
    return retinue.fit(split[0], num_topics=5, num_chains=2, num_sweeps=40, num_draws=2)


def test_ranking_scores_by_hand():
    train = graph("Aa Ba Ca Cb Cc Cd Ce Cf Db Dc")  # d, e and f are the less followed half
    held_out = HeldOut.of(train, graph("Ab Ac Ad Ae Bf Ca Xa Az"))
    assert held_out.counts() == {
        "scored": 6,
        "skipped": 2,
        "unknown_readers": 1,
        "unknown_writers": 1,
        "in_training": 1,
        "self_follows": 0,
    }
    assert train.readers[held_out.rankers].tolist() == ["A", "B"]
    writers = train.writers.find(list("bfdcfb")).reshape(2, 3)
    lists = [(held_out.rankers, writers, np.ones((2, 3)))]
    first = (1 + 1 / log2(4)) / (1 + 1 / log2(3) + 1 / log2(4))
    assert held_out.ranking_scores(lists, 3, np.bincount(train.writer)) == pytest.approx(
        {
            "recall@3": (2 / 4 + 1) / 2,
            "ndcg@3": (first + 1 / log2(3)) / 2,
            "tail_recall@3": (1 / 2 + 1) / 2,
            "coverage@3": 4 / 6,
        }
    )


def test_a_follow_of_oneself_counts_against_recall_only_if_it_could_be_listed():
    fit = retinue.fit(graph("ab bc ca cb"), num_topics=2, num_sweeps=4)
    without, loops = (fit.evaluate(graph(text)) for text in ("ac", "ac aa bb"))
    assert (loops["self_follows"], loops["scored"]) == (2, 3)
    assert loops["recall@20"] == without["recall@20"] == 1
    listed = fit.evaluate(graph("ac aa bb"), n=1, exclude_self=False)
    assert listed["self_follows"] == 0
    assert listed["recall@1"] < 1


def test_padding_of_a_short_list_is_no_hit():
    held_out = HeldOut.of(graph("Ab Ba"), graph("Aa"))
    lists = [(held_out.rankers, np.array([[0, 0]]), np.array([[0.5, -1]]))]
    assert held_out.ranking_scores(lists, 2) == {"recall@2": 1, "ndcg@2": 1}


def test_perplexity_by_hand():
    assert perplexity(np.array([1 / 2, 1 / 4, 1 / 8])) == pytest.approx(4)


def test_evaluate_scores_the_probabilities_and_lists_of_recommend(fit, split):
    everything = fit.recommend(n=10_000, exclude_seen=False)
    np.testing.assert_allclose(everything.groupby("reader")["score"].sum(), 1, rtol=1e-5)
    test, scores = everything.merge(split[1].to_frame()), fit.evaluate(split[1], 10)
    assert scores["scored"] == len(test)
    assert scores["perplexity"] == pytest.approx(np.exp(-np.log(test["score"]).mean()), rel=1e-5)
    lists = fit.recommend(test["reader"].unique(), 10)
    found = test.merge(lists, "left", ["reader", "writer"])
    assert scores["recall@10"] == pytest.approx(
        found["rank_y"].notna().groupby(found["reader"]).mean().mean()
    )
    assert scores["coverage@10"] == lists["writer"].nunique() / fit.graph.num_writers


def test_training_edges_have_a_perplexity_but_no_recall(fit):
    scores = fit.evaluate(fit.graph)
    assert scores["in_training"] == fit.graph.num_edges
    assert 1 < scores["perplexity"] < fit.graph.num_writers
    assert np.isnan(scores["recall@20"])


def test_a_test_set_of_strangers_is_refused(fit):
    with pytest.raises(retinue.InputError, match="None of the 2 test edges"):
        fit.evaluate(graph("Aa Bb"))
