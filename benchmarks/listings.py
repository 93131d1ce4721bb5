"""Topic listings judged by groups that people made: Twitter lists, tags, Debian's sections.

    python benchmarks/listings.py [EDGES GROUPS] [--readers N] [--topics K] [--seeds N]

GROUPS is a TSV file with a column ``id`` and a column of groups. With no files, the bundled Debian
graph and its sections are used. Needs ``pip install tomotopy``.
"""

import argparse

import numpy as np
import pandas as pd
from quality import read_sample, tomotopy_tables
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

import retinue
from retinue.data.examples import debian_sections
from retinue.fitting.defaults import usual_settings
from retinue.posterior.sampled import followed
from retinue.predict.listing import RANKINGS
from retinue.predict.topic_scores import coherence

TOP = 10
PATH_SHARE = 0.0872  # as in the paper's graph


def group_vectors(graph, groups):
    """Return each writer's groups as a unit vector, in which rare groups weigh more."""
    writer, (group, _) = graph.writers.find(groups["id"]), pd.factorize(groups["group"])
    known = writer >= 0
    cells = np.ones(known.sum()), (writer[known], group[known])
    table = sparse.csr_array(cells, (graph.num_writers, group.max() + 1))
    return sparse.csr_array(TfidfTransformer().fit_transform(table.sign()))


def judge(listed, graph, vectors):
    """Score top tens, given as arrays of codes.

    ``within`` is the mean cosine between the groups of two writers of one topic, where both have
    groups. ``agreement`` is that less the same for writers of two different topics, so that
    listing one large group everywhere earns nothing.
    """
    grouped = [top[np.diff(vectors.indptr)[top] > 0] for top in listed]
    grouped = [top for top in grouped if len(top) > 1]
    sizes = np.array([len(top) for top in grouped])
    means = sparse.vstack([sparse.csr_array(vectors[top].mean(axis=0)[None]) for top in grouped])
    cosines = (means @ means.T).toarray()
    within = np.mean((np.diag(cosines) * sizes - 1) / (sizes - 1))
    between = (cosines.sum() - np.trace(cosines)) / (len(sizes) * (len(sizes) - 1))
    celebrities = np.argsort(-np.bincount(graph.writer), kind="stable")[:TOP]
    entries = np.bincount(np.concatenate(listed), minlength=graph.num_writers)[celebrities]
    return {
        "agreement": within - between,
        "within": within,
        "npmi": np.nanmean(coherence(followed(graph).astype(np.float32), listed)),
        "top account": entries[0],
        "top ten accounts": entries.sum(),
        "topics": len(listed),
    }


def codes(fit, by):
    table = fit.topics(TOP, by=by)
    return np.split(fit.graph.writers.find(table["writer"]), np.flatnonzero(table["rank"] == 1)[1:])


def listings(graph, topics, seed, cores):
    """Yield the name and the top tens of each candidate."""
    _, phi = tomotopy_tables(graph, cores, topics, seed=seed)
    popularity = np.bincount(graph.writer) / graph.num_edges
    for by, score in (("probability", phi), ("lift", phi * np.log(phi / popularity))):
        yield ("tomotopy", by), list(np.argsort(-score, kind="stable")[:, :TOP])
    for model, settings in (("lda", {}), ("2path-w", {"path_share": PATH_SHARE}), ("polya-w", {})):
        fit = retinue.fit(graph, model, num_topics=topics, seed=seed, cores=cores, **settings)
        for by in RANKINGS:
            yield (model, by), codes(fit, by)


def read_groups(path):
    if path is None:
        return debian_sections().rename_axis("id").reset_index(name="group")
    table = pd.read_csv(path, sep="\t", dtype=str, quoting=3, keep_default_na=False)
    return pd.DataFrame({"id": table.pop("id"), "group": table.iloc[:, 0]})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("edges", nargs="?")
    add("groups", nargs="?")
    add("--readers", type=int, help="keep this many random readers with ten follows or more")
    add("--topics", type=int, help="(default: retinue's)")
    add("--seeds", type=int, default=1, help="how many fits to average")
    add("--cores", type=int, default=2)
    options = parser.parse_args()
    graph = read_sample(options.edges, options.readers) if options.edges else retinue.debian_graph()
    vectors = group_vectors(graph, read_groups(options.groups))
    topics = options.topics or usual_settings(graph)["num_topics"]
    rows = [
        {"model": model, "by": by, **judge(listed, graph, vectors)}
        for seed in range(options.seeds)
        for (model, by), listed in listings(graph, topics, seed, options.cores)
    ]
    print(graph)
    print(pd.DataFrame(rows).groupby(["model", "by"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
