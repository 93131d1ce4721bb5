"""The intervals of theta and phi: their arithmetic, and what they make of several chains."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import retinue
from retinue.posterior.intervals import TwoBetas
from retinue.posterior.sampled import Sampled

SHAPES = st.floats(-1.3, 5).map(lambda power: 10**power)


@pytest.fixture(scope="module")
def fit(planted):
    return retinue.fit(planted.graph, num_topics=5, num_chains=3, num_sweeps=40, plain=True)


@given(st.floats(0, 1), *[SHAPES] * 4, st.floats(1e-4, 0.5))
def test_quantiles_invert_the_mixture(weight, a0, a1, b0, b1, p):
    weights, a, b = [weight, 1 - weight], [a0, a1], [1 + b0, 1 + b1]
    laws = TwoBetas(*(np.array(field)[:, None] for field in (weights, a, b)))
    point = expit(laws.logit_quantile(np.array([p])))
    assert stats.beta(a, b).cdf(point) @ weights == pytest.approx(p, rel=0.01)


@pytest.mark.parametrize("mass", [0.5, 0.9])
@pytest.mark.parametrize("side", ["readers", "writers"])
def test_intervals_hold_their_mass_of_the_draws_of_all_chains(fit, side, mass):
    """Against the whole mixture, with a Beta for each draw."""
    table = fit.memberships(side, range(100), interval=mass)
    where = [table["id"].to_numpy(), table["topic"].to_numpy()][:: 1 if side == "readers" else -1]
    held = []
    for index, chain in enumerate(fit.chains):
        for draw in chain.draws:
            counts = fit.posterior.aligned(index, draw, for_intervals=True)[
                side == "writers"
            ].counts
            a = counts.entries(*where)
            law = stats.beta(a, counts.row_sums()[where[0]] - a)
            held.append(law.cdf(table["high"]) - law.cdf(table["low"]))
    # A single Beta for all the draws is out by about 0.05.
    assert np.abs(np.mean(held, axis=0) - mass).mean() < 0.02
    assert table["share"].between(table["low"], table["high"]).all()


def test_a_chain_that_disagrees_widens_the_interval(fit):
    chain = fit.chains[fit.posterior.reference.chain]
    row = fit.memberships().query("low > 0.8").iloc[0]
    own = fit.graph.reader == row["id"]
    elsewhere = fit.posterior.reference.labels[(int(row["topic"]) + 1) % 5]
    draws = [d._replace(labels=np.where(own, elsewhere, d.labels)) for d in chain.draws]

    def with_second(other):
        two = retinue.Fit(Sampled(replace(fit.run, chains=(chain, other))))
        return two.memberships(ids=int(row["id"])).iloc[0]

    agreed, disputed = with_second(chain), with_second(chain._replace(draws=tuple(draws)))
    assert agreed["share"] == disputed["share"]
    assert disputed["low"] < 0.01 < 0.7 < agreed["low"]
    assert disputed["high"] > 0.9


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("lda", {"alpha": 1e-8, "beta": 1e-8}),
        ("lda", {"alpha": 1e8, "beta": 1e8}),
        ("lda", {"num_topics": 1}),
        ("simple", {}),
    ],
    ids=str,
)
def test_every_share_lies_in_its_interval(model, settings, monkeypatch):
    graph = retinue.planted_graph(num_readers=30, num_writers=40, num_edges=200).graph
    fit = retinue.fit(graph, model, **{"num_topics": 4, "num_sweeps": 10, "plain": True} | settings)
    for side in ("readers", "writers"):
        table = fit.memberships(side)
        assert table.eval("0 <= low <= share <= high <= 1").all()
        with monkeypatch.context() as patch:
            patch.setattr("retinue.posterior.intervals._BLOCK", 50)
            pd.testing.assert_frame_equal(fit.memberships(side), table)
