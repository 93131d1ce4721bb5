"""Topic models for follow graphs and linked documents, with fast, checked Gibbs samplers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from retinue.data.edges import inspect, read_edges
    from retinue.data.examples import debian_graph
    from retinue.data.graph import Graph
    from retinue.data.planted import planted_graph
    from retinue.fitting import fit, load
    from retinue.models.errors import InputError
    from retinue.result import Fit

__all__ = [
    "Fit",
    "Graph",
    "InputError",
    "debian_graph",
    "fit",
    "inspect",
    "load",
    "planted_graph",
    "read_edges",
]

# Each name is imported on first use, so that `retinue --help` does not wait for JAX.
_HOMES = {
    "Corpus": "documents.corpus",
    "DocumentFit": "documents.result",
    "compare": "comparison",
    "debian_corpus": "documents.examples",
    "read_documents": "documents.reading",
    "topical_hits": "documents.ranking",
    "topical_pagerank": "documents.ranking",
    "verify": "verification",
    "Fit": "result",
    "Graph": "data.graph",
    "InputError": "models.errors",
    "debian_graph": "data.examples",
    "fit": "fitting",
    "inspect": "data.edges",
    "load": "fitting",
    "planted_graph": "data.planted",
    "read_edges": "data.edges",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'retinue' has no attribute {name!r}")
    return getattr(import_module(f"retinue.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
