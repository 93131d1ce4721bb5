"""Graphs drawn from declared models, and simulation-based calibration of the whole fit."""

from dataclasses import dataclass

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import stats

import retinue
from retinue.diagnostics.replicas import draw_edges
from retinue.diagnostics.simulation import PriorDraws
from retinue.models.lda import LDA
from retinue.posterior.run import Problem

FALSE_ALARM = 1e-4


def agree(counts, probabilities):
    """Whether each row of counts could be a multinomial draw from its row of probabilities."""
    expected = counts.sum(axis=1, keepdims=True) * probabilities
    usable = expected > 5
    statistic = np.sum((counts - expected)[usable] ** 2 / expected[usable])
    return usable.sum() > 10 and stats.chi2.sf(statistic, usable.sum()) > FALSE_ALARM


def table(rows, columns):
    counts = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(counts, (rows, columns), 1)
    return counts


def test_a_large_graph_follows_the_truth_that_comes_with_it():
    """A table of these edges by these writers would take 16 GB."""
    truth = retinue.simulate(num_writers=10_000, num_edges=200_000, alpha=0.5, seed=1)
    graph = truth.graph
    assert (graph.num_edges, graph.num_readers) == (200_000, 400)
    assert truth.phi.shape == (5, graph.num_writers)
    assert agree(table(graph.reader, truth.labels), truth.theta)
    assert agree(table(truth.labels, graph.writer), truth.phi)
    assert not agree(table(truth.labels, graph.writer), truth.phi[::-1])
    # The prior of polya-w leans towards the writers who are popular in the template.
    first = graph.writers[:] < 100
    assert truth.phi[:, first].sum(axis=1).min() > 0.2


def test_a_template_lends_its_ids_and_degrees_and_a_path_is_a_label(planted):
    like = retinue.read_edges(planted.graph.to_frame().map("id{}".format))
    truth = retinue.simulate("2path-w", like=like, path_share=0.3, alpha=0.2, beta=0.1)
    assert truth.graph.readers == like.readers
    assert np.array_equal(truth.graph.reader, like.reader)
    assert np.mean(truth.labels == 5) == pytest.approx(0.3, abs=0.025)  # five standard errors
    assert truth.theta.sum(axis=1) == pytest.approx(1)
    assert list(truth.sites) == ["pi0"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Drifting(LDA):
    """A reader's later edges lean towards the first topic."""

    def declare(self, data, prior):
        drift = np.linspace(0.1, 0.9, data.num_edges)[:, None]
        with numpyro.plate("edges", data.num_edges):
            numpyro.sample("label", dist.Categorical(np.hstack([drift, 1 - drift])))
            numpyro.sample("writer", dist.Categorical(np.full(600, 1 / 600)), obs=data.writer)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "wlda-w"}, "no story"),
        ({"model": Drifting(), "num_topics": 2}, "only on its reader"),
        ({"model": LDA(), "alpha": 1}, "when you make it"),
        ({"num_edges": 10}, "`num_edges`"),
        ({"like": "edges.csv"}, "`like`"),
        ({"gamma": 1}, "no setting `gamma`"),
    ],
)
def test_what_cannot_be_simulated_is_refused(arguments, message):
    with pytest.raises(retinue.InputError, match=message):
        retinue.simulate(**arguments)


# Simulation-based calibration (Talts et al. 2018). If the truth comes from the prior, then its rank
# among independent draws from the posterior is uniform.

NUM_GRAPHS, NUM_DRAWS = 60, 7


@pytest.fixture(scope="module")
def truths():
    """Graphs of one shape. Those that miss a writer are dropped, since a fit would not know of it.

    Choosing by the data alone leaves the ranks uniform.
    """
    reader = np.repeat(np.arange(4), 6)
    like = retinue.read_edges(np.c_[reader, np.arange(24) % 3], keep_repeats=True)
    priors = PriorDraws(Problem(like, LDA(alpha=0.5, beta=0.5), 2))
    rng, found = np.random.default_rng(0), []
    while len(found) < NUM_GRAPHS:
        theta, phi, _ = priors.draw(rng)
        writer = draw_edges(rng, theta, phi, reader)[1]
        if len(set(writer)) == 3:
            found.append((retinue.read_edges(np.c_[reader, writer], keep_repeats=True), theta, phi))
    return found


def smallest_p_value(truths, **priors):
    """Test the ranks of quantities that do not depend on how the topics are numbered."""
    ranks = []
    for seed, (graph, *truth) in enumerate(truths):
        run = {"num_chains": 1, "num_warmup": 14, "num_sweeps": 14 + 4 * NUM_DRAWS, "seed": seed}
        fit = retinue.fit(graph, "lda", num_topics=2, num_draws=NUM_DRAWS, **run, **priors)
        draws = fit.to_arviz(theta=True, phi=True, seed=seed, quiet=True).posterior

        def quantities(theta, phi, graph=graph):
            likelihood = np.log((theta @ phi)[graph.reader, graph.writer]).sum()
            return np.array([likelihood, (theta @ phi)[0, 0], np.sum(theta**2), np.sum(phi**2)])

        drawn = map(quantities, draws["theta"].values[0], draws["phi"].values[0])
        ranks.append(np.sum(np.array(list(drawn)) < quantities(*truth), axis=0))
    # The ranks' mean shows bias, and their distance from the middle shows a wrong spread.
    ranks, uniform = np.array(ranks), np.arange(NUM_DRAWS + 1)
    scores = [
        (f(ranks).mean(axis=0) - f(uniform).mean()) / f(uniform).std() * np.sqrt(len(ranks))
        for f in (lambda rank: rank, lambda rank: abs(rank - NUM_DRAWS / 2))
    ]
    return 2 * stats.norm.sf(np.abs(scores).max()) * np.size(scores)


def test_the_truth_ranks_uniformly_among_the_draws(truths):
    assert smallest_p_value(truths, alpha=0.5, beta=0.5) > FALSE_ALARM


def test_the_ranks_show_a_fit_with_the_wrong_prior(truths):
    assert smallest_p_value(truths[:30], alpha=2.0, beta=0.5) < FALSE_ALARM
