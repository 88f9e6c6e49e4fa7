"""Whether chains have converged (Vehtari et al. 2021, arXiv:1903.08008)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from linesmith.values import Floats

DISAGREEING_R_HAT = 1.2  # the chains then differ by two thirds of their own spread


class Convergence(NamedTuple):
    r_hat: float
    effective_size: float

    @property
    def widening(self) -> float:
        """What a spread must grow by, when it is itself estimated from so few samples.

        Four chains that never meet have an effective size of about 5. Student's t then puts the
        truth 1.5 times as far from their mean as they lie themselves.
        """
        return math.sqrt(1 + 6 / self.effective_size)


def convergence(samples: Floats) -> Convergence:
    """The rank-normalised split R̂ and the bulk effective size, of shape (chains, draws)."""
    length = samples.shape[1] // 2
    halves = np.concatenate([samples[:, :length], samples[:, -length:]])
    values, which, counts = np.unique(halves, return_inverse=True, return_counts=True)
    if values.size == 1:
        return Convergence(1.0, float(halves.size))
    ranks = counts.cumsum() - (counts - 1) / 2
    scores = ndtri((ranks - 0.375) / (halves.size + 0.25))[which.reshape(halves.shape)]
    means = scores.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(scores - means, 2 * length)) ** 2
    covariance = np.fft.irfft(power.mean(axis=0))[:length] / length
    within, total = covariance[0] * length / (length - 1), covariance[0] + means.var(ddof=1)
    correlation = 1 - (within - covariance) / total
    correlation[0] = 1.0
    # Geyer's rule: sum pairs of lags while they are positive, and never let them rise.
    pairs = correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.maximum(np.minimum.accumulate(pairs), 0).sum() - 1
    return Convergence(math.sqrt(total / max(within, 1e-12)), float(halves.size / max(time, 1.0)))
