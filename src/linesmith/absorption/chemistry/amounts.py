"""Columns as samples, so that whatever is derived from several keeps their correlations."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from linesmith.absorption.model.problem import System
from linesmith.absorption.results.posterior import PERCENTILES, error_from
from linesmith.absorption.results.quoted import Limit, Quoted
from linesmith.absorption.results.result import Column, Result
from linesmith.values import Floats

_N_SAMPLES = 2_000  # where a result has no posterior
_HARMLESS_SHARE = 0.1  # of a sum: a saturated part below this sets no limit on it
_THINNING_NOISE = 1.1  # how much narrower the stored samples can be by chance
_DAMPED_LOG_N = 18.5  # the most that a saturated line can hide before its wings show


class Amount(NamedTuple):
    """Samples of a logarithm, and the sides on which the data leave it open."""

    samples: Floats
    may_be_lower: bool = False
    may_be_higher: bool = False

    def over(self, other: "Amount", offset: float = 0.0) -> "Amount":
        """The logarithm of the ratio to `other`, plus `offset`."""
        return Amount(
            self.samples - other.samples + offset,
            self.may_be_lower or other.may_be_higher,
            self.may_be_higher or other.may_be_lower,
        )

    def plus(self, offset: float) -> "Amount":
        return self._replace(samples=self.samples + offset)

    def quoted(self) -> Quoted:
        if self.may_be_lower and self.may_be_higher:
            return Quoted()
        lowest, _, middle, _, highest = levels = np.percentile(self.samples, PERCENTILES).tolist()
        if self.may_be_lower or self.may_be_higher:
            limit: Limit = "upper" if self.may_be_lower else "lower"
            return Quoted(value=highest if self.may_be_lower else lowest, limit=limit)
        return Quoted(value=middle, error=error_from(levels))


class Absorber(NamedTuple):
    """The systems at one redshift, which may have several velocity structures."""

    redshift: float
    amounts: dict[str, Amount]  # by ion


def summed(parts: Sequence[Amount]) -> Amount:
    """The logarithm of the sum."""
    columns = 10.0 ** np.array([part.samples for part in parts])
    total = columns.sum(axis=0)
    unseen = np.array([part.may_be_lower for part in parts])
    saturated = np.array([part.may_be_higher for part in parts])
    if unseen.all():
        return Amount(np.log10(total), may_be_lower=True, may_be_higher=bool(saturated.any()))
    # One model gives an undetected or saturated part only as its limit, which is no estimate of it.
    is_bound = np.ptp(columns, axis=1) == 0
    most = np.maximum(columns, (is_bound * 10**_DAMPED_LOG_N)[:, None])
    is_open = bool(np.percentile((most / total)[saturated].sum(axis=0), 84) > _HARMLESS_SHARE)
    return Amount(np.log10(columns[~(unseen & is_bound)].sum(axis=0)), may_be_higher=is_open)


def absorbers_of(result: Result) -> list[Absorber]:
    systems, draws = result.problem.systems, None
    if result.posterior is not None:
        stored, draws = result.posterior.draws, []
        for number, totals in enumerate(result.system_log_n, 1):
            ending = f"_{number}" if len(systems) > 1 else ""
            keys = {ion: f"log_n_{ion}{ending}" for ion in totals}
            draws.append({ion: stored[key].values for ion, key in keys.items() if key in stored})
    return absorbers(systems, result.system_log_n, draws)


def absorbers(
    systems: Sequence[System],
    totals: Sequence[Mapping[str, Column]],
    draws: Sequence[Mapping[str, Floats]] | None,
) -> list[Absorber]:
    """`totals` and the posterior's `draws` are by system and ion.

    Without draws, each total is taken to be Gaussian and independent of the rest.
    """
    rng = np.random.default_rng(0)
    sizes = (samples.size for own in draws or () for samples in own.values())
    count = next(sizes, _N_SAMPLES)
    parts: dict[float, dict[str, list[Amount]]] = defaultdict(lambda: defaultdict(list))
    for index, (system, columns) in enumerate(zip(systems, totals, strict=True)):
        redshift = _absorber_redshift(system, systems)
        for ion, column in columns.items():
            if column.value is None:
                continue
            if draws is not None and ion in draws[index]:
                samples = _widened(draws[index][ion].ravel(), column)
            else:
                samples = column.value + (column.error or 0) * _standard_normal(rng, count)
            amount = Amount(samples, column.limit == "upper", column.limit == "lower")
            parts[redshift][ion].append(amount)
    return [
        Absorber(
            redshift, {ion: own[0] if len(own) == 1 else summed(own) for ion, own in ions.items()}
        )
        for redshift, ions in parts.items()
    ]


def _widened(samples: Floats, column: Column) -> Floats:
    """As far as the column's own percentiles are, where the chains disagree."""
    low, middle, high = np.percentile(samples, [16, 50, 84]).tolist()
    if column.percentiles is None or low == high:
        return samples
    widening = (column.percentiles[3] - column.percentiles[1]) / (high - low)
    return samples if widening < _THINNING_NOISE else middle + (samples - middle) * widening


def _absorber_redshift(system: System, systems: Iterable[System]) -> float:
    """That of the first system whose range overlaps this one's, and which has other ions."""
    low, high = system.redshift_range
    return next(
        other.redshift
        for other in systems
        if other.redshift == system.redshift
        or (
            other.redshift_range[0] < high
            and low < other.redshift_range[1]
            and not set(other.ions) & set(system.ions)
        )
    )


def _standard_normal(rng: np.random.Generator, count: int) -> Floats:
    """In pairs of opposite sign, so that a median comes back as it went in."""
    half = rng.standard_normal((count + 1) // 2)
    return np.concatenate([half, -half])[:count] / float(np.sqrt(np.mean(half**2)))
