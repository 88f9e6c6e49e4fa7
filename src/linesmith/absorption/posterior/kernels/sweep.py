"""The loop of a chain: propose, find the change in χ², and accept or not."""

import math
from typing import NamedTuple

import numpy as np

from linesmith.absorption.engine.arrays import Normal
from linesmith.absorption.engine.jit import borrowed, inlined, kernel
from linesmith.absorption.engine.rows import POSITION
from linesmith.absorption.posterior.kernels.canvas import Canvas, Frame, commit, try_edit
from linesmith.absorption.posterior.kernels.jumps import birth_or_death, copy_row, split_or_merge
from linesmith.absorption.posterior.kernels.langevin import (
    choose_block,
    draw_stiffness,
    local_gaussian,
    log_belonging,
    log_stiffness,
    step_between,
    take_step,
)
from linesmith.absorption.posterior.kernels.newton import (
    Step,
    draw_step,
    log_step_density,
    plan_step,
)
from linesmith.absorption.posterior.kernels.population import (
    Hyperprior,
    Population,
    add_columns,
    draw_position,
    log_cloud,
    log_rarity,
    members_of,
    totals_of,
)
from linesmith.absorption.posterior.kernels.walks import wander
from linesmith.values import Floats, Ints

# The kinds of move. A block is first surveyed, and then takes several Newton steps.
SURVEY, SPLIT, BIRTH, WANDER, NEWTON = range(5)
MOST_BLOCK = 10


class Tuning(NamedTuple):
    chances: Floats  # cumulative, of starting each kind of move but the last
    newton_steps: int
    block_parameters: int  # the most; more make its steps short and its matrices slow
    radius: float  # see `newton.trust_damping`


@inlined
def _choose_system(prior: Hyperprior, rng: np.random.Generator) -> int:
    left, system = rng.random(), 0
    while system < prior.systems.size - 1 and left >= prior.systems[system].move_share:
        left -= prior.systems[system].move_share
        system += 1
    return system


@inlined
def _exchange(
    numbers: Floats, systems: Ints, count: int, system: int, added: Floats, removed: Ints
) -> int:
    """Returns the new count of rows. At most one more is removed than added."""
    for k in range(added.shape[0]):
        index = removed[k] if k < removed.size else count
        copy_row(added[k], numbers[index])
        systems[index], count = system, max(count, index + 1)
    if removed.size > added.shape[0]:
        count -= 1
        copy_row(numbers[count], numbers[removed[-1]])
        systems[removed[-1]] = systems[count]
    return count


@kernel
def sweep(
    frame: Frame,
    canvas: Canvas,
    prior: Hyperprior,
    population: Population,
    numbers: Floats,
    systems: Ints,
    count: int,
    n_moves: int,
    tuning: Tuning,
    tally: Ints,
    rng: np.random.Generator,
) -> int:
    """Move the first `count` rows in place, and return their new count.

    `tally` gains each kind of move's attempts and successes.
    """
    frame, canvas, prior, population, numbers, systems = borrowed(
        (frame, canvas, prior, population, numbers, systems)
    )
    # `try_edit` is compiled as a whole copy wherever it is mentioned, so all moves share one call.
    capacity, width = numbers.shape
    rows, removed = np.empty((2 * capacity, width)), np.empty(capacity, np.int64)
    _, scatter, size_scatter, ratio_scatter = population
    stepped = Population(population.mean.copy(), scatter, size_scatter, ratio_scatter)
    totals, new_totals = totals_of(prior, numbers, systems[:count]), np.empty(width)
    nothing = Normal(np.empty(0), removed[:0], removed[:0])
    step = Step(nothing.entries, nothing, nothing.entries, nothing, nothing)
    system = steps_left = n_added = n_removed = 0
    centre = reach_kms = radius = 0.0
    stiffnesses = np.empty(MOST_BLOCK)
    while n_moves or steps_left:
        ratio, change = 0.0, nothing.entries
        if steps_left:
            move, steps_left, change = NEWTON, steps_left - 1, draw_step(step, rng)
            n_columns = prior.systems[system].n_columns
            for k in range(n_added):
                old, own_change = numbers[removed[k]], change[k * n_columns :]
                copy_row(old, rows[k])
                if not take_step(prior, system, own_change, rows[k]):
                    ratio = -np.inf
                    break
                for sign, row in ((1.0, rows[k]), (-1.0, old)):
                    density = log_cloud(prior, population, system, row)
                    density += log_stiffness(prior, population, system, row, stiffnesses[k])
                    ratio += sign * (density + log_belonging(row[POSITION], centre, reach_kms))
        else:
            n_moves, move, chance, system = (
                n_moves - 1,
                SURVEY,
                rng.random(),
                _choose_system(prior, rng),
            )
            while move < WANDER and chance >= tuning.chances[move]:
                move += 1
            members = members_of(systems[:count], system)
            if move == SURVEY:
                own, centre = prior.systems[system], draw_position(prior, system, rng)
                reach_kms = own.blend_kms * 3 ** (rng.random() - 0.5)
                most = min(max(tuning.block_parameters // own.n_columns, 2), MOST_BLOCK)
                block = choose_block(numbers, members, centre, reach_kms, most, rng)
                n_added = n_removed = block.size
                for k in range(block.size):
                    removed[k] = block[k]
                    stiffnesses[k] = draw_stiffness(
                        prior, population, system, numbers[block[k]], rng
                    )
                    copy_row(numbers[block[k]], rows[k])
                # Errors add over the block's clouds, and each goes as the square of its step.
                radius = tuning.radius * 2.5 ** (rng.random() - 0.5) / max(n_added, 1) ** 0.25
                ratio = 0.0 if n_added else -np.inf
            elif move == SPLIT:
                n_added, n_removed, ratio = split_or_merge(
                    prior, population, system, numbers, members, rows, removed, rng
                )
            elif move == BIRTH:
                n_added, n_removed, ratio = birth_or_death(
                    prior, population, system, numbers, members, rows, removed, rng
                )
            else:
                n_added, n_removed, ratio = wander(
                    prior, population, stepped, system, numbers, members, rows, removed, rng
                )
        tally[move, 0] += 1
        if not ratio > -np.inf:
            continue

        for k in range(n_removed):
            copy_row(numbers[removed[k]], rows[n_added + k])
        copy_row(totals[system], new_totals)
        for k in range(n_added + n_removed):
            add_columns(prior, system, rows[k], 1.0 if k < n_added else -1.0, new_totals)
        ratio += log_rarity(prior, system, new_totals) - log_rarity(prior, system, totals[system])
        n_columns = prior.systems[system].n_columns if move in (SURVEY, NEWTON) else 0
        columns, added = prior.columns[system, :n_columns], rows[:n_added]
        rise, evaluation, spans = try_edit(
            frame, canvas, rows[: n_added + n_removed], system, n_added, columns
        )
        ratio, there = ratio - rise / 2, step
        if n_columns:
            gradient, precision, damping = local_gaussian(
                prior, population, system, added, stiffnesses, evaluation, radius
            )
            there = plan_step(gradient, precision, damping)
        if move == SURVEY:
            step, steps_left = there, tuning.newton_steps
            continue
        for backwards in range(2 if move == NEWTON else 0):
            density = 0.0
            for k in range(n_added):
                start, end = (k, n_added + k) if backwards else (n_added + k, k)
                density += step_between(
                    prior, system, rows[start], rows[end], change[k * n_columns :]
                )
            density += log_step_density(there if backwards else step, change)
            ratio += density if backwards else -density
        if math.log(1 - rng.random()) < ratio:
            commit(frame, canvas, evaluation, spans)
            count, step = (
                _exchange(numbers, systems, count, system, added, removed[:n_removed]),
                there,
            )
            copy_row(new_totals, totals[system])
            if move == WANDER:
                copy_row(stepped.mean[system], population.mean[system])
            tally[move, 1] += 1
    return count
