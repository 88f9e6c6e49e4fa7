"""What a chain samples: the pixels on fixed grids, the shared parameters, and the clouds' prior."""

import copy
import math
from collections.abc import Sequence

import numpy as np

from linesmith.absorption.engine.arrays import ABSENT, Layout
from linesmith.absorption.engine.isolated import line_properties
from linesmith.absorption.engine.noise_model import true_weight
from linesmith.absorption.engine.rows import Rows
from linesmith.absorption.model.calibration import with_calibration
from linesmith.absorption.model.model import Model, counted_lines
from linesmith.absorption.model.problem import Problem
from linesmith.absorption.model.terms import TermsBuilder
from linesmith.absorption.posterior.binning import binned
from linesmith.absorption.posterior.drifts import drifts_of
from linesmith.absorption.posterior.grids import FixedGrids
from linesmith.absorption.posterior.hyperprior import detection_ln_n, hyperprior, least_b_kms
from linesmith.absorption.posterior.kernels.canvas import append_clouds
from linesmith.absorption.posterior.starts import starts_low, whole_clouds
from linesmith.absorption.posterior.uncovering import uncovered
from linesmith.absorption.search.coverage import sightings
from linesmith.absorption.search.given import regions_with_hydrogen, split_model
from linesmith.absorption.search.space import Space
from linesmith.values import Bools, Floats


def _hydrogen_regions(problem: Problem) -> set[int]:
    return regions_with_hydrogen(problem, [sightings(problem.dataset, s) for s in problem.systems])


def with_nuisance_terms(problem: Problem, model: Model) -> Problem:
    """The problem that starts at `model`, with every term free that might be out."""
    builder, regions = TermsBuilder(problem.dataset, model), problem.dataset.regions
    hydrogen = _hydrogen_regions(problem)
    for name, parameter in model.parameters.items():
        if parameter.prior and parameter.prior.default:
            builder.parameters[name] = parameter.replace(free=True, low=None, high=None)
    for index in range(len(regions)) if problem.settings.fit_continuum else ():
        item = builder.adjustments[index]
        # A level that the user has fixed says that the continuum is known.
        known = item.level is not None and not builder.parameters[item.level].free
        for role in ("zero",) if known else ("zero", "level", "slope"):
            if builder.lacking(role, [index]):
                builder.add(role, [index])
        if not (known or item.spline or item.curvature):
            builder.add_spline(index, index in hydrogen)
    return with_calibration(problem, builder.model(model.lines))


class Target:
    def __init__(self, problem: Problem, models: Sequence[Model]) -> None:
        """The `models` are where chains start. The first, the best, also gives the shared terms."""
        self.problem = problem = with_nuisance_terms(problem, models[0])
        settings = problem.settings.replace(fit_continuum=False)
        self.space = space = Space(problem.replace(settings=settings))
        self.packer, weight = space.packer, true_weight(problem)
        self.is_free = space.shared_free.copy()
        for index in space.constants.values():
            self.is_free[index] = self.packer.names[index] in models[0].free_names
        rows = [
            self.packer.rows_of(model, split_model(problem, model, space.templates)[0])
            for model in models
        ]
        least_b = least_b_kms(space, rows[0])
        detection = detection_ln_n(space, weight)
        self.prior = hyperprior(space, detection, rows, least_b)
        self.detection_log_n = detection / math.log(10)
        self.found = rows
        best = whole_clouds(space, self.prior, rows[0])
        drifts = drifts_of(space, self.prior, best, self.detection_log_n, self.is_free)
        self.hydrogen_regions = _hydrogen_regions(problem)
        self.drifts_by_ion = drifts.by_ion
        layout, n_drifts = self.packer.layout, drifts.parameters.size
        self.layout = layout._replace(parameters=np.append(layout.parameters, drifts.parameters))
        self.roles = np.array([*self.packer.roles, *["drift"] * n_drifts], dtype=str)
        self.is_free = np.append(self.is_free, np.ones(n_drifts, np.bool_))
        self._shared_starts = [self._shared(model) for model in models]
        self.grids = self._unbinned = FixedGrids(problem.dataset, weight, self.packer, least_b)
        if (bins := binned(problem.dataset, weight))[1].size < weight.size:
            self.grids = FixedGrids(*bins, self.packer, least_b)
        self.frame = self.grids.frame(drifts)
        self._counted = np.array(counted_lines(self.packer.model.lines), dtype=np.bool_)

    def start(self, chain: int) -> tuple[Rows, Floats]:
        """The clouds and the shared parameters at which one of the chains starts."""
        index = chain % len(self.found)
        rows, shared = self.found[index], self._shared_starts[index]
        if starts_low(chain):
            rows = uncovered(self.space, rows, shared[: self.packer.values.size])
        return whole_clouds(self.space, self.prior, rows), shared

    def noisier(self, factor: float) -> "Target":
        """The same, with every pixel's error larger by this factor."""
        other = copy.copy(self)
        other.grids = self.grids.noisier(factor)
        other.frame = self.frame._replace(data=other.grids.engine.data)
        return other

    def model(self, rows: Rows, shared: Floats) -> tuple[Layout, Floats, Bools]:
        """The layout and the values, and which lines count towards the systems' totals."""
        layout, values = self.laid_out(rows, shared)
        own = layout.lines["system"][: layout.lines.size - self._counted.size]
        return layout, values, np.concatenate([own != self.space.interlopers, self._counted])

    def laid_out(self, rows: Rows, shared: Floats) -> tuple[Layout, Floats]:
        frame, (given, adjustments, parameters) = self.frame, self.layout
        lines, values, _ = append_clouds(frame.templates, frame.cell_edges, given, shared, *rows)
        return Layout(lines, adjustments, parameters), values

    def totals(self, rows: Rows, shared: Floats) -> Floats:
        """Each system's column of each ion."""
        layout, values, counted = self.model(rows, shared)
        columns = line_properties(self.frame.atoms.ions, layout.lines, values)[2, counted]
        shape, lines = (self.space.interlopers, len(self.packer.ions)), layout.lines
        places = (lines["system"] * shape[1] + lines["ion"])[counted]
        return np.bincount(places, columns, shape[0] * shape[1]).reshape(shape).astype(np.float64)

    def flux(self, rows: Rows, shared: Floats, with_lines: bool = True) -> Floats:
        """On the problem's own pixels, where the chains may have bins."""
        layout, values = self.laid_out(rows, shared)
        layout = layout if with_lines else layout._replace(lines=layout.lines[:0])
        return self._unbinned.evaluate(layout, values, np.full(values.size, ABSENT), 0).flux

    def _shared(self, model: Model) -> Floats:
        packer, values = self.packer, np.zeros(self.is_free.size)
        values[: packer.values.size] = packer.values
        for index in np.flatnonzero(self.is_free[: packer.values.size]).tolist():
            if parameter := model.parameters.get(packer.names[index]):
                values[index] = packer.kinds[index].to_engine(parameter.value)
        return values
