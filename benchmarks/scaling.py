"""Time one chain on one core, in shards on threads, and in shards on processes.

    python benchmarks/scaling.py follows.tsv
    python benchmarks/scaling.py follows.tsv --memory 1 2 4 --sweeps 14
    python benchmarks/scaling.py follows.tsv --chains 8

It needs Linux, and to time them as many idle cores as shards. The processes talk over 127.0.0.1.
Memory is all that is resident, as `/usr/bin/time` counts it, and kernels are compiled afresh.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

import retinue
from retinue.io.writing import write_table
from retinue.posterior.sampled import Sampled
from retinue.predict.evaluation import HeldOut, perplexity, probabilities

COLUMNS = {
    "fit": "Fit, s",
    "sweep": "A sweep, ms",
    "cpu": "Its CPU time, ms",
    "read": "Peak in reading, MB",
    "peak": "Peak, MB",
    "held": "Held in sampling, MB",
    "sent": "Sent a sweep, MB",
}


def megabytes(field):
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[field].split()[0]) * 1024 / 1e6


def work(edges, output, run, cluster):
    """Fit in this process, and print what it took."""
    graph, marks = retinue.read_edges(edges, low_memory=bool(cluster)), []
    read, began = megabytes("VmHWM"), time.perf_counter()
    from retinue.inference.gibbs import Sampler

    def observe(*arguments, plain=Sampler.observe):
        sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent / 1e6
        marks.append((time.perf_counter(), time.process_time(), sent, megabytes("VmRSS")))
        return plain(*arguments)

    Sampler.observe = observe  # called after each sweep
    cluster = retinue.Cluster(*cluster) if cluster else None
    fit = retinue.fit(graph, **run, num_chains=1, plain=True, progress=False, cluster=cluster)
    seconds = time.perf_counter() - began
    sweep, cpu, sent, _ = np.diff(marks, axis=0).mean(axis=0)  # the first sweep also compiles
    sent = sent / cluster.num_processes if cluster else 0
    if cluster is None or cluster.leads:
        fit.save(output)
    peak = megabytes("VmHWM")
    print(json.dumps([seconds, 1000 * sweep, 1000 * cpu, read, peak, np.max(marks, 0)[3], sent]))


def measure(edges, output, run, count):
    """Return the largest of each figure among ``count`` processes."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    workers = []
    for index in range(count):
        job = [str(edges), str(output), run, [address, count, index] if count > 1 else None]
        command = [sys.executable, __file__, "--work", json.dumps(job)]
        workers.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    printed = [worker.communicate()[0] for worker in workers]
    if any(worker.returncode for worker in workers):
        sys.exit("A fit failed.")
    figures = np.max([json.loads(text.splitlines()[-1]) for text in printed], axis=0)
    return dict(zip(COLUMNS, figures, strict=True))


def cells(figures):
    return " | ".join(f"{value:,.{int(value < 100)}f}" for value in figures)


def tabulate_memory(edges, common, counts):
    """Print what does not depend on the cores, for each number of processes with a shard each."""
    names = "read", "peak", "held", "sent"
    print("| Processes |", " | ".join(COLUMNS[name] for name in names), "|")
    print("|---" * (len(names) + 1) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for count in counts:
            run = common | {"cores": 1, "shards": count}
            figures = measure(edges, Path(folder, "scaling.fit"), run, count)
            print(f"| {count} | {cells(figures[name] for name in names)} |", flush=True)


def compare_chains(train, test, run, shards):
    """Print single chains' perplexities, which vary with the seed by more than with the shards."""
    pairs = HeldOut.of(train, test)[:2]
    for number in (1, shards):
        whole = retinue.fit(train, **run, plain=True, shards=number).run
        singles = (retinue.Fit(Sampled(replace(whole, chains=(chain,)))) for chain in whole.chains)
        scores = np.array([perplexity(probabilities(fit.posterior, *pairs)) for fit in singles])
        error = scores.std(ddof=1) / np.sqrt(len(scores))
        print(
            f"{number} shard(s): {scores.mean():,.0f} +- {error:,.0f}", scores.round(), flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("edges", help="an edge list")
    parser.add_argument("--model", default="polya-w")
    for name, default in {"topics": 100, "sweeps": 100, "shards": 2, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--memory", type=int, nargs="+", metavar="PROCESSES", help="time nothing")
    parser.add_argument("--chains", type=int, help="compare perplexities over this many chains")
    options = parser.parse_args()
    os.environ["RETINUE_CACHE"] = "off"
    common = {
        "model": options.model,
        "num_topics": options.topics,
        "num_sweeps": options.sweeps,
        "seed": options.seed,
    }
    if options.memory:
        return tabulate_memory(options.edges, common, options.memory)
    graph, shards = retinue.read_edges(options.edges), options.shards
    train, test = graph.split(0.01 if graph.num_edges > 5e6 else 0.05)
    if options.chains:
        return compare_chains(train, test, common | {"num_chains": options.chains}, shards)
    ways = {
        "One core": ({"cores": 1}, 1),
        f"{shards} shards, threads": ({"cores": shards, "shards": shards}, 1),
        f"{shards} shards, processes": ({"cores": 1, "shards": shards}, shards),
    }
    print(f"{train}, {common}. CPU time and memory are those of one process.\n")
    print("| |", " | ".join([*COLUMNS.values(), "Speed-up of a sweep", "Perplexity"]), "|")
    print("|---" * (len(COLUMNS) + 3) + "|")
    with tempfile.TemporaryDirectory() as folder:
        edges, output, sweeps = Path(folder, "edges.csv"), Path(folder, "scaling.fit"), []
        write_table(train.to_frame(), edges)
        for way, (run, count) in ways.items():
            figures = measure(edges, output, common | run, count)
            fit = retinue.load(output)
            score = perplexity(probabilities(fit.posterior, *HeldOut.of(fit.graph, test)[:2]))
            sweeps.append(figures["sweep"])
            row = cells(figures.values())
            print(f"| {way} | {row} | {sweeps[0] / sweeps[-1]:.2f} | {score:,.1f} |", flush=True)


if __name__ == "__main__":
    work(*json.loads(sys.argv[2])) if sys.argv[1:2] == ["--work"] else main()
