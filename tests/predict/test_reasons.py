import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from unsampled_fits import friends, unsampled, with_reasons

import retinue
from retinue.fitting import climbing, reasoning
from retinue.inference.em.reason_weights import learn_weights
from retinue.models import reasons, walks
from retinue.predict import scoring
from retinue.predict.blending import Routes

SHORT = {"num_topics": 6, "num_chains": 1, "num_sweeps": 20, "num_draws": 2, "plain": True}


@pytest.fixture(scope="module")
def parts():
    return friends(300).split(0.15)


@pytest.fixture(scope="module")
def fit(parts):
    return retinue.fit(parts[0], **SHORT, reasons=True)


def test_verify_passes():
    result = retinue.verify("reasons")
    assert result.summary.startswith("5 passed, 0 failed")


@pytest.mark.parametrize(
    ("owner", "name", "mistake", "check"),
    [
        (reasons, "conditional", lambda w, kind, q: q / q.sum(1, keepdims=True), "conditional"),
        (reasons, "mode", lambda n: (n + 1) / (n + 1).sum(1, keepdims=True), "updates"),
        (walks, "MOST_SIMILAR", 49, "by_hand"),
        (Routes, "topics", lambda _, scorer, readers: np.ones(len(readers)), "results"),
    ],
)
def test_verify_catches_a_mistake(monkeypatch, owner, name, mistake, check):
    monkeypatch.setattr(owner, name, mistake)
    assert not retinue.verify("reasons", checks=check)


def test_planted_weights_are_recovered():
    rng = np.random.default_rng(0)
    weights, q = rng.dirichlet(np.ones(3), 4), rng.dirichlet(np.full(20, 0.2), 3)
    counts = np.stack([rng.multinomial(5000, own @ q) for own in weights])
    kind, writer = np.divmod(np.repeat(np.arange(80), counts.ravel()), 20)
    np.testing.assert_allclose(learn_weights(kind, q.T[writer]), weights, atol=0.04)


def test_following_back_is_learned_and_helps(fit, parts):
    assert fit.reasons.index.tolist() == ["topics", "back", "neighbours"]
    assert fit.reasons.sum() == pytest.approx(1)
    assert fit.reasons["back"] > 0.4  # three quarters of the follows are returned
    assert "pseudo-likelihood" in fit.describe()
    ours, alone = (each.evaluate(parts[1], 5) for each in (fit, fit.ranked(reasons=False)))
    assert ours["recall@5"] > 1.5 * alone["recall@5"]
    assert ours["new_perplexity"] < alone["new_perplexity"] / 1.5
    assert ours["perplexity"] == alone["perplexity"]
    assert fit.evaluate(parts[1], exclude_followers=True)["scored"] < ours["scored"] / 2


@pytest.mark.parametrize(("returned", "kept"), [(0.6, True), (0, False)])
def test_following_back_is_kept_only_where_it_helps(returned, kept):
    graph = friends(300, returned)
    if not returned:  # keep each follow in one direction, so that none is returned by chance
        graph = retinue.read_edges(graph.to_frame().query("reader < writer"))
    split = climbing.validation(graph, 0)
    alone = unsampled(split.train).recommender

    def recall(scorer, names=None):
        lists = scorer.best(split.readers, 20, alone.exclusions.table())
        return split.held_out.ranking_scores(lists, 20)["recall@20"]

    chosen = reasoning.choose_reasons(alone.scorer, split, recall(alone.scorer), recall)
    assert ("back" in chosen.names) == kept


def test_reasons_are_kept_added_and_dropped_on_resuming(fit, parts):
    assert retinue.fit(fit.graph, resume=fit).reasons.equals(fit.reasons)
    assert len(retinue.fit(fit.graph, resume=fit, reasons=False).reasons) == 1
    again = retinue.fit(fit.graph, resume=fit, reasons="similar", validation=parts[1])
    assert again.reasons.index.tolist() == ["topics", "similar"]


def test_a_stop_while_learning_reasons_keeps_the_fit(fit, tmp_path, monkeypatch):
    def stop(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(reasoning, "sample", stop)
    with pytest.raises(KeyboardInterrupt, match="The work is kept"):
        retinue.fit(fit.graph, **SHORT, reasons=True, checkpoint=tmp_path / "kept")
    assert retinue.load(tmp_path / "kept").labels.tolist() == fit.labels.tolist()


def test_the_new_perplexity_is_that_of_the_full_lists(fit, parts):
    full = fit.recommend(n=300)
    full["score"] /= full.groupby("reader")["score"].transform("sum")
    expected = np.exp(-np.log(full.merge(parts[1].to_frame())["score"]).mean())
    assert fit.evaluate(parts[1])["new_perplexity"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("by", ["topic", "follow"])
def test_explanations_add_up(by):
    fit = with_reasons(unsampled(friends())).ranked(power=0.6)
    for reader, _, writer, score in fit.recommend(["a0", "a50"], 3).to_numpy():
        parts = fit.explain(reader, writer, by=by)
        assert parts["score"].sum() == pytest.approx(score, rel=1e-5)
        assert parts["share"].sum() == pytest.approx(1)


def test_explanations_name_the_reasons(tmp_path, command):
    edges = ["me ann", "me bob", "cy me", "you me", "ann you", "bob you", "cy you", "cy ann"]
    fit = with_reasons(unsampled(retinue.read_edges([edge.split() for edge in edges])))
    parts = fit.explain("me", "you").query("reason != 'topics'")
    assert dict(zip(parts["reason"], map(sorted, parts["follows"]), strict=True)) == {
        "follows you": [],
        "followed by 2 whom you follow and 1 of your followers": ["ann", "bob", "cy"],
        "followed by 1 reader like you": ["cy"],
    }
    fit.save(tmp_path / "a.fit")
    assert "%  follows you\n" in command("explain", tmp_path / "a.fit", "me", "you")[1]
    assert (
        "you\n" not in command("explain", tmp_path / "a.fit", "me", "you", "--reasons", "none")[1]
    )


def test_similar_users_are_not_named_as_if_they_were_items():
    graph = retinue.read_edges([("ann", "tea"), ("bob", "tea"), ("bob", "gin")])
    first = with_reasons(unsampled(graph), ["similar"]).explain("ann", "gin").iloc[0]
    assert (first["reason"], first["follows"]) == ("followed by 1 reader like you", [])


def test_scores_do_not_depend_on_the_batch(monkeypatch):
    fit = with_reasons(unsampled(friends()))
    together = fit.recommend()
    monkeypatch.setattr(scoring, "_MOST_STEPS", 1)
    pd.testing.assert_frame_equal(fit.recommend(), together, check_exact=True)


def test_a_giant_celebrity_takes_bounded_memory():
    """Two steps through the celebrity would make a table of 25 million pairs."""
    fans = np.arange(1, 5001)
    ends = np.r_[fans, 0 * fans, fans], np.r_[0 * fans, fans, fans % 5000 + 1]
    graph = retinue.read_edges(pd.DataFrame({"reader": ends[0], "writer": ends[1]}))
    fit = with_reasons(unsampled(graph))
    tracemalloc.start()
    lists = list(fit.recommender.scorer.best(fans, 1, fit.exclusions.table(), cores=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(len(batch[0]) for batch in lists) == 5000
    assert peak < 60e6


def test_serving_needs_no_jax(fit, tmp_path):
    fit.save(tmp_path / "a.fit")
    code = (
        "import sys, retinue; fit = retinue.load(sys.argv[1]); assert len(fit.reasons) == 3;"
        "fit.recommend(exclude=[('a1', 'a2')]); fit.recommend(follows=['a1']); fit.factors();"
        "fit.score([('a1', 'a2')]); fit.explain('a1', 'a2'); assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.fit"], check=True)


@pytest.mark.parametrize(
    ("edges", "wanted", "message"),
    [
        (200, "fame", "`reasons` must be one of back, neighbours, similar"),
        (200, "back", "the same accounts"),
        (2, True, "too small"),
    ],
)
def test_mistakes(edges, wanted, message):
    graph = [(f"user{n % 40}", f"item{n % 47}") for n in range(3 * edges)]
    with pytest.raises(retinue.InputError, match=message):
        retinue.fit(graph, reasons=wanted)
