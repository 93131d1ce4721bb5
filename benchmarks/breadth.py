"""Time every public operation on data of several shapes, at one size and at ten times that size.

    python benchmarks/breadth.py [graphs|models|documents|verify ...] [--edges 100000]
                                 [--shapes NAME ...] [--only OPERATION ...] [--commands]

Everything runs on one core. A table gives the processor's seconds at the larger size for each
shape, and the most MB that the operation added. *Growth* is the worst ratio of the larger size's
figure to the smaller's, where less than 0.02 s or 10 MB counts as that much.

A fit is two chains of 20 sweeps, or two restarts of 10 rounds. Under ``K=5000``, `models` uses 500
topics and `documents` 100, since some of them pay for every topic at every edge. In Python,
importing and compiling are left out, and each operation gets a newly opened fit. With
``--commands`` each is a new process, which finds its kernels in the cache.
"""

import argparse
import contextlib
import ctypes
import gc
import os
import platform
import subprocess
import sys
import tempfile
import threading
import warnings
from functools import partial
from time import process_time

import numpy as np
import pandas as pd
import psutil

import retinue
from retinue.io.writing import write_table

# Edges a reader, edges a writer in the pool, and the topics of a graph and of documents.
SHAPES = {
    "ordinary": (30, 10, 100, 20),
    "tiny readers": (3, 10, 100, 20),
    "huge readers": (10_000, 0.2, 100, 20),
    "celebrity": (4, 10, 100, 20),
    "K=5": (30, 10, 5, 5),
    "K=5000": (30, 10, 5000, 100),
}
MODELS = "lda f2step simple polya-wr 2path-wr hyperprior-wr wlda-w"
FLOORS = {"seconds": 0.02, "MB": 10}


def graph_of(shape, size):
    per_reader, per_writer, *_ = SHAPES[shape]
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


def write_edges(shape, size):
    train, test = graph_of(shape, size).split(0.05)
    write_table(train.to_frame(), "train.csv")
    write_table(test.to_frame(), "test.csv")
    return train


def fitting(source, file, output, model, **settings):
    """Return a fit as an operation, with a short fit ahead of it that compiles its kernels."""
    flags = " ".join(
        f"--{name.removeprefix('num_').replace('_', '-')} {value}"
        for name, value in settings.items()
    )
    length = "max_rounds" if "max_rounds" in settings else "num_sweeps"
    return (
        lambda: retinue.fit(source, model, **settings | {length: 1}),
        lambda _: retinue.fit(source, model, **settings).save(output),
        f"fit {file} -o {output} --model {model} {flags}",
    )


def on(path, call, command=None):
    """Return an operation: what comes before it, the timed call on that, and its command."""
    return partial(retinue.load, path), call, command


def alone(call, command=None):
    return lambda: None, lambda _: call(), command


def graphs(shape, size):
    graph, topics = write_edges(shape, size), SHAPES[shape][2]
    reader = graph.readers[int(np.bincount(graph.reader).argmax())]
    writer = graph.writers[int(np.bincount(graph.writer).argmax())]
    follows = [writer, graph.writers[graph.num_writers - 1]]
    run, a = {"num_topics": topics, "num_sweeps": 20}, partial(on, "a.fit")
    compare = {"rule": "exact", "num_seeds": 2, "num_trials": 0, **run}
    return {
        "read": alone(lambda: retinue.read_edges("train.csv"), "inspect train.csv"),
        "split": alone(lambda: graph.split(0.1)),
        "fit": fitting(graph, "train.csv", "a.fit", "polya-w", num_chains=2, **run),
        "save": a(lambda fit: fit.save("b.fit")),
        "load": alone(lambda: retinue.load("a.fit")),
        "alignment": a(lambda fit: fit.alignment),
        "topics": a(lambda fit: fit.topics(), "topics a.fit"),
        "memberships": a(lambda fit: fit.memberships(), "memberships a.fit -o out.csv"),
        "writers' shares": a(
            lambda fit: fit.memberships("writers"), "memberships a.fit --side writers -o out.csv"
        ),
        "recommend one": a(lambda fit: fit.recommend(reader), f"recommend a.fit {reader}"),
        "recommend all": a(lambda fit: fit.recommend(), "recommend a.fit --all -o out.csv"),
        "new reader": a(
            lambda fit: fit.recommend(follows=follows),
            "recommend a.fit --follows {} {}".format(*follows),
        ),
        "explain": a(lambda fit: fit.explain(reader, writer), f"explain a.fit {reader} {writer}"),
        "explain by follow": a(lambda fit: fit.explain(reader, writer, by="follow")),
        "similar": a(lambda fit: fit.similar(writer), f"similar a.fit {writer}"),
        "similar readers": a(
            lambda fit: fit.similar(reader, side="readers"),
            f"similar a.fit {reader} --side readers",
        ),
        "evaluate": a(lambda fit: fit.evaluate("test.csv"), "evaluate a.fit test.csv"),
        "export": a(lambda fit: fit.export("tables"), "export a.fit tables"),
        "diagnose": a(lambda fit: fit.diagnose()),
        "report": a(lambda fit: fit.report("a.html"), "report a.fit -o a.html"),
        "compare": (
            lambda: retinue.compare(graph, "polya-w", **compare | {"num_sweeps": 1}),
            lambda _: retinue.compare(graph, "polya-w", **compare),
            f"compare train.csv --models polya-w --rule exact --seeds 2 --trials 0 --sweeps 20 "
            f"--topics {topics}",
        ),
    }


def models(shape, size):
    graph, topics = write_edges(shape, size), min(SHAPES[shape][2], 500)
    run = {"num_topics": topics, "num_chains": 2, "num_sweeps": 20}
    operations = {}
    for name in MODELS.split():
        operations[f"fit {name}"] = fitting(graph, "train.csv", f"{name}.fit", name, **run)
    for name in ("simple", "2path-wr"):  # their predictions have forms of their own
        saved = f"{name}.fit"
        operations |= {
            f"topics, {name}": on(saved, lambda fit: fit.topics(), f"topics {saved}"),
            f"evaluate, {name}": on(
                saved, lambda fit: fit.evaluate("test.csv"), f"evaluate {saved} test.csv"
            ),
            f"report, {name}": on(
                saved, lambda fit: fit.report("a.html"), f"report {saved} -o a.html"
            ),
        }
    paths = partial(on, "2path-wr.fit")
    return operations | {
        "paths": paths(
            lambda fit: fit.paths("test.csv").statistics(), "paths 2path-wr.fit --test test.csv"
        ),
        "relabel paths": paths(
            lambda fit: fit.paths().topics(), "paths 2path-wr.fit --table topics"
        ),
    }


def documents(shape, size):
    """A reader becomes a document, whose words are the writers, with a link for every ten."""
    graph, topics, rng = graph_of(shape, size), SHAPES[shape][3], np.random.default_rng(0)
    words = "w" + pd.Series(graph.writer).astype(str)
    table = words.groupby(graph.reader).agg(" ".join).rename_axis("id").reset_index(name="text")
    table["label"] = table["id"] % 2
    write_table(table, "documents.csv")
    write_table(table[::10].assign(id="new" + table["id"].astype(str)), "new.csv")
    ends = graph.num_readers ** rng.random((size // 10, 2)) - 1  # targets follow Zipf's law
    ends[:, 0] = rng.integers(graph.num_readers, size=len(ends))
    write_table(pd.DataFrame(ends.astype(int), columns=["source", "target"]), "links.csv")

    read = partial(retinue.read_documents, "documents.csv", "links.csv")
    corpus, files = read(), "documents.csv --links links.csv"
    theta = rng.dirichlet(np.ones(topics), corpus.num_documents)
    em, d = {"num_topics": topics, "num_restarts": 2, "max_rounds": 10}, partial(on, "d.fit")
    sampling = {"num_chains": 2, "num_sweeps": 20}
    return {
        "read documents": alone(read, f"inspect {files}"),
        "fit plsa": fitting(corpus, files, "b.fit", "plsa", **em),
        "fit link-prior": fitting(corpus, files, "b.fit", "link-prior", **em, **sampling),
        "fit limtm": fitting(corpus, files, "d.fit", "limtm", **em),
        "pagerank": alone(lambda: retinue.topical_pagerank(corpus, theta)),
        "hits": alone(lambda: retinue.topical_hits(corpus, theta)),
        "topics": d(lambda fit: fit.topics(), "topics d.fit"),
        "important": d(lambda fit: fit.important(), "network d.fit"),
        "link flow": d(lambda fit: fit.link_flow(), "network d.fit --flow"),
        "infer": d(lambda fit: fit.infer("new.csv"), "infer d.fit new.csv -o out.csv"),
        "evaluate": d(lambda fit: fit.evaluate(), "evaluate d.fit"),
        "held out": d(lambda fit: fit.evaluate("new.csv"), "evaluate d.fit new.csv"),
        "export": d(lambda fit: fit.export("tables"), "export d.fit tables"),
        "report": d(lambda fit: fit.report("d.html"), "report d.fit -o d.html"),
    }


@contextlib.contextmanager
def watching(pid):
    """Yield a list that collects the resident MB of a process every few milliseconds."""
    process, done = psutil.Process(pid), threading.Event()
    sizes = [process.memory_info().rss / 1e6]

    def watch():
        with contextlib.suppress(psutil.Error):
            while not done.wait(0.005):
                sizes.append(process.memory_info().rss / 1e6)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield sizes
    finally:
        done.set()
        thread.join()


def in_python(prepare, call, _):
    subject = prepare()
    gc.collect()
    if platform.libc_ver()[0] == "glibc":  # or else memory freed earlier would hide what is taken
        ctypes.CDLL(None).malloc_trim(0)
    with watching(os.getpid()) as sizes:
        began = process_time()
        call(subject)
        return process_time() - began, max(sizes) - sizes[0]


def as_command(prepare, _, command):
    prepare()
    began = sum(os.times()[2:4])
    arguments = [sys.executable, "-m", "retinue", *command.split()]
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    with watching(process.pid) as sizes:
        _, message = process.communicate()
    if process.returncode:
        raise RuntimeError(message.decode())
    return sum(os.times()[2:4]) - began, max(sizes)


def measurements(group, shape, size, options):
    """Yield each chosen operation's name, seconds and MB. The fits that others need always run."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, operation in group(shape, size).items():
            if options.only and name not in options.only:
                if name in ("fit", "fit limtm", "fit simple", "fit 2path-wr"):
                    operation[1](None)
            elif operation[2] or not options.commands:
                yield name, *(as_command if options.commands else in_python)(*operation)


def summary(table):
    small, large = (rows.set_index(["operation", "shape"]) for _, rows in table.groupby("edges"))
    result = large["seconds"].unstack(sort=False).round(2).rename_axis(index=None, columns=None)
    result["MB"] = large["MB"].groupby("operation").max().round().astype(int)
    for column, title in (("seconds", "time growth"), ("MB", "memory growth")):
        growth = large[column].clip(FLOORS[column]) / small[column].clip(FLOORS[column])
        result[title] = growth.groupby("operation").max().round(1)
    return result.to_string()


def main():
    groups = {"graphs": graphs, "models": models, "documents": documents}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("groups", nargs="*", default=[*groups, "verify"], metavar="GROUP")
    parser.add_argument("--edges", type=int, default=100_000, help="the smaller size")
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=SHAPES)
    parser.add_argument("--only", nargs="+", metavar="OPERATION")
    parser.add_argument("--commands", action="store_true", help="time the command line instead")
    parser.add_argument("--csv", type=os.path.abspath, help="a file to add every figure to")
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    warnings.simplefilter("ignore", UserWarning)  # of fits that are too short to settle

    for name in options.groups:
        if name == "verify":  # it makes its own data, of one size
            check = alone(lambda: retinue.verify("polya-w"), "verify polya-w")
            taken = (as_command if options.commands else in_python)(*check)
            print("\nverify polya-w, with compiling: {:.1f} s, {:.0f} MB".format(*taken))
            continue
        if not options.commands:  # a rehearsal, which imports everything
            list(measurements(groups[name], "K=5", 3000, options))
        tables = []
        for shape in options.shapes:
            for size in (options.edges, 10 * options.edges):
                rows = measurements(groups[name], shape, size, options)
                table = pd.DataFrame(rows, columns=["operation", "seconds", "MB"])
                tables.append(table.assign(group=name, shape=shape, edges=size))
                if options.csv:
                    new = not os.path.exists(options.csv)
                    tables[-1].round(3).to_csv(options.csv, mode="a", header=new, index=False)
        print(f"\n{name}, {10 * options.edges:,} edges\n{summary(pd.concat(tables))}", flush=True)


if __name__ == "__main__":
    main()
