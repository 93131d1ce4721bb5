"""The container of a saved fit: a ZIP file of one JSON header and NumPy arrays, with no pickle."""

from __future__ import annotations

import json
import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.lib import format as npy

from retinue.arrays import AnyArray
from retinue.errors import InputError
from retinue.io.atomic import FilePath as FilePath
from retinue.io.atomic import as_path, atomic_write
from retinue.machine.spill import release

VERSION = 2  # version 1 lacks some optional members, and opens as it is
Arrays = Mapping[str, Any]
_HEADER = "fit.json"
_MAX_EXPANSION = 20  # fits are written uncompressed, but someone may have compressed one since


def write_archive(path: FilePath, kind: str, header: Mapping[str, Any], arrays: Arrays) -> None:
    """Write a fit of some ``kind``. An earlier file is replaced only once this one is whole."""
    header = {"format": "retinue", "version": VERSION, "kind": kind, **header}
    with atomic_write(path, "fit") as file, zipfile.ZipFile(file, "w") as archive:
        # ZipInfo's fixed date makes equal fits equal files.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1, default=_plain))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array), allow_pickle=False)
            release()


@contextmanager
def read_archive(path: FilePath) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield a file's header and arrays. An error in the ``with`` block is reported as damage.

    No size that the file claims is believed until it is checked against the file's own.
    """
    try:
        file = as_path(path).open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            header = _read_header(archive)
            if header["version"] > VERSION:
                raise InputError(
                    f"{path} has format version {header['version']}, and this retinue reads up to "
                    f"{VERSION}. Upgrade retinue."
                )
            arrays = {
                entry.filename.removesuffix(".npy"): _read_array(archive, entry)
                for entry in archive.filelist
                if entry.filename != _HEADER
            }
        yield header, arrays
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a flipped bit can surface as nearly any kind of error
        raise InputError(
            f"{path} is damaged, cut short or not a retinue fit ({error}). "
            "Restore it from a copy, or fit it again."
        ) from error


def _read_header(archive: zipfile.ZipFile) -> dict[str, Any]:
    """Return the header, having checked that the whole archive unpacks to a plausible size."""
    assert archive.fp is not None
    packed = archive.fp.seek(0, os.SEEK_END)
    unpacked = sum(entry.file_size for entry in archive.filelist)
    if unpacked > _MAX_EXPANSION * packed:
        raise ValueError(f"its {packed:,} bytes claim to hold {unpacked:,}")
    # zipfile can bound what one read unpacks for these two methods only.
    if {e.compress_type for e in archive.filelist} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it is compressed in an unusual way")
    with archive.open(entry := archive.getinfo(_HEADER)) as member:
        header = json.loads(member.read(entry.file_size))
    if header["format"] != "retinue":
        raise ValueError("it has another format")
    return header


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> AnyArray:
    """Return one array, read-only, having checked that its shape agrees with its bytes."""
    with archive.open(entry) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)  # later versions are for records
        # Reading the entry to its very end is also what makes zipfile check the CRC.
        exact = member.tell() + math.prod(shape) * dtype.itemsize == entry.file_size
        # An empty array takes no bytes, however long its other axes are.
        if not exact or math.prod(filter(None, shape)) > max(entry.file_size, 2**20):
            raise ValueError(f"{entry.filename} cannot have the shape {shape}")
        member.seek(0)
        array = npy.read_array(member, allow_pickle=False)
    array.flags.writeable = False
    return array


def under(prefix: str, arrays: Arrays) -> dict[str, Any]:
    """Return the arrays in the folder ``prefix``, by their names within it."""
    folder = f"{prefix}/"
    return {n.removeprefix(folder): arrays[n] for n in sorted(arrays) if n.startswith(folder)}


def inside(prefix: str, arrays: Arrays) -> dict[str, Any]:
    """Return the arrays, named as in the folder ``prefix``."""
    return {f"{prefix}/{name}": array for name, array in sorted(arrays.items())}


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else repr(value)
