"""What chains, or restarts of EM, show about a fit. docs/diagnostics.md explains each limit.

Each answer is worked out when it is first asked for, so a verdict pays only for those it needs.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from retinue.diagnostics.traces import convergence, to_arviz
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

_DECISIVE = {
    "log_joint": "the log joint",
    "predictive": "the watched predictions",
    "topic_share": "the largest topics' sizes",
    "path_share": "the popularity path's share",
}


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
    def how_to_run_longer(self) -> str:
        """Say what to ask for."""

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
            f"Topics that recur across {self.run}s (stability {RECURS} or more): "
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
        if self._drifting():
            return "the chains are still on the move"
        if sweeps - warmup < FEWEST_SWEEPS:
            return f"{counted(sweeps - warmup, 'sweep')} after warm-up cannot show convergence"
        return ""

    def how_to_run_longer(self) -> str:
        more = max(2 * self.posterior.run.schedule.num_sweeps, 100)
        return (
            f"Go on to {more:,} sweeps: fit again with --resume --sweeps {more}, or in Python "
            f"with resume=fit, num_sweeps={more}."
        )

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
                f"The fit to the training data {'loses' if drift < 0 else 'gains'} "
                f"{abs(drift):.3f} in log probability per {unit} for each doubling of sweeps; "
                f"under {MOST_DRIFT} counts as settled"
                + (", and so does a change within the chains' noise, as here." if noisy else ".")
            )
        if self.num_runs() == 1 and self.unsettled():
            reasons.append(f"This chain also needs longer. {self.how_to_run_longer()}")
        if self.num_runs() > 1 and posterior.num_topics > 1:
            own = f", and {within:.0%} between one chain's first and last draws"
            reasons += [
                f"Matched topics share {self.overlap:.0%} of their {unit}s between chains"
                f"{'' if np.isnan(within) else own}.",
                self._on_recurrence(),
            ]
        reasons += self._on_r_hats()
        if isinstance(posterior, SampledCorpus) and posterior.restarts:
            reasons.append("All chains share one ranking from EM, so agreeing does not test it.")
        return reasons

    def _drifting(self) -> bool:
        mean, error = self.posterior.drift
        return abs(mean) > max(MOST_DRIFT, 2 * error)

    def _r_hats(self) -> dict[str, float]:
        # One of dozens of R-hats passes any limit by chance, so each kind is judged by its median.
        return self.convergence.groupby("quantity", sort=False)["r_hat"].median().dropna().to_dict()

    def _worst_r_hat(self) -> float:
        return max((r for name, r in self._r_hats().items() if name in _DECISIVE), default=np.nan)

    def _on_r_hats(self) -> list[str]:
        r_hats = self._r_hats()
        decisive = [
            f"{r_hats[name]:.2f} for {words}" for name, words in _DECISIVE.items() if name in r_hats
        ]
        slow = [
            f"{name.removesuffix('_total')} (R-hat {value:.2f})"
            for name, value in r_hats.items()
            if name not in _DECISIVE and value > MOST_R_HAT
        ]
        if not decisive:
            return []
        sentence = f"R-hat is {', '.join(decisive)}; up to {MOST_R_HAT} counts as mixed."
        return [sentence + (f" Do not quote the learned {' or '.join(slow)}." if slow else "")]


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
        return "" if settled else f"EM was cut off at round {len(steps):,}"

    def how_to_run_longer(self) -> str:
        return f"Fit again with `max_rounds={max(2 * self.posterior.search.max_rounds, 500)}`."

    def agree(self) -> bool:
        return self.overlap >= LEAST_AGREEMENT

    def figures(self) -> dict[str, float]:
        change = float(self.posterior.restarts[0].change[-1])
        return {"change": change, "overlap_between": self.overlap}

    def reasons(self) -> list[str]:
        steps, search = self.posterior.restarts[0].change, self.posterior.search
        reasons = [
            f"In its last round of {len(steps):,}, the kept restart moved the mean document's "
            f"topics by {steps[-1]:.2g}; under {search.tolerance:g} counts as settled."
        ]
        if self.num_runs() > 1:
            reasons += [
                f"Matched topics share {self.overlap:.0%} of the documents that they lead between "
                f"restarts; from {LEAST_AGREEMENT:.0%} they count as the same.",
                self._on_recurrence(),
            ]
            if search.start == "spectral":
                reasons.append("Spectral starts are alike, so random ones would agree less.")
        return reasons
