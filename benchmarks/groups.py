"""Does `goal="groups"` find known groups, and how does it compare with Leiden?

    python benchmarks/groups.py [--only TEXT ...] [--real FOLDER ...]

This needs igraph, for Leiden. A real graph's folder holds edges.tsv.gz, and groups.tsv.gz with the
columns id and group.
"""

import argparse
import random
from functools import partial
from pathlib import Path

import igraph
import networkx as nx
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

import retinue


def lfr(nodes, mixing, degree, smallest, largest, seed):
    network = nx.LFR_benchmark_graph(
        nodes, 2.5, 1.5, mixing, degree, None, max(50, nodes // 20), smallest, largest, seed=seed
    )
    graph = retinue.read_edges([*network.to_directed().edges()])
    return graph, [min(network.nodes[node]["community"]) for node in graph.readers]


def partition(groups, size, inside, outside, seed):
    chances = inside / size, outside / (size * (groups - 1))
    graph = retinue.read_edges(nx.planted_partition_graph(groups, size, *chances, seed=seed))
    return graph, graph.readers[:] // size


def planted(topics, readers, seed):
    sizes = {"num_readers": readers, "num_writers": readers * 3 // 2, "num_edges": readers * 25}
    truth = retinue.planted_graph(num_topics=topics, seed=seed, **sizes)
    return truth.graph, truth.interests.argmax(axis=1)


def real(folder):
    graph = retinue.read_edges(folder / "edges.tsv.gz")
    groups = pd.read_csv(folder / "groups.tsv.gz", sep="\t", dtype=str).set_index("id")["group"]
    return graph, groups[[str(name) for name in graph.readers]].to_numpy()


# The search was designed on the graphs with a star.
GRAPHS = {
    "LFR: 2,000 nodes, mixing 0.3, degree 14 *": partial(lfr, 2000, 0.3, 14, 50, 300, 1),
    "LFR: 1,000 nodes, mixing 0.15, degree 12 *": partial(lfr, 1000, 0.15, 12, 20, 60, 2),
    "Partition: 8 of 80, degree 10 + 4 *": partial(partition, 8, 80, 10, 4, 0),
    "`planted_graph`: 400 readers *": partial(planted, 5, 400, 0),
    "LFR: 1,500 nodes, mixing 0.2, degree 15": partial(lfr, 1500, 0.2, 15, 30, 200, 11),
    "LFR: 1,000 nodes, mixing 0.35, degree 20": partial(lfr, 1000, 0.35, 20, 40, 100, 12),
    "LFR: 3,000 nodes, mixing 0.25, degree 12": partial(lfr, 3000, 0.25, 12, 25, 120, 13),
    "Partition: 3 of 300, degree 12 + 5": partial(partition, 3, 300, 12, 5, 14),
    "Partition: 40 of 25, degree 9 + 3": partial(partition, 40, 25, 9, 3, 15),
    "`planted_graph`: 1,200 readers": partial(planted, 20, 1200, 16),
}


def leiden(graph):
    """Return each reader's group by modularity. Writers who are not readers are nodes too."""
    other = graph.readers != graph.writers
    pairs = np.c_[graph.reader, graph.writer + other * graph.num_readers]
    random.seed(0)
    found = igraph.Graph(pairs.tolist()).simplify().community_leiden("modularity", n_iterations=-1)
    return found.membership[: graph.num_readers]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the graphs' names")
    parser.add_argument("--real", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    graphs = GRAPHS | {f"`{folder.name}` *": partial(real, folder) for folder in options.real}
    print("| Graph | Groups | Topics | AMI | Leiden's groups | Leiden's AMI | AMI of theta alone |")
    print("|---" * 7 + "|")
    for name in [name for text in options.only for name in graphs if text in name]:
        graph, truth = graphs[name]()
        fit = retinue.fit(graph, num_topics="auto", goal="groups")
        ours, theirs = fit.clusters()["topic"], leiden(graph)
        cells = [name, len(set(truth))]
        for size, found in (fit.num_topics, ours), (len(set(theirs)), theirs):
            cells += [size, f"{adjusted_mutual_info_score(truth, found):.3f}"]
        cells += [f"{adjusted_mutual_info_score(truth, fit.theta.largest()[0]):.3f}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
