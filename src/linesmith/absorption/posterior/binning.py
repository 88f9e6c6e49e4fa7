"""Fewer pixels for the chains, where a spectrum has many to each resolution element."""

import numpy as np

from linesmith.absorption.constants import C_KMS
from linesmith.absorption.model.dataset import Dataset, Noise, Region
from linesmith.values import Floats

# The fewest. Such bins widen the instrument's profile by 5%, and a typical line by about 2%.
BINS_PER_FWHM = 2.2
TOUCHING = 0.05  # of a pixel: the largest gap or overlap between two that share a bin


def binned(dataset: Dataset, weight: Floats) -> tuple[Dataset, Floats]:
    """The dataset and its weights, which are 1 / error for independent pixels, in plain means."""
    ends = np.cumsum([region.flux.size for region in dataset.regions])
    regions, weights = zip(*map(_binned, dataset.regions, np.split(weight, ends[:-1])), strict=True)
    return dataset.replace(regions=regions), np.concatenate(weights)


def _binned(region: Region, weight: Floats) -> tuple[Region, Floats]:
    width, position = region.width_kms, C_KMS * np.log(region.wavelength)
    factor = int(region.profile.fwhm_kms / BINS_PER_FWHM / np.median(width))
    if factor < 2:
        return region, weight
    # A run of pixels ends at a gap, and where those without weight begin or end.
    is_apart = abs(np.diff(position) / ((width[1:] + width[:-1]) / 2) - 1) > TOUCHING
    index, begins_run = np.arange(width.size), np.append(True, is_apart | np.diff(weight > 0))
    starts = np.flatnonzero((index - np.maximum.accumulate(index * begins_run)) % factor == 0)
    total = np.add.reduceat(width, starts)

    def mean(values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(width * values, starts) / total)

    def error_of_mean(error: Floats) -> Floats:
        return np.sqrt(mean(width * error**2) / total)

    with np.errstate(divide="ignore"):
        weight = 1 / error_of_mean(1 / weight)
    return region.replace(
        wavelength=np.exp(mean(position) / C_KMS),
        width_kms=total,
        flux=mean(region.flux),
        error=error_of_mean(region.scatter),
        parameter_error=None,
        placed_continuum=None,
        noise=Noise(),
    ), weight
