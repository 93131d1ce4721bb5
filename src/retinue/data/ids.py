"""The user's own ids, stored compactly and numbered in one canonical order."""

from __future__ import annotations

import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator, Set, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retinue.data.spelling import SPACES, id_text, sort_key
from retinue.errors import InputError
from retinue.machine.forks import require_unforked

if TYPE_CHECKING:
    import polars as pl

# Up to this many look-ups, bisecting beats importing polars and hashing every id.
_FEW = 10_000
_PACKED = 1 << 18  # ids spelt out at a time


@dataclass(frozen=True, eq=False, repr=False)
class Ids:
    """Distinct ids, each known inside the library by its position: its *code*.

    Whole numbers come first, by size, then all other ids by their UTF-8 bytes. So codes depend
    on nothing but the set of ids, and ``7`` and ``"7"`` are the same id.

    Attributes
    ----------
    stored
        The ids as UTF-8, in order, each followed by a zero byte. `packed` gives them as bytes.
    integers
        Whether the ids were given as integers, and so are handed back as integers.
    """

    stored: bytes | memoryview
    integers: bool = False

    @classmethod
    def encode(cls, values: Any) -> tuple[Ids, NDArray[np.int32]]:
        """Return the distinct ids among ``values``, and the code of each value.

        The values are taken as they are, with no trimming or respelling.
        """
        from retinue.data.cells import as_column, as_text
        from retinue.data.coding import factorise

        column = as_column(values)
        if column.has_nulls():
            raise InputError(f"The id at position {column.is_null().arg_max()} is missing.")
        integers = column.dtype.is_integer()
        distinct, codes = factorise(column if integers else as_text(column))
        slices = (distinct.slice(at, _PACKED) for at in range(0, len(distinct), _PACKED))
        packed = b"".join((s.cast(str).str.join("\0").item() + "\0").encode() for s in slices)
        if packed.count(0) != len(distinct):
            value = distinct.filter(distinct.str.contains("\0"))[0]
            raise InputError(f"The id {value!r} holds a zero byte. Remove it.")
        return cls(packed, integers), codes

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, codes: ArrayLike | slice) -> Any:
        """Return the ids of ``codes``: an array of the same shape, or one id for one code."""
        if isinstance(codes, slice):
            codes = np.arange(*codes.indices(len(self)))
        codes = np.asarray(codes)
        if codes.dtype == bool:
            codes = np.flatnonzero(codes)
        # -1 stands for an unknown id, so it must not wrap round to the last one.
        if codes.size and not 0 <= codes.min() <= codes.max() < len(self):
            raise IndexError(f"Codes must be from 0 to {len(self) - 1}.")
        if codes.size > len(self):  # spelling every id is then quicker than sorting the codes
            distinct, inverse = np.arange(len(self)), codes.astype(np.int64, copy=False)
        else:
            distinct, inverse = np.unique(codes.astype(np.int64), return_inverse=True)
        spans = zip(
            self._starts[distinct].tolist(), self._starts[distinct + 1].tolist(), strict=True
        )
        convert = int if self.integers else bytes.decode
        ids = np.array([convert(self.packed[start : end - 1]) for start, end in spans], object)
        if self.integers and -(2**63) <= ids.min(initial=0) <= ids.max(initial=0) < 2**63:
            ids = ids.astype(np.int64)
        return ids[inverse.reshape(codes.shape)] if codes.ndim else ids.item()

    def __iter__(self) -> Iterator[Any]:
        yield from self[:].tolist()

    def __contains__(self, value: object) -> bool:
        return self._find_one(value) >= 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ids) and self.packed == other.packed

    def __hash__(self) -> int:
        return hash(self.packed)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ids, (bytes(self.stored), self.integers)  # a view of a file cannot be pickled

    def __repr__(self) -> str:
        shown = [repr(value) for value in self[:5].tolist()] + ["..."] * (len(self) > 5)
        return f"Ids({len(self):,}: {', '.join(shown)})"

    def find(self, values: Any) -> NDArray[np.int32]:
        """Return the code of each id in ``values``, or -1 for an id that is not here.

        ``values`` is a sequence of ids or another `Ids`. One id alone gives a 0-d array.
        """
        if np.isscalar(values):
            return np.array(self._find_one(values), np.int32)
        if isinstance(values, Ids) and self == values:
            return np.arange(len(self), dtype=np.int32)
        if not isinstance(values, Sized) or isinstance(values, Set):
            values = list(values)
        if len(values) <= _FEW:
            return np.array([self._find_one(value) for value in values], np.int32)

        from retinue.data.cells import as_column, as_text, tidy

        wanted = values.to_series() if isinstance(values, Ids) else tidy(as_text(as_column(values)))
        known = self.to_series().to_frame("id").with_row_index("code")
        found = wanted.to_frame("id").join(known, on="id", how="left", maintain_order="left")
        return np.array(found["code"].cast(int).fill_null(-1), np.int32)

    def keep(self, wanted: NDArray[np.bool_]) -> Ids:
        """Return the ids whose entry in ``wanted`` is true."""
        if wanted.all():
            return self
        mask = np.repeat(wanted, np.diff(self._starts))
        return Ids(np.frombuffer(self.packed, np.uint8)[mask].tobytes(), self.integers)

    def to_series(self) -> pl.Series:
        """Return every id as text in a polars Series, making no Python object for each."""
        import polars as pl

        require_unforked("polars")
        return pl.Series([self.packed.decode()]).str.split("\0")[0].head(len(self))

    def store_with(self, keep: Callable[[NDArray[np.uint8]], NDArray[np.uint8]]) -> None:
        """Hand the bytes to ``keep``, and take them back from its copy only if an id is needed."""
        size, stored = len(self), keep(np.frombuffer(self.stored, np.uint8)).data
        vars(self).update(_size=size, stored=stored)
        for name in ("packed", "_starts"):
            vars(self).pop(name, None)

    @cached_property
    def packed(self) -> bytes:
        """What is `stored`, as bytes."""
        return bytes(self.stored)

    @cached_property
    def _size(self) -> int:
        return self.packed.count(0)

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        ends = np.flatnonzero(np.frombuffer(self.packed, np.uint8) == 0)
        return np.concatenate([np.zeros(1, np.int64), ends + 1])

    def _bytes(self, code: int) -> bytes:
        return self.packed[self._starts[code] : self._starts[code + 1] - 1]

    def _find_one(self, value: object) -> int:
        if value is None:
            return -1
        wanted = unicodedata.normalize("NFC", id_text(value).strip(SPACES)).encode(errors="replace")
        code = bisect_left(
            range(len(self)), sort_key(wanted), key=lambda at: sort_key(self._bytes(at))
        )
        return code if code < len(self) and self._bytes(code) == wanted else -1
