"""A graph written in any form, with shuffled and spare columns, comes back equal or is refused."""

import csv
import gzip
import io
import random

import pandas as pd
import polars as pl
import pytest
from edge_files import stream
from test_reading_meaning import parquet, zipped

from retinue import InputError, read_edges
from retinue.io.files import zstd

IDS = [
    lambda n: str(n),
    lambda n: str(10**17 + 7919 * n),
    lambda n: f"{n:04}",
    lambda n: f"user_{n}",
    lambda n: f"Zoë {chr(97 + n % 26)}{chr(97 + n // 26)}",
    lambda n: f'Lee, "{n}"',
    lambda n: f"https://a.org/{n}",
]
KNOWN = [
    *(("user_id", "item_id"), ("Source", "Target"), ("follower", "followee")),
    *(("followed_by", "user"), (":START_ID", ":END_ID"), ("citing", "cited")),
]
SPARE = {
    "timestamp": lambda rng, row: 1_700_000_000 + rng.randrange(10**6),
    "date": lambda rng, row: f"2024-03-{rng.randrange(10, 29)}",
    "weight": lambda rng, row: rng.randrange(1, 500) / 4,
    "rating": lambda rng, row: rng.randrange(1, 6),
    "rkey": lambda rng, row: f"k{row}",
    "id": lambda rng, row: row,
    "channel": lambda rng, row: rng.choice(["web", "app", "shop"]),
    "store": lambda rng, row: rng.randrange(100, 140),
    "kind": lambda rng, row: "follow",
}


def as_text(rng, frame, header):
    options = {"sep": rng.choice(",;\t|"), "lineterminator": rng.choice(["\n", "\r\n"])}
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text = frame.to_csv(
        index=header and rng.random() < 0.3, header=header, quoting=quoting, **options
    )
    data = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    pack = rng.choice([bytes, gzip.compress, zstd.compress, lambda data: zipped({"e.csv": data})])
    return stream(pack(data))


def as_workbook(frame):
    pl.DataFrame(frame.to_dict("list")).write_excel(content := io.BytesIO())
    return stream(content.getvalue())


def written(rng):
    """Return some edges, a source that holds them, and whether it names their columns."""
    spell = rng.choice(IDS)
    draws = {(rng.randrange(15), rng.randrange(40)) for _ in range(rng.randrange(40, 90))}
    edges = [(spell(reader), spell(writer)) for reader, writer in sorted(draws)]
    if rng.random() < 0.5:
        rng.shuffle(edges)
    naming = rng.choice(["known", "known", "strange", "none"])
    ends = rng.choice(KNOWN) if naming == "known" else ("hero", "rival")
    frame = pd.DataFrame(edges, columns=ends)
    # With no header, nothing could tell other whole numbers from ids that are numbers too.
    spare = [name for name in SPARE if naming != "none" or name != "store"]
    for name in rng.sample(spare, rng.randrange(4)):
        frame[name] = [SPARE[name](rng, row) for row in range(len(frame))]
    order = rng.sample(list(frame), frame.shape[1])
    if naming != "known":  # only their order then says which end is which
        first, second = sorted(map(order.index, ends))
        order[first], order[second] = ends
    frame = frame[order]
    forms = [lambda: as_text(rng, frame, naming != "none")] * 4
    if naming == "none":
        forms.append(lambda: list(frame.itertuples(index=False, name=None)))
    else:
        forms += [
            lambda: frame,
            lambda: pl.DataFrame(frame.to_dict("list")),
            lambda: stream(parquet(frame.to_dict("list"))),
            lambda: stream(frame.to_json(orient="records", lines=True)),
            lambda: as_workbook(frame),
        ]
    return edges, rng.choice(forms)(), naming == "known"


@pytest.mark.parametrize("seed", range(4))
def test_a_graph_comes_back_equal_or_is_refused(seed):
    rng = random.Random(seed)
    for _ in range(60):
        edges, source, named = written(rng)
        try:
            graph = read_edges(source)
        except InputError:
            if named:  # then there is nothing to ask
                raise
            continue
        assert graph == read_edges(edges, format="table"), graph.reading
