"""Where a chain starts: a model of the search, as a state that the prior allows."""

import math

import numpy as np

from linesmith.absorption.engine.features import LN10
from linesmith.absorption.engine.rows import B_TURB2, LOG_N, POSITION, TEMPERATURE, Rows
from linesmith.absorption.posterior.kernels.population import Hyperprior, Population
from linesmith.absorption.search.space import Space

LEAST_WIDTH_SHARE = 0.1  # of b², that a start gives to a part which the search left at zero
FAINT_DEX = 0.8  # an ion that a row lacks starts this far below a detection


def starts_low(chain: int) -> bool:
    """Half of the chains come at a saturated total from below, as the search comes from above."""
    return chain % 2 == 1


def whole_clouds(space: Space, prior: Hyperprior, rows: Rows) -> Rows:
    """The search's rows as clouds that the prior allows: with every ion, and every part of b."""
    clouds = space.no_rows()
    for index, own in enumerate(prior.systems):
        if not own["most"]:
            continue
        columns, numbers = (
            prior.columns[index, : own["n_columns"]],
            rows.numbers[rows.system == index],
        )
        widths, ions = np.split(columns[1:], [own["n_widths"]])
        faint = prior.mean_floor[index, ions] / LN10 - FAINT_DEX
        if len(numbers) < own["fewest"]:
            b_kms = math.exp(prior.mean_centre[index, B_TURB2] / 2)
            numbers = space.new_row(
                index, space.limits[index].mean(), b_kms, np.zeros(space.width - LOG_N)
            ).numbers
        whole = np.full(numbers.shape, np.nan)
        whole[:, ions] = np.fmax(numbers[:, ions], faint)

        bins = slice(own["begin"], own["end"])
        edges, bin_widths = prior.edges[bins], prior.widths[bins]
        nearest = np.maximum(edges.searchsorted(numbers[:, POSITION]) - 1, 0)
        inside = np.clip((numbers[:, POSITION] - edges[nearest]) / bin_widths[nearest], 0.01, 0.99)
        whole[:, POSITION] = edges[nearest] + inside * bin_widths[nearest]

        thermal = own["b2_per_k"] * numbers[:, TEMPERATURE]
        b2 = numbers[:, B_TURB2] + thermal
        share = np.clip(thermal / b2, LEAST_WIDTH_SHARE, 1 - LEAST_WIDTH_SHARE)
        if widths.size == 1:
            share[:] = widths[0] == TEMPERATURE
        else:
            # Hydrogen would turn a share that the metals hardly feel into most of its width.
            share = np.maximum(
                np.minimum(
                    share,
                    thermal / b2 + LEAST_WIDTH_SHARE * own["b2_per_k"] / own["lightest_b2_per_k"],
                ),
                1e-4,
            )
        turbulence, kelvin = (1 - share) * b2, share * b2 / own["b2_per_k"]
        widen = np.maximum(
            1.01 * own["least_b2"] / (turbulence + own["heaviest_b2_per_k"] * kelvin), 1
        )
        widen = np.minimum(
            widen, 0.99 * own["most_b2"] / (turbulence + own["lightest_b2_per_k"] * kelvin)
        )
        whole[:, B_TURB2], whole[:, TEMPERATURE] = widen * turbulence, widen * kelvin
        if index == space.interlopers:
            # One that lies outside the data only imitates the continuum with its wing.
            whole = whole[np.abs(whole[:, POSITION] - numbers[:, POSITION]) < np.sqrt(b2)]
        clouds = clouds.join(Rows(whole, np.full(len(whole), index)))
    return clouds


def first_population(prior: Hyperprior, clouds: Rows) -> Population:
    mean, scatter = prior.mean_centre.copy(), prior.scatter.copy()
    scatter[:, LOG_N:] = np.maximum(prior.systems["ratio_scatter"], 1e-3)[:, None]
    for index, own in enumerate(prior.systems):
        if (numbers := clouds.numbers[clouds.system == index]).size:
            ions = prior.columns[index, 1 + own["n_widths"] : own["n_columns"]]
            mean[index, ions] = LN10 * np.median(numbers[:, ions], axis=0)
    return Population(
        mean, scatter, prior.systems["size_scatter"].copy(), prior.systems["ratio_scatter"].copy()
    )
