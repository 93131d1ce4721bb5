"""Recommendations beside other tools', on one split and by one scorer.

    python benchmarks/quality.py EDGES [--test TEST] [--readers N] [--methods ...]

Without ``--test`` a fifth of the edges is held out. Every method is tuned by the climb of
``num_topics="auto"``, on the same tenth of the training edges; the others repeat the climb until
nothing moves. Needs ``pip install implicit tomotopy``.
"""

import argparse
import sys
import time
import warnings
from contextlib import redirect_stderr
from functools import partial
from timeit import timeit

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits

import retinue
from retinue.fitting.tuning import LIST_LENGTH, climb, validation
from retinue.machine.memory import available_memory
from retinue.posterior.sampled import followed
from retinue.predict.blocks import leading, merge
from retinue.predict.evaluation import HeldOut, perplexity, probabilities
from retinue.predict.recommending import Exclusions

MOST_FACTORS = 1024  # of ALS, and topics of tomotopy


def matrix(graph):
    return sparse.csr_matrix(followed(graph), dtype=np.float32)


def popularity(graph, cores):
    followers = np.bincount(graph.writer).astype(np.float32)
    return lambda readers: np.tile(followers, (len(readers), 1))


def als_model(graph, cores, **settings):
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):  # as implicit advises
        model = AlternatingLeastSquares(**settings, num_threads=cores, random_state=0)
        model.fit(matrix(graph), show_progress=False)
    return model


def als(graph, cores, **settings):
    model = als_model(graph, cores, **settings)
    return lambda readers: model.user_factors[readers] @ model.item_factors.T


def als_choice(text):
    regularization, alpha, factors = text.split(",")
    return {"regularization": float(regularization), "alpha": float(alpha), "factors": int(factors)}


def item_knn(graph, cores, neighbours):
    from implicit.nearest_neighbours import CosineRecommender

    follows, model = matrix(graph), CosineRecommender(K=neighbours, num_threads=cores)
    with warnings.catch_warnings(action="ignore"):  # about a conversion of its own making
        model.fit(follows, show_progress=False)
    return lambda readers: (follows[readers] @ model.similarity).toarray()


def ease(graph, cores, penalty):
    """Steck 2019, through Woodbury's identity, which inverts a table of readers, not of writers.

    With G = X X' + penalty I, a writer not yet followed scores -(G^-1 X) / (1 - diag(X' G^-1 X)),
    times the penalty.
    """
    if 12 * graph.num_readers**2 > available_memory():
        raise MemoryError
    by_writer = matrix(graph).T.tocsr()
    gram = (by_writer.T @ by_writer).toarray()
    gram[np.diag_indices_from(gram)] += penalty
    inverse = np.ascontiguousarray(linalg.inv(gram, overwrite_a=True, assume_a="pos"))
    blocks = (by_writer[start : start + 2048] for start in range(0, graph.num_writers, 2048))
    leverage = np.concatenate([block.multiply(block @ inverse).sum(axis=1).A1 for block in blocks])
    return lambda readers: -(by_writer @ inverse[readers].T).T / (1 - leverage)


def tomotopy_tables(graph, cores, topics, sweeps=200, seed=0):
    """Return theta and phi as tomotopy's users get them: one chain, its last draw, its defaults."""
    import tomotopy

    model = tomotopy.LDAModel(k=topics, seed=seed)
    for writers in np.split(graph.writer, np.flatnonzero(np.diff(graph.reader)) + 1):
        model.add_doc(writers.astype(str).tolist())
    model.train(sweeps, workers=cores)
    order = np.argsort(np.array(list(model.used_vocabs), int))
    theta = np.array([document.get_topic_dist() for document in model.docs])
    return theta, np.array([model.get_topic_word_dist(k)[order] for k in range(topics)])


def tomotopy_lda(graph, cores, topics):
    theta, phi = tomotopy_tables(graph, cores, topics)
    return lambda readers: theta[readers] @ phi


# Each method, where its climb starts, and its moves. ALS's cheap settings go first.
BASELINES = {
    "popularity": (popularity, {}, []),
    "item-knn": (item_knn, {"neighbours": 200}, [["neighbours"]]),
    "ease": (ease, {"penalty": 50.0}, [["penalty"]]),
    "tomotopy": (tomotopy_lda, {"topics": 128}, [["topics"]]),
    "als": (
        als,
        {"regularization": 64.0, "alpha": 16.0, "factors": 64},
        [["regularization"], ["alpha"], ["regularization", "alpha"], ["factors"]],
    ),
}


def lists(score, graph, readers):
    """Yield the readers' lists from dense scores, leaving out what `Fit.recommend` does."""
    excluded = Exclusions(graph).table()
    for batch in np.array_split(readers, 1 + len(readers) * graph.num_writers // 2**22):
        scores = np.array(score(batch), float)
        scores -= scores.min()  # below zero stands for excluded
        scores[excluded[batch].nonzero()] = -1
        writers = np.zeros((len(batch), LIST_LENGTH), int)
        values = writers - 1.0
        merge(writers, values, leading(scores, values[:, -1], LIST_LENGTH))
        yield batch, writers, values


def run_baseline(name, train, readers, options):
    """Return the lists, the settings, the number of trials, and when tuning ended."""
    method, start, moves = BASELINES[name]
    part, held_out, judges = validation(train, options.seed)
    tried = {}

    def judge(choice):
        if max(choice.get("factors", 0), choice.get("topics", 0)) > options.most_factors:
            return -1
        if (key := str(choice)) not in tried:
            best = lists(method(part, options.cores, **choice), part, judges)
            tried[key] = held_out.ranking_scores(best, LIST_LENGTH)[f"recall@{LIST_LENGTH}"]
            print(f"  {name} {key}: {tried[key]:.4f}", file=sys.stderr)
        return tried[key]

    chosen, before = start, None
    if name == "als" and options.als:
        chosen, moves = max(options.als, key=judge) if options.als[1:] else options.als[0], []
    while moves and chosen != before:  # the best value of one setting shifts with the others
        chosen, before = climb(chosen, moves, judge), chosen
    tuned = time.perf_counter()
    best = list(lists(method(train, options.cores, **chosen), train, readers))
    return best, chosen, len(tried), tuned


def run_retinue(name, train, readers, options):
    """As `run_baseline`. The final fit begins when auto announces it."""
    marks = []

    class Marked:
        def write(self, text):
            marks.extend([time.perf_counter()] * text.startswith("Fitting all"))
            return sys.__stderr__.write(text)

        def __getattr__(self, name):
            return getattr(sys.__stderr__, name)

    with redirect_stderr(Marked()):
        fit = retinue.fit(
            train, num_topics="auto", budget=options.budget, seed=options.seed, cores=options.cores
        )
    best = list(
        fit.recommender.scorer.best(
            readers, LIST_LENGTH, fit.exclusions.table(), cores=options.cores
        )
    )
    if options.save:
        fit.save(options.save)
    return best, fit.run.search["chosen"] | fit.ranking._asdict(), len(fit.trials), marks[0]


def compare(train, test, options):
    held_out, everyone = HeldOut.of(train, test), np.arange(train.num_readers)
    rankers = np.isin(everyone, held_out.rankers)
    for name in options.methods:
        began = time.perf_counter()
        try:
            run = run_retinue if name == "retinue" else run_baseline
            best, chosen, trials, tuned = run(name, train, everyone, options)
        except MemoryError:
            print(f"{name} does not fit in memory.", file=sys.stderr)
            continue
        seconds = {"tuning s": tuned - began, "fit and score s": time.perf_counter() - tuned}
        judged = [tuple(part[rankers[batch[0]]] for part in batch) for batch in best]
        scores = held_out.ranking_scores(judged, LIST_LENGTH, np.bincount(train.writer))
        yield {"method": name, **scores, **seconds, "trials": trials, "chosen": str(chosen)}


def perplexities(train, test, options):
    """The default fit; LDA with the same averaging; and tomotopy, with the same topics."""
    held_out, run = HeldOut.of(train, test), {"seed": options.seed, "cores": options.cores}
    pairs = held_out.reader, held_out.writer
    for model in ("polya-w", "lda"):
        fit = retinue.fit(train, model, **run)
        value = perplexity(probabilities(fit.posterior, *pairs))
        yield {"method": f"retinue {model}", "topics": fit.num_topics, "perplexity": value}
    theta, phi = tomotopy_tables(train, options.cores, fit.num_topics)
    value = perplexity(np.einsum("ek,ke->e", theta[pairs[0]], phi[:, pairs[1]]))
    yield {"method": "tomotopy", "topics": fit.num_topics, "perplexity": value}


def latencies(path, options):
    """The median time of one reader's list, from a saved fit and from ALS on the same graph."""
    fit = retinue.load(path)
    graph, began = fit.graph, time.perf_counter()
    fit.recommend(graph.readers[0])
    yield {"method": "retinue, first call", "ms": 1000 * (time.perf_counter() - began)}
    calls, follows = {"retinue": lambda reader: fit.recommend(graph.readers[reader])}, matrix(graph)
    for factors in (64, 256):
        model = als_model(graph, options.cores, factors=factors, iterations=1)
        calls[f"als, {factors} factors"] = lambda reader, model=model: model.recommend(
            reader, follows[reader], LIST_LENGTH
        )
    readers = np.random.default_rng(0).integers(graph.num_readers, size=300).tolist()
    for name, call in calls.items():
        times = [timeit(partial(call, reader), number=1) for reader in readers]
        yield {"method": name, "ms": 1000 * np.median(times)}


def read_sample(path, size):
    """Read a graph, or all the follows of ``size`` random readers who have ten or more."""
    if size is None:
        return retinue.read_edges(path)
    graph = retinue.read_edges(path, min_follows=10)
    chosen = np.random.default_rng(0).permutation(graph.num_readers)[:size]
    return retinue.read_edges(graph.to_frame()[np.isin(graph.reader, chosen)])


def show(rows):
    """Print each row as it comes, on standard error, and then the table."""
    table = []
    for row in rows:
        table.append(row)
        print(row, file=sys.stderr, flush=True)
    print(pd.DataFrame(table).to_string(index=False, float_format="{:.4f}".format))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("edges", help="an edge list, or with --latency a saved fit")
    add("--test", help="held-out edges")
    add("--readers", type=int, help="keep this many random readers with ten follows or more")
    add("--methods", nargs="+", default=[*BASELINES, "retinue"], choices=[*BASELINES, "retinue"])
    add("--perplexity", action="store_true", help="compare default fits by perplexity instead")
    add("--latency", action="store_true", help="time one recommendation instead")
    add("--most-factors", type=int, default=MOST_FACTORS)
    add(
        "--als", nargs="+", type=als_choice, help="REGULARIZATION,ALPHA,FACTORS in place of a climb"
    )
    add("--budget", type=float)
    add("--save", metavar="FIT", help="keep retinue's fit")
    add("--cores", type=int, default=2)
    add("--seed", type=int, default=0)
    options = parser.parse_args()
    with threadpool_limits(options.cores):
        if options.latency:
            return show(latencies(options.edges, options))
        graph = read_sample(options.edges, options.readers)
        if options.test:
            train, test = graph, retinue.read_edges(options.test)
        else:
            train, test = graph.split(0.2, options.seed)
        print(f"{train}, and {test.num_edges:,} test edges")
        show((perplexities if options.perplexity else compare)(train, test, options))


if __name__ == "__main__":
    main()
