"""Small parts of what retinue says to a person: plurals and the progress bar."""

import sys
from typing import Any


def progress_bar(progress: bool | None, **options: Any) -> Any:
    """Return a tqdm bar on standard error. By default it shows in a terminal or a notebook."""
    from tqdm import tqdm

    shown = sys.stderr.isatty() or "ipykernel" in sys.modules if progress is None else progress
    return tqdm(disable=not shown, **options)


def counted(number: int, noun: str) -> str:
    """Return, for example, ``1 row`` or ``1,200 rows``."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
