"""Small parts of what retinue says to a person: plurals, escapes and the progress bar."""

import re
import sys
from typing import Any

# Control codes, line separators, and the marks that reverse the direction of the text after them.
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def progress_bar(progress: bool | None, **options: Any) -> Any:
    """Return a tqdm bar on standard error. By default it shows in a terminal or a notebook."""
    from tqdm import tqdm

    shown = sys.stderr.isatty() or "ipykernel" in sys.modules if progress is None else progress
    return tqdm(disable=not shown, **options)


def counted(number: int, noun: str) -> str:
    """Return, for example, ``1 row`` or ``1,200 rows``."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def printable(value: object) -> str:
    """Spell a value with escapes for whatever could move a terminal's cursor or break a line."""
    return CONTROLS.sub(lambda control: repr(control[0])[1:-1], str(value))
