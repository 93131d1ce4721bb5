"""Documents that a fit has not seen: their topics, and how well the fit predicts their words."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector
from retinue.data.corpus import Corpus
from retinue.data.ids import Ids
from retinue.errors import InputError
from retinue.inference.em.surfer import Surfer
from retinue.io.documents import read_documents
from retinue.io.links import read_links
from retinue.messages import counted
from retinue.posterior.interface import Posterior
from retinue.predict import fold_in

# Each topic's prior count in a new document. It is the same for all, so that one word can decide.
PRIOR = 0.1


class NewDocuments(NamedTuple):
    """New documents, made ready for one fit.

    Attributes
    ----------
    corpus
        The documents as they were read.
    counts
        Their counts of the fit's words, of shape (documents, the fit's words).
    pull
        The prior counts that their links give each topic, of shape (documents, topics).
    num_links, link_reading
        How many links lead to them from the fit's documents, and how the links were read.
    """

    corpus: Corpus
    counts: sparse.csr_array
    pull: Matrix
    num_links: int = 0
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


@dataclass(frozen=True, eq=False)
class Placer:
    """Places new documents among the topics of a fitted corpus.

    ``xi`` is the fit's belief in links, which is 0 if it makes no use of them, and ``surfer`` is
    how it ranks documents by them.
    """

    posterior: Posterior
    corpus: Corpus
    surfer: Surfer
    xi: float

    def read(self, source: Any, links: Any = None, **options: Any) -> NewDocuments:
        """Read documents as the fit's were read. Only links to or from the fit's ones count."""
        if isinstance(source, NewDocuments):
            return source
        if "min_documents" in options:
            raise InputError("Leave out `min_documents`: new documents have the fit's words.")
        known = self.corpus
        link_options = {"like": known.intake.links, **(options.pop("link_options", None) or {})}
        corpus = read_documents(source, like=known, **options)
        words = known.vocabulary.find(corpus.vocabulary)
        cells, shape = corpus.counts[:, words >= 0], (corpus.num_documents, known.num_words)
        parts = cells.data, words[words >= 0][cells.indices], cells.indptr
        counts = sparse.csr_array(parts, shape).sorted_indices()
        if not (given := links is not None):
            links, link_options = corpus.references, {"split": False}
        if links is None or not self.xi:
            return NewDocuments(corpus, counts, np.zeros((shape[0], self.posterior.num_topics)))
        if sparse.issparse(links):
            raise InputError("Give the links of new documents as pairs of ids, not as a matrix.")
        size = known.num_documents

        def find(ids: Ids) -> Vector:
            new = corpus.ids.find(ids)
            return np.where(new >= 0, size + new, known.ids.find(ids))

        listed = read_links(
            links, find, link_options, known=(known.ids, corpus.ids), required=given
        )
        inward = self.surfer.followed(listed.matrix(size + shape[0]))[:size, size:].T.tocsr()
        return NewDocuments(corpus, counts, self._pull(inward), inward.nnz, listed.reading * given)

    def theta(self, new: NewDocuments) -> Matrix:
        """Return the documents' topics. One with no known word or link gets the corpus's."""
        theta = fold_in.new_documents(self.posterior.mean_phi.T, new.counts, PRIOR + new.pull)
        sizes = self.posterior.sizes
        theta[(new.counts.sum(axis=1) == 0) & ~new.pull.any(axis=1)] = sizes / sizes.sum()
        return theta

    def word_counts(self, new: NewDocuments) -> Matrix:
        """Share out each count that the documents hold among the topics, one to a row."""
        shares, _ = fold_in.word_topics(self.posterior.mean_phi.T, new.counts, PRIOR + new.pull)
        return new.counts.data[:, None] * shares

    def held_out(self, new: NewDocuments) -> tuple[dict[str, Any], float]:
        """Predict a random half of each document's tokens from the other half.

        Returns the scores and counts, and the perplexity of the words' overall frequencies.
        """
        seen, hidden = halves(new.counts)
        if not (scored := int(hidden.sum())):
            raise InputError("The test documents hold too few of the fit's words to score.")
        theta, phi = self.theta(new._replace(counts=seen)), self.posterior.mean_phi.T.copy()
        likelihood = 0.0
        for rows in fold_in.batches(hidden, phi):
            cells = hidden[rows].tocoo()
            probability = np.einsum("ik,ik->i", theta[rows[cells.row]], phi[cells.col])
            likelihood += float(cells.data @ np.log(probability))
        baseline = hidden.sum(axis=0) @ np.log(self.corpus.frequencies / self.corpus.num_tokens)
        scores = {
            "perplexity": float(np.exp(-likelihood / scored)),
            "log_likelihood": likelihood,
            "documents": new.corpus.num_documents,
            "scored": scored,
            "skipped": new.corpus.num_tokens - int(new.counts.sum()),
            "links": new.num_links,
            "in_training": int((self.corpus.ids.find(new.corpus.ids) >= 0).sum()),
        }
        return scores, float(np.exp(-baseline / scored))

    def _pull(self, inward: sparse.csr_array) -> Matrix:
        """Return kappa_z gamma_z for new documents, given their links from the fit's documents."""
        surfer, links, theta = self.surfer, self.corpus.links, self.posterior.mean_theta
        ranks = surfer.rank(links, theta)
        degrees = surfer.followed(links).sum(axis=1)[:, None] + 1
        gamma = inward @ (surfer.sent(ranks.senders, theta) / degrees) / ranks.scores.sum(axis=0)
        return gamma * (self.corpus.num_tokens * self.posterior.sizes * self.xi / (1 - self.xi))


def halves(counts: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Deal each token to one of two halves at random.

    A document's own words are the seed, so its halves do not depend on its id, on its place in
    the corpus or on the other documents.
    """
    first = counts.copy()
    cells = np.stack([counts.indices, counts.data], axis=1).astype("<i4")
    for start, end in pairwise(counts.indptr):
        rng = np.random.default_rng(zlib.crc32(cells[start:end].tobytes()))
        first.data[start:end] = rng.binomial(counts.data[start:end], 0.5)
    return first, counts - first
