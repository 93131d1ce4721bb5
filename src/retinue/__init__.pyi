from .comparison.experiment import compare as compare
from .data.corpus import Corpus as Corpus
from .data.examples import debian_corpus as debian_corpus
from .data.examples import debian_graph as debian_graph
from .data.graph import Graph as Graph
from .data.planted import planted_graph as planted_graph
from .diagnostics.simulation import simulate as simulate
from .errors import InputError as InputError
from .fitting.cluster import Cluster as Cluster
from .fitting.entry import fit as fit
from .fitting.entry import load as load
from .inference.derivation.collapsed_gibbs import CollapsedGibbs as CollapsedGibbs
from .inference.derivation.derived import Derived as Derived
from .inference.derivation.derived import derive as derive
from .io.documents import read_documents as read_documents
from .io.edges import inspect as inspect
from .io.edges import read_edges as read_edges
from .predict.topical_ranking import topical_hits as topical_hits
from .predict.topical_ranking import topical_pagerank as topical_pagerank
from .results.document_fit import DocumentFit as DocumentFit
from .results.graph_fit import Fit as Fit
from .verification.running import verify as verify

__version__: str
