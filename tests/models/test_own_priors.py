"""Priors that users give to models of their own."""

from dataclasses import dataclass

import numpy as np
import pytest

import retinue
from retinue.models import LDA

SHORT = {"num_topics": 3, "num_chains": 1, "num_sweeps": 4, "plain": True}


@dataclass(frozen=True, kw_only=True, eq=False)
class Scaled(LDA):
    """theta_r ~ Dirichlet(s_r alpha)."""

    alpha: tuple = (0.2, 0.5, 1.1)

    def prior(self, data):
        return super().prior(data).plus(reader={"s": np.log1p(data.follows)})

    @staticmethod
    def reader_part(n_rk, prior):
        return n_rk + prior.s * prior.alpha


def test_a_product_of_a_readers_and_a_topics_term_is_a_prior(planted):
    fit = retinue.fit(planted.graph, Scaled(), num_draws=1, **SHORT)
    counts = np.outer(np.log1p(fit.problem.data.follows), Scaled.alpha)
    np.add.at(counts, (planted.graph.reader, fit.draws[0].labels), 1)
    expected = counts[:, fit.posterior.reference.labels] / counts.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(np.asarray(fit.theta), expected)


def test_a_setting_of_ones_own_model_may_be_repeated_to_resume(planted):
    fit = retinue.fit(planted.graph, Scaled(beta=0.1), **SHORT)
    assert retinue.fit(planted.graph, resume=fit, beta=0.1, num_sweeps=6).model == fit.model
    with pytest.raises(retinue.InputError, match=r"Cannot resume.*beta"):
        retinue.fit(planted.graph, resume=fit, beta=0.2)


def test_a_value_that_would_be_shadowed_is_refused(planted):
    class Shadowed(LDA):
        def prior(self, data):
            return super().prior(data).plus(reader={"alpha": data.follows / 10})

    with pytest.raises(retinue.InputError, match="two values named 'alpha'"):
        retinue.fit(planted.graph, Shadowed(), **SHORT)
