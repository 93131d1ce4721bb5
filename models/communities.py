"""Communities of linked documents: the model from whose mode LIMTM's ranking starts.

Each document i is in one community c_i, on three kinds of evidence:

    ln p(c) =  u sum_i ln N(x_i | mu_{c_i}, Sigma)        its place x_i, among d dimensions
             + J sum_{i<j} S_ij [c_i = c_j]               its links, as in a Potts model
             + t sum_z ln B(eta_z + n_z) / B(eta_z)       its words, as in a mixture of unigrams

S is the normalised adjacency matrix, n_zw counts the documents of community z that hold word w, and
B is the multivariate beta function, which remains when a Dirichlet is integrated out. The words of
one text are far from independent, and its place comes from the same words and links. So each is
tempered: t = 1 / sqrt(the mean number of distinct words), and u = 1.5 / sqrt(d).

With n counted *without* document i, which holds L_i distinct words, its conditional is

    u ln N(x_i | mu_z, Sigma) + J sum_j S_ij [c_j = z]
        + t [sum_{w in i} ln(n_zw + eta_zw) - ln Gamma(N_z + L_i) + ln Gamma(N_z)]

where N_z = sum_w (n_zw + eta_zw). Leaving the document out is what lets it move. In EM a document's
own words are part of its topic, and hold it where it began.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from retinue.arrays import Matrix, Vector, marks
from retinue.models.core.lazy import dist, jnp, numpyro


@dataclass(frozen=True, eq=False)
class Communities:
    """The model, with its data.

    Attributes
    ----------
    holds
        Ones where a document holds a word, of shape (documents, words).
    near
        S, which is symmetric and has nothing on its diagonal.
    places, centres, covariance
        x, with a row for each document; mu, with a row for each community; and Sigma.
    eta
        The prior count of each word in each community, of shape (words, communities).
    coupling
        J.
    """

    holds: sparse.csr_array
    near: sparse.csr_array
    places: Matrix
    centres: Matrix
    covariance: Matrix
    eta: Matrix
    coupling: float

    # The declaration

    def declare(self) -> None:
        """State the density in NumPyro."""
        size, number, ends = (
            len(self.places),
            len(self.centres),
            sparse.triu(self.near, format="coo"),
        )
        with numpyro.plate("documents", size):
            community = numpyro.sample("community", dist.Categorical(logits=jnp.zeros(number)))
            place = dist.MultivariateNormal(jnp.asarray(self.centres)[community], self.covariance)
            with numpyro.handlers.scale(scale=self.place_weight):
                numpyro.sample("place", place, obs=self.places)
        alike = community[ends.row] == community[ends.col]
        numpyro.factor("links", self.coupling * (ends.data * alike).sum())
        # p(words) = p(beta) p(words | beta) / p(beta | words) at any beta, such as the uniform one.
        n, eta = jnp.eye(number)[community].T @ self.holds.toarray(), jnp.asarray(self.eta.T)
        beta = jnp.full(n.shape, 1 / n.shape[1])
        before, after = (dist.Dirichlet(each).log_prob(beta).sum() for each in (eta, eta + n))
        numpyro.factor("words", self.word_weight * (before + (n * jnp.log(beta)).sum() - after))

    # The conditional

    def conditional(self, community: Vector) -> Matrix:
        """Return each document's log odds of each community, given those of all the others."""
        member, n = self._counts(community)
        total, lengths = n.sum(axis=0, dtype=float), self._lengths
        # First as if each document were new to each community.
        distinct, which = np.unique(lengths, return_inverse=True)
        words = self.holds @ np.log(n)
        words -= (gammaln(total + distinct[:, None]) - gammaln(total)).astype(n.dtype)[which]
        # Then its own community again, with its words taken out.
        others = n[self.holds.indices, np.repeat(community, lengths)] - 1
        logs = np.log(others, out=others), self.holds.indices, self.holds.indptr
        own = gammaln(total[community] - lengths) - gammaln(total[community])
        own += sparse.csr_array(logs, self.holds.shape).sum(axis=1)
        words[np.arange(len(words)), community] = own
        return (
            self.by_place
            + self.coupling * (self.near @ member).toarray()
            + self.word_weight * words
        )

    def log_joint(self, community: Vector) -> float:
        """Return ln p(c), up to a constant that does not depend on mu or Sigma."""
        member, n = self._counts(community)
        words = gammaln(n, dtype=float).sum() - gammaln(n.sum(axis=0, dtype=float)).sum()
        places = self.by_place[np.arange(len(community)), community].sum(dtype=float)
        links = member.multiply(self.near @ member).sum(dtype=float) / 2
        return float(places + self.coupling * links + self.word_weight * words)

    @cached_property
    def by_place(self) -> Matrix:
        """u ln N(x_i | mu_z, Sigma), less a constant, of shape (documents, communities)."""
        root = np.linalg.cholesky(self.covariance)
        whiten = np.linalg.inv(root).T.astype(self.places.dtype)
        x, mu = self.places @ whiten, self.centres.astype(whiten.dtype) @ whiten
        density = x @ mu.T - np.einsum("ij,ij->i", x, x)[:, None] / 2 - (mu**2).sum(axis=1) / 2
        return (density - float(np.log(root.diagonal()).sum())) * self.place_weight

    @property
    def place_weight(self) -> float:
        """u."""
        return float(1.5 * self.places.shape[1] ** -0.5)

    @cached_property
    def word_weight(self) -> float:
        """t."""
        return float(self._lengths[self._lengths > 0].mean() ** -0.5)

    @cached_property
    def _lengths(self) -> Vector:
        return np.diff(self.holds.indptr)

    def _counts(self, community: Vector) -> tuple[sparse.csr_array, Matrix]:
        """Return who is in which community, and n_zw + eta_zw with a row for each word."""
        member = marks(np.arange(len(community)), community, self.by_place.shape)
        member = member.astype(self.eta.dtype)
        return member, self.holds.T @ member.toarray() + self.eta
