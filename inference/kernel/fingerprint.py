"""A digest of what a function would compute, taken without running it.

It follows the code as it stands in memory, with every function, class and constant that the code
names. So it changes with an edit or a patch, whenever that was made. It vouches only for retinue's
own code: anyone else's may depend on things that it cannot see.
"""

from __future__ import annotations

import hashlib
import marshal
import sys
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, ModuleType, NoneType
from typing import Any

import numpy as np

from retinue.models.core.lazy import Lazy

# These go by name, and their versions are the caller's to add. The whole standard library will not
# do, since a user's file may be called profile.py.
_STANDARD = "builtins collections dataclasses functools itertools math operator _operator re typing"
_LIBRARIES = {"jax", "jaxlib", "numpy", *_STANDARD.split()}
_PLAIN = (NoneType, int, float, str, bytes, slice, range, np.generic, np.dtype, Lazy)


class _Foreign(Exception):
    pass


def fingerprint(value: Any) -> str | None:
    """Return the digest of ``value``, or None if it leads to anything that cannot be followed."""
    seen: dict[Any, int] = {}

    def spell(value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, type | FunctionType):
            if value in seen:
                return seen[value]
            seen[value] = len(seen)
        return [spell(part) for part in _parts(value)]

    try:
        return hashlib.sha256(repr(spell(value)).encode()).hexdigest()
    except _Foreign:
        return None


def _parts(value: Any) -> list[Any]:
    match value:
        case tuple() | list():
            return [type(value), *value]
        case dict():
            return [type(value), *value.items()]
        case np.ndarray() if not value.dtype.hasobject:
            return [value.dtype, value.shape, value.tobytes()]
        case partial():
            return [value.func, value.args, value.keywords]
        case property():
            return [value.fget]
        case classmethod() | staticmethod():
            return [value.__func__]
        case FunctionType() if _package(value) == "retinue":
            # Later versions of the format record which objects are shared, which varies by run.
            code = marshal.dumps(value.__code__, 2)
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            named = _named(sorted(_names(value.__code__)), value.__globals__)
            return [code, value.__defaults__, value.__kwdefaults__, closure, *named]
        case type() if _package(value) == "retinue":
            return [value.__qualname__, value.__bases__, *_members(value)]
        case ModuleType() if _package(value) in _LIBRARIES:
            return [value.__name__]
    # A library's object must be the very one of that name: `jax.vmap(f)` only borrows a name.
    home, name = getattr(value, "__module__", ""), getattr(value, "__name__", "")
    if _package(value) in _LIBRARIES and getattr(sys.modules.get(home), name, None) is value:
        return [home, name]
    raise _Foreign


def _package(value: Any) -> str:
    if isinstance(value, FunctionType):  # a decorator may have overwritten `__module__`
        home = value.__globals__.get("__name__")
    else:
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return str(home).partition(".")[0]


def _names(code: CodeType) -> set[str]:
    """Return the globals and attributes that ``code`` and the functions within it mention."""
    return set(code.co_names).union(*(_names(c) for c in code.co_consts if isinstance(c, CodeType)))


def _named(names: list[str], space: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name in filter(space.__contains__, names):
        if isinstance(space[name], ModuleType) and _package(space[name]) == "retinue":
            yield name, list(_named(names, vars(space[name])))
        else:
            yield name, space[name]


def _members(kind: type) -> Iterator[tuple[str, Any]]:
    """Yield a class's methods and constants, less what Python writes for every record."""
    written = {"__repr__", "__replace__"}
    if issubclass(kind, tuple):
        written |= {"__new__", "__getnewargs__", "_make", "_replace", "_asdict", *kind._fields}  # type: ignore[attr-defined]
    for name, member in vars(kind).items():
        if name not in written and (isinstance(member, FunctionType) or not name.startswith("__")):
            yield name, member
