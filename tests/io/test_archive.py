"""The container of a saved fit."""

import io
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

import retinue
from retinue.io.archive import read_archive

FIXTURES = Path(__file__).parents[1] / "fixtures"
GRAPH = FIXTURES / "graph-polya-w.fit"


def repacked(path, changes, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(GRAPH) as old, zipfile.ZipFile(path, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, changes.get(name, old.read(name)))
    return path


def claiming(shape, dtype="<i8", data=b""):
    file = io.BytesIO()
    header = {"shape": shape, "descr": dtype, "fortran_order": False}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue() + data


def assert_refused_in_little_memory(path):
    load = retinue.load  # its imports are not what is measured
    tracemalloc.start()
    try:
        with pytest.raises(retinue.InputError, match="damaged"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "content",
    [
        claiming((2 * 10**9, 2)),
        claiming((10**18,)),
        claiming((2 * 10**9, 0)),
        claiming((2 * 10**9,), "|V0"),
        claiming((-1, -2), data=bytes(16)),
        claiming((1, 2), data=bytes(17)),
    ],
    ids=["large", "vast", "empty axis", "empty type", "negative", "too long"],
)
def test_a_shape_must_agree_with_its_bytes(content, tmp_path):
    assert_refused_in_little_memory(repacked(tmp_path / "a.fit", {"watched.npy": content}))


@pytest.mark.parametrize("name", ["fit.json", "watched.npy"])
@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
@pytest.mark.parametrize("admitted", [True, False])
def test_a_small_file_cannot_unpack_to_a_large_one(name, compression, admitted, tmp_path):
    large = claiming((2**19, 2), data=bytes(2**23))
    path = repacked(tmp_path / "a.fit", {name: large}, compression)
    if not admitted:
        sizes = (size.to_bytes(4, "little") for size in (len(large), 200))
        path.write_bytes(path.read_bytes().replace(*sizes))
    assert_refused_in_little_memory(path)


def test_a_fit_that_was_compressed_still_opens(tmp_path):
    compressed = retinue.load(repacked(tmp_path / "a.fit", {}, zipfile.ZIP_DEFLATED))
    assert compressed.recommend().equals(retinue.load(GRAPH).recommend())


def test_running_out_of_memory_is_not_called_damage():
    with pytest.raises(MemoryError), read_archive(GRAPH):
        raise MemoryError
