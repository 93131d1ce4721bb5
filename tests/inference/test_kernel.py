"""The compiled sweep: its random numbers, its counts, its caches and its structure."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax.extend.random import threefry_2x32
from scipy import stats

import retinue
from retinue.inference.gibbs import Sampler
from retinue.inference.kernel import sparse, sweep
from retinue.inference.kernel.bins import Binned
from retinue.inference.kernel.compiling import compiled
from retinue.inference.kernel.edge_range import BLOCK, EdgeRange, Product, Shape, Workspace
from retinue.inference.kernel.threefry import threefry, uniforms
from retinue.models.core.counts import Counts, CountTables, Data
from retinue.models.lda import LDA
from retinue.models.model import Clock
from retinue.models.names import model_named

STRUCTURES = [
    ("lda", {}, None),
    ("polya-wr+wlda-w", {"rule": "published"}, 8),
    ("2path-w", {"path_share": 0.3}, 8),
    ("f2step", {}, None),
    ("wlda-w", {}, None),
]


def sampler_of(model, graph, num_topics, celebrity=None, carried=None):
    sizes = graph.num_readers, graph.num_writers, num_topics
    data = model.weigh(Data(graph.reader, graph.writer, *sizes))
    prior = model.prior(data)
    sampler = Sampler(model, data, prior)
    if celebrity or carried is not None:
        layout = model.has_path, celebrity, carried
        sampler.kernel = sweep.Kernel(model.conditional(), data, prior, *layout)
    return sampler


def run(sampler, num_sweeps, seed=0):
    rng = np.random.default_rng(seed)
    position = sampler.position(sampler.start(rng))
    for done in range(num_sweeps):
        position = sampler.step(rng, position, Clock(done, num_sweeps // 2))
    return position


def lowered_sweep(sampler):
    position = run(sampler, 1)
    arguments = sampler.kernel.arguments(np.zeros(2, np.uint32), position.prior)[0]
    return sampler.kernel._sweep.lower(position.state, *arguments)


def assert_counts_match_labels(sampler, state):
    data, labels, n_kw_store = (
        sampler.data,
        sampler.kernel.labels(state),
        np.array(state.n_kw_store),
    )
    expected = np.zeros((data.num_writers, data.num_topics + 1))
    np.add.at(expected, (data.writer, labels), 1 if data.weight is None else data.weight)
    np.testing.assert_array_equal(sampler.kernel.totals(state), expected.sum(axis=0))
    addresses = np.array(sampler.kernel._layout.address)[sampler.kernel.place]
    for writer, address in dict(zip(data.writer, addresses, strict=True)).items():
        if address % 2:
            row = n_kw_store[address + 1 :][: data.num_topics + 1]
            np.testing.assert_array_equal(row * data.unit, expected[writer])
            continue
        entries = n_kw_store[address + 2 : address + 2 + n_kw_store[address]].reshape(-1, 2)
        (present,) = np.nonzero(expected[writer] * (data.followers[writer] > 1))
        assert sorted(entries[:, 0]) == list(present)
        np.testing.assert_array_equal(entries[:, 1] * data.unit, expected[writer, entries[:, 0]])


@pytest.fixture(scope="module")
def large():
    sizes = {"num_readers": 8000, "num_writers": 30_000, "num_edges": 250_000}
    return retinue.planted_graph(**sizes, num_topics=200, num_celebrities=100).graph


def test_threefry_is_the_generator_of_jax():
    key, counters = np.array([7, 2**31 + 5], np.uint32), np.arange(64, dtype=np.uint32) * 99991
    ours = threefry(jnp.asarray(key), *jnp.asarray(counters).reshape(2, -1))
    np.testing.assert_array_equal(np.concatenate(ours), threefry_2x32(key, counters))


def test_uniforms_are_uniform_and_strictly_inside():
    numbers = np.array(uniforms(jnp.array([1, 2], jnp.uint32), jnp.arange(10**5, dtype=jnp.uint32)))
    assert 0 < numbers.min() < numbers.max() < 1
    assert stats.kstest(numbers, "uniform").pvalue > 1e-4


@pytest.mark.parametrize(("name", "options", "celebrity"), STRUCTURES)
@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 9)), min_size=1, max_size=300))
def test_counts_match_labels_after_sweeps(name, options, celebrity, pairs):
    graph = retinue.read_edges(np.array(pairs), format="table", keep_repeats=True)
    sampler = sampler_of(model_named(name, **options), graph, 5, celebrity)
    state = run(sampler, 4).state
    assert_counts_match_labels(sampler, state)
    fresh = sampler.kernel.state(sampler.kernel.labels(state))
    for ours, counted in zip(sampler.kernel.rebuilt(state)[1:], fresh[1:], strict=True):
        np.testing.assert_array_equal(ours, counted)


@pytest.mark.parametrize(
    ("name", "options", "celebrity"),
    [("lda", {}, None), ("polya-w+wlda-w", {"rule": "published"}, 8), ("f2step", {}, None)],
)
def test_carried_weights_are_the_fresh_ones(name, options, celebrity, planted):
    model = model_named(name, **options)
    fresh, carried = (sampler_of(model, planted.graph, 5, celebrity, way) for way in (False, True))
    assert (fresh.kernel.shape.carried, carried.kernel.shape.carried) == (False, True)
    first, second = (each.kernel.labels(run(each, 3).state) for each in (fresh, carried))
    np.testing.assert_array_equal(first, second)
    assert not re.findall(r"\w+\[\d{2,}\]\S* copy\(", lowered_sweep(carried).compile().as_text())


@pytest.mark.parametrize(("name", "has_rows"), [("lda", False), ("polya-w", True)])
def test_writers_whom_the_prior_puts_in_every_topic_get_rows(name, has_rows):
    """Each writer has 2,000 followers: too few to fill two topics, but 200 in prior counts."""
    edges = np.arange(200_000, dtype=np.int32)
    model, data = model_named(name), Data(edges, edges % 100, len(edges), 100, 50)
    kernel = sweep.Kernel(model.conditional(), data, model.prior(data), False)
    assert kernel.shape.has_rows == has_rows


def test_weights_that_depend_on_the_reader_are_not_carried(planted):
    sampler = sampler_of(model_named("polya-r"), planted.graph, 5, carried=True)
    assert not sampler.kernel.shape.carried


@pytest.mark.parametrize(("name", "options", "celebrity"), STRUCTURES)
def test_a_sweep_is_one_kernel_that_copies_no_array(name, options, celebrity, planted):
    sampler = sampler_of(model_named(name, **options), planted.graph, 5, celebrity)
    program = lowered_sweep(sampler).compile().as_text()
    entry = program[program.index("\nENTRY") :]
    assert len(re.findall(r" call\(.*xla_cpu_small_call", entry)) == 1
    assert " while(" not in entry
    assert not re.findall(r"\w+\[\d{2,}\]\S* copy\(", program)


def test_xla_emits_the_sweep_as_one_function(planted, tmp_path):
    """XLA can decline the tag in silence, and then emits a kernel for every operation."""
    lowered_sweep(sampler_of(LDA(), planted.graph, 300, celebrity=20)).compile(
        {"xla_dump_to": str(tmp_path)}
    )
    emitted = [path.name for path in tmp_path.glob("*.o")]
    assert len(emitted) == 1, emitted


def test_a_sweep_in_several_calls_equals_one(large, monkeypatch):
    whole = sampler_of(LDA(), large, 5)
    monkeypatch.setattr(sweep, "_EDGES_PER_CALL", 70_000)
    pieces = sampler_of(LDA(), large, 5)
    assert len(pieces.kernel.arguments(None, pieces.prior)) == 4
    first, second = (s.kernel.labels(run(s, 2).state) for s in (whole, pieces))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("celebrity", [None, 200])
def test_running_log_joint_and_caches_match_a_recount_at_size_and_tiny_alpha(large, celebrity):
    sampler = sampler_of(LDA(alpha=1e-4, beta=0.01), large, 1500, celebrity)
    assert sampler.kernel.shape.has_rows == bool(celebrity)
    kernel, (state, prior, running) = sampler.kernel, run(sampler, 6)
    labels = kernel.labels(state)
    # Each move's ratio is good to about 1e-6, so a million moves are out by less than 1.
    assert running == pytest.approx(
        sampler.model.log_joint(CountTables(sampler.data, labels), prior), abs=1
    )
    assert_counts_match_labels(sampler, state)

    # Caches are made afresh for each stretch, so a whole block of one reader drifts the most.
    _, _, layout, given = kernel.arguments(None, prior)[0]
    factors, rng = sampler.model.conditional(), np.random.default_rng(0)

    @compiled
    def drift(layout, given, state, n_rk, first, end, numbers):
        edges = EdgeRange(first, end, layout, kernel.shape, given, numbers)
        work, (cache,) = sparse.resample_cached(
            factors, edges, Workspace(*state, n_rk, Product(jnp.float32(1), jnp.int32(0)))
        )
        return cache, sparse.fresh_caches(factors, edges, work)[0]

    first_edge, labels = np.asarray(layout.first_edge), np.array(state.labels)
    by_degree = np.argsort(sampler.data.follows)
    for reader in [*by_degree[:20], *by_degree[-5:]]:
        first, end = first_edge[reader : reader + 2]
        n_rk = np.bincount(labels[first:end], minlength=kernel.shape.width).astype(np.int32)
        stop = np.minimum(end, first + np.uint32(BLOCK))
        numbers = rng.random(BLOCK, np.float32)
        kept, fresh = drift(layout, given, state, n_rk, first, stop, numbers)
        # Some hundreds of roundings of 6e-8 each, against the 7% that unrefreshed sums reach.
        for ours, recounted in zip(kept, fresh, strict=True):
            np.testing.assert_allclose(ours, recounted, atol=1e-5 * float(fresh.weights.sum()))
        np.testing.assert_allclose(kept.weights, fresh.weights, rtol=1e-6)


@pytest.mark.parametrize("num_topics", [5, 300, 3000, 20_000])
def test_bins_hold_the_sums_of_their_labels(num_topics):
    shape = Shape(num_topics, False, False)
    weights = np.random.default_rng(0).random(shape.width, np.float32)
    binned = compiled(lambda weights: Binned.of(weights, shape))(weights)
    np.testing.assert_allclose(binned.sums, weights.reshape(-1, shape.bins).sum(0), rtol=1e-5)


@pytest.mark.parametrize("celebrity", [None, 2])
def test_an_edge_among_many_topics_is_drawn_from_its_conditional(celebrity):
    """Enumeration cannot reach a K at which the searches take several turns."""
    rng, size, num_topics, num_draws = np.random.default_rng(0), 600, 300, 4000
    data = Data(np.arange(size, dtype=np.int32), np.zeros(size, np.int32), size, 2, num_topics)
    model = LDA(alpha=tuple(rng.uniform(0.2, 1, num_topics)), beta=0.5)
    prior, labels = model.prior(data), rng.integers(num_topics, size=size, dtype=np.uint16)
    kernel = sweep.Kernel(model.conditional(), data, prior, False, celebrity)
    others = np.bincount(labels[1:], minlength=num_topics)
    weights = model.conditional()(Counts(0, others, others), prior)
    drawn = np.zeros(num_topics)
    for key in rng.integers(2**32, size=(num_draws, 2), dtype=np.uint32):
        state, _ = kernel.sweep(key, kernel.state(labels), prior)
        drawn[kernel.labels(state)[0]] += 1
    assert stats.chisquare(drawn, num_draws * weights / weights.sum()).pvalue > 1e-4


def test_counts_stay_right_past_the_last_whole_float32():
    size = 2**24 + 3000
    data = Data(np.zeros(size, np.int32), np.zeros(size, np.int32), 1, 1, 2)
    model = LDA(alpha=2000.0, beta=1.0)
    kernel = sweep.Kernel(model.conditional(), data, model.prior(data), False)
    state = kernel.state(np.zeros(size, np.uint8))
    state, _ = kernel.sweep(np.ones(2, np.uint32), state, model.prior(data))
    moved = int(kernel.labels(state).sum(dtype=np.int64))
    assert 0 < moved < size - 2**23
    assert kernel.totals(state).tolist() == [size - moved, moved, 0]
    address = int(kernel._layout.address[0])
    assert np.array(state.n_kw_store[address + 2 : address + 6]).tolist() == [
        0,
        size - moved,
        1,
        moved,
    ]


def test_seeds_priors_chains_and_like_graphs_share_one_compilation(planted):
    retinue.fit(planted.graph, "lda", num_topics=5, num_sweeps=30, num_chains=1)
    compilations = []
    listen = lambda event, _, **kwargs: compilations.append(event)  # noqa: E731
    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        retinue.fit(planted.graph, "lda", num_topics=5, num_sweeps=30, seed=3, alpha=0.5)
        retinue.fit(planted.graph.split(0.001)[0], "lda", num_topics=5, num_sweeps=2, beta=1)
        assert not [event for event in compilations if "backend_compile" in event]
        jax.jit(lambda x: x + 1)(1)
        assert [event for event in compilations if "backend_compile" in event]
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def test_a_conditional_that_breaks_the_native_call_runs_or_is_refused():
    class Sorted(LDA):
        def conditional(self):
            return lambda counts, prior: jnp.sort(counts.reader + 1)

    edges, run = [("a", "x"), ("a", "y")], {"num_topics": 2, "num_sweeps": 2, "num_chains": 1}
    if jax.__version_info__ >= (0, 11):
        assert retinue.fit(edges, Sorted(), **run).labels.max() < 2
    else:
        with pytest.raises(retinue.InputError, match="cannot use sort"):
            retinue.fit(edges, Sorted(), **run)
