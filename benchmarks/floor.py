"""Time the stages of LDA's sweep on a settled chain, to show how far it is from its floor.

    python benchmarks/floor.py paper:100 twitter.tsv:100

*Fetch* only makes a random number for each edge and loads one word of its writer's counts, which
no sampler of this kind can avoid. *Weigh* also works out whether each edge would keep its label.
"""

import argparse
import time
from functools import partial

import numpy as np
from contenders import ALPHA, BETA
from graphs import graph_named

import retinue
from retinue.inference.kernel import sparse
from retinue.inference.kernel.compiling import compiled
from retinue.inference.kernel.native import round_up
from retinue.inference.kernel.readers import Carried, Fresh
from retinue.inference.kernel.sweep import Kernel, sweep


def fetch(edges, work):
    """Use one random number, or none would be made."""
    return work._replace(joint_ratio=work.joint_ratio.times(edges.uniform(edges.first)))


def never(prior):
    return prior.beta < 0


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="+", metavar="EDGES:TOPICS")
    for case in parser.parse_args().cases:
        source, _, topics = case.rpartition(":")
        run = {"num_topics": int(topics), "num_chains": 1, "num_sweeps": 30, "num_draws": 1}
        fit = retinue.fit(graph_named(source), "lda", alpha=ALPHA, beta=BETA, plain=True, **run)
        data, prior, factors = fit.run.problem.data, fit.run.problem.prior, fit.model.conditional()
        kernel = Kernel(factors, data, prior, False)
        arguments = kernel.arguments(np.ones(2, np.uint32), prior)[0]
        reader_counts = Carried(factors) if kernel.shape.carried else Fresh()
        stages = {
            "fetch": fetch,
            "weigh": partial(sparse.resample, factors._replace(moves=never)),
            "whole": partial(sparse.resample, factors),
        }
        print(f"{case}, ns an edge:", end="")
        for name, resample in stages.items():
            stage = compiled(
                partial(sweep, resample, reader_counts, kernel.shape, round_up(data.num_readers)),
                donate=[0],
            )
            times = []
            for _ in range(5):
                state = kernel.state(fit.labels)
                state.n_kw_store.block_until_ready()
                began = time.perf_counter()
                stage(state, *arguments)[1].log()
                times.append((time.perf_counter() - began) / data.num_edges * 1e9)
            print(f"  {name} {np.median(times):.1f}", end="")
        print()


if __name__ == "__main__":
    main()
