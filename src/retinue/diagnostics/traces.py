"""The chains' traces as ArviZ reads them, and what ArviZ makes of them."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from retinue.errors import InputError
from retinue.posterior.interface import Posterior
from retinue.posterior.sampled import Sampled

if TYPE_CHECKING:
    import pandas as pd

MOST_TOPICS = 20  # only the largest are diagnosed: a fit may have thousands, and ArviZ is slow
FEWEST_SWEEPS = 4  # ArviZ refuses shorter chains


def require_chains(posterior: Posterior) -> Sampled:
    """Return a posterior that was sampled, and refuse any other."""
    if not isinstance(posterior, Sampled):
        raise InputError(
            "This fit is by EM, which has no chains. Fit link-prior or lda for draws, or use "
            "fit.diagnose()."
        )
    return posterior


def to_arviz(posterior: Posterior, *, warmup: bool = False) -> Any:
    """Return an `xarray.Dataset` with a ``draw`` for each sweep, numbered as the sweeps are.

    Parameters
    ----------
    warmup
        Whether to include the sweeps of warm-up.

    Returns
    -------
    ``log_joint``, if the sampler is exact; each learned hyperparameter, as ``NAME_total`` if it has
    an entry for each topic; ``predictive``, the probability through the topics of each watched
    ``pair``; ``topic_share``, each aligned ``topic``'s share of the edges; and ``path_share``.
    """
    import arviz as az

    posterior = require_chains(posterior)
    schedule, graph = posterior.run.schedule, posterior.problem.graph
    first = 0 if warmup else schedule.num_warmup
    values = {
        name: np.array([chain.trace[name][first:] for chain in posterior.chains], float)
        for name in posterior.chains[0].trace
    }
    sizes, predictive = values.pop("sizes"), values.pop("chance")
    sizes /= sizes.sum(axis=-1, keepdims=True)
    if len(posterior.run.watched):
        values["predictive"] = predictive
    values["topic_share"] = np.take_along_axis(sizes, posterior.alignment.labels[:, None], axis=-1)
    if posterior.problem.model.has_path:
        values["path_share"] = sizes[..., -1]
    coords = {
        "pair": [f"{graph.readers[r]} → {graph.writers[w]}" for r, w in posterior.run.watched],
        "topic": np.arange(posterior.num_topics),
    }
    with warnings.catch_warnings():
        # With more chains than sweeps, ArviZ suspects that the axes are swapped.
        warnings.filterwarnings("ignore", "More chains|Found chain dim")
        dataset = az.dict_to_dataset(
            dict(sorted(values.items(), key=lambda item: item[0] != "log_joint")),
            dims={"predictive": ["pair"], "topic_share": ["topic"]},
            coords=coords,
        )
    return dataset.assign_coords(draw=np.arange(first, schedule.num_sweeps) + 1)


def convergence(traces: Any) -> pd.DataFrame:
    """Return ArviZ's diagnostics of what varies in ``traces``, for the largest topics only.

    The columns are ``quantity``, ``which`` (its pair or topic), ``mean``, ``mcse``, ``ess_bulk``,
    ``ess_tail`` and ``r_hat``. R-hat is NaN with one chain.
    """
    import arviz as az
    import pandas as pd

    columns = ["quantity", "which", "mean", "mcse", "ess_bulk", "ess_tail", "r_hat"]
    if traces.sizes["draw"] < FEWEST_SWEEPS:
        return pd.DataFrame(columns=columns)
    traces, over = traces.isel(topic=slice(MOST_TOPICS), missing_dims="ignore"), ("chain", "draw")
    mean = traces.mean(over)
    varies = traces.std(over) > 1e-9 * abs(mean)
    with np.errstate(all="ignore"):  # what never moves has no variance
        figures = [
            mean,
            az.mcse(traces),
            az.ess(traces),
            az.ess(traces, method="tail", prob=(0.05, 0.95)),
            az.rhat(traces) if traces.sizes["chain"] > 1 else mean * np.nan,
        ]
    rows = []
    for name, moved in varies.data_vars.items():
        which = moved[moved.dims[0]].values.tolist() if moved.ndim else [""]
        rows += [
            (name, which[index], *(figure[name].values.flat[index] for figure in figures))
            for index in np.flatnonzero(moved)
        ]
    return pd.DataFrame(rows, columns=columns)
