"""Fits of documents, as a user meets them."""

import io
import json
import os
import pickle
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import retinue
from retinue import InputError, read_documents
from retinue.archive import read_archive, write_archive
from retinue.documents import folding, scores
from retinue.documents.result import Point
from retinue.inference.chain import Sampler

MODELS = ("limtm", "plsa", "link-prior", "lda")
FIXTURES = Path(__file__).with_name("fixtures")
pytestmark = pytest.mark.filterwarnings("ignore:.* had no words", "ignore:There are no links")


def quick(model):
    return {"num_chains": 2, "num_sweeps": 40} if model in ("lda", "link-prior") else {}


@pytest.fixture(scope="module")
def frames():
    """Five classes with ten words each. Every document cites the hub, d0, and three of its kind."""
    rng = np.random.default_rng(0)
    classes = np.arange(200) % 5
    topics = np.where(
        rng.random((200, 24)) < 0.7, classes[:, None], rng.integers(5, size=(200, 24))
    )
    texts = [" ".join(f"t{k}w{rng.integers(10)}" for k in row) for row in topics]
    documents = pd.DataFrame({"id": [f"d{i}" for i in range(200)], "label": classes, "text": texts})
    documents.loc[200], documents.loc[201] = ("=empty", 3, ""), ("alone", 1, "")
    links = [(i, j) for i in range(200) for j in (0, *(5 * rng.integers(40, size=3) + i % 5))]
    links = [(f"d{i}", f"d{j}") for i, j in links] + [("=empty", f"d{j}") for j in (3, 8, 13)]
    return documents, pd.DataFrame(links, columns=["source", "target"])


@pytest.fixture(scope="module")
def corpus(frames):
    return read_documents(*frames)


@pytest.fixture(scope="module")
def fits(corpus):
    return {model: retinue.fit(corpus, model, num_topics=5, **quick(model)) for model in MODELS}


@pytest.fixture(params=MODELS)
def fit(request, fits):
    return fits[request.param]


def topic_of(fit, document):
    return fit.clusters().set_index("id")["topic"][document]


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
        assert ("low" in table) == (fit.gibbs is not None)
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
    counts = theta * (4 + 5 * folding.PRIOR) - folding.PRIOR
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
    fit = replace(fit, point=Point(np.ones((1, 1)), np.array([[0.5, 0.3, 0.2]]), np.ones(1)))
    result = fit.evaluate(["aa bb cc " * 4 + "zz"])
    hidden = folding.halves(sparse.csr_array([[4, 4, 4]]))[1].toarray()[0]
    assert (result["scored"], result["skipped"]) == (hidden.sum(), 1)
    assert result["log_likelihood"] == pytest.approx(hidden @ np.log([0.5, 0.3, 0.2]))
    assert result["perplexity"] == np.exp(-result["log_likelihood"] / result["scored"])


def test_coherence_by_hand():
    counts = sparse.csr_array([[1, 2, 0, 1], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 3, 0]])
    lists = [np.array(words) for words in ([0, 1], [0, 2], [0, 3], [0, 1, 3], [0])]
    np.testing.assert_allclose(scores.coherence(counts, lists), [1, -1, 0, 1 / 3, np.nan])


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
        {"num_rankings": 1},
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
        ({"xi": 1}, "xi must be"),
        ({"num_restarts": 0}, "num_restarts must be"),
        ({"max_rounds": 2.5}, "max_rounds must be"),
        ({"direction": "up"}, "direction must be"),
        ({"num_sweeps": 9}, "limtm has no setting num_sweeps"),
        ({"model": "plsa", "xi": 0.5}, "plsa has no setting xi"),
        ({"model": "link-prior", "b": 0}, "b must be"),
        ({"model": "polya-w"}, "to_graph"),
    ],
)
def test_mistakes_are_named(settings, message, corpus):
    with pytest.raises(InputError, match=message):
        retinue.fit(corpus, **settings)


def test_what_cannot_be_fitted_is_refused(corpus, monkeypatch):
    with pytest.raises(InputError, match="No document has any word"):
        retinue.fit(["the", ""], "plsa")
    monkeypatch.setattr("retinue.limits.available_memory", lambda: 5e8)
    with pytest.raises(InputError, match=r"GB.*Lower --topics"):
        retinue.fit(corpus, num_topics=50_000)


def test_saving_and_pickling_change_nothing(fit, tmp_path):
    fit.save(tmp_path / "a.fit")
    for copy in (retinue.load(tmp_path / "a.fit"), pickle.loads(pickle.dumps(fit))):
        assert (copy.corpus, copy.settings) == (fit.corpus, fit.settings)
        assert copy.corpus.describe() == fit.corpus.describe()
        assert copy.memberships().equals(fit.memberships())
        assert copy.topics().equals(fit.topics())
        assert copy.infer(["t1w1 t2w2"]).equals(fit.infer(["t1w1 t2w2"]))


@pytest.mark.parametrize("model", MODELS)
def test_fits_saved_earlier_still_open(model):
    fit = retinue.load(FIXTURES / f"documents-{model}.fit")
    assert (fit.settings["model"], fit.corpus.num_links) == (model, 4)
    assert topic_of(fit, "a") == topic_of(fit, "b") != topic_of(fit, "c") == topic_of(fit, "d")


@pytest.mark.parametrize(
    "name", ["point/theta", "corpus/counts_indices", "corpus/links_indices", "restart0/clusters"]
)
def test_parts_that_disagree_mean_damage(name, fits, tmp_path):
    path = tmp_path / "a.fit"
    fits["limtm"].save(path)
    with read_archive(path) as (header, arrays):
        changed = arrays[name][1:] if name == "point/theta" else arrays[name] + 999
    write_archive(path, "documents", header, {**arrays, name: changed})
    with pytest.raises(InputError, match="damaged"):
        retinue.load(path)


@pytest.mark.parametrize("model", ["lda", "link-prior"])
def test_an_interrupted_fit_goes_on_to_the_same_result(model, corpus, fits, tmp_path, monkeypatch):
    run, path = Sampler.run, tmp_path / "checkpoint"

    def chains(sampler, seed, chains, schedule, watch, *_):
        *_, first = run(sampler, (seed, 0), None, schedule, watch, lambda: None)
        yield (first, None), schedule.num_sweeps
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("retinue.sampling.run_chains", chains)
        with pytest.raises(KeyboardInterrupt, match="kept in"):
            retinue.fit(corpus, model, num_topics=5, checkpoint=path, **quick(model))
    assert np.array_equal(retinue.fit(corpus, resume=path).shares, fits[model].shares)
    assert retinue.fit(corpus, resume=fits[model], num_sweeps=50).gibbs.run.sweeps_done == 100
    for other in ({"seed": 1}, {"model": "plsa"}, {"xi" if model != "lda" else "beta": 0.3}):
        with pytest.raises(InputError, match="Cannot resume"):
            retinue.fit(corpus, resume=path, **other)


@pytest.fixture
def files(frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames[0].to_csv("d.csv", index=False)
    frames[1].to_csv("l.csv", index=False)


def test_another_process_on_one_core_saves_the_same_fit(files, fits):
    fit = "fit d.csv --links l.csv -o a.fit --topics 5 --cores 1"
    environment = os.environ | {"PYTHONHASHSEED": "7", "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-m", "retinue", *fit.split()], check=True, env=environment)
    assert np.array_equal(retinue.load("a.fit").shares, fits["limtm"].shares)
    program = "import retinue, sys; retinue.load('a.fit').topics(); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_commands_give_what_python_gives(files, command):
    def table(line):
        return pd.read_csv(io.StringIO(command(*line.split())[1]))

    warnings.simplefilter("default")
    line = "fit d.csv --links l.csv -o a.fit --topics 5 --xi 0.4 --restarts 2"
    status, output, said = command(*line.split())
    assert (status, output) == (0, "")
    assert "202 documents (2 empty, 1 unlinked" in said
    assert "Warning: 2 documents" in said
    fit = retinue.load("a.fit")
    assert fit.settings.items() >= {"model": "limtm", "xi": 0.4, "num_restarts": 2}.items()
    assert json.loads(command("topics", "a.fit", "--json")[1]) == fit.topics().to_dict("records")
    assert json.loads(command("evaluate", "a.fit", "--json")[1]) == fit.evaluate().to_dict()
    scored = json.loads(command("evaluate", "a.fit", "d.csv", "--json")[1])
    assert scored == fit.evaluate("d.csv").to_dict()
    pd.testing.assert_frame_equal(table("memberships a.fit d7"), fit.memberships(ids="d7"))
    pd.testing.assert_frame_equal(table("network a.fit --flow"), fit.link_flow())
    assert table("network a.fit")["id"].tolist() == fit.important()["id"].tolist()
    np.testing.assert_allclose(table("infer a.fit d.csv")["share"], fit.infer("d.csv")["share"])
    assert command("export", "a.fit", "out")[0] == 0
    assert Path("out/memberships.csv").read_text().startswith("id,topic,share\n'=empty,")
    assert pd.read_csv("out/clusters.csv")["topic"].tolist() == fit.shares.argmax(axis=1).tolist()


@pytest.mark.parametrize(("options", "model"), [("", "plsa"), ("--model lda --sweeps 9", "lda")])
def test_documents_need_no_links(options, model, files, command):
    assert command(*f"fit d.csv -o a.fit --topics 5 {options}".split())[0] == 0
    fit = retinue.load("a.fit")
    assert (fit.settings["model"], fit.corpus.num_documents) == (model, 202)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit d.csv --links missing.csv -o b.fit", "missing.csv"),
        ("fit d.csv --links l.csv -o l.csv", "also an input"),
        ("fit d.csv --links l.csv -o nowhere/b.fit", "Cannot write"),
        ("fit l.csv --links d.csv -o b.fit", "occurs more than once"),
        ("fit d.csv --links l.csv -o b.fit --restarts 0", "--restarts must be"),
        ("fit d.csv --links l.csv -o a.fit --resume", "EM always starts afresh"),
        ("evaluate a.fit --links l.csv", "held-out documents"),
        ("memberships a.fit --side writers", "documents, words"),
        ("recommend a.fit d1", "documents"),
    ],
)
def test_a_mistake_is_one_message(line, message, files, fits, command):
    fits["limtm"].save("a.fit")
    status, output, said = command(*line.split())
    assert (status, output) == (2, "")
    assert message in said.splitlines()[-1]


@pytest.mark.parametrize(("header", "columns"), [("id,title,abstract\n", "id,title"), ("", "1,2")])
def test_new_documents_are_read_from_the_fit_s_columns(header, columns, command, tmp_path):
    table, saved = tmp_path / "d.csv", tmp_path / "a.fit"
    rows = header + "1,cat dog,about stuff\n2,tax law,about stuff\n"
    table.write_text(rows)
    retinue.fit(read_documents(table, columns=columns), num_topics=2).save(saved)
    table.write_text(rows + "3,owl,cat\n")
    for name in ("infer", "evaluate"):
        status, _, said = command(name, saved, table)
        assert status == 0
        assert f"columns {columns.replace(',', ' and ')} out of 3" in said
        assert "3 documents, 1 with no known word. The fit knows 4 of 5 tokens." in said


def test_a_fit_cannot_be_changed(fits):
    fit = fits["limtm"]
    with pytest.raises(TypeError):
        fit.settings["num_topics"] = 9
    for array in (fit.sizes, fit.stability, fit.coherence, fit.corpus.frequencies, *fit.point):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 9
    with pytest.raises(InputError, match="Leave out min_documents"):
        fit.infer(["cat"], min_documents=2)
