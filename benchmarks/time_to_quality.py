"""How much sooner than its peers does retinue give a fit that is as good as theirs?

    python benchmarks/time_to_quality.py lastfm.tsv:100 weak-70000:1000 --peers mallet

A peer runs 1,000 sweeps of LDA, from a text file to a saved fit, and its last labels are scored on
held-out edges. `retinue fit` then runs one chain of the same model, for the fewest sweeps (in tens)
whose last labels score as well. Cases are as in speed.py. Run nothing else meanwhile.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from contenders import ALPHA, BETA, SEED
from speed import Case, measure

import retinue

PEER_SWEEPS = 1000
FEWEST_SWEEPS = 40  # that leave a chain time to merge its extra topics


def sweeps_needed(case, target):
    """Return the fewest sweeps that reach ``target``, or the most that are tried, and the score."""
    run = {"num_topics": case.problem.num_topics, "num_chains": 1, "num_draws": 1, "seed": SEED}
    fit = None
    for sweeps in range(FEWEST_SWEEPS, PEER_SWEEPS + 1, 10):
        run |= {"num_sweeps": sweeps, "num_warmup": sweeps - 1, "resume": fit}
        fit = retinue.fit(case.problem.graph, case.problem.model, **run)
        if (score := case.score(fit.labels)) <= target:
            break
    return sweeps, score


def command_seconds(case, python, sweeps, cache):
    flags = {"model": "lda", "alpha": ALPHA, "beta": BETA, "topics": case.problem.num_topics}
    flags |= {"chains": 1, "draws": 1, "sweeps": sweeps, "warmup": sweeps - 1, "seed": SEED}
    (output := case.folder / "timed.fit").unlink(missing_ok=True)
    os.environ["RETINUE_CACHE"] = str(cache)
    words = (f"--{name}={value}" for name, value in flags.items())
    return measure(python, "-m", "retinue", "fit", case.edges, "-o", output, "--cores=1", *words)[1]


def run_case(case, options):
    peers = {name: case.run(sys.executable, name, PEER_SWEEPS, 1) for name in options.peers}
    name, peer = min(peers.items(), key=lambda pair: pair[1].whole)
    sweeps, score = sweeps_needed(case, peer.perplexity)
    print(
        f"\n{case}\n{name}: {peer.whole:.1f} s, perplexity {peer.perplexity:.1f}, "
        f"{case.nanoseconds(peer, PEER_SWEEPS):.1f} ns an edge and sweep\n"
        f"retinue: perplexity {score:.1f} after {sweeps} sweeps"
        + ("" if score <= peer.perplexity else ", which is NOT as good")
    )
    for index, python in enumerate(options.python or [sys.executable]):
        cache = case.folder / f"kernels{index}"
        first, again = (command_seconds(case, python, sweeps, cache) for _ in range(2))
        print(
            f"  {python}: {first:.1f} s ({peer.whole / first:.1f}x), and with its kernels "
            f"cached {again:.1f} s ({peer.whole / again:.1f}x)",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", metavar="EDGES:TOPICS")
    parser.add_argument("--peers", nargs="+", default=["mallet", "tomotopy"])
    parser.add_argument("--python", action="append", help="time retinue under each of these")
    options = parser.parse_args()
    for name in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            run_case(Case(name, Path(folder)), options)


if __name__ == "__main__":
    main()
