"""The hierarchical prior on the clouds of a system.

A cloud's ln b_turb² and ln T are Gaussian. Its ln N of each ion is that ion's mean, plus a size
that its ions share, plus a deviation of the ion's own. Sizes have a Gaussian tail above and a heavy
one below, as weak clouds are common but no cloud can be expected to hide many times the rest.
Deviations have heavy tails. The means and scatters are sampled too. Last, the whole is weighted by
how rare such totals are, which matters only where saturation leaves them loose.

Densities are per unit of position and of the natural logarithm of everything else. Arrays are
indexed by system and by a row's column.
"""

import math
from typing import NamedTuple

import numpy as np

from linesmith.absorption.engine.arrays import Records
from linesmith.absorption.engine.features import LN10
from linesmith.absorption.engine.jit import borrowed, inner, kernel
from linesmith.absorption.engine.loops import count_below
from linesmith.absorption.engine.rows import B_TURB2, LOG_N, POSITION, TEMPERATURE
from linesmith.values import Floats, Ints

# The degrees of freedom of the Student's t in the heavy tails. Both must be even.
SIZE_FREEDOM, RATIO_FREEDOM = 4, 2
WIDTH_FREEDOM = 3  # of the means of ln b_turb² and ln T, as some gas is nothing like the usual
_LOWER_AREA = 4 / 3  # of the sizes' lower half, with a peak of 1
_UPPER_AREA = math.sqrt(math.pi / 2)
ROOT_TAU = math.sqrt(2 * math.pi)
# The hyperpriors of all scatters are log-normal, and these are their widths in ln.
SCATTER_WIDTH = 0.4
TYPICAL_RATIO_WIDTH = 0.6
MOST_LOG_N = 23.0

# A system's first `n_columns` entries of `columns` are sampled: its position, `n_widths` widths,
# and its ions. Its count of clouds has p(k + 1) / p(k) = count_odds (k + count_shape) / (k + 1).
# `begin` and `end` delimit its bins in the table of positions.
SYSTEM = np.dtype(
    [(name, np.int64) for name in ("n_widths", "n_columns", "fewest", "most", "begin", "end")]
    + [
        (name, np.float64)
        for name in (
            *("count_shape", "count_odds", "least_b2", "most_b2"),
            *("heaviest_b2_per_k", "lightest_b2_per_k", "b2_per_k"),
            *(
                "size_scatter",
                "ratio_scatter",
                "log_ratio_norm",
                "blend_kms",
                "resolved",
                "move_share",
                "column_slope",
            ),
        )
    ],
    align=True,
)


class Hyperprior(NamedTuple):
    """What is assumed before any cloud is seen."""

    systems: Records
    columns: Ints
    mean_centre: Floats  # a width's mean has heavy tails, and an ion's is Gaussian,
    mean_width: Floats
    mean_floor: Floats  # but uniform in N rather than in ln N below this
    detection: Floats  # the ln N above which an ion's totals grow rarer, as N ** -column_slope
    scatter: Floats  # the median of a width's scatter
    leverage: Floats  # each ion's share of the signal; it only guides the proposals
    # Positions are drawn from bins, each with its lower edge, its width, the probability below it
    # and its log density.
    edges: Floats
    widths: Floats
    below: Floats
    log_density: Floats


class Population(NamedTuple):
    """The hyperparameters, as they stand in one chain."""

    mean: Floats
    scatter: Floats
    size_scatter: Floats
    ratio_scatter: Floats  # about which those of a system's ions lie


@inner
def logarithm(row: Floats, column: int) -> float:
    return LN10 * row[column] if column >= LOG_N else math.log(row[column])


@inner
def set_logarithm(row: Floats, column: int, value: float) -> None:
    row[column] = value / LN10 if column >= LOG_N else math.exp(value)


@inner
def log_gaussian(excess: float, sigma: float) -> float:
    return -0.5 * (excess / sigma) ** 2 - math.log(ROOT_TAU * sigma)


@inner
def size_and_spread(
    prior: Hyperprior, population: Population, system: int, row: Floats
) -> tuple[float, float, float]:
    """A cloud's size, the χ² of its ions' deviations from that, and the sum of their weights."""
    own = prior.systems[system]
    total = first = second = 0.0
    for k in range(1 + own.n_widths, own.n_columns):
        column = prior.columns[system, k]
        weight = 1 / population.scatter[system, column] ** 2
        excess = LN10 * row[column] - population.mean[system, column]
        total, first, second = total + weight, first + weight * excess, second + weight * excess**2
    return first / total, max(second - first * first / total, 0.0), total


@inner
def log_traits(prior: Hyperprior, population: Population, system: int, row: Floats) -> float:
    """The log density of a cloud's widths and columns."""
    own = prior.systems[system]
    density, scatters = own.log_ratio_norm, population.size_scatter[system]
    for k in range(1, own.n_columns):
        column = prior.columns[system, k]
        scatters *= population.scatter[system, column]
        if k <= own.n_widths:
            excess = math.log(row[column]) - population.mean[system, column]
            density -= 0.5 * (excess / population.scatter[system, column]) ** 2
    size, spread, total = size_and_spread(prior, population, system, row)
    z2 = (size / population.size_scatter[system]) ** 2
    density -= z2 / 2 if size > 0 else (SIZE_FREEDOM + 1) / 2 * math.log1p(z2 / SIZE_FREEDOM)
    n_ratios = own.n_columns - own.n_widths - 2
    density -= (RATIO_FREEDOM + n_ratios) / 2 * math.log1p(spread / RATIO_FREEDOM)
    return float(density - math.log(scatters * math.sqrt(total)))


def log_traits_norm(n_widths: int, n_ions: int) -> float:
    """The part of `log_traits` that is a constant."""
    n_ratios = n_ions - 1
    norm = math.lgamma((RATIO_FREEDOM + n_ratios) / 2) - math.lgamma(RATIO_FREEDOM / 2)
    norm -= n_ratios / 2 * math.log(RATIO_FREEDOM * math.pi)
    return norm - n_widths * math.log(ROOT_TAU) - math.log(_LOWER_AREA + _UPPER_AREA)


@inner
def log_place(prior: Hyperprior, system: int, row: Floats) -> float:
    """The log density of a cloud's position, or −∞ if anything about it is out of bounds."""
    own = prior.systems[system]
    index = own.begin + count_below(prior.edges[own.begin : own.end], row[POSITION]) - 1
    allowed = index >= own.begin and row[POSITION] < prior.edges[index] + prior.widths[index]
    allowed &= row[B_TURB2] + own.heaviest_b2_per_k * row[TEMPERATURE] >= own.least_b2
    allowed &= row[B_TURB2] + own.lightest_b2_per_k * row[TEMPERATURE] <= own.most_b2
    for k in range(1, own.n_columns):
        value = row[prior.columns[system, k]]
        allowed &= value > 0 if k <= own.n_widths else value < MOST_LOG_N
    return float(prior.log_density[index]) if allowed else -np.inf


@inner
def log_cloud(prior: Hyperprior, population: Population, system: int, row: Floats) -> float:
    place = log_place(prior, system, row)
    return place + log_traits(prior, population, system, row) if place > -np.inf else place


@inner
def log_another(prior: Hyperprior, system: int, count: int) -> float:
    """ln of (k + 1) p(k + 1) / p(k): what one more of the unlabelled clouds costs."""
    own = prior.systems[system]
    return math.log(own.count_odds * (count + own.count_shape))


@inner
def draw_position(prior: Hyperprior, system: int, rng: np.random.Generator) -> float:
    own = prior.systems[system]
    index = own.begin + max(count_below(prior.below[own.begin : own.end], rng.random()) - 1, 0)
    return float(prior.edges[index] + rng.random() * prior.widths[index])


@inner
def _heavy_scale(freedom: int, rng: np.random.Generator) -> float:
    """What turns Gaussian draws into those of a Student's t."""
    chi2 = 0.0
    for _ in range(freedom // 2):
        chi2 -= 2 * math.log(1 - rng.random())
    return math.sqrt(freedom / chi2)


@inner
def draw_cloud(
    prior: Hyperprior, population: Population, system: int, row: Floats, rng: np.random.Generator
) -> None:
    """It may be out of bounds."""
    own, heavy = prior.systems[system], _heavy_scale(RATIO_FREEDOM, rng)
    for column in range(row.size):
        row[column] = 0.0 if column < LOG_N else np.nan
    row[POSITION] = draw_position(prior, system, rng)
    for k in range(1, own.n_columns):
        column = prior.columns[system, k]
        excess = population.scatter[system, column] * rng.standard_normal()
        excess *= heavy if k > own.n_widths else 1.0
        set_logarithm(row, column, population.mean[system, column] + excess)
    size = population.size_scatter[system] * abs(rng.standard_normal())
    if rng.random() < _LOWER_AREA / (_LOWER_AREA + _UPPER_AREA):
        size *= -_heavy_scale(SIZE_FREEDOM, rng)
    size -= size_and_spread(prior, population, system, row)[0]
    for column in range(LOG_N, row.size):
        row[column] += size / LN10


@inner
def log_means(prior: Hyperprior, population: Population, system: int) -> float:
    """The log density of a system's means, less a constant."""
    own, density = prior.systems[system], 0.0
    for k in range(1, own.n_columns):
        column = prior.columns[system, k]
        mean = population.mean[system, column]
        z2 = ((mean - prior.mean_centre[system, column]) / prior.mean_width[system, column]) ** 2
        if k <= own.n_widths:
            density -= (WIDTH_FREEDOM + 1) / 2 * math.log1p(z2 / WIDTH_FREEDOM)
        else:
            density -= z2 / 2 + math.log1p(math.exp(prior.mean_floor[system, column] - mean))
    return density


@inner
def add_columns(prior: Hyperprior, system: int, row: Floats, sign: float, totals: Floats) -> None:
    """`totals` are indexed as a row is, and are in units of a detection."""
    own = prior.systems[system]
    for column in prior.columns[system, 1 + own.n_widths : own.n_columns]:
        totals[column] += sign * math.exp(LN10 * row[column] - prior.detection[system, column])


@inner
def log_rarity(prior: Hyperprior, system: int, totals: Floats) -> float:
    """The factor on the whole prior for how rare absorbers with these totals are."""
    product = 1.0
    for column in range(LOG_N, totals.size):
        product *= 1 + totals[column]
    return float(-prior.systems[system].column_slope * math.log(product))


@inner
def totals_of(prior: Hyperprior, numbers: Floats, systems: Ints) -> Floats:
    totals = np.zeros(prior.detection.shape)
    for index in range(systems.size):
        add_columns(prior, systems[index], numbers[index], 1.0, totals[systems[index]])
    return totals


@inner
def _log_system(
    prior: Hyperprior, population: Population, system: int, numbers: Floats, members: Ints
) -> float:
    """Of a system's hyperparameters, and of its clouds' traits given them, less a constant."""
    own, typical = prior.systems[system], population.ratio_scatter[system]
    chi2 = (math.log(population.size_scatter[system] / own.size_scatter) / SCATTER_WIDTH) ** 2
    chi2 += (math.log(typical / own.ratio_scatter) / TYPICAL_RATIO_WIDTH) ** 2
    for k in range(1, own.n_columns):
        column = prior.columns[system, k]
        median = prior.scatter[system, column] if k <= own.n_widths else typical
        chi2 += (math.log(population.scatter[system, column] / median) / SCATTER_WIDTH) ** 2
    density = log_means(prior, population, system) - chi2 / 2
    for index in members:
        density += log_traits(prior, population, system, numbers[index])
    return density


@inner
def members_of(systems: Ints, system: int) -> Ints:
    members, count = np.empty(systems.size, np.int64), 0
    for index in range(systems.size):
        members[count] = index
        count += systems[index] == system
    return members[:count]


@kernel
def log_prior(prior: Hyperprior, population: Population, numbers: Floats, systems: Ints) -> float:
    """Of everything but the counts, less a constant."""
    prior, population, numbers = borrowed((prior, population, numbers))
    density, totals = 0.0, totals_of(prior, numbers, systems)
    for index in range(systems.size):
        density += log_place(prior, systems[index], numbers[index])
    for system in range(prior.systems.size if density > -np.inf else 0):
        if prior.systems[system].most:
            density += _log_system(prior, population, system, numbers, members_of(systems, system))
            density += log_rarity(prior, system, totals[system])
    return density


@kernel
def update_population(
    prior: Hyperprior,
    population: Population,
    numbers: Floats,
    systems: Ints,
    passes: int,
    rng: np.random.Generator,
) -> None:
    """Metropolis steps on each hyperparameter in turn, of about its conditional width."""
    prior, population, numbers = borrowed((prior, population, numbers))
    for system in range(prior.systems.size):
        own, members = prior.systems[system], members_of(systems, system)
        if not own.most:
            continue
        means, scatters = population.mean[system], population.scatter[system]
        size_scatter, ratio_scatter = population.size_scatter, population.ratio_scatter
        current, n_kinds = -np.inf, 2 * own.n_columns + 1
        for step in range(-1, passes * n_kinds):  # the first only scores the start
            kind, reach = step % n_kinds, 2.2 / math.sqrt(members.size + 1)
            saved = means.copy(), scatters.copy(), size_scatter[system], ratio_scatter[system]
            change = reach * rng.standard_normal() if step >= 0 else 0.0
            if kind == 0:
                size_scatter[system] *= math.exp(0.6 * change)
            elif kind < own.n_columns:
                scatters[prior.columns[system, kind]] *= math.exp(0.6 * change)
            elif kind == own.n_columns:
                means[LOG_N:] += size_scatter[system] * change
            elif kind < 2 * own.n_columns:
                column = prior.columns[system, kind - own.n_columns]
                means[column] += scatters[column] * change
            else:
                ratio_scatter[system] *= math.exp(0.5 * change / reach)
            proposed = _log_system(prior, population, system, numbers, members)
            if math.log(1 - rng.random()) < proposed - current:
                current = proposed
            else:
                for column in range(means.size):
                    means[column], scatters[column] = saved[0][column], saved[1][column]
                size_scatter[system], ratio_scatter[system] = saved[2], saved[3]
