"""The third stage of reading: which columns of a table hold the edges, or the documents."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from retinue.data.reading import Reading
from retinue.errors import InputError
from retinue.io import column_names as usual
from retinue.io.column_names import find_named, find_pair, is_named, lean, role_of
from retinue.io.headers import DATE, NUMBER, has_names
from retinue.io.options import Options
from retinue.io.table import Table

_UNIX_TIME = re.compile(r"1\d{9}(\d{3})?(\.\d*)?")
_SINCE_1995 = re.compile(rf"[89]\d{{8}}(\.\d*)?|{_UNIX_TIME.pattern}")  # which ids may look like
_WHOLE = re.compile(r"\d+(\.0*)?")
_TRUTH = re.compile(r"(?i)true|false|yes|no|(dis)?like|positive|negative|\+")
_LIST = re.compile(r"\S[;|] ?\S|\S,\S|^\[.*\]$|^\d+( \d+)+$")


class DocumentsError(InputError):
    """Documents, given where edges were expected."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} looks like a table of documents, not of edges. Read it with read_documents, "
            'or with `format="documents"`. If it does hold edges, pass `format="table"`.'
        )

    def __reduce__(self) -> tuple[type, tuple[str, ...]]:
        return InputError, self.args


class EdgeColumns(NamedTuple):
    """The positions of the columns that say which edges there are."""

    ends: list[int]  # the reader's and the writer's
    value: int | None  # ratings, signs, weights or clicks
    doubtful: list[int]  # perhaps values, which matters only if one is low
    unused: list[int]  # other numbers
    direction: int | None  # whether each row is directed
    time: int | None  # when each edge was made


class DocumentColumns(NamedTuple):
    """The positions of the ids, the texts, the classes and the lists of linked documents."""

    id: int | None
    texts: list[int]
    label: int | None
    references: int | None


def edge_columns(table: Table, options: Options) -> EdgeColumns:
    """Choose the columns of a table of edges, or raise `InputError` to ask."""
    ends = _given(table, options)
    if ends is None and not options.format and _holds_documents(table):
        raise DocumentsError(table.reading.source)
    if table.width < 2:
        raise InputError(
            f"{table.reading.source} has one column, but the reader and the writer need one each. "
            "If something unusual divides the cells, name it with `separator`."
        )
    ends = ends or _named_ends(table) or _first_two(table, options)
    if not len(set(ends)) == len(ends) == 2:
        raise InputError("`columns` must give 2 different columns: the reader's and the writer's.")
    if options.split is None and options.format != "table" and not options.like.columns:
        _refuse_lists(table, ends)

    spare = [at for at in range(table.width) if at not in ends]
    time = _time_column(table, options, spare)
    spare = [at for at in spare if at != time]
    direction = next((at for at in spare if _says_direction(table, at)), None)
    numbers = [at for at in spare if at != direction and _holds_values(table, at)]
    value, doubtful = _value_column(table, options, numbers, ends)
    unused = [at for at in numbers if at != value]
    return EdgeColumns(ends, value, doubtful, unused, direction, time)


def document_columns(table: Table, options: Options, label: str | int | None) -> DocumentColumns:
    """Choose the columns of a table of documents, or raise `InputError` to ask."""
    names = table.names
    if label is not None:
        label_at: int | None = position(table, label, "labels")
    elif (label_at := _earlier_values(table, options.like)) is None:
        label_at = find_named(names, usual.LABELS)
    if (chosen := _given(table, options)) is None:
        chosen = _id_and_texts(table, label_at)
    elif len(chosen) == 1 and not options.columns and has_names(names, ["id"]):
        chosen.insert(0, position(table, "id"))  # the earlier table had no ids, but this one has
    if label is None and label_at in chosen:
        label_at = None
    id_at, *texts = chosen if len(chosen) > 1 else [-1, *chosen]
    # Plain numbers are a count of references, and one "link" is a document's own address.
    lists = [
        "" if at in chosen or name.lower() == "link" or _all(table, at, _WHOLE) else name
        for at, name in enumerate(names)
    ]
    if id_at < 0:
        return DocumentColumns(None, texts, label_at, None)
    return DocumentColumns(id_at, texts, label_at, find_named(lists, usual.REFERENCES))


def position(table: Table, column: str | int, keyword: str = "columns") -> int:
    """Return the position of a column that is given by its name, or by its number from 1."""
    text, folded = str(column), [name.casefold() for name in table.names]
    if text in table.names:
        return table.names.index(text)
    if text.casefold() in folded:
        return folded.index(text.casefold())
    if text.isdecimal() and 1 <= int(text) <= table.width:
        return int(text) - 1
    choices = f"one of {_listed(table)}, or " if table.names else ""
    raise InputError(
        f"{table.reading.source} has no column {column!r}. Give `{keyword}` {choices}a number "
        f"from 1 to {table.width}."
    )


def _given(table: Table, options: Options) -> list[int] | None:
    """Return the columns that the user chose, now or for an earlier table of the same layout."""
    if options.columns is not None:
        return [position(table, column) for column in options.columns]
    if has_names(table.names, options.prefer):
        return [position(table, column) for column in options.prefer]
    like = options.like
    named = find_pair(table.names) or find_named(table.names, usual.TEXTS) is not None
    # Pairs typed in Python are a reader and then a writer, however a file had its columns.
    typed = table.typed and not like.source.endswith(table.reading.source)
    if named or typed or not like.positions:
        return None
    if table.width == like.width or (like.width == 2 == len(like.positions) < table.width):
        return list(like.positions)
    if list(like.positions) != sorted(like.positions):
        raise _ask(table, f"its layout differs from that of {like.source}")
    return None


def _earlier_values(table: Table, like: Reading) -> int | None:
    """Return the column that held an earlier table's values or labels, if this one has it."""
    return _earlier(table, like, like.values, like.value_position)


def _earlier(table: Table, like: Reading, name: str | bool | None, at: int) -> int | None:
    """Find an earlier table's column in this one: by its name, or with no header by its place."""
    if not isinstance(name, str) or not like.columns:
        return None
    if has_names(table.names, [name]):
        return position(table, name)
    return at if not table.names and table.width == like.width else None


def _named_ends(table: Table) -> list[int] | None:
    pair = find_pair(table.names)
    return None if pair is None or any(_all(table, at, DATE) for at in pair) else pair


def _first_two(table: Table, options: Options) -> list[int]:
    """Return the first two columns that could hold ids, provided that no other could."""
    names = table.names if any(map(role_of, table.names)) else [""] * table.width
    if table.reading.source == "a dict":
        raise _ask(table, "a dict is read as named columns")
    measures = f"{usual.MEASURES} {usual.TIMES} type"
    usable = [at for at, name in enumerate(names) if not is_named(name, measures)]
    if table.width > 2 and table.names[:1] not in ([], ["0"]):
        index = role_of(table.names[0]) in ("", "unnamed", "index", "row")  # pandas's, or R's
        usable = [at for at in usable if at or not index]
    if len(usable) < 2:
        raise _ask(table, "fewer than two have the name of an id")
    first, second, *later = usable
    left, right = table.sample(first), table.sample(second)
    if later and set(left) != set(right):
        # A sorted file may well begin with a thousand edges of one reader.
        fault = len(set(left)) > 1 and (_not_ids(table, first) or _counts_rows(left))
        for at, reason in ((first, fault), (second, _not_ids(table, second))):
            if reason:
                raise _ask(table, f"column {at + 1} {reason}", [a for a in usable if a != at][:2])
    # Whole numbers with no name are weights, up to some variety. More suggests that they are the
    # ids, and that one of the first two is a rating (few values) or the row's own key.
    distinct, variety = sorted([len(set(left)), len(set(right))]), len(left)
    if len(set(zip(left, right, strict=True))) < 0.8 * len(left):
        variety = distinct[0]
    elif distinct[0] <= 10 or distinct[1] == len(left):
        variety = 10
    for at in later:
        varied = len(set(table.sample(at))) > variety
        weights = _hints_at_values(names[at]) or not (any(names) or varied)
        if lean(names[at]) < 0 or not (
            _not_ids(table, at) or (weights and _all(table, at, NUMBER))
        ):
            raise _ask(table, f"column {at + 1} could hold ids too")
    # Only a reader's name in second place turns the order round: a movie may have a genre.
    turned = lean(names[second]) < min(0, lean(names[first]))
    return [second, first] if turned else [first, second]


def _not_ids(table: Table, at: int) -> str:
    """Return what shows that a column holds no ids, or ``""`` if it could."""
    cells = table.filled(at)
    if not cells:
        return "is empty"
    if _all(table, at, DATE) or _all(table, at, _UNIX_TIME):
        return "holds dates"
    if len(cells) > 1 and len(set(cells)) == 1:
        return f"always holds {cells[0][:40]!r}"
    if _all(table, at, _TRUTH) or (_all(table, at, NUMBER) and not _all(table, at, _WHOLE)):
        return "holds values"
    return ""


def _counts_rows(cells: list[str]) -> str:
    counts = any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1))
    return "counts the rows" if counts else ""


def _says_direction(table: Table, at: int) -> bool:
    words = {cell.lower() for cell in table.filled(at)}
    return set() < words <= {"directed", "undirected"} or table.label(at).lower() == "directed"


def _hints_at_values(name: str) -> bool:
    return not {"label", "feedback", *usual.VALUES.split()}.isdisjoint(usual.words_of(name))


def _holds_values(table: Table, at: int) -> bool:
    """Return whether a column mostly holds numbers or truths, and is no time or row number."""
    name, cells = table.names[at] if table.names else "", table.filled(at)
    words = usual.words_of(name)
    if {"id", "index", "unnamed", *usual.TIMES.split()} & set(words) or (not at and not words):
        return False
    if is_named(name, usual.VALUES):  # which needs little more evidence, and may have units
        return not cells or any(re.match(r"\W{0,2}\d", c) or _TRUTH.fullmatch(c) for c in cells)
    numbers = sum(bool(NUMBER.fullmatch(cell) or _TRUTH.fullmatch(cell)) for cell in cells)
    return 2 * numbers > len(cells) and not _all(table, at, _UNIX_TIME)


def _value_column(
    table: Table, options: Options, numbers: list[int], ends: list[int]
) -> tuple[int | None, list[int]]:
    """Return the column of values, or else those that might be it."""
    given, like = options.values, options.like
    if given is None and (earlier := _earlier_values(table, like)) not in (None, *ends):
        return earlier, []
    if given is False or (given is None and like.values is False):
        return None, []
    if given is not None and given is not True:
        if (at := position(table, given, "values")) in ends:
            raise InputError(f"`values` cannot be column {table.label(at)}, which holds ids.")
        return at, []
    if any(map(role_of, table.names)):
        named = [at for at in numbers if is_named(table.names[at], usual.VALUES)]
        if len(named) == 1:
            return named[0], []
    if any(map(role_of, table.names)) and given is not True:
        numbers = [at for at in numbers if _hints_at_values(table.names[at])]
    wanted = given is True or options.min_value is not None or like.min_value is not None
    return (numbers[0], []) if wanted and len(numbers) == 1 else (None, numbers)


def _time_column(table: Table, options: Options, spare: list[int]) -> int | None:
    """Return the column that says when each edge was made, if one plainly does."""
    given, like = options.times, options.like
    if given is False or (given is None and like.times is False):
        return None
    if given is not None and given is not True:
        if (at := position(table, given, "times")) not in spare:
            raise InputError(f"`times` cannot be column {table.label(at)}, which holds ids.")
        return at
    if not isinstance(options.values, bool | None):
        spare = [at for at in spare if at != position(table, options.values, "values")]
    if (earlier := _earlier(table, like, like.times, like.time_position)) in spare:
        return earlier
    names = [name if at in spare else "" for at, name in enumerate(table.names)]
    if (named := find_named(names, usual.MOMENTS)) is not None:
        return named

    def holds_times(at: int) -> bool:
        words = set(usual.words_of(names[at])) if names else set()
        may_be_seconds = not words or not words.isdisjoint(usual.TIMES.split())
        return _all(table, at, DATE) or (may_be_seconds and _all(table, at, _SINCE_1995))

    found = list(filter(holds_times, spare))
    if given is True and len(found) != 1:
        raise InputError(f"Give `times` the name or number of a column of {table.reading.source}.")
    return found[0] if len(found) == 1 else None


def _refuse_lists(table: Table, ends: list[int]) -> None:
    """Ask about writers' cells that look like lists, if many do or if no reader has two rows."""
    readers, cells = map(table.sample, ends)
    lists = [cell for cell in cells if _LIST.search(cell)]
    if len(set(readers)) == len(readers):
        # "Lee, Ann" is one id, but then its parts are not the ids of other rows.
        ids = {*readers, *cells}
        rows = zip(readers, cells, strict=True)
        lists += [cell for own, cell in rows if ids & set(re.split(",? ", cell)) - {own, cell}]
    elif 4 * len(lists) < len(cells):
        return
    if lists:
        mark = next((mark for mark in ";|," if any(mark in cell for cell in lists)), "space")
        raise InputError(
            f"{table.reading.source}: the writer {lists[0][:40]!r} looks like a list of several. "
            f'Pass `split="{mark}"` to divide it, or `split=False` if it is one id.'
        )


def _holds_documents(table: Table) -> bool:
    """Return whether a table has a column of prose and, if it has others, one of distinct ids."""
    text = find_named(table.names, usual.TEXTS)
    if pair := find_pair(table.names):
        return text is not None and is_named(table.names[pair[1]], usual.REFERENCES)
    columns = [table.sample(at) for at in range(min(table.width, 100))]
    others = [
        cells
        for at, cells in enumerate(columns)
        if at != text and 2 * sum(cell.count(" ") >= 4 for cell in cells) <= len(cells)
    ]
    distinct = any(len(set(cells)) >= 0.9 * len(cells) for cells in others)
    alone = text is not None and table.width == 1 + (
        find_named(table.names, usual.LABELS) is not None
    )
    return len(others) < len(columns) and (distinct or alone or not others)


def _id_and_texts(table: Table, label: int | None) -> list[int]:
    """Return the position of the ids, which is -1 if there are none, and those of the texts."""
    names = ["" if at == label else name for at, name in enumerate(table.names)]
    text = find_named(names, f"{usual.TEXTS} document title")
    others = [at for at in range(table.width) if at not in (label, text)]
    if text is None:
        spaces = ["".join(table.sample(at)).count(" ") for at in others]
        if len(others) == 2 and spaces[0] <= spaces[1]:
            return others
    else:
        names[text] = ""
        titles = [at for at in others if names[at].casefold() == "title"][:1]
        if (id_at := find_named(names, f"{usual.DOCUMENT_IDS} title")) is not None:
            return [id_at, *(at for at in titles if at != id_at), text]
        others = [at for at in others if not is_named(names[at], f"{usual.VALUES} {usual.TIMES}")]
        if len(others) <= 1 or (not others[0] and not names[0]):
            return [others[0] if others and others[0] < text else -1, text]
    raise InputError(
        f"{table.reading.source}: cannot tell which columns hold the id and the text. Give them "
        "with `columns`, as in `columns=(1, 3)`. For one text a line and no ids, pass "
        f'`columns=1` and `separator="tab"`.{f" Choose from {_listed(table)}." * bool(names)}'
    )


def _all(table: Table, at: int, pattern: re.Pattern[str]) -> bool:
    cells = table.filled(at)
    return bool(cells) and all(map(pattern.fullmatch, cells))


def _ask(table: Table, reason: str, guess: Sequence[int] = ()) -> InputError:
    example = f", as in `columns={tuple(at + 1 for at in guess)}`" if guess else ""
    more = f" Choose from {_listed(table)}."
    if not table.names:
        more = ' If lines are lists or prose, pass `format="adjacency"` or `format="documents"`.'
    return InputError(
        f"{table.reading.source}: cannot tell which columns hold the reader and the writer: "
        f"{reason}. Give both with `columns`, by name or by number from 1{example}."
        + more
        * bool(table.names or table.reading.separator)
    )


def _listed(table: Table) -> str:
    return ", ".join([repr(name) for name in table.names[:12]] + ["..."] * (table.width > 12))
