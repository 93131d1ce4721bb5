"""Time retinue beside tomotopy and MALLET: LDA with equal topics, priors, sweeps and threads.

    python benchmarks/speed.py paper:100 twitter.tsv:100 gowalla.tsv:1500

Each case is a graph, as graphs.py names them, and a number of topics. It needs ``pip install
tomotopy``, and MALLET on the PATH (``conda install -c conda-forge mallet``); a peer that is missing
is left out. Run nothing else meanwhile.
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
from graphs import graph_named

from retinue.inference.draws import Draw
from retinue.models.lda import LDA
from retinue.posterior.pairs import pair_probabilities
from retinue.posterior.run import Problem
from retinue.predict.evaluation import HeldOut, perplexity

CONTENDERS = Path(__file__).with_name("contenders.py")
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


def labels_in(folder, graph):
    table = pl.read_parquet(folder / "labels.parquet")
    reader, writer = graph.readers.find(table["reader"]), graph.writers.find(table["writer"])
    order = np.lexsort((writer, reader))
    if not (
        np.array_equal(reader[order], graph.reader) and np.array_equal(writer[order], graph.writer)
    ):
        raise RuntimeError("A contender fitted other edges than it was given.")
    return table["topic"].to_numpy()[order]


class Case:
    """A graph split into a file to fit and edges to score, and the LDA that every tool fits."""

    def __init__(self, name, folder):
        self.source, _, topics = name.rpartition(":")
        graph = graph_named(self.source)
        train, test = graph.split(0.01 if graph.num_edges > 5e6 else 0.05, SEED)
        self.folder, self.edges = folder, folder / "edges.tsv"
        reader = train.readers.to_series().gather(train.reader)
        writer = train.writers.to_series().gather(train.writer)
        pl.DataFrame({"reader": reader, "writer": writer}).write_csv(self.edges, separator="\t")
        self.problem = Problem(train, LDA(alpha=ALPHA, beta=BETA), int(topics))
        self.held_out = HeldOut.of(train, test)

    def __str__(self):
        return f"{self.source}: {self.problem.graph}; K={self.problem.num_topics}"

    def score(self, labels):
        """The one scorer: the normalised perplexity of LDA's predictive at one labelling."""
        mixture = self.problem.predictive(Draw(0, labels, {})).mixture()
        return perplexity(pair_probabilities(*mixture, self.held_out.reader, self.held_out.writer))

    def run(self, python, name, sweeps, threads):
        """Time one of the contenders in a process of its own, and score its last labels."""
        job = python, CONTENDERS, name, self.edges, self.folder
        printed, seconds, peak = measure(*job, self.problem.num_topics, sweeps, threads)
        sampling = float((printed + measure(*job, "--labels")[0])[-1])
        return Row(sampling, seconds, peak, self.score(labels_in(self.folder, self.problem.graph)))

    def nanoseconds(self, row, sweeps):
        return row.sampling / sweeps / self.problem.graph.num_edges * 1e9


def run_case(case, options, contenders):
    print(f"\n{case}, {options.threads} thread(s)")
    print(f"{'':18}  ns/edge/sweep  sampling, s  file to fit, s  peak MB  perplexity")
    ours, peers = {}, []
    for title, (python, name) in contenders.items():
        row = case.run(python, name, options.sweeps, options.threads)
        cells = title, case.nanoseconds(row, options.sweeps), *row
        print("{:18}{:15.1f}{:13.1f}{:16.1f}{:9.0f}{:12.1f}".format(*cells), flush=True)
        if name == "retinue":
            ours[title] = row
        else:
            peers.append(row)
    for title, row in ours.items() if peers else ():
        print(
            f"{title}: {min(peer.sampling for peer in peers) / row.sampling:.2f}x the faster peer "
            f"per sweep, {min(peer.whole for peer in peers) / row.whole:.2f}x file to fit"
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
            run_case(Case(case, Path(folder)), options, contenders)


if __name__ == "__main__":
    main()
