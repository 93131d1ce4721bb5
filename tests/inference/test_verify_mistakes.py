"""Mistakes planted in correct models, each of which the checks must catch."""

import re

import numpy as np
import pytest

import retinue
from retinue.inference.kernel import lists
from retinue.models.core.counts import Counts
from retinue.models.core.dirichlet import CountHistogram, learn_prior
from retinue.models.core.predictive import Table
from retinue.models.f2step import F2Step
from retinue.models.hyperprior import Hyperprior
from retinue.models.lda import LDA
from retinue.models.model import Model, Update
from retinue.models.paths import path_weight, urn_odds
from retinue.models.polya import Polya
from retinue.models.simple import Simple
from retinue.models.two_path import TwoPath
from retinue.models.wlda import WLDA

EDGE_AND_STATE = (
    r"edge \d \(reader \d, writer \d\) in the state \[[\d ?]+\]: expected \[.+\], actual \["
)


def failure(model, check):
    (row,) = retinue.verify(model, checks=check)
    assert row.status == "failed", row
    return row.detail


def changed(family, **methods):
    return type(f"Wrong{family.__name__}", (family,), methods)


def with_parts(family, **parts):
    return changed(family, factors=lambda self: family.factors(self)._replace(**parts))


def swapped_paths(counts, prior, topics):
    odds = urn_odds(counts.reader, prior.follows, prior.epsilon1, prior.epsilon0)
    return path_weight(odds, counts, prior)


def own_edge_in_degree(counts, prior, topics):
    odds = urn_odds(counts.reader, prior.follows + 1, prior.epsilon0, prior.epsilon1)
    return path_weight(odds, counts, prior)


def no_empty_topic(counts, prior):
    return Simple.exact_conditional(counts, prior.updated({"empty_divisor": 1.0}))


WRONG_DENOMINATOR = with_parts(LDA, topic=lambda n, prior: 1 / (n + prior.beta))()
CONDITIONALS = {
    "a wrong denominator": WRONG_DENOMINATOR,
    "a dropped prior": with_parts(Polya, reader=LDA.reader_part)(side="r"),
    "a mean in place of each alpha": with_parts(LDA, reader=lambda n, p: n + p.alpha.mean())(),
    "a beta off by a thousandth": with_parts(LDA, writer=lambda n, p: n + 1.001 * p.beta)(),
    "swapped paths": with_parts(TwoPath, path=swapped_paths)(side="r", path_share=0.3),
    "own edge in a degree": with_parts(TwoPath, path=own_edge_in_degree)(side="r", path_share=0.3),
    "a stale sum of alpha": changed(TwoPath, settle=Model.settle)(side="r", path_share=0.3),
    "no rule for an empty topic": changed(Simple, conditional=lambda self: no_empty_topic)(),
    "weighted counts with no tempering": changed(WLDA, conditional=WLDA.smoothing)(),
}


@pytest.mark.parametrize("mistake", CONDITIONALS)
def test_a_wrong_conditional_is_named_with_its_edge_and_state(mistake):
    assert re.search(EDGE_AND_STATE, failure(CONDITIONALS[mistake], "conditional"))


def test_two_steps_that_start_with_the_wrong_edges_set_aside_fail():
    def start(self, rng, data, prior):
        return np.where(prior.popular[data.writer] == 1, 0, data.num_topics)

    assert "starts with" in failure(changed(F2Step, start=start)(popular_cut=2), "conditional")


def test_negative_weights_fail_even_under_a_published_rule():
    model = with_parts(Polya, reader=lambda n, prior: n - 1)(rule="published")
    assert "negative" in failure(model, "conditional")


def test_the_compiled_chain_of_a_wrong_conditional_fails():
    assert re.search(EDGE_AND_STATE, failure(WRONG_DENOMINATOR, "chain"))
    assert "total variation" in failure(WRONG_DENOMINATOR, "distance")
    assert "by NUTS" in failure(WRONG_DENOMINATOR, "nuts")


class ForgetfulKernel:
    """LDA's sweep in NumPy, but for an edge's own count, which stays in."""

    def __init__(self, conditional, data, prior, has_path):
        self.groups = [g[:, None] == g for g in (data.reader, data.writer, 0 * data.reader)]

    def state(self, labels):
        return labels.copy()

    def sweep(self, key, labels, prior):
        for edge, uniform in enumerate(np.random.default_rng(key).random(len(labels))):
            counts = (np.bincount(labels[group[edge]], minlength=3) for group in self.groups)
            weights = LDA().factors()(Counts(*counts), prior)
            labels[edge] = np.searchsorted(weights.cumsum(), uniform * weights.sum())
        return labels, 0.0

    labels = state


def test_a_kernel_that_keeps_the_own_count_fails_though_its_conditional_is_right(monkeypatch):
    monkeypatch.setattr("retinue.inference.gibbs.Kernel", ForgetfulKernel)
    assert retinue.verify(LDA(), checks="conditional")
    assert re.search(EDGE_AND_STATE, failure(LDA(), "chain"))


def alpha_from_its_prior(rng, tables, prior, right):
    return {"alpha": rng.gamma(1, size=3)}


def beta_of_one_writer(rng, tables, prior, right):
    histogram = CountHistogram.pooled(tables.writers)
    return {"beta": learn_prior(rng, np.array([prior.beta]), histogram, tables.topics)[0][0]}


def alpha_counting_the_path(rng, tables, prior, right):
    if not tables.readers.nnz:
        return {}
    histogram = CountHistogram.of(tables.readers)
    return {"alpha": learn_prior(rng, prior.alpha, histogram, tables.data.follows)[0]}


def swapped_e(rng, tables, prior, right):
    return {"e0": right["e1"], "e1": right["e0"]}


def u_of_no_edges(rng, tables, prior, right):
    return {"u": right["u"] / np.maximum(tables.topics, 1)}


def updating(mistake, family, **settings):
    """Return a model whose update is right but for the values that ``mistake`` gives."""

    def learn(self, rng, tables, prior, clock):
        right, _ = family.learn(self, rng, tables, prior, clock)
        return Update({**right, **mistake(rng, tables, prior, right)}, 0.0)

    return changed(family, learn=learn)(**settings)


# Simulating a declaration takes seconds to compile, so these share the two that test_verify.py
# shows to pass with no mistake. Each comes with what the failure should name.
UPDATES = {
    "alpha ignores the labels": (updating(alpha_from_its_prior, Hyperprior, side="r"), "alpha"),
    "beta forgets the writers": (updating(beta_of_one_writer, Hyperprior, side="r"), "beta"),
    "alpha counts the path": (updating(alpha_counting_the_path, Hyperprior, side="r"), "alpha"),
    "e0 and e1 are swapped": (updating(swapped_e, Hyperprior, side="r"), "e[01]"),
    "u ignores the size": (updating(u_of_no_edges, Simple), "u"),
}


@pytest.mark.parametrize("mistake", UPDATES)
def test_a_wrong_update_fails_gewekes_test(mistake, monkeypatch):
    monkeypatch.setattr("retinue.inference.checks.geweke.NUM_UPDATES", 1)  # enough for these
    model, name = UPDATES[mistake]
    assert re.search(rf"\b{name}\b.* standard errors", failure(model, "updates"))


def test_a_wrong_update_fails_in_the_whole_sampler_too():
    assert "standard errors" in failure(UPDATES["beta forgets the writers"][0], "geweke")


def test_an_update_that_counts_one_edge_too_many_for_each_reader_fails(monkeypatch):
    def learn_from_more(rng, prior, histogram, sizes, *more):
        return learn_prior(rng, prior, histogram, sizes + (len(prior) > 1), *more)  # alpha's only

    monkeypatch.setattr("retinue.models.lda.learn_prior", learn_from_more)
    assert "alpha falls" in failure(Hyperprior(side="r"), "updates")


def test_a_wrong_constant_that_the_declaration_shares_fails_by_hand(monkeypatch):
    monkeypatch.setattr(Polya, "defaults", lambda self: {"lambda1": 0.101})
    assert retinue.verify(Polya(), checks="conditional")
    assert "expected" in failure(Polya(), "by_hand")


def test_a_conditional_that_is_right_with_two_topics_only_fails():
    def next_topic_only(counts, prior):
        n_rk, n_kw, n_k = counts
        all_others = n_k[np.roll(np.arange(len(n_k)), -1)]
        return LDA().factors()(Counts(n_rk, n_kw, n_k.sum() - all_others), prior)

    model = changed(LDA, conditional=lambda self: next_topic_only)
    assert retinue.verify(model(alpha=[0.3, 0.8]), checks="conditional")
    assert re.search(EDGE_AND_STATE, failure(model(), "conditional"))
    assert "derived" in failure(model(), "derived")


def test_a_kernel_that_misreads_large_counts_fails_the_replay(monkeypatch):
    right = lists.entries

    def narrow(*arguments):
        return [(label, count % 1024) for label, count in right(*arguments)]

    monkeypatch.setattr(lists, "entries", narrow)
    # A conditional of its own keeps the wrong kernel from being reused by other tests.
    model = with_parts(LDA, reader=lambda n, prior: n + prior.alpha)()
    assert "were expected" in failure(model, "replay")


def test_memberships_that_are_not_the_draws_fail(monkeypatch):
    right = Table.entries

    def of_first_row(self, rows, columns):
        return right(self._replace(left=self.left[:1].repeat(len(self.left), 0)), rows, columns)

    monkeypatch.setattr(Table, "entries", of_first_row)
    assert "memberships" in failure(LDA(), "results")


def test_an_update_that_never_runs_fails_though_it_keeps_the_posterior():
    assert "never changes" in failure(changed(Hyperprior, learn=Model.learn)(side="r"), "geweke")


def test_a_log_joint_without_the_hyperprior_fails():
    assert "expected" in failure(changed(LDA, log_joint=Model.log_joint)(), "log_joint")


def test_a_wrong_gain_fails():
    model = updating(alpha_from_its_prior, LDA, beta=0.3)
    assert "log_joint_change" in failure(model, "log_joint")


def test_a_predictive_that_counts_popularity_twice_fails():
    def predictive(self, tables, prior):
        published = Simple(rule="published")
        return published.predictive(tables, published.prior(tables.data))

    assert "For reader" in failure(changed(LDA, predictive=predictive)(), "predictive")
