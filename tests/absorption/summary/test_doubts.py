import re

import numpy as np
import pytest
from building import blank_dataset, clouds, observed, problem_of, with_flux
from results import tiny_fit

from linesmith.absorption.engine.fit import fit_model
from linesmith.absorption.model.dataset import Noise
from linesmith.absorption.model.model import Parameter
from linesmith.absorption.summary.doubts import with_doubts
from linesmith.absorption.workflows.fitting import fit, refine
from linesmith.notes import Kind

BLANK = blank_dataset(["MgII 2796", "MgII 2803"], 1.0, 40)


def test_a_parameter_is_numbered_as_its_component_is_in_the_table():
    truth = clouds(1.0, [(15, 4, None, {"MgII": 12.5}), (-15, 4, None, {"MgII": 12.5})])
    start = truth.replace(parameters=truth.parameters | {"b0": Parameter(value=3, high=3)})
    result = refine(problem_of(observed(BLANK, truth, 0), 1.0, 40, vary=()).replace(start=start))
    assert result.components[1].ions["MgII"].b_kms.value == 3
    assert "On a bound, where an error is only a guide: b of component 2." in result.warnings


def test_a_range_that_cuts_off_a_component_is_pointed_out():
    dataset = observed(BLANK, clouds(1.0, [(12, 4, None, {"MgII": 12.5})]), 0)

    def warnings(half_width_kms):
        problem = problem_of(dataset, 1.0, half_width_kms, vary=(), models=1, interlopers=False)
        return " ".join(fit(problem).warnings)

    assert "Widen the range" in warnings(10)
    assert "Widen the range" not in warnings(30)


IRON = ["FeII 2344", "FeII 2382", "FeII 2586", "FeII 2600"]
ROWS = [(-15, 4, 0, {"MgII": 12.6, "FeII": 12.6}), (12, 4, 0, {"MgII": 12.4, "FeII": 12.4})]


def warnings_of(dataset, model=None, half_width_kms=40):
    """By kind, without the one that every result of a single model has."""
    problem = problem_of(dataset, 1.0, half_width_kms, vary=(), models=1, quick=True)
    result = fit(problem, workers=1) if model is None else refine(problem.replace(start=model))
    found = {note.kind: note for note in result.warnings}
    assert "one model's covariance" in found.pop(Kind.ONE_MODEL)
    return found


def without(dataset, low_kms, high_kms, indices):
    regions = list(dataset.regions)
    for index in indices:
        velocity = np.linspace(-40, 40, regions[index].flux.size)
        kept = (velocity < low_kms) | (velocity > high_kms)
        names = ("wavelength", "width_kms", "flux", "error")
        regions[index] = regions[index].replace(
            **{n: getattr(regions[index], n)[kept] for n in names}
        )
    return dataset.replace(regions=regions)


def test_a_sound_fit_has_no_warning_even_with_a_temperature_on_its_bound():
    blank = blank_dataset(["MgII 2796", "MgII 2803", *IRON], 1.0, 40)
    for seed in range(5):
        dataset = observed(blank, clouds(1.0, ROWS), seed)
        assert warnings_of(dataset) == warnings_of(dataset, clouds(1.0, ROWS)) == {}


def test_a_mask_matters_only_if_it_hides_a_cloud_in_every_transition_of_an_ion():
    blank = blank_dataset(["MgII 2796", "FeII 2382", "FeII 2600"], 1.0, 40)
    dataset = observed(blank, clouds(1.0, ROWS), 0)
    warning = warnings_of(without(dataset, 3, 22, [1, 2]))[Kind.MASKED_PART]
    assert "hide FeII at z = 1 near +12 km/s" in warning
    for harmless in ((3, 22, [1]), (25, 38, [1, 2]), (11, 13, [0, 1, 2])):
        assert warnings_of(without(dataset, *harmless)) == {}


def test_a_cloud_beyond_every_window_of_one_ion_is_pointed_out():
    blank = blank_dataset(["MgII 2796", "FeII 2382"], 1.0, 40)
    magnesium, iron = without(observed(blank, clouds(1.0, ROWS), 0), -1, 41, [1]).regions
    dataset = blank.replace(regions=(magnesium, iron.replace(high=iron.wavelength[-1])))
    warning = warnings_of(dataset)[Kind.PAST_WINDOW]
    share = re.search(r"every window of FeII: about (\d+)% of it lies near \+12 km/s", warning)[1]
    assert int(share) == pytest.approx(100 / (1 + 10**0.2), abs=2)


@pytest.mark.parametrize(
    ("log_n", "half_width_kms", "is_cut"),
    [(20.5, 600, True), (20.5, 1500, True), (20.5, 5000, False), (16, 50, True), (16, 150, False)],
)
def test_a_damped_or_saturated_line_can_run_past_its_window(log_n, half_width_kms, is_cut):
    truth = clouds(1.0, [(0, 25, None, {"HI": log_n})])
    dataset = observed(blank_dataset(["HI 1215"], 1.0, half_width_kms, 20, 8), truth, 0)
    assert (Kind.PAST_WINDOW in warnings_of(dataset, truth, half_width_kms)) == is_cut


@pytest.mark.parametrize(("power", "word"), [(1.7, "more"), (0.5, "less")])
@pytest.mark.parametrize("index", [0, 1])
def test_a_transition_that_contradicts_the_rest_is_named(index, power, word):
    truth = clouds(1.0, [(*row[:3], {"FeII": row[3]["FeII"]}) for row in ROWS])
    blank = blank_dataset(IRON, 1.0, 40)
    fluxes = [region.flux for region in observed(blank, truth).regions]
    fluxes[index] = fluxes[index] ** power
    dataset = with_flux(blank, np.random.default_rng(0).normal(fluxes, 0.01))
    assert f"{IRON[index]} absorbs" in warnings_of(dataset)[Kind.CONTRADICTION]
    warning = warnings_of(dataset, truth)[Kind.CONTRADICTION]
    assert f"{IRON[index]} absorbs" in warning and f"% {word}" in warning


def test_errors_that_are_far_too_large_are_remarked_on():
    dataset = observed(BLANK, clouds(1.0, [(0, 4, None, {"MgII": 12.5})]), 0)
    noise = Noise(scale=0.4, inflation=0.4)
    regions = [item.replace(error=item.error / 0.4, noise=noise) for item in dataset.regions]
    assert "too large" in warnings_of(dataset.replace(regions=regions))[Kind.WRONG_ERRORS]


@pytest.mark.parametrize(("r_hat", "is_told"), [(1.1, False), (1.5, True)])
def test_only_chains_that_plainly_disagree_are_warned_of(r_hat, is_told):
    result = tiny_fit()
    draws = {name: item.replace(r_hat=1) for name, item in result.posterior.draws.items()}
    draws["log_n_FeII"] = draws["log_n_FeII"].replace(r_hat=r_hat)
    result = result.replace(warnings=(), posterior=result.posterior.replace(draws=draws))
    warnings = with_doubts(result, fit_model(result.problem.dataset, result.model, True)).warnings
    assert any("disagree on FeII (" in note for note in warnings) == is_told
