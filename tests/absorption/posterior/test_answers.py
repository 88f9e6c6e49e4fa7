"""What a default fit quotes, on absorbers that fool one model's covariance."""

import math

import numpy as np
import pytest
from building import blank_dataset, clouds, observed, problem_of, with_flux

from linesmith.absorption import Line, Parameter, fit, load_problem, make_job, spectrum_from_arrays
from linesmith.absorption.engine.fit import model_flux
from linesmith.absorption.model.problem import LineTerm
from linesmith.absorption.model.terms import TermsBuilder
from linesmith.absorption.summary.posterior import column_from

LINES = ["MgII 2796", "MgII 2803", "FeII 2382"]
PLAIN = [(-10, 3, None, {"MgII": 12.5, "FeII": 12.3}), (10, 3, None, {"MgII": 12.4, "FeII": 12.2})]


def sampled(dataset, redshift=1.0, half_width_kms=60, **options):
    return fit(
        problem_of(dataset, redshift, half_width_kms, effort=0.5, **options), models=1, workers=1
    )


def test_unresolved_blends_fool_the_covariance_but_not_the_quoted_error():
    misses = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        rows = [
            (v, rng.uniform(2, 4), None, {"MgII": n, "FeII": rng.normal(n - 0.3, 0.2)})
            for v, n in zip(
                rng.normal([-15, 15], 3, (3, 2)).ravel(), rng.normal(12, 0.3, 6), strict=True
            )
        ]
        dataset = observed(blank_dataset(LINES, 1.0, 40, error=0.005), clouds(1.0, rows, 0), seed)
        alpha = sampled(dataset, 1.0, 35).alpha_ppm
        misses.append((alpha.value / alpha.error, alpha.best_model_value / alpha.statistical_error))
    quoted, conditional = np.sqrt(np.mean(np.square(misses), axis=0))
    assert quoted < min(1.5, conditional / 1.3)


def test_a_lone_unresolved_line_allows_for_hidden_saturation():
    rows = [(v, 3, None, {"FeII": 13.6}) for v in (-8, 8)]
    dataset = observed(blank_dataset(LINES[2:], 1.0, 200, 30, 10), clouds(1.0, rows), 0)
    column = sampled(dataset, 1.0, 150, vary=()).total_log_n["FeII"]
    assert column.percentiles[0] < 13.9 < column.percentiles[-1]
    assert column.limit != "upper"


@pytest.mark.parametrize("seed", range(3))
def test_a_lower_limit_holds_on_broad_clouds_that_the_spectrum_cannot_show(seed):
    rows = [(v, 18, None, {"MgII": 13.5}) for v in (-60, 0, 50)]
    blank = blank_dataset(LINES[:2], 1.0, 380, 150, 69, error=0.06)
    column = fit(
        problem_of(observed(blank, clouds(1.0, rows), seed), 1.0, 380, vary=(), effort=1), workers=1
    ).total_log_n["MgII"]
    assert column.limit == "lower"
    assert 13.4 < column.value < np.log10(3) + 13.5


def test_an_ion_that_is_not_there_gets_a_limit_near_what_would_show():
    dataset = observed(blank_dataset(LINES, 1.0), clouds(1.0, [(0, 4, None, {"MgII": 12.5})]), 0)
    found = sampled(dataset, vary=()).total_log_n["FeII"]
    classical = fit(problem_of(dataset, 1.0, vary=()), models=1).total_log_n["FeII"]
    assert found.limit == classical.limit == "upper"
    assert found.value == pytest.approx(classical.value, abs=0.3)


def test_a_slit_spectrographs_calibration_is_in_the_error_and_is_itemised():
    blank = blank_dataset(LINES, 1.0)
    builder = TermsBuilder(blank, clouds(1.0, PLAIN, 0))
    slope = builder.add("distortion_ms_per_1000a", range(3))
    model = builder.model(clouds(1.0, PLAIN, 0).lines).with_values({slope: 300})
    model = model.replace(adjustments=[x.replace(distortion_pivot=5200) for x in model.adjustments])
    ideal = observed(blank, model, 1)
    real = ideal.replace(regions=[item.replace(instrument="uves") for item in ideal.regions])
    fooled, alpha = sampled(ideal).alpha_ppm, sampled(real).alpha_ppm
    assert abs(fooled.value) > 2.5 * fooled.error
    assert abs(alpha.value) < 1.5 * alpha.error
    assert math.hypot(*dict(alpha.budget).values()) == pytest.approx(alpha.error)
    linear = fit(problem_of(real, 1.0), models=1).alpha_ppm.budget
    # The isotope share cannot go below zero, which the linear budget does not know.
    assert 0 < alpha.budget.isotopes < linear.isotopes
    for part in ("distortion", "region_shifts"):
        assert getattr(linear, part) > 4
        # Short chains know each part to about a fifth of the whole error.
        assert getattr(alpha.budget, part) == pytest.approx(getattr(linear, part), abs=2.5)
    (response,) = (item for item in alpha.systematics if item.kind == "distortion")
    assert response.response_ppm * 300 / response.sigma == pytest.approx(fooled.value, rel=0.5)


def test_a_measured_calibration_replaces_the_prior():
    blank = blank_dataset(LINES[::2], 1.0, 80)
    regions = sorted(observed(blank, clouds(1.0, PLAIN), 0).regions, key=lambda item: item.low)
    arrays = (
        np.concatenate([getattr(x, name) for x in regions])
        for name in ("wavelength", "flux", "error")
    )
    spectrum = {"data": spectrum_from_arrays(*arrays), "fwhm_kms": {"value": 2.6, "sigma": 0.13}}
    spectrum |= {"distortion_ms_per_1000a": {"value": 100, "sigma": 20}, "region_shift_kms": 0}
    absorber = {"redshift": 1.0, "velocity_kms": [-60, 60], "transitions": LINES[::2]}
    model = {"vary": "alpha", "heavy_share": {"Mg": {"value": 0.3, "sigma": 0.05}}}
    problem = load_problem(
        make_job({"spectra": [spectrum], "absorbers": [absorber], "model": model})
    )
    alpha = fit(problem, models=1, quick=True).alpha_ppm
    sigmas = {item.kind: item.sigma for item in alpha.systematics}
    assert sigmas == pytest.approx({"distortion": 20, "instrumental_width": 0.05, "isotopes": 0.05})


def test_deuterium_has_one_ratio_in_all_components():
    model = clouds(2.5, [(0, 6, 1e4, {"HI": 17.6}), (25, 6, 1e4, {"HI": 17.0})])
    lines = [Line(**dict(x) | {"ion": "DI", "log_ratio": "D/H"}) for x in model.lines]
    ratio = Parameter(value=-4.5)
    model = model.replace(
        parameters=model.parameters | {"D/H": ratio}, lines=[*model.lines, *lines]
    )
    blank = blank_dataset(["HI 1215", "HI 1025", "HI 917", "HI 914.9"], 2.5, 180, 7, 2.5)
    blank = blank.replace(atoms=blank_dataset(["HI 1215", "DI 1215"], 2.5).atoms)
    noise = np.random.default_rng(0).normal
    dataset = with_flux(blank, [noise(x, 0.01) for x in model_flux(blank, model)])
    term = LineTerm(
        name="D/H", role="log_ratio", ions=("DI",), column_of="HI", parameter=Parameter(value=-4.7)
    )
    problem = problem_of(dataset, 2.5, 60, vary=(), effort=0.2).replace(line_terms=(term,))
    result = fit(problem, models=2, workers=1)
    (found,) = (item for item in result.terms if item.name == "D/H")
    assert abs(found.value + 4.5) < 3 * found.error < 0.3
    for item in result.components:
        difference = item.ions["DI"].log_n.value - item.ions["HI"].log_n.value
        assert difference == pytest.approx(result.model.value("D/H"))


@pytest.mark.parametrize(
    ("shift", "detection", "limit"),
    [(-1, 11, "upper"), (-1, 8, "lower"), (1, 11, "lower"), (0.3, 13, "lower"), (-0.3, 11, None)],
)
def test_a_long_tail_makes_a_limit_that_holds(shift, detection, limit):
    rng = np.random.default_rng(0)
    log_n = 12 + rng.normal(0, 0.05, (2, 4000)) + shift * rng.exponential(0.4, (2, 4000))
    column = column_from(log_n, detection)
    assert column.limit == limit
    expected = {"upper": 0.977, "lower": 0.023, None: 0.5}[limit]
    assert np.mean(log_n < column.value) == pytest.approx(expected, abs=0.003)


def test_twice_a_skewed_totals_error_reaches_its_longer_tail():
    log_n = 12 + np.random.default_rng(0).exponential(0.05, (2, 4000))
    column = column_from(log_n, 10)
    assert np.mean(log_n > column.value + 2 * column.error) == pytest.approx(0.023, abs=0.002)


def test_an_undetected_ion_gets_an_upper_limit_however_much_it_could_hide():
    log_n = 11 + np.random.default_rng(0).gamma(4, 0.6, (2, 4000))
    assert column_from(log_n, 13).limit == "upper"


def test_chains_that_disagree_do_not_widen_a_total_beyond_them_all():
    log_n = np.random.default_rng(0).normal([[15.3], [15.3], [17], [17]], 0.05, (4, 400))
    assert column_from(log_n, 12).percentiles[0] == pytest.approx(15.3, abs=0.25)


def test_lines_that_one_exposure_cannot_cover_get_shifts_of_their_own():
    def shifted_regions(lines):
        rows = [(0, 4, None, {"MgII": 12.5, "FeII": 12.5})]
        ideal = observed(blank_dataset(lines, 2.0), clouds(2.0, rows), 0)
        real = ideal.replace(regions=[item.replace(instrument="uves") for item in ideal.regions])
        found = fit(problem_of(real, 2.0), models=1).alpha_ppm.systematics
        return [item for item in found if item.region != item.last_region]

    assert shifted_regions(["FeII 2600", "MgII 2796", "MgII 2803"]) == []
    shifts = shifted_regions(["FeII 1608", "FeII 2600", "MgII 2796", "MgII 2803"])
    assert [(x.region, x.last_region, x.sigma) for x in shifts] == [(1, 3, pytest.approx(0.1))]
