"""The one error that means "the input is wrong", and the checks of settings that raise it."""

import math
import re
from collections.abc import Container
from numbers import Integral, Real
from typing import Any

# The kernel works in single precision, which these bounds keep far from overflow.
SMALLEST, LARGEST = 1e-8, 1e8

# `name`, `name=value` or `name["key"]`, in a message.
KEYWORD = re.compile(r"""`(\w+)(?:\[["'](\w+)["']\])?(?:=([^`\n]+))?`""")


class InputError(ValueError):
    """A mistake in a user's data or options. Its message names the value and the remedy.

    A message writes a Python keyword in backticks, alone or with a value, and the command line
    shows the flag instead: ``num_chains`` becomes ``--chains``, and ``header=False`` becomes
    ``--no-header``. Warnings are written the same way.

    Examples
    --------
    >>> try:
    ...     retinue.fit([("ann", "bob")], num_topics=0)
    ... except retinue.InputError as error:
    ...     print(error)
    `num_topics` must be a whole number from 1 to 50,000, not 0.
    """


def within(keyword: str, message: str, names: Container[str]) -> str:
    """Rewrite the keywords ``names`` in a message as keys of the dictionary ``keyword``.

    For example, ``skip=2`` becomes ``link_options={"skip": 2}``.
    """

    def nested(match: re.Match[str]) -> str:
        name, _, value = match.groups()
        if name not in names:
            return match[0]
        return f'`{keyword}={{"{name}": {value}}}`' if value else f'`{keyword}["{name}"]`'

    return KEYWORD.sub(nested, message)


def require_number(name: str, value: Any, low: float = SMALLEST, high: float = LARGEST) -> None:
    """Refuse a setting that is neither None nor a number from ``low`` to ``high``."""
    if value is None:
        return
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and low <= value <= high):
        raise InputError(_must_be(name, f"a number from {low:g} to {high:g}", value))


def require_choice(name: str, value: Any, *choices: str) -> None:
    """Refuse a setting that is not among ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(_must_be(name, f"one of {', '.join(choices)}", value))


def require_count(name: str, value: Any, low: int = 1, high: int = 2**31 - 1) -> int:
    """Return ``value`` as an int, or refuse it unless it is whole and from ``low`` to ``high``."""
    if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        raise InputError(_must_be(name, f"a whole number from {low} to {high:,}", value))
    return int(value)


def _must_be(name: str, allowed: str, value: Any) -> str:
    """Word a refusal. ``name`` is a keyword, or a phrase such as "Each weight"."""
    subject = f"`{name}`" if name.isidentifier() else name
    return f"{subject} must be {allowed}, not {value!r}."
