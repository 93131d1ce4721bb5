"""Times, values and seen pairs: reading them, and keeping them through a split and a file."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import retinue
from retinue import Graph, InputError, read_edges
from retinue.predict.validating import validation_split

ROWS = st.lists(
    st.tuples(st.integers(0, 4), st.integers(10, 19), st.integers(-1, 5), st.integers(0, 12)),
    min_size=6,
    max_size=40,
)


def read(rows, **options):
    return read_edges(pd.DataFrame(rows, columns=["user", "item", "rating", "time"]), **options)


def rows_in(graph):
    """The graph as a list of (reader, writer, value, time), less the columns that it lacks."""
    if graph is None:
        return []
    ends = graph.to_frame().astype(int).assign(**graph.columns)
    return list(ends.itertuples(index=False, name=None))


def pairs_in(graph):
    return {row[:2] for row in rows_in(graph)}


@given(ROWS)
@settings(max_examples=40)
def test_an_edge_has_its_total_value_and_first_time_and_low_rows_are_seen(rows):
    liked = [row for row in rows if row[2] >= 3]
    assume(liked)
    graph = read(rows, min_value=3)
    by_pair = pd.DataFrame(liked).groupby([0, 1]).agg({2: "sum", 3: "min"}).reset_index()
    assert rows_in(graph) == list(by_pair.itertuples(index=False, name=None))
    assert pairs_in(graph.seen) == {row[:2] for row in rows} - pairs_in(graph)
    kept = read(rows[::-1], min_value=3, keep_repeats=True)
    assert rows_in(kept) == sorted(liked, key=lambda row: (*row[:2], row[3], row[2]))
    saved = Graph.from_arrays(graph.to_arrays())
    assert (rows_in(saved), rows_in(saved.seen)) == (rows_in(graph), rows_in(graph.seen))


@given(ROWS, st.sampled_from(["random", "time", "last"]), st.booleans())
@settings(max_examples=80)
def test_a_split_divides_the_pairs_and_keeps_the_future_out_of_training(rows, by, keep_repeats):
    try:
        graph = read(rows, keep_repeats=keep_repeats)
        train, test = graph.split(0.3, by=by)
    except InputError:
        assume(False)
    assert pairs_in(train) | pairs_in(test) == pairs_in(graph)
    assert not pairs_in(train) & pairs_in(test)
    assert pairs_in(train.seen) | pairs_in(test.seen) == pairs_in(graph.seen)
    past = [(row[0], row[-1]) for row in rows_in(train) + rows_in(train.seen)]
    for reader, *_, time in rows_in(test):
        if by == "time":
            assert all(then < time for _, then in past)
        if by == "last":
            assert all(then <= time for who, then in past if who == reader)
    if by == "random":
        assert test.seen is None
    if by == "last":
        for reader in graph.readers:
            whole, held = (sum(r == reader for r, _ in pairs_in(g)) for g in (graph, test))
            assert held == min(max(round(0.3 * whole), 1), whole - 1)


def test_a_split_by_time_takes_the_share_and_needs_times():
    rows = [(at % 7, at, 1, at) for at in range(100)]
    assert sorted(read(rows).split(0.2, by="time")[1].time) == list(range(80, 100))
    with pytest.raises(InputError, match="`times`"):
        read(rows, times=False).split(by="last")
    with pytest.raises(InputError, match="more times"):
        read([(*row[:3], 5) for row in rows]).split(by="time")


@pytest.mark.parametrize("by", ["time", "last"])
def test_an_undirected_pair_stays_on_one_side(by):
    ties = [(a, b) for a in range(9) for b in range(a)]
    graph = read([(a, b, 1, at * 7 % 36) for at, (a, b) in enumerate(ties)], undirected=True)
    for part in graph.split(0.3, by=by):
        assert pairs_in(part) == {(b, a) for a, b in pairs_in(part)}


NOON = datetime(2024, 1, 13, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("2024-01-13 12:00:00", NOON),
        ("2024-01-13T12:00:00.5Z", NOON + 0.5),
        ("2024-01-13T14:00:00+02:00", NOON),
        ("2024-01-13 12:00:00 UTC", NOON),
        ("2024/1/13", NOON - 43_200),
        ("13.01.2024 12:00", NOON),
        ("1/13/2024 1:00 PM", NOON + 3600),
        (str(int(NOON)), NOON),
    ],
)
def test_times_are_read_as_people_write_them(cell, seconds, tmp_path):
    (path := tmp_path / "log.csv").write_text(f"user,item,rated_at\na,x,{cell}\na,y,\nb,x,{cell}\n")
    np.testing.assert_array_equal(read_edges(path).time, [seconds, np.nan, seconds])


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("01/02/2024", "days or its months"), ("01/02/24", "line 2"), ("soon", "line 2")],
)
def test_doubtful_times_are_an_error_only_if_they_were_asked_for(cell, cause, tmp_path):
    (path := tmp_path / "log.csv").write_text(f"user,item,date\na,x,{cell}\nb,x,2024-03-04\n")
    graph = read_edges(path)
    assert graph.time is None
    assert cause in str(graph.reading)
    with pytest.raises(InputError, match=cause):
        read_edges(path, times="date")


def test_only_a_column_that_plainly_holds_times_is_taken_for_them():
    frame = pd.DataFrame({"user": [1, 2], "item": [3, 4], "year": [1999, 2001]})
    assert read_edges(frame.assign(session_id=[1_600_000_000, 1_600_000_001])).time is None
    assert read_edges(frame, times="year").time.tolist() == [1999, 2001]
    dated = frame.assign(seen_on=pd.to_datetime([NOON, NOON + 1], unit="s", utc=True))
    assert read_edges(dated).time.tolist() == [NOON, NOON + 1]
    unnamed = [(1, 3, 5, 874_724_710), (1, 4, 4, 1_046_454_590)]
    assert read_edges(unnamed).time.tolist() == [874_724_710, 1_046_454_590]


@pytest.mark.parametrize(
    ("by", "suffix"), [("random", "csv"), ("time", "parquet"), ("last", "json")]
)
def test_the_command_writes_the_parts_that_python_gives(by, suffix, command, tmp_path):
    rng = np.random.default_rng(0)
    columns = {"userId": 12, "movieId": 40, "rating": 6, "timestamp": 10**6}
    table = pd.DataFrame({name: rng.integers(size, size=200) for name, size in columns.items()})
    table["timestamp"] = pd.to_datetime(table["timestamp"], unit="s")
    table.drop_duplicates(["userId", "movieId"]).to_csv(source := tmp_path / "r.csv", index=False)
    paths = [tmp_path / f"{name}.{suffix}" for name in ("train", "test")]
    flags = "--by", by, "--share", 0.2, "--min-value", 3, "--train", paths[0], "--test"
    assert command("split", source, *flags, paths[1])[0] == 0
    for path, part in zip(paths, read_edges(source, min_value=3).split(0.2, by=by), strict=True):
        for written in read_edges(path), read_edges(path, values="rating", min_value=3):
            assert (rows_in(written), rows_in(written.seen)) == (rows_in(part), rows_in(part.seen))
            assert written.reading.columns == ("userId", "movieId")
    for clash in (source, paths[0]):
        assert command("split", source, *flags, clash)[0] == 2


def test_auto_validates_by_time_where_it_can(planted):
    edges = planted.graph.to_frame()
    steady = edges.assign(time=np.random.default_rng(0).permutation(len(edges)))
    split = validation_split(graph := read_edges(steady), 0)
    assert split.how == "the latest"
    assert split.train == graph.split(0.1, by="time")[0]
    one_visit_each = edges.assign(time=np.arange(len(edges)))
    assert validation_split(read_edges(one_visit_each), 0).how == "each reader's last"
    assert validation_split(planted.graph, 0).train == planted.graph.split(0.1)[0]
    train, test = planted.graph.split(0.2)
    assert validation_split(train, 0, test).train is train
    with pytest.raises(retinue.InputError, match="`validation` needs"):
        validation_split(planted.graph, 0, test)
