"""The published rules against Equations 7 to 21 of Cha et al., worked by hand."""

from math import log

import networkx as nx
import numpy as np
import pytest
from scipy.special import bernoulli, binom, poch

from retinue.models.core.counts import Counts, CountTables, Data
from retinue.models.names import model_named
from retinue.models.two_path import constant_for
from retinue.models.weights import edge_weights
from retinue.models.wlda import rising

# Reader 0 follows writers 0 to 3, reader 1 writers 0 to 2, and reader 2 writer 0. Edge 0 is
# resampled: N = 8, J = 4, N_r = 4, f_w = 3.
READER, WRITER = np.array([0, 0, 0, 0, 1, 1, 1, 2]), np.array([0, 1, 2, 3, 0, 1, 2, 0])
DATA = Data(READER, WRITER, 3, 4, 2)
LABELS = np.array([0, 0, 1, 1, 0, 0, 1, 0])
# Without edge 0: n_rk = (1, 2), n_kw = (2, 0), n_k = (4, 3). With alpha = 0.1 and beta = 0.01:
T = np.array([1.1 / 3.2, 2.1 / 3.2])
P = np.array([2.01 / 4.04, 0.01 / 3.04])
# With edges 3 and 7 on the popularity path: n_rk = (1, 1), n_kw = (1, 0), n_k = (3, 2).
PATH_LABELS = np.array([0, 0, 1, 2, 0, 0, 1, 2])
ON_TOPICS = np.array([1.1 * 1.01 / 3.04, 1.1 * 0.01 / 2.04])


def probabilities(name, labels=LABELS, data=DATA, edge=0, **settings):
    model = model_named(name, rule="published", **settings)
    data = model.weigh(data)
    reader, writer = data.reader[edge], data.writer[edge]
    weight = np.ones(data.num_edges) if data.weight is None else data.weight.copy()
    weight[edge] = 0
    groups = data.reader == reader, data.writer == writer, True
    counts = Counts(*(np.bincount(labels, weight * g, 2 + model.has_path) for g in groups))
    given = model.prior(data).at(reader=reader, writer=writer, edge=edge)
    return normalised(model.conditional()(counts, given))


def normalised(weights):
    return np.array(weights) / np.sum(weights)


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("lda", T * P),
        ("simple", T * P * 3 / 8),
        ("polya-w", T * (P + 0.1 * 3 / 8)),
        ("polya-r", (T + 20 * 4.1 / 8.2) * P),
        ("polya-wr", (T + 20 * 4.1 / 8.2) * (P + 0.2 * 3 / 8)),
    ],
)
def test_equations_7_8_and_16(name, weights):
    np.testing.assert_allclose(probabilities(name), normalised(weights), rtol=1e-12)


DELTA, EPSILON = 0.5 / log(3), 0.7 / log(4)  # Equations 12 and 19 at c1 = 0.5 and c4 = 0.7
BY_WRITER = np.array([1 + (1 - DELTA), 1 + DELTA])  # (popularity, topic)
BY_READER = np.array([1 + (1 - EPSILON), 2 + EPSILON])
SHARES = np.array([2 + 1, 5 + 1]) / 9  # the inner fraction of Equation 21


@pytest.mark.parametrize(
    ("name", "settings", "paths"),
    [
        ("2path-w", {"c1": 0.5}, BY_WRITER),
        ("2path-r", {"c4": 0.7}, BY_READER),
        ("2path-wr", {"c1": 0.5, "c4": 0.7}, BY_WRITER * BY_READER),
        ("2path-w", {}, [1 + 0, 1 + 4.2 / log(3)]),  # Equation 13 stops at zero
        ("hyperprior-w", {}, [1, 1] + SHARES),  # noqa: RUF005
        ("hyperprior-r", {}, [1, 2] + SHARES),  # noqa: RUF005
        ("hyperprior-wr", {}, ([1, 1] + SHARES) * ([1, 2] + SHARES)),  # noqa: RUF005
    ],
)
def test_equations_10_to_13_17_and_19_to_21(name, settings, paths):
    popularity, topic = normalised(paths)
    expected = [*(topic * normalised(ON_TOPICS)), popularity]
    np.testing.assert_allclose(probabilities(name, PATH_LABELS, **settings), expected, rtol=1e-12)


F, N_R = np.array([3, 2, 2, 1, 3, 2, 2, 3]), np.array([4, 4, 4, 4, 3, 3, 3, 1])


@pytest.mark.parametrize(("side", "degree"), [("w", F), ("r", N_R), ("wr", F * N_R)])
@pytest.mark.parametrize(("base", "background"), [("", 0), ("polya-w+", 0.1 * 3 / 8)])
def test_equations_14_15_and_18(side, degree, base, background):
    rho = 2 / np.log(np.maximum(degree, 2))
    n_rk = np.array([rho[1], rho[2] + rho[3]])
    n_kw = np.array([rho[4] + rho[7], 0])
    n_k = np.array([rho[1] + rho[4] + rho[5] + rho[7], rho[2] + rho[3] + rho[6]])
    expected = normalised((n_rk + 0.1) * ((n_kw + 0.01) / (n_k + 0.04) + background))
    # Weights are rounded to multiples of 2^-20.
    np.testing.assert_allclose(probabilities(f"{base}wlda-{side}"), expected, rtol=2e-6)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ([1, 1, 1, 1, 1], [1 / 2 * 1 / 2, 1 / 2 * 1 / 2]),
        ([1, 1, 2, 2, 2], [1 / 2 * 1 / 3, 1 / 2 * 2 / 3]),  # the second reader weighs 2
        ([1, 2, 2, 1, 2], [1 / 3 * 2 / 3, 2 / 3 * 2 / 3]),  # the second writer weighs 2
    ],
)
def test_figure_4(weights, expected):
    data = Data(np.array([0, 0, 1, 1, 1]), np.array([0, 1, 1, 2, 1]), 2, 3, 2)
    labels, tiny = np.array([1, 0, 1, 0, 0]), {"alpha": 1e-8, "beta": 1e-8}
    ours = probabilities("wlda-w", labels, data, 4, weights=weights, **tiny)
    np.testing.assert_allclose(ours, normalised(expected), rtol=1e-6)


def test_equation_8_is_normalised_before_it_scores():
    model = model_named("polya-w", rule="published")
    theta, phi = model.predictive(CountTables(DATA, LABELS), model.prior(DATA)).mixture()
    by_hand = (
        np.array([2.1, 2.1]) / 4.2 @ (np.array([3.01 / 5.04, 0.01 / 3.04]) + 0.1 * 3 / 8) / 1.1
    )
    assert (theta.rows(slice(None)) @ phi.rows(slice(None)))[0, 0] == pytest.approx(by_hand)


@pytest.mark.parametrize("share", [0.01, 0.0872, 0.5, 0.9])
def test_a_share_of_edges_gives_the_constant(share):
    degree = np.random.default_rng(0).zipf(2.0, 1000)
    delta0 = np.maximum(0, 1 - constant_for(degree, share) / np.log(np.maximum(degree, 2)))
    assert degree @ delta0 / degree.sum() == pytest.approx(share)


def test_the_other_weights():
    def scaled(weights):
        return weights / weights.mean()

    np.testing.assert_allclose(edge_weights(DATA, "probability", "w", 1), scaled(np.log(8 / F)))
    pmi = np.maximum(np.log(8 / (F * N_R)), 0.05)
    np.testing.assert_allclose(edge_weights(DATA, "pmi", "w", 1), np.minimum(scaled(pmi), 4))
    rank = nx.pagerank(nx.DiGraph(zip(READER.tolist(), WRITER.tolist(), strict=True)), tol=1e-12)
    expected = scaled(1 / np.log(np.maximum([8 * rank[w] for w in WRITER], 2)))
    same_accounts = Data(READER, WRITER, 3, 4, 2, lambda: np.arange(3))
    np.testing.assert_allclose(edge_weights(same_accounts, "pagerank", "w", 1), expected)


@pytest.mark.parametrize("rho", [0.05, 0.5, 1.0, 2.885, 4.0])
def test_the_ratio_of_gammas_keeps_its_digits_in_single_precision(rho):
    x = np.geomspace(1e-4, 1e7, 50).astype(np.float32)
    m, rest = rising(x, np.float32(rho))
    # A dozen float32 operations, each good to 6e-8, and the first term left out of the series.
    left_out = abs(np.polyval(bernoulli(9) * binom(9, np.arange(10)), (1 + rho) / 2)) / (
        36 * (3.5 + rho / 2) ** 8
    )
    expected = poch(x.astype(float), np.float32(rho))
    np.testing.assert_allclose(
        m.astype(float) ** np.float32(rho) * rest, expected, rtol=2e-6 + left_out
    )
