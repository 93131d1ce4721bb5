"""The progress bar."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(progress: bool | None, **options: Any) -> Any:
    """Return a tqdm bar on standard error. By default it shows in a terminal or a notebook."""
    shown = sys.stderr.isatty() or "ipykernel" in sys.modules if progress is None else progress
    return tqdm(disable=not shown, **options)
