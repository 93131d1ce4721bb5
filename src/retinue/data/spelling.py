"""How one id is spelt as text, and where that puts it among the others."""

from __future__ import annotations

from uuid import UUID

import numpy as np

SPACES = " \t\n\r\v\f\xa0\u3000\ufeff"  # never part of an id at its ends
_NOT_A_NUMBER = 2**32 - 1


def id_text(value: object) -> str:
    """Spell one id.

    A float such as ``7.0`` is an integer that a missing value once widened. Bytes are spelt as
    the text that they hold, or else as a UUID if there are 16, or else in hexadecimal.
    """
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bytes | bytearray):
        text = value.decode(errors="surrogateescape")
        if text.isprintable():
            return text
        return str(UUID(bytes=bytes(value))) if len(value) == 16 else f"0x{value.hex()}"
    return str(value)


def sort_key(text: bytes) -> tuple[int, bytes]:
    """Return a key that puts whole numbers first, by size, and then text by its bytes."""
    return len(text) if text.isdigit() else _NOT_A_NUMBER, text
