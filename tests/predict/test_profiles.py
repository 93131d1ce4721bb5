"""The topics of a writer, its fame, and the lists of similar writers in bulk."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reported import awkward_parts, fitted
from scipy import sparse

from retinue.predict.profiles import spread_evenly
from retinue.predict.similarity import nearest


@pytest.fixture(scope="module")
def fit(planted):
    return fitted(awkward_parts(planted)[0], "2path-w", path_share=0.1)


def test_a_profile_counts_the_reported_chains_labels(fit):
    table, chain = fit.profile(), fit.alignment.reference
    number = np.append(np.argsort(fit.alignment.labels[chain]), fit.num_topics)
    edges = pd.concat(
        fit.graph.to_frame().assign(topic=number[draw.labels]) for draw in fit.chains[chain].draws
    ).query(f"topic < {fit.num_topics}")
    counted = edges.groupby("writer")["topic"].value_counts(normalize=True)
    assert table.set_index(["id", "topic"])["share"].to_dict() == pytest.approx(counted.to_dict())
    on_path = fit.paths().writers().set_index("writer")["popularity"]
    assert table["fame"].tolist() == pytest.approx(on_path[table["id"]].tolist())


@given(st.floats(0, 1), st.integers(2, 30), st.integers(0, 1000))
def test_fame_without_a_path_is_the_part_that_is_spread_evenly(fame, num_topics, seed):
    sizes = np.random.default_rng(seed).dirichlet(np.ones(num_topics))
    shares = fame * sizes + (1 - fame) * (sizes == sizes.max())
    assert spread_evenly(sparse.csr_array(shares[None]), sizes)[0] == pytest.approx(fame, abs=1e-9)


@pytest.mark.parametrize("side", ["writers", "readers"])
def test_lists_in_bulk_are_those_of_similar(fit, side):
    ids = getattr(fit.graph, side)
    others, values = nearest(fit.posterior, np.arange(len(ids)), 8, side, np.inf)
    table = fit.similar(ids[:], 8, side=side)
    assert values[values > 0] == pytest.approx(table["similarity"], abs=1e-6)
    # Rounding may order equal similarities either way.
    gaps = np.abs(np.diff(values, prepend=2, append=values[:, -1:]))
    clear = (np.minimum(gaps[:, :-1], gaps[:, 1:]) > 1e-6)[values > 0]
    assert clear.mean() > 0.25
    assert (ids[others[values > 0]] == table["similar"])[clear].all()
