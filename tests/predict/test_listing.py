import json
import subprocess
import sys

import numpy as np
import pytest

import retinue
from retinue.predict.listing import RANKINGS


@pytest.fixture(scope="module")
def fit(planted):
    return retinue.fit(planted.graph, num_topics=5, num_chains=3, num_sweeps=60, num_draws=2)


@pytest.mark.parametrize("by", RANKINGS)
def test_every_ranking_reports_phi(fit, by):
    table = fit.topics(4, by=by)
    assert table["rank"].tolist() == [1, 2, 3, 4] * 5
    assert table["topic"].tolist() == np.repeat(range(5), 4).tolist()
    phi = fit.memberships("writers", interval=None).set_index(["topic", "id"])["share"]
    np.testing.assert_allclose(
        table["probability"], phi[zip(table.topic, table.writer, strict=True)]
    )
    assert table["writer"].tolist() == fit.topics(50, by=by).query("rank <= 4")["writer"].tolist()


def test_probability_and_lift_follow_their_formulas(fit):
    popularity = np.bincount(fit.graph.writer) / fit.graph.num_edges
    table = fit.topics(30, by="probability")
    assert table.groupby("topic")["probability"].is_monotonic_decreasing.all()
    table = fit.topics(30, by="lift")
    lift = table["probability"] * np.log(table["probability"] / popularity[table["writer"]])
    assert (lift.groupby(table["topic"]).diff().dropna() <= 1e-15).all()


def test_a_celebrity_labels_one_topic_and_stays_out_of_the_rest(planted, fit):
    def entries(table):
        return table[planted.celebrity[table["writer"]]]

    ours, plain = entries(fit.topics()), entries(fit.topics(by="probability"))
    assert len(ours) <= len(plain) / 2
    assert ours["writer"].is_unique
    assert (ours["rank"] == 1).any()


def test_the_other_writers_of_a_topic_were_planted_together(planted, fit):
    table = fit.topics()
    table = table[~planted.celebrity[table["writer"]]]
    truth = table.assign(truth=planted.writer_topic[table["writer"]]).groupby("topic")["truth"]
    assert (truth.nunique() == 1).all()
    assert truth.first().is_unique


def test_one_chain_can_be_listed(planted):
    fit = retinue.fit(planted.graph, num_topics=5, num_chains=1, num_sweeps=20)
    assert len(fit.topics()) == 50


def test_an_unknown_ranking_is_refused(fit):
    with pytest.raises(retinue.InputError, match="consensus, lift, probability"):
        fit.topics(by="fame")


def test_the_commands_need_no_jax(fit, tmp_path, command):
    fit.save(path := tmp_path / "planted.fit")
    listed = json.loads(command("topics", path, "--json")[1])
    assert [row["writer"] for row in listed] == fit.topics()["writer"].tolist()
    script = (
        "import sys; from retinue.cli import main\n"
        "for name, *rest in map(str.split, sys.argv[2:]):\n"
        "    assert main([name, sys.argv[1], *rest]) == 0\n"
        "assert 'jax' not in sys.modules"
    )
    lines = "topics", "recommend 1", "recommend --follows 1 2", "explain 1 2", "similar 2"
    subprocess.run([sys.executable, "-c", script, path, *lines], check=True, capture_output=True)
