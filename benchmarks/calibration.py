"""How often do the 90% intervals of `memberships` hold the truth?

    python benchmarks/calibration.py [--seeds 3]

Each graph is drawn from a model by `retinue.simulate`, and fitted by that model with the true
number of topics and every other setting left at its default. So alpha and beta are learned.
"""

import argparse

import numpy as np
from scipy.optimize import linear_sum_assignment

import retinue
from retinue.diagnostics.simulation import template

# Readers, writers, edges and topics. The intervals were designed on the first two sizes.
SIZES = [
    (400, 600, 12_000, 5),
    (2000, 1000, 30_000, 10),
    (150, 100, 3000, 3),
    (200, 1500, 18_000, 8),
    (600, 300, 48_000, 15),
    (1000, 4000, 20_000, 10),
]
TABLES = ("theta", "phi")
PRIORS = {"lda": {"alpha": 0.1, "beta": 0.05}, "polya-w": {"alpha": 0.1}}


def with_truth(fit, truth, side):
    """Return the table of memberships, with the true value of each share."""
    size = fit.num_topics
    shared = np.bincount(fit.labels.astype(int) * size + truth.labels, minlength=size**2)
    partner = linear_sum_assignment(shared.reshape(size, size), maximize=True)[1]
    ids, values = {
        "readers": (fit.graph.readers, truth.theta),
        "writers": (fit.graph.writers, truth.phi.T),
    }[side]
    table = fit.memberships(side, ids[:])
    return table.assign(truth=values[ids.find(table["id"]), partner[table["topic"]]])


def coverage(truth, model):
    fit = retinue.fit(truth.graph, model, num_topics=len(truth.phi), progress=False)
    tables = (with_truth(fit, truth, side) for side in ("readers", "writers"))
    return [table["truth"].between(table["low"], table["high"]).mean() for table in tables]


def coverages(size, seed):
    """Return the coverage of theta and of phi, under each model."""
    like, figures = template(*size[:3]), []
    for model, priors in PRIORS.items():
        truth = retinue.simulate(model, like=like, num_topics=size[3], seed=seed, **priors)
        figures += coverage(truth, model)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    kinds = ["`lda`", "`polya-w`"]
    header = ["Readers", "Writers", "Edges", "K", *(f"{k}: {t}" for k in kinds for t in TABLES)]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for size in SIZES:
        columns = 100 * np.transpose([coverages(size, seed) for seed in seeds])
        spans = (f"{x.mean():.1f} ({x.min():.1f} to {x.max():.1f})" for x in columns)
        cells = [*(f"{n:,}" for n in size), *spans]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
