"""The one error that means "the input is wrong", and the checks of settings that raise it."""

import math
from numbers import Integral, Real
from typing import Any

# The kernel works in single precision, which these bounds keep far from overflow.
SMALLEST, LARGEST = 1e-8, 1e8


class InputError(ValueError):
    """A mistake in a user's data or options. Its message names the value and the remedy."""


def require_number(name: str, value: Any, low: float = SMALLEST, high: float = LARGEST) -> None:
    """Refuse a setting that is neither None nor a number from ``low`` to ``high``."""
    if value is None:
        return
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and low <= value <= high):
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def require_choice(name: str, value: Any, *choices: str) -> None:
    """Refuse a setting that is not among ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def require_count(name: str, value: Any, low: int = 1, high: int = 2**31 - 1) -> int:
    """Return ``value`` as an int, or refuse it unless it is whole and from ``low`` to ``high``."""
    if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return int(value)
