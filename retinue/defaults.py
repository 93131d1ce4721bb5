"""The settings of a fit that the user leaves out."""

from retinue.data.graph import Graph


def usual_settings(graph: Graph) -> dict[str, int]:
    """Return the number of topics and of chains that suit a graph."""
    return {"num_topics": 100, "num_chains": 4}
