"""`verify` on a NumPyro function with its own data, and conditionals written by hand."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from idioms import DATA, padded_documents, table
from numpyro import sample
from textbook_models import CASES, lda, lda_z, predictive

import retinue
from retinue import InputError
from retinue.inference.derivation.derived import Derived
from retinue.inference.derivation.storage import Storage


@pytest.mark.parametrize("name", CASES)
def test_a_right_conditional_passes_and_a_mistake_is_shown_beside_the_formula(name):
    model, data, right, wrong = CASES[name]
    result = retinue.verify(
        model, conditional=right, data=data, checks=["conditional", "log_joint"]
    )
    assert [row.status for row in result] == ["passed"] * (len(right) + 1)
    (row,) = retinue.verify(model, conditional=wrong, data=data, checks="conditional")
    assert row.error > 0.01
    assert "expected [" in row.detail
    assert retinue.derive(model, **data).text(*wrong) in row.detail


def sticks(reader, writer, num_readers, num_writers, num_topics):
    v = sample("v", dist.Beta(1.0, 2.0).expand([num_readers, num_topics - 1]).to_event())
    one = jnp.ones((num_readers, 1))
    theta = jnp.hstack([v, one]) * jnp.hstack([one, jnp.cumprod(1 - v, axis=1)])
    z = sample("z", dist.Categorical(theta[reader]))
    sample("w", dist.Categorical(table("phi", num_topics, num_writers)[z]), obs=writer)


def breaking(running):
    def conditional(i, n_v, n_phi, reader, writer):
        stop = predictive(n_v[reader[i]], np.array([2.0, 1.0]), 1)
        weights = np.append(stop, 1) * np.append(1, running(1 - stop))
        return weights * predictive(n_phi, 0.5, writer[i])

    return {"z": conditional}


@pytest.mark.parametrize("seed", range(3))
def test_mistakes_that_two_topics_would_hide_are_caught_at_any_seed(seed):
    options = {"checks": "conditional", "seed": seed}
    assert not retinue.verify(sticks, conditional=breaking(lambda tail: tail), **options)
    model, data, _, wrong = CASES["background"]
    assert not retinue.verify(model, conditional=wrong, data=data, **options)


def test_with_two_topics_the_result_says_what_it_cannot_see():
    assert retinue.verify(sticks, conditional=breaking(np.cumprod), checks="conditional")
    (row,) = retinue.verify(
        sticks,
        conditional=breaking(lambda tail: tail),
        data={"num_topics": 2},
        checks="conditional",
    )
    assert row.passed
    assert "only with three values" in row.detail


def test_an_edges_conditional_gets_plain_sizes_and_fails_beside_the_formula():
    def wrong(n_rk, num_writers, num_topics):
        return n_rk + jnp.arange(num_writers).sum() + jnp.arange(num_topics)

    (row,) = retinue.verify(sticks, conditional=wrong, checks="conditional")
    assert "(n_phi[k, writer[i]] + 0.5)" in row.detail


def background_topic(reader, writer, num_readers, num_writers, num_topics):
    theta = table("theta", num_readers, num_topics - 1)
    share = sample("share", dist.Beta(1.0, 2.0).expand([num_readers, 1]).to_event())
    z = sample("z", dist.Categorical(jnp.hstack([share, (1 - share) * theta])[reader]))
    sample("w", dist.Categorical(table("phi", num_topics, num_writers)[z]), obs=writer)


def test_an_edges_conditional_cannot_hide_behind_two_topics_either():
    def passes(story, over_topics):
        def conditional(n_rk, n_kw, n_k, num_writers):
            return over_topics(n_rk) * (n_kw + 0.5) / (n_k + 0.5 * num_writers)

        return retinue.verify(story, conditional=conditional, checks="conditional").passed

    def switched(n, theta):
        return jnp.append(n[0] + 1, (n[1:].sum() + 2) * theta / theta.sum())

    def broken(n, running):
        stop = ((n + 1) / (jnp.cumsum(n[::-1])[::-1] + 3))[:-1]
        return jnp.append(stop, 1) * jnp.append(1, running(1 - stop))

    assert passes(background_topic, lambda n: switched(n, n[1:] + 0.5))
    assert not passes(background_topic, lambda n: switched(n, jnp.ones_like(n[1:])))
    assert passes(sticks, lambda n: broken(n, jnp.cumprod))
    assert not passes(sticks, lambda n: broken(n, lambda tail: tail))


def test_an_entry_of_nested_plates_is_a_tuple_and_arrays_suit_either_library():
    words = np.array([[0, 3], [3, -1]])

    def conditional(i, n_theta, n_phi):
        if words[i] < 0:
            return 1
        prior = n_theta[i[0], 0].at[:].add(jnp.array([0.2, 0.5, 1.0]))
        return prior * predictive(n_phi, 0.5, words[i])

    assert retinue.verify(
        padded_documents, conditional=conditional, data=DATA, checks="conditional"
    )


def test_data_too_large_to_enumerate_are_still_checked():
    rng = np.random.default_rng(0)
    data = {"doc": rng.integers(40, size=50_000), "word": rng.integers(900, size=50_000)}
    data |= {"D": 40, "V": 900, "K": 12}
    result = retinue.verify(lda, conditional={"z": lda_z}, data=data)
    assert [row.status for row in result] == ["passed", "not applicable", "not applicable"]
    assert not retinue.verify(lda, conditional=CASES["lda"].wrong, data=data)


def test_a_fault_in_what_is_derived_would_be_caught(monkeypatch):
    model, data, *_ = CASES["seeded"]
    assert retinue.verify(model, data=data).summary.startswith("2 passed")
    whole = Storage.predictive
    monkeypatch.setattr(
        Storage, "predictive", lambda s, t, **_: whole(s, t) if t.site == "z" else 1
    )
    monkeypatch.setattr(Derived, "log_joint", lambda self, labels: -7.0)
    assert [row.check for row in retinue.verify(model, data=data).failures] == [
        "log_joint",
        "chain",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conditional": {"theta": lda_z}}, "sites of labels: z"),
        ({"conditional": {"z": lambda n_rk: 1}}, "asks for n_rk.* n_theta, n_phi, i"),
        ({"conditional": {"z": lambda n_phi: n_phi}}, "one weight for each of its 3 values"),
        ({"data": [1, 2]}, "`data` must be a dictionary"),
        ({"data": {"doc": [0]}}, "do not fit the arguments of lda"),
        ({"checks": "nuts"}, "one of log_joint, chain"),
    ],
)
def test_a_mistake_in_the_call_gets_one_message(options, message):
    with pytest.raises(InputError, match=message):
        retinue.verify(lda, **{"data": CASES["lda"].data} | options)


def test_the_command_takes_data_and_conditionals_from_a_file(command, tmp_path):
    path = tmp_path / "mine.py"
    path.write_text("from textbook_models import *\nmodel, data, right, wrong = CASES['link_lda']")
    for name, expected in [("right", 0), ("wrong", 1)]:
        flags = (
            "--conditional",
            f"{path}:{name}",
            "--data",
            f"{path}:data",
            "--checks",
            "conditional",
        )
        status, output, _ = command("verify", f"{path}:model", *flags)
        assert (status, "p(y[i] = k | rest)" in output) == (expected, bool(expected))
