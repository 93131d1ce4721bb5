"""Input that would exhaust the memory, or hang, is refused."""

import gzip
import subprocess
import sys
import tracemalloc

import pytest
from edge_files import read, stream
from scipy import sparse
from test_reading_meaning import tarred, zipped

from retinue import InputError, read_documents, read_edges
from retinue.io import files

MARKET = "%%MatrixMarket matrix coordinate integer general\n"


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        files.zstd.compress,
        lambda data: gzip.compress(gzip.compress(data)),
        lambda data: zipped({"edges.csv": data}),
        lambda data: tarred({"edges.csv": data}),
        lambda data: zipped({f"part-{n}": gzip.compress(data[: 2**19]) for n in range(64)}),
        lambda data: zipped({"[Content_Types].xml": b"", "xl/sheet.xml": data}),
    ],
    ids=["gzip", "zstd", "twice", "zip", "tar", "many", "workbook"],
)
def test_a_bomb_is_refused_before_it_is_unpacked(pack, monkeypatch):
    monkeypatch.setattr(files, "UNPACKED_BYTES", 2**20)
    bomb = stream(pack(b"1,2\n" * 2**23))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="unpacks to more than 100 times"):
            read_edges(bomb)
        assert tracemalloc.get_traced_memory()[1] < 2**24  # half of what it holds
    finally:
        tracemalloc.stop()


def test_ordinary_compression_earns_its_room(monkeypatch):
    monkeypatch.setattr(files, "UNPACKED_BYTES", 2**10)
    data = "".join(f"{n // 9},{n * n % 997}\n" for n in range(5000)).encode()
    for packed in (gzip.compress(data), zipped({"a.csv": data}), tarred({"a.csv": data})):
        assert read(packed) == read(data)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n" + "x" * 2**24, "line 2: a line may hold at most"),
        ("a," * 2**19, "at most 10,000 columns"),
        ("a" * 2**20, "one column"),
        ('"a' * 2**19, "one column|quotation"),
        (MARKET + "2 2 1\n1 1 2000000000\n", "come to 2,000,000,000"),
    ],
    ids=["long", "wide", "one word", "quotes", "count"],
)
def test_huge_lines_and_counts_are_refused(content, message):
    with pytest.raises(InputError, match=message):
        read_edges(stream(content), keep_repeats=True)


def test_huge_matrices_of_words_are_refused():
    with pytest.raises(InputError, match="empty rows or columns"):
        read_documents(stream(MARKET + "2000000000 2 1\n1 1 1\n"))
    with pytest.raises(InputError, match="tokens come to"):
        read_documents(sparse.csr_array([[2 * 10**9]])).to_graph()


def test_reading_after_a_fork_names_spawn():
    script = """
import multiprocessing, retinue
retinue.read_edges([(1, 2)])
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply_async(retinue.read_edges, ([(1, 2)],)).get(30)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert '"spawn"' in done.stderr.splitlines()[-1]
