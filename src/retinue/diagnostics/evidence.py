"""What chains, or restarts of EM, show about a fit. docs/diagnostics.md explains each limit.

Each answer is worked out when it is first asked for, so a verdict pays only for those it needs.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from retinue.diagnostics.advice import Step, after_update, resume
from retinue.diagnostics.traces import convergence, to_arviz
from retinue.limits import MOST_UNSWEPT
from retinue.messages import counted
from retinue.posterior.alignment import RECURS
from retinue.posterior.interface import Posterior
from retinue.posterior.mode import Mode
from retinue.posterior.sampled import Sampled, SampledCorpus

if TYPE_CHECKING:
    import pandas as pd

FEWEST_SWEEPS = 20  # after warm-up
MOST_DRIFT = 0.02  # the gain in ln p(w | r) for each doubling of sweeps
LEAST_AGREEMENT = 0.95  # the overlap between runs, as a share of the overlap within one
MOST_R_HAT = 1.1

# The traces whose R-hat decides the verdict. Any others are of learned priors.
DECISIVE = {
    "log_joint": "the fit to the data",
    "predictive": "some sample predictions",
    "topic_share": "the largest topics' sizes",
    "path_share": "the share owed to fame",
}


def beside(value: float, limit: float, decimals: int = 2, kind: str = "f") -> str:
    """Spell a value with enough decimals that rounding does not carry it to or past its limit."""
    scale = 100 if kind == "%" else 1
    while decimals < 12 and (
        np.sign(round(scale * value, decimals) - scale * limit) * np.sign(value - limit) <= 0
        and not np.isclose(value, limit, rtol=1e-12, atol=0)
    ):
        decimals += 1
    return f"{value:.{decimals}{kind}}"


class Evidence(ABC):
    """The questions that decide a verdict. ``run`` is the word for a chain or a restart."""

    run: ClassVar[str]
    posterior: Posterior

    @abstractmethod
    def num_runs(self) -> int:
        """Return how many runs there are."""

    @abstractmethod
    def unsettled(self) -> str:
        """Say why the runs have not yet settled, or return ``""`` if they have."""

    @abstractmethod
    def longer(self) -> Step:
        """Say how to run longer."""

    @abstractmethod
    def more_runs(self, purpose: str, count: int) -> Step:
        """Say how to get ``count`` runs."""

    @abstractmethod
    def agree(self) -> bool:
        """Return whether the runs found the same topics."""

    def mixed(self) -> bool | None:
        """Return whether runs that agree also give the same estimates, or None if unknown."""
        return True

    @abstractmethod
    def figures(self) -> dict[str, float]:
        """Return the numbers behind those answers."""

    @abstractmethod
    def reasons(self) -> list[str]:
        """Give the numbers in sentences."""

    @cached_property
    def convergence(self) -> pd.DataFrame:
        """ArviZ's figures for the traces. Only chains have any."""
        import pandas as pd

        sampled = isinstance(self.posterior, Sampled)
        return convergence(to_arviz(self.posterior)) if sampled else pd.DataFrame()

    @property
    def overlap(self) -> float:
        """The mean stability of the topics, weighted by their sizes."""
        sizes = self.posterior.sizes
        return float(self.posterior.stability @ sizes / (sizes.sum() or 1))

    def _on_recurrence(self) -> str:
        posterior, recurring = self.posterior, self.posterior.stability >= RECURS
        return (
            f"Topics that recur, which means that other {self.run}s find them too: "
            f"{recurring.sum():,} of {posterior.num_topics:,}, holding "
            f"{posterior.sizes[recurring].sum():.0%} of the {posterior.axes.terms.unit}s."
        )


@dataclass(frozen=True, eq=False)
class OfChains(Evidence):
    """Chains are judged by their drift, their overlap and their R-hat."""

    run = "chain"
    posterior: Sampled

    def num_runs(self) -> int:
        return len(self.posterior.chains)

    def unsettled(self) -> str:
        sweeps, warmup, _ = self.posterior.run.schedule
        if self._unswept > MOST_UNSWEPT:
            return f"updates have added {self._unswept:.0%} of the edges since the last sweep"
        if self._drifting():
            return "the chains are still on the move"
        if sweeps - warmup < FEWEST_SWEEPS:
            return f"{counted(sweeps - warmup, 'sweep')} after warm-up cannot show convergence"
        return ""

    def longer(self) -> Step:
        sweeps = max(2 * self.posterior.run.schedule.num_sweeps, 100)
        purpose = f"Go on to {sweeps:,} sweeps, or passes over the data"
        return self.go_on(purpose, sweeps=sweeps)

    def more_runs(self, purpose: str, count: int) -> Step:
        return self.go_on(purpose, chains=count)

    def go_on(self, purpose: str, **counts: int) -> Step:
        """Return how to get more sweeps, chains or draws."""
        if self.posterior.run.numbering is not None:
            return after_update(purpose, self.posterior, **counts)
        return resume(purpose, self.posterior.axes.terms, **counts)

    def agree(self) -> bool:
        return not self.overlap < LEAST_AGREEMENT * self.posterior.persistence

    def mixed(self) -> bool | None:
        if not self._worst_r_hat() > MOST_R_HAT:
            return True
        return None if np.isnan(self.posterior.persistence) else False

    def figures(self) -> dict[str, float]:
        return {
            "drift": self.posterior.drift.mean,
            "drift_error": self.posterior.drift.error,
            "overlap_between": self.overlap,
            "overlap_within": self.posterior.persistence,
            "r_hat": self._worst_r_hat(),
        }

    def reasons(self) -> list[str]:
        posterior, reasons = self.posterior, []
        unit, drift, within = posterior.axes.terms.unit, posterior.drift.mean, posterior.persistence
        if not np.isnan(drift):
            noisy = abs(drift) > MOST_DRIFT and not self._drifting()
            reasons.append(
                f"Doubling the sweeps {'lowers' if drift < 0 else 'raises'} the probability that "
                f"the fit gives to one of its own {unit}s by about "
                f"{beside(abs(drift), MOST_DRIFT, 1, '%')}. Under {MOST_DRIFT:.0%} counts as "
                "settled"
                + (", and so does a change within the chains' noise, as here." if noisy else ".")
            )
        if self.num_runs() == 1 and self.unsettled():
            reasons.append(f"This chain also needs longer: {self.unsettled()}.")
        if self.num_runs() > 1 and posterior.num_topics > 1:
            own = f" One chain, compared with itself earlier on, agrees on {within:.0%}."
            reasons += [
                f"Two chains agree on the topic of {self.overlap:.0%} of the {unit}s."
                f"{'' if np.isnan(within) else own}",
                self._on_recurrence(),
            ]
        reasons += self._on_r_hats()
        if unswept := posterior.run.unswept:
            reasons.append(
                f"Updates have added {counted(unswept, 'edge')} ({self._unswept:.1%}) since the "
                "last sweep. The other edges kept their topics, and the traces and R-hat are from "
                f"before. Up to {MOST_UNSWEPT:.0%} needs no new sweeps."
            )
        if isinstance(posterior, SampledCorpus) and posterior.restarts:
            reasons.append(
                "All chains share one ranking of the documents, so agreeing does not test it."
            )
        return reasons

    @property
    def _unswept(self) -> float:
        return self.posterior.run.unswept / self.posterior.problem.graph.num_edges

    def _drifting(self) -> bool:
        mean, error = self.posterior.drift
        return abs(mean) > max(MOST_DRIFT, 2 * error)

    def _r_hats(self) -> dict[str, float]:
        # One of dozens of R-hats passes any limit by chance, so each kind is judged by its median.
        return self.convergence.groupby("quantity", sort=False)["r_hat"].median().dropna().to_dict()

    def _worst_r_hat(self) -> float:
        return max((r for name, r in self._r_hats().items() if name in DECISIVE), default=np.nan)

    def _on_r_hats(self) -> list[str]:
        r_hats = self._r_hats()
        decisive = [
            f"{beside(r_hats[name], MOST_R_HAT)} for {words}"
            for name, words in DECISIVE.items()
            if name in r_hats
        ]
        slow = [
            name.removesuffix("_total")
            for name, value in r_hats.items()
            if name not in DECISIVE and value > MOST_R_HAT
        ]
        if not decisive:
            return []
        sentences = [
            f"R-hat is 1 when chains give the same answers, and up to {MOST_R_HAT} is close "
            f"enough. It is {', '.join(decisive)}."
        ]
        if slow:
            sentences.append(
                f"The chains disagree on the strength of the learned prior {' and '.join(slow)}, "
                "so do not quote a value for it."
            )
        return sentences


@dataclass(frozen=True, eq=False)
class OfRestarts(Evidence):
    """EM is judged by the last step of the restart that was kept, and by the restarts' overlap."""

    run = "restart"
    posterior: Mode

    def num_runs(self) -> int:
        return len(self.posterior.restarts)

    def unsettled(self) -> str:
        steps = self.posterior.restarts[0].change
        settled = steps[-1] < self.posterior.search.tolerance
        return "" if settled else f"the search was cut off at round {len(steps):,}"

    def longer(self) -> Step:
        rounds = max(2 * self.posterior.search.max_rounds, 500)
        return resume(f"Allow {rounds:,} rounds", self.posterior.axes.terms, max_rounds=rounds)

    def more_runs(self, purpose: str, count: int) -> Step:
        return resume(purpose, self.posterior.axes.terms, restarts=count)

    def agree(self) -> bool:
        return self.overlap >= LEAST_AGREEMENT

    def figures(self) -> dict[str, float]:
        change = float(self.posterior.restarts[0].change[-1])
        return {"change": change, "overlap_between": self.overlap}

    def reasons(self) -> list[str]:
        steps, search = self.posterior.restarts[0].change, self.posterior.search
        reasons = [
            f"The best restart's last round, number {len(steps):,}, changed a document's shares "
            f"of the topics by {beside(float(steps[-1]), search.tolerance, 5)} on average. Under "
            f"{search.tolerance:g} counts as settled."
        ]
        if self.num_runs() > 1:
            reasons += [
                "Two restarts agree on the main topic of "
                f"{beside(self.overlap, LEAST_AGREEMENT, 0, '%')} of the documents. From "
                f"{LEAST_AGREEMENT:.0%} their topics count as the same.",
                self._on_recurrence(),
            ]
            if search.start == "spectral":
                reasons.append(
                    "The restarts began from like guesses. Random ones would agree less."
                )
        return reasons
