"""Traces for ArviZ, the verdict, held-out scores and simulated graphs."""

from dataclasses import replace

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import chisquare

import retinue
from retinue import InputError
from retinue.diagnostics import plots, replicas
from retinue.diagnostics.celebrities import celebrity_table
from retinue.diagnostics.display_names import display_names
from retinue.diagnostics.evidence import beside
from retinue.diagnostics.traces import MOST_TOPICS, convergence
from retinue.diagnostics.verdict import diagnose
from retinue.models.core.predictive import Table


@pytest.fixture(scope="module")
def parts(planted):
    return planted.graph.split(0.1)


def fitted(graph, model=None, **settings):
    return retinue.fit(graph, model, **{"num_topics": 5, "num_chains": 4} | settings)


@pytest.fixture(scope="module")
def fit(parts):
    # About one chain in ten stays in a poorer mode of this graph. None does with this seed.
    return fitted(parts[0], num_sweeps=400, seed=1, watch=parts[1])


def test_traces_have_named_dimensions_and_nothing_as_long_as_the_edges(fit, parts):
    traces = fit.to_arviz()
    assert dict(traces.sizes) == {"chain": 4, "draw": 200, "pair": 12, "topic": 5}
    assert list(traces) == ["log_joint", "alpha_total", "predictive", "topic_share"]
    assert traces["draw"].values[[0, -1]].tolist() == [201, 400]
    test = {f"{reader} → {writer}" for reader, writer in parts[1].to_frame().values}
    assert set(traces["pair"].values) <= test
    assert len(az.summary(traces, kind="diagnostics")) == 19


def test_a_traced_prediction_is_the_draws_own(fit):
    draw = fit.chains[2].draws[1]
    theta, phi = fit.problem.predictive(draw).mixture()
    readers, writers = fit.run.watched.T
    expected = (theta.rows(readers) * phi.rows(slice(None)).T[writers]).sum(axis=1)
    traced = fit.to_arviz()["predictive"].isel(chain=2).sel(draw=draw.sweep)
    assert traced.values == pytest.approx(expected)


def test_arviz_draws_traces_and_ranks(fit):
    plt.switch_backend("agg")
    az.plot_trace(fit.to_arviz(), var_names=["log_joint", "alpha_total"])
    assert sum(ax.has_data() for ax in plt.gcf().axes) >= 2
    plt.close("all")
    assert [ax.has_data() for ax in plots.ranks(fit).axes] == [True, True]
    assert not plt.get_fignums()


def test_only_the_largest_topics_and_what_varies_are_diagnosed():
    shares = np.random.default_rng(0).random((2, 20, 3_000))
    shares[..., 1] = 0
    traces = az.dict_to_dataset({"topic_share": shares}, dims={"topic_share": ["topic"]})
    assert convergence(traces)["which"].tolist() == [0, *range(2, MOST_TOPICS)]


def test_a_long_fit_of_an_easy_graph_has_converged(fit):
    verdict = fit.diagnose()
    assert verdict.status == "converged"
    assert str(verdict).startswith("The chains have converged.")


@pytest.mark.parametrize("rule", ["exact", "published"])
@pytest.mark.parametrize("sweeps", [1, 5, 20])
def test_a_short_fit_must_run_longer(parts, sweeps, rule):
    verdict = fitted(parts[0], num_sweeps=sweeps, rule=rule).diagnose()
    assert verdict.status == "run longer"
    assert ("on the move" in verdict.headline) == (sweeps > 1)
    assert "100 sweeps" in verdict.advice


def test_one_draw_is_judged_by_its_log_joint(parts):
    assert "on the move" in fitted(parts[0], num_sweeps=20, num_draws=1).diagnose().headline


@pytest.mark.parametrize("sweeps", [5, 200])
def test_one_chain_cannot_tell(parts, sweeps):
    verdict = fitted(parts[0], num_chains=1, num_sweeps=sweeps).diagnose()
    assert verdict.status == "cannot tell"
    assert ("needs longer" in " ".join(verdict.reasons)) == (sweeps == 5)
    assert verdict.convergence["r_hat"].isna().all()


def test_too_few_topics_leave_modes_whose_average_is_said_to_predict_well_only_if_tested():
    train, test = retinue.planted_graph(num_topics=15, num_edges=8_000).graph.split(0.1)
    fit = fitted(train, num_sweeps=200)
    untested, tested = fit.diagnose(), fit.diagnose(test)
    assert untested.status == tested.status == "different modes"
    assert "predicts well" not in untested.headline
    assert tested.headline.endswith("their average predicts well.")
    assert tested.scores.by_chains.is_monotonic_decreasing


def test_a_fit_of_noise_is_not_said_to_predict():
    train, test = retinue.planted_graph(num_topics=1, num_celebrities=0).graph.split(0.1)
    verdict = fitted(train, num_sweeps=40).diagnose(test)
    assert verdict.headline.endswith("no better than popularity alone.")


def test_scores_are_those_of_evaluate_beside_popularity_by_hand(fit, parts, planted):
    train, test = (part.to_frame() for part in parts)
    table = fit.diagnose(parts[1]).scores.table
    assert table.loc["fit"].to_dict() == pytest.approx(fit.evaluate(test)[table.columns].to_dict())
    followers = train["writer"].value_counts()
    test = test[test["writer"].isin(train["writer"]) & test["reader"].isin(train["reader"])]
    chances = followers[test["writer"]] / len(train)
    assert table.loc["popularity", "perplexity"] == pytest.approx(np.exp(-np.log(chances).mean()))
    recalls = [
        wanted.isin(followers.drop(train["writer"][train["reader"] == r]).index[:20]).mean()
        for r, wanted in test.groupby("reader")["writer"]
    ]
    # Writers with equally many followers may be listed in either order.
    assert table.loc["popularity", "recall@20"] == pytest.approx(np.mean(recalls), abs=0.01)
    pd.testing.assert_frame_equal(fit.diagnose(planted.graph).scores.table, table)
    with pytest.raises(InputError, match="none is held out"):
        fit.diagnose(train)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_urns_draw_by_counts_plus_smoothing(form):
    cells = sparse.csr_array(np.array([[3.0, 0, 0, 1], [0, 0, 0, 0], [0, 2, 0, 0]]))
    right = form(np.array([[1.0, 1, 2, 0], [0, 0, 1, 3]]))
    table = Table(cells, np.array([[0.5, 0], [1, 2], [0.1, 0.3]]), right).normalised()
    urns, rng = replicas.TableUrns(table), np.random.default_rng(0)
    for row, chances in enumerate(table.rows(slice(None))):
        drawn = np.bincount(urns.draw(rng, np.full(20_000, row)), minlength=4)
        assert chisquare(drawn, 20_000 * chances).pvalue > 1e-3


def test_simulated_graphs_keep_the_follows_and_show_what_popularity_misses(fit):
    observed, simulated, by_popularity = replicas.replicate(fit.posterior)
    assert observed.nnz == fit.graph.num_edges
    assert all(0.99 * observed.nnz < graph.nnz <= observed.nnz for graph in simulated)
    writers = np.argsort(-fit.problem.data.followers)[10:60]
    real, ours, theirs = (
        replicas.followed_together(graph, writers)
        for graph in (observed, simulated[0], by_popularity[0])
    )
    assert np.corrcoef(real, ours)[0, 1] > 0.5 > np.corrcoef(real, theirs)[0, 1]
    two = sparse.csr_array(np.array([[1, 1, 0], [1, 1, 1], [1, 0, 0]], bool))
    assert replicas.followed_together(two, np.arange(3)).tolist() == [2, 1, 1]
    assert replicas.at_least(two, np.array([1, 2, 3, 4])).tolist() == [3, 2, 1, 0]


def test_celebrities_take_the_popularity_path(planted):
    fit = fitted(planted.graph, "2path-w", num_chains=2, num_sweeps=40, path_share=0.15)
    table = celebrity_table(fit.posterior)
    assert planted.celebrity[table["name"].astype(int)].all()
    assert (table["on_path"] > table["in_topic"]).all()
    traces = fit.to_arviz()
    assert (traces["path_share"] + traces["topic_share"].sum("topic")).values == pytest.approx(1)
    assert traces["path_share"].min() > 0.05


def test_names_come_from_mappings_series_and_files(fit, tmp_path):
    codes, path = fit.graph.writers.find([2, 3, 4]), tmp_path / "names.csv"
    path.write_text('title,id\n"Crosby, Stills",2\n,3\nNobody,99999\n')
    mapping = {2: "Crosby, Stills", 3: None, 99999: "Nobody"}
    for source in (mapping, pd.Series(mapping), {"2": "Crosby, Stills"}, path):
        assert display_names(fit.posterior, source)[1](codes) == ["Crosby, Stills", "3", "4"]
    with pytest.raises(InputError, match="'alice'"):
        display_names(fit.posterior, {"alice": "Alice"})


@given(st.floats(0, 1), st.sampled_from([0.02, 0.4, 0.95]))
def test_a_figure_is_never_rounded_onto_the_other_side_of_its_limit(value, limit):
    value = round(value, 9)
    for shown in float(beside(value, limit)), float(beside(value, limit, 0, "%")[:-1]) / 100:
        assert np.sign(round(shown - limit, 12)) == np.sign(value - limit)
    assert (beside(0.3965, 0.4), beside(0.71, 0.4), beside(0.4, 0.4)) == ("0.397", "0.71", "0.40")


def test_a_simple_rule_that_recommends_better_is_named(fit, parts):
    scores = fit.diagnose(parts[1]).scores
    for recall, named in ((0.0, False), (1.0, True)):
        rivals = pd.DataFrame({"recall@20": [recall], "ndcg@20": [recall]}, ["neighbours"])
        verdict = diagnose(fit.posterior, scores._replace(rivals=rivals))
        assert ("rule of neighbours recommends better" in verdict.advice) == named
        assert ("--topics auto" in verdict.advice) == named


def test_verdicts_on_em():
    words = ["ant bee cow dog elk", "fig gum hay ivy jam"]
    texts = {f"d{i}": words[i % 2] for i in range(20)}
    corpus = retinue.read_documents(pd.DataFrame(texts.items(), columns=["id", "text"]))
    fit = retinue.fit(corpus, "plsa", num_topics=2, start="random")
    assert fit.diagnose().status == "converged"
    assert diagnose(replace(fit.posterior, restarts=fit.restarts[:1])).status == "cannot tell"
    astray = fit.restarts[0]._replace(
        clusters=np.repeat([0, 1], 10).astype(np.uint16), log_likelihood=np.array([-np.inf])
    )
    assert (
        diagnose(replace(fit.posterior, restarts=(*fit.restarts, astray))).status
        == "different modes"
    )
    with pytest.warns(UserWarning, match="not settled"):
        cut = retinue.fit(corpus, "plsa", num_topics=2, max_rounds=1, tolerance=0)
    assert cut.diagnose().status == "run longer"
    new = pd.DataFrame({"id": ["new"], "text": [" ".join(words[:1] * 40)]})
    perplexities = fit.diagnose(new).scores.table["perplexity"]
    assert perplexities.tolist() == pytest.approx([5, 10], rel=0.02)  # five words of ten
    with pytest.raises(InputError, match="no chains"):
        fit.to_arviz()
