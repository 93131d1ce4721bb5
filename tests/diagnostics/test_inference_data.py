"""The posterior that `to_arviz` gives on request."""

from dataclasses import replace

import arviz as az
import numpy as np
import pytest

import retinue
from retinue.diagnostics.leave_one_out import log_likelihoods
from retinue.models.core.counts import CountTables

pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter")
SHORT = {"num_topics": 3, "num_chains": 2, "num_sweeps": 30, "plain": True}


@pytest.fixture(scope="module")
def graph():
    return retinue.planted_graph(num_readers=30, num_writers=45, num_edges=240, num_topics=3).graph


@pytest.fixture(scope="module")
def fit(graph):
    return retinue.fit(graph, "lda", **SHORT)


def test_draws_are_aligned_and_have_the_moments_of_their_dirichlets(planted):
    fit = retinue.fit(
        planted.graph, num_topics=5, num_chains=3, num_sweeps=80, num_draws=40, plain=True
    )
    posterior = fit.to_arviz(theta=[9, 7, 9], phi=[3, 4]).posterior
    assert posterior["reader_id"].values.tolist() == [9, 7]
    assert posterior["theta"].sum("topic").values == pytest.approx(1)
    scores = []
    for index, chain in enumerate(fit.chains):
        for number, draw in enumerate(chain.draws):
            own = fit.alignment.labels[index]
            tables = CountTables(fit.problem.data, draw.labels)
            prior, drawn = fit.problem.prior_of(draw), posterior.isel(chain=index, draw=number)
            assert drawn["alpha"].values == pytest.approx(prior.alpha[own])
            theta = (tables.readers.toarray().T + prior.alpha)[[9, 7]][:, own]
            phi = (tables.writers.toarray() + prior.popularity)[own]
            for name, counts, columns in (("theta", theta, range(5)), ("phi", phi, [3, 4])):
                total = counts.sum(axis=1, keepdims=True)
                mean, usable = counts[:, columns] / total, counts[:, columns] > 2
                deviation = np.sqrt(mean * (1 - mean) / (total + 1))
                scores += ((drawn[name].values - mean) / deviation)[usable].tolist()
    assert abs(np.mean(scores)) < 5 / np.sqrt(len(scores))
    assert np.std(scores) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    ("model", "settings"),
    [("polya-wr", {}), ("2path-wr", {"path_share": 0.3}), ("hyperprior-w", {})],
)
def test_the_log_likelihood_is_the_prediction_of_the_other_edges(graph, model, settings):
    """Against the ratio of the joint with an edge, summed over its label, at each writer."""
    fit = retinue.fit(graph, model, **SHORT, **settings)
    draw, data = fit.draws[-1], fit.problem.data
    prior, found = fit.problem.prior_of(draw), log_likelihoods(fit.problem, draw)
    for edge in (0, int(np.argmax(draw.labels))):
        joint = np.zeros((data.num_writers, 3 + fit.model.has_path))
        for writer, label in np.ndindex(joint.shape):
            writers, labels = data.writer.copy(), draw.labels.copy()
            writers[edge], labels[edge] = writer, label
            tables = CountTables(replace(data, writer=writers), labels)
            possible = label < 3 or prior.g[writer] > 0
            joint[writer, label] = fit.model.log_joint(tables, prior) if possible else -np.inf
        by_writer = np.exp(joint - joint.max()).sum(axis=1)
        assert np.exp(found[edge]) == pytest.approx(by_writer[data.writer[edge]] / by_writer.sum())


def test_loo_prefers_the_planted_topics_to_one():
    pairs = [(r, 10 * (r % 3) + (r + w) % 10) for r in range(21) for w in range(7)]
    graph = retinue.read_edges(pairs)
    fits = {str(k): retinue.fit(graph, "lda", **SHORT | {"num_topics": k}) for k in (1, 3)}
    both = {name: each.to_arviz(log_likelihood=True) for name, each in fits.items()}
    assert both["3"].log_likelihood["writer"].shape == (2, 50, graph.num_edges)
    assert az.compare(both).index[0] == "3"


def test_predictions_come_from_the_drawn_theta_and_phi_or_from_the_prior(graph, fit):
    asked = {"theta": True, "phi": True, "posterior_predictive": True, "num_draws": 20}
    data = fit.to_arviz(prior_predictive=True, **asked)
    assert np.array_equal(data.observed_data["writer"], graph.writer)
    assert np.array_equal(data.constant_data["reader"], graph.reader)
    laws = (data.posterior["theta"].values @ data.posterior["phi"].values)[:, :, graph.reader]

    def surprise(group):
        """How far the draws' total probability is from what `laws` expect, in standard errors."""
        writers = group["writer"].values.reshape(*laws.shape[:3], 1)
        mean, second = np.sum(laws**2, axis=-1), np.sum(laws**3, axis=-1)
        gap = np.take_along_axis(laws, writers, -1).sum() - mean.sum()
        return abs(gap) / np.sqrt(np.sum(second - mean**2))

    assert surprise(data.posterior_predictive) < 5 < surprise(data.prior_predictive)
    first, again, other = (fit.to_arviz(**asked, seed=s).posterior["phi"] for s in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_size_is_stated_first_and_too_much_is_refused(fit, capsys, monkeypatch):
    data = fit.to_arviz(theta=True, phi=True)
    size = sum(variable.nbytes for variable in data.posterior.data_vars.values())
    stated = capsys.readouterr().err.removeprefix("2 x 5 draws will take ").removesuffix(" kB.\n")
    assert int(stated) == pytest.approx(size / 1000, abs=1)
    monkeypatch.setattr("retinue.machine.memory.available_memory", lambda: 10**8)
    with pytest.raises(retinue.InputError, match=r"needs about 1\.\d GB .* Lower `num_draws`"):
        fit.to_arviz(log_likelihood=True, num_draws=500_000)


def test_documents_have_their_own_names_and_an_empty_one_has_draws():
    texts = {"a": "genes and cells", "b": "", "c": "tax law tax", "d": "law courts cells"}
    with pytest.warns(UserWarning, match="had no words"):
        fit = retinue.fit(retinue.read_documents(texts, min_documents=1), "lda", **SHORT)
    data = fit.to_arviz(theta=["b", "d"], phi="law", log_likelihood=True, posterior_predictive=True)
    assert data.posterior["theta"].dims[2:] == ("document_id", "topic")
    assert data.posterior["theta"].sum("topic").values == pytest.approx(1)
    assert "".join(fit.corpus.ids[data.constant_data["document"].values]) == "aacccddd"
    assert data.log_likelihood["word"].dims[2:] == ("token",)


def test_what_has_no_posterior_is_refused(graph, fit):
    with pytest.raises(retinue.InputError, match="no `log_likelihood`"):
        retinue.fit(graph, rule="published", **SHORT).to_arviz(log_likelihood=True)
    with pytest.raises(retinue.InputError, match="nobody"):
        fit.to_arviz(theta="nobody")
