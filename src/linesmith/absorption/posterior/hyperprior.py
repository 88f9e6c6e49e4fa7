"""The numbers of the clouds' prior, from what is known of absorbers and from the search."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from linesmith.absorption.atoms.masses import ionisation_stage
from linesmith.absorption.engine.features import LN10
from linesmith.absorption.engine.rows import B_TURB2, LOG_N, POSITION, TEMPERATURE, Rows
from linesmith.absorption.posterior.forest import forest_on_deuterium
from linesmith.absorption.posterior.kernels.population import (
    SYSTEM,
    Hyperprior,
    log_traits_norm,
)
from linesmith.absorption.search.given import HYDROGEN_AMU
from linesmith.absorption.search.limits import DISTINCT_MASS_RATIO
from linesmith.absorption.search.space import Space
from linesmith.values import Floats, Ints

# Each pair is a median, and the width in ln of what is known of it. The more ionised a metal, the
# wider its lines: these b_turb are for the stages I to V and beyond. They are the usual round
# figures, and give way to any absorber with a few resolved clouds.
METAL_B_KMS, METAL_B_WIDTH = (3.5, 3.5, 7.0, 10.0, 20.0), 0.4
MOLECULE_B_KMS, HYDROGEN_B_KMS, INTERLOPER_B_KMS = (3.0, 0.7), (25.0, 0.5), (12.0, 0.5)
HYDROGEN_B_TURB_KMS = (7.0, 0.7)
# In a very coarse spectrum a cloud stands for a clump, as chains cannot hold every real one. Its
# median b is at least this share of the instrument's blur, or a fifteenth of the FWHM.
CLUMP_SHARE = 0.075
TEMPERATURE_K = (1e4, 1.0)  # photoionised gas
# The medians of the scatters between the clouds of one system.
B_SCATTER, INTERLOPER_B_SCATTER, TEMPERATURE_SCATTER = 0.5, 0.7, 0.6  # in ln
SIZE_SCATTER_DEX, RATIO_SCATTER_DEX = 0.5, 0.12
# An ion's typical column could be anything. Below a detection, it is uniform in N, as for a
# classical upper limit. Where a system may have no cloud at all, it lies near a detection.
COLUMN_WIDTH_DEX, HYDROGEN_COLUMN_WIDTH_DEX, OPTIONAL_COLUMN_WIDTH_DEX = 2.5, 4.0, 0.7
# Above a detection, absorbers grow rarer in ln N as N to minus this. Churchill, Vogt & Charlton
# (astro-ph/0210196) find 0.6 and 0.7 for the clouds of Mg II and Fe II.
COLUMN_SLOPE = 0.5
DETECTION_SIGMAS = 3.0
# The count of clouds is negative binomial, wide, and centred above what the search resolved. Each
# component stands for this many, or more if it is unresolved and wider than a typical cloud.
COUNT_SHAPE, CLOUDS_PER_COMPONENT, EXTRA_CLOUDS, EXTRA_INTERLOPERS = 5.0, 1.5, 2.0, 0.3
# Clouds cluster. Most lie within a component's b and this of one, and the rest anywhere.
CLUSTER_KMS, SCATTERED_SHARE = 6.0, 0.15
MOST_BINS = 8_192


def least_b_kms(space: Space, rows: Rows) -> float:
    """About the thermal b of metals in cold gas, unless the resolution or a line says otherwise."""
    if space.problem.settings.b_min_kms:
        return space.problem.settings.b_min_kms
    fwhm_kms = min(region.profile.fwhm_kms for region in space.problem.dataset.regions)
    usual = max(min(max(fwhm_kms / 6, 0.5), 1.2), fwhm_kms / 60)
    narrowest = space.b_soft_kms * math.sqrt(space.narrowness(rows).min(initial=np.inf))
    return max(min(usual, 0.9 * narrowest), usual / 2)


def detection_ln_n(space: Space, weight: Floats) -> Floats:
    """For each system and ion, the column of one narrow cloud that is just detected, or NaN."""
    regions, transitions = space.engine.data.regions, space.engine.atoms.transitions
    rows = space.problem.dataset.regions
    per_kms = [
        np.median(weight[begin:end] ** 2 / region.width_kms)
        for region, begin, end in zip(rows, regions["begin"], regions["end"], strict=True)
    ]
    # The squared norm of a Gaussian line, for a unit of depth × b.
    power = np.array(per_kms) * np.sqrt(
        np.pi / 2 / (METAL_B_KMS[0] ** 2 + regions["blur_kms"] ** 2 / 2)
    )
    information = np.zeros(space.has_ion.shape)
    for system, (anchors, (low, high)) in enumerate(zip(space.anchors, space.limits, strict=True)):
        lines = transitions[anchors]
        rest = lines["position"][:, None]
        holds = (regions["high"] > low + rest) & (regions["low"] < high + rest)
        own = np.median(power) if system == space.interlopers else holds @ power
        np.add.at(
            information[system],
            space.ion_of_transition[anchors],
            lines["depth_b_per_column"] ** 2 * own,
        )
    return np.where(
        information > 0, np.log(DETECTION_SIGMAS / np.maximum(information, 1e-300) ** 0.5), np.nan
    )


def _position_bins(space: Space, system: int, found: Rows) -> tuple[Floats, Floats, Floats]:
    """The lower edge, width and probability of each bin."""
    stretches = space.limits[system][None]
    if system == space.interlopers:
        stretches = space.engine.data.covered.reshape(-1, 2) - space.anchor_positions[system, 0]
    step = max(CLUSTER_KMS / 4, np.ptp(stretches, axis=1).sum() / MOST_BINS)
    bins = [np.linspace(low, high, 2 + int((high - low) / step)) for low, high in stretches]
    edges, widths = (
        np.concatenate([x[:-1] for x in bins]),
        np.concatenate([np.diff(x) for x in bins]),
    )
    near, centres = np.zeros(edges.size), edges + widths / 2
    sigmas = np.hypot(space.b_kms(found), max(CLUSTER_KMS, step))
    for position, sigma in zip(found.numbers[:, POSITION].tolist(), sigmas.tolist(), strict=True):
        own = slice(*centres.searchsorted([position - 4 * sigma, position + 4 * sigma]))
        near[own] += widths[own] * np.exp(-0.5 * ((centres[own] - position) / sigma) ** 2) / sigma
    chance = widths / widths.sum()
    if near.any():
        chance = SCATTERED_SHARE * chance + (1 - SCATTERED_SHARE) * near / near.sum()
    return edges, widths, chance


def hyperprior(
    space: Space, detection: Floats, found: Sequence[Rows], least_b: float
) -> Hyperprior:
    """`detection` is from `detection_ln_n`, and `found` has the rows of each of the models."""
    pooled, shape = (
        Rows(*map(np.concatenate, zip(*found, strict=True))),
        (space.interlopers + 1, space.width),
    )
    members = [pooled.take(pooled.system == index) for index in range(shape[0])]
    tables = [_position_bins(space, index, rows) for index, rows in enumerate(members)]
    # Where the forest can pass for deuterium, its lines join the interlopers that are expected.
    forest = forest_on_deuterium(space, found[0], detection, *tables[-1][:2])
    if n_forest := float(forest.sum()):
        n_others = members[-1].size / len(found) + EXTRA_INTERLOPERS
        tables[-1] = (*tables[-1][:2], (n_others * tables[-1][2] + forest) / (n_others + n_forest))
    edges, widths, chance = map(np.concatenate, zip(*tables, strict=True))
    prior = Hyperprior(
        systems=np.zeros(shape[0], SYSTEM),
        columns=np.zeros(shape, np.int64),
        mean_centre=np.zeros(shape),
        mean_width=np.ones(shape),
        mean_floor=np.full(shape, -np.inf),
        detection=np.zeros(shape),
        scatter=np.ones(shape),
        leverage=np.zeros(shape),
        edges=edges,
        widths=widths,
        below=np.concatenate([np.cumsum(own) - own for _, _, own in tables]),
        log_density=np.log(chance / widths),
    )
    systems = prior.systems
    systems["end"] = np.cumsum([table[0].size for table in tables])
    systems["begin"][1:], systems["least_b2"] = systems["end"][:-1], least_b**2
    may_be_empty = {space.interlopers, *(line.system for line in space.packer.model.lines)}
    for index, (own, rows) in enumerate(zip(systems, members, strict=True)):
        ions = np.flatnonzero(space.has_ion[index] & np.isfinite(detection[index]))
        allowed = index != space.interlopers or space.problem.settings.interlopers or rows.size
        if ions.size and allowed:
            own["fewest"], own["move_share"] = index not in may_be_empty, rows.size / len(found)
            _describe_columns(space, prior, index, ions, rows, detection[index, ions])
            own_forest = n_forest * (index == space.interlopers)
            typical_b = _describe_widths(space, prior, index, ions, own_forest > 0)
            _describe_count(space, own, space.b_kms(rows), typical_b, len(found), own_forest)
    systems["move_share"] /= systems["move_share"].sum() or 1
    return prior


def _describe_columns(
    space: Space, prior: Hyperprior, index: int, ions: Ints, rows: Rows, detection: Floats
) -> None:
    own, place = prior.systems[index], (index, LOG_N + ions)
    own["size_scatter"], own["ratio_scatter"] = LN10 * SIZE_SCATTER_DEX, LN10 * RATIO_SCATTER_DEX
    own["column_slope"], prior.detection[place] = COLUMN_SLOPE * own["fewest"], detection
    prior.mean_floor[place] = detection - math.log(max(own["move_share"], 1)) / 2
    prior.mean_centre[place] = detection + LN10
    usual = np.where(space.mass[ions] < 3, HYDROGEN_COLUMN_WIDTH_DEX, COLUMN_WIDTH_DEX)
    prior.mean_width[place] = LN10 * (usual if own["fewest"] else OPTIONAL_COLUMN_WIDTH_DEX)
    # An ion's signal grows as its column until it saturates.
    typical = np.nansum(10 ** rows.numbers[:, LOG_N + ions], axis=0) / max(rows.size, 1)
    signal = 1 + np.minimum(DETECTION_SIGMAS * typical / np.exp(detection), 100.0)
    prior.leverage[place] = signal / signal.sum()


def _describe_widths(
    space: Space, prior: Hyperprior, index: int, ions: Ints, is_forest: bool
) -> float:
    """Returns the b of a typical cloud."""
    own, broadening = prior.systems[index], space.problem.settings.broadening
    per_kelvin, leverage = space.row_limits.b2_per_kelvin[ions], prior.leverage[index, LOG_N + ions]
    heaviest = space.row_limits.least_b2_per_kelvin[ions].min()
    own["heaviest_b2_per_k"], own["lightest_b2_per_k"] = heaviest, per_kelvin.max()
    own["b2_per_k"], own["most_b2"] = (
        np.exp(leverage @ np.log(per_kelvin)),
        space.b_max_kms[index] ** 2,
    )
    widths = [TEMPERATURE if broadening == "thermal" and index != space.interlopers else B_TURB2]
    if broadening == "compound" and per_kelvin.max() > DISTINCT_MASS_RATIO * heaviest:
        widths.append(TEMPERATURE)
    own["n_widths"], own["n_columns"] = len(widths), 1 + len(widths) + ions.size
    own["log_ratio_norm"] = log_traits_norm(len(widths), ions.size)
    prior.columns[index, : own["n_columns"]] = [POSITION, *widths, *(LOG_N + ions)]

    stages = np.array([ionisation_stage(space.ions[ion]) or 0 for ion in ions])
    is_metal, scatter = (stages > 0) & (space.mass[ions] > HYDROGEN_AMU), B_SCATTER
    if is_forest:
        b_kms, width = HYDROGEN_B_KMS
    elif index == space.interlopers:
        (b_kms, width), scatter = INTERLOPER_B_KMS, INTERLOPER_B_SCATTER
    elif is_metal.any():
        each = np.take(METAL_B_KMS, stages[is_metal] - 1, mode="clip")
        b_kms, width = math.exp(np.average(np.log(each), weights=leverage[is_metal])), METAL_B_WIDTH
    else:
        b_kms, width = HYDROGEN_B_KMS if stages.any() else MOLECULE_B_KMS
        if len(widths) > 1:  # temperature then gives most of hydrogen's width
            b_kms, width = min(b_kms, HYDROGEN_B_TURB_KMS[0]), HYDROGEN_B_TURB_KMS[1]
    b_kms = max(b_kms, CLUMP_SHARE * space.blur_kms)
    # A temperature alone stands for the whole of b².
    centre = b_kms**2 / (own["b2_per_k"] if widths[0] == TEMPERATURE else 1)
    described = [(math.log(centre), 2 * width, 2 * scatter)]
    described.append((math.log(TEMPERATURE_K[0]), TEMPERATURE_K[1], TEMPERATURE_SCATTER))
    for column, numbers in zip(widths, described, strict=False):
        for table, number in zip(
            (prior.mean_centre, prior.mean_width, prior.scatter), numbers, strict=True
        ):
            table[index, column] = number
    return b_kms


def _describe_count(
    space: Space, own: Any, b_kms: Floats, typical_b: float, n_models: int, n_forest: float
) -> None:
    """`b_kms` are those of the system's components in all the search's models."""
    extra, each = EXTRA_INTERLOPERS, np.ones(b_kms.size)
    if own["fewest"]:
        hidden = np.sqrt(np.maximum(np.minimum(b_kms, space.blur_kms) / typical_b, 1))
        extra, each = EXTRA_CLOUDS, CLOUDS_PER_COMPONENT * hidden
    expected = each.sum() / n_models + extra + n_forest
    own["count_shape"], own["count_odds"] = COUNT_SHAPE, expected / (expected + COUNT_SHAPE)
    own["most"], own["move_share"] = 3 * expected + 10, expected
    usual_b = float(np.median(b_kms)) if b_kms.size else typical_b
    own["blend_kms"] = 1.5 * math.hypot(usual_b, space.blur_kms / 3)
    own["resolved"] = typical_b**2 / (typical_b**2 + space.blur_kms**2 / 2)
