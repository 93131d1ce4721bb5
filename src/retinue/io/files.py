"""From a path or a stream to its bytes, and from bytes to text."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from retinue.errors import InputError
from retinue.machine.spill import needing_room

_COMPRESSED: dict[bytes, Callable[[bytes], bytes]] = {
    rb"\x1f\x8b": gzip.decompress,
    rb"BZh\d1AY&SY": bz2.decompress,
    rb"\xfd7zXZ": lzma.decompress,
}
_BINARY = {
    "parquet": rb"PAR1\x15",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "matrix": rb"%%MatrixMarket",
}
# Formats that would pass for a table, and give nonsense.
_UNSUPPORTED = {
    "Pajek": rb"(?i)\*(vertices|network)\s",
    "LDA-C": rb"\d+( +\d+:\d+){2,} *$|1 \d+:\d+ *$",
    "GML": rb'graph\s*\[|Creator "',
    "DOT": rb"(strict )?(di)?graph\b[^\n,\t]*\{",
    "GDF": rb"nodedef>",
    "XML or HTML": rb"(?i)<(\?xml|!doctype|html|graphml|gexf)\b",
    "JSON": rb'\[\s*[\[{]|\{\s*"',
    "a Git LFS pointer": rb"version https://git-lfs",
}


def is_file(source: Any) -> bool:
    """Return whether ``source`` is a path or a stream, rather than data."""
    return isinstance(source, str | os.PathLike) or hasattr(type(source), "read")


class File:
    """The content of a path, a stream or standard input (``-``), unpacked.

    Attributes
    ----------
    name
        What to call it in messages.
    kind
        ``parquet``, ``excel``, ``matrix`` or ``text``, going by the content alone.
    encoding
        The encoding that text came in.
    """

    def __init__(self, source: Any, encoding: str | None) -> None:
        if isinstance(source, str) and source == "-":
            self.name, source = "standard input", sys.stdin.buffer
        elif hasattr(source, "read"):
            self.name = str(getattr(source, "name", "a stream"))
        else:
            self.name = os.fspath(source)
        try:
            data = (
                source.read() if hasattr(source, "read") else Path(source).expanduser().read_bytes()
            )
            if isinstance(data, str):
                data, encoding = data.encode(), "utf-8"
            for mark, decompress in _COMPRESSED.items():
                if re.match(mark, data):
                    data = decompress(data)
        except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
            reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
            raise InputError(f"Cannot read {self.name}: {reason}.") from error
        self.data = data
        self._copy: IO[bytes] | None = None
        self.kind = next((kind for kind, mark in _BINARY.items() if re.match(mark, data)), "text")
        self.encoding: str | None = None
        del data  # so that no more than two copies of a large file exist at once
        if self.kind == "text":
            self.encoding = "utf-8"
            if encoding or not self.data.isascii():  # which is UTF-8 already
                self._decode(encoding)
            self._even_out_lines()

    @cached_property
    def data(self) -> bytes:
        """The content. Text is held as UTF-8 with ``\\n`` after every line."""
        return self.open().read()  # only after `spill`

    def open(self) -> IO[bytes]:
        """Return the content as a stream, which is good until the next is opened."""
        if self._copy is None:
            return io.BytesIO(self.data)
        self._copy.seek(0)
        return self._copy

    def spill(self) -> None:
        """Move the content to a temporary file, which `open` reads without loading it."""
        if self._copy is None:
            with needing_room():
                copy = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, copy.close)
                copy.write(self.data)
                copy.flush()
            self._copy = copy
        vars(self).pop("data", None)

    def refuse_unsupported(self) -> None:
        """Raise if the text is in a known format that holds no table."""
        start = next(re.finditer(rb"(?:[%#].*\n|\s)*+", self.data)).end()
        for name, mark in _UNSUPPORTED.items():
            if re.compile(mark, re.MULTILINE).match(self.data, start):
                raise InputError(
                    f"{self.name}, line {self.line_at(start)}: this looks like {name}, which is "
                    "not supported. Save it as a table, such as CSV with one edge a row. "
                    "If it is one already, pass --format table."
                )

    def line_at(self, position: int) -> int:
        """Return the number of the line that holds a byte."""
        return self.data.count(b"\n", 0, position) + 1

    def _decode(self, encoding: str | None) -> None:
        remedy = "Name its encoding with --encoding, such as utf-16-le or shift_jis."
        if encoding is None:
            from bs4.dammit import UnicodeDammit

            decoded = UnicodeDammit(self.data, user_encodings=["utf-8", "windows-1252"])
            text, self.encoding = decoded.unicode_markup, decoded.original_encoding
            if text is None or decoded.contains_replacement_characters:
                raise InputError(f"{self.name} is not text in a usual encoding. {remedy}")
            del decoded
        else:
            try:
                text, self.encoding = self.data.decode(encoding), encoding
            except (LookupError, UnicodeError) as error:
                raise InputError(f"Cannot decode {self.name}: {error}. {remedy}") from error
        del self.data
        self.data = text.removeprefix("\ufeff").encode()

    def _even_out_lines(self) -> None:
        if b"\r" in self.data:
            self.data = self.data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not self.data.endswith(b"\n"):
            self.data += b"\n"
        if (zero := self.data.find(b"\0")) >= 0:
            raise InputError(
                f"{self.name}, line {self.line_at(zero)}: a zero byte, so this is not plain text. "
                "If it is UTF-16, pass --encoding utf-16-le."
            )
