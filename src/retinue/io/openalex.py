"""Works as OpenAlex gives them in JSON, where an abstract is each word with its positions."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from retinue.errors import InputError
from retinue.io.files import File

REFERENCED_WORKS = "referenced works"  # what the name of OpenAlex's column of links says
_INDEX = "abstract_inverted_index"


def holds_works(file: File) -> bool:
    """Return whether a file is JSON with OpenAlex's abstracts."""
    parts = file.parts.values()
    return any(re.match(rb"\s*[\[{]", data) and _INDEX.encode() in data for data in parts)


def with_abstracts(source: Any) -> Any:
    """Return OpenAlex's works as records that have an ``abstract``, and any other source as is."""
    if isinstance(source, File):
        if not holds_works(source):
            return source
        try:
            return [_flat(work) for data in source.parts.values() for work in _works(data.decode())]
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(
                f"Cannot read {source.name}: the JSON is damaged ({error})."
            ) from error
    if hasattr(source, "iloc") and _INDEX in getattr(source, "columns", ()):
        if any(isinstance(index, Mapping) for index in source[_INDEX]) and "abstract" not in source:
            return source.assign(abstract=source[_INDEX].map(_abstract))
    elif isinstance(source, list) and any(
        isinstance(w, Mapping) and _INDEX in w for w in source[:99]
    ):
        return list(map(_flat, source))
    return source


def _works(text: str) -> Iterator[Any]:
    """Yield the works in a list, in pages of the API's results, or on a line each."""
    decoder, blank, at = json.JSONDecoder(), re.compile(r"\s*"), 0
    while (at := blank.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        value, at = decoder.raw_decode(text, at)
        yield from value if isinstance(value, list) else value.get("results", [value])


def _flat(work: Mapping[str, Any]) -> dict[str, Any]:
    """Return a work with its abstract as text, less the nested records that no column can hold."""

    def is_flat(value: Any) -> bool:
        cells: Iterable[Any] = value if isinstance(value, list) else [value]
        return not any(isinstance(cell, Mapping | list) for cell in cells)

    flat = {name: value for name, value in work.items() if name != _INDEX and is_flat(value)}
    return flat | {"abstract": flat.get("abstract") or _abstract(work.get(_INDEX))}


def _abstract(index: Any) -> str:
    if not isinstance(index, Mapping):
        return ""
    placed = sorted((at, word) for word, places in index.items() for at in places or ())
    return " ".join(word for _, word in placed)
