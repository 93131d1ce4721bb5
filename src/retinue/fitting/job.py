"""How a fit is carried out, as opposed to what is fitted."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from retinue.errors import InputError, require_count
from retinue.fitting.cluster import Cluster
from retinue.io.atomic import FilePath, require_replaceable
from retinue.models.model import Model
from retinue.posterior.em_run import EMRun
from retinue.posterior.run import Run
from retinue.posterior.saved import read_run

R = TypeVar("R", Run, EMRun)


@dataclass(frozen=True, kw_only=True)
class Job:
    """The arguments of `retinue.fit` that never change its result."""

    cores: int | None = None
    progress: bool | None = None
    cluster: Cluster | None = None
    checkpoint: FilePath | None = None
    resume: Run | EMRun | FilePath | None = None

    def __post_init__(self) -> None:
        if self.cores is not None:
            require_count("cores", self.cores)
        if not isinstance(self.cluster, Cluster | None):
            raise InputError(f"`cluster` must be a retinue.Cluster, not {self.cluster!r}.")
        if self.checkpoint is not None:
            require_replaceable(self.checkpoint, "fit")

    def resumed(self, model: object) -> Run | EMRun | None:
        """Return the run to resume, if any. ``model`` may be the user's own, which opens it."""
        if isinstance(self.resume, Run | EMRun | None):
            return self.resume
        return read_run(self.resume, model if isinstance(model, Model) else None)

    def earlier(self, model: object, kind: type[R] = Run) -> R | None:  # type: ignore[assignment]
        """Return what `resumed` does, which must be of this ``kind``."""
        if (run := self.resumed(model)) is None or isinstance(run, kind):
            return run
        raise InputError(f"Cannot resume: {_other_kind(run)}. Leave out `model` or `resume`.")

    def kept(self, model: object, kind: type[R] = Run) -> R | None:  # type: ignore[assignment]
        """Return the work in the checkpoint, unless there is none or it is what `earlier` gives."""
        if self.checkpoint is None or self.checkpoint == self.resume:
            return None
        path = Path(self.checkpoint).expanduser()
        if not (path.is_file() and path.stat().st_size):
            return None
        try:
            run = read_run(path, model if isinstance(model, Model) else None)
        except InputError as error:
            raise self.other_work("this fit cannot open it") from error
        if not isinstance(run, kind):
            raise self.other_work(_other_kind(run))
        return run

    def say(self, message: str) -> None:
        """Tell the user how a search is going, unless they asked for silence."""
        if self.progress is not False:
            print(message, file=sys.stderr, flush=True)

    def other_work(self, difference: str) -> InputError:
        """Return the error for a checkpoint that belongs to another fit."""
        return InputError(
            f"{self.checkpoint} holds the work of another fit: {difference}. It was left alone. To "
            "go on with it, give the same data and `resume`; to start afresh, remove or rename it."
        )


def _other_kind(run: object) -> str:
    if isinstance(run, EMRun):
        return "it was fitted by EM, and this one is sampled"
    return "it was sampled, and this one is by EM"
