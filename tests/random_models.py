"""Random models of the class that `derive` covers, each small enough to enumerate."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import sample


def random_model(seed):
    """Return a function with two sites of labels and two observed sites.

    Each draws from a table whose rows are picked by data, by labels, or by data that labels index.
    Tables are shared between sites, some draws are masked, and some switch between two tables.
    """

    def model():
        rng, tables, labels = np.random.default_rng(seed), {2: [], 3: []}, []

        def some_table(outcomes):
            if not tables[outcomes] or rng.random() < 0.5:
                name = f"table{sum(map(len, tables.values()))}"
                a = rng.uniform(0.2, 2, (*rng.integers(2, 4, rng.integers(3)), outcomes))
                if outcomes == 2 and rng.random() < 0.5:
                    success = sample(name, dist.Beta(a[..., 1], a[..., 0]))
                    tables[2].append(jnp.stack([1 - success, success], axis=-1))
                else:
                    tables[outcomes].append(sample(name, dist.Dirichlet(a)))
            return tables[outcomes][rng.integers(len(tables[outcomes]))]

        def some_index(size, length):
            if not labels or rng.random() < 0.25:
                return rng.integers(size, size=length)
            label, values = labels[rng.integers(len(labels))]
            if len(label) != length or rng.random() < 0.4:
                label = label[rng.integers(len(label), size=length)]
            if values == size and rng.random() < 0.7:
                return label
            return jnp.asarray(rng.integers(size, size=(length, values)))[np.arange(length), label]

        def some_rows(outcomes, length):
            table = some_table(outcomes)
            rows = table[tuple(some_index(size, length) for size in table.shape[:-1])]
            return jnp.broadcast_to(rows, (length, outcomes))

        for number, length in enumerate([3, rng.integers(2, 4), 3, rng.integers(1, 6)]):
            outcomes = int(rng.integers(2, 4))
            probs = some_rows(outcomes, length)
            if rng.random() < 0.4:
                fixed = rng.dirichlet(np.ones(outcomes))
                other = some_rows(outcomes, length) if rng.random() < 0.7 else fixed
                probs = jnp.where(some_index(2, length)[:, None], other, probs)
            binary = outcomes == 2 and rng.random() < 0.5
            law = dist.Bernoulli(probs[:, 1]) if binary else dist.Categorical(probs)
            if number < 2:
                labels.append((sample(f"z{number}", law), outcomes))
            else:
                law = law.mask(rng.random(length) < 0.7) if rng.random() < 0.3 else law
                sample(f"w{number}", law, obs=rng.integers(outcomes, size=length))

    return model
