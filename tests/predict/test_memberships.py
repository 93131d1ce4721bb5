"""theta and phi as tables and as arrays."""

import numpy as np
import pandas as pd
import pytest

import retinue

SHORT = {"num_topics": 5, "num_chains": 1, "num_sweeps": 20}


@pytest.mark.parametrize("side", ["readers", "writers"])
@pytest.mark.parametrize("alpha", [None, 30.0, [0.1, 0.1, 99, 0.1, 0.1]], ids=str)
def test_a_large_table_keeps_each_largest_share(alpha, side, planted, monkeypatch):
    fit = retinue.fit(planted.graph, alpha=alpha, **SHORT)
    whole = fit.memberships(side)
    monkeypatch.setattr("retinue.predict.memberships.MOST_ROWS", 10)
    short = fit.memberships(side)
    assert len(short) < len(whole)
    pd.testing.assert_frame_equal(short, short[["id", "topic"]].merge(whole))
    key = "id" if side == "readers" else "topic"
    largest = (table.groupby(key)["share"].max() for table in (short, whole))
    pd.testing.assert_series_equal(*largest)


def test_theta_and_phi_become_arrays_that_fit_in_memory(planted, monkeypatch):
    fit = retinue.fit(planted.graph, **SHORT)
    table = fit.memberships().pivot(index="id", columns="topic", values="share")
    np.testing.assert_allclose(np.asarray(fit.theta), table)
    np.testing.assert_allclose(np.asarray(fit.phi).sum(axis=1), 1)
    assert len(repr(fit.theta)) < 80
    monkeypatch.setattr("retinue.machine.memory.available_memory", lambda: 1000)
    with pytest.raises(retinue.InputError, match=f"{len(table):,} by 5 array"):
        np.asarray(fit.theta)
