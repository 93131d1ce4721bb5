"""Tables of counts, and the sums over them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special

from retinue.arrays import pair_counts
from retinue.models.core.dirichlet import log_gamma
from retinue.models.core.predictive import Table
from retinue.posterior.pairs import pair_probabilities


@pytest.mark.parametrize("width", [4, 2**29, 2**31 - 1])
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 4)), max_size=40))
def test_pairs_are_counted_in_tables_of_any_width(width, pairs):
    rows, from_end = np.array(pairs, int).reshape(-1, 2).T
    table = pair_counts(rows.astype(np.uint8), (width - from_end).astype(np.int32), (3, width))
    expected = np.zeros((4, 4))
    np.add.at(expected, (rows, 4 - from_end), 1)
    assert table.has_canonical_format
    assert table.nnz == np.count_nonzero(expected[:3])
    np.testing.assert_array_equal(table[:, -4:].toarray(), expected[:3])


@pytest.mark.parametrize("size", [0, 1000, 100_000])
def test_log_gamma_is_that_of_scipy(size):
    values = np.geomspace(1e-8, 1e9, size)
    for each in (values, np.append(values, 0)):
        np.testing.assert_allclose(log_gamma(each), special.gammaln(each), rtol=1e-14, atol=1e-14)


@given(st.integers(0, 1000), st.floats(0, 1), st.floats(0, 1), st.integers(1, 30))
def test_the_probabilities_of_pairs_are_entries_of_the_product(seed, first, second, size):
    rng = np.random.default_rng(seed)

    def table(rows, columns, density):
        cells = sparse.random_array((rows, columns), density=density, format="csr", rng=rng)
        return Table(cells, rng.random((rows, 2)), rng.random((2, columns)))

    theta, phi = table(5, 7, first), table(7, 6, second)
    readers, writers = rng.integers(5, size=size), rng.integers(6, size=size)
    product = theta.rows(slice(None)) @ phi.rows(slice(None))
    found = pair_probabilities(theta, phi, readers, writers)
    np.testing.assert_allclose(found, product[readers, writers])
