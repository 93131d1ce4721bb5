"""Block moves, merging, and the fits that use them."""

import inspect
import re
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import retinue
from retinue.inference import course
from retinue.inference.block_sampler import BlockSampler
from retinue.inference.checks import moved_blocks
from retinue.inference.checks.fixtures import fixture_model
from retinue.inference.kernel import block_moves
from retinue.inference.kernel.block_kernel import compiled_pass
from retinue.inference.merging import merged_labels
from retinue.inference.traced_pairs import TracedPairs
from retinue.models.core.counts import CountTables, Data
from retinue.models.lda import LDA
from retinue.models.link_prior import LinkPrior
from retinue.models.names import model_named
from retinue.posterior.run import Problem

RUN = {"num_topics": 5, "num_chains": 2, "num_sweeps": 60}


def sampler_of(model, graph, num_topics=5):
    problem = Problem(graph, model, num_topics)
    return BlockSampler(model, problem.data, problem.prior)


def assert_same_chains(first, second):
    for one, other in zip(first.chains, second.chains, strict=True):
        np.testing.assert_equal(one, other)


def test_block_moves_keep_the_posterior():
    """This model has a popularity path, and values in its prior for each reader and writer."""
    (row,) = retinue.verify("2path-wr", rule="exact", checks="blocks")
    assert row.status == "passed", row


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("refused = (target == new) &", "refused = False &"),
        ("jnp.where(again, copies + 1, 1)", "copies"),
    ],
    ids=["no move is refused", "repeats count once"],
)
def test_a_mistake_in_the_moves_fails_the_check(right, wrong, monkeypatch):
    source, module = inspect.getsource(block_moves), {"__name__": block_moves.__name__}
    assert source.count(right) == 1
    exec(source.replace(right, wrong), module)
    monkeypatch.setattr(moved_blocks, "move_blocks", module["move_blocks"])
    monkeypatch.setattr(moved_blocks, "_for_chains", cache(moved_blocks._for_chains.__wrapped__))
    (row,) = retinue.verify(fixture_model("lda", "exact"), checks="blocks")
    assert row.status == "failed", row


def test_moves_keep_the_counts_and_track_the_log_joint(planted):
    """Each edge is given up to three times, and the prior differs by reader and topic."""
    rng, graph = np.random.default_rng(0), planted.graph
    edges = np.repeat(np.arange(graph.num_edges), rng.integers(1, 4, graph.num_edges))
    edges = edges[np.argsort(graph.reader[edges] + rng.random(len(edges)))]
    data = Data(graph.reader[edges], graph.writer[edges], graph.num_readers, graph.num_writers, 40)
    model = LinkPrior(pull=rng.exponential(0.1, (data.num_readers, 40)))
    sampler = BlockSampler(model, data, model.prior(data))
    start = sampler.start(rng)
    state, prior, log_joint = sampler.position(start)
    state, log_joint_change = sampler.blocks.move(rng, state, prior)

    labels = sampler.kernel.labels(state)
    assert (labels != start.labels).mean() > 0.1
    recounted = model.log_joint(CountTables(data, labels), prior)
    # Rounding each of 40,000 ratios at most to single precision cannot add up to more than this.
    assert log_joint + log_joint_change == pytest.approx(recounted, abs=0.05)
    np.testing.assert_array_equal(state.n_k, sampler.kernel.state(labels).n_k)


def test_a_pass_is_one_kernel_that_copies_no_array_in_a_loop(planted):
    sampler = sampler_of(model_named("polya-w"), planted.graph)
    state, prior, _ = sampler.position(sampler.start(np.random.default_rng(0)))
    for plan, side in sampler.blocks.passes:
        uniforms, given = np.zeros(len(side.address), np.float32), sampler.kernel.laid_out(prior)
        lowered = compiled_pass(plan).lower(state.labels, state.n_k, uniforms, side, given)
        program = lowered.compile().as_text()
        assert " while(" not in program[program.index("\nENTRY") :]
        # Two arrays that start as zeros may start as one and its copy.
        assert not re.findall(r"\w+\[\d{2,}\]\S* copy\((?!%\w*broadcast)", program)


def test_merging_joins_the_pieces_of_each_planted_topic():
    rng = np.random.default_rng(0)
    reader = np.repeat(np.arange(120), 15)
    true = reader % 4
    writer = 20 * true + rng.integers(20, size=len(reader))
    pieces = np.where(
        rng.random(len(reader)) < 0.1, 13, 3 * true + rng.integers(3, size=120)[reader]
    )
    labels = merged_labels(CountTables(Data(reader, writer, 120, 80, 13), pieces), 4)
    np.testing.assert_array_equal(labels, np.where(pieces == 13, 4, true))


@settings(max_examples=40)
@given(st.integers(1, 5), st.lists(st.tuples(*[st.integers(0, 9)] * 3), min_size=1, max_size=40))
def test_merging_splits_no_topic_and_stops_at_the_number_wanted(num_topics, edges):
    reader, writer, wide = np.array(sorted(edges)).T
    labels = merged_labels(CountTables(Data(reader, writer, 10, 10, 9), wide), num_topics)
    assert len(set(zip(wide, labels, strict=True))) == len(set(wide))
    np.testing.assert_array_equal(labels == num_topics, wide == 9)
    assert set(labels) - {num_topics} == set(range(min(num_topics, len(set(wide) - {9}))))


@pytest.mark.parametrize(
    ("alpha", "merges"), [(None, True), (0.1, True), ([0.1] * 5, False), ([1, 1, 1, 1, 2], False)]
)
def test_a_prior_with_an_entry_for_each_topic_rules_out_merging(alpha, merges, planted):
    problem = Problem(planted.graph, LDA(alpha=alpha), 5)
    assert (course.widened(problem.model, problem.data, problem.prior) is not None) == merges


@pytest.mark.parametrize(
    ("name", "rule", "has_moves"),
    [
        ("2path-w", "exact", True),
        ("lda", "published", False),
        ("f2step", "exact", False),
        ("simple", "exact", False),
        ("wlda-w", "exact", False),
    ],
)
def test_only_exact_factors_have_block_moves(name, rule, has_moves, planted):
    problem = Problem(planted.graph, model_named(name, rule=rule), 5)
    assert course.has_block_moves(problem.model, problem.data) == has_moves


@pytest.fixture(scope="module")
def whole(planted):
    return retinue.fit(planted.graph, **RUN, cores=2)


def test_the_trace_follows_the_chain_through_its_merge(whole):
    problem = whole.problem
    for chain in whole.chains:
        assert chain.trace["sizes"].shape == (60, 6)
        np.testing.assert_array_equal(chain.trace["sizes"].sum(axis=1), problem.data.num_edges)
        tables, prior = (
            CountTables(problem.data, chain.latest.labels),
            problem.prior_of(chain.latest),
        )
        recounted = problem.model.log_joint(tables, prior)
        assert chain.trace["log_joint"][-1] == pytest.approx(recounted, abs=0.05)


@pytest.mark.parametrize("sweeps", [10, 40], ids=["before any move", "after moves, with no merge"])
def test_resuming_a_fit_too_short_to_merge_gives_the_long_run(sweeps, whole, planted):
    short = retinue.fit(planted.graph, **RUN | {"num_sweeps": sweeps})
    assert_same_chains(retinue.fit(planted.graph, resume=short, num_sweeps=60, cores=1), whole)


def test_a_chain_can_be_resumed_from_its_merge_onwards(whole):
    run, sampler = whole.run, sampler_of(whole.model, whole.graph)
    rest = run.schedule, TracedPairs(run.problem.model, run.problem.data, run.watched), lambda: None
    sweeps = list(sampler.run((0, 0), None, *rest))
    stops = [chain for chain in sweeps if chain]
    assert len(sweeps) == 60
    assert [chain.latest.sweep for chain in stops] == [20, 30, 40, 50, 60]
    for chain in stops[:-1]:
        assert chain.latest.labels.max() < 5
        np.testing.assert_equal(list(sampler.run((0, 0), chain, *rest))[-1], whole.chains[0])


def test_a_plain_fit_is_saved_and_resumed_as_plain(whole, planted, tmp_path):
    retinue.fit(planted.graph, **RUN | {"num_sweeps": 30}, plain=True).save(tmp_path / "plain")
    resumed = retinue.fit(planted.graph, resume=tmp_path / "plain", num_sweeps=60)
    assert_same_chains(resumed, retinue.fit(planted.graph, **RUN, plain=True))
    assert (resumed.labels != whole.labels).any()
    whole.save(tmp_path / "default")
    assert (resumed.settings["plain"], retinue.load(tmp_path / "default").settings["plain"]) == (
        True,
        False,
    )
    with pytest.raises(retinue.InputError, match="`plain` False, not True"):
        retinue.fit(planted.graph, resume=whole, plain=True)


def test_compare_gives_every_model_block_moves_or_none(planted):
    quick = {"num_topics": 5, "num_sweeps": 30, "num_seeds": 1, "num_trials": 0, "rule": "exact"}
    plain, moved = (
        retinue.compare(planted.graph, "lda", plain=plain, **quick).table["perplexity"]
        for plain in (True, False)
    )
    assert (plain != moved).all()
    with pytest.raises(retinue.InputError, match="wlda-w has no block moves"):
        retinue.compare(planted.graph, "wlda-w", plain=False, **quick)
