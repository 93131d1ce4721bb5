import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from unsampled_fits import unsampled

import retinue
from retinue.models.names import NAMES
from retinue.posterior.sampled import followed
from retinue.predict import blocks, scoring
from retinue.predict.recommending import Exclusions

SHORT = {"num_topics": 5, "num_chains": 3, "num_sweeps": 60, "num_draws": 2}


@pytest.fixture(scope="module")
def fit(planted):
    return retinue.fit(planted.graph, **SHORT)


@pytest.fixture(scope="module")
def saved(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("recommend") / "planted.fit"
    fit.save(path)
    return path


@pytest.fixture(scope="module")
def small():
    return retinue.planted_graph(num_readers=30, num_writers=80, num_edges=400, num_topics=3).graph


def dense_scores(fit):
    mixtures = (fit.problem.predictive(draw).mixture() for draw in fit.draws)
    return np.mean([theta.rows(slice(None)) @ phi.rows(slice(None)) for theta, phi in mixtures], 0)


def pairs(table):
    return set(zip(table["reader"], table["writer"], strict=True))


@pytest.mark.parametrize("rule", ["exact", "published"])
@pytest.mark.parametrize("name", NAMES)
def test_every_model_scores_explains_and_takes_newcomers(small, name, rule, monkeypatch):
    monkeypatch.setattr(scoring, "_FIRST_BLOCK", 6)
    monkeypatch.setattr(scoring, "_LEAST_ROW", 0)
    chosen = {"path_share": 0.2} if name.startswith("2path") else {}
    chosen |= {"popular_cut": 10} if name == "f2step" else {}
    fit = unsampled(small, name, rule=rule, **chosen)
    expected = dense_scores(fit)
    np.testing.assert_allclose(expected.sum(axis=1), 1)
    np.testing.assert_allclose(fit.recommender.scorer.scores(np.arange(30)), expected, rtol=2e-5)

    table = fit.recommend(n=4, exclude_self=False)
    allowed = np.where(followed(small).toarray(), 0, expected)
    np.testing.assert_allclose(table["score"], -np.sort(-allowed)[:, :4].ravel(), rtol=2e-5)
    np.testing.assert_allclose(table["score"], expected[table.reader, table.writer], rtol=2e-5)

    reader, _, writer, score = next(table.itertuples(index=False))
    for by in ("topic", "follow"):
        assert fit.explain(reader, writer, by=by)["score"].sum() == pytest.approx(score, rel=2e-5)
    newcomer = fit.recommend(follows=[0, 1, 5], n=1000, exclude_seen=False)
    assert newcomer["score"].sum() == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(("power", "novelty"), [(0.5, 0), (0.7, 0.3)])
def test_a_ranking_follows_its_formula(small, power, novelty):
    fit = unsampled(small, num_topics=6, alpha=0.5)
    followers, follows = np.bincount(small.writer), np.bincount(small.reader)[:, None]
    strength = 0.1 * small.num_edges / 6
    popularity = strength * (followers + 1) / (followers + 1).sum()
    expected = 0
    for chain in fit.chains:
        n_rk, n_kw = np.zeros((30, 6)), np.zeros((6, small.num_writers))
        for draw in chain.draws:
            np.add.at(n_rk, (small.reader, draw.labels), 1 / 3)
            np.add.at(n_kw, (draw.labels, small.writer), 1 / 3)
        shares = n_rk**power / (n_rk**power).sum(axis=1, keepdims=True)
        theta = (follows * shares + 0.01 * 0.5) / (follows + 6 * 0.5)
        phi = (n_kw**power + 0.01 * popularity) / (n_kw.sum(axis=1, keepdims=True) + strength)
        expected += theta @ phi / followers**novelty / 2
    scores = fit.ranked(power=power, novelty=novelty).recommender.scorer.scores(np.arange(30))
    np.testing.assert_allclose(scores, expected, rtol=2e-5)


@pytest.mark.parametrize("name", NAMES)
def test_every_model_can_be_ranked(small, name, monkeypatch):
    monkeypatch.setattr(scoring, "_FIRST_BLOCK", 6)
    monkeypatch.setattr(scoring, "_LEAST_ROW", 0)
    chosen = {"path_share": 0.2} if name.startswith("2path") else {}
    plain = unsampled(small, name, **chosen | ({"popular_cut": 10} if name == "f2step" else {}))
    novel = plain.ranked(novelty=0.5).recommender.scorer.scores(np.arange(30))
    np.testing.assert_allclose(novel, dense_scores(plain) / np.bincount(small.writer) ** 0.5, 2e-5)

    fit = plain.ranked(power=0.5, novelty=0.1)
    table = fit.recommend(n=4, exclude_self=False)
    allowed = np.where(followed(small).toarray(), 0, fit.recommender.scorer.scores(np.arange(30)))
    np.testing.assert_array_equal(table["score"], -np.sort(-allowed)[:, :4].ravel())
    reader, _, writer, score = next(table.itertuples(index=False))
    for by in ("topic", "follow"):
        assert fit.explain(reader, writer, by=by)["score"].sum() == pytest.approx(score, rel=2e-5)
    assert (fit.recommend(follows=[0, 1, 5])["score"] > 0).all()


def test_a_ranking_is_saved_and_changes_no_probability(planted, fit, tmp_path):
    fit.ranked(power=0.5, novelty=0.2).save(tmp_path / "ranked.fit")
    again = retinue.load(tmp_path / "ranked.fit")
    assert (again.ranking, again.trials, fit.ranking) == ((0.5, 0.2), None, (1, 0))
    assert pairs(again.recommend()) != pairs(fit.recommend())
    assert again.describe() == f"{fit.describe()}\nLists are ranked with power 0.5 and novelty 0.2."
    assert again.ranked(power=1).ranking == (1, 0.2)
    pd.testing.assert_frame_equal(again.ranked(power=1, novelty=0).recommend(), fit.recommend())
    test = planted.graph.to_frame().assign(reader=lambda edges: (edges["reader"] + 1) % 400)[:500]
    assert again.evaluate(test)["perplexity"] == fit.evaluate(test)["perplexity"]


@settings(max_examples=15)
@given(first=st.integers(1, 200), n=st.integers(1, 700), cells=st.integers(50, 5000))
def test_pruned_lists_are_those_of_a_full_sort(fit, first, n, cells):
    readers, excluded = np.arange(0, 400, 20), followed(fit.graph)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "_FIRST_BLOCK", first)
        patch.setattr(scoring, "_LEAST_ROW", 1)
        patch.setattr(blocks, "_CELLS", cells)
        scorer = retinue.Fit(fit.posterior).recommender.scorer
        ((_, writers, values),) = scorer.best(readers, n, excluded)
    scores = np.where(excluded[readers].toarray(), -1, scorer.scores(readers))
    order = np.argsort(-scores, kind="stable")[:, :n]
    np.testing.assert_array_equal(values, np.take_along_axis(scores, order, 1))
    np.testing.assert_array_equal(writers[values >= 0], order[values >= 0])


def test_blocks_that_cannot_enter_a_list_are_skipped(fit, monkeypatch):
    monkeypatch.setattr(scoring, "_FIRST_BLOCK", 64)
    monkeypatch.setattr(scoring, "_LEAST_ROW", 1)
    scorer, scored, counted = (
        retinue.Fit(fit.posterior).recommender.scorer,
        [],
        blocks.Block.counted,
    )

    def counting(block, readers):
        scored.append(len(readers.loadings) * len(block.writers))
        return counted(block, readers)

    monkeypatch.setattr(blocks.Block, "counted", counting)
    list(scorer.best(np.arange(400), 5, None))
    assert 0 < sum(scored) < 400 * fit.graph.num_writers / 2


@pytest.mark.parametrize("power", [1, 0.6])
def test_scores_are_identical_alone_and_in_a_batch(fit, power):
    fit = fit.ranked(power=power)
    everyone = fit.recommend()
    for readers in (7, [399, 0, 256]):
        rows = everyone.set_index("reader").loc[np.atleast_1d(readers)].reset_index()
        pd.testing.assert_frame_equal(fit.recommend(readers), rows, check_exact=True)


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_nobody_followed_is_recommended(small, form):
    matrix = followed(small).astype(int).asformat(form)
    table = unsampled(retinue.read_edges(matrix)).recommend(n=1000)
    assert pairs(table) == set(zip(*np.nonzero(matrix.toarray() == 0), strict=True))


def test_keeping_the_followed_changes_no_other_score(fit):
    without, everything = (fit.recommend(3, 1000, exclude_seen=flag) for flag in (True, False))
    follows = fit.graph.writer[fit.graph.reader == 3]
    assert len(everything) == len(without) + len(follows) == fit.graph.num_writers
    rest = everything[~everything["writer"].isin(follows)]
    np.testing.assert_array_equal(rest[["writer", "score"]], without[["writer", "score"]])


def test_communities_get_their_own_writers(planted, fit):
    table = fit.recommend(n=10)
    table = table[~planted.celebrity[table["writer"]]]
    liking = planted.interests[table["reader"], planted.writer_topic[table["writer"]]]
    assert liking.mean() > 2 / 5  # twice what lists that ignore the reader would get


def communities(loops=False):
    """Accounts numbered community by community, who follow others in their own."""
    follows = (
        np.kron(np.eye(4), np.ones((25, 25))) > np.random.default_rng(0).random((100, 100)) * 3
    )
    np.fill_diagonal(follows, loops)
    return follows


def test_numbers_are_the_same_accounts_only_if_the_graph_shows_it(planted):
    def same(matrix):
        return Exclusions(retinue.read_edges(sparse.csr_array(matrix))).same_accounts

    order, rng = np.random.default_rng(1).permutation(100), np.random.default_rng(2)
    sparse_friends = np.triu(rng.random((300, 300)) < 0.01, 1)
    assert same(communities())
    assert same(communities()[order][:, order])
    assert same(sparse_friends | sparse_friends.T)
    assert not same(communities()[order])
    assert not Exclusions(planted.graph).same_accounts


def test_oneself_is_left_out_of_a_follow_graph():
    edges = pd.DataFrame(
        {"reader": ["ann", "ann", "bo", "cy"], "writer": ["bo", "cy", "ann", "bo"]}
    )
    fit = unsampled(retinue.read_edges(edges))
    others, selves = {("bo", "cy"), ("cy", "ann")}, {(id, id) for id in ("ann", "bo", "cy")}
    assert pairs(fit.recommend()) == others
    assert pairs(fit.recommend(exclude_self=False)) == others | selves
    assert pairs(fit.recommend(exclude_seen=False, exclude_self=True)) == others | pairs(edges)
    assert pairs(fit.recommend(follows={"ann": ["bo"]})) == {("ann", "cy")}
    assert fit.recommend("ann").empty


def test_the_option_excludes_ones_own_number(fit):
    assert (3, 3) in pairs(fit.recommend(3, 1000, exclude_seen=False))
    assert (3, 3) not in pairs(fit.recommend(3, 1000, exclude_seen=False, exclude_self=True))


@pytest.mark.parametrize("power", [1, 0.7])
def test_a_newcomer_with_a_readers_follows_gets_much_the_same_list(fit, power):
    fit = fit.ranked(power=power)
    follows = {reader: fit.graph.writer[fit.graph.reader == reader] for reader in range(30)}
    together = fit.recommend(follows=follows, n=10)
    assert len(pairs(together) & pairs(fit.recommend(range(30), 10))) > 0.8 * 300
    alone = fit.recommend(follows=follows[4], n=10)
    np.testing.assert_array_equal(alone["score"], together["score"][together["reader"] == 4])


def test_unknown_follows_are_reported(fit):
    with pytest.warns(UserWarning, match="1 of the follows.*'nobody'"):
        table = fit.recommend(follows=[1, "nobody", 1])
    pd.testing.assert_frame_equal(table, fit.recommend(follows=1))


@pytest.mark.parametrize("power", [1, 0.7])
def test_explanations_name_the_writers_own_topic(planted, fit, power):
    fit = fit.ranked(power=power)
    table = fit.recommend(range(20), 1)
    for reader, _, writer, score in table[~planted.celebrity[table.writer]].itertuples(index=False):
        topics = fit.explain(reader, writer)
        home = fit.memberships("writers", writer).sort_values("share")["topic"].iloc[-1]
        assert (topics["topic"].iloc[0], topics["topic"].iloc[-1]) == (home, -1)
        follows = fit.explain(reader, writer, None, by="follow")
        assert set(follows["follow"][:-1]) == set(fit.graph.writer[fit.graph.reader == reader])
        assert follows["score"].sum() == pytest.approx(score, rel=1e-5)
        named = follows[:-1].astype({"follow": int})
        named = named[~planted.celebrity[named["follow"]]]  # a celebrity is in every topic
        of_topic = planted.writer_topic[named["follow"]] == planted.writer_topic[writer]
        assert named["score"][of_topic].sum() > named["score"][~of_topic].sum()


def test_topics_that_do_not_recur_go_to_the_remainder(planted):
    fit = unsampled(planted.graph, num_topics=10)  # so a tenth of any topic is in each other
    (chain,) = (c for index, c in enumerate(fit.chains) if index != fit.posterior.reference.chain)
    mixtures = [fit.problem.predictive(draw).mixture() for draw in chain.draws]
    other = sum((theta.rows([0]) @ phi.rows(slice(None)))[0, 9] for theta, phi in mixtures) / 6
    assert fit.explain(0, 9, None)["score"].iloc[-1] == pytest.approx(other, rel=1e-5)


def test_similar_writers_and_readers_share_their_topics(planted, fit):
    known = np.flatnonzero((np.bincount(fit.graph.writer) > 10) & ~planted.celebrity)
    writers = fit.similar(known, 5)
    assert len(writers) == 5 * len(known)
    assert (writers["id"] != writers["similar"]).all()
    assert (planted.writer_topic[writers.id] == planted.writer_topic[writers.similar]).mean() > 0.9
    readers, main = fit.similar(range(100), 5, side="readers"), planted.interests.argmax(axis=1)
    assert (main[readers["id"]] == main[readers["similar"]]).mean() > 0.6  # chance is 0.2
    first, _, second, value = next(writers.itertuples(index=False))
    back = fit.similar(second, 1000).set_index("similar")["similarity"]
    assert 0 < back[first] == pytest.approx(value)
    assert back.max() < 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.recommend("nobody"), "no reader 'nobody'"),
        (lambda fit: fit.recommend([]), "at least one"),
        (lambda fit: fit.recommend(1, 0), "`n` must be"),
        (lambda fit: fit.recommend(1, follows=[2]), "not both"),
        (lambda fit: fit.recommend(follows=["nobody"]), "knows none"),
        (lambda fit: fit.recommend(follows={}), "empty"),
        (lambda fit: fit.explain([1, 2], 3), "one reader"),
        (lambda fit: fit.explain(1, "nobody"), "no writer 'nobody'"),
        (lambda fit: fit.explain(1, 2, by="luck"), "`by` must be"),
        (lambda fit: fit.similar(1, side="both"), "`side` must be"),
        (lambda fit: fit.ranked(power=0), "`power` must be"),
        (lambda fit: fit.ranked(novelty="much"), "`novelty` must be"),
    ],
)
def test_mistakes(fit, call, message):
    with pytest.raises(retinue.InputError, match=message):
        call(fit)


def test_commands_print_what_python_returns(fit, saved, command):
    def column(name, *arguments):
        status, out, _ = command(*arguments)
        assert status == 0
        return [int(row[name]) for row in csv.DictReader(io.StringIO(out))]

    expected = fit.recommend([1, 2], exclude_seen=False)["writer"].tolist()
    assert column("writer", "recommend", saved, 1, 2, "--keep-seen") == expected
    expected = fit.recommend(follows=[1, 2])["writer"].tolist()
    assert column("writer", "recommend", saved, "--follows", 1, 2) == expected
    assert "'x'" in command("recommend", saved, "--follows", 1, "x")[2]
    assert command("recommend", saved, 1, "--all")[0] == 2
    expected = fit.ranked(power=0.5, novelty=1).recommend(1)["writer"].tolist()
    assert column("writer", "recommend", saved, 1, "--power", 0.5, "--novelty", 1) == expected
    assert command("explain", saved, 1, 2, "--power", 0.5)[1].startswith("score(2 | 1) = ")
    expected = fit.similar(4, side="readers")["similar"].tolist()
    assert column("similar", "similar", saved, 4, "--side", "readers") == expected

    _, _, writer, score = next(fit.recommend(1).itertuples(index=False))
    parts = json.loads(command("explain", saved, 1, writer, "--json")[1])
    assert parts["score"] == pytest.approx(score, rel=1e-5)
    assert sum(row["score"] for row in parts["follows"]) == pytest.approx(score, rel=1e-5)
    assert f"topic {parts['topics'][0]['topic']} (" in command("explain", saved, 1, writer)[1]
