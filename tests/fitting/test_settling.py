"""A fit with no number of sweeps runs until it has settled, and can be given more chains."""

from types import SimpleNamespace

import pytest

import retinue
from retinue.fitting import settling
from retinue.inference.draws import Schedule

RUN = {"num_topics": 5, "num_chains": 2}


def chains_of(fit):
    return [(draw.sweep, draw.labels.tobytes()) for draw in fit.draws]


def settled_at(sweeps, monkeypatch, stop_at=None):
    def diagnose(posterior):
        reached = posterior.run.schedule.num_sweeps
        if reached == stop_at:
            raise KeyboardInterrupt
        return SimpleNamespace(status="run longer" if reached < sweeps else "converged")

    monkeypatch.setattr(settling, "diagnose", diagnose)


@pytest.fixture(scope="module")
def graph():
    return retinue.planted_graph().graph.split(0.8)[0]


@pytest.mark.parametrize(("needed", "run"), [(0, 100), (101, 200), (10**6, 400)])
def test_the_fit_is_the_one_that_asking_for_its_sweeps_gives(needed, run, graph, monkeypatch):
    settled_at(needed, monkeypatch)
    fit = retinue.fit(graph, **RUN)
    assert fit.run.schedule == Schedule(run, run // 2, 5)
    assert chains_of(fit) == chains_of(retinue.fit(graph, **RUN, num_sweeps=run, cores=1))


def test_given_sweeps_are_kept_to(graph, monkeypatch):
    settled_at(10**6, monkeypatch)
    fit = retinue.fit(graph, **RUN, num_sweeps=100)
    assert retinue.fit(graph, resume=fit).settings["num_sweeps"] == 100


@pytest.mark.parametrize("stop_at", [100, 200])
def test_a_stop_in_any_stage_changes_nothing(stop_at, graph, tmp_path, monkeypatch):
    settled_at(400, monkeypatch, stop_at)
    with pytest.raises(KeyboardInterrupt, match="kept in"):
        retinue.fit(graph, **RUN, checkpoint=tmp_path / "kept")
    settled_at(400, monkeypatch)
    retinue.fit(graph, **RUN).save(tmp_path / "whole")
    for again in ({**RUN, "checkpoint": tmp_path / "kept"}, {"resume": tmp_path / "kept"}):
        retinue.fit(graph, **again).save(tmp_path / "resumed")
        assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


def test_chains_are_added_to_a_finished_fit(graph):
    few = retinue.fit(graph, **RUN, num_sweeps=30)
    more = retinue.fit(graph, resume=few, num_chains=3)
    assert more.chains[0] is few.chains[0]
    assert chains_of(more) == chains_of(
        retinue.fit(graph, num_topics=5, num_chains=3, num_sweeps=30)
    )


def test_the_command_ends_with_the_verdict_whose_advice_works(command, graph, tmp_path):
    graph.to_frame().to_csv(tmp_path / "edges.csv", index=False)
    line = "fit", tmp_path / "edges.csv", "-o", tmp_path / "a.fit"
    last = command(*line, "--topics", 5, "--sweeps", 10)[2].splitlines()[-1]
    assert last.startswith("Run longer")
    assert last == repr(retinue.load(tmp_path / "a.fit")).splitlines()[-1]
    advice = last[last.index("--resume") : last.index(", or in Python")].split()
    assert command(*line, *advice)[0] == 0
    assert retinue.load(tmp_path / "a.fit").settings["num_sweeps"] == 100
