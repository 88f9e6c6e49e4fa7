"""The chain against distributions that are known without it."""

import numpy as np
import pytest
from building import blank_dataset, clouds, observed, problem_of
from scipy import stats
from scipy.ndimage import gaussian_filter1d
from scipy.special import logsumexp

from linesmith.absorption.constants import C_KMS, CROSS_SECTION, THERMAL_B2
from linesmith.absorption.engine.rows import B_TURB2, LOG_N, POSITION, TEMPERATURE
from linesmith.absorption.posterior import chain as chains
from linesmith.absorption.posterior.diagnostics import convergence
from linesmith.absorption.posterior.kernels import population
from linesmith.absorption.posterior.scales import TYPICAL_SIGMA, TYPICAL_WIDTH
from linesmith.absorption.posterior.target import Target

Z, LN10 = 1.0, np.log(10)
PAIR = [(-4, 3, 1e4, {"MgII": 12.1, "FeII": 12.0}), (4, 3, 1e4, {"MgII": 11.9, "FeII": 12.0})]
COLUMNS = [B_TURB2, TEMPERATURE, LOG_N, LOG_N + 1]


def two_ion_target(error, seed=None):
    blank = blank_dataset(["MgII 2796", "FeII 2382"], Z, 24, fwhm_kms=6, pixel_kms=2, error=error)
    model = clouds(Z, PAIR)
    settings = {"vary": (), "fit_continuum": False, "interlopers": False}
    problem = problem_of(observed(blank, model, seed), Z, 10, **settings).replace(start=model)
    target = Target(problem, [problem.start])
    prior = target.prior
    prior.systems["least_b2"], prior.systems["most_b2"] = 0, np.inf
    prior.mean_centre[0, LOG_N:], prior.mean_width[0, LOG_N:] = LN10 * 12, 0.5
    prior.mean_floor[:], prior.systems["column_slope"] = -np.inf, 0
    prior.mean_width[0, COLUMNS[:2]] /= 2  # or their heavy tails would overflow
    return target


def direct_draws(prior, size, count, rng):
    """Positions, then ln b_turb², ln T and two ln N, of `count` clouds in `size` absorbers."""
    own, width = prior.systems[0], population.SCATTER_WIDTH
    excess = rng.standard_t([population.WIDTH_FREEDOM] * 2 + [1e9] * 2, (size, 1, 4)).clip(-30, 30)
    mean = prior.mean_centre[0, COLUMNS] + prior.mean_width[0, COLUMNS] * excess
    typical = own["ratio_scatter"] * rng.lognormal(0, population.TYPICAL_RATIO_WIDTH, (size, 1, 1))
    ratios = typical * rng.lognormal(0, width, (size, 1, 2))
    widths = prior.scatter[0, COLUMNS[:2]] * rng.lognormal(0, width, (size, 1, 2))
    heavy = np.sqrt(
        population.RATIO_FREEDOM / rng.chisquare(population.RATIO_FREEDOM, (size, count, 1))
    )
    deviation = ratios * heavy * rng.normal(size=(size, count, 2))
    deviation -= (deviation / ratios**2).sum(2, keepdims=True) / (ratios**-2).sum(2, keepdims=True)
    # The two halves of the sizes' density meet at zero.
    lower = stats.norm.pdf(0) / (stats.norm.pdf(0) + stats.t.pdf(0, 4))
    shape = (size, count, 1)
    sizes = np.where(
        rng.random(shape) < lower, -abs(rng.standard_t(4, shape)), abs(rng.normal(size=shape))
    )
    sizes *= own["size_scatter"] * rng.lognormal(0, width, (size, 1, 1))
    bins = slice(own["begin"], own["end"])
    chance = np.exp(prior.log_density[bins]) * prior.widths[bins]
    position = rng.choice(prior.edges[bins], shape, p=chance) + rng.random(shape) * prior.widths[0]
    traits = mean + np.concatenate(
        [widths * rng.normal(size=(size, count, 2)), sizes + deviation], 2
    )
    return np.concatenate([position, traits], axis=2)


def run(target, n_sweeps, n_moves=40):
    chain = chains.Chain(target, 0, n_moves, np.random.default_rng(1))
    chain.run(50, tune=True)
    chain.run(n_sweeps)
    return chain.samples[50:]


def assert_same_mean(from_chain, expected, what):
    error = from_chain.std() / convergence(from_chain[None]).effective_size ** 0.5
    assert error < 0.08 * from_chain.std(), what
    assert from_chain.mean() == pytest.approx(expected, abs=4 * error), what


@pytest.mark.parametrize(
    "chances", [chains.MOVE_CHANCES, (0.4, 0.6, 0.0, 0.0), (0.0, 0.0, 0.6, 0.4)], ids=str
)
def test_without_a_likelihood_the_chain_returns_its_prior(chances, monkeypatch):
    monkeypatch.setattr(chains, "MOVE_CHANCES", chances)
    target = two_ion_target(0.1)
    target.frame.data.weight[:] = 0
    own = target.prior.systems[0]
    own["most"], own["count_odds"] = 6, 0.5
    samples = run(target, 5000)

    counts = np.arange(1, 7)
    chance = stats.nbinom.pmf(counts, own["count_shape"], 1 - own["count_odds"])
    found = np.array([sample.rows.size for sample in samples])
    assert_same_mean(found, counts @ chance / chance.sum(), "count")

    direct = direct_draws(target.prior, 200_000, 1, np.random.default_rng(0))[:, 0]
    quantities = {
        "position": lambda x: x[:, 0],
        "b": lambda x: x[:, 1],
        "T": lambda x: x[:, 2],
        "column": lambda x: x[:, 3],
        "ratio": lambda x: x[:, 3] - x[:, 4],
    }
    rows = [sample.rows.numbers for sample in samples]
    rows = [
        np.column_stack([x[:, POSITION], np.log(x[:, 1:LOG_N]), LN10 * x[:, LOG_N:]]) for x in rows
    ]
    for name, quantity in quantities.items():
        for share in (0.16, 0.5, 0.84):
            level = np.quantile(quantity(direct), share)
            below = np.array([np.mean(quantity(x) < level) for x in rows])
            assert_same_mean(below, share, (name, share))


def test_without_a_likelihood_the_learnt_priors_return_theirs(monkeypatch):
    monkeypatch.setattr("linesmith.absorption.posterior.drifts.COMMON_SHARE", 1.0)
    blank, model = blank_dataset(["MgII 2796", "FeII 2382"], Z, 24, 6, 2), clouds(Z, PAIR, 0)
    problem = problem_of(observed(blank, model), Z, 10, interlopers=False).replace(start=model)
    target = Target(problem, [problem.start])
    target.frame.data.weight[:] = 0
    target.is_free[target.space.constants["alpha"]] = False  # its prior is improper
    shared = np.array([sample.shared for sample in run(target, 2500, n_moves=3)])

    # A level is its scale times a Gaussian, whose ln |z| has a mean of −0.635.
    level = np.log(abs(shared[:, target.roles == "level"] - 1) / TYPICAL_SIGMA["level"][0]) + 0.635
    assert_same_mean(level.mean(axis=1), 0, "scale")
    assert_same_mean(level.prod(axis=1), TYPICAL_WIDTH**2, "its variance")
    (own,) = target.drifts_by_ion
    drifts = shared[:, own] * target.layout.parameters["prior_precision"][own] ** 0.5
    assert_same_mean(drifts.mean(axis=1) ** 2, 1 / own.size + 1, "drifts")


def plain_log_likelihood(dataset, drawn):
    """Doppler profiles on a fine grid, blurred and binned with SciPy."""
    chi2 = 0
    for region, (ion, column) in zip(dataset.regions, (("MgII", 3), ("FeII", 4)), strict=True):
        atom = dataset.atoms.ions[ion]
        line = min(atom.transitions, key=lambda t: abs(t.wavelength * (1 + Z) - region.low))
        fine = C_KMS * np.log(1 + Z) + np.arange(-75, 75) / 3 + 1 / 6
        b = np.sqrt(np.exp(drawn[..., 1]) + THERMAL_B2 * np.exp(drawn[..., 2]) / atom.mass_amu)
        peak = CROSS_SECTION * line.strength * line.wavelength * np.exp(drawn[..., column]) / b
        peak = np.minimum(peak, 1e30)  # the prior's tails overflow single precision
        offset = (fine - drawn[..., :1]).astype(np.float32) / b[..., None].astype(np.float32)
        depth = np.einsum("ij,ijk->ik", peak.astype(np.float32), np.exp(-(offset**2)))
        blur = gaussian_filter1d(np.eye(150), 3 * 6 / 2.3548, mode="constant")
        flux = 1 - (1 - np.exp(-depth)) @ blur.reshape(150, 25, 6).mean(axis=2)
        chi2 = chi2 + (((region.flux - flux) / region.error) ** 2).sum(axis=1)
    return -chi2 / 2


def test_one_or_two_clouds_agree_with_brute_force():
    target, rng = two_ion_target(0.11, seed=3), np.random.default_rng(2)
    own = target.prior.systems[0]
    own["most"], own["column_slope"] = 2, 2.0  # steep enough to move the totals by half their error
    log_weights, totals = [], []
    for count in (1, 2):
        drawn = direct_draws(target.prior, 400_000, count, rng)
        log_count = stats.nbinom.logpmf(count, own["count_shape"], 1 - own["count_odds"])
        parts = [plain_log_likelihood(target.problem.dataset, x) for x in np.split(drawn, 40)]
        totals.append(np.log10(np.exp(drawn[..., 3:]).sum(axis=1)))
        detections = 10 ** (totals[-1] - target.detection_log_n[0, :2])
        log_weights.append(np.concatenate(parts) + log_count - 2 * np.log1p(detections).sum(axis=1))
    weights = np.exp(np.array(log_weights) - logsumexp(log_weights))
    assert 1 / (weights**2).sum() > 500
    mean = np.average(np.concatenate(totals), 0, weights.ravel())
    spread = np.average((np.concatenate(totals) - mean) ** 2, 0, weights.ravel()) ** 0.5

    samples = run(target, 4000)
    two = np.mean([sample.rows.size == 2 for sample in samples])
    assert 0.2 < weights[1].sum() < 0.9
    assert two == pytest.approx(weights[1].sum(), abs=0.04)
    found = np.log10([sample.totals[0, :2] for sample in samples])
    np.testing.assert_allclose((found.mean(axis=0) - mean) / spread, 0, atol=0.15)
    np.testing.assert_allclose(found.std(axis=0), spread, rtol=0.12)


@pytest.mark.parametrize("correlation", [0.0, 0.8])
def test_the_effective_size_of_an_autoregression(correlation):
    noise = np.random.default_rng(0).normal(size=(4, 5000))
    for step in range(1, 5000):
        noise[:, step] += correlation * noise[:, step - 1]
    r_hat, size = convergence(noise)
    assert r_hat < 1.01
    assert size == pytest.approx(noise.size * (1 - correlation) / (1 + correlation), rel=0.15)


def test_chains_that_disagree_are_found_out_and_widen_the_error():
    found = convergence(np.random.default_rng(0).normal(size=(4, 200)) + 3 * np.arange(4)[:, None])
    assert found.r_hat > 2
    assert found.effective_size < 8
    assert found.widening > 1.3
