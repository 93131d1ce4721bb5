"""Time every public operation on graphs of several shapes, in Python and on the command line.

python benchmarks/breadth.py [--edges 100000 1000000] [--shapes NAME ...] [--commands]

Each fit is the default model with two chains of 20 sweeps. The table is in seconds. In Python,
compiling is left out, and an operation may reuse what one before it worked out. Each command
starts from nothing.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import retinue
from retinue.data.export import write_table

# Edges a reader, edges a writer in the pool, and the number of topics.
SHAPES = {
    "ordinary": (30, 10, 100),
    "tiny readers": (3, 10, 100),
    "huge readers": (10_000, 0.2, 100),
    "celebrity": (4, 10, 100),
    "K=5": (30, 10, 5),
    "K=5000": (30, 10, 5000),
}


def graph_of(shape, size):
    per_reader, per_writer, _ = SHAPES[shape]
    graph = retinue.planted_graph(
        num_readers=max(size // per_reader, 4),
        num_writers=int(size / per_writer),
        num_edges=size,
        num_topics=20,
    ).graph
    if shape != "celebrity":
        return graph
    everyone = pd.DataFrame({"reader": np.arange(graph.num_readers), "writer": -1})
    return retinue.read_edges(pd.concat([graph.to_frame(), everyone]))


def timed(seconds, name, function, *arguments, **options):
    began = time.perf_counter()
    result = function(*arguments, **options)
    seconds[name] = time.perf_counter() - began
    return result


def in_python(folder, topics, reader, writer):
    seconds, run = {}, {"num_topics": topics, "num_chains": 2, "progress": False}
    graph = timed(seconds, "read", retinue.read_edges, folder / "train.csv")
    retinue.fit(graph, num_sweeps=1, **run)
    fit = timed(seconds, "fit", retinue.fit, graph, num_sweeps=20, **run)
    timed(seconds, "save", fit.save, folder / "a.fit")
    fit = timed(seconds, "load", retinue.load, folder / "a.fit")
    timed(seconds, "topics", fit.topics)
    timed(seconds, "recommend", fit.recommend, reader)
    timed(seconds, "recommend all", fit.recommend)
    timed(seconds, "new reader", fit.recommend, follows=[writer])
    timed(seconds, "explain", fit.explain, reader, writer)
    timed(seconds, "similar", fit.similar, writer)
    timed(seconds, "evaluate", fit.evaluate, folder / "test.csv")
    timed(seconds, "export", fit.export, folder / "tables")
    timed(seconds, "report", fit.report, folder / "report.html")
    return seconds


def on_the_command_line(folder, topics, reader, writer):
    lines = {
        "read": "inspect train.csv",
        "fit": f"fit train.csv -o a.fit --topics {topics} --chains 2 --sweeps 20",
        "topics": "topics a.fit",
        "recommend": f"recommend a.fit {reader}",
        "recommend all": "recommend a.fit --all -o all.csv",
        "new reader": f"recommend a.fit --follows {writer}",
        "explain": f"explain a.fit {reader} {writer}",
        "similar": f"similar a.fit {writer}",
        "evaluate": "evaluate a.fit test.csv",
        "export": "export a.fit tables",
        "report": "report a.fit -o report.html",
        "--help": "--help",
    }
    seconds, quietly = {}, {"cwd": folder, "check": True, "capture_output": True}
    for name, line in lines.items():
        timed(
            seconds,
            name,
            subprocess.run,
            [sys.executable, "-m", "retinue", *line.split()],
            **quietly,
        )
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=SHAPES)
    parser.add_argument("--commands", action="store_true", help="time the command line instead")
    options = parser.parse_args()

    measure = on_the_command_line if options.commands else in_python
    for size in options.edges:
        columns = {}
        for shape in options.shapes:
            train, test = graph_of(shape, size).split(0.05)
            with tempfile.TemporaryDirectory() as folder:
                write_table(train.to_frame(), Path(folder, "train.csv"))
                write_table(test.to_frame(), Path(folder, "test.csv"))
                ids = train.readers[0], train.writers[train.num_writers - 1]
                columns[shape] = measure(Path(folder), SHAPES[shape][2], *ids)
        print(f"\n{size:,} edges\n{pd.DataFrame(columns).round(2).to_string()}", flush=True)


if __name__ == "__main__":
    main()
