"""Add some edges to a fit by `update`, and compare that with fitting all of them again.

    python benchmarks/updating.py EDGES [--shares 0.02 0.1] [--steps 10] [--newcomers] [--fit JSON]

A random tenth of the edges is the test set. Times are processor seconds on one core. The refit is
timed after a first one, so it finds its kernel compiled. A reader is active with ten edges or more.
"""

import argparse
import json
import time

import numpy as np

import retinue
from retinue.posterior.alignment import match


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def leading(fit, readers):
    return fit.clusters().set_index("id")["topic"][readers].to_numpy()


def divided(edges, share, newcomers, rng):
    """Return the old edges and the new: random ones, or all those of some readers."""
    if newcomers:
        readers = edges["reader"].unique()
        new = edges["reader"].isin(rng.choice(readers, round(share * len(readers)), replace=False))
    else:
        new = rng.permutation(len(edges)) < share * len(edges)
    return edges[~new], edges[new].sample(frac=1, random_state=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("edges")
    parser.add_argument("--shares", type=float, nargs="+", default=[0.02])
    parser.add_argument("--steps", type=int, default=1, help="add the edges in this many updates")
    parser.add_argument("--newcomers", action="store_true", help="add whole new readers")
    parser.add_argument("--update-sweeps", type=int, help="update's num_sweeps")
    parser.add_argument("--fit", type=json.loads, default={}, help="keywords of fit, as JSON")
    parser.add_argument("--power", type=float, help="the ranking of both fits")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    train, test = retinue.read_edges(options.edges).split(0.1, options.seed)

    def fitted(graph, **settings):
        given = {"seed": options.seed, "cores": 1, **options.fit, **settings}
        return retinue.fit(graph, **given).ranked(power=options.power)

    fitted(train, num_chains=1)  # compiles the kernel
    refit, refit_seconds = timed(lambda: fitted(train))
    best = refit.evaluate(test)["recall@20"]
    print(f"{refit.describe()}\nrefit: {refit_seconds:.2f} s, recall@20 {best:.4f}")
    for share in options.shares:
        rng = np.random.default_rng(options.seed)
        old, new = divided(train.to_frame(), share, options.newcomers, rng)
        fit = first = fitted(old, num_topics=refit.num_topics)
        seconds = 0.0
        for step in range(options.steps):
            more, before = new[step :: options.steps], fit
            fit, spent = timed(
                lambda: before.update(more, num_sweeps=options.update_sweeps, cores=1)  # noqa: B023
            )
            seconds += spent
        assert fit.graph == train
        follows = old["reader"].value_counts()
        active = follows.index[follows >= 10]
        was, now, afresh = (leading(each, active) for each in (first, fit, refit))
        matched = match(was, afresh, fit.num_topics)[0][was]
        recall = fit.evaluate(test)["recall@20"]
        print(
            f"{share:.0%} new: {seconds:.2f} s ({seconds / refit_seconds:.1%} of the refit), "
            f"recall@20 {recall:.4f} ({recall / best:.1%}); readers in their topic: "
            f"{np.mean(was == now):.1%} (a refit: {np.mean(was == afresh):.1%} by number, "
            f"{np.mean(matched == afresh):.1%} after matching topics)"
        )


if __name__ == "__main__":
    main()
