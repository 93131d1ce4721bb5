"""One chain on several cores."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import retinue
from retinue.arrays import count
from retinue.inference.distributed.process_group import ProcessGroup
from retinue.inference.distributed.shard import BlockLabels, Cuts, Shard
from retinue.inference.distributed.sharded_sampler import ShardedKernel, ShardedTables
from retinue.models.core.conditional import Prior
from retinue.models.core.counts import CountTables
from retinue.models.core.dirichlet import CountHistogram
from retinue.models.lda import LDA
from retinue.models.names import model_named
from retinue.posterior.run import Problem

RUN = {"num_topics": 5, "num_chains": 2, "num_sweeps": 40, "shards": 3}
EDGES = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 9)), min_size=1, max_size=40)


@pytest.fixture(scope="module")
def pool():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture
def short_runs(monkeypatch):
    monkeypatch.setattr("retinue.inference.distributed.sharded_sampler._EDGES_COUNTED", 3)
    monkeypatch.setattr("retinue.machine.spill._RUN", 7)


def sharded(problem, shards, pool):
    return ShardedKernel(problem.model, problem.data, problem.prior, shards, ProcessGroup(), pool)


def as_bytes(fit, folder):
    fit.save(folder / "compared.fit")
    return (folder / "compared.fit").read_bytes()


def test_the_shards_decide_a_fit_and_the_cores_do_not(planted, tmp_path):
    one, many = (as_bytes(retinue.fit(planted.graph, **RUN, cores=n), tmp_path) for n in (1, 6))
    assert one == many
    three = retinue.load(tmp_path / "compared.fit")
    two = retinue.fit(planted.graph, **{**RUN, "shards": 2})
    assert not np.array_equal(two.labels, three.labels)
    assert three.settings["shards"] == 3
    assert "approximate" in repr(three)


def test_a_sharded_fit_resumes_to_the_same_file_and_only_with_its_shards(planted, tmp_path):
    whole = as_bytes(retinue.fit(planted.graph, "lda", **RUN), tmp_path)
    half = retinue.fit(planted.graph, "lda", **{**RUN, "num_sweeps": 20})
    assert as_bytes(retinue.fit(planted.graph, resume=half, num_sweeps=40), tmp_path) == whole
    with pytest.raises(retinue.InputError, match="`shards` 3, not 1"):
        retinue.fit(planted.graph, resume=half, shards=1)


@pytest.mark.parametrize("name", ["polya-wr", "hyperprior-r", "wlda-w", "lda"])
def test_one_visit_by_one_shard_is_exact(name, planted, monkeypatch):
    """The weights that a shard drew from must add up to the change in the whole graph's joint."""
    monkeypatch.setattr(
        "retinue.inference.distributed.shard.carrying_pays", lambda _: True
    )  # lda can carry
    problem = Problem(planted.graph, model_named(name), 5)
    model, data, prior = problem.model, problem.data, problem.prior
    cuts, before = Cuts.of(data, 3), model.start(np.random.default_rng(0), data, prior)
    shard, block, after = Shard(model, data, prior, cuts, 2), slice(*cuts.edges[1:3]), before.copy()
    amounts = None if data.weight is None else (data.weight[block] / data.unit).astype(np.int32)
    totals = (count(before, 6, data.weight) / data.unit).astype(np.int32)
    state, key = shard.state(before), np.ones(2, np.uint32)
    _, gain = shard.visit(key, state, prior, totals, 1, BlockLabels(after[block], amounts))
    assert set(cuts.owner[data.writer[after != before]]) == {2}
    old, new = (model.log_joint(CountTables(data, labels), prior) for labels in (before, after))
    assert gain == pytest.approx(new - old, abs=0.05)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(EDGES, st.integers(1, 4), st.integers(0, 9))
@pytest.mark.usefixtures("short_runs")
def test_the_shards_counts_are_those_of_the_labels(pool, edges, shards, seed):
    problem = Problem(retinue.read_edges(edges), model_named("hyperprior-r"), 5)
    data, rng = problem.data, np.random.default_rng(seed)
    kernel = sharded(problem, min(shards, data.num_writers), pool)
    labels = problem.model.start(rng, data, problem.prior)
    state = kernel.state(labels)
    np.testing.assert_array_equal(kernel.labels(state), labels)
    for key in rng.integers(2**32, size=(3, 2), dtype=np.uint32):
        state, _ = kernel.sweep(key, state, problem.prior)

    labels, some = kernel.labels(state), rng.integers(data.num_edges, size=4)
    whole, pieced = CountTables(data, labels), ShardedTables(data, kernel, state)
    np.testing.assert_array_equal(kernel.labels(state, some), labels[some])
    np.testing.assert_array_equal(kernel.totals(state), count(labels, 6))
    np.testing.assert_array_equal(pieced.topics, whole.topics)
    np.testing.assert_array_equal(pieced.path_readers, whole.path_readers)
    np.testing.assert_array_equal(pieced.reader_histogram, CountHistogram.of(whole.readers))
    np.testing.assert_array_equal(pieced.writer_histogram, CountHistogram.pooled(whole.writers))


def flat(n_k, prior):
    return 1 + 0 * n_k


class NoTotals(LDA):
    """A conditional that ignores n_k, which is all that shards see late."""

    def conditional(self):
        return self.factors()._replace(topic=flat)

    def prior(self, data):
        own = np.linspace(0.2, 1, data.num_readers)[:, None] * [1, 3]
        return Prior(shared={"beta": self.beta}, reader={"alpha": own})


def test_only_the_totals_are_stale(pool):
    """Without them, shards must reach the enumerated law, with each reader's own prior."""
    graph = retinue.read_edges([(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (2, 1)])
    problem = Problem(graph, NoTotals(alpha=1, beta=0.3), 2)
    data, prior = problem.data, problem.prior
    states = np.indices([2] * 6).reshape(6, -1).T
    law = np.ones(len(states))
    for edge in range(6):
        same = states[:, :edge] == states[:, [edge]]
        n_rk, n_kw = (
            same @ (end[:edge] == end[edge]).astype(int) for end in (data.reader, data.writer)
        )
        law *= (n_rk + prior.alpha[data.reader[edge], states[:, edge]]) * (n_kw + prior.beta)
    law /= law.sum()

    kernel, rng, legs = sharded(problem, 2, pool), np.random.default_rng(0), 1500
    visits = np.zeros(len(states))
    for start in rng.choice(states.astype(np.uint8), legs, p=law):
        key = rng.integers(2**32, size=2, dtype=np.uint32)
        state, _ = kernel.sweep(key, kernel.state(start), prior)
        visits[np.ravel_multi_index(kernel.labels(state), [2] * 6)] += 1
    # Independent legs give a multinomial. States too rare for the test are pooled.
    group = np.where(law * legs < 5, 0, 1 + np.arange(len(law)))
    seen, expected = (np.bincount(group, x)[np.unique(group)] for x in (visits, law * legs))
    assert chisquare(seen, expected).pvalue > 1e-4


def test_cuts_share_out_the_edges_evenly(planted):
    data = Problem(planted.graph, LDA(), 5).data
    cuts = Cuts.of(data, 4)
    by_shard = np.bincount(cuts.owner, data.followers)
    assert np.ptp(by_shard) <= data.followers.max()
    assert np.abs(np.diff(cuts.edges) - data.num_edges / 4).max() <= data.follows.max()


@pytest.mark.parametrize("shards", [0, 1.5, 3])
def test_a_wrong_number_of_shards_is_refused(shards):
    with pytest.raises(retinue.InputError, match="`shards` must be a whole number from 1 to 2"):
        retinue.fit([(0, 0), (0, 1)], shards=shards)
