"""Time retinue beside tomotopy and MALLET: LDA with equal topics, priors, sweeps and threads.

    python benchmarks/speed.py paper:100 twitter.tsv:100 gowalla.tsv:1500

Each case is an edge list and a number of topics; ``paper`` is a planted graph of the size in Cha
et al. 2013. It needs ``pip install tomotopy``, and MALLET on the PATH (``conda install -c
conda-forge mallet``); a peer that is missing is left out. Run nothing else meanwhile.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from contenders import ALPHA, BETA, SEED

import retinue
from retinue.inference.draws import Draw
from retinue.models.lda import LDA
from retinue.posterior.pairs import pair_probabilities
from retinue.posterior.run import Problem
from retinue.predict.evaluation import HeldOut, perplexity

CONTENDERS = Path(__file__).with_name("contenders.py")
PAPER = {
    "num_readers": 14_000,
    "num_writers": 12_000_000,
    "num_edges": 10_100_000,
    "num_topics": 100,
    "num_celebrities": 2000,
    "popular_share": 0.1,
}
# A child's peak starts from its parent's size, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak * (1 if sys.platform == "darwin" else 1024))
"""


class Row(NamedTuple):
    sampling: float
    whole: float
    peak: float
    perplexity: float


def measure(*command):
    """Run a command, and return what it printed, its seconds, and its peak memory in MB."""
    began = time.perf_counter()
    arguments = [sys.executable, "-c", MEASURE, *map(str, command)]
    *printed, peak = subprocess.check_output(arguments, text=True).splitlines()
    return printed, time.perf_counter() - began, int(peak) / 1e6


def score(problem, held_out, labels):
    """The one scorer: the normalised perplexity of LDA's predictive at one labelling."""
    mixture = problem.predictive(Draw(0, labels, {})).mixture()
    return perplexity(pair_probabilities(*mixture, held_out.reader, held_out.writer))


def labels_in(folder, graph):
    table = pl.read_parquet(folder / "labels.parquet")
    reader, writer = graph.readers.find(table["reader"]), graph.writers.find(table["writer"])
    order = np.lexsort((writer, reader))
    if not (
        np.array_equal(reader[order], graph.reader) and np.array_equal(writer[order], graph.writer)
    ):
        raise RuntimeError("A contender fitted other edges than it was given.")
    return table["topic"].to_numpy()[order]


def sweeps_to_reach(target, problem, held_out, most):
    """Return after how many sweeps, in tens, the timed chain first scores ``target`` or less."""
    run = {"num_topics": problem.num_topics, "num_chains": 1, "num_draws": 1, "seed": SEED}
    run, fit = run | {"plain": True}, None
    for sweeps in range(10, most + 1, 10):
        fit = retinue.fit(problem.graph, problem.model, **run, num_sweeps=sweeps, resume=fit)
        if score(problem, held_out, fit.labels) <= target:
            return sweeps
    return None


def graph_named(source):
    return retinue.planted_graph(**PAPER).graph if source == "paper" else retinue.read_edges(source)


def run_case(case, options, contenders, folder):
    source, _, topics = case.rpartition(":")
    graph = graph_named(source)
    train, test = graph.split(0.01 if graph.num_edges > 5e6 else 0.05, SEED)
    edges = folder / "edges.tsv"
    ids = (
        train.readers.to_series().gather(train.reader),
        train.writers.to_series().gather(train.writer),
    )
    pl.DataFrame({"reader": ids[0], "writer": ids[1]}).write_csv(edges, separator="\t")
    problem, held_out = (
        Problem(train, LDA(alpha=ALPHA, beta=BETA), int(topics)),
        HeldOut.of(train, test),
    )

    print(f"\n{source}: {train}; K={topics}, {options.threads} thread(s)")
    print(f"{'':18} sweeps  ns/edge/sweep  sampling, s  file to fit, s  peak MB  perplexity")

    def row(title, python, name, sweeps):
        job = python, CONTENDERS, name, edges, folder
        printed, seconds, peak = measure(*job, topics, sweeps, options.threads)
        sampling = float((printed + measure(*job, "--labels")[0])[-1])
        found = Row(sampling, seconds, peak, score(problem, held_out, labels_in(folder, train)))
        cells = title, sweeps, sampling / sweeps / train.num_edges * 1e9, *found
        print("{:18}{:7}{:15.1f}{:13.1f}{:16.1f}{:9.0f}{:12.1f}".format(*cells), flush=True)
        return found

    rows = {title: row(title, *job, options.sweeps) for title, job in contenders.items()}
    ours = [title for title in rows if title.startswith("retinue")]
    peers = [found for title, found in rows.items() if title not in ours]
    if not peers:
        return
    fastest = min(peers)
    sweeps = sweeps_to_reach(fastest.perplexity, problem, held_out, 2 * options.sweeps)
    sooner = {title: row(title, *contenders[title], sweeps) for title in ours if sweeps}
    for title in ours:
        per_sweep = fastest.sampling / rows[title].sampling
        whole = min(peer.whole for peer in peers) / rows[title].whole
        reach = f"{fastest.sampling / sooner[title].sampling:.2f}x" if sweeps else "did not get"
        print(
            f"{title}: {per_sweep:.2f}x the faster peer per sweep, {whole:.2f}x file to fit, "
            f"{reach} to its final perplexity"
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=["paper:100"], metavar="EDGES:TOPICS")
    parser.add_argument("--sweeps", type=int, default=100)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--python", action="append", help="time retinue under each of these")
    options = parser.parse_args()
    os.environ["RETINUE_CACHE"] = "off"  # every job pays for its compiling

    contenders = {}
    for python in options.python or [sys.executable]:
        version = subprocess.check_output([python, "--version"], text=True).split()[1]
        contenders[f"retinue, {version}"] = python, "retinue"
    for name, found in (
        ("tomotopy", importlib.util.find_spec("tomotopy")),
        ("mallet", shutil.which("mallet")),
    ):
        if found:
            contenders[name] = sys.executable, name
        else:
            print(f"{name} is not installed, so it is left out.", file=sys.stderr)
    for case in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            run_case(case, options, contenders, Path(folder))


if __name__ == "__main__":
    main()
