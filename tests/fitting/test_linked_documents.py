"""What a fit of documents decides for itself, and how it is steered, stopped and resumed."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from planted_documents import make_corpus, make_fits, topic_of
from scipy import sparse

import retinue
from retinue import InputError
from retinue.data.corpus import link_matrix
from retinue.fitting import sampling
from retinue.inference.checks.community_checks import check_communities
from retinue.inference.em.homophily import homophily
from retinue.inference.em.solver import EM
from retinue.models.communities import Communities

pytestmark = pytest.mark.filterwarnings("ignore:.* had no words")


def planted(share, length, size=1500, shift=0):
    """Five classes. A ``share`` of the links go ``shift`` classes on, and the rest anywhere."""
    rng = np.random.default_rng(0)
    own = np.arange(size) % 5
    topics = np.where(
        rng.random((size, length)) < 0.6, own[:, None], rng.integers(5, size=(size, length))
    )
    words = 60 * topics + rng.integers(60, size=topics.shape)
    counts = np.array([np.bincount(row, minlength=300) for row in words])
    source = np.repeat(np.arange(size), 3)
    alike = 5 * rng.integers(size // 5, size=len(source)) + (own[source] + shift) % 5
    target = np.where(rng.random(len(source)) < share, alike, rng.permutation(source))
    return retinue.read_documents(counts, link_matrix(source, target, size), labels=own)


@pytest.mark.parametrize("length", [5, 60])
@pytest.mark.parametrize("share", [0, 0.4, 0.9])
def test_homophily_is_the_planted_share_however_short_the_texts(share, length):
    # With 4,500 links the realised share has a standard error of 0.01, and short texts double it.
    corpus = planted(share, length)
    assert homophily(corpus.counts, corpus.links) == pytest.approx(share, abs=0.06)


def test_links_between_classes_are_set_aside_and_the_fit_says_so():
    corpus = planted(1, 12, size=200, shift=1)
    fit = retinue.fit(corpus, num_topics=5)
    assert (fit.settings["xi"], fit.settings["num_hops"]) == (0, 0)
    assert np.array_equal(fit.shares, retinue.fit(corpus, "plsa", num_topics=5).shares)
    assert "set aside" in fit.link_trust
    assert fit.link_trust in repr(fit)
    assert "not tested" in retinue.fit(corpus, num_topics=5, xi=0.5).link_trust
    assert "in part" in retinue.fit(corpus, num_topics=5, homophily=0.4).link_trust
    assert "in full" in make_fits()["limtm"].link_trust


def test_links_that_cannot_be_tested_are_believed():
    fit = retinue.fit(["cat", "dog", "owl"], links=[(0, 1)], num_topics=2)
    assert fit.settings["xi"] > 0
    assert "too little text" in fit.link_trust


class Echoing(Communities):
    """Counts a document's own words as evidence for its own community."""

    def conditional(self, community):
        return super().conditional(community) + 0.01 * np.eye(len(self.centres))[community]


def test_verify_catches_a_wrong_conditional_of_the_communities():
    rows = check_communities(["conditional", "log_joint"], kind=Echoing)
    assert {row.check: row.passed for row in rows} == {"conditional": False, "log_joint": True}


def test_the_paper_s_setting_is_its_equations_and_nothing_else():
    corpus = make_corpus()
    with warnings.catch_warnings(action="ignore"):  # three rounds do not settle
        fit = retinue.fit(corpus, num_topics=5, preset="paper", max_rounds=3, seed=4)
        shorter = retinue.fit(corpus, num_topics=5, preset="paper", max_rounds=2, seed=4)
        assert np.array_equal(retinue.fit(corpus, resume=shorter, max_rounds=3).shares, fit.shares)
    rng, order = np.random.default_rng([4, 0]), corpus.id_order
    counts, links = corpus.counts[order].toarray(), corpus.links[order][:, order]
    theta, beta = (rng.standard_exponential((n, 5), np.float32).astype(float) for n in counts.shape)
    theta, beta = theta / theta.sum(axis=1, keepdims=True), beta / beta.sum(axis=0)
    pi, phi, empty = theta.mean(axis=0), theta / theta.sum(axis=0), counts.sum(axis=1) == 0
    for _ in range(3):
        theta[empty] = pi
        gamma = retinue.topical_pagerank(links, theta).importance.to_numpy()
        psi = pi * (gamma + phi)[:, None] * beta
        tokens = counts[..., None] * psi / psi.sum(axis=2, keepdims=True)
        pi = tokens.sum(axis=(0, 1)) / counts.sum()
        phi, beta = (tokens.sum(axis=axis) / (pi * counts.sum()) for axis in (1, 0))
        theta = pi * (gamma + phi) / (pi * (gamma + phi)).sum(axis=1, keepdims=True)
    # A fit's ranking stops when a step moves it by less than 1e-4 in all.
    expected = theta[:, np.argsort(-pi)]
    np.testing.assert_allclose(fit.shares[order][~empty], expected[~empty], atol=2e-3)


@pytest.mark.parametrize("model", ["limtm", "plsa"])
def test_seeded_topics_come_first_and_keep_their_names(model, tmp_path):
    seeds = {"fourth": ["t4w0"], "second": {"t2w1": 30, "t2w2": 500}}
    retinue.fit(make_corpus(), model, num_topics=5, seeds=seeds).save(tmp_path / "a.fit")
    fit = retinue.load(tmp_path / "a.fit")
    assert (topic_of(fit, "d4"), topic_of(fit, "d2")) == (0, 1)
    leading = fit.topics(1, by="probability")
    assert leading[["topic_name", "word"]][:2].values.tolist() == [
        ["fourth", "t4w0"],
        ["second", "t2w2"],
    ]
    assert fit.topics(1)["word"][:2].tolist() == ["t4w0", "t2w2"]
    assert np.array_equal(retinue.fit(fit.corpus, **fit.settings).shares, fit.shares)
    with pytest.raises(InputError, match="`seeds`"):
        retinue.fit(fit.corpus, resume=fit, seeds={"other": ["t1w1"]})


@pytest.mark.parametrize("model", ["limtm", "plsa"])
def test_auto_finds_the_planted_number_of_topics(model, tmp_path):
    retinue.fit(make_corpus(), model, num_topics="auto", progress=False).save(tmp_path / "a.fit")
    fit = retinue.load(tmp_path / "a.fit")
    assert fit.num_topics == 5
    assert {4, 5, 6} <= set(fit.trials["num_topics"])
    assert np.array_equal(fit.shares, make_fits()[model].shares)


@pytest.mark.parametrize("settings", [{}, {"start": "random"}, {"model": "plsa"}], ids=str)
def test_em_goes_on_from_a_checkpoint_to_the_same_result(settings, tmp_path, monkeypatch):
    corpus, path, step, steps = make_corpus(), tmp_path / "checkpoint", EM.step, []
    settings = {"num_topics": 5, "cores": 1, **settings}
    whole = retinue.fit(corpus, **settings)
    total = sum(len(restart.change) for restart in whole.restarts)

    def counting(*arguments):
        steps.append(None)
        if len(steps) == total // 3:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(EM, "step", counting)
    with pytest.raises(KeyboardInterrupt, match="kept in") as caught:
        retinue.fit(corpus, checkpoint=path, **settings)
    with pytest.raises(InputError, match="unfinished"):
        retinue.load(path)
    relinked = replace(corpus, links=sparse.csr_array(corpus.links.T))
    for other, changes in ((relinked, {}), (corpus, {"seed": 1})):
        with pytest.raises(InputError, match="work of another fit"):
            retinue.fit(other, checkpoint=path, **settings | changes)
    with pytest.raises(InputError, match="it was fitted by EM"):
        retinue.fit(corpus, "lda", checkpoint=path)
    assert np.array_equal(retinue.fit(corpus, checkpoint=path, **settings).shares, whole.shares)
    assert len(steps) <= total + 3  # only the rounds that were under way are done again
    for resume in (path, caught.value.run):
        assert np.array_equal(retinue.fit(corpus, resume=resume).shares, whole.shares)


def test_a_fit_by_em_can_be_given_more_restarts(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "CHECKPOINT_SECONDS", 0)
    corpus, path = make_corpus(), tmp_path / "checkpoint"
    fewer = retinue.fit(corpus, num_topics=5, num_restarts=2, checkpoint=path)
    for resume in (fewer, path):
        more = retinue.fit(corpus, resume=resume, num_restarts=4)
        assert np.array_equal(more.shares, make_fits()["limtm"].shares)


def test_words_that_keep_company_lead():
    # "solo" is repeated in one text, so that its lift is the highest of its topic.
    texts = ["cat dog"] * 6 + ["cat " + "solo " * 9] + ["tax law"] * 7
    fit = retinue.fit(texts, "plsa", num_topics=2)
    topic = fit.clusters()["topic"][0]
    lists = {by: fit.topics(3, by=by).query(f"topic == {topic}") for by in ("lift", "together")}
    assert [table["word"].tolist().index("solo") for table in lists.values()] == [0, 2]
    assert lists["together"]["rank"].tolist() == [1, 2, 3]
    assert fit.topics(1)["word"].tolist() == fit.topics(30).query("rank == 1")["word"].tolist()


@pytest.mark.parametrize("model", ["limtm", "lda", "link-prior"])
def test_a_resumed_fit_keeps_its_listing(model, tmp_path):
    corpus, path = make_corpus(), tmp_path / "a.fit"
    fit = retinue.fit(corpus, resume=make_fits()[model], listing="probability")
    fit.save(path)
    for resume in (fit, path):
        assert retinue.fit(corpus, resume=resume).settings["listing"] == "probability"


def test_seeds_cannot_be_added_or_changed_on_resuming():
    corpus = make_corpus()
    with pytest.raises(InputError, match="`seeds` unset"):
        retinue.fit(corpus, resume=make_fits()["lda"], seeds={"first": ["t1w1"]})
    seeded = retinue.fit(corpus, num_topics=5, seeds={"first": ["t1w1"]})
    with pytest.raises(InputError, match="has other `seeds`"):
        retinue.fit(corpus, resume=seeded, seeds={"first": ["t2w1"]})


def test_a_link_prior_fit_of_an_earlier_release_goes_on_with_its_own_ranking():
    fit = retinue.load(Path(__file__).parents[1] / "fixtures" / "documents-link-prior.fit")
    longer = retinue.fit(fit.corpus, resume=fit, num_sweeps=fit.settings["num_sweeps"] + 2)
    assert longer.posterior.problem.model == fit.posterior.problem.model
