"""The first stage of reading: from a path or a stream to its content, unpacked and decoded."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from retinue.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_LINE = 2**24  # bytes
# Packed content may grow to this many bytes, and by this factor. Real tables grow 3 to 20 times.
UNPACKED_BYTES, UNPACKED_FACTOR = 2**27, 100
TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".rst")

_COMPRESSED: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.open,
}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)
_DAMAGE += (zstd.ZstdError, tarfile.TarError, zipfile.BadZipFile)  # type: ignore[assignment]
_BINARY = {"parquet": rb"PAR1\x15", "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0"}
_TABLE_NAME = r"(?i)(.*/)?part[-.]r?-?\d.*|.*\.(csv|tsv|parquet|jsonl?|ndjson)(\.\w{2,3})?"


def is_file(source: Any) -> bool:
    """Return whether ``source`` is a path or a stream, rather than data."""
    return isinstance(source, str | os.PathLike | File) or hasattr(type(source), "read")


class File:
    """The content of a path, a stream or standard input (``-``).

    Parameters
    ----------
    source
        What to read. It may be compressed, and it may be a folder or an archive of files.
    encoding, fallback
        The encoding of text, and the one to assume if none is given and the text is not UTF-8.

    Attributes
    ----------
    name
        What to call it in messages.
    parts
        The content of each file, by its path in the folder. Text is UTF-8, with ``\\n`` after
        every line. A single file has the path ``""``.
    kind
        ``parquet``, ``excel`` or ``text``, going by the content, or ``texts`` for a folder of
        text files that are not named as tables.
    encoding, other_files
        The encoding that text came in, and how many of a folder's files were left out.
    """

    def __init__(self, source: Any, encoding: str | None, fallback: str | None = None) -> None:
        if isinstance(source, str) and source == "-":
            self.name, source = "standard input", sys.stdin.buffer
        elif hasattr(source, "read"):
            self.name = str(getattr(source, "name", "a stream"))
        else:
            self.name, source = os.fspath(source), Path(source).expanduser()
        self.kind, self.other_files = "text", 0
        self.encoding: str | None = None
        try:
            if isinstance(source, Path) and source.is_dir():
                files = (path for path in source.rglob("*") if path.is_file())
                names = self._choose([path.relative_to(source).as_posix() for path in files])
                packed = {name: (source / name).read_bytes() for name in names}
            else:
                packed = {"": source.read_bytes() if isinstance(source, Path) else source.read()}
                if isinstance(packed[""], str):
                    packed[""], encoding = packed[""].encode(), "utf-8"
            self.parts = dict(_Unpacker(self).unpack(packed))
        except InputError:
            raise
        except _DAMAGE as error:
            reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
            raise InputError(f"Cannot read {self.name}: {reason}.") from error
        for name in self.parts:
            kinds = [kind for kind, mark in _BINARY.items() if re.match(mark, self.parts[name])]
            if kinds and self.kind != "texts":
                self.kind = kinds[0]
            else:
                self._decode(name, encoding, fallback)

    def _choose(self, names: list[str]) -> list[str]:
        """Return the files of a folder to read: its texts, or else the parts of its one table."""
        names = sorted(name for name in names if not re.search(r"(^|/)(\.[^/]|__MACOSX)", name))
        main = [n for n in names if not re.search(r"(?i)(^|/)(_[^/]*$|readme|licen[cs]e)", n)]
        tables = [name for name in main if re.fullmatch(_TABLE_NAME, name)]
        texts = [name for name in names if PurePosixPath(name).suffix.lower() in TEXT_SUFFIXES]
        if set(texts).intersection(main) - set(tables) or (texts and not main):
            self.kind, chosen = "texts", [name for name in texts if name not in tables]
        else:
            chosen = tables or main
            # The parts of one table have names that differ in nothing but their numbers.
            stems = {re.sub(r"[-\da-f]*\d[-\da-f]*", "", PurePosixPath(n).name) for n in chosen}
            if len(stems) != 1:
                raise InputError(
                    f"{self.name} holds neither text files nor the parts of one table, but "
                    f"{', '.join(chosen[:5]) or 'nothing'}. Give the path of one unpacked file."
                )
        self.other_files = len(names) - len(chosen)
        return chosen

    def _decode(self, part: str, encoding: str | None, fallback: str | None) -> None:
        data, where = self.parts[part], f"{self.name}/{part}" if part else self.name
        self.parts[part] = b""  # so that no more than two copies of a large file exist at once
        if encoding is None and data.startswith((b"\xff\xfe", b"\xfe\xff")):
            encoding = "utf-16"
        elif encoding is None and (b"\0" in data[:99] or not _is_utf8(data)):
            encoding = "windows-1252" if fallback in (None, "utf-8") else fallback
        try:
            data = data.decode(encoding).encode() if encoding else data
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"Cannot decode {where}: {error}. Give its `encoding`, such as shift_jis."
            ) from error
        self.encoding = encoding or self.encoding or "utf-8"
        data = data.removeprefix("\ufeff".encode())
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not data.endswith(b"\n"):
            data += b"\n"
        if (at := data.find(b"\0")) >= 0:
            raise InputError(
                f"{where}, line {line_at(data, at)}: a zero byte, so this is not plain text. "
                'If it is UTF-16, pass `encoding="utf-16-le"`.'
            )
        at = 0
        while end := data.rfind(b"\n", at, at + MAX_LINE) + 1:
            at = end
        if at < len(data):
            raise InputError(
                f"{where}, line {line_at(data, at)}: a line may hold at most {MAX_LINE:,} bytes."
            )
        self.parts[part] = data


def line_at(data: bytes, position: int) -> int:
    """Return the number of the line that holds a byte."""
    return data.count(b"\n", 0, position) + 1


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeError:
        return False


class _Unpacker:
    """Opens compressed files and archives, and stops as soon as they have grown too much."""

    def __init__(self, file: File) -> None:
        self._file, self._room = file, UNPACKED_BYTES

    def unpack(self, files: dict[str, bytes], depth: int = 0) -> Iterator[tuple[str, bytes]]:
        """Yield the name and content of each file, or of those inside it. Empties ``files``."""
        for name in list(files):
            data = files.pop(name)
            inner = self._open(name, data, earns_room=not depth) if depth < 4 else None
            yield from [(name, data)] if inner is None else self.unpack(inner, depth + 1)

    def _open(self, name: str, data: bytes, earns_room: bool) -> dict[str, bytes] | None:
        packed = io.BytesIO(data)

        def read(stream: Any) -> bytes:
            content, position = io.BytesIO(), packed.tell()
            while piece := stream.read(2**20):
                used, position = abs(packed.tell() - position), packed.tell()
                self._take(len(piece) - UNPACKED_FACTOR * min(used, len(piece)) * earns_room)
                content.write(piece)
            return content.getvalue()

        for mark, opener in _COMPRESSED.items():
            if re.match(mark, data):
                return {name: read(opener(packed))}
        if data[257:263] in (b"ustar\0", b"ustar "):
            with tarfile.open(fileobj=packed) as tar:
                members = {os.path.normpath(m.name): m for m in tar if m.isfile()}
                self._room += len(data)  # its members are stored, and so were counted already
                return {n: read(tar.extractfile(members[n])) for n in self._members(list(members))}
        if data.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(packed)
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            names = [entry.filename for entry in entries]
            if not {"[Content_Types].xml", "mimetype"} & set(names):
                return {name: read(archive.open(name)) for name in self._members(names)}
            # A workbook, which its own library unpacks.
            self._take(sum(entry.file_size for entry in entries) - UNPACKED_FACTOR * len(data))
        return None

    def _members(self, names: list[str]) -> list[str]:
        chosen = self._file._choose(names)
        if len(chosen) == 1:  # an archive of one file stands for that file
            self._file.kind = "text"
        return chosen

    def _take(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise InputError(
                f"{self._file.name} unpacks to more than {UNPACKED_FACTOR} times its size, and "
                f"more than {UNPACKED_BYTES >> 20} MiB. If that is right, unpack it yourself."
            )
