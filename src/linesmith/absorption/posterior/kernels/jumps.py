"""Reversible jumps (Green 1995).

Each move fills in the rows to add and the indices to remove, and returns their numbers with the
log of its ratio of priors, proposals and Jacobian. That is −∞ where it has nothing to propose.
A split keeps each ion's column, and the centre and spread of the whole (Richardson & Green 1997).
"""

import math

import numpy as np

from linesmith.absorption.engine.features import LN10
from linesmith.absorption.engine.jit import inlined, inner
from linesmith.absorption.engine.rows import B_TURB2, LOG_N, POSITION, TEMPERATURE
from linesmith.absorption.posterior.kernels.langevin import b2_of
from linesmith.absorption.posterior.kernels.population import (
    ROOT_TAU,
    Hyperprior,
    Population,
    draw_cloud,
    log_another,
    log_cloud,
    log_gaussian,
    log_place,
    log_traits,
    logarithm,
)
from linesmith.values import Floats, Ints

Proposal = tuple[int, int, float]
NOTHING = (0, 0, -np.inf)
# The data allow few clouds of the usual size to appear, so births are up to this much weaker.
MOST_DIMMING_DEX = 1.5
# The gap of a split, over the b of the whole, is about this times a boldness of 0.2 to 1.
GAP_PER_B = 0.9
LEAST_BOLDNESS = 0.2


@inner
def copy_row(source: Floats, target: Floats) -> None:
    for column in range(source.size):
        target[column] = source[column]


@inner
def pick(members: Ints, rng: np.random.Generator) -> int:
    return int(members[int(rng.random() * members.size)])


@inlined
def birth_or_death(
    prior: Hyperprior,
    population: Population,
    system: int,
    numbers: Floats,
    members: Ints,
    added: Floats,
    removed: Ints,
    rng: np.random.Generator,
) -> Proposal:
    own, born, row, brighter = prior.systems[system], rng.random() < 0.5, added[0], added[1]
    dimming = MOST_DIMMING_DEX * max(1.3 * rng.random() - 0.3, 0.0)
    if members.size >= own.most if born else members.size <= own.fewest:
        return NOTHING
    if born:
        draw_cloud(prior, population, system, row, rng)
    else:
        removed[0] = pick(members, rng)
        copy_row(numbers[removed[0]], row)
    copy_row(row, brighter)
    for column in range(LOG_N, row.size):
        row[column] -= dimming * born
        brighter[column] += dimming * (not born)
    if log_place(prior, system, row) == -np.inf:
        return NOTHING
    fewer = members.size - (not born)
    ratio = log_another(prior, system, fewer) - math.log(fewer + 1)
    ratio += log_traits(prior, population, system, row)
    ratio -= log_traits(prior, population, system, brighter)
    return (1, 0, ratio) if born else (0, 1, -ratio)


@inner
def _affinity(prior: Hyperprior, system: int, first: Floats, second: Floats) -> float:
    """How readily two clouds are chosen to merge."""
    b2 = b2_of(prior, system, first) + b2_of(prior, system, second)
    return float(1 / (1 + 2 * (first[POSITION] - second[POSITION]) ** 2 / b2) ** 2)


@inner
def _width_sigma(population: Population, system: int, column: int, boldness: float) -> float:
    return float(min(math.sqrt(2) * population.scatter[system, column], 1.2) * math.sqrt(boldness))


@inner
def _share(prior: Hyperprior, system: int, first: Floats, second: Floats) -> float:
    own, odds = prior.systems[system], 0.0
    for k in range(1 + own.n_widths, own.n_columns):
        column = prior.columns[system, k]
        odds += prior.leverage[system, column] * LN10 * (first[column] - second[column])
    return 1 / (1 + math.exp(-odds))


@inlined
def _split(
    prior: Hyperprior,
    population: Population,
    system: int,
    whole: Floats,
    first: Floats,
    second: Floats,
    boldness: float,
    rng: np.random.Generator,
) -> None:
    own = prior.systems[system]
    common = 2 * population.size_scatter[system] * rng.standard_normal()
    for k in range(1 + own.n_widths, own.n_columns):
        column = prior.columns[system, k]
        odds = common + math.sqrt(2) * population.scatter[system, column] * rng.standard_normal()
        second[column] = whole[column] - math.log1p(math.exp(odds)) / LN10
        first[column] = second[column] + odds / LN10
    share, b2 = _share(prior, system, first, second), b2_of(prior, system, whole)
    gap = GAP_PER_B * boldness * math.sqrt(b2) * rng.standard_normal()
    first[POSITION], second[POSITION] = (
        whole[POSITION] + (1 - share) * gap,
        whole[POSITION] - share * gap,
    )
    narrowing = 1 - 2 * share * (1 - share) * gap**2 / b2
    for k in range(1, 1 + own.n_widths):
        column = prior.columns[system, k]
        ratio = math.exp(_width_sigma(population, system, column, boldness) * rng.standard_normal())
        second[column] = narrowing * whole[column] / (share * ratio + 1 - share)
        first[column] = ratio * second[column]


@inlined
def _merge(prior: Hyperprior, system: int, whole: Floats, first: Floats, second: Floats) -> None:
    share, gap = _share(prior, system, first, second), first[POSITION] - second[POSITION]
    for column in range(LOG_N):
        whole[column] = share * first[column] + (1 - share) * second[column]
    for column in range(LOG_N, whole.size):
        rise = math.log1p(math.exp(LN10 * (first[column] - second[column])))
        whole[column] = second[column] + rise / LN10
    widening = 1 + 2 * share * (1 - share) * gap**2 / b2_of(prior, system, whole)
    whole[B_TURB2], whole[TEMPERATURE] = widening * whole[B_TURB2], widening * whole[TEMPERATURE]


@inlined
def _log_split_density(
    prior: Hyperprior,
    population: Population,
    system: int,
    whole: Floats,
    first: Floats,
    second: Floats,
    boldness: float,
) -> float:
    """Of the pair, given the whole. It includes the Jacobian, and both orders of the pair."""
    own, share = prior.systems[system], _share(prior, system, first, second)
    gap, b2 = first[POSITION] - second[POSITION], b2_of(prior, system, whole)
    density = math.log(2 * (1 - 2 * share * (1 - share) * gap**2 / b2))
    density += log_gaussian(gap, GAP_PER_B * boldness * math.sqrt(b2))
    common_precision = 1 / (2 * population.size_scatter[system]) ** 2
    total, weighted = common_precision, 0.0
    for k in range(1, own.n_columns):
        column = prior.columns[system, k]
        odds = logarithm(first, column) - logarithm(second, column)
        sigma = math.sqrt(2) * population.scatter[system, column]
        if k <= own.n_widths:
            sigma = _width_sigma(population, system, column, boldness)
        else:
            total, weighted = total + 1 / sigma**2, weighted + odds / sigma**2
        density -= 0.5 * (odds / sigma) ** 2 + math.log(ROOT_TAU * sigma)
    # The part of the odds that the ions share is integrated out.
    return float(density + (weighted**2 / total + math.log(common_precision / total)) / 2)


@inlined
def split_or_merge(
    prior: Hyperprior,
    population: Population,
    system: int,
    numbers: Floats,
    members: Ints,
    added: Floats,
    removed: Ints,
    rng: np.random.Generator,
) -> Proposal:
    own, splitting = prior.systems[system], rng.random() < 0.5
    fewer, boldness = members.size - (not splitting), LEAST_BOLDNESS ** rng.random()
    if not max(own.fewest, 1) <= fewer < own.most:
        return NOTHING
    removed[0] = removed[1] = pick(members, rng)
    first, second, whole = added[0], added[1], added[2]
    for row in range(3):
        copy_row(numbers[removed[0]], added[row])
    if splitting:
        _split(prior, population, system, whole, first, second, boldness, rng)
    else:
        total = 0.0
        for index in members:
            if index != removed[0]:
                affinity = _affinity(prior, system, first, numbers[index])
                total += affinity
                removed[1] = index if rng.random() * total <= affinity else removed[1]
        copy_row(numbers[removed[1]], second)
        _merge(prior, system, whole, first, second)
    ratio = log_another(prior, system, fewer)
    for row in range(3):
        density = log_cloud(prior, population, system, added[row])
        if not density > -np.inf:
            return NOTHING
        ratio += density if row < 2 else -density

    # The chance that a merge picks this pair, starting from either of them.
    mutual = from_first = from_second = _affinity(prior, system, first, second)
    for index in members:
        if index != removed[0] and index != removed[1]:
            from_first += _affinity(prior, system, first, numbers[index])
            from_second += _affinity(prior, system, second, numbers[index])
    ratio += math.log(mutual * (1 / from_first + 1 / from_second) * fewer / (fewer + 1))
    ratio -= _log_split_density(prior, population, system, whole, first, second, boldness)
    if splitting:
        return 2, 1, ratio
    copy_row(whole, first)
    return 1, 2, -ratio
