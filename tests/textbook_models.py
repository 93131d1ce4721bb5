"""Seven textbook models, written as NumPyro's users write them, with conditionals derived by hand.

Each case has data small enough to enumerate, the right conditionals, and one with a mistake.
"""

from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer.util import log_density
from numpyro.ops.indexing import Vindex
from scipy.special import gammaln, softmax


def topics(num_docs, num_words, K, beta=0.3):
    with numpyro.plate("docs", num_docs):
        theta = numpyro.sample("theta", dist.Dirichlet(jnp.full(K, 0.5)))
    with numpyro.plate("topics", K):
        phi = numpyro.sample("phi", dist.Dirichlet(beta * jnp.ones(num_words)))
    return theta, phi


def lda(doc, word, D, V, K):
    theta, phi = topics(D, V, K)
    with numpyro.plate("tokens", len(doc)):
        z = numpyro.sample("z", dist.Categorical(theta[doc]))
        numpyro.sample("w", dist.Categorical(phi[z]), obs=word)


def background(doc, word, D, V, K):
    theta, phi = topics(D, V, K)
    share = numpyro.sample("share", dist.Beta(1.0, 2.0).expand([D]).to_event(1))
    common = numpyro.sample("common", dist.Dirichlet(jnp.full(V, 0.7)))
    with numpyro.plate("tokens", len(doc)):
        z = numpyro.sample("z", dist.Categorical(theta[doc]))
        x = numpyro.sample("x", dist.Bernoulli(share[doc]))
        numpyro.sample("w", dist.Categorical(jnp.where(x[:, None], common, phi[z])), obs=word)


def author_topic(doc, word, wrote, V, K):
    theta, phi = topics(wrote.shape[1], V, K)
    with numpyro.plate("tokens", len(doc)):
        x = numpyro.sample("x", dist.Categorical((wrote / wrote.sum(1, keepdims=True))[doc]))
        z = numpyro.sample("z", dist.Categorical(theta[x]))
        numpyro.sample("w", dist.Categorical(phi[z]), obs=word)


def mixture(words, V, K):
    pi = numpyro.sample("pi", dist.Dirichlet(jnp.ones(K)))
    phi = numpyro.sample("phi", dist.Dirichlet(jnp.full((K, V), 0.3)).to_event(1))
    with numpyro.plate("docs", words.shape[0], dim=-2):
        z = numpyro.sample("z", dist.Categorical(pi))
        with numpyro.plate("positions", words.shape[1], dim=-1):
            numpyro.sample("w", dist.Categorical(Vindex(phi)[z]), obs=words)


def link_lda(doc, word, citing, cited, D, V, K):
    theta, phi = topics(D, V, K)
    omega = numpyro.sample("omega", dist.Dirichlet(jnp.full(D, 0.4)).expand([K]).to_event(1))
    with numpyro.plate("tokens", len(doc)):
        z = numpyro.sample("z", dist.Categorical(theta[doc]))
        numpyro.sample("w", dist.Categorical(phi[z]), obs=word)
    with numpyro.plate("links", len(citing)):
        y = numpyro.sample("y", dist.Categorical(theta[citing]))
        numpyro.sample("c", dist.Categorical(omega[y]), obs=cited)


def seeded(doc, word, seeds, D):
    theta, phi = topics(D, seeds.shape[1], len(seeds), beta=0.1 + 2.0 * seeds)
    with numpyro.plate("tokens", len(doc)):
        z = numpyro.sample("z", dist.Categorical(theta[doc]))
        numpyro.sample("w", dist.Categorical(phi[z]), obs=word)


def block_model(sender, receiver, linked, N, K):
    with numpyro.plate("nodes", N):
        pi = numpyro.sample("pi", dist.Dirichlet(jnp.full(K, 0.5)))
    B = numpyro.sample("B", dist.Beta(0.5 + 2 * jnp.eye(K), 1.0).to_event(2))
    with numpyro.plate("pairs", len(sender)):
        s = numpyro.sample("s", dist.Categorical(pi[sender]))
        r = numpyro.sample("r", dist.Categorical(pi[receiver]))
        numpyro.sample("y", dist.Bernoulli(Vindex(B)[s, r]), obs=linked)


def predictive(counts, concentration, outcome):
    """The probability of one outcome in each row."""
    return (counts + concentration)[..., outcome] / (counts + concentration).sum(-1)


def lda_z(i, n_theta, n_phi, doc, word):
    return (n_theta[doc[i]] + 0.5) * predictive(n_phi, 0.3, word[i])


def topics_for_words(i, n_theta, n_phi, doc, word, K):
    return (n_theta[doc[i]] + 0.5) * (n_phi[:, word[i]] + 0.3) / (n_phi.sum(1) + K * 0.3)


def background_z(i, n_theta, n_phi, x, doc, word):
    return (n_theta[doc[i]] + 0.5) * (1 if x[i] else predictive(n_phi, 0.3, word[i]))


def background_x(i, n_share, n_phi, n_common, z, doc, word):
    emitted = [predictive(n_phi[z[i]], 0.3, word[i]), predictive(n_common, 0.7, word[i])]
    return (n_share[doc[i]] + np.array([2.0, 1.0])) * emitted


def theta_left_out(i, n_phi, x, word, K):
    return np.ones(K) if x[i] else predictive(n_phi, 0.3, word[i])


def author_x(i, n_theta, z, doc, wrote):
    return wrote[doc[i]] * predictive(n_theta, 0.5, z[i])


def author_z(i, n_theta, n_phi, x, word):
    return (n_theta[x[i]] + 0.5) * predictive(n_phi, 0.3, word[i])


def divisor_left_out(i, n_theta, z, doc, wrote):
    return wrote[doc[i]] * (n_theta[:, z[i]] + 0.5)


def mixture_z(i, n_pi, n_phi, words):
    weights = n_pi + 1
    for word in words[i]:
        weights *= predictive(n_phi, 0.3, word)
        n_phi[:, word] += 1
    return weights


def powers_for_rising_factorials(i, n_pi, n_phi, words):
    return (n_pi + 1) * np.prod([predictive(n_phi, 0.3, word) for word in words[i]], axis=0)


def link_y(i, n_theta, n_omega, citing, cited):
    return (n_theta[citing[i]] + 0.5) * predictive(n_omega, 0.4, cited[i])


def words_left_out(i, n_omega, y, citing, cited, K):
    others = (citing == citing[i]) & (np.arange(len(y)) != i)
    return (np.bincount(y[others], minlength=K) + 0.5) * predictive(n_omega, 0.4, cited[i])


def seeded_z(i, n_theta, n_phi, doc, word, seeds):
    return (n_theta[doc[i]] + 0.5) * predictive(n_phi, 0.1 + 2 * seeds, word[i])


def seeds_left_out_of_divisor(i, n_theta, n_phi, doc, word, seeds):
    own = n_phi[:, word[i]] + 0.1 + 2 * seeds[:, word[i]]
    return (n_theta[doc[i]] + 0.5) * own / (n_phi + 0.1).sum(1)


def blocks(n_B, outcome):
    K = len(n_B)
    return predictive(n_B, np.stack([np.ones((K, K)), 0.5 + 2 * np.eye(K)], -1), outcome)


def block_s(i, n_pi, n_B, r, sender, linked):
    return (n_pi[sender[i]] + 0.5) * blocks(n_B, linked[i])[:, r[i]]


def block_r(i, n_pi, n_B, s, receiver, linked):
    return (n_pi[receiver[i]] + 0.5) * blocks(n_B, linked[i])[s[i]]


def transposed(i, n_pi, n_B, s, receiver, linked):
    return (n_pi[receiver[i]] + 0.5) * blocks(n_B, linked[i])[:, s[i]]


class Case(NamedTuple):
    model: object
    data: dict
    right: dict
    wrong: dict


def arrays(**values):
    return {name: np.array(v) if isinstance(v, list) else v for name, v in values.items()}


FOUR = arrays(doc=[1, 0, 0, 1], word=[0, 0, 3, 2])
THREE = arrays(doc=[0, 0, 1], word=[1, 0, 1])
CASES = {
    "lda": Case(lda, arrays(**FOUR, D=2, V=4, K=3), {"z": lda_z}, {"z": topics_for_words}),
    "background": Case(
        background,
        arrays(**THREE, D=2, V=2, K=3),
        {"z": background_z, "x": background_x},
        {"z": theta_left_out},
    ),
    "author_topic": Case(
        author_topic,
        arrays(**THREE, wrote=[[1, 1, 0], [0, 1, 1]], V=2, K=3),
        {"x": author_x, "z": author_z},
        {"x": divisor_left_out},
    ),
    "mixture": Case(
        mixture,
        arrays(
            words=[[0, 0, 1, 0, 2], [1, 2, 2, 2, 3], [0, 1, 0, 0, 0], [3, 3, 2, 1, 3]], V=4, K=3
        ),
        {"z": mixture_z},
        {"z": powers_for_rising_factorials},
    ),
    "link_lda": Case(
        link_lda,
        arrays(**THREE, citing=[0, 1], cited=[1, 0], D=2, V=2, K=3),
        {"z": lda_z, "y": link_y},
        {"y": words_left_out},
    ),
    "seeded": Case(
        seeded,
        arrays(**FOUR, seeds=[[1, 0, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]], D=2),
        {"z": seeded_z},
        {"z": seeds_left_out_of_divisor},
    ),
    "block_model": Case(
        block_model,
        arrays(sender=[0, 1, 2], receiver=[1, 2, 1], linked=[1, 0, 1], N=3, K=3),
        {"s": block_s, "r": block_r},
        {"r": transposed},
    ),
}


def enumerated(model, data):
    """Return every labelling and its posterior probability, by way of NumPyro's density alone.

    Given the labels, the log density is linear in the logs of the tables' cells. Fitting that line
    gives each row's Dirichlet posterior, and so the integral. Nothing of retinue's is used.
    """
    rng = np.random.default_rng(0)
    with jax.enable_x64(True), numpyro.validation_enabled(True):
        trace, traced = {}, numpyro.handlers.trace(numpyro.handlers.seed(model, 0))
        jax.eval_shape(lambda: trace.update(traced.get_trace(**data)))
        sites = {n: s for n, s in trace.items() if s["type"] == "sample" and not s["is_observed"]}
        shapes = {name: site["value"].shape for name, site in sites.items()}
        laws = {name: innermost(site["fn"]) for name, site in sites.items()}
        betas = [name for name in sites if isinstance(laws[name], dist.Beta)]
        tables = {n: shapes[n] for n in sites if isinstance(laws[n], dist.Dirichlet)}
        tables |= {name: (*shapes[name], 2) for name in betas}
        sizes = {name: num_values(laws[name]) for name in sites if name not in tables}

        ranges = [range(sizes[name]) for name in sizes for _ in np.ndindex(shapes[name])]
        flat, states = np.array(list(product(*ranges))), {}
        for name in sizes:
            own, flat = np.hsplit(flat, [int(np.prod(shapes[name]))])
            states[name] = own.reshape(-1, *shapes[name])

        number = 5 + sum(int(np.prod(shape)) for shape in tables.values())
        cells = {n: rng.dirichlet(np.ones(s[-1]) * 2, (number, *s[:-1])) for n, s in tables.items()}
        points = {name: x[..., 1] if name in betas else x for name, x in cells.items()}

        def density(point, state):
            return log_density(model, (), data, point | state)[0]

        every = jax.vmap(jax.vmap(density, (None, 0)), (0, None), axis_size=number)
        values = np.array(jax.jit(every)(points, states))
    possible = values.min(axis=0) > -500  # NumPyro's ln 0
    design = np.hstack(
        [np.ones((number, 1)), *(np.log(x).reshape(number, -1) for x in cells.values())]
    )
    line = np.linalg.lstsq(design, values[:, possible])[0]
    np.testing.assert_allclose(design @ line, values[:, possible], atol=1e-8)
    total, line = line[0], line[1:]
    for shape in tables.values():
        a, line = np.vsplit(line, [int(np.prod(shape))])
        a = a.reshape(-1, shape[-1], len(total)) + 1
        total = total + gammaln(a).sum(axis=(0, 1)) - gammaln(a.sum(axis=1)).sum(axis=0)
    return {name: own[possible] for name, own in states.items()}, softmax(total)


def innermost(law):
    return innermost(law.base_dist) if hasattr(law, "base_dist") else law


def num_values(law):
    if isinstance(law, dist.BernoulliProbs | dist.BernoulliLogits):
        return 2
    if isinstance(law, dist.DiscreteUniform):
        return int(law.high.max()) + 1
    return (law.probs if isinstance(law, dist.CategoricalProbs) else law.logits).shape[-1]
