"""The default fit beside plain sweeps: its verdict, time, agreement and predictions.

    python benchmarks/mixing.py debian:50 EDGES[:TOPICS[:READERS]] ...

TOPICS is the default if it is left out. READERS keeps that many, as in quality.py. A tenth of the
edges is held out. Times are CPU times of `retinue.fit`, once its kernels are compiled.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from quality import read_sample

import retinue
from retinue.posterior.pairs import pair_probabilities
from retinue.predict.evaluation import HeldOut, perplexity, probabilities

PLAIN = {"plain": True, "num_sweeps": 100, "num_draws": 5}  # the default fit of release 0.2.0
LONG = 1000  # sweeps of the plain chain that a default chain is set against


def measure(graph, num_topics, seed):
    """Return a row that compares whole fits, and a row that compares single chains."""
    train, test = graph.split(0.1, seed=seed)
    pairs = HeldOut.of(train, test)[:2]

    def timed(**settings):
        began = time.process_time()
        fit = retinue.fit(train, num_topics=num_topics, seed=seed, progress=False, **settings)
        return fit, time.process_time() - began

    def last_draw(fit):
        """Return the perplexity of a chain's last draw: the geometric mean over the chains."""
        mixtures = (fit.problem.predictive(chain.latest).mixture() for chain in fit.chains)
        return perplexity(np.concatenate([pair_probabilities(*each, *pairs) for each in mixtures]))

    timed(num_chains=1, num_sweeps=31, num_warmup=30)  # compiles every kernel
    fits = {}
    for name, settings in (("plain", PLAIN), ("default", {})):
        fit, seconds = timed(**settings)
        verdict = fit.diagnose()
        fits[name] = {
            "topics": fit.num_topics,
            "sweeps": fit.settings["num_sweeps"],
            "verdict": verdict.status,
            "drift": verdict.figures["drift"],
            "seconds": seconds,
            "overlap": verdict.figures["overlap_between"],
            "perplexity": perplexity(probabilities(fit.posterior, *pairs)),
        }
    long, long_seconds = timed(plain=True, num_chains=1, num_sweeps=LONG)
    target = last_draw(long)
    return fits, {
        f"{LONG} plain: seconds": long_seconds,
        f"{LONG} plain: perplexity": target,
        "default: time ratio": seconds / len(fit.chains) / long_seconds,
        "default: perplexity ratio": last_draw(fit) / target,
    }


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", metavar="EDGES[:TOPICS[:READERS]]")
    parser.add_argument("--seed", type=int, default=0, help="decides the split and the chains")
    options = parser.parse_args()

    ratios, chains = {}, {}
    for case in options.cases:
        source, *numbers = case.split(":")
        num_topics, num_readers = [*map(int, numbers), None, None][:2]
        graph = retinue.debian_graph() if source == "debian" else read_sample(source, num_readers)
        name = "/".join(Path(case).parts[-2:])
        fits, chains[name] = measure(graph, num_topics, options.seed)
        show(f"{name}: {graph}", pd.DataFrame.from_dict(fits, "index"))
        figures = ("seconds", "overlap", "perplexity")
        ratios[name] = {
            figure: fits["default"][figure] / fits["plain"][figure] for figure in figures
        }
    for title, rows in (("Default over plain", ratios), ("One chain's last draw", chains)):
        table = pd.DataFrame.from_dict(rows, "index")
        show(title, pd.concat([table, table.mean().to_frame("mean").T]))


if __name__ == "__main__":
    main()
