"""A model's optical depth, kept on fixed grids so that an edit costs only its own pixels."""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from linesmith.absorption.engine.arrays import ABSENT, Atoms, Data, Grids, Layout, Records
from linesmith.absorption.engine.depth import count_points, point_limits
from linesmith.absorption.engine.features import place_features
from linesmith.absorption.engine.forward import evaluate
from linesmith.absorption.engine.jacobian import Evaluation
from linesmith.absorption.engine.jit import inlined, kernel
from linesmith.absorption.engine.loops import count_below
from linesmith.absorption.engine.rows import append_rows
from linesmith.absorption.engine.spans import spans_near
from linesmith.values import Floats, Ints


class Frame(NamedTuple):
    """What stays the same throughout a chain."""

    atoms: Atoms
    data: Data
    grids: Grids
    templates: Records
    cell_edges: Floats  # see `drifts`
    tile_grid: Ints
    tile_point: Ints  # where each tile starts in `Canvas.depth`
    margins_kms: Floats  # how far each region's taps reach


class Canvas(NamedTuple):
    layout: Layout  # of the shared parameters, without lines
    shared: Floats
    depth: Floats
    flux: Floats


@kernel
def append_clouds(
    templates: Records,
    cell_edges: Floats,
    given: Records,
    shared: Floats,
    rows: Floats,
    systems: Ints,
) -> tuple[Records, Floats, Ints]:
    """As `append_rows`, and each line takes the drift of the cell in which it lies."""
    lines, values, line_row = append_rows(templates, given, shared, rows, systems)
    for index in range(line_row.size):
        line = lines[index]
        if line.drift != ABSENT:
            line.drift += count_below(cell_edges[line.system], values[line.redshift])
    return lines, values, line_row


@inlined
def _differ(line: Any, other: Any, values: Floats) -> bool:
    return bool(
        values[line.log_n] != values[other.log_n]
        or values[line.redshift] != values[other.redshift]
        or values[line.b_turb_kms] != values[other.b_turb_kms]
        or values[line.temperature_k] != values[other.temperature_k]
    )


@inlined
def try_edit(
    frame: Frame, canvas: Canvas, rows: Floats, system: int, n_added: int, columns: Ints
) -> tuple[float, Evaluation, Records]:
    """The change in χ² if the first `n_added` rows were put in, and the rest taken out.

    The evaluation has derivatives by these `columns` of each added row in turn.
    """
    data, grids, (n_rows, width) = frame.data, frame.grids, rows.shape
    systems = np.empty(n_rows, np.int64)
    for row in range(n_rows):
        systems[row] = system
    lines, values, line_row = append_clouds(
        frame.templates, frame.cell_edges, canvas.layout.lines, canvas.shared, rows, systems
    )
    layout = Layout(lines, canvas.layout.adjustments, canvas.layout.parameters)
    # A walk in one ion's column leaves the other ions' lines alone, and they need not be drawn.
    changed = np.ones(lines.size, np.bool_)
    for index in range(lines.size // 2 if n_rows == 2 * n_added and not columns.size else 0):
        other = index + lines.size // 2
        changed[index] = changed[other] = _differ(lines[index], lines[other], values)
    features = place_features(frame.atoms, data, layout, values, changed)
    for feature in features:
        if line_row[feature.line] >= n_added:
            feature.depth_b = -feature.depth_b
    slots = np.empty(values.size, np.int64)
    for index in range(slots.size):
        slots[index] = ABSENT
    for row in range(n_added):
        for k in range(columns.size):
            slots[canvas.shared.size + row * width + columns[k]] = row * columns.size + k

    spans = spans_near(data, layout, values, features, frame.margins_kms)
    for span in spans:
        span.grid = frame.tile_grid[span.tile]
    background, done, before = np.empty(count_points(grids, spans)), 0, 0.0
    depth, flux, observed, weight = canvas.depth, canvas.flux, data.flux, data.weight
    for span in spans:
        begin, end = point_limits(grids, span)
        first = frame.tile_point[span.tile] + begin
        for i in range(end - begin):
            background[uint64(done + i)] = depth[uint64(first + i)]
        done += end - begin
        for i in range(span.begin, span.end):
            before += ((observed[uint64(i)] - flux[uint64(i)]) * weight[uint64(i)]) ** 2
    n_free, no_jacobian = n_added * columns.size, np.empty((0, 0))
    after = evaluate(
        frame.atoms,
        data,
        grids,
        layout,
        values,
        slots,
        n_free,
        features,
        spans,
        background,
        no_jacobian,
    )
    return after.chi2 - before, after, spans


@inlined
def commit(frame: Frame, canvas: Canvas, evaluation: Evaluation, spans: Records) -> None:
    depth, flux, new_depth, new_flux = canvas.depth, canvas.flux, evaluation.depth, evaluation.flux
    points = pixels = 0
    for span in spans:
        begin, end = point_limits(frame.grids, span)
        first = frame.tile_point[span.tile] + begin
        for i in range(end - begin):
            depth[uint64(first + i)] = new_depth[uint64(points + i)]
        for i in range(span.end - span.begin):
            flux[uint64(span.begin + i)] = new_flux[uint64(pixels + i)]
        points, pixels = points + end - begin, pixels + span.end - span.begin
