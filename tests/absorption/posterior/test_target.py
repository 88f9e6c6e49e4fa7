"""Where chains start, and the drifts that they sample."""

import numpy as np
import pytest
from building import blank_dataset, clouds, observed, problem_of

from linesmith.absorption.engine.arrays import ABSENT
from linesmith.absorption.engine.fit import model_flux
from linesmith.absorption.engine.rows import LOG_N
from linesmith.absorption.posterior.target import Target

BLANK = blank_dataset(["MgII 2796", "FeII 2382"], 1.0)
PAIR = [(v, 3, 1e4, {"MgII": 12.5, "FeII": 12.2}) for v in (-20, 20)]


def target_of(blank, truth, start, **settings):
    problem = problem_of(observed(blank, truth), 1.0, fit_continuum=False, **settings)
    problem = problem.replace(start=start)
    return Target(problem, [problem.start])


def test_only_a_system_that_measures_a_constant_has_drifts():
    model = clouds(1.0, PAIR)
    assert "drift" not in target_of(BLANK, model, model, vary=()).roles


def test_a_drift_moves_one_ion_in_one_cell_and_has_the_right_derivative():
    model = clouds(1.0, PAIR, 0)
    target = target_of(BLANK, model, model)
    (rows, shared), (blue, _) = target.start(0), np.flatnonzero(target.roles == "drift")
    before = target.flux(rows, shared)
    shared[blue] = 0.5
    apart = clouds(1.0, [(-20, 3, 1e4, {"MgII": 12.5}), (-19.5, 3, 1e4, {"FeII": 12.2}), PAIR[1]])
    expected = np.ravel(model_flux(BLANK, apart)) - np.ravel(model_flux(BLANK, model))
    np.testing.assert_allclose(target.flux(rows, shared) - before, expected, atol=1e-3)
    assert abs(expected).max() > 0.02

    def at(drift_kms):
        layout, values = target.laid_out(rows, shared)
        slots = np.full(values.size, ABSENT)
        values[blue], slots[blue] = drift_kms, 0
        return target.grids.evaluate(layout, values, slots, 1)

    slope = (at(0.501).chi2 - at(0.499).chi2) / 0.002
    assert -2 * at(0.5).gradient[0] == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("true", [14.6, 17.5])
def test_every_other_chain_starts_without_a_hidden_column_unless_wings_show_it(true):
    def cloud(b_kms, log_n):
        return clouds(1.0, [(0, b_kms, None, {"CIV": log_n})])

    blank = blank_dataset(["CIV 1548", "CIV 1550"], 1.0, 100, 6, 2, error=0.03)
    start = cloud(5, true) if true > 17 else cloud(3.2, 16.0)
    target = target_of(blank, cloud(5, true), start, vary=(), broadening="turbulent")
    found = [target.start(chain)[0].numbers[0, LOG_N] for chain in (0, 1)]
    assert found[0] >= 16
    assert found[1] == pytest.approx(true, abs=0.5)
