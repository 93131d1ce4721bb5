"""One suite of behaviour over every model, and what particular models should find."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import retinue
from retinue.models.core.counts import CountTables
from retinue.models.names import NAMES

EVERY = [(name, rule) for name in NAMES for rule in ("exact", "published")]
SHORT = {"num_topics": 5, "num_chains": 2, "num_sweeps": 16, "num_draws": 2}
DEGENERATE = {
    "one edge": [("a", "x")],
    "one reader": [("a", "x"), ("a", "y"), ("a", "z")],
    "a star": [(reader, "x") for reader in "abcdefg"],
}


@pytest.fixture(scope="module")
def split():
    """With so few readers and writers, this shares its kernels with the degenerate graphs."""
    return retinue.planted_graph(num_readers=60, num_writers=60, num_edges=900).graph.split(0.1)


def assert_distributions(fit):
    scores = fit.recommend(n=fit.graph.num_writers, exclude_seen=False)
    assert (scores["score"] > 0).all()
    np.testing.assert_allclose(scores.groupby("reader")["score"].sum(), 1, atol=1e-5)
    for side, by in (("readers", "id"), ("writers", "topic")):
        table = fit.memberships(side)
        np.testing.assert_allclose(table.groupby(by)["share"].sum(), 1, atol=1e-6)
        assert ((table["low"] >= 0) & (table["low"] <= table["high"]) & (table["high"] <= 1)).all()
    assert np.isfinite(fit.topics()["probability"]).all()


@pytest.mark.parametrize(("name", "rule"), EVERY)
def test_every_model_fits_scores_and_reloads(name, rule, split, tmp_path):
    train, test = split
    run = SHORT | {"rule": rule, "num_topics": 3}  # as in verify, whose kernels then serve here too
    fit = retinue.fit(train, name, **run)
    assert_distributions(fit)
    assert 1 < fit.evaluate(test)["perplexity"] < np.inf
    assert (fit.settings["model"], fit.settings["rule"]) == (name, rule)
    for chain in fit.chains if fit.model.exact else ():
        last = (
            CountTables(fit.problem.data, chain.latest.labels),
            fit.problem.prior_of(chain.latest),
        )
        assert chain.trace["log_joint"][-1] == pytest.approx(fit.model.log_joint(*last), abs=0.05)

    fit.save(tmp_path / "a.fit")
    loaded = retinue.load(tmp_path / "a.fit")
    assert loaded.settings == fit.settings
    pd.testing.assert_frame_equal(loaded.recommend(), fit.recommend(), check_exact=True)

    for edges in DEGENERATE.values():
        assert_distributions(retinue.fit(edges, name, **run))


@pytest.mark.parametrize("name", ["lda", "polya-w", "simple", "2path-w", "hyperprior-r", "wlda-w"])
def test_one_topic(name, split):
    assert_distributions(retinue.fit(split[0], name, **{**SHORT, "num_topics": 1}))


@pytest.mark.parametrize("name", ["lda", "polya-w"])
def test_planted_topics_are_recovered(name):
    planted = retinue.planted_graph(num_celebrities=0)
    fit = retinue.fit(planted.graph, name, num_topics=5)
    main_topic = pd.crosstab(planted.graph.writer, fit.labels).idxmax(axis=1)
    assert adjusted_rand_score(planted.writer_topic, main_topic) > 0.95  # about 2% misplaced


def test_the_planted_number_of_topics_predicts_better_than_fewer(planted):
    train, test = planted.graph.split(0.1)
    one, two, five = (
        retinue.fit(train, num_topics=k).evaluate(test)["perplexity"] for k in (1, 2, 5)
    )
    assert five < two < one


def test_priors_are_learned_unless_given(planted):
    learned = retinue.fit(planted.graph, "lda", **SHORT)
    assert len(set(learned.draws[-1].learned["alpha"])) == 5
    assert learned.draws[-1].learned["beta"] != 0.01
    fixed = retinue.fit(planted.graph, "lda", alpha=[0.1, 0.2, 0.3, 0.4, 0.5], beta=0.03, **SHORT)
    assert not fixed.draws[-1].learned
    assert fixed.problem.prior.alpha.tolist() == [0.1, 0.2, 0.3, 0.4, 0.5]
    assert "beta 0.03" in repr(fixed)


def test_intervals_are_those_of_the_beta_posterior():
    from scipy.stats import beta

    fit = retinue.fit(DEGENERATE["one reader"] + [("b", "x")], "lda", num_topics=1, beta=0.5)
    row = fit.memberships("writers", "x", interval=0.8).iloc[0]
    assert row["share"] == pytest.approx(2.5 / 5.5)
    assert [row["low"], row["high"]] == pytest.approx(beta(2.5, 3).interval(0.8))


def test_f2step_freezes_ordinary_writers_and_filters_popular_ones(planted):
    fit = retinue.fit(planted.graph, "f2step", filter_share=0.2, **SHORT)
    followers = fit.problem.data.followers
    popular = followers[planted.graph.writer] > 100
    first, second = (draw.labels for draw in fit.chains[0].draws)
    assert (first == second)[~popular].all()
    assert (first != second)[popular].any()
    cells = fit.problem.predictive(fit.draws[0]).phi.cells.toarray()[:, followers > 100]
    assert not ((cells > 0) & (cells < 0.2 * followers[followers > 100] - 1e-9)).any()


def test_your_own_weights_are_used_and_saved(split, tmp_path):
    weights = np.linspace(0.5, 2, split[0].num_edges)
    retinue.fit(split[0], "wlda-w", weights=weights, **SHORT).save(tmp_path / "a.fit")
    np.testing.assert_allclose(
        retinue.load(tmp_path / "a.fit").problem.data.weight, weights, atol=1e-6
    )


@pytest.fixture(scope="module")
def two_path(planted):
    share = float(np.mean(planted.edge_topic < 0))
    # An edge's popularity is its share of the draws on the path, which 20 draws leave noisy.
    long = {"num_sweeps": 300, "num_draws": 25}
    return retinue.fit(planted.graph, "2path-w", path_share=share, num_topics=5, **long)


def test_two_path_finds_the_edges_owed_to_popularity(planted, two_path):
    """Judged among celebrities' edges alone, where degree is no help."""
    edges, famous = two_path.paths().edges(), planted.celebrity[planted.graph.writer]
    assert roc_auc_score(planted.edge_topic < 0, edges["popularity"]) > 0.9
    assert roc_auc_score(planted.edge_topic[famous] < 0, edges["popularity"][famous]) > 0.7
    writers = two_path.paths().writers()
    assert planted.celebrity[writers.nlargest(5, "popularity")["writer"]].all()


def test_two_path_keeps_celebrities_out_of_unrelated_topics(planted, two_path):
    def intruders(topics):
        home = topics.assign(home=planted.writer_topic[topics["writer"]])
        subject = home.groupby("topic")["home"].transform(lambda homes: homes.mode()[0])
        return (planted.celebrity[home["writer"]] & (home["home"] != subject)).sum()

    lda = retinue.fit(planted.graph, "lda", num_topics=5).topics(20, by="probability")
    kept_out = intruders(two_path.paths().topics(20, relabel=False))
    assert kept_out < intruders(lda) / 2
    assert kept_out < intruders(two_path.paths().topics(20))


def test_the_statistics_of_the_paths(planted):
    train, test = planted.graph.split(0.1)
    paths = retinue.fit(train, "2path-w", path_share=0.15, rule="published", num_topics=5).paths(
        test
    )
    table = paths.statistics().set_index(["edges", "statistic"])
    shares = table.xs("share of edges", level="statistic")
    np.testing.assert_allclose(shares["popularity"] + shares["topic"], 1)
    assert shares.loc["training", "popularity"] == pytest.approx(0.15, abs=0.05)
    followers = np.bincount(train.writer)[train.writer]
    mean = np.average(followers, weights=paths.edges()["popularity"])
    assert table.loc[("training", "mean followers of the writer"), "popularity"] == pytest.approx(
        mean
    )
    assert table.loc[("held-out", "mean followers of the writer"), "ratio"] > 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "polya"}, "no model named 'polya'"),
        ({"num_topics": 0}, "`num_topics` must be"),
        ({"num_topics": 2.5}, "`num_topics` must be"),
        ({"num_topics": 10**6}, "`num_topics` must be"),
        ({"num_chains": -1}, "`num_chains` must be"),
        ({"num_sweeps": 10, "num_warmup": 10}, "`num_warmup` must be"),
        ({"seed": -1}, "`seed` must be"),
        ({"cores": 0}, "`cores` must be"),
        ({"alpha": 0}, "`alpha` must be"),
        ({"alpha": float("nan")}, "`alpha` must be"),
        ({"alpha": [1, 2], "num_topics": 3}, "2 entries for 3 topics"),
        ({"beta": 0.1}, "has no `beta`"),
        ({"rule": "other"}, "`rule` must be"),
        ({"c1": 2}, "no setting `c1`"),
        ({"model": "2path-w", "c1": 2, "path_share": 0.1}, "not both"),
        ({"model": "wlda-w", "weights": [1.0]}, "1 weights for"),
        ({"model": "wlda-w", "weights": [-1.0]}, "Weight number 0"),
        ({"num_chains": 1000, "num_topics": 50_000, "num_sweeps": 10**6}, "GB of memory"),
        ({"num_chains": 100_000}, "from 1 to 1,000"),
    ],
)
def test_impossible_options_are_refused(options, message, split):
    with pytest.raises(retinue.InputError, match=message):
        retinue.fit(split[0], **options)
