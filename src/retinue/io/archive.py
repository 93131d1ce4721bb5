"""The container of a saved fit: a ZIP file of one JSON header and NumPy arrays, with no pickle."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from retinue.errors import InputError
from retinue.io.atomic import FilePath as FilePath
from retinue.io.atomic import atomic_write
from retinue.machine.spill import release

VERSION = 1
Arrays = Mapping[str, Any]
_HEADER = "fit.json"


def write_archive(path: FilePath, kind: str, header: Mapping[str, Any], arrays: Arrays) -> None:
    """Write a fit of some ``kind``. An earlier file is replaced only once this one is whole."""
    header = {"format": "retinue", "version": VERSION, "kind": kind, **header}
    with atomic_write(path, "fit") as file, zipfile.ZipFile(file, "w") as archive:
        # ZipInfo's fixed date makes equal fits equal files.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1, default=_plain))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
            release()


@contextmanager
def read_archive(path: FilePath) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield a file's header and arrays. Whatever fails to add up in the block means damage."""
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["format"] != "retinue":
                raise ValueError("it has another format")
            if header["version"] > VERSION:
                raise InputError(
                    f"{path} has format version {header['version']}, and this retinue reads up to "
                    f"{VERSION}. Upgrade retinue."
                )
            arrays = {}
            for name in set(archive.namelist()) - {_HEADER}:
                with archive.open(name) as member:
                    array = np.lib.format.read_array(member, allow_pickle=False)
                    if member.read(1):  # reaching the end is what checks the CRC
                        raise ValueError(f"{name} is too long")
                array.flags.writeable = False
                arrays[name.removesuffix(".npy")] = array
        yield header, arrays
    except InputError:
        raise
    except Exception as error:  # a flipped bit can surface as nearly any kind of error
        raise InputError(
            f"{path} is damaged, cut short or not a retinue fit ({error}). "
            "Restore it from a copy, or make it again with `retinue fit`."
        ) from error


def remove_checkpoint(checkpoint: FilePath, fit: FilePath) -> bool:
    """Delete a checkpoint if the saved ``fit`` is the same run, finished. Return whether it was."""
    try:
        if same := _run_in(checkpoint) == _run_in(fit):
            Path(checkpoint).expanduser().unlink()
    except (OSError, KeyError, ValueError, zipfile.BadZipFile):  # one of them holds no whole run
        return False
    return same


def _run_in(path: FilePath) -> list[Any]:
    """Return what tells one run of a sampler from another, however far each has got."""
    with zipfile.ZipFile(Path(path).expanduser()) as archive:
        header = json.loads(archive.read(_HEADER))
        # A sampled fit of documents keeps its run under the name "gibbs".
        checksums = {entry.filename.removeprefix("gibbs/"): entry.CRC for entry in archive.filelist}
    run = header.get("gibbs", header)
    choices = [run[name] for name in ("model", "settings", "num_topics", "seed")]
    edges = [checksums[f"graph/{name}.npy"] for name in ("follows", "writer", "readers", "writers")]
    return [*choices, len(run["chains"]), *edges]


def under(prefix: str, arrays: Arrays) -> dict[str, Any]:
    """Return the arrays in the folder ``prefix``, by their names within it."""
    folder = f"{prefix}/"
    return {n.removeprefix(folder): arrays[n] for n in sorted(arrays) if n.startswith(folder)}


def inside(prefix: str, arrays: Arrays) -> dict[str, Any]:
    """Return the arrays, named as in the folder ``prefix``."""
    return {f"{prefix}/{name}": array for name, array in sorted(arrays.items())}


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else repr(value)
