from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import retinue
from retinue.fitting import tuning
from retinue.fitting.budget import Costs
from retinue.fitting.defaults import usual_settings

QUICK = {"num_topics": "auto", "budget": 4, "num_sweeps": 20, "num_chains": 2}


@pytest.fixture(scope="module")
def graph():
    return retinue.planted_graph(num_readers=100, num_writers=150, num_edges=1500).graph


@pytest.fixture(scope="module")
def fit(graph):
    return retinue.fit(graph, **QUICK, cores=2)


def never(*arguments):
    raise AssertionError("searched again")


def test_the_best_trial_is_fitted_to_all_the_edges(graph, fit):
    trials = fit.trials[fit.trials["reasons"].isna()]
    fits, rankings = (part for _, part in trials.groupby(trials["num_topics"].isna()))
    best = fits.loc[fits["mean_recall"].idxmax()]
    ranking = rankings.loc[rankings["mean_recall"].idxmax()]
    assert min(fits["recall@20"].nunique(), rankings["recall@20"].nunique()) > 1
    assert fits["num_topics"].iloc[0] == usual_settings(graph)["num_topics"]
    assert fit.ranking == (ranking["power"], ranking["novelty"])
    assert (fit.num_topics, fit.settings["lambda1"]) == (best["num_topics"], best["lambda1"])
    assert (fit.settings["num_sweeps"], len(fit.chains), fit.graph) == (20, 2, graph)


def test_the_command_on_one_core_makes_the_same_fit_and_says_so(graph, fit, tmp_path, command):
    graph.to_frame().to_csv(tmp_path / "edges.csv", index=False)
    flags = "--topics", "auto", "--budget", 4, "--sweeps", 20, "--chains", 2, "--cores", 1
    status, out, err = command("fit", tmp_path / "edges.csv", "-o", tmp_path / "a.fit", *flags)
    assert (status, out) == (0, "")
    assert err.count("recall@20") == len(fit.trials)
    assert f"Fitting all {graph.num_edges:,} edges with topics {fit.num_topics}," in err
    again = retinue.load(tmp_path / "a.fit")
    pd.testing.assert_frame_equal(again.trials, fit.trials)
    assert again.recommend()["score"].equals(fit.recommend()["score"])


@pytest.mark.parametrize("how", ["resume", "checkpoint"])
def test_going_on_keeps_the_choice(graph, fit, tmp_path, monkeypatch, how):
    fit.save(tmp_path / "kept")
    monkeypatch.setattr(tuning, "validation", never)
    again = retinue.fit(graph, **QUICK, **{how: tmp_path / "kept"})
    assert again.settings == fit.settings
    pd.testing.assert_frame_equal(again.trials, fit.trials)


def test_a_given_setting_is_not_tuned(graph, capsys):
    fit = retinue.fit(graph, **QUICK | {"budget": 2.5}, lambda1=0.3, progress=False)
    assert fit.settings["lambda1"] == 0.3
    assert list(fit.trials)[:2] == ["num_topics", "num_chains"]
    assert capsys.readouterr().err == ""


def test_a_tiny_graph_is_fitted_without_trials(capsys):
    fit = retinue.fit(pd.DataFrame({"reader": ["a", "b"], "writer": ["x", "y"]}), **QUICK)
    assert fit.trials.empty
    assert "too small" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"budget": 0}, "`budget` must be"),
        ({"num_sweeps": "many"}, "`num_sweeps` must be"),
        ({"alpha": [0.1, 0.2]}, "`alpha` cannot be a list"),
        ({"gamma": 1}, "no setting `gamma`"),
    ],
)
def test_mistakes(graph, mistake, message):
    with pytest.raises(retinue.InputError, match=message):
        retinue.fit(graph, **QUICK | mistake)


@given(st.integers(-6, 6), st.integers(-6, 6))
def test_the_climb_reaches_a_single_peak(x, y):
    def height(choice):
        return -abs(choice["x"] - 2.0**x) - abs(choice["y"] - 2.0**y)

    assert tuning.climb({"x": 1.0, "y": 1.0}, [["x"], ["y"]], height) == {"x": 2.0**x, "y": 2.0**y}


@given(st.integers(1, 10**8), st.integers(2, 50_000), st.booleans(), st.floats(1, 10**6))
def test_a_plan_keeps_to_its_seconds_unless_it_is_the_least(edges, topics, dense, seconds):
    costs = Costs(edges, topics, dense)
    plan = costs.plan(seconds, {})
    assert costs.of(plan) <= seconds or plan["num_chains"] == 1
    assert min(plan.values()) >= 1
    assert plan["num_warmup"] + plan["num_draws"] <= plan["num_sweeps"]


def test_a_final_fit_with_more_chains_has_more_topics(planted):
    def final(chains):
        search = SimpleNamespace(trials=[{"num_chains": 2}])
        best = {"num_topics": 100, "lambda1": 0.03}
        return tuning._for_more_chains(best, search, chains, planted.graph)

    assert final(1) == final(2) == {"num_topics": 100, "lambda1": 0.03}
    assert final(64) == {"num_topics": 200, "lambda1": 0.06}


def test_block_moves_wait_until_there_are_enough_chains():
    costs = Costs(100_000, 500, dense=False)
    assert [costs.affords_blocks(seconds, {}) for seconds in (20, 200)] == [False, True]
    assert not costs.affords_blocks(20, {"num_chains": 100})


def test_defaults_grow_with_the_graph(graph, planted):
    topics = [
        usual_settings(g)["num_topics"] for g in (graph, planted.graph, retinue.debian_graph())
    ]
    assert topics == [20, 50, 200]
