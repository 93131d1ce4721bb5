"""Time a sweep of every model under both rules, beside `lda` with its defaults.

python benchmarks/sweeps.py EDGES [--topics 100] [--models NAME ...]

The time is the processor time of a whole fit of one chain, once compiled, for each edge and sweep.
"""

import argparse
import time

import retinue
from retinue.models.core.conditional import Factors
from retinue.models.names import NAMES


def nanoseconds(graph, name, rule, topics, sweeps):
    run = {"rule": rule, "num_topics": topics, "num_chains": 1, "plain": True, "progress": False}
    retinue.fit(graph, name, num_sweeps=1, **run)
    began = time.process_time()
    fit = retinue.fit(graph, name, num_sweeps=sweeps, **run)
    kernel = "fast" if isinstance(fit.model.conditional(), Factors) else "general"
    return kernel, (time.process_time() - began) / sweeps / graph.num_edges * 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edges")
    parser.add_argument("--topics", type=int, default=100)
    parser.add_argument("--sweeps", type=int, default=100)
    parser.add_argument("--models", nargs="+", default=NAMES, choices=NAMES, metavar="NAME")
    parser.add_argument("--rules", nargs="+", default=("exact", "published"))
    options = parser.parse_args()

    graph, size = retinue.read_edges(options.edges), (options.topics, options.sweeps)
    _, lda = nanoseconds(graph, "lda", "exact", *size)
    print(f"{graph}; K={options.topics}; lda takes {lda:.1f} ns")
    for name in options.models:
        for rule in options.rules:
            kernel, taken = nanoseconds(graph, name, rule, *size)
            print(f"{name:18}{rule:11}{kernel:9}{taken:7.1f} ns{taken / lda:7.2f}x", flush=True)


if __name__ == "__main__":
    main()
