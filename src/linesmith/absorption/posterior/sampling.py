"""Running chains from the search's models, until the quoted numbers have converged."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linesmith.absorption.model.model import Model
from linesmith.absorption.model.problem import Problem
from linesmith.absorption.posterior.chain import Chain, Sample
from linesmith.absorption.posterior.diagnostics import DISAGREEING_R_HAT, convergence
from linesmith.absorption.posterior.target import Target
from linesmith.values import Floats

FEWEST_CHAINS, MOST_CHAINS = 2, 4
FEW_CLOUDS = 8  # the search's models of so few are alike, so long chains serve better than many
MOVES_PER_CLOUD, MOST_MOVES = 12, 400  # in a sweep
WARM_UP_SWEEPS, FIRST_SWEEPS = 42, 90
GROWTH = 1.5  # of the chains, each time that they are found wanting
# With these, an error is good to 7% and a value to a tenth of its error.
WANTED_SIZE, WANTED_R_HAT = 100.0, 1.05
MOST_SWEEPS = 200  # chains stop here, short of that
# Those that still disagree go on, for up to this many times as long, if their sweeps are so much
# cheaper than this many moves × pixels.
MOST_OVERTIME, USUAL_WORK = 3.0, 25_000
STUCK_SIGMAS = 4.0
_CHAIN_STREAM = 2**31  # keeps the chains' seeds apart from the models'


class Run(NamedTuple):
    target: Target
    samples: list[list[Sample]]  # of each chain, after its warm-up
    converged: bool

    def gather(self, value: Callable[[Sample], ArrayLike]) -> Floats:
        """Of shape (chains, draws, …)."""
        return np.array([[value(sample) for sample in chain] for chain in self.samples])


def sample_posterior(
    problem: Problem,
    models: Sequence[Model],
    threads: int = 1,
    progress: Callable[[str], None] = lambda _: None,
) -> Run:
    """Chains start at the `models`, the best first. The result does not depend on `threads`."""
    target, settings = Target(problem, models[:MOST_CHAINS]), problem.settings
    n_moves = min(MOVES_PER_CLOUD * (target.found[0].size + 2), MOST_MOVES)
    constants = [index for index in target.space.constants.values() if target.is_free[index]]
    # D/H trades against the forest's lines, and mixes as slowly as a constant.
    constants += [
        index
        for index, role in enumerate(target.packer.roles)
        if role == "log_ratio" and target.is_free[index]
    ]
    is_simple = not constants and target.found[0].size <= FEW_CLOUDS
    n_chains = FEWEST_CHAINS if is_simple else min(max(settings.models, FEWEST_CHAINS), MOST_CHAINS)
    chains = [
        Chain(
            target,
            index,
            n_moves,
            np.random.default_rng([settings.seed, _CHAIN_STREAM, index]),
        )
        for index in range(n_chains)
    ]
    usual, work = settings.effort * MOST_SWEEPS, max(n_moves, 1) * target.frame.data.flux.size
    longest = usual * min(max((USUAL_WORK / work) ** 0.5, 1.0), MOST_OVERTIME)
    with ThreadPoolExecutor(threads) as pool:

        def advance(step: Callable[[Chain], None]) -> None:
            list((pool.map if threads > 1 else map)(step, chains))

        progress(f"Warming up {len(chains)} chains")
        sixth = max(round(settings.effort**0.5 * WARM_UP_SWEEPS / 6), 2)
        advance(lambda chain: chain.anneal(3 * sixth))
        advance(lambda chain: chain.run(2 * sixth, tune=True))
        _free_stuck_chains(chains)
        advance(lambda chain: chain.run(sixth, tune=True))
        done, wanted, warm_up = 0, max(min(FIRST_SWEEPS, round(usual)), 8), 6 * sixth
        while True:
            advance(partial(Chain.run, n_sweeps=wanted - done))
            # The longer the chains have needed, the longer their start will have lasted.
            first, done = max(warm_up, (warm_up + wanted) // 5), wanted
            run = Run(target, [chain.samples[first:] for chain in chains], False)
            quoted = run.gather(lambda x: np.append(x.totals.ravel(), x.shared[constants]))
            found = [convergence(values) for values in np.moveaxis(quoted, -1, 0)]
            r_hat, size = max(x.r_hat for x in found), min(x.effective_size for x in found)
            progress(f"Sampling: R̂ {r_hat:.2f}, effective size {size:.0f}")
            converged = r_hat < WANTED_R_HAT and size > WANTED_SIZE
            most = round(longest if done >= round(usual) and r_hat > DISAGREEING_R_HAT else usual)
            if (converged and size > settings.effort * WANTED_SIZE) or done >= most:
                return run._replace(converged=converged)
            wanted = min(round(GROWTH * done), most)


def _free_stuck_chains(chains: Sequence[Chain]) -> None:
    """A chain that fits far worse than another is in a mode of no weight, and would stay there."""
    recent = np.array(
        [[x.chi2 for x in chain.samples[-max(len(chain.samples) // 4, 3) :]] for chain in chains]
    )
    means, best = recent.mean(axis=1), int(recent.mean(axis=1).argmin())
    for chain, mean in zip(chains, means, strict=True):
        if mean > means[best] + STUCK_SIGMAS * np.median(recent.std(axis=1)):
            chain.continue_from(chains[best])
