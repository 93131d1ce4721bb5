"""The E step, the updates, and the checks of them."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse

import retinue
from retinue.inference.checks.document_models import check_documents, check_em, counter_example
from retinue.inference.em import expectation
from retinue.inference.em.expectation import Expectation
from retinue.models.limtm import LIMTM
from retinue.models.plsa import PLSA


@pytest.mark.parametrize("num_topics", [1, 3, 20, 300])
def test_the_e_step_sums_the_responsibilities(num_topics):
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.8, (6, 9)) * (np.arange(6) != 2)[:, None]
    theta, beta = rng.random((6, num_topics)), rng.random((9, num_topics))
    terms = theta[:, None] * beta
    psi = counts[..., None] * terms / terms.sum(axis=2, keepdims=True)
    expected = psi.sum(axis=1), psi.sum(axis=0), (counts * np.log(terms.sum(axis=2))).sum(axis=1)
    for ours, theirs in zip(
        Expectation(sparse.csr_array(counts))(theta, beta), expected, strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_the_e_step_holds_no_table_of_non_zeros_by_topics():
    cells, table = np.zeros(2**20, np.uint32), np.zeros((20_000, 56), np.float32)
    arguments = cells[:20_001], cells, cells.astype(np.float32), table, table
    memory = expectation._compiled().lower(*arguments).compile().memory_analysis()
    assert memory.temp_size_in_bytes <= 2 * table.nbytes + 2**20


def test_equation_ten_can_lower_the_likelihood():
    def likelihood(phi):
        return 3 * np.log(0.25 + phi / 2) + np.log(0.75 - phi / 2)

    before, after = counter_example("published")
    assert (before, after) == pytest.approx((likelihood(0.9), likelihood(0.75)))
    assert after < before < counter_example("exact")[1]


@pytest.mark.parametrize(("name", "passes"), [("plsa", 3), ("limtm", 6), ("link-prior", 5)])
def test_the_models_pass_their_checks(name, passes):
    checks = ("conditional", "log_joint", "predictive", "distance", "chain", "geweke")
    rows = list(check_documents(name, checks))
    assert all(row.passed for row in rows)
    assert sum(row.status == "passed" for row in rows) == passes
    assert any("can lower L" in row.detail for row in rows) == (name == "limtm")


@dataclass(frozen=True, kw_only=True)
class Overcredited(LIMTM):
    def credit(self, old, gamma, documents):
        return documents


@dataclass(frozen=True, kw_only=True)
class Unsmoothed(PLSA):
    def objective(self, log_likelihood, beta):
        return log_likelihood


@pytest.mark.parametrize(
    ("model", "failing"),
    [
        (Overcredited(rule="exact"), {"conditional", "chain", "seeds"}),
        (Unsmoothed(eta=2), {"log_joint", "chain", "seeds"}),
    ],
)
def test_the_checks_catch_mistakes(model, failing):
    assert {row.check for row in check_em(model) if not row.passed} == failing


def test_counts_past_single_precision_keep_their_proportions():
    corpus = retinue.read_documents(np.array([[90_000_001, 0], [30_000_000, 60_000_000]]))
    assert corpus.num_tokens == 180_000_001
    fit = retinue.fit(corpus, num_topics=1)
    np.testing.assert_allclose(fit.word_shares, [[2 / 3, 1 / 3]], rtol=1e-6)


def test_many_topics_and_words_stay_finite():
    rng = np.random.default_rng(0)
    cells = rng.integers(400, size=50_000), np.arange(50_000)
    corpus = retinue.read_documents(
        sparse.csr_array((np.ones(50_000), cells)), rng.integers(400, size=(900, 2))
    )
    with pytest.warns(UserWarning, match="not settled after 2 rounds"):
        fit = retinue.fit(corpus, num_topics=300, start="random", num_restarts=1, max_rounds=2)
    assert fit.converged is False
    for table in fit.posterior.point[:2]:
        assert table.min() > 0
        np.testing.assert_allclose(table.sum(axis=1, dtype=float), 1, atol=1e-6)
