"""Whether part of an absorber lies where no pixel was fitted: past its window, or under a mask."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtri, voigt_profile

from linesmith.absorption.atoms.table import Transition
from linesmith.absorption.constants import C_KMS, CROSS_SECTION
from linesmith.absorption.model.dataset import Dataset, Region
from linesmith.absorption.model.problem import Problem, System
from linesmith.absorption.results.result import Component
from linesmith.notes import Kind, Note
from linesmith.values import Bools, Floats

_TELLING_SHARE = 0.03  # of an ion's column; a smaller part moves its total by under 0.015 dex
_EDGE_DEPTH = 0.1  # of the line's deepest point; a shallower wing leaves a continuum to see
_EDGE_SIGMAS = 2.0
_OUTSIDE_SHARE = 0.1  # windows that are drawn by hand often leave out less, on purpose
_HELD_SHARE = 0.2  # less is usually a ripple of the continuum
_QUANTILES = ndtri((np.arange(40) + 0.5) / 40) / np.sqrt(2)  # of a cloud's atoms, in units of b


@dataclass(frozen=True)
class _Clouds:
    """One ion's components, with velocities from the system's redshift."""

    velocity_kms: Floats
    b_kms: Floats
    column: Floats

    @property
    def atoms_kms(self) -> Floats:
        """For each cloud, a row of velocities that hold equal parts of its column."""
        return np.asarray(self.velocity_kms[:, None] + self.b_kms[:, None] * _QUANTILES)

    @property
    def share(self) -> Floats:
        return np.asarray(self.column / self.column.sum())


@dataclass(frozen=True)
class _View:
    """One transition in one region, with its pixels' velocities from the system's redshift."""

    line: Transition
    region: Region
    velocity_kms: Floats
    window_kms: Floats

    def sees(self, velocity_kms: Floats) -> Bools:
        """A mask narrower than the instrumental profile hides nothing."""
        reach = (self.region.profile.fwhm_kms + self.region.width_kms.max()) / 2
        first, last = (self.velocity_kms.searchsorted(velocity_kms + x) for x in (-reach, reach))
        return np.asarray(last > first)

    def depth(self, clouds: _Clouds, velocity_kms: Floats) -> Floats:
        """Of the clouds that matter, roughly blurred."""
        telling = clouds.share >= min(_TELLING_SHARE, clouds.share.max())
        sigma = np.hypot(clouds.b_kms[telling] / np.sqrt(2), self.region.profile.fwhm_kms / 2.355)
        damping_kms = self.line.damping_per_s * self.line.wavelength * 1e-13 / (4 * np.pi)
        shape = voigt_profile(
            velocity_kms[:, None] - clouds.velocity_kms[telling], sigma, damping_kms
        )
        area = np.sqrt(np.pi) * CROSS_SECTION * self.line.strength * self.line.wavelength
        return np.asarray(-np.expm1(-area * shape @ clouds.column[telling]))


def unseen_parts(
    problem: Problem, components: Sequence[Component], searched: bool
) -> Iterator[Note]:
    """At most one warning of each kind for each system of the `problem`.

    Components that were `searched` for had to stay inside their system's range.
    """
    for index, system in enumerate(problem.systems):
        own = [item for item in components if item.system == index]
        clouds = {ion: found for ion in system.ions if (found := _clouds(own, ion, system))}
        views = {ion: _views(problem.dataset, ion, system) for ion in clouds}
        views = {ion: found for ion, found in views.items() if found}
        place = f"at z = {system.redshift:g}"
        cut = {ion: v for ion in views if (v := _cut_at(clouds[ion], views[ion])) is not None}
        if searched and not cut:
            cut = {ion: v for ion in clouds if (v := _held_at(clouds[ion], system)) is not None}
        if cut:
            yield Note(
                f"The absorber {place} runs past its window: the edge at "
                f"{next(iter(cut.values())):+.0f} km/s cuts through {', '.join(cut)}. "
                "Widen the range.",
                Kind.PAST_WINDOW,
            )
        elif outside := _lacking(clouds, views, _is_outside, _OUTSIDE_SHARE):
            share, velocity = max(outside.values())
            yield Note(
                f"The absorber {place} runs past every window of {', '.join(outside)}: about "
                f"{share:.0%} of it lies near {velocity:+.0f} km/s. That part of the total is not "
                "measured.",
                Kind.PAST_WINDOW,
            )
        if hidden := _lacking(clouds, views, _is_masked, _TELLING_SHARE):
            share, velocity = max(hidden.values())
            yield Note(
                f"Masked pixels hide {', '.join(hidden)} {place} near {velocity:+.0f} km/s in "
                f"every transition, where about {share:.0%} of the absorber lies. That part of the "
                "total is not measured.",
                Kind.MASKED_PART,
            )


def _clouds(components: Sequence[Component], ion: str, system: System) -> _Clouds | None:
    rows = [
        (
            C_KMS * ((1 + (item.redshift.value or 0)) / (1 + system.redshift) - 1),
            line.b_kms.value or 0,
            10 ** (line.log_n.value or 0),
        )
        for item in components
        if (line := item.ions.get(ion))
    ]
    return _Clouds(*np.array(rows).T) if rows else None


def _views(dataset: Dataset, ion: str, system: System) -> list[_View]:
    views = []
    for line in dataset.atoms.ions[ion].transitions:
        low, high = (line.wavelength * (1 + redshift) for redshift in system.redshift_range)
        centre = line.wavelength * (1 + system.redshift)
        for region in dataset.regions:
            if region.low < high and low < region.high:
                ends = np.array([region.low, region.high])
                pixels, window = (C_KMS * (x / centre - 1) for x in (region.wavelength, ends))
                views.append(_View(line, region, pixels, window))
    return views


def _cut_at(clouds: _Clouds, views: Sequence[_View]) -> float | None:
    """An end of the ion's widest window at which it still absorbs, if there is one."""
    for side, sign in ((0, -1), (1, 1)):
        furthest = max(sign * view.window_kms[side] for view in views)
        for view in views:
            if sign * view.window_kms[side] > furthest - view.region.profile.fwhm_kms:
                edge = view.window_kms[side]
                depth = view.depth(clouds, np.append(edge, clouds.velocity_kms))
                noise = _EDGE_SIGMAS * np.median(view.region.scatter)
                if depth[0] > max(_EDGE_DEPTH * depth.max(), noise):
                    return float(edge)
    return None


def _held_at(clouds: _Clouds, system: System) -> float | None:
    """An end of the system's range that a cloud of some size lies against, if there is one."""
    ends = C_KMS * ((1 + np.array(system.redshift_range)) / (1 + system.redshift) - 1)
    held = (abs(clouds.velocity_kms - ends[:, None]) < 0.01) @ clouds.share > _HELD_SHARE
    return float(ends[held][0]) if held.any() else None


def _is_outside(views: Sequence[_View], velocity: Floats) -> Bools:
    inside = [(view.window_kms[0] < velocity) & (velocity < view.window_kms[1]) for view in views]
    return np.asarray(~np.any(inside, axis=0))


def _is_masked(views: Sequence[_View], velocity: Floats) -> Bools:
    is_seen = np.any([view.sees(velocity) for view in views], axis=0)
    return np.asarray(~(is_seen | _is_outside(views, velocity)))


def _lacking(
    clouds: dict[str, _Clouds],
    views: dict[str, list[_View]],
    lacks: Callable[[Sequence[_View], Floats], Bools],
    least_share: float,
) -> dict[str, tuple[float, float]]:
    """For each ion's views, the largest share of any ion's column that they lack, and where."""
    parts: dict[str, tuple[float, float]] = {}
    for ion, other in product(views, clouds.values()):
        hidden = lacks(views[ion], velocity := other.atoms_kms)
        weight = other.share * hidden.mean(axis=1)
        if weight.sum() > parts.get(ion, (least_share,))[0]:
            cloud = weight.argmax()
            parts[ion] = float(weight.sum()), float(velocity[cloud][hidden[cloud]].mean())
    return parts
