"""No cloud is quite uniform, so each ion may lie a little to one side of it.

Where the ions' ratios change across a cloud, their centres differ by a share of its width, and that
is what Δα/α does too. Chains that took clouds to be uniform would rest the constant on the few that
look so. An absorber is therefore cut into cells, one around each component of the search, and in
each cell every ion but the best measured has a *drift*.
"""

import math
from typing import NamedTuple

import numpy as np

from linesmith.absorption.engine.arrays import PARAMETER, Records
from linesmith.absorption.engine.features import LN10
from linesmith.absorption.engine.rows import LOG_N, POSITION, Rows
from linesmith.absorption.posterior.hyperprior import DETECTION_SIGMAS
from linesmith.absorption.posterior.kernels.population import Hyperprior
from linesmith.absorption.search.space import Space
from linesmith.values import Bools, Floats, Ints

# The clouds' prior allows for this scatter of an ion's ratio between components, in dex. What an
# absorber shows beyond it is believed by half once it has this many components.
USUAL_SCATTER_DEX, USUAL_COUNT, LEAST_EXCESS_DEX = 0.25, 6.0, 0.03
# A drift's rms is this × b × that excess. It was set for honest errors on the simulated families of
# `benchmarks/calibration.py`, on seeds below 5000. The data cannot set it, as the drifts that
# matter do not show in the residuals.
DRIFT_PER_DEX = 0.3
# Ratios follow trends along an absorber, so an ion's drifts need not average to nothing. This much
# of their rms is common to them all.
COMMON_SHARE = 0.25


class Drifts(NamedTuple):
    templates: Records  # in which a line's `drift` is that of its system's first cell
    cell_edges: Floats  # for each system, ascending and then infinite
    parameters: Records  # they follow the packer's
    by_ion: list[Ints]  # the indices of each ion's drifts among the shared parameters


def _excess_dex(ratios: Floats, errors: Floats) -> float:
    """Ratios that are too faint to show the usual scatter hardly count."""
    weights = 1 / (1 + (2.5 * errors / USUAL_SCATTER_DEX) ** 2)
    squares = weights @ (ratios - np.average(ratios, weights=weights)) ** 2
    freedom = weights.sum() - weights @ weights / weights.sum()
    excess = (squares - freedom * USUAL_SCATTER_DEX**2) / (freedom + USUAL_COUNT)
    return math.sqrt(max(excess, LEAST_EXCESS_DEX**2))


def measures_a_constant(templates: Records, is_free: Bools) -> bool:
    return bool(np.append(is_free, False)[templates["constant_ppm"]].any())


def drifts_of(
    space: Space, prior: Hyperprior, found: Rows, detection_log_n: Floats, is_free: Bools
) -> Drifts:
    """For the systems that measure a constant, from the whole clouds that the search `found`."""
    templates, units, sigmas = space.packer.templates.copy(), list[float](), list[float]()
    by_ion = []
    cell_edges = np.full((len(templates), found.size), np.inf)
    found = found.take(np.argsort(found.numbers[:, POSITION]))
    for system, own in enumerate(templates):
        rows, leverage = found.take(found.system == system), prior.leverage[system, LOG_N:]
        if not (rows.size and measures_a_constant(own, is_free)):
            continue
        positions = rows.numbers[:, POSITION]
        cell_edges[system, : rows.size - 1] = (positions[1:] + positions[:-1]) / 2
        best, log_n = leverage.argmax(), rows.numbers[:, LOG_N:]
        errors = 10 ** (detection_log_n[system] - log_n) / (DETECTION_SIGMAS * LN10)
        for ion in np.flatnonzero((leverage > 0) & (np.arange(own.size) != best)):
            error = np.hypot(errors[:, ion], errors[:, best])
            excess = _excess_dex(log_n[:, ion] - log_n[:, best], error)
            by_ion.append(is_free.size + len(sigmas) + np.arange(rows.size))
            own["drift"][own["log_n"] == ion] = by_ion[-1][0]
            units += space.b_kms(rows).tolist()
            sigmas += (DRIFT_PER_DEX * excess * space.b_kms(rows)).tolist()
    parameters = np.zeros(len(sigmas), PARAMETER)
    parameters["low"], parameters["high"], parameters["unit"] = -np.inf, np.inf, units
    parameters["prior_precision"] = np.array(sigmas) ** -2
    return Drifts(templates, cell_edges, parameters, by_ion)


def draw_common_drift(precisions: Floats, values: Floats, rng: np.random.Generator) -> Floats:
    """The means of the priors of one ion's drifts, from their distribution given the `values`."""
    sigmas = precisions**-0.5
    precision = values.size + COMMON_SHARE**-2
    return np.asarray(sigmas * rng.normal((values / sigmas).sum() / precision, precision**-0.5))
