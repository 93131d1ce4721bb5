"""Test the verdict's limits against what they are meant to foretell.

Each graph is split, and fitted for 25, 50, ... 400 sweeps. A verdict is set beside the fall in
held-out perplexity that doubling its sweeps really brought, and "recurs" beside whether other
chains list the same writers. It takes about three minutes with one file. Sweeps are plain.

    python benchmarks/verdict.py [EDGES ...]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import retinue
from retinue.posterior.alignment import RECURS
from retinue.posterior.estimates import Estimate, dirichlets
from retinue.predict.evaluation import HeldOut, perplexity, probabilities
from retinue.predict.listing import top_columns

SWEEPS = (25, 50, 100, 200, 400)


def recurrence_agrees(fit):
    """Return the share of topics that recur just when their matches list half their top ten."""
    tens = []
    for chain, labels in zip(fit.chains, fit.alignment.labels, strict=True):
        draws = (dirichlets(fit.problem.predictive(draw), labels) for draw in chain.draws)
        phi = Estimate([each.mean for _, each in draws])
        table = top_columns(phi, fit.posterior.axes, 10, "lift")
        tens.append(table[["topic", "writer"]])
    own = tens.pop(fit.posterior.reference.chain)
    shared = np.bincount(own.merge(pd.concat(tens))["topic"], minlength=fit.num_topics) / len(tens)
    return np.mean((shared >= 5) == (fit.stability >= RECURS))


def trial(graph, num_topics, seed):
    """Return a row for each length of run but the last."""
    train, test = graph.split(0.1, seed=seed)
    held_out, fit, rows = HeldOut.of(train, test), None, []
    for sweeps in SWEEPS:
        settings = {"num_topics": num_topics, "num_chains": 4, "num_draws": 5, "seed": seed}
        fit = retinue.fit(
            train, num_sweeps=sweeps, resume=fit, plain=True, cores=1, progress=False, **settings
        )
        score = perplexity(probabilities(fit.posterior, held_out.reader, held_out.writer))
        if rows:
            rows[-1]["gain %"] = 100 * (1 - score / rows[-1]["perplexity"])
        if sweeps < SWEEPS[-1]:
            verdict = fit.diagnose()
            rows.append({"sweeps": sweeps, "verdict": verdict.headline, "perplexity": score})
            rows[-1] |= verdict.figures | {"recurrence agrees": recurrence_agrees(fit)}
    return pd.DataFrame(rows).assign(topics=num_topics, seed=seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("edges", nargs="*", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    real = {"Debian": retinue.debian_graph()}
    real |= {str(path): retinue.read_edges(path) for path in options.edges}
    tables = []
    for seed in range(options.seeds):
        cases = [("planted", retinue.planted_graph(seed=seed).graph, k) for k in (5, 10)]
        cases += [(name, graph, k) for name, graph in real.items() for k in (50, 500)]
        tables += [trial(graph, k, seed).assign(graph=name) for name, graph, k in cases]
    table = pd.concat(tables).set_index(["graph", "topics", "seed", "sweeps"]).sort_index()
    print(table.round(3).to_string(), end="\n\n")
    gains = table.groupby("verdict")["gain %"].agg(["size", "min", "median", "max"])
    print(gains.round(1).to_string(), end="\n\n")
    print(table.groupby(["graph", "topics"])["recurrence agrees"].mean().round(2).to_string())


if __name__ == "__main__":
    main()
