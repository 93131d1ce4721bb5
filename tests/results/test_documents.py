"""Fits of documents, as a user meets them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from planted_documents import MODELS, make_corpus, make_fits, quick, topic_of
from scipy import sparse

import retinue
from retinue import InputError, read_documents
from retinue.models.lda import LDA
from retinue.models.limtm import LIMTM
from retinue.posterior.mode import Point
from retinue.predict import new_documents, topic_scores

pytestmark = pytest.mark.filterwarnings("ignore:.* had no words", "ignore:There are no links")


@pytest.fixture
def corpus():
    return make_corpus()


@pytest.fixture
def fits():
    return make_fits()


@pytest.fixture(params=MODELS)
def fit(request):
    return make_fits()[request.param]


def test_planted_topics_are_found(fit):
    table = fit.topics()
    assert (table["word"].str[:2].groupby(table["topic"]).nunique() == 1).all()
    assert table["size"].is_monotonic_decreasing
    assert table["stability"].min() > 0.8
    result = fit.evaluate()
    assert min(result["nmi"], result["accuracy"]) > 0.9


def test_rows_sum_to_one_and_tables_agree(fit):
    for side, by, size in (("documents", "id", 202), ("words", "topic", 50)):
        table = fit.memberships(side)
        assert len(table) == 5 * size
        assert ("low" in table) == ("num_chains" in fit.settings)
        np.testing.assert_allclose(table.groupby(by)["share"].sum(), 1, atol=1e-6)
    leading = fit.memberships(interval=None).drop_duplicates("id").reset_index(drop=True)
    pd.testing.assert_frame_equal(leading, fit.clusters())


def test_empty_documents_keep_their_rows(fit):
    np.testing.assert_allclose(fit.shares[fit.corpus.ids.find("alone")], fit.sizes, atol=0.03)
    if "xi" in fit.settings:
        assert topic_of(fit, "=empty") == topic_of(fit, "d3")


def test_empty_documents_are_counted_in_one_warning(corpus):
    with pytest.warns(UserWarning, match="2 documents of 202 had no words") as caught:
        retinue.fit(corpus, num_topics=5, num_restarts=1)
    assert len(caught) == 1


def test_a_model_of_links_warns_if_there_are_none():
    with pytest.warns(UserWarning, match="no links for limtm"):
        retinue.fit(["cat", "dog"], "limtm", num_topics=5)


def test_pyldavis_gets_what_it_checks_for(fit):
    given = fit.to_pyldavis()
    assert given["doc_topic_dists"].shape == (len(given["doc_lengths"]), 5)
    assert given["topic_term_dists"].shape == (5, len(given["vocab"]))
    assert len(given["term_frequency"]) == len(given["vocab"])
    for name in ("doc_topic_dists", "topic_term_dists"):
        np.testing.assert_allclose(given[name].sum(axis=1), 1)
    # By default pyLDAvis sorts the topics by its own measure of size, and counts them from 1.
    assert (given["start_index"], given["sort_topics"]) == (0, False)


def test_the_network_summary(fits):
    fit = fits["limtm"]
    flow = fit.link_flow()
    assert flow["links"].sum() == pytest.approx(fit.corpus.num_links)
    np.testing.assert_allclose(flow.groupby("source")["share"].sum(), 1)
    best = flow.loc[flow.groupby("source")["lift"].idxmax()]
    assert (best["source"] == best["target"]).all()
    gamma = retinue.topical_pagerank(fit.corpus.links, fit.shares).importance.to_numpy()
    plain = fit.important(1, members_first=False)
    np.testing.assert_allclose(plain["importance"], gamma.max(axis=0), atol=1e-5)
    assert (plain["id"] == "d0").sum() > 1
    assert fit.important(1).query("id == 'd0'")["topic"].tolist() == [topic_of(fit, "d0")]


def test_a_word_or_a_link_places_a_new_document(fit):
    table = fit.infer({"word": "T2W1 unheard", "link": "", "none": ""}, [("link", "d4")])
    leading = table.drop_duplicates("id").set_index("id")["topic"]
    assert leading["word"] == topic_of(fit, "d2")
    assert leading["link"] == (topic_of(fit, "d4") if "xi" in fit.settings else 0)
    np.testing.assert_allclose(table.query("id == 'none'")["share"], fit.sizes)


def test_responsibilities_add_up_to_the_topic_counts(fit):
    text = "t0w1 t0w1 t3w2 t0w5"
    parts = fit.explain(text)
    assert parts.groupby("word")["count"].sum().round(9).tolist() == [2, 1, 1]
    theta = fit.infer([text]).sort_values("topic")["share"]
    counts = theta * (4 + 5 * new_documents.PRIOR) - new_documents.PRIOR
    np.testing.assert_allclose(parts.groupby("topic")["count"].sum(), counts, atol=1e-5)


def test_text_with_no_known_word_gets_the_corpus_s_topics(fits):
    fit = fits["limtm"]
    for text in ("", "unheard"):
        np.testing.assert_allclose(fit.infer([text])["share"], fit.sizes)
        assert fit.explain(text).empty
        with pytest.raises(InputError, match="too few"):
            fit.evaluate([text])


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array, sparse.coo_array, np.array])
def test_new_documents_may_be_counts(form, fits):
    table = fits["plsa"].infer(form(np.array([[2, 5, 1]])), vocabulary=["t4w0", "zz", "t1w1"])
    pd.testing.assert_frame_equal(table, fits["plsa"].infer(["t4w0 t4w0 t1w1"]))


def test_the_planted_number_of_topics_predicts_best(corpus):
    train, test = corpus.split(0.2)
    one, two, five = (retinue.fit(train, num_topics=k).evaluate(test, corpus) for k in (1, 2, 5))
    assert five["perplexity"] < two["perplexity"] < one["perplexity"]
    assert five["links"] > 0 == five["in_training"]
    assert five["accuracy"] > 0.9


def test_perplexity_by_hand():
    fit = retinue.fit(["aa bb cc"], "plsa", num_topics=1)
    point = Point(np.ones((1, 1)), np.array([[0.5, 0.3, 0.2]]), np.ones(1))
    fit = replace(fit, posterior=replace(fit.posterior, point=point))
    result = fit.evaluate(["aa bb cc " * 4 + "zz"])
    hidden = new_documents.halves(sparse.csr_array([[4, 4, 4]]))[1].toarray()[0]
    assert (result["scored"], result["skipped"]) == (hidden.sum(), 1)
    assert result["log_likelihood"] == pytest.approx(hidden @ np.log([0.5, 0.3, 0.2]))
    assert result["perplexity"] == np.exp(-result["log_likelihood"] / result["scored"])


def test_a_document_is_scored_alike_in_any_order_and_company(fits):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"t{i % 5}w{w}" for w in rng.integers(10, size=12)) for i in range(20)]
    whole, backwards, first, rest = (
        fits["plsa"].evaluate(part) for part in (texts, texts[::-1], texts[:7], texts[7:])
    )
    assert backwards["perplexity"] == pytest.approx(whole["perplexity"], rel=1e-6)
    for name in ("scored", "log_likelihood"):
        assert first[name] + rest[name] == pytest.approx(whole[name], rel=1e-6)


def test_a_model_object_gives_the_fit_of_its_name(corpus):
    for model, name, settings in (
        (LIMTM(xi=0.3), "limtm", {"xi": 0.3}),
        (LDA(beta=0.2), "lda", {"beta": 0.2}),
    ):
        given = retinue.fit(corpus, model, num_topics=5, **quick(name))
        named = retinue.fit(corpus, name, num_topics=5, **quick(name), **settings)
        assert given.settings == named.settings
        assert np.array_equal(given.shares, named.shares)


@pytest.mark.parametrize("model", ["polya-w", "2path-w"])
def test_any_model_of_graphs_fits_a_corpus(model, corpus, tmp_path):
    retinue.fit(corpus, model, num_topics=5, **quick("lda")).save(tmp_path / "a.fit")
    fit = retinue.load(tmp_path / "a.fit")
    assert fit.settings["model"] == model
    assert fit.evaluate()["nmi"] > 0.7
    np.testing.assert_allclose(fit.infer(["t1w1", ""]).groupby("id")["share"].sum(), 1)


def test_coherence_by_hand():
    counts = sparse.csr_array([[1, 2, 0, 1], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 3, 0]])
    lists = [np.array(words) for words in ([0, 1], [0, 2], [0, 3], [0, 1, 3], [0])]
    np.testing.assert_allclose(topic_scores.coherence(counts, lists), [1, -1, 0, 1 / 3, np.nan])


def test_links_improve_the_topics_of_real_documents():
    corpus = retinue.debian_corpus()
    shuffled = corpus.links[np.random.default_rng(0).permutation(corpus.num_documents)]
    cases = (corpus, "plsa"), (replace(corpus, links=shuffled), "limtm"), (corpus, "limtm")
    text, noise, links = (retinue.fit(*case, num_restarts=1).evaluate() for case in cases)
    for score in ("nmi", "accuracy"):
        assert links[score] > max(text[score], noise[score]) + 0.05


def test_labels_play_no_part_and_no_belief_is_plsa(corpus, fits):
    unlabelled = replace(corpus, labels=np.full(202, "", object))
    assert np.array_equal(retinue.fit(unlabelled, num_topics=5).shares, fits["limtm"].shares)
    assert np.array_equal(retinue.fit(corpus, num_topics=5, xi=0).shares, fits["plsa"].shares)


@pytest.mark.parametrize(
    "setting",
    [
        {"xi": 0.2},
        {"eta": 0.7},
        {"rule": "exact"},
        {"direction": "directed"},
        {"damping": 0.5},
        {"stay": 0.2},
        {"start": "random"},
        {"num_rankings": 3},
        {"num_hops": 1},
        {"num_text_rounds": 2},
        {"tolerance": 0.1},
    ],
    ids=str,
)
def test_each_setting_matters_and_is_shown(setting, corpus, fits):
    fit = retinue.fit(corpus, num_topics=5, **setting)
    assert not np.array_equal(fit.shares, fits["limtm"].shares)
    assert all(f"{name} {value}" in repr(fit) for name, value in setting.items())


def test_hits_differs_from_pagerank_on_directed_links(corpus):
    pagerank, hits = (
        retinue.fit(corpus, num_topics=5, direction="directed", ranking=name).shares
        for name in ("pagerank", "hits")
    )
    assert not np.allclose(pagerank, hits, atol=0.01)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("texts", "links", "num_topics"),
    [
        (["cat"], None, 5),
        (["cat", "cat", "cat"], [(0, 0)], 5),
        (["cat dog", "", "", "fish"], [(1, 2)], 5),
        (["cat", "dog", "cat dog", "owl"], [(1, 0), (2, 0), (3, 0)], 1),
    ],
)
def test_degenerate_input_gives_finite_results(model, texts, links, num_topics):
    fit = retinue.fit(read_documents(texts, links), model, num_topics=num_topics, **quick(model))
    tables = fit.memberships(), fit.infer(["cat"]), fit.important(), fit.topics().iloc[:, :5]
    assert all(np.isfinite(table.select_dtypes("number")).all(axis=None) for table in tables)
    assert fit.link_flow()["links"].sum() == pytest.approx(fit.corpus.num_links)
    assert fit.evaluate()["labelled"] == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"xi": 1}, "`xi` must be"),
        ({"num_restarts": 0}, "`num_restarts` must be"),
        ({"max_rounds": 2.5}, "`max_rounds` must be"),
        ({"direction": "up"}, "`direction` must be"),
        ({"num_sweeps": 9}, "limtm has no setting `num_sweeps`"),
        ({"model": "plsa", "xi": 0.5}, "plsa has no setting `xi`"),
        ({"model": "link-prior", "b": 0}, "`b` must be"),
        ({"model": "polya"}, "no model named"),
        ({"model": LIMTM(), "xi": 0.2}, "when you make it"),
        ({"num_restarts": 100_000}, "to 1,000"),
    ],
)
def test_mistakes_are_named(settings, message, corpus):
    with pytest.raises(InputError, match=message):
        retinue.fit(corpus, **settings)


def test_what_cannot_be_fitted_is_refused(corpus, monkeypatch):
    with pytest.raises(InputError, match="No document has any word"):
        retinue.fit(["the", ""], "plsa")
    monkeypatch.setattr("retinue.machine.memory.available_memory", lambda: 5e8)
    with pytest.raises(InputError, match=r"GB.*Lower `num_topics`"):
        retinue.fit(corpus, num_topics=50_000)


def test_a_fit_cannot_be_changed(fits):
    fit = fits["limtm"]
    with pytest.raises(TypeError):
        fit.settings["num_topics"] = 9
    for array in (
        fit.sizes,
        fit.stability,
        fit.coherence,
        fit.corpus.frequencies,
        *fit.posterior.point,
    ):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 9
    with pytest.raises(InputError, match="Leave out `min_documents`"):
        fit.infer(["cat"], min_documents=2)
