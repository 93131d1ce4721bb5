"""The simple rules give the lists that their definitions do."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import retinue
from retinue.posterior.sampled import followed
from retinue.predict import rivals


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(2, 12)), min_size=1, max_size=60))
@settings(max_examples=30)
def test_lists_are_those_of_dense_scores(edges):
    graph, n = retinue.read_edges(edges), 4
    table = followed(graph)
    follows, everyone = table.toarray() * 1.0, np.arange(graph.num_readers)
    followers = follows.sum(axis=0)
    unit = follows / np.sqrt(follows.sum(axis=1, keepdims=True))
    expected = {
        "popularity": 0 * follows,
        "following back": np.array(
            [[(w, r) in edges for w in graph.writers] for r in graph.readers]
        ),
        "neighbours": (unit @ unit.T * (1 - np.eye(len(unit)))) @ follows,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rivals, "_CELLS", 40)  # several batches
        for name, rule in rivals.rivals(graph, same_accounts=True).items():
            lists = rivals.lists_of(rule, everyone, n, table, followers)
            _, best, scores = map(np.concatenate, zip(*lists, strict=True))
            for reader, dense in enumerate(expected[name] * 1.0):
                order = np.lexsort((-followers, -dense))
                wanted, listed = order[follows[reader, order] == 0][:n], best[reader]
                listed = listed[scores[reader] >= 0]
                assert dense[listed] == pytest.approx(dense[wanted])
                # Rounding can part equal cosines, but no other ties.
                exact = (dense[wanted] == 0) | (name != "neighbours")
                assert (listed == wanted)[exact].all()


def test_evaluate_and_the_verdict_score_the_rivals_beside_the_fit(command, tmp_path):
    fit = retinue.load(Path(__file__).parents[1] / "fixtures" / "format-2-updated.fit")
    # Of the writers who are new to bo, mead and rum tie in popularity, but cy is like bo.
    (test := tmp_path / "test.csv").write_text("user,item\nbo,rum\n")
    table = fit.evaluate(test, n=1, rivals=True)
    assert table["fit"].equals(fit.evaluate(test, n=1))
    assert table.loc["recall@1"].to_dict() == {"fit": 0, "popularity": 0, "neighbours": 1}
    assert table.at["perplexity", "popularity"] == pytest.approx(8)
    assert fit.diagnose(test).scores.rivals.at["neighbours", "ndcg@20"] == 1
    fit.save(path := tmp_path / "a.fit")
    lines = command("evaluate", path, test, "-n", 1, "--rivals")[1].splitlines()
    assert lines[0].split() == ["fit", "popularity", "neighbours"]
    assert ["recall@1", "0", "0", "1"] in map(str.split, lines)
