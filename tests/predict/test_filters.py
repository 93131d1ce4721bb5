import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from unsampled_fits import friends, unsampled, with_reasons

import retinue
from retinue.predict import scoring

ACCOUNTS = st.integers(0, 119).map("a{}".format)


@pytest.fixture(scope="module", params=["topics", "reasons"])
def fit(request):
    with pytest.MonkeyPatch.context() as patch:  # so that the writers are in several blocks
        patch.setattr(scoring, "_FIRST_BLOCK", 16)
        patch.setattr(scoring, "_LEAST_ROW", 1)
        fit = unsampled(friends())
        fit = with_reasons(fit).ranked(power=0.7) if request.param == "reasons" else fit
        fit.recommend("a0")
    return fit


@pytest.fixture(scope="module")
def films():
    rows = [(7, "Up", 5), (7, "Heat, The", 1), (8, "Heat, The", 5), (8, "Big Fish", 4)]
    rows += [(9, "Up", 5), (9, "Jaws", 5), (10, "Up", 2)]
    table = pd.DataFrame(rows, columns=["user", "film", "rating"])
    return unsampled(retinue.read_edges(table, min_value=4))


def first(table, n):
    table = table.groupby("reader", sort=False).head(n).reset_index(drop=True)
    return table.assign(rank=table.groupby("reader").cumcount() + 1)


def pairs_in(table):
    return pd.MultiIndex.from_frame(table[["reader", "writer"]])


@settings(max_examples=12)
@given(
    among=st.sets(ACCOUNTS, max_size=110),
    pairs=st.lists(st.tuples(ACCOUNTS, ACCOUNTS), max_size=200),
    followers=st.booleans(),
    narrowing=st.sampled_from([1, 1000]),
    n=st.integers(1, 30),
)
def test_filtered_lists_are_the_full_ranking_filtered(fit, among, pairs, followers, narrowing, n):
    full = fit.recommend(n=120)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "_WORTH_NARROWING", narrowing)
        actual = fit.recommend(n=n, among=among, exclude=pairs, exclude_followers=followers)
    back = [(w, r) for r, w in fit.graph.to_frame().to_numpy()] * followers
    expected = first(full[full["writer"].isin(among) & ~pairs_in(full).isin([*pairs, *back])], n)
    assert actual.to_numpy().tolist() == expected.to_numpy().tolist()


def test_writers_and_pairs_can_be_excluded_in_any_form(fit, tmp_path):
    full = fit.recommend(["a1", "a2"], n=120)
    shown, path = first(full, 2), tmp_path / "left out.csv"
    writers = shown["writer"]
    path.write_text("\n".join(["account", *writers]))
    for form in (writers, set(writers), writers.to_numpy(), shown[["writer"]], path, str(path)):
        actual = fit.recommend(["a1", "a2"], n=5, exclude=form)
        assert actual.equals(first(full[~full["writer"].isin(writers)], 5))
    shown.to_csv(path, index=False)
    for form in (shown, path, shown.groupby("reader")["writer"].agg(list).to_dict()):
        assert fit.recommend(["a1", "a2"], 5, exclude=form).equals(first(full[full["rank"] > 2], 5))


@pytest.mark.parametrize(
    "text",
    [
        "Big Fish\nHeat, The\n",
        '\ufefffilm\r\n"Heat, The"\r\nBig Fish\r\n',
        'year,film\n1995,"Heat, The"\n2003,Big Fish\n',
        "Big Fish\t2003\nHeat, The\t1995\n",
    ],
)
def test_a_file_of_candidates(films, text):
    listed = films.recommend(9, among=io.BytesIO(text.encode()))
    assert set(listed["writer"]) == {"Big Fish", "Heat, The"}


def test_a_wide_table_of_writers_is_not_taken_for_pairs(films):
    for text in (b"film,why\nJaws,scary\n", b"Jaws,\nUp,\n"):
        assert films.recommend(7, exclude=io.BytesIO(text))["writer"].tolist() == ["Big Fish"]
    with pytest.raises(retinue.InputError, match="Name that column writer"):
        films.recommend(7, exclude=io.BytesIO(b"Jaws,scary\nUp,sad\n"))


def test_unknown_candidates(films):
    with pytest.warns(UserWarning, match="1 of the 2 writers in `among`, such as 'Alien'"):
        assert films.recommend(8, among=["Alien", "Up"])["writer"].tolist() == ["Up"]
    with pytest.raises(retinue.InputError, match=r"`among`.*Its writers include"):
        films.recommend(8, among="Alien")
    with pytest.raises(retinue.InputError, match="`exclude_followers` needs"):
        films.recommend(8, exclude_followers=True)


def test_rows_with_a_low_value_are_never_recommended(films):
    assert set(films.recommend(7)["writer"]) == {"Big Fish", "Jaws"}
    assert "Up" not in set(films.recommend(10, unknown="popular")["writer"])
    assert len(films.recommend(7, exclude_seen=False)) == 4


def test_a_stranger_does_not_fail_a_batch(films):
    with pytest.raises(retinue.InputError, match=r"no reader '99'.*`unknown="):
        films.recommend([9, 99])
    assert films.recommend([9, 99, 8], unknown="skip").equals(films.recommend([9, 8]))
    assert films.recommend(99, unknown="skip").empty
    lists = films.recommend([9, "99", 8, 98], 1, unknown="popular", exclude=[(98, "Up")])
    assert lists["reader"].tolist() == [9, 99, 8, 98]
    assert lists["writer"][[1, 3]].tolist() == ["Up", "Big Fish"]
    assert lists["score"][[1, 3]].tolist() == pytest.approx([0.4, 0.2])


def test_newcomers_are_filtered_too(fit):
    follows, among = {"x": ["a1", "a2"], "y": ["nobody"]}, [f"a{n}" for n in range(30)]
    full = fit.recommend(follows=follows, n=120, unknown="popular")
    actual = fit.recommend(
        follows=follows, n=40, unknown="popular", among=among, exclude={"x": "a3"}
    )
    kept = full["writer"].isin(among) & ~pairs_in(full).isin([("x", "a3")])
    assert actual.equals(first(full[kept], 40))
    assert set(fit.recommend(follows=follows, unknown="skip")["reader"]) == {"x"}


@pytest.mark.parametrize("narrowing", [1, 1000])
def test_pairs_score_as_in_lists(fit, monkeypatch, narrowing):
    monkeypatch.setattr(scoring, "_WORTH_NARROWING", narrowing)
    full = fit.recommend(n=120, exclude_seen=False).drop(columns="rank")
    asked = full.sample(90, replace=True, random_state=0).reset_index(drop=True)
    assert fit.score(asked[["reader", "writer"]]).equals(asked)


def test_pairs_with_unknown_ids(films):
    pairs = [(99, "Up"), (8, "Up"), (8, "Alien")]
    with pytest.warns(UserWarning, match="2 of the 3 pairs"):
        assert films.score(pairs)["score"].isna().tolist() == [True, False, True]
    assert films.score(pairs, unknown="skip").equals(films.score(pairs[1:2]))
    assert films.score(pairs, unknown="popular")["score"][[0, 2]].tolist() == pytest.approx(
        [0.4, 0]
    )
    with pytest.raises(retinue.InputError, match="no reader '99'"):
        films.score(pairs, unknown="error")


def test_there_is_a_score_for_every_row(films):
    assert films.score([]).shape == (0, 3)
    with pytest.raises(retinue.InputError, match="line 3: a pair lacks an id"):
        films.score(io.BytesIO(b"user,film\n8,Up\n9,\n7,Jaws\n"))


def test_factors_multiply_to_the_topics_scores(fit):
    full = fit.ranked(reasons=False).recommend(n=120, exclude_seen=False)
    for rank in (None, 30):  # no fewer than the topics of all draws
        readers, writers, reader_ids, writer_ids = fit.factors(rank)
        product = readers @ writers.T
        table = full.pivot_table("score", "reader", "writer").loc[reader_ids, writer_ids]
        np.testing.assert_allclose(product if rank else product.toarray(), table, atol=1e-6)


def test_the_commands(fit, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit.save("a.fit")
    (tmp_path / "among.txt").write_text("a50\na60\na70\n")
    (tmp_path / "pairs.csv").write_text("a1,a60\nzed,a50\n")
    flags = "--among", "among.txt", "--exclude", "pairs.csv", "--unknown", "popular"
    _, out, _ = command("recommend", "a.fit", "a1", "zed", *flags)
    listed = set(pairs_in(pd.read_csv(io.StringIO(out))))
    assert listed == {("a1", "a50"), ("a1", "a70"), ("zed", "a60"), ("zed", "a70")}
    assert command("score", "a.fit", "pairs.csv", "-o", "scores.csv")[0] == 0
    expected = [fit.score([("a1", "a60")])["score"][0], np.nan]
    np.testing.assert_allclose(pd.read_csv("scores.csv")["score"], expected, rtol=1e-6)
    assert command("factors", "a.fit", "--rank", 2)[1].count("\n") == 1 + 2 * 2 * 120
    assert "also an input" in command("recommend", "a.fit", "a1", *flags, "-o", "pairs.csv")[2]
