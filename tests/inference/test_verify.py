"""The built-in models pass their checks, on fixtures where they differ from LDA."""

import numpy as np
import pytest
from scipy.special import gammaln

import retinue
from retinue.inference.checks.fixtures import (
    ROW_FOLLOWERS,
    SMALL,
    THREE_TOPICS,
    TRANSPOSED,
    fixture_model,
    large_graph,
)
from retinue.inference.checks.subject import Subject
from retinue.inference.checks.suite import check_model
from retinue.models.core.counts import CountTables
from retinue.models.lda import LDA
from retinue.models.names import NAMES, model_named
from retinue.models.wlda import WLDA, rising

# The weights and the urns are independent of each other, so three of their nine pairs will do.
PAIRS = ["polya-w+wlda-r", "polya-r+wlda-wr", "polya-wr+wlda-w"]
JOINTS = [name for name in NAMES if name != "f2step" and "+" not in name] + PAIRS
FORMULAS = ["conditional", "log_joint", "predictive", "distance"]


def statuses(*models, **options):
    result = retinue.verify(*models, **options)
    assert result, result
    return [check.status for check in result]


def distinct_kernels(rule):
    """One model for each program that the kernel compiles."""
    models = (fixture_model(name, rule) for name in reversed(NAMES))
    return list({(m.conditional(), isinstance(m, WLDA)): m.name for m in models}.values())


@pytest.mark.parametrize("name", JOINTS)
def test_the_formulas_are_those_of_the_declared_model(name):
    assert statuses(name, rule="exact", checks=FORMULAS) == ["passed"] * 4


def test_every_model_has_the_papers_constants():
    assert statuses(*NAMES, "plsa", "limtm", checks="by_hand") == ["passed"] * (2 * len(NAMES) + 3)


@pytest.mark.parametrize("name", ["lda", "polya-wr", "2path-wr", "hyperprior-w"])
def test_the_derived_conditional_is_the_one_written_by_hand(name):
    assert statuses(name, rule="exact", checks="derived") == ["passed"]


@pytest.mark.parametrize(("name", "rule"), [("2path-w", "exact"), ("polya-w+wlda-r", "published")])
def test_the_kernel_at_real_size_the_reference_and_a_fits_results(name, rule):
    assert statuses(name, rule=rule, checks=["replay", "reference", "results"]) == ["passed"] * 3


def test_the_large_graph_has_large_counts_in_lists_and_in_rows():
    subject = Subject(LDA(), large_graph(), 0)
    tables = CountTables(subject.data, subject.uneven_labels(np.random.default_rng(0)))
    n_kw, in_row = tables.writers.toarray(), subject.data.followers >= ROW_FOLLOWERS
    assert min(n_kw[:, in_row].max(), n_kw[:, ~in_row].max(), tables.readers.max()) > 1000
    assert {1, 2, 3, 4, 8, 16} < set((n_kw[:, ~in_row] > 0).sum(axis=0))


def test_a_model_that_is_made_for_two_topics_is_checked_with_two():
    conditional, replay = retinue.verify(LDA(alpha=[0.3, 0.8]), checks=["conditional", "replay"])
    assert (conditional.status, replay.status) == ("passed", "not applicable")
    assert "2 topics" in conditional.detail


@pytest.mark.parametrize("name", JOINTS[1:])
def test_each_fixture_is_far_from_lda(name):
    subject = Subject(fixture_model(name, "exact"), THREE_TOPICS, 0)
    labellings, (prior, law, _) = subject.labellings, subject.targets[0]
    if subject.model.has_path:
        assert 0.2 < law @ (labellings.states == 3).mean(axis=1) < 0.8
    else:
        lda = Subject(LDA(alpha=prior.alpha, beta=prior.beta), THREE_TOPICS, 0)
        assert np.abs(law - lda.targets[0].law).sum() / 2 > 0.03


@pytest.mark.parametrize("name", distinct_kernels("exact"))
def test_the_compiled_chain_samples_the_enumerated_posterior(name):
    assert statuses(name, rule="exact", checks="chain") == ["passed"]


@pytest.mark.parametrize("name", ["simple", "hyperprior-r"])
def test_the_updates_of_alpha_beta_u_and_e_pass_gewekes_test(name):
    assert statuses(name, rule="exact", checks=["updates", "geweke"]) == ["passed"] * 2


@pytest.mark.parametrize("name", ["simple", "polya-w", "2path-w", "wlda-w"])
def test_nuts_agrees_and_svi_is_only_reported(name):
    nuts, svi = retinue.verify(name, rule="exact", checks=["nuts", "svi"])
    assert (nuts.status, svi.status) == ("passed", "finding"), nuts
    assert 0 < svi.error < 0.5
    assert "approximate" in svi.detail


@pytest.mark.parametrize("name", ["polya-wr", "2path-wr", "wlda-w"])
def test_a_published_rule_is_distant_from_the_posterior_but_compiled_faithfully(name):
    distance, chain = retinue.verify(name, rule="published", checks=["distance", "chain"])
    assert (distance.status, distance.passed, chain.status) == ("finding", True, "passed")
    assert distance.error > 0.01


def test_the_published_simple_rule_is_as_far_from_its_posterior_as_lda_is():
    subject = Subject(fixture_model("simple", "published"), SMALL, 0)
    lda = Subject(LDA(alpha=0.5, beta=0.3), SMALL, 0).targets[0].law
    # With u integrated numerically, each topic's weights are normalised over the writers again.
    g = np.random.default_rng(0).gamma(0.3, size=(100_000, 3)) * subject.prior.pi
    log_psi = np.log(g / g.sum(axis=1, keepdims=True))[:, SMALL.writer]
    first = subject.labellings.states == 0
    writers = np.exp(log_psi @ first.T).mean(axis=0)
    readers = gammaln(0.5 + first @ np.eye(4)[SMALL.reader]).sum(axis=1)
    simulated = writers * writers[::-1] * np.exp(readers + readers[::-1])
    law = subject.targets[0].law
    assert np.abs(law - simulated / simulated.sum()).sum() < np.abs(law - lda).sum() / 5


def test_rules_that_coincide_say_so():
    for check in retinue.verify("lda", "polya-r", rule="published", checks="conditional"):
        assert check.status == "passed"
        assert "coincide" in check.detail


def test_f2step_is_checked_step_by_step():
    conditional, distance = retinue.verify("f2step", rule="exact", checks=FORMULAS[::3])
    assert (conditional.status, distance.status) == ("passed", "not applicable")
    assert "No joint" in distance.detail


def test_weighted_edges_cannot_be_simulated():
    assert statuses("wlda-w", rule="exact", checks="geweke") == ["not applicable"]


@pytest.mark.parametrize(
    "model",
    [
        *(WLDA(weights=scheme, side="wr") for scheme in ("probability", "pagerank", "pmi")),
        WLDA(weights=[4, 0.01, 3, 1, 0.5, 4, 2]),
        model_named("simple", discount=True),
    ],
)
def test_other_settings(model):
    assert statuses(model, checks=["conditional", "log_joint"]) == ["passed"] * 2


def test_a_reader_who_is_closed_to_the_path():
    model = fixture_model("2path-r", "exact")
    assert model.prior(TRANSPOSED).epsilon0.min() == 0
    assert {check.status for check in check_model(model, FORMULAS, data=TRANSPOSED)} == {"passed"}


def test_the_ratio_of_gamma_functions_has_six_digits():
    x, rho = np.logspace(-6, 4, 50)[:, None], np.linspace(0.01, 4, 40)
    base, rest = rising(x, rho)
    np.testing.assert_allclose(base**rho * rest, np.exp(gammaln(x + rho) - gammaln(x)), rtol=1e-6)


@pytest.mark.parametrize("base", ["simple", "2path-w", "f2step"])
def test_weights_refuse_a_base_that_they_would_silently_change(base):
    with pytest.raises(retinue.InputError, match="cannot be weighted"):
        WLDA(base=model_named(base))
