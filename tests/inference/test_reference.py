"""The reference sampler against the declared models, enumerated."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy import stats

from retinue.inference import reference
from retinue.inference.checks.fixtures import SMALL, fixture_model
from retinue.inference.checks.subject import Subject

NUM_CHAINS = 50_000


def sweep_all(model, data, prior, seed, labels):
    keys = jax.random.split(jax.random.key(seed), len(labels))
    return jax.device_get(jax.vmap(partial(reference.sweep, model, data, prior))(keys, labels))


def p_value(found, law):
    """Pearson's test of independent draws, with the rare states pooled."""
    assert not found[law == 0].any()
    expected, rare = law * found.sum(), law * found.sum() < 10
    pooled = (np.append(n[~rare], n[rare].sum()) for n in (found, expected))
    found, expected = pooled
    return stats.chisquare(found[expected > 0], expected[expected > 0]).pvalue


@pytest.mark.parametrize("name", ["lda", "2path-w", "wlda-wr", "f2step"])
def test_a_sweep_keeps_the_enumerated_posterior(name):
    subject = Subject(fixture_model(name, "exact"), SMALL, 0)
    states, index = subject.labellings.states, subject.labellings.index
    prior, law, moving = subject.targets[0]
    before = np.random.default_rng(0).choice(states, NUM_CHAINS, p=law)
    after, change = sweep_all(subject.model, subject.data, prior, 0, before)

    assert p_value(np.bincount(index(after), minlength=len(law)), law) > 1e-5
    assert np.array_equal(np.flatnonzero((after != before).any(axis=0)), moving)
    np.testing.assert_allclose(change, np.log(law[index(after)] / law[index(before)]), atol=1e-4)
