"""Every command that the verdict or the report advises. The tests run each of them."""

from __future__ import annotations

from typing import NamedTuple

from retinue.posterior.interface import GRAPH, Posterior, Terms
from retinue.predict.blending import Reasons

PLACEHOLDERS = (
    "DATA and FIT stand for your files. Give retinue fit the other options that you gave it before."
)


class Step(NamedTuple):
    """Something to do next: what it is for, and how, in a shell and in Python with a ``fit``."""

    purpose: str
    shell: str
    python: str

    def __str__(self) -> str:
        return f"{self.purpose}: run {self.shell}, or in Python {self.python}."


def resume(purpose: str, terms: Terms, **counts: int) -> Step:
    """Go on to more ``sweeps``, ``chains``, ``draws``, ``restarts`` or ``max_rounds``."""
    flags, keywords = _spelt(counts)
    return Step(
        purpose,
        f"retinue fit DATA -o FIT --resume {flags}",
        f"retinue.fit(fit.{terms.whole}, resume=fit, {keywords})",
    )


def after_update(purpose: str, posterior: Posterior, **counts: int) -> Step:
    """Stand in for `resume`, which refuses an updated fit. Only more sweeps need no new fit."""
    flags, keywords = _spelt(counts)
    if list(counts) == ["sweeps"]:
        return Step(purpose, f"retinue update FIT -o FIT {flags}", f"fit.update({keywords})")
    return Step(
        f"{purpose}, in a new fit whose topics have new numbers",
        f"retinue fit DATA -o FIT {flags}",
        f"retinue.fit(fit.graph, fit.model, {_as_before(posterior)}, {keywords})",
    )


def choose_topics(terms: Terms) -> Step:
    """Fit again with the number of topics and the other settings that suit the data."""
    return Step(
        "Let the data choose the settings",
        "retinue fit DATA -o FIT --topics auto",
        f'retinue.fit(fit.{terms.whole}, num_topics="auto")',
    )


def hold_out(posterior: Posterior) -> Step:
    """Fit a part of the data, and report the scores on the rest."""
    terms = posterior.axes.terms
    shell = (
        "retinue split DATA --train train.csv --test test.csv\n"
        "retinue fit train.csv -o train.fit\n"
        "retinue report train.fit --test test.csv -o tested.html"
    )
    model = "fit.model" if terms is GRAPH else 'fit.settings["model"]'
    python = (
        f"train, test = fit.{terms.whole}.split(0.1)\n"
        f"tested = retinue.fit(train, {model}, {_as_before(posterior)})\n"
        'tested.report("tested.html", test=test)'
    )
    # Only a graph can be split from the command line.
    return Step("Hold out a tenth of the data, and fit the rest", shell * (terms is GRAPH), python)


def include_readers() -> Step:
    """Write the report again, with the readers in it."""
    return Step(
        "Include the readers",
        "retinue report FIT --readers -o readers.html",
        'fit.report("readers.html", readers=True)',
    )


def look_up(noun: str) -> Step:
    """Ask the fit about a reader, writer, word or document that the page has no room for."""
    return Step(
        f"Ask the fit about any {noun}, with its id in place of ID",
        f"retinue memberships FIT ID --side {noun}s",
        f'fit.memberships("{noun}s", "ID")',
    )


def list_topics(length: int) -> Step:
    """List every topic, at greater length than the page does."""
    return Step(
        "List more of every topic",
        f"retinue topics FIT -n {length} -o topics.csv",
        f"fit.topics({length})",
    )


def _as_before(posterior: Posterior) -> str:
    """Return the keywords that give a new fit this one's topics, seeds and reasons."""
    seeds = ', seeds=fit.settings["seeds"]' if posterior.seeds else ""
    reasons = Reasons.of(posterior)
    return f"num_topics=fit.num_topics{seeds}{f', reasons={reasons.names}' if reasons else ''}"


def _spelt(counts: dict[str, int]) -> tuple[str, str]:
    """Return some counts as flags, and as keywords."""
    flags = [f"--{name.replace('_', '-')} {count}" for name, count in counts.items()]
    keywords = [f"{'num_' * ('_' not in name)}{name}={count}" for name, count in counts.items()]
    return " ".join(flags), ", ".join(keywords)
