"""A result's quoted numbers, from the samples of its posterior."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtr

from linesmith.absorption.constants import C_KMS
from linesmith.absorption.engine.fit import by_region
from linesmith.absorption.engine.isolated import line_properties
from linesmith.absorption.model.model import KINDS
from linesmith.absorption.posterior.chain import Sample
from linesmith.absorption.posterior.diagnostics import convergence
from linesmith.absorption.posterior.sampling import Run
from linesmith.absorption.results.posterior import (
    PERCENTILES,
    Band,
    ColumnProfile,
    Draws,
    Posterior,
    error_from,
)
from linesmith.absorption.results.result import (
    Column,
    Constant,
    Measurement,
    Result,
    Term,
    TransitionSummary,
)
from linesmith.absorption.summary.constants import itemised, systematics
from linesmith.absorption.summary.terms import terms_of
from linesmith.absorption.summary.widths import Fitted, Isolator, delta_v90_kms
from linesmith.values import Floats

# A total is a limit if its lower 2σ tail is this long, which is a detection under 3σ,
UNSEEN_TAIL_DEX = 0.5
SATURATED_TAIL_DEX = 0.3  # or if its upper one is the longer, and could hide as much again
SURELY_SEEN_DEX = 0.7  # above a detection, a total that is open both ways is a saturated one
STORED_DRAWS = 250  # of each chain
DRAWN_SAMPLES = 100  # in all, for whatever needs a model to be drawn
PROFILE_BINS = 80


def with_posterior(result: Result, run: Run, wanted: Sequence[Fitted]) -> Result:
    """The `result` of the best model, with the posterior's totals, widths, terms and constants."""
    target, shared = run.target, run.gather(lambda sample: sample.shared)
    packer, systems = target.packer, result.problem.systems
    totals, draws = run.gather(lambda sample: sample.totals), dict[str, Floats]()

    detection = np.fmin.reduce(target.detection_log_n[:-1])

    def columns(own: Floats, ions: Sequence[str], suffix: str = "") -> dict[str, Column]:
        found = dict.fromkeys(ions, Column())
        for ion in ions:
            if (values := own[..., packer.ions.index(ion)]).all():
                draws[f"log_n_{ion}{suffix}"] = log_n = np.log10(values)
                found[ion] = column_from(log_n, detection[packer.ions.index(ion)])
        return found

    total_log_n = columns(totals.sum(axis=2), [*result.total_log_n])
    system_log_n = [total_log_n]
    if len(systems) > 1:
        system_log_n = [
            columns(totals[:, :, index], [*own], f"_{index + 1}")
            for index, own in enumerate(result.system_log_n)
        ]
    by_name = {name: shared[..., index] for name, index in packer.index.items()}
    terms = [_measured(term, by_name[term.name]) for term in terms_of(target.problem.start)]
    constants = {}
    for name, index in target.space.constants.items():
        if target.is_free[index]:
            key, values = f"{name}_ppm", shared[..., index]
            constants[key] = _constant(result, getattr(result, key), values, terms, by_name)
            draws[f"{name}_offset_ppm"] = values - values.mean()
    draws |= {
        term.name: by_name[term.name]
        for term in terms
        if len(term.regions) != 1 or len(result.regions) == 1
    }
    counts = run.gather(lambda sample: np.bincount(sample.rows.system, minlength=len(systems) + 1))
    draws |= {f"n_clouds_{index + 1}": counts[..., index] for index in range(len(systems))}
    draws |= {"n_interlopers": counts[..., -1], "chi2": run.gather(lambda sample: sample.chi2)}

    pooled = [sample for chain in run.samples for sample in chain]
    few = [pooled[i] for i in _evenly(len(pooled), DRAWN_SAMPLES)]
    clouds = _clouds_by_ion(run, few)
    posterior = Posterior(
        n_chains=len(run.samples),
        n_samples=len(run.samples[0]),
        converged=run.converged,
        draws={name: _thinned(values) for name, values in draws.items()},
        bands=_bands(run, few),
        profiles=tuple(_profile(result, *key, *lines) for key, lines in clouds.items()),
    )
    return result.replace(
        total_log_n=total_log_n,
        system_log_n=system_log_n,
        transitions=_transitions(result, run, few, wanted, clouds, draws),
        terms=terms,
        posterior=posterior,
        **constants,
    )


def column_from(log_n: Floats, detection: float) -> Column:
    """From samples of shape (chains, draws). One narrow cloud of log N `detection` shows at 3σ."""
    levels, own = np.percentile(log_n, PERCENTILES), np.percentile(log_n, PERCENTILES, axis=1)
    widening = convergence(log_n).widening
    levels, own = (x[2] + (x - x[2]) * widening for x in (levels, own))
    # Chains start on both sides of a saturated total, so it does not lie beyond them all.
    levels = np.clip(levels, own[0].min(), own[-1].max())
    lowest, _, median, _, highest = percentiles = tuple(levels.tolist())
    below, above = median - lowest, highest - median
    if below < UNSEEN_TAIL_DEX and above < max(below, SATURATED_TAIL_DEX):
        return Column(value=median, error=error_from(percentiles), percentiles=percentiles)
    if below >= UNSEEN_TAIL_DEX and lowest < detection + SURELY_SEEN_DEX * (below > above):
        return Column(value=highest, limit="upper", percentiles=percentiles)
    return Column(value=lowest, limit="lower", percentiles=percentiles)


def _measured(term: Term, values: Floats) -> Term:
    return term.replace(value=values.mean(), error=values.std() * convergence(values).widening)


def _constant(
    result: Result,
    conditional: Constant,
    values: Floats,
    terms: Sequence[Term],
    by_name: Mapping[str, Floats],
) -> Constant:
    sigma, widening, offsets = values.std(), convergence(values).widening, values - values.mean()
    sources = systematics(
        result.problem, terms, lambda name: float((offsets * by_name[name]).mean())
    )
    budget = conditional.budget
    constant = itemised(
        Measurement(value=values.mean(), error=sigma * widening),
        Measurement(value=conditional.best_model_value, error=conditional.statistical_error),
        math.hypot(budget.statistical, budget.noise) if budget else 0.0,
        sources,
        sigma * math.sqrt(widening**2 - 1),
    )
    return constant.replace(omissions=conditional.omissions)


def _evenly(size: int, most: int) -> list[int]:
    return [round(place) for place in np.linspace(0, size - 1, min(size, most))]


def _thinned(values: Floats) -> Draws:
    kept = values[:, _evenly(values.shape[1], STORED_DRAWS)]
    return Draws(values=kept.round(5), **convergence(values)._asdict())


def _bands(run: Run, samples: Sequence[Sample]) -> tuple[Band, ...]:
    target, limits = run.target, []
    for with_lines in (True, False):
        fluxes = [target.flux(sample.rows, sample.shared, with_lines) for sample in samples]
        both = np.percentile(fluxes, PERCENTILES[::4], axis=0).round(4)
        limits.append(by_region(target.problem.dataset, both.T))
    return tuple(Band(flux=flux.T, continuum=clear.T) for flux, clear in zip(*limits, strict=True))


def _clouds_by_ion(run: Run, samples: Sequence[Sample]) -> dict[tuple[int, str], Floats]:
    """Positions, b² and columns, of shape (3, samples, lines). Absent lines have no column."""
    target, tables = run.target, []
    for sample in samples:
        layout, values, counted = target.model(sample.rows, sample.shared)
        properties = line_properties(target.frame.atoms.ions, layout.lines, values)
        tables.append((layout.lines[counted], properties[:, counted]))
    found = {}
    for system, ion in zip(*np.nonzero(samples[0].totals), strict=True):
        own = [x[:, (lines["system"] == system) & (lines["ion"] == ion)] for lines, x in tables]
        if all(item.size for item in own):
            padded = np.zeros((3, len(own), max(item.shape[1] for item in own)))
            for index, item in enumerate(own):
                padded[:2, index] = item[:2, :1]
                padded[:, index, : item.shape[1]] = item
            found[int(system), target.packer.ions[ion]] = padded
    return found


def _profile(
    result: Result, system: int, ion: str, position: Floats, b2: Floats, column: Floats
) -> ColumnProfile:
    own = result.problem.systems[system]
    redshifts = np.linspace(*own.redshift_range, PROFILE_BINS + 1)
    edges = np.array([KINDS["redshift"].to_engine(z) for z in redshifts.tolist()])
    below = ndtr((edges[:, None, None] - position) / np.sqrt(b2 / 2))
    per_kms = np.diff((below * column).sum(axis=2), axis=0) / np.diff(edges)[:, None]
    levels = np.percentile(per_kms, PERCENTILES[1:4], axis=1)
    return ColumnProfile(
        system=system,
        ion=ion,
        edges_kms=(C_KMS * (redshifts - own.redshift) / (1 + own.redshift)).round(3),
        log_n_per_kms=np.log10(np.maximum(levels, 1.0)).round(3),
    )


def _transitions(
    result: Result,
    run: Run,
    samples: Sequence[Sample],
    wanted: Sequence[Fitted],
    clouds: Mapping[tuple[int, str], Floats],
    draws: Mapping[str, Floats],
) -> list[TransitionSummary]:
    target = run.target
    isolator = Isolator(result.problem.dataset, target.grids.engine, wanted)
    found = [isolator.measure(*target.model(x.rows, x.shared))[0]["width"] for x in samples]
    widths = np.reshape(found, (len(samples), -1)) * isolator.angstroms_per_kms
    spreads = {
        key: np.percentile(delta_v90_kms(*lines), PERCENTILES[1:4]) for key, lines in clouds.items()
    }
    summaries = []
    for summary, (system, ion, *_), own in zip(result.transitions, wanted, widths.T, strict=True):
        if (system, ion) in spreads:
            widening = convergence(draws[f"log_n_{ion}"]).widening if f"log_n_{ion}" in draws else 1
            low, median, high = spreads[system, ion]
            summary = summary.replace(
                equivalent_width_a=Measurement(
                    value=own.mean(), error=widening * own.std() or None
                ),
                delta_v90_kms=median,
                delta_v90_error_kms=widening * (high - low) / 2,
            )
        summaries.append(summary)
    return summaries
