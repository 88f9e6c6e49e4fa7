"""One Markov chain."""

import math
from itertools import cycle
from typing import NamedTuple

import numpy as np

from linesmith.absorption.engine.arrays import Layout
from linesmith.absorption.engine.engine import prior_chi2
from linesmith.absorption.engine.features import LN10
from linesmith.absorption.engine.jacobian import Evaluation
from linesmith.absorption.engine.priors import add_priors
from linesmith.absorption.engine.rows import B_TURB2, LOG_N, TEMPERATURE, Rows
from linesmith.absorption.posterior.kernels.canvas import Canvas
from linesmith.absorption.posterior.kernels.newton import (
    Step,
    draw_step,
    log_step_density,
    plan_step,
    trust_dampings,
)
from linesmith.absorption.posterior.kernels.population import (
    Population,
    log_prior,
    update_population,
)
from linesmith.absorption.posterior.kernels.sweep import NEWTON, Tuning, sweep
from linesmith.absorption.posterior.scales import LearntPriors
from linesmith.absorption.posterior.shared import Block, blocks_of
from linesmith.absorption.posterior.starts import first_population, starts_low
from linesmith.absorption.posterior.target import Target
from linesmith.values import Floats, Ints

# Of starting a block, a split or merge, a birth or death, and a random walk.
MOVE_CHANCES = (0.18, 0.55, 0.12, 0.15)
NEWTON_STEPS, BLOCK_PARAMETERS = 4, 24
ACCEPTANCE = 0.3  # of Newton steps, to which their radius is tuned during the warm-up
SHARED_ACCEPTANCE = 0.35  # low, as a new scale or a bound fails some steps at any radius
POPULATION_PASSES = 2
MOVES_PER_PASS = 100  # at most, on the clouds, between two steps on the shared parameters
FIRST_NOISE = 6.0  # times the true errors
LINEAR_UNITS = 10.0  # the longest step of a parameter in which the model is linear


class Sample(NamedTuple):
    rows: Rows
    shared: Floats
    totals: Floats  # by system and ion
    chi2: float


class _Point(NamedTuple):
    """A state of the chain, as a move on one block sees it."""

    log_density: float
    step: Step
    evaluation: Evaluation


class Chain:
    def __init__(self, target: Target, number: int, n_moves: int, rng: np.random.Generator) -> None:
        """Its `number` chooses its start, and a sweep has `n_moves` on the clouds."""
        self.target, self.rng, self.n_moves = (
            target,
            rng,
            n_moves * bool(target.prior.systems["most"].any()),
        )
        clouds, self.shared = target.start(number)
        self._first_noise = FIRST_NOISE if starts_low(number) else 1.0
        capacity, packer = int(target.prior.systems["most"].sum()) + 1, target.packer
        self._numbers, self._systems = (
            np.zeros((capacity, packer.width)),
            np.zeros(capacity, np.int64),
        )
        self._numbers[: clouds.size], self._systems[: clouds.size], self._count = (
            *clouds,
            clouds.size,
        )
        self.population = first_population(target.prior, clouds)
        update_population(target.prior, self.population, *clouds, 20, rng)

        self._learnt, self._blocks = LearntPriors(target), blocks_of(target)
        self.radius, self.block_radii = 0.8, [1.5] * len(self._blocks)
        self._has_moved = [False] * len(self._blocks)
        self.samples: list[Sample] = []
        self._chances = np.cumsum(MOVE_CHANCES)
        self._passes = max(math.ceil(n_moves / MOVES_PER_PASS), *(x.turns for x in self._blocks))
        self._turns = cycle([i for i, x in enumerate(self._blocks) for _ in range(x.turns)])

    @property
    def rows(self) -> Rows:
        return Rows(self._numbers[: self._count], self._systems[: self._count])

    def run(self, n_sweeps: int, tune: bool = False) -> None:
        """Add a sample after each sweep. While it may `tune` its steps, the chain is not Markov."""
        target = self.target
        for _ in range(n_sweeps):
            for _ in range(self._passes):
                canvas = self._move_clouds(self._move_shared(next(self._turns), tune), tune)
            update_population(
                target.prior, self.population, *self.rows, POPULATION_PASSES, self.rng
            )
            residual = (target.frame.data.flux - canvas.flux) * target.frame.data.weight
            rows = Rows(self.rows.numbers.copy(), self.rows.system.copy())
            self.samples.append(
                Sample(
                    rows, self.shared, target.totals(rows, self.shared), float(residual @ residual)
                )
            )

    def anneal(self, n_sweeps: int) -> None:
        """Begin the warm-up. A chain that starts low does so under errors that shrink to the truth.

        It then forgets whatever the search built on slight evidence.
        """
        target = self.target
        for factor in np.geomspace(self._first_noise, 1, n_sweeps).tolist():
            self.target = target.noisier(factor)
            self.run(1, tune=True)
        self.target = target

    def continue_from(self, other: "Chain") -> None:
        """Take another chain's state, and keep this one's random numbers."""
        self._numbers, self._systems = other._numbers.copy(), other._systems.copy()
        self._count, self.shared, self.radius = other._count, other.shared, other.radius
        self._learnt = other._learnt.copy()
        self.population = Population(*(x.copy() for x in other.population))

    def _move_clouds(self, evaluation: Evaluation, tune: bool) -> Canvas:
        """One pass of the compiled moves, from the evaluation of the state as it stands."""
        target, tally = self.target, np.zeros((NEWTON + 1, 2), np.int64)
        canvas = Canvas(self._learnt.layout, self.shared, evaluation.depth, evaluation.flux)
        self._count = sweep(
            *(target.frame, canvas, target.prior, self.population),
            *(self._numbers, self._systems, self._count, self.n_moves // self._passes),
            *(Tuning(self._chances, NEWTON_STEPS, BLOCK_PARAMETERS, self.radius), tally, self.rng),
        )
        if tune:
            tried, taken = tally[NEWTON].tolist()
            self.radius = _tuned(self.radius, (taken - ACCEPTANCE * tried) / (tried + 30))
        return canvas

    def _move_shared(self, index: int, tune: bool) -> Evaluation:
        """One step on a block. Returns the evaluation of the state that it leaves."""
        block, rows = self._blocks[index], self.rows
        radius = self.block_radii[index] * 2 ** (self.rng.random() - 0.5)
        row_slots = block.row_slots[rows.system]
        slots = np.concatenate([block.shared_slots, row_slots.ravel()])
        learnt, scale_ratio = self._learnt.stepped(slots, self.rng)
        priors = self._learnt.layout, learnt.layout
        here = self._point(block, slots, rows, self.shared, self.population, radius, *priors)
        assert here is not None, "a chain never leaves its prior's bounds"

        change = draw_step(here.step, self.rng)
        padded = np.concatenate([change, [0.0]])
        shared, steps = self.shared + padded[block.shared_slots], padded[row_slots]
        if block.widths:
            # A common change of b² goes to both turbulence and temperature, as either may be small.
            share = steps[:, B_TURB2] / self._b2(rows)
            steps[:, B_TURB2:LOG_N] = rows.numbers[:, B_TURB2:LOG_N] * share[:, None]
        moved = Rows(rows.numbers + steps, rows.system)
        mean = self.population.mean.copy()
        mean[:, LOG_N:] += LN10 * padded[block.row_slots[:, LOG_N:]]
        population = self.population._replace(mean=mean)
        there = self._point(block, slots, moved, shared, population, radius, *priors[::-1])
        ratio = -np.inf
        if there is not None:
            ratio = scale_ratio + there.log_density + log_step_density(there.step, -change)
            ratio -= here.log_density + log_step_density(here.step, change)
        accepted = math.log(1 - self.rng.random()) < ratio
        if there is not None and accepted:
            here, self.shared, self.population = there, shared, population
            self._numbers[: self._count], self._learnt = moved.numbers, learnt
        self._has_moved[index] |= bool(accepted)
        if tune:
            self.block_radii[index] = _tuned(
                self.block_radii[index], (accepted - SHARED_ACCEPTANCE) / 3
            )
        # Terms that have never moved are still neutral, and would shrink their priors to nothing.
        if self._has_moved[index]:
            self._learnt.redraw(slots, self.shared, self.rng)
        return here.evaluation

    def _b2(self, rows: Rows) -> Floats:
        per_kelvin = self.target.prior.systems["b2_per_k"][rows.system]
        return np.asarray(rows.numbers[:, B_TURB2] + per_kelvin * rows.numbers[:, TEMPERATURE])

    def _point(
        self,
        block: Block,
        slots: Ints,
        rows: Rows,
        shared: Floats,
        population: Population,
        radius: float,
        own_priors: Layout,
        next_priors: Layout,
    ) -> _Point | None:
        """None out of bounds. Its step aims at the posterior under the `next_priors`."""
        target, own, units = self.target, shared[block.free], block.units.copy()
        density = log_prior(target.prior, population, *rows)
        if density == -np.inf or np.count_nonzero((own < block.low) | (own > block.high)):
            return None
        layout, values = target.laid_out(rows, shared)
        out = target.grids.evaluate(layout, values, slots, units.size)
        add_priors(next_priors, values, block.free, slots, out.gradient, out.normal)
        density -= (out.chi2 + prior_chi2(own_priors, values, block.free)) / 2
        for system, slot in block.widths:
            # The prior is in ln b², and this step is in b².
            b2 = self._b2(rows)[rows.system == system]
            units[slot] = (b2**-2).sum() ** -0.5 / 2 if b2.size else 1.0
            density -= np.log(b2).sum()
        trusted = trust_dampings(out.normal, units, radius)
        damping = np.where(block.is_curved, trusted, (LINEAR_UNITS * units) ** -2)
        return _Point(density, plan_step(out.gradient, out.normal, damping), out)


def _tuned(radius: float, excess: float) -> float:
    return min(max(radius * math.exp(excess), 0.05), 6.0)
