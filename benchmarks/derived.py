"""Time the samplers that `retinue.CollapsedGibbs` derives from NumPyro functions.

python benchmarks/derived.py [sweeps] [nuts] [--tokens 1000000] [--topics 100] [--sweeps 100]

sweeps   LDA as a function beside the built-in model, and a background switch and author-topic
         beside tomotopy's plain LDA (pip install tomotopy), each over its first sweeps.
nuts     Effective draws a second on a small corpus, beside NUTS with the labels summed out.

Times are the processor's, on one chain, and leave out compiling.
"""

import argparse
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS

import retinue
from retinue.inference.gibbs import Sampler
from retinue.models.core.counts import Data
from retinue.models.lda import LDA
from retinue.models.model import Clock

ALPHA, BETA = 0.1, 0.01


def tables(rows, V, K, alpha=ALPHA, beta=BETA):
    theta = numpyro.sample("theta", dist.Dirichlet(jnp.full((rows, K), alpha)).to_event(1))
    return theta, numpyro.sample("phi", dist.Dirichlet(jnp.full((K, V), beta)).to_event(1))


def lda(doc, word, D, V, K, **priors):
    theta, phi = tables(D, V, K, **priors)
    with numpyro.plate("tokens", len(doc)):
        z = numpyro.sample("z", dist.Categorical(theta[doc]))
        numpyro.sample("w", dist.Categorical(phi[z]), obs=word)


def summed_out(doc, word, D, V, K, **priors):
    theta, phi = tables(D, V, K, **priors)
    numpyro.factor("w", jnp.log((theta @ phi)[doc, word]).sum())


def switch(doc, word, D, V, K):
    theta, phi = tables(D, V, K)
    share = numpyro.sample("share", dist.Beta(1.0, 2.0).expand([D]).to_event(1))
    common = numpyro.sample("common", dist.Dirichlet(jnp.full(V, BETA)))
    with numpyro.plate("tokens", len(doc)):
        z = numpyro.sample("z", dist.Categorical(theta[doc]))
        x = numpyro.sample("x", dist.Bernoulli(share[doc]))
        numpyro.sample("w", dist.Categorical(jnp.where(x[:, None], common, phi[z])), obs=word)


def author_topic(doc, word, wrote, V, K):
    theta, phi = tables(wrote.shape[1], V, K)
    with numpyro.plate("tokens", len(doc)):
        x = numpyro.sample("x", dist.Categorical(wrote[doc]))
        z = numpyro.sample("z", dist.Categorical(theta[x]))
        numpyro.sample("w", dist.Categorical(phi[z]), obs=word)


def corpus(tokens, length, V, K):
    """Draw documents from LDA, with topics that lean on a Zipf law of words."""
    rng, D = np.random.default_rng(0), tokens // length
    zipf = 1 / np.arange(10, V + 10)
    phi = rng.dirichlet(0.05 * V * zipf / zipf.sum(), K)
    sizes = rng.multinomial(length, rng.dirichlet(np.full(K, 5 / K), D))
    topic = np.tile(np.arange(K), D).repeat(sizes.ravel())
    word = np.empty(len(topic), np.int32)
    for k in range(K):
        word[topic == k] = rng.choice(V, sizes[:, k].sum(), p=phi[k])
    word = rng.permuted(word.reshape(D, length), axis=1).ravel()
    return {
        "doc": np.arange(D, dtype=np.int32).repeat(length),
        "word": word,
        "D": D,
        "V": V,
        "K": K,
    }


def seconds(job):
    began = time.process_time()
    jax.block_until_ready(job())
    return time.process_time() - began


def time_derived(model, data, sweeps):
    """Run the loop that MCMC runs in warm-up: a step, and then the labels picked out."""
    kernel = retinue.CollapsedGibbs(model)
    state, sample = (
        kernel.init(jax.random.key(0), sweeps, None, (), data),
        kernel.postprocess_fn((), data),
    )

    def step(_, carry):
        state = kernel.sample(carry[0], (), data)
        return state, sample(state.z)

    start = state, sample(state.z)
    run = jax.jit(lambda start: jax.lax.fori_loop(0, sweeps, step, start)).lower(start).compile()
    jax.block_until_ready(start)
    return seconds(lambda: run(start))


def time_built_in(data, sweeps):
    model, rng = LDA(alpha=ALPHA, beta=BETA), np.random.default_rng(0)
    edges = Data(*data.values())
    sampler = Sampler(model, edges, model.prior(edges))
    sampler.step(rng, sampler.position(sampler.start(rng)), Clock(0, 0))  # compiles
    position = sampler.position(sampler.start(rng))
    began = time.process_time()
    for sweep in range(sweeps):
        position = sampler.step(rng, position, Clock(sweep, 0))
    return time.process_time() - began


def time_tomotopy(data, sweeps):
    import tomotopy

    model = tomotopy.LDAModel(k=data["K"], alpha=ALPHA, eta=BETA, seed=1)
    model.optim_interval = 0
    for words in data["word"].reshape(data["D"], -1).astype(str):
        model.add_doc(words.tolist())
    model.train(0, workers=1)
    return seconds(lambda: model.train(sweeps, workers=1))


def compare_sweeps(options):
    data, sweeps = corpus(options.tokens, 100, 20_000, options.topics), options.sweeps
    rng, wrote = np.random.default_rng(1), np.zeros((data["D"], 1000), np.float32)
    for row in wrote:  # one to four of a thousand authors
        authors = rng.choice(len(row), rng.integers(1, 5), replace=False)
        row[authors] = 1 / len(authors)
    by_authors = {name: data[name] for name in ("doc", "word", "V", "K")} | {"wrote": wrote}

    def report(name, taken, against):
        each = taken / sweeps / len(data["doc"]) * 1e9
        print(f"{name:20}{each:7.1f} ns a token{taken / against:7.2f}x", flush=True)

    print(f"{len(data['doc']):,} tokens, K={options.topics}, {sweeps} sweeps")
    report("built-in LDA", built_in := time_built_in(data, sweeps), built_in)
    report("  LDA as a function", time_derived(lda, data, sweeps), built_in)
    report("tomotopy's LDA", peer := time_tomotopy(data, sweeps), peer)
    report("  background switch", time_derived(switch, data, sweeps), peer)
    report("  author-topic", time_derived(author_topic, by_authors, sweeps), peer)


def compare_with_nuts(_):
    """Judge both by p(word | document) at 200 tokens, which ignores how topics are numbered."""
    data = corpus(2000, 50, 100, 4) | {"alpha": 0.5, "beta": 0.1}
    doc, word = data["doc"][::10], data["word"][::10]
    print(f"{len(data['doc']):,} tokens, {data['V']} words, K={data['K']}")
    rates = []
    for name, kernel, warmup, draws in [
        ("NUTS", NUTS(summed_out), 500, 1000),
        ("CollapsedGibbs", retinue.CollapsedGibbs(lda), 2000, 20_000),
    ]:
        mcmc = MCMC(kernel, num_warmup=warmup, num_samples=draws, progress_bar=False)

        def run(key, mcmc=mcmc):
            mcmc.run(key, **data)
            return {name: mcmc.get_samples()[name] for name in ("theta", "phi")}

        compiled = jax.jit(run).lower(key := jax.random.key(0)).compile()
        began = time.process_time()
        samples = jax.device_get(compiled(key))
        taken = time.process_time() - began
        traced = np.einsum("snk,skn->sn", samples["theta"][:, doc], samples["phi"][:, :, word])
        effective = effective_sample_size(traced[None].astype(float))
        rates.append(np.array([np.median(effective), effective.min()]) / taken)
        print(
            f"{name:16}{draws:7,} draws in {taken:5.1f} s; effective draws a second: "
            f"median {rates[-1][0]:,.0f}, least {rates[-1][1]:,.0f}; "
            f"mean ln p(word) {np.log(traced.mean(axis=0)).mean():.3f}",
            flush=True,
        )
    print("Gain: median {:.0f}x, least {:.0f}x".format(*rates[1] / rates[0]))


def main():
    parts = {"sweeps": compare_sweeps, "nuts": compare_with_nuts}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="sweeps|nuts")
    parser.add_argument("--tokens", type=int, default=1_000_000)
    parser.add_argument("--topics", type=int, default=100)
    parser.add_argument("--sweeps", type=int, default=100)
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
