"""Time small jobs from a fresh process, beside the same jobs scripted with tomotopy.

    python benchmarks/small_jobs.py EDGES.tsv [--runs 5]

The file has the columns ``reader`` and ``writer``. *One chain* is LDA with 100 topics, fixed priors
and 100 sweeps. The *default job* is ``retinue fit`` with no options, which runs until its chains
settle. tomotopy gets as many topics, chains and cores, and learns alpha too; it has no rule for
stopping, so it is timed at 100 and at 200 sweeps. A *first run* has to compile, and later runs find
the kernels in the cache. The figures are medians, with Python's bytecode cached.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from contenders import ALPHA, BETA

import retinue
from retinue.fitting.defaults import usual_settings
from retinue.machine.threads import available_cores

HERE = Path(__file__).resolve().parent
# A process for each core, forked so that the file is read and tomotopy imported only once.
TOMOTOPY_CHAINS = """
import multiprocessing, sys, tomotopy
sys.path.append(sys.argv[1])
from contenders import documents

readers = [writers for _, writers in documents(sys.argv[2])]
topics, chains, cores, sweeps = map(int, sys.argv[3:])

def chain(seed):
    model = tomotopy.LDAModel(k=topics, seed=seed)
    for writers in readers:
        model.add_doc(writers)
    model.train(sweeps, workers=1)
    model.save(f"chain{seed}.bin")

with multiprocessing.get_context("fork").Pool(cores) as pool:
    pool.map(chain, range(chains), 1)
"""


def jobs(edges):
    """Return the arguments that Python is given for each job."""
    graph = retinue.read_edges(edges)
    usual = usual_settings(graph)
    print(f"{graph}; the default is {usual}; {available_cores()} cores")
    fit = "-m", "retinue", "fit", edges
    one = f"-o one.fit --model lda --alpha {ALPHA} --beta {BETA} --topics 100 --chains 1 --draws 1"
    one += " --plain --sweeps 100"
    script = HERE / "contenders.py"
    chains = HERE, edges, usual["num_topics"], usual["num_chains"], available_cores()
    return {
        "one chain: retinue fit, first run": (*fit, *one.split()),
        "one chain: retinue fit": (*fit, *one.split()),
        "one chain: retinue in a script": (script, "retinue", edges, ".", 100, 100, 1),
        "one chain: tomotopy": (script, "tomotopy", edges, ".", 100, 100, 1),
        "default job: retinue fit, first run": (*fit, "-o", "all.fit"),
        "default job: retinue fit": (*fit, "-o", "all.fit"),
        "default job: retinue fit --plain": (*fit, "-o", "all.fit", "--plain", "--sweeps", 100),
        "default job: tomotopy, 100 sweeps": ("-c", TOMOTOPY_CHAINS, *chains, 100),
        "default job: tomotopy, 200 sweeps": ("-c", TOMOTOPY_CHAINS, *chains, 200),
        "retinue topics": ("-m", "retinue", "topics", "all.fit"),
        "retinue recommend": ("-m", "retinue", "recommend", "all.fit", graph.readers[0]),
        "retinue --help": ("-m", "retinue", "--help"),
    }


def measure(arguments, folder, cached):
    """Return the seconds that a job takes on the clock, and of the processor's time."""
    environment = os.environ | {
        "RETINUE_CACHE": f"{folder}/kernels" if cached else tempfile.mkdtemp(dir=folder),
        "PYTHONPYCACHEPREFIX": f"{folder}/bytecode",
        "PYTHONDONTWRITEBYTECODE": "",
    }
    command = [sys.executable, *map(str, arguments)]
    began, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began, sum(os.times()[2:4]) - used


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edges", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()

    chosen = jobs(options.edges.resolve())
    if not importlib.util.find_spec("tomotopy"):
        print("tomotopy is not installed, so it is left out.", file=sys.stderr)
        chosen = {name: job for name, job in chosen.items() if "tomotopy" not in name}
    with tempfile.TemporaryDirectory() as folder:
        # The jobs take turns, so that a slow spell hits them all. The first turn fills the caches.
        rows = [
            (name, *measure(job, folder, cached=not (turn and "first run" in name)))
            for turn in range(options.runs + 1)
            for name, job in chosen.items()
        ]
    table = pd.DataFrame(rows[len(chosen) :], columns=["job", "seconds", "processor seconds"])
    print(table.groupby("job", sort=False).median().round(2).rename_axis(None).to_string())


if __name__ == "__main__":
    main()
