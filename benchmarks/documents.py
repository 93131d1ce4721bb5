"""Quality and speed of the models of documents.

    python benchmarks/documents.py quality [DOCUMENTS LINKS] [--topics K] [--only NAME ...]
    python benchmarks/documents.py coherence [DOCUMENTS LINKS] [--topics K]     (needs tomotopy)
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
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

import retinue
from retinue.predict import topic_scores
from retinue.predict.word_lists import LISTINGS, leading_words

VARIANTS = {
    "limtm": {"model": "limtm"},
    "link-prior": {"model": "link-prior", "num_chains": 1},
    "always-trusted": {"model": "limtm", "xi": 0.6},
    "paper": {"model": "limtm", "preset": "paper"},
    "true-em": {"model": "limtm", "rule": "exact"},
    "plsa": {"model": "plsa"},
    "lda": {"model": "lda", "num_chains": 1},
}
START = "start-alone"


def fitted(corpus, name, options, seed):
    settings = {"num_topics": options.topics, "seed": seed, "cores": options.cores}
    return retinue.fit(corpus, **VARIANTS[name], **settings, progress=False)


def quality(corpus, options):
    """Cluster and classify the fitted documents. `start-alone` is k-means with nothing after it."""
    for seed in range(options.seeds):
        for name in options.only or (*VARIANTS, START):
            if name == START:
                yield {"name": name, "nmi": start_alone(corpus, options.topics, seed)}
                continue
            began = time.process_time()
            fit = fitted(corpus, name, options, seed)
            scores = {"CPU seconds": time.process_time() - began, **fit.evaluate().drop("labelled")}
            yield {"name": name, **scores, "homophily": fit.settings.get("homophily")}


def start_alone(corpus, num_topics, seed):
    """Return the NMI of the tightest of the four clusterings that a default fit starts from."""
    from retinue.inference.em.homophily import homophily
    from retinue.inference.em.starts import Starts
    from retinue.models.limtm import belief, hops

    corpus, seeds = corpus.sorted_by_id(), sparse.csr_array((corpus.num_words, num_topics))
    num_hops = hops(belief(homophily(corpus.counts, corpus.links)))
    starts = Starts.of(corpus.counts, corpus.links, seeds, num_hops, seed, 4)
    cosines = (starts.points @ centres.T for centres in starts.centres)
    best, labelled = max(cosines, key=lambda each: each.max(axis=1).sum()), corpus.labels != ""
    return topic_scores.clustering(best[labelled], corpus.labels[labelled])


def rivals(corpus, num_topics, seed):
    """Yield the name and the word weights of tomotopy's LDA and of scikit-learn's NMF."""
    import tomotopy
    from sklearn.decomposition import NMF
    from sklearn.feature_extraction.text import TfidfTransformer

    lda, counts = tomotopy.LDAModel(k=num_topics, seed=seed), corpus.counts
    for row in np.flatnonzero(corpus.lengths):
        lda.add_doc(np.repeat(counts[[row]].indices, counts[[row]].data).astype(str).tolist())
    lda.train(1000, workers=1)
    beta = np.zeros((num_topics, corpus.num_words))
    beta[:, list(map(int, lda.used_vocabs))] = list(map(lda.get_topic_word_dist, range(num_topics)))
    yield "tomotopy LDA", beta
    for name, table in (("counts", counts), ("TF-IDF", TfidfTransformer().fit_transform(counts))):
        nmf = NMF(num_topics, random_state=seed, max_iter=1000).fit(table.astype(float))
        yield f"scikit-learn NMF, {name}", nmf.components_ + 1e-12


def coherence(corpus, options):
    """Score every method's topics on one vocabulary, under each way of listing ten words."""
    for seed in range(options.seeds):
        fits = {name: fitted(corpus, name, options, seed) for name in ("limtm", "plsa")}
        posteriors = {name: fit.posterior for name, fit in fits.items()}
        ours = posteriors["plsa"]
        for name, beta in rivals(corpus, options.topics, seed):
            posteriors[name] = replace(ours, point=ours.point._replace(beta=beta))
        for name, posterior in posteriors.items():
            row = {"name": name}
            for by in LISTINGS:
                words = leading_words(posterior, corpus, 10, by).groupby("topic")["word"]
                lists = [corpus.vocabulary.find(listed) for _, listed in words]
                row[by] = topic_scores.coherence(corpus.counts, lists).mean()
            yield row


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

    seeds = sparse.csr_array((corpus.num_words, options.topics))
    em = EM(PLSA(), corpus.counts, corpus.links, None, Expectation(corpus.counts), seeds)
    first = em.start(np.random.default_rng(0), None, 20).parameters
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
        "nmi": topic_scores.clustering(fit.shares, corpus.labels),
    }


def scale(_, options):
    """Fit generated corpora with 50 topics and the default settings, each in a new process."""
    for size in options.documents:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            yield pool.apply(one_size, (size, options.cores))


def main():
    jobs = {
        "quality": quality,
        "coherence": coherence,
        "held-out": held_out,
        "step": step,
        "scale": scale,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("files", nargs="*", metavar="FILE", help="documents, and then links")
    parser.add_argument("--topics", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=10, help="how many runs to average")
    parser.add_argument("--cores", type=int)
    parser.add_argument("--only", nargs="+", choices=[*VARIANTS, START])
    parser.add_argument("--documents", nargs="+", type=int, default=[25_000, 50_000, 100_000])
    options = parser.parse_args()
    corpus = retinue.read_documents(*options.files) if options.files else retinue.debian_corpus()
    rows = pd.DataFrame(jobs[options.job](corpus, options))
    methods = rows.set_index("name").astype(float).groupby("name", sort=False)
    print(methods.mean().round(3).to_string())
    if "nmi" in rows:
        print(methods["nmi"].agg(["min", "max"]).add_prefix("nmi ").round(3).to_string())


if __name__ == "__main__":
    main()
