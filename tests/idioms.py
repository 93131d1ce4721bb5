"""Other ways in which people write models of the class, each on data small enough to enumerate."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import deterministic, handlers, plate, sample
from numpyro.ops.indexing import Vindex

K, V = 3, 4
DATA = {"doc": np.array([1, 0, 0]), "word": np.array([0, 0, 3])}
PADDED = np.array([[0, 3], [3, -1]])
AUTHORS = jnp.array([[0, 1], [2, 1]])


def table(name, *shape, concentration=0.5):
    return sample(name, dist.Dirichlet(jnp.full(shape, concentration)).to_event())


def padded_documents(doc, word):
    phi = table("phi", K, V)
    with plate("docs", 2, dim=-2):
        theta = sample("theta", dist.Dirichlet(jnp.array([0.2, 0.5, 1.0])))
        with plate("positions", 2, dim=-1), handlers.mask(mask=PADDED >= 0):
            z = sample("z", dist.Categorical(theta))
            sample("w", dist.Categorical(Vindex(phi)[z, :]), obs=PADDED)


def only_words_masked(doc, word):
    theta, phi = table("theta", 2, K), table("phi", K, V)
    z = sample("z", dist.Categorical(theta[:, None]).expand([2, 2]).to_event(2))
    sample("w", dist.Categorical(phi[z]).mask(PADDED >= 0).to_event(1), obs=PADDED)


def sizes_from_the_data(doc, word):
    with plate("docs", int(doc.max()) + 1):
        theta = sample("theta", dist.Dirichlet(jnp.ones(K)))
    phi = sample("phi", dist.Dirichlet(0.1 + np.bincount(word)).expand([K]))
    z = sample("z", dist.Categorical(jnp.take(theta, doc, axis=0)))
    sample("w", dist.Categorical(jnp.take_along_axis(phi, z[:, None], axis=0)), obs=word)


def slots_of_authors(doc, word):
    theta, phi = table("theta", 3, 2), table("phi", 2, V)
    slot = sample("slot", dist.DiscreteUniform(0, np.array([1, 0])[doc]))
    author = deterministic("author", AUTHORS[doc, slot])
    z = sample("z", dist.Categorical(theta[author]))
    sample("w", dist.Categorical(logits=jnp.log(phi)[z]), obs=word)


def authors_by_logits(doc, word):
    phi, wrote = table("phi", 3, V), jnp.array([[True, True, False], [False, True, True]])
    x = sample("x", dist.Categorical(logits=jnp.where(wrote[doc], 0.0, -jnp.inf)))
    sample("w", dist.Categorical(phi[x]), obs=word)


def background_as_a_topic(doc, word):
    theta, phi, common = table("theta", 2, K), table("phi", K - 1, V), table("common", V)
    z = sample("z", dist.Categorical(theta[doc]))
    sample("w", dist.Categorical(jnp.concatenate([common[None], phi])[z]), obs=word)


def switch_by_arithmetic(doc, word):
    theta, phi, share = table("theta", 2, 2), table("phi", 2, V), sample("share", dist.Beta(2, 1))
    z = sample("z", dist.Categorical(theta[doc]))
    x = sample("x", dist.Bernoulli(1 - share), sample_shape=(3,))[:, None]
    sample("w", dist.Categorical(x * jnp.ones(V) / V + (1 - x) * phi[z]), obs=word)


def stacked_switch(doc, word):
    share = sample("share", dist.Beta(jnp.array([1.0, 3.0]), 2.0))
    phi, own = table("phi", 2, V), table("own", 2, V, concentration=0.2)
    z = sample("z", dist.Categorical(jnp.array([0.3, 0.7])).expand([3]))
    x = sample("x", dist.Categorical(jnp.stack([share, 1 - share], -1)[doc]))
    both = jnp.stack([phi[z], own[doc]], axis=1)
    sample("w", dist.Categorical(both[jnp.arange(3), x]), obs=word)


def three_way_switch(doc, word):
    x = sample("x", dist.Categorical(table("pi", 3)).expand([3]))[:, None]
    rows = [table("own", 2, V)[doc], table("common", V)]
    sample("w", dist.Categorical(jnp.select([x == 0, x == 1], rows, 1 / V)), obs=word)


def sentiment(doc, word):
    pi, theta, phi = table("pi", 2, 2), table("theta", 2, 2, 2), table("phi", 4, V)
    s = sample("s", dist.Bernoulli(pi[doc, 0]))
    z = sample("z", dist.Categorical(theta[doc, s]))
    sample("w", dist.Categorical(phi[2 * s + z]), obs=word)


def label_for_each_document(doc, word):
    pi, phi = table("pi", K), table("phi", V, K, V)
    z = sample("z", dist.Categorical(pi).expand([4]))
    sample("w", dist.Categorical(phi[jnp.roll(word, 1), z[doc]]), obs=word)


def latent_classes(doc, word):
    pi = table("pi", K)
    with plate("classes", K, dim=-2), plate("items", 2, dim=-1):
        p = sample("p", dist.Beta(0.5, 0.8))
    with plate("people", 3):
        z = sample("z", dist.Categorical(pi))
        answers = np.array([[1.0, 0.0], [1.0, 1.0], [0.0, 0.0]])
        sample("y", dist.Bernoulli(p[z]).to_event(1), obs=answers)


def stochastic_blocks(doc, word):
    z = sample("z", dist.Categorical(table("pi", K)).expand([3]))
    B = sample("B", dist.Beta(jnp.ones((K, K)), 2.0))
    linked = np.array([[1, 1, 0], [0, 0, 1], [0, 1, 1]], bool)
    sample("y", dist.Bernoulli(B[z[:, None], z[None, :]]), obs=linked)


def markov_chain(doc, word):
    moves, phi, z = table("moves", 2, 2), table("phi", 2, V), 0
    for t in range(3):
        z = sample(f"z{t}", dist.Categorical(moves[z]))
        sample(f"w{t}", dist.Categorical(phi[z]), obs=word[t])


def captions(doc, word):
    theta, phi, psi = table("theta", 2), table("phi", 2, V), table("psi", 2, 2)
    z = sample("z", dist.Categorical(theta).expand([3]))
    sample("w", dist.Categorical(phi[z]), obs=word)
    y = sample("y", dist.Categorical(jnp.ones((2, 3)) / 3))
    sample("caption", dist.Categorical(psi[z[y]]), obs=np.array([0, 1]))


def stick_breaking(doc, word):
    v, phi = sample("v", dist.Beta(1.0, 1.5).expand([2, K - 1])), table("phi", K, V)
    left = jnp.pad(jnp.cumprod(1 - v, axis=-1), [(0, 0), (1, 0)], constant_values=1)
    theta = jnp.ones((2, K)).at[:, :-1].set(v) * left
    z = sample("z", dist.Categorical(theta[doc]))
    sample("w", dist.Categorical(phi[z]), obs=word)


def one_hot_and_reversed(doc, word):
    theta = table("theta", 2, K)
    phi = sample("phi", dist.Dirichlet(jnp.arange(1.0, 1 + K * V).reshape(V, K).T / 4))
    z = sample("z", dist.Categorical(theta[doc]))
    sample("w", dist.Categorical(jax.nn.one_hot(z, K) @ phi[:, ::-1]), obs=word)


def known_topics(doc, word):
    scores = jnp.arange(K * V).reshape(K, V) % 5 / 2
    z = sample("z", dist.Categorical(table("theta", 2, K)[doc]))
    sample("w", dist.Categorical(logits=scores[z]), obs=word)


def missing_words(doc, word):
    theta, phi = table("theta", 2, 2), table("phi", 2, 2)
    with plate("tokens", 3):
        z = sample("z", dist.Categorical(theta[doc]))
        sample("w", dist.Categorical(phi[z]), obs=word // 2, obs_mask=np.array([1, 0, 1], bool))


IDIOMS = [
    padded_documents,
    only_words_masked,
    sizes_from_the_data,
    slots_of_authors,
    authors_by_logits,
    background_as_a_topic,
    switch_by_arithmetic,
    stacked_switch,
    three_way_switch,
    sentiment,
    label_for_each_document,
    latent_classes,
    stochastic_blocks,
    markov_chain,
    captions,
    stick_breaking,
    one_hot_and_reversed,
    known_topics,
    missing_words,
]
