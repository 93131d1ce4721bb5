"""Topics for documents that a fit has not seen, and how well it predicts their words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, rows_to_one
from retinue.data.corpus import Corpus
from retinue.data.ids import Ids
from retinue.errors import InputError
from retinue.inference.em.expectation import Expectation
from retinue.io.documents import read_documents
from retinue.io.links import read_links
from retinue.messages import counted

if TYPE_CHECKING:
    from retinue.results.document_fit import DocumentFit

PRIOR = 0.1  # of each topic in a new document: the same for all, so that one word can decide
_ROUNDS = 50


class NewDocuments(NamedTuple):
    """Documents in a fit's vocabulary, and the pseudo-counts that their links give each topic."""

    corpus: Corpus
    counts: sparse.csr_array
    pull: Vector
    num_links: int
    link_reading: str = ""

    def describe(self) -> str:
        """Say how the documents and links were read, and how many have no word of the fit's."""
        unknown = int((self.counts.sum(axis=1) == 0).sum())
        sizes = (
            f"{counted(self.corpus.num_documents, 'document')}, {unknown:,} with no known word. "
            f"The fit knows {int(self.counts.sum()):,} of "
            f"{counted(self.corpus.num_tokens, 'token')}."
        )
        return "\n".join(filter(None, (str(self.corpus.intake), self.link_reading, sizes)))


def read_new(fit: DocumentFit, source: Any, links: Any, **options: Any) -> NewDocuments:
    """Read documents as the fit's were read. Only links to or from the fit's documents count."""
    if isinstance(source, NewDocuments):
        return source
    for name in sorted(options.keys() & {"stop_words", "token_pattern", "min_documents"}):
        raise InputError(f"Leave out {name}: new documents are read with the fit's own words.")
    known, intake = fit.corpus, fit.corpus.intake
    link_options = options.pop("link_options", None)
    matrix = sparse.issparse(source) or (isinstance(source, np.ndarray) and source.ndim == 2)
    if matrix and "vocabulary" not in options and not known.vocabulary.integers:
        raise InputError("Name the matrix's columns: pass read_documents(matrix, vocabulary=...).")
    options |= {"stop_words": intake.stop_words, "token_pattern": intake.token_pattern}
    corpus = read_documents(source, min_documents=1, like=known, **options)
    words = known.vocabulary.find(corpus.vocabulary)
    cells, shape = corpus.counts[:, words >= 0], (corpus.num_documents, known.num_words)
    counts = sparse.csr_array((cells.data, words[words >= 0][cells.indices], cells.indptr), shape)
    if links is None or not fit.settings.get("xi"):
        return NewDocuments(corpus, counts, np.zeros((shape[0], fit.num_topics)), 0)
    if sparse.issparse(links):
        raise InputError("Give the links of new documents as pairs of ids, not as a matrix.")
    size = known.num_documents

    def find(ids: Ids) -> Vector:
        new = corpus.ids.find(ids)
        return np.where(new >= 0, size + new, known.ids.find(ids))

    listed = read_links(links, find, link_options, known=(known.ids, corpus.ids))
    joined = listed.matrix(size + shape[0])
    inward = fit.surfer.followed(joined)[:size, size:].T.tocsr()
    return NewDocuments(corpus, counts, _pull(fit, inward), inward.nnz, listed.reading)


def _pull(fit: DocumentFit, inward: sparse.csr_array) -> Vector:
    """Return kappa_z gamma_z for documents with links from the fit's, one row to a document."""
    surfer, xi, corpus, theta = fit.surfer, fit.settings["xi"], fit.corpus, fit.shares
    ranks = surfer.rank(corpus.links, theta)
    degrees = surfer.followed(corpus.links).sum(axis=1)[:, None] + 1
    gamma = inward @ (surfer.sent(ranks.senders, theta) / degrees) / ranks.scores.sum(axis=0)
    return gamma * (corpus.num_tokens * fit.sizes * xi / (1 - xi))


def fold_in(fit: DocumentFit, counts: sparse.csr_array, pull: Vector) -> Vector:
    """Iterate theta_dz ~ n_zd + PRIOR + pull_dz, with the topics held fixed."""
    used = np.unique(counts.indices)
    expect, beta = Expectation(counts[:, used]), fit.word_shares.T[used]
    theta = np.full(pull.shape, 1 / fit.num_topics)
    for _ in range(_ROUNDS):
        theta = rows_to_one(expect(theta, beta).documents + PRIOR + pull)
    theta[(counts.sum(axis=1) == 0) & ~pull.any(axis=1)] = fit.sizes
    return theta


def halves(counts: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Deal each token to one of two halves at random, the same way every time."""
    counts = counts.sorted_indices()
    first = counts.copy()
    first.data = np.random.default_rng(0).binomial(counts.data, 0.5)
    return first, counts - first


def held_out(fit: DocumentFit, new: NewDocuments) -> dict[str, Any]:
    """Fold in half of each document, and score the other half."""
    seen, hidden = halves(new.counts)
    if not (scored := int(hidden.sum())):
        raise InputError("The test documents hold too few of the fit's words to score.")
    theta = fold_in(fit, seen, new.pull)
    likelihood = float(Expectation(hidden)(theta, fit.word_shares.T).chance.sum())
    return {
        "perplexity": float(np.exp(-likelihood / scored)),
        "log_likelihood": likelihood,
        "documents": new.corpus.num_documents,
        "scored": scored,
        "skipped": new.corpus.num_tokens - int(new.counts.sum()),
        "links": new.num_links,
        "in_training": int((fit.corpus.ids.find(new.corpus.ids) >= 0).sum()),
    }
