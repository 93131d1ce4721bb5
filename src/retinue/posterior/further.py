"""More draws than a fit kept, from running its chains on."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from retinue.inference.draws import Draw
from retinue.inference.gibbs import Sampler
from retinue.models.model import Clock
from retinue.posterior.sampled import Sampled

SPACING = 4  # sweeps between draws


def further_draws(posterior: Sampled, number: int, seed: int) -> Iterator[tuple[int, Draw]]:
    """Yield ``number`` new draws of each chain in turn, with the chain's index. None is kept."""
    problem = posterior.problem
    sampler = Sampler(problem.model, problem.data, problem.prior)
    for index, chain in enumerate(posterior.chains):
        rng = np.random.default_rng([seed, index, posterior.run.seed, 1])
        position, done = sampler.position(chain.latest), chain.latest.sweep
        for sweep in range(done, done + number * SPACING):
            position = sampler.step(rng, position, Clock(sweep, posterior.run.schedule.num_warmup))
            if (sweep + 1 - done) % SPACING == 0:
                yield index, sampler.draw(position, sweep + 1)
