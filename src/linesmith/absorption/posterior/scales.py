"""Learnt priors: the widths for continua, zero levels and regions' shifts, and drifts' means."""

import copy
import math
from collections import defaultdict
from typing import NamedTuple, TypeVar

import numpy as np

from linesmith.absorption.engine.arrays import ABSENT, Layout
from linesmith.absorption.engine.engine import prior_chi2
from linesmith.absorption.model.calibration import regions_by_file
from linesmith.absorption.model.model import KINDS, names_in
from linesmith.absorption.posterior.drifts import draw_common_drift
from linesmith.absorption.posterior.target import Target
from linesmith.values import Floats, Ints

# What a careful normalisation leaves, and what linesmith's own estimate of a continuum does. These
# are the medians of the priors' widths, which are then learnt for each spectrum.
TYPICAL_SIGMA = {
    "level": (0.01, 0.02),
    "slope": (0.005, 0.01),
    "spline": (0.003, 0.015),
    "zero": (0.005, 0.005),
}
TYPICAL_WIDTH = 0.8  # in ln
# The published distortions of one instrument's orders span a factor of two or three.
SHIFT_WIDTH = 0.5
SCALE_STEP = 0.25  # in ln
_LOG_SCALES = np.linspace(-3, 3.5, 131)
_PRECISIONS = np.exp(-2 * _LOG_SCALES)
Scale = TypeVar("Scale", float, Floats)


class Family(NamedTuple):
    """Terms whose priors share a scale: those of one kind in one spectrum."""

    parameters: Ints
    splines: Ints  # the regions whose priors on bending share it
    typical: float  # that scale's median
    width: float  # and the width in ln of its prior

    def log_prior(self, log_scale: Scale) -> Scale:
        """Of its scale over the typical one, with the normalisation of its terms' priors."""
        return -self.parameters.size * log_scale - 0.5 * (log_scale / self.width) ** 2


def _families_of(target: Target) -> list[Family]:
    packer, regions = target.packer, target.problem.dataset.regions
    adjustments, found = {item.region: item for item in packer.model.adjustments}, []
    for indices in regions_by_file(target.problem.dataset):
        members: dict[tuple[str, bool], dict[int, int]] = defaultdict(dict)
        for item in filter(None, map(adjustments.get, indices)):
            for name, role in names_in(item):
                if (prior := packer.parameters[name].prior) and prior.default:
                    # The continuum under hydrogen is far less sure than that around a metal line.
                    kind = role, role == "spline" and item.region in target.hydrogen_regions
                    members[kind][packer.index[name]] = item.region
        for (role, _), own in members.items():
            parameters, splines = np.array([*own]), np.unique([*own.values()])
            splines = splines if role == "spline" else splines[:0]
            if role in TYPICAL_SIGMA:
                sigma = TYPICAL_SIGMA[role][regions[indices[0]].continuum_estimated]
                typical = sigma / (KINDS[role].prior_sigma or 1)
                found.append(Family(parameters, splines, typical, TYPICAL_WIDTH))
            elif role == "region_shift_kms":
                found.append(Family(parameters, splines, 1.0, SHIFT_WIDTH))
    return found


class LearntPriors:
    """The priors of the shared parameters, as they stand in one chain."""

    def __init__(self, target: Target) -> None:
        self._given, self._drifts = target.layout, target.drifts_by_ion
        self._families = families = _families_of(target)
        self._firsts = np.array([item.parameters[0] for item in families], dtype=np.int64)
        self._grid_priors = [item.log_prior(_LOG_SCALES) for item in families]
        self._log_scales = [0.0] * len(families)  # of each, over its typical one
        self.layout = _without_lines(target.layout)
        for index in range(len(families)):
            self._set_scale(index, 0.0)

    def copy(self) -> "LearntPriors":
        other = copy.copy(self)
        other.layout, other._log_scales = _without_lines(self.layout), self._log_scales.copy()
        return other

    def stepped(self, slots: Ints, rng: np.random.Generator) -> tuple["LearntPriors", float]:
        """With a random step in one scale, and the log of the ratio of all but the terms' χ².

        Where most terms only echo their prior, they hold its scale to a few per cent. It moves
        freely only if they are drawn afresh in the same step.
        """
        if not (choices := self._among(slots)):
            return self, 0.0
        other, index = self.copy(), choices[int(rng.random() * len(choices))]
        family, old = self._families[index], self._log_scales[index]
        other._set_scale(index, new := old + SCALE_STEP * rng.standard_normal())
        return other, family.log_prior(new) - family.log_prior(old)

    def redraw(self, slots: Ints, shared: Floats, rng: np.random.Generator) -> None:
        """Those of the parameters that have `slots`, from their distribution given the values."""
        for index in self._among(slots):
            family = self._families[index]
            chi2 = prior_chi2(self._given, shared, family.parameters) / family.typical**2
            log_chance = self._grid_priors[index] - chi2 / 2 * _PRECISIONS
            below = np.exp(log_chance - log_chance.max()).cumsum()
            self._set_scale(index, float(_LOG_SCALES[below.searchsorted(rng.random() * below[-1])]))
        parameters = self.layout.parameters
        for own in self._drifts:
            if slots[own[0]] != ABSENT:
                precision = parameters["prior_precision"][own]
                parameters["prior_mean"][own] = draw_common_drift(precision, shared[own], rng)

    def _among(self, slots: Ints) -> list[int]:
        return [index for index, slot in enumerate(slots[self._firsts].tolist()) if slot != ABSENT]

    def _set_scale(self, index: int, log_scale: float) -> None:
        family, self._log_scales[index] = self._families[index], log_scale
        for records, given, name, own in (
            (self.layout.parameters, self._given.parameters, "prior_precision", family.parameters),
            (self.layout.adjustments, self._given.adjustments, "bend_precision", family.splines),
        ):
            if own.size:
                records[name][own] = given[name][own] / (family.typical * math.exp(log_scale)) ** 2


def _without_lines(layout: Layout) -> Layout:
    return Layout(layout.lines[:0], layout.adjustments.copy(), layout.parameters.copy())
