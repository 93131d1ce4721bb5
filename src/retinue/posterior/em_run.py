"""A fit by EM that is planned or under way, as a checkpoint holds it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from retinue.data.corpus import Corpus
from retinue.data.seeds import Seeds
from retinue.inference.em.solver import State
from retinue.io.archive import Arrays, inside, under
from retinue.models.plsa import Parameters


@dataclass(frozen=True, eq=False)
class EMRun:
    """What is to be fitted, and how far each restart has come.

    Attributes
    ----------
    settings
        Every choice that the result depends on.
    choice
        The record of ``num_topics="auto"``, if it chose.
    states
        Each restart's latest state, with documents sorted by id, or None if it has not begun.
    """

    corpus: Corpus
    settings: Mapping[str, Any]
    choice: Mapping[str, Any] | None = None
    states: tuple[State | None, ...] = ()

    def to_archive(self) -> tuple[dict[str, Any], Arrays]:
        """Return a header and arrays, which `from_archive` turns back."""
        arrays = inside("corpus", self.corpus.to_arrays())
        for index, state in enumerate(self.states):
            if state is not None:
                parts = state._asdict() | state.parameters._asdict() | {"parameters": None}
                arrays |= inside(f"state{index}", {k: v for k, v in parts.items() if v is not None})
        return {"settings": dict(self.settings), "choice": self.choice}, arrays

    @classmethod
    def from_archive(cls, header: Mapping[str, Any], arrays: Arrays) -> EMRun:
        """Rebuild a run, raising an error unless its parts agree."""
        corpus, settings = Corpus.from_arrays(under("corpus", arrays)), restored(header["settings"])
        by_document, by_word = ((n, settings["num_topics"]) for n in corpus.counts.shape)

        def state(parts: dict[str, Any]) -> State | None:
            if not parts:
                return None
            parameters = Parameters(*(parts.pop(name) for name in Parameters._fields))
            shapes = [table.shape for table in (*parameters, parts["theta"])]
            if shapes != [by_word[1:], by_document, by_word, by_document]:
                raise ValueError("its restarts do not fit its corpus")
            parts = {"gamma": None, "scores": None, **parts, "merit": float(parts["merit"])}
            return State(parameters, **parts)

        states = (state(under(f"state{i}", arrays)) for i in range(settings["num_restarts"]))
        return cls(corpus, settings, header["choice"], tuple(states))


def restored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return settings that were read from JSON, which holds seeds as plain rows."""
    return {name: Seeds.of(v) if name == "seeds" else v for name, v in settings.items()}
