"""What keeps a process of a cluster from holding the whole graph."""

import pickle
import sys
import tracemalloc

import numpy as np
import psutil
import pytest

import retinue
from retinue.fitting.spreading import spill_graph, spilled_draws
from retinue.inference.distributed.shard import Cuts, _part
from retinue.inference.draws import Chain, Draw
from retinue.machine import spill
from retinue.models.names import model_named
from retinue.posterior.run import Problem

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a cluster needs Linux")


def resident():
    return psutil.Process().memory_info().shared  # the pages of files


def test_an_array_on_disk_is_resident_only_until_it_is_released():
    ones = np.ones(2**24, np.uint8)
    kept = spill.keep(ones, ones)
    assert kept.sum() == kept.nbytes == 2**25
    before = resident()
    spill.release()
    assert before - resident() > 0.9 * kept.nbytes
    before = resident()
    read = [resident() - before for run in spill.runs(len(kept)) if kept[run].all()]
    assert max(read) < kept.nbytes / 4


def test_the_draws_of_a_resumed_chain_are_put_away_once_each():
    draws = [Draw(sweep, np.full(2**17, sweep, np.uint8), {}) for sweep in (10, 20)]
    chain = spilled_draws(Chain(draws[1], tuple(draws), {}))
    assert chain.latest is chain.draws[1]
    for old, new in zip(draws, chain.draws, strict=True):
        np.testing.assert_array_equal(new.labels, old.labels)
        assert not spill._in_memory(new.labels)


def test_a_fit_whose_graph_is_on_disk_can_be_pickled(monkeypatch):
    monkeypatch.setattr(spill, "_SMALL", 1)
    fit = retinue.fit([(1, "x"), (1, "y"), (2, "x")], num_topics=5, num_sweeps=2, num_chains=1)
    spill_graph(fit.run)
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.graph == fit.graph
    assert copy.recommend(2).equals(fit.recommend(2))


def test_cutting_out_a_shard_copies_no_array_of_the_whole_graph(monkeypatch):
    monkeypatch.setattr(spill, "_RUN", 1000)
    graph = retinue.read_edges(np.random.default_rng(0).integers(3000, size=(200_000, 2)))
    problem = Problem(graph, model_named("polya-w"), 5)
    data, prior, cuts = problem.data, problem.prior, Cuts.of(problem.data, 32)
    tracemalloc.start()
    part, *_ = _part(data, prior, cuts, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert part.num_edges == data.followers[cuts.owner == 0].sum()
    assert peak < data.writer.nbytes
