"""Probabilistic latent semantic analysis (Hofmann 1999), in its symmetric form.

With documents i, words w, topics z and word counts s_iw:

    p(i, w) = sum_z pi_z phi_zi beta_zw,        L = sum_iw s_iw ln p(i, w)

EM shares each count among the topics in proportion to pi_z phi_zi beta_zw, which gives the expected
counts n_zi and n_zw. Then, each normalised:

    pi_z = n_z,     phi_zi = n_zi,     beta_zw = n_zw + eta + seeds_zw

where the seeds, if there are any, are the user's own prior counts of some words in some topics.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from retinue.arrays import Matrix, Vector, columns_to_one
from retinue.errors import require_number
from retinue.models.core.configurable import Configurable
from retinue.models.core.lazy import dist, jnp, numpyro

if TYPE_CHECKING:
    from scipy import sparse

# A share that reached zero in single precision could never grow again.
FLOOR = 1e-12


class Parameters(NamedTuple):
    """What EM estimates. Topics run along the last axis.

    Attributes
    ----------
    pi
        p(z).
    phi, beta
        p(document | z) and p(word | z). Their columns sum to one.
    """

    pi: Vector
    phi: Matrix
    beta: Matrix


@dataclass(frozen=True, kw_only=True, eq=False)
class PLSA(Configurable):
    """A token picks a topic, and the topic picks both a document and a word.

    Parameters
    ----------
    eta
        The prior count of each word in a topic.
    """

    # The declaration

    def declare(
        self, counts: sparse.csr_array, num_topics: int, gamma: Any = None, seeds: Any = 0
    ) -> None:
        """Tell the generative story in NumPyro, with each token's topic summed out.

        The density is `objective` + sum seeds ln beta + a constant, so EM looks for the posterior's
        mode. ``seeds`` has the shape (topics, words).
        """
        (num_documents, num_words), cells = counts.shape, counts.tocoo()
        pi = numpyro.sample("pi", dist.Dirichlet(jnp.ones(num_topics)))
        with numpyro.plate("topics", num_topics):
            phi = numpyro.sample("phi", dist.Dirichlet(jnp.ones(num_documents)))
            prior = jnp.full(num_words, 1 + self.eta) + seeds
            beta = numpyro.sample("beta", dist.Dirichlet(prior))
        joint = pi * self.documents(phi.T, gamma)
        with numpyro.plate("cells", cells.nnz), numpyro.handlers.scale(scale=cells.data):
            numpyro.factor("tokens", jnp.log((joint[cells.row] * beta.T[cells.col]).sum(axis=1)))

    def documents(self, phi: Any, gamma: Any) -> Any:
        """Return p(document | z). PLSA has no use for the importance gamma."""
        return phi

    # The update

    def update(self, old: Parameters, gamma: Any, documents: Matrix, words: Matrix) -> Parameters:
        """Take the M step, from the expected counts n_zi (``documents``) and n_zw (``words``)."""
        documents = documents + FLOOR
        sizes = documents.sum(axis=0, dtype=float)
        return Parameters(
            (sizes / sizes.sum()).astype(documents.dtype),
            columns_to_one(self.credit(old, gamma, documents)),
            columns_to_one(words + self.eta),
        )

    def credit(self, old: Parameters, gamma: Any, documents: Matrix) -> Matrix:
        """Return the part of n_zi that phi is fitted to."""
        return documents

    def objective(self, log_likelihood: float, beta: Matrix) -> float:
        """Return L + eta sum ln beta, which true EM never lowers while gamma is fixed."""
        return log_likelihood + self.eta * float(np.log(beta).sum(dtype=float))

    # Settings

    family = "plsa"
    eta: float = 0.1

    def __post_init__(self) -> None:
        require_number("eta", self.eta)
