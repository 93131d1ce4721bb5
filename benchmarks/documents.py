"""Quality and speed of the models of documents.

    python benchmarks/documents.py quality [DOCUMENTS LINKS] [--topics K] [--only NAME ...]
    python benchmarks/documents.py held-out [DOCUMENTS LINKS] [--topics K]
    python benchmarks/documents.py step [DOCUMENTS LINKS] [--topics K]
    python benchmarks/documents.py scale [--documents N ...]

With no files, the data is the bundled Debian corpus.
"""

import argparse
import multiprocessing
import resource
import time
import warnings

import numpy as np
import pandas as pd
from scipy import sparse

import retinue

VARIANTS = {
    "limtm": {"model": "limtm"},
    "link-prior": {"model": "link-prior", "num_chains": 1},
    "random-start": {"model": "limtm", "start": "random", "num_restarts": 1},
    "ranking-always": {"model": "limtm", "num_rankings": 500},
    "directed": {"model": "limtm", "direction": "directed"},
    "true-em": {"model": "limtm", "rule": "exact"},
    "plsa": {"model": "plsa"},
    "lda": {"model": "lda", "num_chains": 1},
}


def fitted(corpus, name, options, seed):
    settings = {"num_topics": options.topics, "seed": seed, "cores": options.cores}
    return retinue.fit(corpus, **VARIANTS[name], **settings, progress=False)


def quality(corpus, options):
    """Cluster and classify the fitted documents. `start-alone` is k-means with no EM after it."""
    from retinue.inference.em.spectral import clusterings
    from retinue.predict.topic_scores import clustering

    labelled = corpus.labels != ""
    for seed in range(options.seeds):
        for name in options.only or VARIANTS:
            began = time.perf_counter()
            fit = fitted(corpus, name, options, seed)
            seconds = time.perf_counter() - began
            yield {"name": name, **fit.evaluate().drop("labelled"), "seconds": seconds}
        (clusters,) = clusterings(corpus.counts, corpus.links, options.topics, seed, 1)
        theta = np.eye(options.topics)[clusters[labelled]]
        yield {"name": "start-alone", "nmi": clustering(theta, corpus.labels[labelled])}


def held_out(corpus, options):
    """Score a fifth of the documents as new ones."""
    for seed in range(options.seeds):
        train, test = corpus.split(0.2, seed)
        for name in options.only or ("limtm", "plsa", "lda"):
            fit = fitted(train, name, options, seed)
            yield {"name": name, **fit.evaluate(test)[["perplexity", "accuracy"]]}
            if "xi" in fit.settings:
                scores = fit.evaluate(test, corpus)[["perplexity", "accuracy"]]
                yield {"name": f"{name}, with their links", **scores}


def step(corpus, options):
    """Time one step of PLSA and one of scikit-learn's NMF with the same loss, on one thread."""
    from sklearn.decomposition import NMF
    from threadpoolctl import threadpool_limits

    from retinue.inference.em.expectation import Expectation
    from retinue.inference.em.solver import EM
    from retinue.models.plsa import PLSA

    em = EM(PLSA(), corpus.counts, corpus.links, None, Expectation(corpus.counts))
    first, _ = em.start(np.random.default_rng(0), options.topics, None)
    matrix = corpus.counts.astype(np.float32)

    def ours(steps):
        parameters = first
        for _ in range(steps):
            parameters, _ = em.step(parameters, None)

    def theirs(steps):
        settings = {"solver": "mu", "beta_loss": "kullback-leibler", "init": "random", "tol": 0}
        NMF(options.topics, max_iter=steps, random_state=0, **settings).fit(matrix)

    def seconds(run, steps):
        began = time.process_time()
        run(steps)
        return time.process_time() - began

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for _ in range(options.seeds):
            for name, run in (("plsa", ours), ("scikit-learn", theirs)):
                # The difference leaves out the cost of starting.
                yield {"name": name, "ms a step": (seconds(run, 22) - seconds(run, 2)) * 50}


def generated(size, num_topics=50, num_words=50_000):
    """Return documents of 100 tokens and 10 links, most of them from one topic."""
    rng = np.random.default_rng(0)
    own = np.arange(size, dtype=np.int32) % num_topics

    def topics(each):
        others = rng.integers(num_topics, size=(size, each), dtype=np.int32)
        return np.where(rng.random((size, each), np.float32) < 0.7, own[:, None], others)

    ranks = (num_words ** rng.random((size, 100), np.float32)).astype(np.int32)  # Zipf's law
    words = (ranks + topics(100) * (num_words // num_topics)) % num_words
    targets = topics(10) + num_topics * rng.integers(size // num_topics, size=(size, 10))

    def matrix(columns, width):
        starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
        cells = np.ones(columns.size, np.int32), columns.ravel(), starts
        return sparse.csr_array(cells, (size, width))

    return retinue.read_documents(matrix(words, num_words), matrix(targets, size), labels=own)


def one_size(size, cores):
    corpus = generated(size)
    began, used = time.perf_counter(), time.process_time()
    fit = retinue.fit(corpus, num_topics=50, cores=cores, progress=False)
    return {
        "name": f"{corpus.num_documents:,} documents",
        "tokens": corpus.num_tokens,
        "links": corpus.num_links,
        "seconds": time.perf_counter() - began,
        "CPU seconds": time.process_time() - used,
        "rounds": sum(len(restart.change) for restart in fit.restarts),
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def scale(_, options):
    """Fit generated corpora with 50 topics and the default settings, each in a new process."""
    for size in options.documents:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            yield pool.apply(one_size, (size, options.cores))


def main():
    jobs = {"quality": quality, "held-out": held_out, "step": step, "scale": scale}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("files", nargs="*", metavar="FILE", help="documents, and then links")
    parser.add_argument("--topics", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=10, help="how many runs to average")
    parser.add_argument("--cores", type=int)
    parser.add_argument("--only", nargs="+", choices=VARIANTS)
    parser.add_argument("--documents", nargs="+", type=int, default=[25_000, 50_000, 100_000])
    options = parser.parse_args()
    corpus = retinue.read_documents(*options.files) if options.files else retinue.debian_corpus()
    rows = pd.DataFrame(jobs[options.job](corpus, options))
    print(rows.groupby("name", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
