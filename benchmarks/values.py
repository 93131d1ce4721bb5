"""What a column of ratings or counts adds to the lists.

    python benchmarks/values.py EDGES [--min-value 4] [--by last] [--share 0.2]

Fits are as by default, with 100 topics. Each figure is recall@20, in the mean of some seeds.
"""

import argparse
from dataclasses import replace

import pandas as pd

import retinue


def recalls(train, test, seed):
    def recall(graph, **settings):
        fit = retinue.fit(graph, num_topics=100, num_sweeps=100, seed=seed, cores=1, **settings)
        return fit.evaluate(test)["recall@20"]

    if train.seen is not None:
        return {"low rows forgotten": recall(replace(train, seen=None)), "seen": recall(train)}
    return {
        "unweighted": recall(train),
        "unweighted, alpha 0.03": recall(train, alpha=0.03),
        "weighted": recall(train, weights="values"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("edges")
    parser.add_argument("--columns")
    parser.add_argument("--min-value", type=float)
    parser.add_argument("--by", default="random")
    parser.add_argument("--share", type=float, default=0.1)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    graph = retinue.read_edges(options.edges, columns=options.columns, min_value=options.min_value)
    train, test = graph.split(options.share, by=options.by)
    print(pd.DataFrame(recalls(train, test, seed) for seed in range(options.seeds)).mean())


if __name__ == "__main__":
    main()
