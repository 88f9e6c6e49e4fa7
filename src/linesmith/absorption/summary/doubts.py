"""What must be checked before a result is quoted. Nothing routine belongs here."""

from collections.abc import Iterator

import numpy as np

from linesmith.absorption.constants import INTERLOPER, LYMAN_ALPHA
from linesmith.absorption.engine.fit import Fit
from linesmith.absorption.engine.noise_model import TOLERATED_SCALE, believed_dataset
from linesmith.absorption.model.model import KINDS, Model, names_in
from linesmith.absorption.model.problem import Problem
from linesmith.absorption.posterior.diagnostics import DISAGREEING_R_HAT
from linesmith.absorption.results.result import Result
from linesmith.absorption.search.coverage import ConstantName, can_constrain, sightings
from linesmith.absorption.summary.contradictions import contradictions
from linesmith.absorption.summary.residuals import residual_warnings
from linesmith.absorption.summary.unseen import unseen_parts
from linesmith.notes import Kind, Note

SYMBOLS = {"alpha": "Δα/α", "mu": "Δμ/μ"}
MOST_NAMED = 6
_FOUND_ON_LOADING = (Kind.PAST_WINDOW, Kind.CONTRADICTION, Kind.REPEATED_PIXELS)
_DECISIVE_SIGMAS = 3.0


def with_doubts(result: Result, fit: Fit) -> Result:
    """The `result` with its warnings, gravest first. `fit` is its best model's, under any noise."""
    problem, dataset = result.problem, believed_dataset(result.problem)
    found = (
        *_missing_answers(result),
        *(note for note in problem.notes if note.kind in _FOUND_ON_LOADING),
        *_unseen(result),
        *contradictions(problem, fit),
        *_decisive_transitions(result),
        *residual_warnings(dataset, result.regions, fit.flux),
        *_convergence(result),
        *_wrong_errors(problem),
        *_loose_parameters(result),
        *_one_model(result),
    )
    return result.model_copy(update={"warnings": (*result.warnings, *found)})


def why_no_value(problem: Problem, constant: ConstantName, n_components: int) -> str:
    symbol, dataset = SYMBOLS[constant], problem.dataset
    if constant not in problem.vary:
        return f"{symbol} was not fitted."
    if not n_components:
        return f"The data cannot constrain {symbol}: no absorption was found."
    if not any(can_constrain(dataset, sightings(dataset, s), constant) for s in problem.systems):
        return (
            f"The data cannot constrain {symbol}: all the transitions respond to it almost alike."
        )
    return f"The data cannot constrain {symbol}: the transitions that respond to it are too weak."


def _missing_answers(result: Result) -> Iterator[Note]:
    if result.kind == "fit" and not result.components:
        text = "No component was found. Check the redshift and the velocity range."
        yield Note(text, Kind.NOTHING_FOUND)
    for name in result.problem.vary:
        if note := getattr(result, f"{name}_ppm").note:
            yield Note(note, Kind.NO_VALUE)


def _unseen(result: Result) -> Iterator[Note]:
    problem = result.problem
    told = sum(note.kind is Kind.PAST_WINDOW for note in problem.notes)
    is_told = told >= len({system.redshift for system in problem.systems})
    for note in unseen_parts(problem, result.components, result.kind == "fit"):
        if not (is_told and note.kind is Kind.PAST_WINDOW):
            yield note


def _decisive_transitions(result: Result) -> Iterator[Note]:
    for name in result.problem.vary:
        constant = getattr(result, f"{name}_ppm")
        known = [item for item in constant.omissions if item.change_ppm and item.error_ppm]
        pulls = [abs(item.change_ppm) / max(item.error_ppm, constant.error) for item in known]
        if max(pulls, default=0) > _DECISIVE_SIGMAS:
            worst = known[int(np.argmax(pulls))]
            yield Note(
                f"{' and '.join(worst.transitions)} contradicts the rest: without it, "
                f"{SYMBOLS[name]} moves by {worst.change_ppm:+.1f} ppm, which is "
                f"{max(pulls):.1f} times its error.",
                Kind.CONTRADICTION,
            )


def _convergence(result: Result) -> Iterator[Note]:
    status, text = result.solution.status, ""
    if result.posterior is not None:
        draws = result.posterior.draws
        quoted = {f"log_n_{ion}": ion for ion in result.total_log_n}
        quoted |= {f"{name}_offset_ppm": symbol for name, symbol in SYMBOLS.items()}
        quoted |= {term.name: "D/H" for term in result.terms if term.role == "log_ratio"}
        r_hats = {label: draws[key].r_hat for key, label in quoted.items() if key in draws}
        if apart := [label for label, r_hat in r_hats.items() if r_hat > DISAGREEING_R_HAT]:
            text = (
                f"The chains disagree on {', '.join(apart)} (R̂ up to {max(r_hats.values()):.2f}). "
                "The errors are widened for that, but are only rough: raise --effort."
            )
    elif status == "stalled":
        text = "The solver stalled short of the predicted minimum. Some lines may be degenerate."
    elif status == "iteration limit":
        text = "The solver reached its iteration limit before it converged."
    if text:
        yield Note(text, Kind.NOT_CONVERGED)


def _wrong_errors(problem: Problem) -> Iterator[Note]:
    scale = float(np.median([region.noise.residual_scale for region in problem.dataset.regions]))
    is_measured = any(region.noise.inflation != 1 for region in problem.dataset.regions)
    if is_measured and not 1 / TOLERATED_SCALE < scale < TOLERATED_SCALE:
        allowed = "Quoted totals and constants allow for that, and χ² does not."
        yield Note(
            f"The stated errors are too {'small' if scale > 1 else 'large'}: the pixels scatter by "
            f"{scale:.2f} times as much. "
            + (allowed if problem.settings.correct_noise else "Nothing here allows for that."),
            Kind.WRONG_ERRORS,
        )


def _one_model(result: Result) -> Iterator[Note]:
    if result.posterior is None and result.components:
        text = "Every error is one model's covariance. It leaves out the choice of model"
        if result.kind == "evaluate" and result.problem.vary:
            text += ", and for the constants also the real noise and the calibration"
        yield Note(f"{text}, so it is likely too small.", Kind.ONE_MODEL)


def _loose_parameters(result: Result) -> Iterator[Note]:
    """Of a model that the user gave. A broadening that falls to zero is routine."""
    model, solution = result.model, result.solution
    if result.kind == "fit":
        return
    routine = {line.temperature_k for line in model.lines}
    routine |= {x.b_turb_kms for x in model.lines if x.temperature_k}
    for names, text in (
        (solution.unconstrained, "The data do not constrain"),
        (solution.on_bounds, "On a bound, where an error is only a guide:"),
    ):
        if kept := [name for name in names if name not in routine]:
            labels, more = _labels(model), len(kept) - MOST_NAMED
            named = ", ".join(labels.get(name, name) for name in kept[:MOST_NAMED])
            rest = f" and {more} more" if more > 0 else ""
            yield Note(f"{text} {named}{rest}.", Kind.LOOSE_PARAMETER)


def _labels(model: Model) -> dict[str | None, str]:
    """The parameters, numbered as in the tables. Their own names count in another order."""
    owners = [(f"component {n}", lines) for n, (_, lines) in enumerate(model.components, 1)]
    owners += [
        (f"the interloper at {LYMAN_ALPHA * (1 + model.value(line.redshift)):.2f} Å", (line,))
        for line in model.interlopers
    ]
    labels: dict[str | None, str] = {}
    for owner, lines in owners:
        for line in lines:
            column = "log N" if line.ion == INTERLOPER else f"{line.ion} log N"
            for name, quantity in (
                (line.redshift, "z"),
                (line.b_turb_kms, "b"),
                (line.share or line.log_n, column),
            ):
                labels.setdefault(name, f"{quantity} of {owner}")
    for item in model.adjustments:
        for name, role in names_in(item):
            labels.setdefault(name, f"the {KINDS[role].label} of region {item.region + 1}")
    return labels
