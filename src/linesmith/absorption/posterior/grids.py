"""A dataset's pixels on grids that stay the same throughout a chain."""

import copy
import math

import numpy as np

from linesmith.absorption.engine.arrays import Layout
from linesmith.absorption.engine.engine import NO_JACOBIAN, Engine
from linesmith.absorption.engine.forward import evaluate
from linesmith.absorption.engine.jacobian import Evaluation
from linesmith.absorption.engine.packing import Packer
from linesmith.absorption.engine.spans import LEVEL_RATIO, N_LEVELS
from linesmith.absorption.model.dataset import Dataset
from linesmith.absorption.posterior.drifts import Drifts
from linesmith.absorption.posterior.kernels.canvas import Frame
from linesmith.values import Floats, Ints

ACCURACY = 0.05  # of the flux, in units of a region's best errors
# Summing a Gaussian on a grid whose step is its b errs by 1e-4, and by 1% and 13% at these steps.
# The second does for the narrowest clouds of all, where the instrument dilutes them many times.
STEP_PER_B = (1.3, 1.9)
STEPS_PER_SIGMA = 6.3


class FixedGrids:
    def __init__(self, dataset: Dataset, weight: Floats, packer: Packer, least_b: float) -> None:
        """Fine enough for a cloud of `least_b`, and for any line that the `packer` was given."""
        best_errors = np.array([np.quantile(region.scatter, 0.1) for region in dataset.regions])
        self.engine = engine = Engine(dataset, weight, np.clip(ACCURACY * best_errors, 3e-6, 2e-3))
        self._spans = spans = engine.everywhere()
        sigma_kms, given = engine.data.regions["sigma_kms"], (packer.layout, packer.values)
        step_kms = np.clip(sigma_kms / STEPS_PER_SIGMA, *(np.array(STEP_PER_B) * least_b))
        levels = np.ceil(np.log(sigma_kms / step_kms) / math.log(LEVEL_RATIO))
        spans["level"] = np.clip(levels, 1, N_LEVELS - 1)[spans["region"]]
        engine.refine(*given, engine.features(*given), spans)
        self._grids = engine.grids_for(*given, spans)
        self._by_tile = self._grids.grids[spans["grid"]]
        self._clear = np.zeros(self._by_tile["n_points"].sum())

    def noisier(self, noise_factor: float) -> "FixedGrids":
        other = copy.copy(self)
        other.engine = self.engine.reweighted(self.engine.data.weight / noise_factor)
        return other

    def frame(self, drifts: Drifts) -> Frame:
        own, data = self._by_tile, self.engine.data
        margins_kms = np.zeros(data.regions.size)
        np.maximum.at(margins_kms, self._spans["region"], own["step"] * (own["n_taps"] / 2 + 1))
        return Frame(
            atoms=self.engine.atoms,
            data=data,
            grids=self._grids,
            templates=drifts.templates,
            cell_edges=drifts.cell_edges,
            tile_grid=self._spans["grid"].copy(),
            tile_point=np.cumsum(own["n_points"]) - own["n_points"],
            margins_kms=margins_kms,
        )

    def evaluate(self, layout: Layout, values: Floats, slots: Ints, n_free: int) -> Evaluation:
        """On every pixel."""
        engine = self.engine
        return evaluate(
            *(engine.atoms, engine.data, self._grids, layout, values, slots, n_free),
            *(engine.features(layout, values), self._spans, self._clear, NO_JACOBIAN),
        )
