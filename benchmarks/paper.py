"""What the replication needs beyond `retinue compare`: the 9.41%, learned priors, and Table 3."""

import argparse

import retinue
from retinue.comparison.cases import PAPER_PATH_SHARE
from retinue.models.lda import LDA
from retinue.models.polya import Polya


def show(title, result):
    print(f"\n# {title}\n\n{result}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edges", help="an edge list")
    graph = retinue.read_edges(parser.parse_args().edges)
    two_path = {"rule": "published", "path_share": PAPER_PATH_SHARE}

    models = ["f2step", "2path-w"]
    tuned = retinue.compare(graph, models, own_path=True, **two_path)
    show("The paper's share of edges on the path", tuned)
    priors = tuned.table["constants"][0]
    untuned = {"num_trials": 0, "num_draws": 1, **two_path, **priors}
    show("The last draw alone", retinue.compare(graph, models, own_path=True, **untuned))
    show("Learned priors", retinue.compare(graph, [LDA(), Polya()], num_trials=0))

    train, test = graph.split(0.2)
    run = {"num_topics": 100, "num_sweeps": 100, "num_chains": 1, "plain": True, **priors}
    paths = retinue.fit(train, "2path-w", **two_path, **run).paths(test)
    show("Table 3", paths)
    celebrities = paths.writers()["writer"][:10]
    lists = {
        "lda": retinue.fit(train, "lda", rule="published", **run).topics(by="probability"),
        "2path-w": paths.topics(relabel=False),
        "2path-w, edges put back": paths.topics(relabel=True),
    }
    places = (f"{name}: {top['writer'].isin(celebrities).sum()}" for name, top in lists.items())
    show("Places in top tens held by the ten most followed writers", "\n".join(places))


if __name__ == "__main__":
    main()
