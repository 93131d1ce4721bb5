"""Topic models for follow graphs and linked documents, with fast, checked Gibbs samplers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from retinue.cluster import Cluster
    from retinue.comparison.experiment import compare
    from retinue.data.edges import inspect, read_edges
    from retinue.data.examples import debian_graph
    from retinue.data.graph import Graph
    from retinue.data.planted import planted_graph
    from retinue.documents.corpus import Corpus
    from retinue.documents.examples import debian_corpus
    from retinue.documents.ranking import topical_hits, topical_pagerank
    from retinue.documents.reading import read_documents
    from retinue.documents.result import DocumentFit
    from retinue.fitting import fit, load
    from retinue.models.errors import InputError
    from retinue.result import Fit
    from retinue.verification import verify

__version__ = "0.2.0"
__all__ = [
    "Cluster",
    "Corpus",
    "DocumentFit",
    "Fit",
    "Graph",
    "InputError",
    "compare",
    "debian_corpus",
    "debian_graph",
    "fit",
    "inspect",
    "load",
    "planted_graph",
    "read_documents",
    "read_edges",
    "topical_hits",
    "topical_pagerank",
    "verify",
]

# Each name is imported on first use, so that `retinue --help` does not wait for JAX.
_HOMES = {
    "Cluster": "cluster",
    "Corpus": "documents.corpus",
    "DocumentFit": "documents.result",
    "Fit": "result",
    "Graph": "data.graph",
    "InputError": "models.errors",
    "compare": "comparison.experiment",
    "debian_corpus": "documents.examples",
    "debian_graph": "data.examples",
    "fit": "fitting",
    "inspect": "data.edges",
    "load": "fitting",
    "planted_graph": "data.planted",
    "read_documents": "documents.reading",
    "read_edges": "data.edges",
    "topical_hits": "documents.ranking",
    "topical_pagerank": "documents.ranking",
    "verify": "verification",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'retinue' has no attribute {name!r}")
    return getattr(import_module(f"retinue.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
