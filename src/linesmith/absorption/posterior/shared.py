"""The parameters that many clouds feel, in the blocks that take Newton steps together.

Such a parameter trades against all the clouds at once: Δα/α against their common velocity, the
continuum against an ion's total. So a block also has *collective* coordinates, each of which adds
one amount to one column of all the rows of a system.
"""

from typing import NamedTuple

import numpy as np

from linesmith.absorption.engine.arrays import ABSENT
from linesmith.absorption.engine.engine import slots_of
from linesmith.absorption.engine.features import LN10
from linesmith.absorption.engine.rows import B_TURB2, COMPONENT_ROLES, LOG_N, POSITION
from linesmith.absorption.posterior.hyperprior import CLUSTER_KMS
from linesmith.absorption.posterior.target import Target
from linesmith.values import Bools, Floats, Ints

SHIFT_ROLES = ("shift_kms", "region_shift_kms")
MOVING_ROLES = (
    *("constant_ppm", "heavy_share", "width_scale", "drift", "distortion_ms_per_1000a"),
    *SHIFT_ROLES,
)
# The model is linear in the others, to well beyond their errors, so their steps are not damped.
CURVED_ROLES = (*COMPONENT_ROLES, *SHIFT_ROLES, "drift", "covering", "log_ratio")
# Drifts trade against the structure inside blends, so the two must alternate often. This doubles
# the effective samples a second of Δα/α, and more turns gain nothing.
DRIFT_TURNS = 3


class Block(NamedTuple):
    """Its coordinates are the `free` shared parameters, and then the collective ones."""

    free: Ints
    turns: int  # that it takes in each round of the blocks
    shared_slots: Ints  # each shared parameter's coordinate, or `ABSENT`
    row_slots: Ints  # the same for each system and each column of its rows
    widths: list[tuple[int, int]]  # each system whose b² is a coordinate, and that coordinate
    units: Floats  # natural ones, for each coordinate
    is_curved: Bools
    low: Floats  # the bounds of `free`
    high: Floats


def _block(target: Target, chosen: Bools, collectives: list[tuple[int, int]]) -> Block:
    """`collectives` are pairs of a system and a column, which changes in all of its rows."""
    free, systems = np.flatnonzero(chosen), target.prior.systems
    own, row_slots = target.layout.parameters[free], np.full(target.prior.mean_centre.shape, ABSENT)
    natural = np.where(own["column"], 1 / LN10, own["unit"])
    natural[np.isin(target.roles[free], SHIFT_ROLES)] = target.space.blur_kms / 2
    units, widths = natural.tolist(), []
    for slot, (system, column) in enumerate(collectives, free.size):
        row_slots[system, column] = slot
        shift_kms = min(systems["blend_kms"][system], CLUSTER_KMS)
        units.append(shift_kms if column == POSITION else 1 / LN10)
        widths += [(system, slot)] * (column == B_TURB2)
    is_curved = np.ones(len(units), np.bool_)
    is_curved[: free.size] = np.isin(target.roles[free], CURVED_ROLES)
    return Block(
        free=free,
        turns=DRIFT_TURNS if "drift" in target.roles[free] else 1,
        shared_slots=slots_of(free, chosen.size),
        row_slots=row_slots,
        widths=widths,
        units=np.array(units),
        is_curved=is_curved,
        low=own["low"].copy(),
        high=own["high"].copy(),
    )


def blocks_of(target: Target) -> list[Block]:
    """Depths, then velocities, then any lines that were given."""
    roles, prior, free = target.roles, target.prior, target.is_free
    pairs = [
        (system, column)
        for system, own in enumerate(prior.systems[:-1])
        for column in prior.columns[system, : own["n_columns"]].tolist()
    ]
    moving, given = np.isin(roles, MOVING_ROLES) & free, np.isin(roles, COMPONENT_ROLES) & free
    along = (POSITION, B_TURB2) if (free & (roles == "width_scale")).any() else (POSITION,)
    chosen = [(free & ~moving & ~given, [pair for pair in pairs if pair[1] >= LOG_N])]
    if moving.any():
        chosen.append((moving, [pair for pair in pairs if pair[1] in along]))
    if given.any():
        chosen.append((given | (free & (roles == "constant_ppm")), []))
    return [_block(target, own, pairs) for own, pairs in chosen if own.any() or pairs]
