"""The chains' bins, against the pixels that they stand for."""

import numpy as np
import pytest
from building import blank_dataset, clouds, observed

from linesmith.absorption.engine.fit import model_flux
from linesmith.absorption.posterior.binning import binned

MODEL = clouds(1.0, [(-9, 6, None, {"MgII": 12.8}), (14, 9, None, {"MgII": 12.5})])


@pytest.mark.parametrize("seed", range(5))
def test_bins_hold_the_model_and_the_noise_whatever_is_missing(seed):
    rng, blank = np.random.default_rng(seed), blank_dataset(["MgII 2796"], 1.0, 600, 18, 2)
    (region,) = blank.regions
    kept = rng.random(region.flux.size) > 0.05
    arrays = {name: getattr(region, name)[kept] for name in ("wavelength", "width_kms", "flux")}
    error = rng.uniform(0.01, 0.03, kept.sum())
    blank = blank.replace(regions=(region.replace(**arrays, error=error),))
    weight = (rng.random(error.size) > 0.05) / error

    bins, bin_weight = binned(observed(blank, MODEL), weight)
    assert bin_weight.size < error.size / 2.5
    (expected,) = model_flux(bins, MODEL)
    np.testing.assert_allclose(bins.regions[0].flux, expected, atol=3e-5)
    assert bins.regions[0].width_kms[bin_weight > 0].sum() == pytest.approx(2 * (weight > 0).sum())

    noisy = binned(observed(blank, MODEL, seed), weight)[0].regions[0].flux
    assert ((noisy - expected) * bin_weight)[bin_weight > 0].std() == pytest.approx(1, abs=0.2)


def test_a_spectrum_that_is_not_oversampled_keeps_its_pixels():
    blank = blank_dataset(["MgII 2796"], 1.0, 60, fwhm_kms=6, pixel_kms=2)
    assert binned(blank, np.ones(61))[0].n_pixels == 61
