"""What the further reasons add to a fit's lists, and what they and the filters cost.

    python benchmarks/quality.py EDGES --methods retinue --save FIT
    python benchmarks/reasons.py FIT EDGES [--test TEST] [--rules] [--costs]

The split is that of ``quality.py``. Every row of the first table is scored on one sample of the
test readers. With ``--rules``, each rule is first tuned on the validation edges of ``auto``.
"""

import argparse
import time

import numpy as np
from quality import LIST_LENGTH, lists, show
from scipy import sparse

import retinue
from retinue.arrays import marks
from retinue.fitting.climbing import validation
from retinue.predict.blending import new_perplexity
from retinue.predict.evaluation import HeldOut

RECALL = f"recall@{LIST_LENGTH}"
TUNING_READERS, WALK = 500, 8  # PageRank's walks stop after this many steps


def sample(readers, size):
    return np.sort(np.random.default_rng(0).permutation(readers)[:size])


def only(held_out, kept):
    return HeldOut(*(part[kept] if np.ndim(part) else part for part in held_out))


def rules(graph):
    """Return each rule's variants: functions from readers to their scores of all the writers."""
    # Accounts are numbered as the writers, and then those readers whom nobody follows.
    account = graph.writers.find(graph.readers)
    account[account < 0] = graph.num_writers + np.arange((account < 0).sum())
    size = max(graph.num_writers, account.max() + 1)
    out = marks(account[graph.reader], graph.writer, (size, size)).astype(np.float32)
    back = out.T.tocsr()
    either, degree = (out + back > 0).astype(np.float32), (out + back).sum(axis=1)
    ties = 1e-9 * out.sum(axis=0, dtype=float)[: graph.num_writers] / graph.num_readers

    def product(first, second):
        return lambda r: (first[account[r]] @ second).toarray()[:, : graph.num_writers] + ties

    def pagerank(links, damping):
        step = (sparse.diags_array(damping / np.maximum(links.sum(axis=1), 1)) @ links).T.tocsr()

        def scores(readers):
            now = np.zeros((size, len(readers)), np.float32)
            now[account[readers], np.arange(len(readers))] = 1
            total = sum(now := step @ now for _ in range(WALK))
            return total.T[:, : graph.num_writers] + ties

        return scores

    steps = {"out, out": (out, out), "either, out": (either, out), "either": (either, either)}
    damped = sparse.diags_array(1 / np.log(1 + np.maximum(degree, 1)))
    return {
        "following back": {"": product(back, sparse.eye_array(size, format="csr"))},
        "common neighbours": {name: product(*pair) for name, pair in steps.items()},
        "Adamic-Adar": {name: product(a, damped @ b) for name, (a, b) in steps.items()},
        "personalised PageRank": {
            f"{name}, damping {damping}": pagerank(links, damping)
            for name, links in (("out", out), ("either", either))
            for damping in (0.2, 0.5, 0.8)
        },
    }


def rule_rows(train, held_out, readers):
    part, judged, judges = validation(train, 0)
    judges, final = sample(judges, TUNING_READERS), rules(train)
    for name, variants in rules(part).items():
        recalls = {
            variant: judged.ranking_scores(lists(rule, part, judges), LIST_LENGTH)[RECALL]
            for variant, rule in variants.items()
        }
        chosen = max(recalls, key=recalls.get)
        scores = held_out.ranking_scores(lists(final[name][chosen], train, readers), LIST_LENGTH)
        yield {"method": f"{name}: {chosen}".removesuffix(": "), **scores}


def fit_rows(scorers, exclusions, held_out, readers):
    known, edges = exclusions.table(), only(held_out, np.isin(held_out.reader, readers))
    for name, scorer in scorers.items():
        row = edges.ranking_scores(scorer.best(readers, LIST_LENGTH, known, cores=1), LIST_LENGTH)
        if exclusions.same_accounts:
            others = only(edges, ~exclusions.followers[edges.reader, edges.writer])
            best = scorer.best(others.rankers, LIST_LENGTH, [known, exclusions.followers], cores=1)
            row["of non-followers"] = others.ranking_scores(best, LIST_LENGTH)[RECALL]
        row["new perplexity"] = new_perplexity(scorer, known, edges.reader, edges.writer)
        yield {"method": name, **row}


def timed(call, *arguments, **keywords):
    began = time.process_time()
    return call(*arguments, **keywords), time.process_time() - began


def everyone_rows(scorers, exclusions, held_out):
    """List for all the readers, and score the lists of all who have a test edge."""
    everyone = np.arange(exclusions.graph.num_readers)
    for name, scorer in scorers.items():
        best, seconds = timed(list, scorer.best(everyone, LIST_LENGTH, exclusions.table(), cores=1))
        rankers = np.isin(everyone, held_out.rankers)
        judged = [tuple(part[rankers[batch[0]]] for part in batch) for batch in best]
        scores = held_out.ranking_scores(judged, LIST_LENGTH, np.bincount(exclusions.graph.writer))
        yield {"method": name, **scores, "CPU s for all readers": seconds}


def filter_rows(fit, readers):
    rng, graph = np.random.default_rng(0), fit.graph
    ids, writers = graph.readers[readers], rng.permutation(graph.writers[:])
    filters = {
        "none": {},
        "among 1%": {"among": writers[: len(writers) // 100]},
        "among 50%": {"among": writers[: len(writers) // 2]},
        "exclude 1%": {"exclude": writers[: len(writers) // 100]},
        "exclude 5 pairs a reader": {"exclude": fit.recommend(ids, 5)},
    }
    for name, given in filters.items():
        yield {"filter": name, "CPU s": timed(fit.recommend, ids, **given)[1]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fit")
    parser.add_argument("edges")
    parser.add_argument("--test", help="held-out edges")
    parser.add_argument("--readers", type=int, default=5000, help="the size of the sample")
    parser.add_argument("--rules", action="store_true", help="also score the rules of thumb")
    parser.add_argument("--costs", action="store_true", help="also time the filters")
    options = parser.parse_args()
    fit, test = retinue.load(options.fit), retinue.read_edges(options.test or options.edges)
    if not options.test:
        train, test = test.split(0.2, 0)
        assert train == fit.graph, "The fit is not of this split."
    held_out, (scorer, seconds) = HeldOut.of(fit.graph, test), timed(lambda: fit.recommender.scorer)
    print(f"{fit.describe()}\nThe index took {seconds:.1f} s.")
    scorers = {"topics alone": scorer.with_readers()} | (
        {"reasons": scorer} if scorer.blend else {}
    )
    readers = sample(held_out.rankers, options.readers)
    show(everyone_rows(scorers, fit.exclusions, held_out))
    show(fit_rows(scorers, fit.exclusions, held_out, readers))
    if options.costs:
        show(filter_rows(fit, readers))
    if options.rules:
        show(rule_rows(fit.graph, held_out, readers))


if __name__ == "__main__":
    main()
