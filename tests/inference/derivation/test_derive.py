"""`derive`: its numbers against enumeration, its formulas, and what it refuses."""

import tracemalloc
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from idioms import DATA, IDIOMS, K, V, table
from matplotlib.mathtext import MathTextParser
from numpyro import handlers, sample
from random_models import random_model
from textbook_models import CASES, background, enumerated, lda

import retinue
from retinue import InputError

ROUNDING = 1e-6  # a function computes its constants in single precision


def assert_equals_enumeration(model, data):
    """Compare the conditional of every label, in several states, with the enumerated posterior."""
    (states, posterior), derived = enumerated(model, data), retinue.derive(model, **data)
    assert list(derived.labels) == list(states)
    flat = np.hstack([values.reshape(len(posterior), -1) for values in states.values()])
    columns = [(site, i) for site, values in states.items() for i in range(values[0].size)]
    for state in np.random.default_rng(0).choice(len(flat), 6):
        labels = {site: values[state] for site, values in states.items()}
        for column, (site, i) in enumerate(columns):
            near = np.delete(flat == flat[state], column, axis=1).all(axis=1)
            actual = derived.conditional(site, i, labels)
            expected = np.bincount(flat[near, column], posterior[near], len(actual))
            np.testing.assert_allclose(actual, expected / expected.sum(), atol=ROUNDING)


@pytest.mark.parametrize("name", CASES)
def test_a_textbook_model_has_the_enumerated_conditionals(name):
    assert_equals_enumeration(*CASES[name][:2])


@pytest.mark.parametrize("model", IDIOMS)
def test_other_ways_of_writing_have_the_enumerated_conditionals(model):
    assert_equals_enumeration(model, DATA)


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1))
def test_a_random_model_has_the_enumerated_conditionals(seed):
    assert_equals_enumeration(random_model(seed), {})


def test_the_formulas_are_in_the_users_names():
    derived = retinue.derive(background, *CASES["background"].data.values())
    assert derived.text("x").splitlines()[:4] == [
        "p(x[i] = k | rest) ∝",
        "    (n_share[doc[i], k] + (1 if k == 1 else 2))",
        "  * (n_common[word[i]] + 0.7) / (n_common[:].sum() + 1.4)   where k == 1",
        "  * (n_phi[z[i], word[i]] + 0.3) / (n_phi[z[i], :].sum() + 0.6)   where k == 0",
    ]
    assert derived.text("z").split("\n\n")[0] in str(derived)
    assert (
        r"\frac{n^{\phi}_{k, \mathrm{word}_{i}} + 0.3}{n^{\phi}_{k, \cdot} + 0.6}"
        in derived.latex()
    )
    mixture = str(retinue.derive(CASES["mixture"].model, **CASES["mixture"].data))
    assert "product over m of (n_phi[k, words[i, m]] + 0.3 + same_cell)" in mixture


@pytest.mark.parametrize("name", CASES)
def test_the_latex_can_be_typeset(name):
    rows = retinue.derive(CASES[name].model, **CASES[name].data).latex().splitlines()[1:-1]
    for row in rows:
        MathTextParser("path").parse(f"${row.removesuffix(chr(92) * 2).replace('&', '')}$")


def test_a_label_can_index_a_numpy_argument_and_a_table_can_be_given():
    def model(authors):
        phi = table("phi", 3, 2)
        sample("w", dist.Categorical(phi[authors[sample("x", dist.Bernoulli(0.25))]]), obs=1)

    given = handlers.condition(model, {"phi": np.array([[0.5, 0.5], [0.4, 0.6], [0.9, 0.1]])})
    derived = retinue.derive(given, authors=np.array([2, 1]))
    np.testing.assert_allclose(derived.conditional("x", 0, {"x": 0}), [1 / 3, 2 / 3])


def test_deriving_leaves_the_functions_arrays_usable_at_either_precision():
    prior = np.array([0.3, 0.7])
    derived = retinue.derive(lambda: sample("z", dist.Categorical(prior)))
    for double in True, False:
        with jax.enable_x64(double):
            assert jax.jit(jnp.sum)(prior).dtype == ("float64" if double else "float32")
    np.testing.assert_allclose(derived.conditional("z", 0, {"z": 0}), prior, rtol=1e-12)


def test_tokens_by_words_is_never_held():
    rng, size = np.random.default_rng(0), 100_000  # so that it would take 80 GB
    doc, word = rng.integers(50, size=size), rng.integers(size, size=size)
    tracemalloc.start()
    derived = retinue.derive(background, doc, word, 50, size, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * size
    assert derived.conditional("x", 7, {"z": doc % 3, "x": doc % 2}).sum() == pytest.approx(1)


def lda_but(theta=lambda: table("theta", 2, K), words=None, emit=dist.Categorical, around=None):
    phi = table("phi", K, V)
    z = sample("z", dist.Categorical(theta()[DATA["doc"]]))
    with around or handlers.scale(scale=1.0):
        sample("w", emit(words(phi, z) if words else phi[z]), obs=DATA["word"])


def learned():
    return table("theta", 2, K, concentration=sample("a", dist.Beta(1, 1)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"words": lambda phi, z: 0.9 * phi[z] + 0.1 / V}, "'w' .* computed from phi"),
        ({"words": lambda phi, z: phi[z] ** 2 / (phi[z] ** 2).sum(1)[:, None]}, "'w' .* from phi"),
        ({"words": lambda phi, z: table("theta2", 3, K) @ phi}, "'w' .* from phi and theta2"),
        ({"words": lambda phi, z: jnp.sort(phi)[z]}, "'w' depends on phi through .* sort"),
        ({"words": lambda phi, z: phi[jnp.argmax(phi[:, 0]) * z]}, "'w' .* from phi"),
        ({"words": lambda phi, z: phi[z * (phi[0, 0] > 0.5)]}, "'w' .* from phi"),
        ({"words": lambda phi, z: phi[z] if z[0] else phi[0]}, "'z' is followed at line"),
        ({"words": lambda phi, z: np.eye(V)[z]}, "jax.numpy.asarray"),
        ({"words": lambda phi, z: phi[z, :3]}, "'w' observes 3, but its values run from 0 to 2"),
        ({"emit": lambda p: dist.Categorical(logits=jnp.log(3 * p))}, "'w' does not have the dens"),
        ({"emit": lambda p: dist.Poisson(p[:, 0])}, "'w' is a Poisson"),
        ({"around": handlers.scale(scale=0.5)}, "'w' is scaled"),
        ({"theta": learned}, "'theta' must have a fixed concentration, but depends on a"),
        ({"theta": partial(table, "theta", 2, K, concentration=0)}, "'theta' .* not positive"),
        ({"theta": lambda: sample("theta", dist.Gamma(jnp.ones((2, K))))}, "'theta' is a Gamma"),
        ({"theta": lambda: numpyro.param("theta", jnp.ones((2, K)))}, "'theta' is a parameter"),
        ({"theta": lambda: numpyro.factor("f", 1.0) or jnp.ones((2, K))}, "'f' is a factor"),
    ],
)
def test_a_model_outside_the_class_is_refused_with_the_site_and_the_reason(change, message):
    with pytest.raises(InputError, match=message):
        retinue.derive(lda_but, **change)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (("theta", 0, {"z": [0] * 4}), "sites of labels are: z"),
        (("z", 4, {"z": [0] * 4}), "no entry 4"),
        (("z", 0, {}), "must hold 'z'"),
        (("z", 0, {"z": [0, 1, 2, 3]}), "from 0 to 2"),
    ],
)
def test_a_wrong_question_gets_one_message(question, message):
    with pytest.raises(InputError, match=message):
        retinue.derive(lda, **CASES["lda"].data).conditional(*question)
    with pytest.raises(InputError, match="do not fit the arguments of lda"):
        retinue.derive(lda, docs=[0])
