"""The settings of a fit that the user leaves out."""

from math import sqrt

from retinue.data.graph import Graph

_TOPICS = (2, 5, 10, 20, 50, 100, 200, 500)


def usual_settings(graph: Graph) -> dict[str, int]:
    """Return the number of topics and of chains that suit a graph.

    The topics are the round number nearest to half the square root of the edges: few enough to
    read. Four chains suffice for the diagnostics. Eight predict better, and are used where the
    graph is large enough to have rival sets of topics and small enough to fit in seconds.
    """
    wanted = min(sqrt(graph.num_edges) / 2, graph.num_readers, graph.num_writers)
    return {
        "num_topics": min(_TOPICS, key=lambda k: max(k / wanted, wanted / k)),
        "num_chains": 8 if 20_000 <= graph.num_edges <= 2_000_000 else 4,
    }
