"""Long random steps, which only weak or saturated clouds can take.

One cloud steps, or else all those of a system together with their means. One at a time, they
would have to drag the means after them, and the means hold each of them back.
"""

import numpy as np

from linesmith.absorption.engine.jit import inlined
from linesmith.absorption.engine.rows import LOG_N, POSITION
from linesmith.absorption.posterior.kernels.jumps import NOTHING, Proposal, copy_row, pick
from linesmith.absorption.posterior.kernels.population import (
    Hyperprior,
    Population,
    log_cloud,
    log_means,
    logarithm,
    set_logarithm,
)
from linesmith.values import Floats, Ints

# A step of n clouds costs n times as much, so its chance is this over n more than this.
TOGETHER = 2.0


@inlined
def wander(
    prior: Hyperprior,
    population: Population,
    stepped: Population,
    system: int,
    numbers: Floats,
    members: Ints,
    added: Floats,
    removed: Ints,
    rng: np.random.Generator,
) -> Proposal:
    """As a jump does. It also fills in the system's means in `stepped`."""
    if not members.size:
        return NOTHING
    own, together = prior.systems[system], rng.random() < TOGETHER / (TOGETHER + members.size)
    what, step = rng.random(), 0.15 * 15 ** rng.random() * rng.standard_normal()
    change = np.zeros(numbers.shape[1])
    if what < 0.3 and not together:
        change[POSITION] = step * own.blend_kms
    elif what < 0.6:
        # On the flat part of the curve of growth, b² falls about as N to this power.
        narrowing = 0.08 * 12 ** rng.random()
        for column in range(1, change.size):
            change[column] = step if column >= LOG_N else -narrowing * step
    else:
        change[pick(prior.columns[system, 1 : own.n_columns], rng)] = step

    for column in range(change.size):
        stepped.mean[system, column] = population.mean[system, column] + together * change[column]
    ratio = log_means(prior, stepped, system) - log_means(prior, population, system)
    count = members.size if together else 1
    for index in range(count):
        removed[index] = members[index] if together else pick(members, rng)
        old, row = numbers[removed[index]], added[index]
        copy_row(old, row)
        row[POSITION] += change[POSITION]
        for column in prior.columns[system, 1 : own.n_columns]:
            if change[column]:
                set_logarithm(row, column, logarithm(row, column) + change[column])
        ratio += log_cloud(prior, stepped, system, row) - log_cloud(prior, population, system, old)
    return count, count, ratio
