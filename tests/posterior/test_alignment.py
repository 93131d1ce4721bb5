"""Matching topics across chains, and one numbering of them everywhere."""

from dataclasses import replace
from itertools import permutations

import arviz as az
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import retinue
from retinue.posterior.alignment import match
from retinue.posterior.sampled import Sampled
from retinue.results.graph_fit import Fit


@pytest.fixture(scope="module")
def fit(planted):
    return retinue.fit(planted.graph, num_topics=5, num_chains=3, num_sweeps=150)


def relabelled(chain, new):
    """Return the same chain with each topic k called new[k]."""
    labels, old = np.append(new, len(new)).astype(np.uint8), np.argsort(new)

    def moved(draw):
        return draw._replace(
            labels=labels[draw.labels], learned={"alpha": draw.learned["alpha"][old]}
        )

    trace = {**chain.trace, "sizes": chain.trace["sizes"][:, np.append(old, len(new))]}
    return chain._replace(
        latest=moved(chain.latest), draws=tuple(map(moved, chain.draws)), trace=trace
    )


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=30))
def test_match_is_the_best_of_all_pairings(edges):
    first, second = np.array(edges, np.uint8).T  # 4 is the popularity path
    dice = np.zeros((4, 4))
    for j, k in np.ndindex(4, 4):
        dice[j, k] = 2 * np.sum((first == j) & (second == k))
        dice[j, k] /= max(np.sum(first == j) + np.sum(second == k), 1)
    partner, overlap = match(first, second, 4)
    assert sorted(partner) == [0, 1, 2, 3]
    assert overlap == pytest.approx(dice[range(4), partner])
    best = max(dice[range(4), order].sum() for order in permutations(range(4)))
    assert overlap.sum() == pytest.approx(best, abs=4e-4)  # four overlaps, rounded to 1e-4


@pytest.mark.parametrize("num_topics", [3_000, 50_000])
def test_thousands_of_noisy_topics_are_matched(num_topics):
    rng = np.random.default_rng(0)
    first = np.tile(np.arange(num_topics, dtype=np.uint16), 10)
    truth = rng.permutation(num_topics).astype(np.uint16)
    second = truth[first]
    second[: 3 * num_topics] = rng.integers(num_topics, size=3 * num_topics)
    assert np.array_equal(match(first, second, num_topics)[0], truth)


def test_chains_that_differ_by_topic_order_agree_once_aligned(planted):
    rng = np.random.default_rng(0)
    kept = rng.random(planted.graph.num_edges) < (planted.edge_topic + 2) / 6  # unequal topics
    fit = retinue.fit(planted.graph.to_frame()[kept], num_topics=5, num_chains=1, num_sweeps=600)
    chains = tuple(relabelled(fit.chains[0], rng.permutation(5)) for _ in range(4))
    shuffled = Fit(Sampled(replace(fit.run, chains=chains)))
    raw = np.array([chain.trace["sizes"][300:, :5] for chain in chains])
    assert az.rhat(az.dict_to_dataset({"sizes": raw}))["sizes"].median() > 1.5
    assert az.rhat(shuffled.to_arviz())["topic_share"].median() < 1.05
    assert shuffled.stability == pytest.approx(1)


def test_results_do_not_depend_on_a_chains_own_numbers(fit):
    rng = np.random.default_rng(1)
    chains = tuple(relabelled(chain, rng.permutation(5)) for chain in fit.chains)
    other = Fit(Sampled(replace(fit.run, chains=chains)))
    pd.testing.assert_frame_equal(other.topics(), fit.topics())
    pd.testing.assert_frame_equal(other.memberships(ids=[0, 1]), fit.memberships(ids=[0, 1]))
    assert np.array_equal(other.to_arviz()["topic_share"], fit.to_arviz()["topic_share"])


def test_a_topics_number_is_the_same_everywhere(fit, planted):
    truth = [
        np.bincount(planted.writer_topic[fit.graph.writer[fit.labels == k]]).argmax()
        for k in range(5)
    ]
    assert sorted(truth) == list(range(5))
    truth, topics = np.array(truth), fit.topics(5)
    assert np.array_equal(planted.writer_topic[topics["writer"]], truth[topics["topic"]])
    leading = fit.memberships(interval=None).groupby("id")["topic"].first()
    assert np.mean(truth[leading] == planted.interests.argmax(axis=1)) > 0.8
    last = fit.to_arviz()["topic_share"].isel(chain=fit.posterior.reference.chain, draw=-1)
    assert last.values == pytest.approx(np.bincount(fit.labels) / fit.graph.num_edges)
    for chain, labels in zip(fit.chains, fit.alignment.labels, strict=True):
        for topic, label in enumerate(labels):
            assert np.bincount(chain.latest.labels[fit.labels == topic]).argmax() == label


def test_stability_falls_for_the_topics_that_a_chain_did_not_find(fit):
    chain = fit.chains[0]
    labels = chain.latest.labels.copy()
    merged = np.flatnonzero(labels < 2)
    labels[merged] = np.random.default_rng(0).integers(2, size=len(merged))
    other = chain._replace(latest=chain.latest._replace(labels=labels))
    two = Fit(Sampled(replace(fit.run, chains=(chain, other))))
    expected = np.where(two.posterior.reference.labels < 2, 0.5, 1)
    assert two.stability == pytest.approx(expected, abs=0.1)
    assert np.isnan(Fit(Sampled(replace(fit.run, chains=(chain,)))).stability).all()


def test_means_are_those_of_the_reference_chain(fit):
    chain = fit.posterior.reference.chain
    counts = [fit.posterior.aligned(chain, d)[0].counts.rows([7]) for d in fit.chains[chain].draws]
    expected = np.mean([row[0] / row.sum() for row in counts], axis=0)
    assert fit.theta.mean(np.full(5, 7), np.arange(5)) == pytest.approx(expected)
