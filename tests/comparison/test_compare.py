"""The paper's experiment: its cases, its search, its scores, its intervals and its command."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import retinue
from retinue.comparison import experiment
from retinue.comparison.cases import LADDERS, PAPER_CASES, make_cases
from retinue.comparison.chain_scores import one_chain, own_path_logs
from retinue.comparison.comparison_table import paired_change
from retinue.inference.draws import Schedule
from retinue.models.lda import LDA
from retinue.models.names import NAMES, model_named
from retinue.posterior.run import Problem

QUICK = {"num_topics": 5, "num_sweeps": 20, "num_seeds": 2, "num_trials": 2}
FLAGS = ("--topics", 5, "--sweeps", 20, "--seeds", 2, "--trials", 2)
MODELS = ["2path-w", "polya-w"]


@pytest.fixture(scope="module")
def graph(planted):
    return planted.graph


@pytest.fixture(scope="module")
def result(graph):
    return retinue.compare(graph, MODELS, own_path=True, cores=2, **QUICK)


@pytest.fixture(scope="module")
def parts(graph):
    train, rest = graph.split(0.2, 0)
    return train, *rest.split(0.5, 0)


@pytest.fixture(scope="module")
def edges(graph, tmp_path_factory):
    path = tmp_path_factory.mktemp("compare") / "edges.csv"
    graph.to_frame().to_csv(path, index=False)
    return path


def refit(train, row, seed):
    rule = "published" if row.rule == "both" else row.rule
    run = {"num_topics": 5, "num_sweeps": 20, "num_chains": 1, "seed": seed}
    return retinue.fit(train, row.model, rule=rule, **run, **row.constants)


def test_one_sampler_is_one_case():
    cases = make_cases(PAPER_CASES, "both", {}, 10)
    assert [case.name for case in cases if case.rule == "both"] == ["lda", "f2step", "polya-r"]
    assert (len({case.name for case in cases}), len(cases)) == (12, 21)
    assert len(make_cases(PAPER_CASES, "exact", {}, 10)) == 12


def test_every_model_takes_both_ends_of_its_ladders_and_learns_no_prior():
    for case in make_cases(NAMES, "both", {}, 10):
        lowest = tuple(-LADDERS[name].down for name in case.start)
        highest = tuple(LADDERS[name].up for name in case.start)
        for point in (lowest, highest):
            assert not {"alpha", "beta"} & set(case.model(point).learned)


def test_lambda2_is_the_papers_on_a_graph_of_the_papers_size():
    for readers, expected in ((14_015, 20), (1_401.5, 2)):
        _, case = make_cases(["polya-r"], "both", {}, readers / 100)
        assert case.model(case.origin).lambda2 == expected


def test_held_settings_go_only_to_models_that_have_them():
    held = {"c1": 3.0, "beta": 0.5, "weights": "pmi"}
    cases = make_cases(["2path-w", "2path-r", "polya-w", "wlda-r"], "exact", held, 10)
    assert {case.name: (set(case.held), set(case.start)) for case in cases} == {
        "lda": ({"beta"}, {"alpha"}),
        "2path-w": ({"c1", "beta"}, {"alpha"}),
        "2path-r": ({"beta"}, {"alpha", "path_share"}),
        "polya-w": (set(), {"alpha", "lambda1"}),
        "wlda-r": ({"beta", "weights"}, {"alpha"}),
    }


@settings(max_examples=30)
@given(st.tuples(st.integers(-10, 10), st.integers(-10, 10)), st.integers(1, 9))
def test_search_finds_the_bottom_of_a_bowl(bottom, patience):
    (case,) = make_cases([], "both", {}, 10)
    while points := case.next_batch(patience):
        for point in points:
            assert point not in case.tried
            case.tried[point] = 1 + np.sum(np.subtract(point, bottom) ** 2)
    assert case.best == bottom
    assert len(case.tried) - 1 - list(case.tried).index(bottom) >= patience


def test_a_search_goes_on_in_a_way_that_helped():
    _, case = make_cases(["polya-w"], "exact", {}, 10)
    case.tried |= {(0, 0): 5.0, (0, 1): 4.0}
    assert case.next_trial() == (0, 2)


def test_scores_are_those_of_fit_and_evaluate(result, parts):
    train, validation, test = parts
    runs = result.runs.set_index(["model", "rule", "seed"])["perplexity"]
    for row in result.table.itertuples():
        scores = refit(train, row, 2).evaluate(test)
        assert runs[row.model, row.rule, 2] == pytest.approx(scores["perplexity"], rel=1e-12)
    assert {name: result.protocol[name] for name in ("scored", "skipped")} == dict(
        scores[["scored", "skipped"]]
    )
    trial = result.trials.iloc[-1]
    scores = refit(train, trial, 0).evaluate(validation)
    assert trial["validation"] == pytest.approx(scores["perplexity"], rel=1e-12)


def test_each_step_of_f2step_gets_all_the_sweeps(parts):
    problem = Problem(parts[0], model_named("f2step"), 5)
    (chain,) = one_chain(problem, 0, Schedule(20, 10, 5), True, lambda: None).chains
    assert chain.trace["step"].tolist() == [1] * 20 + [2] * 20


def test_the_best_on_validation_is_chosen_and_lda_gets_no_less_tuning(result):
    trials = result.trials.groupby(["model", "rule"], sort=False)
    chosen = result.trials.loc[trials["validation"].idxmin(), "constants"].tolist()
    assert chosen == result.table["constants"].tolist()
    lda, *others = trials.size()
    assert others == [2] * 4
    assert lda > 2
    for first in trials["constants"].first():
        assert first["alpha"] == chosen[0]["alpha"] or first == {"alpha": 0.1, "beta": 0.01}


def test_test_edges_play_no_part_in_tuning(result, graph, monkeypatch):
    train, validation, test = experiment.three_parts(graph, 0)
    shuffled = test._replace(writer=test.writer[::-1])
    monkeypatch.setattr(experiment, "three_parts", lambda *_: (train, validation, shuffled))
    other = retinue.compare(graph, MODELS, **QUICK)
    assert other.trials.equals(result.trials)
    assert (other.table["perplexity"] > result.table["perplexity"]).all()


def test_any_number_of_cores_gives_the_same(result, graph):
    alone = retinue.compare(graph, MODELS, own_path=True, cores=1, **QUICK)
    for name in ("table", "runs", "trials"):
        pd.testing.assert_frame_equal(getattr(alone, name), getattr(result, name), check_exact=True)


def test_changes_are_against_lda(result):
    table = result.table
    np.testing.assert_allclose(table["change"] + 1, table["perplexity"] / table["perplexity"][0])
    assert (table["low"] < table["change"])[1:].all()
    assert (table["change"] < table["high"])[1:].all()
    assert table["own_path_score"].notna().tolist() == [False, True, True, False, False]


@pytest.mark.parametrize(("by_seed", "by_reader"), [(0.02, 0.0), (0.0, 0.3), (0.02, 0.3)])
def test_intervals_cover_a_known_change(by_seed, by_reader):
    rng, repeats = np.random.default_rng(0), 1000
    edges, covered = rng.integers(1, 20, 300), 0
    for _ in range(repeats):
        loss = 0.05 + rng.normal(0, by_seed, (5, 1)) + rng.normal(0, by_reader, 300)
        _, low, high = paired_change(-loss * edges, np.zeros_like(loss), edges)
        covered += low < np.expm1(0.05) < high
    assert abs(covered / repeats - 0.95) < 3 * np.sqrt(0.95 * 0.05 / repeats)


@pytest.mark.parametrize("rule", ["published", "exact"])
def test_own_path_score_against_counts(parts, rule):
    train = parts[0]
    run = {"num_topics": 5, "num_sweeps": 20, "num_chains": 1, "num_draws": 1}
    fit = retinue.fit(train, "2path-w", rule=rule, c1=3.0, alpha=0.1, beta=0.01, **run)
    n_rk, n_wk = np.zeros((train.num_readers, 6)), np.zeros((train.num_writers, 6))
    np.add.at(n_rk, (train.reader, fit.labels), 1)
    np.add.at(n_wk, (train.writer, fit.labels), 1)
    theta, phi, followers = n_rk[0, :5] + 0.1, n_wk[:, :5] + 0.01, n_wk.sum(axis=1)
    by_topics = (phi / phi.sum(axis=0)) @ (theta / theta.sum())
    delta1 = 3.0 / np.log(np.maximum(followers, 2))
    delta0 = np.maximum(1 - delta1, 0)
    on_path = n_wk[:, 5] + (followers * delta0 if rule == "exact" else followers / followers.sum())
    by_path, share = on_path / on_path.sum(), followers @ delta0 / followers.sum()
    chance = (n_wk[:, 5] + delta0) / (followers + delta0 + delta1)  # Equation 10
    if rule == "exact":
        chance = share * by_path / (share * by_path + (1 - share) * by_topics)

    writers = np.arange(train.num_writers)
    scores = np.exp(own_path_logs(fit.posterior, 0 * writers, writers))
    np.testing.assert_allclose(scores, by_path**chance * by_topics ** (1 - chance))
    assert scores.sum() > 1


def test_untuned_with_one_seed_and_models_as_given(graph):
    models = [LDA(alpha=0.1, beta=0.01), LDA(alpha=50.0, beta=50.0)]
    result = retinue.compare(graph, models, num_topics=5, num_sweeps=20, num_seeds=1, num_trials=0)
    table = result.table
    assert table["model"].tolist() == ["lda", "lda", "lda (2)"]
    assert table["change"][1] == 0 < table["change"][2]
    assert table[["sd", "low", "high"]].isna().all(axis=None)
    assert result.trials.empty
    assert "Nothing was tuned" in result._repr_html_()
    assert result.plot()._repr_png_()


def test_own_path_is_marked_wherever_it_is_shown(result):
    labels = [text.get_text() for text in result.plot().legends[0].get_texts()]
    for shown in (repr(result), result._repr_html_(), " ".join(labels)):
        assert "not a perplexity" in " ".join(shown.lower().split())


def test_ctrl_c_stops_fits_that_are_running(graph, monkeypatch):
    def interrupt(futures):
        raise KeyboardInterrupt

    monkeypatch.setattr(experiment, "as_completed", interrupt)
    with pytest.raises(KeyboardInterrupt):  # left to finish, the fit would take many minutes
        retinue.compare(graph, [], num_topics=5, num_sweeps=10**6)


def test_command(result, command, edges, tmp_path):
    table, plot = tmp_path / "table.csv", tmp_path / "plot.PNG"
    outputs = ("--json", "-o", table, "--plot", plot, "--progress")
    status, out, err = command("compare", edges, "--models", ",".join(MODELS), *FLAGS, *outputs)
    assert status == 0
    found = json.loads(out)
    perplexities = [row["perplexity"] for row in found["table"]]
    assert perplexities == pytest.approx(pd.read_csv(table)["perplexity"].tolist())
    assert perplexities == result.table["perplexity"].tolist()
    fits = len(found["runs"]) + len(found["trials"])
    assert f"{fits}/{fits}" in err
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--models", "3path"], "no model named '3path'"),
        (["--rule", "mine"], "--rule must be one of"),
        (["--seeds", 0], "--seeds must be"),
        (["--path-share", 2], "--path-share must be"),
        (["--models", "lda", "--lambda1", 1], "has a setting lambda1"),
        (["--plot", "plot.doc"], ".png, .svg or .pdf"),
        (["-o", "missing/table.csv"], "Cannot write"),
        (["--topics", 50_000, "--sweeps", 10**9], "memory"),
    ],
)
def test_mistakes_are_refused_before_any_fit(command, edges, monkeypatch, arguments, words):
    monkeypatch.delattr(experiment, "one_chain")
    monkeypatch.chdir(edges.parent)
    status, out, err = command("compare", edges, *arguments)
    assert (status, out) == (2, "")
    assert words in err


def test_what_cannot_be_compared(graph):
    with pytest.raises(retinue.InputError, match="too small"):
        retinue.compare(pd.DataFrame({"reader": range(20), "writer": range(20)}))
    with pytest.raises(retinue.InputError, match="Cannot compare"):
        retinue.compare(graph, [LDA])
