"""Display names in every table, and every table in every format."""

import networkx as nx
import pandas as pd
import polars as pl
import pytest

import retinue


@pytest.fixture(scope="module")
def films(planted):
    """A fit in which reader 7 is not writer 7."""
    fit = retinue.fit(planted.graph, num_topics=5, num_chains=2, num_sweeps=10)
    assert not fit.exclusions.same_accounts
    return fit


def called(ids, word):
    return {id: f"{word} {id}" for id in ids}


def test_names_follow_their_ids_and_an_unnamed_id_stands_for_itself(films):
    plain, names = films.recommend([1, 2]), called(films.graph.writers, "film")
    del names[first := plain["writer"][0]]
    table = films.named(plain, names)
    assert list(table) == ["reader", "rank", "writer", "writer_name", "score"]
    assert table["writer_name"].tolist() == [str(first)] + [
        names.get(id, str(id)) for id in plain["writer"][1:]
    ]
    pd.testing.assert_frame_equal(table.drop(columns="writer_name"), plain)


def test_a_name_goes_to_one_side_if_user_7_is_not_film_7(films):
    users, titles = called(films.graph.readers, "user"), called(films.graph.writers, "film")
    assert films.clusters(names=users)["name"][7] == "user 7"
    assert films.memberships("writers", 7, names=titles)["name"][0] == "film 7"
    assert "writer_name" not in films.named(films.recommend(7), users)
    by_header = pd.DataFrame({"movieId": [7], "title": ["Seven"]})
    for of_films in (titles, by_header):
        with pytest.warns(UserWarning, match="those of writers"):
            assert "name" not in films.clusters(names=of_films)
    assert (
        films.named(films.recommend(7), pd.Series({7: "Ann"}).rename_axis("user")).iloc[0, 1]
        == "Ann"
    )


def test_accounts_have_their_name_on_both_sides():
    fit = retinue.fit([("ann", "bob"), ("bob", "cy"), ("cy", "ann")], num_topics=1, num_sweeps=2)
    table = fit.named(fit.recommend("ann"), {"ann": "Ann Lee", "cy": "Cy Young"})
    assert table[["reader_name", "writer_name"]].iloc[0].tolist() == ["Ann Lee", "Cy Young"]


@pytest.mark.parametrize(
    "words",
    [
        ["topics"],
        ["memberships", 3, "--side", "writers"],
        ["recommend", 3],
        ["similar", 3],
    ],
    ids=lambda words: words[0],
)
def test_commands_write_one_named_table_in_every_format(words, films, command, tmp_path):
    films.save(fit := tmp_path / "films.fit")
    titles = pd.Series(called(films.graph.writers, "=film"), name="title").rename_axis("movieId")
    titles.to_csv(names := tmp_path / "names.csv")
    paths = [tmp_path / f"out.{suffix}" for suffix in ("csv", "json", "parquet")]
    for path in paths:
        assert command(words[0], fit, *words[1:], "--names", names, "-o", path)[0] == 0
    csv, json, parquet = pl.read_csv(paths[0]), pl.read_json(paths[1]), pl.read_parquet(paths[2])
    assert json.columns == parquet.columns == csv.columns
    at = next(at for at, column in enumerate(csv.columns) if column.endswith("name"))
    expected = [f"=film {id}" for id in parquet[:, at - 1]]
    assert json[:, at].to_list() == parquet[:, at].to_list() == expected
    assert csv[:, at].to_list() == [f"'{name}" for name in expected]  # not a formula
    assert command(words[0], fit, *words[1:], "--names", names, "-o", names)[0] == 2


def test_export_and_gephi_take_names(films, tmp_path):
    titles = called(films.graph.writers, "film")
    paths = films.export(tmp_path, format="parquet", names=titles)
    tables = {path.name: pl.read_parquet(path) for path in paths}
    assert "writer_name" in tables["topics.parquet"]
    assert "name" not in tables["memberships.parquet"]
    films.to_gephi(path := tmp_path / "films.gexf", names=titles)
    labels = nx.read_gexf(path).nodes(data="label")
    assert (labels["writer 7"], labels["reader 7"]) == ("film 7", "reader 7")
