"""Objects that hold nothing but settings, some of whose defaults depend on other settings."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np


@dataclass(frozen=True, kw_only=True, eq=False)
class Configurable:
    """A frozen dataclass whose fields are its settings.

    A field keeps what the user gave, so one that was left out stays None. `settings` has the
    values in force. That way ``dataclasses.replace`` never carries along a default that was
    chosen for other settings.
    """

    # The name of a built-in class in the paper and on the command line. It is not inherited.
    family: ClassVar[str | None] = None

    @property
    def name(self) -> str:
        """The name in results and in saved fits: the paper's, or else that of the class."""
        family = vars(type(self)).get("family")
        if family is None:
            return type(self).__name__
        side = getattr(self, "side", None)
        return f"{family}-{side}" if side else str(family)

    def defaults(self) -> dict[str, Any]:
        """Return the values that fields take if they are None."""
        return {}

    @property
    def settings(self) -> dict[str, Any]:
        """The value of each field, with the defaults filled in."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return given | {name: v for name, v in self.defaults().items() if given[name] is None}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Configurable) or type(other) is not type(self):
            return NotImplemented
        ours, theirs = self.settings, other.settings
        same = (np.array_equal(value, theirs[name]) for name, value in ours.items())
        return self.name == other.name and ours.keys() == theirs.keys() and all(same)

    def __hash__(self) -> int:
        return hash(self.name)
