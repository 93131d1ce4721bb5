"""The settings of a fit, which users give and see as one flat dictionary."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


def part(kind: type[T], settings: Mapping[str, Any]) -> T:
    """Make one of the dataclasses that hold settings, from those that are its own."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: settings[name] for name in names if name in settings})


def shown(settings: Mapping[str, Any], *left_out: str) -> list[str]:
    """Spell the settings that are set, as in ``alpha 0.1`` or ``plain``. An array is ``given``."""
    return [
        name if value is True else f"{name} {'given' if np.ndim(value) else value}"
        for name, value in settings.items()
        if name not in left_out and value is not None and value is not False
    ]
