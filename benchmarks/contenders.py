"""One timed job of `speed.py`, from a text file to a saved fit, in a process of its own.

    python benchmarks/contenders.py retinue|tomotopy|mallet EDGES.tsv FOLDER TOPICS SWEEPS THREADS

With ``--labels`` in place of the numbers it opens the saved fit, and writes every edge's topic for
the common scorer. One of the two steps prints the seconds that the sweeps took.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

ALPHA, BETA, SEED = 0.1, 0.01, 1


def documents(edges):
    """Yield each reader's id and list of writers: what the peers call a document."""
    import polars as pl

    table = pl.read_csv(edges, separator="\t", infer_schema=False)
    yield from table.group_by("reader", maintain_order=True).agg("writer").iter_rows()


def fit_retinue(edges, folder, topics, sweeps, threads):
    import retinue

    run = {"num_topics": topics, "num_sweeps": sweeps, "num_chains": 1, "num_draws": 1}
    run |= {"plain": True}  # the sampler that the others run
    run |= {"shards": threads} if threads > 1 else {}
    fit = retinue.fit(edges, "lda", alpha=ALPHA, beta=BETA, seed=SEED, cores=threads, **run)
    fit.save(folder / "retinue.fit")


def label_retinue(edges, folder):
    """Also time the fit again once it is compiled, since compiling is no part of a sweep."""
    import retinue

    fit = retinue.load(folder / "retinue.fit")
    retinue.fit(fit.graph, **{**fit.settings, "num_sweeps": 1, "num_warmup": 0})
    began = time.perf_counter()
    retinue.fit(fit.graph, **fit.settings)
    print(time.perf_counter() - began)
    return fit.graph.to_frame().assign(topic=fit.labels)


def fit_tomotopy(edges, folder, topics, sweeps, threads):
    import tomotopy

    model = tomotopy.LDAModel(k=topics, alpha=ALPHA, eta=BETA, seed=SEED)
    model.optim_interval = 0
    for _, writers in documents(edges):
        model.add_doc(writers)
    model.train(0, workers=threads)
    began = time.perf_counter()
    model.train(sweeps, workers=threads)
    print(time.perf_counter() - began)
    model.save(str(folder / "tomotopy.bin"))


def label_tomotopy(edges, folder):
    import numpy as np
    import pandas as pd
    import tomotopy

    model = tomotopy.LDAModel.load(str(folder / "tomotopy.bin"))
    readers = np.array([reader for reader, _ in documents(edges)], object)
    words = [document.words for document in model.docs]
    return pd.DataFrame(
        {
            "reader": readers.repeat([len(run) for run in words]),
            "writer": np.array(list(model.vocabs), object)[np.concatenate(words)],
            "topic": np.concatenate([document.topics for document in model.docs]),
        }
    )


def mallet(tool, *arguments):
    """Run a class of the MALLET on the PATH, without the 1 GB limit of its own script."""
    home = Path(shutil.which("mallet")).resolve().parent.parent
    java = shutil.which("java", path=f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}")
    classes = f"{home / 'class'}{os.pathsep}{home / 'lib' / 'mallet-deps.jar'}"
    command = [java, "-cp", classes, f"cc.mallet.{tool}", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        log = [(time.perf_counter(), line) for line in process.stderr]
    if process.returncode:
        raise RuntimeError("".join(line for _, line in log))
    return log


def fit_mallet(edges, folder, topics, sweeps, threads):
    with open(folder / "documents.txt", "w") as text:
        text.writelines(f"{reader} - {' '.join(writers)}\n" for reader, writers in documents(edges))
    corpus = folder / "corpus.mallet"
    mallet(
        "classify.tui.Csv2Vectors",
        *("--input", text.name, "--output", corpus, "--keep-sequence", "--preserve-case"),
        *("--token-regex", r"\S+"),
    )
    log = mallet(
        "topics.tui.TopicTrainer",
        *("--input", corpus, "--output-model", folder / "mallet.bin", "--random-seed", SEED),
        *("--num-topics", topics, "--alpha", ALPHA * topics, "--beta", BETA),  # alpha's sum
        *("--num-iterations", sweeps, "--num-threads", threads),
        *("--optimize-interval", 0, "--show-topics-interval", 0),
    )
    began, ended = (
        next(when for when, line in log if re.match(start, line))
        for start in ("total tokens", "Total time")
    )
    print(ended - began)


def label_mallet(edges, folder):
    import numpy as np
    import pandas as pd

    state = folder / "state.gz"
    arguments = "--input-model", folder / "mallet.bin", "--output-state", state, "--no-inference"
    mallet("topics.tui.TopicTrainer", *arguments)
    table = pd.read_csv(state, sep=" ", skiprows=3, header=None, dtype={4: str}, na_filter=False)
    readers = np.array([reader for reader, _ in documents(edges)], object)
    return pd.DataFrame({"reader": readers[table[0]], "writer": table[4], "topic": table[5]})


if __name__ == "__main__":
    name, edges, folder, *rest = sys.argv[1:]
    if rest == ["--labels"]:
        import polars as pl

        table = globals()[f"label_{name}"](edges, Path(folder))
        columns = {column: table[column].tolist() for column in table}
        pl.DataFrame(columns).write_parquet(Path(folder) / "labels.parquet")
    else:
        globals()[f"fit_{name}"](edges, Path(folder), *map(int, rest))
