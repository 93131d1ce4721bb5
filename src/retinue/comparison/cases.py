"""The cases of a comparison, and the search for each one's constants."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from retinue.errors import InputError, require_choice
from retinue.models.lda import CUSTOMARY
from retinue.models.model import Model
from retinue.models.names import model_named

PAPER_CASES = (
    "lda",
    "f2step",
    *(f"{family}-{side}" for family in ("polya", "2path", "wlda") for side in ("w", "r", "wr")),
    "polya-w+wlda-r",
)
PAPER_PATH_SHARE = 0.0872  # what C1 = 4.2 gave on the paper's graph
PAPER_ACTIVENESS = 20 * 100 / 14_015  # lambda2 K / readers, its weight beside a reader's own counts


class Ladder(NamedTuple):
    """The values that a search may try: ``factor`` apart, some way down and up from the start."""

    factor: float
    down: int
    up: int


# Listed in the order in which they are tried, so a model's own constants come before its priors.
LADDERS = {
    "path_share": Ladder(2, 3, 2),
    "lambda1": Ladder(2, 6, 6),
    "lambda2": Ladder(4, 4, 2),
    "c2": Ladder(1.35, 6, 1),  # one more rung would pass the heaviest weight allowed
    "c3": Ladder(1.35, 6, 1),
    "popular_cut": Ladder(2, 4, 10),
    "filter_share": Ladder(4, 3, 1),
    "beta": Ladder(2, 10, 10),
    "alpha": Ladder(2, 10, 10),
}
Point = tuple[int, ...]  # a rung of each ladder, counted from the start


@dataclass(eq=False)
class Case:
    """One row of a comparison, and the validation perplexity of each point tried for it.

    Attributes
    ----------
    name, rule
        The row's labels. The rule is ``"both"`` where the two are one sampler.
    source
        The name of a built-in model, or a model that is taken as it is.
    held, start
        The settings that stay as they are, and those that are tuned.
    """

    name: str
    rule: str
    source: str | Model
    held: Mapping[str, Any] = field(default_factory=dict)
    start: Mapping[str, float] = field(default_factory=dict)
    origin: Point = ()
    tried: dict[Point, float] = field(default_factory=dict)

    @property
    def best(self) -> Point:
        """The point with the lowest validation perplexity, or else where the search begins."""
        return min(self.tried, key=self.tried.__getitem__, default=self.origin)

    def constants(self, point: Point) -> dict[str, Any]:
        """Return the settings at a point. Tuned ones have three digits, so they can be retyped."""
        tuned = {
            name: float(f"{value * LADDERS[name].factor ** rung:.3g}")
            for (name, value), rung in zip(self.start.items(), point, strict=True)
        }
        return {**self.held, **tuned}

    def model(self, point: Point) -> Model:
        """Return the model at a point."""
        if isinstance(self.source, Model):
            return self.source
        rule = "exact" if self.rule == "both" else self.rule
        return model_named(self.source, rule=rule, **self.constants(point))

    def begin_at(self, other: Case) -> None:
        """Begin the search from the priors that suit another case best."""
        rungs = dict(zip(other.start, other.best, strict=True))
        self.origin = tuple(rungs.get(name, 0) for name in self.start)

    def untried_beside(self, point: Point) -> list[Point]:
        """Return the new points one rung away, first those that go on in a way that has helped."""
        helped = {
            step: self.tried.get(opposite, 0) > self.tried[point]
            for step, opposite in self._steps(point)
            if step not in self.tried
        }
        return sorted(helped, key=lambda step: not helped[step])

    def next_trial(self) -> Point | None:
        """Return a new point beside the best one that has any, or None if there is none to try."""
        if not self.tried:
            return self.origin if self.start else None
        ranked = sorted(self.tried, key=self.tried.__getitem__)
        return next((new for point in ranked for new in self.untried_beside(point)), None)

    def next_batch(self, patience: int) -> list[Point]:
        """Return points to try at once, until the best one has beaten ``patience`` later ones."""
        if self.tried and (beside := self.untried_beside(self.best)):
            return beside
        later = len(self.tried) - 1 - [*self.tried, self.origin].index(self.best)
        point = self.next_trial() if later < patience else None
        return [] if point is None else [point]

    def _steps(self, point: Point) -> Iterator[tuple[Point, Point]]:
        for axis, name in enumerate(self.start):
            down, up = ((*point[:axis], point[axis] + by, *point[axis + 1 :]) for by in (-1, 1))
            if down[axis] >= -LADDERS[name].down:
                yield down, up
            if up[axis] <= LADDERS[name].up:
                yield up, down


def make_cases(
    models: Sequence[str | Model], rule: str, held: Mapping[str, Any], readers_per_topic: float
) -> list[Case]:
    """Return a case for each distinct sampler, with LDA's first."""
    require_choice("rule", rule, "both", "published", "exact")
    starts = {"path_share": PAPER_PATH_SHARE, "lambda2": PAPER_ACTIVENESS * readers_per_topic}
    cases: list[Case] = []
    for source in dict.fromkeys(["lda", *models]):
        if isinstance(source, Model):
            earlier = sum(
                isinstance(c.source, Model) and c.source.name == source.name for c in cases
            )
            name = f"{source.name} ({earlier + 1})" if earlier else source.name
            cases.append(Case(name, "as given", source))
            continue
        rules = ("published", "exact") if rule == "both" else (rule,)
        one_sampler = model_named(source, rule="published").exact == model_named(source).exact
        for each in ("published",) if one_sampler else rules:
            own, start = _settings(source, each, held, starts)
            label = "both" if one_sampler else each
            cases.append(Case(source, label, source, own, start, (0,) * len(start)))
    for name in held:
        if not any(name in case.held for case in cases):
            raise InputError(f"None of the models compared has a setting {name}. Leave it out.")
    return cases


def _settings(
    name: str, rule: str, held: Mapping[str, Any], starts: Mapping[str, float]
) -> tuple[dict[str, Any], dict[str, float]]:
    """Return those of the held settings that a model has, and where its other constants start."""
    usual = _constants(model_named(name, rule=rule))
    own = {key: value for key, value in held.items() if key in usual}
    every = _constants(model_named(name, rule=rule, **own))
    start = {key: starts.get(key, value) for key, value in every.items() if key not in own}
    if own.keys() & {"c1", "c4"}:
        del start["path_share"]
    return own, {key: start[key] for key in LADDERS if key in start}


def _constants(model: Model) -> dict[str, Any]:
    """Return the settings that apply to a model, with the customary value of a learned prior."""
    learned = {key: CUSTOMARY[key] for key in model.learned if key in CUSTOMARY}
    return {
        key: value
        for key, value in (model.settings | learned).items()
        if key != "side" and (value is not None or key == "path_share")
    }
