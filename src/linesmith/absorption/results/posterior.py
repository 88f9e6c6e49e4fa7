"""What a result keeps of its posterior."""

from collections.abc import Sequence

from linesmith.values import FloatArray, Frozen, Value

PERCENTILES = (2.3, 16.0, 50.0, 84.0, 97.7)


def error_from(percentiles: Sequence[float]) -> float | None:
    """Twice this reaches both outer `PERCENTILES`, so a long tail cannot pass for a sharp value."""
    lowest, low, median, high, highest = percentiles
    return max(high - low, median - lowest, highest - median) / 2 or None


class Draws(Value):
    """One quantity's thinned samples, of shape (chains, draws), and how well they converged."""

    values: FloatArray
    r_hat: float  # rank-normalised and split, from all the samples
    effective_size: float


class Band(Value):
    """The 2.3 and 97.7 percentiles on each pixel of one region, as arrays of shape (2, pixels)."""

    flux: FloatArray
    continuum: FloatArray


class ColumnProfile(Value):
    """One ion's column against velocity, in bins and before any broadening by the instrument."""

    system: int
    ion: str
    edges_kms: FloatArray  # from the system's redshift
    log_n_per_kms: FloatArray  # the 16, 50 and 84 percentiles, of shape (3, bins)


class Posterior(Value):
    """`draws` has these keys, where they apply. N counts systems from 1.

    `log_n_ION`, and with several systems `log_n_ION_N`: total columns. `alpha_offset_ppm` and
    `mu_offset_ppm`: the constants less their quoted values, so that a blinded result hides them.
    `n_clouds_N`, `n_interlopers`, `chi2`, and the result's `terms` that are not one region's.
    """

    n_chains: int
    n_samples: int  # in each chain, before thinning
    converged: bool  # if not, the chains stopped at their limit, and errors were widened for it
    draws: Frozen[dict[str, Draws]]
    bands: tuple[Band, ...]
    profiles: tuple[ColumnProfile, ...]
