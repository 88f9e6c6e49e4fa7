"""A catalogue of simulated Mg II doublets in whole SDSS spectra: time, memory and accuracy.

    python benchmarks/sdss_survey.py 10000 [--quick] [--workers N] [--bare] [--folder DIR]

With --bare, the table has only spectra and redshifts, and the lines are chosen from the data.
With --folder, the spectra are kept there for the next run.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from astropy.io import fits
from astropy.table import Table
from scipy.ndimage import gaussian_filter1d

C_KMS, FWHM_KMS, OVERSAMPLING = 299792.458, 150.0, 35
LOG_WAVELENGTH = np.arange(3.58, 3.965, 1e-4)
PIXEL_KMS = C_KMS * np.log(10) * 1e-4
DOUBLET = ((2796.354, 0.6155), (2803.532, 0.3058))


def write_absorber(folder, seed):
    """Clouds within about 100 km/s, at a signal-to-noise ratio of 5 to 30.

    Even seeds have one to six of b = 5–20 km/s, and odd ones up to twenty of 2–7 km/s.
    """
    rng = np.random.default_rng([seed, 7])
    most, b_range = (20, (2, 7)) if seed % 2 else (6, (5, 20))
    redshift, snr, count = rng.uniform(0.5, 1.4), 5 * 6 ** rng.random(), rng.integers(1, most + 1)
    centres, widths = rng.normal(0, 50, count), rng.uniform(*b_range, count)
    columns = 10 ** rng.normal(13.2, 0.5, count)
    first = int(LOG_WAVELENGTH.searchsorted(np.log10(2800 * (1 + redshift)))) - 30
    steps = (np.arange(60 * OVERSAMPLING) + 0.5) / OVERSAMPLING - 0.5
    fine = 10 ** (LOG_WAVELENGTH[first] + 1e-4 * steps)
    depths = []
    for rest, strength in DOUBLET:
        velocity = C_KMS * (fine / rest / (1 + redshift) - 1)
        shapes = np.exp(-(((velocity[:, None] - centres) / widths) ** 2))
        depths.append(shapes @ (1.4974e-15 * columns * strength * rest / widths))
    blurred = gaussian_filter1d(np.exp(-sum(depths)), FWHM_KMS / 2.3548 / PIXEL_KMS * OVERSAMPLING)
    continuum = 20 * (10**LOG_WAVELENGTH / 5000) ** -1.5
    flux = continuum.copy()
    flux[first : first + 60] *= blurred.reshape(60, -1).mean(axis=1)
    arrays = {"flux": rng.normal(flux, continuum / snr), "ivar": (snr / continuum) ** 2}
    table = Table({name: values.astype("f4") for name, values in arrays.items()})
    table["loglam"], table["and_mask"] = LOG_WAVELENGTH, np.zeros(flux.size, "i4")
    if not (path := folder / f"spec-{seed:06}.fits").exists():
        fits.HDUList([fits.PrimaryHDU(), fits.BinTableHDU(table, name="COADD")]).writeto(path)
    width_a = (1 - np.exp(-depths[0])) @ np.gradient(fine) / (1 + redshift)
    return path.name, round(redshift, 5), width_a, np.log10(columns.sum())


def coordinate(table, out, options):
    """Run in a fresh process, so that its time and memory are the survey's alone."""
    from linesmith.absorption import run_survey

    marks = []

    def mark(message):
        if message.startswith("Finished") and not marks:
            marks.append(time.process_time())

    start = time.perf_counter()
    run_survey(table, out, progress=mark, **options)
    own, children = (resource.getrusage(who) for who in (0, resource.RUSAGE_CHILDREN))
    figures = {"wall": time.perf_counter() - start, "own": time.process_time() - marks[0]}
    figures |= {"workers": children.ru_utime + children.ru_stime}
    print(
        json.dumps(figures | {"mb": own.ru_maxrss / 1024, "worker_mb": children.ru_maxrss / 1024})
    )


def report(label, figures, count):
    each = {key: 1e3 * figures[key] / count for key in ("wall", "own", "workers")}
    print(
        f"{label}: {each['wall']:.2f} ms an absorber. CPU: {each['workers']:.2f} ms in workers and "
        f"{each['own']:.2f} ms in the coordinator. Peak memory: {figures['mb']:.0f} MB, and "
        f"{figures['worker_mb']:.0f} MB in a worker."
    )


def report_accuracy(truth, found):
    print(f"Failed: {(found['status'] != 'done').sum()}")
    for name in ("ew_MgII_2796_a", "ew_MgII_2796_summed_a"):
        pull = np.ma.filled((found[name] - truth["width_a"]) / found[f"{name}_error"], np.nan)
        pull = abs(pull[np.isfinite(pull)])
        print(
            f"{name}: of {pull.size}, {np.mean(pull < 1):.0%} within 1σ "
            f"and {np.mean(pull > 3):.1%} past 3σ"
        )
    limit = np.ma.filled(found["log_n_MgII_limit"].astype(str), "")
    excess = np.ma.filled(found["log_n_MgII"] - truth["log_n"], np.nan)
    pull = (excess / np.ma.filled(found["log_n_MgII_error"].astype(float), np.nan))[
        ~np.isin(limit, LIMITS) & np.isfinite(excess)
    ]
    print(f"log N: {pull.size} values, {np.sum(abs(pull) < 1)} within 1σ", end="")
    for kind, sign in zip(LIMITS, (-1, 1), strict=True):
        own = excess[limit == kind]
        print(f"; {own.size} {kind} limits, {(sign * own < 0).sum()} wrong", end="")
    print()


LIMITS = ("lower", "upper")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--bare", action="store_true")
    parser.add_argument("--folder", type=Path)
    given = parser.parse_args()
    options = {"workers": given.workers, "fwhm_kms": FWHM_KMS, "quick": given.quick or None}
    if not given.bare:
        options |= {"transitions": ["MgII 2796", "MgII 2803"], "velocity_kms": [-380, 380]}
    with TemporaryDirectory() as scratch:
        (folder := given.folder or Path(scratch)).mkdir(parents=True, exist_ok=True)
        rows = [write_absorber(folder, seed) for seed in range(given.count)]
        truth = Table(rows=rows, names=("spectrum", "redshift", "width_a", "log_n"))
        truth.write(folder / "table.csv", overwrite=True)
        arguments = json.dumps([str(folder / "table.csv"), f"{scratch}/out", options])
        for label in ("First run", "Second run, with nothing to do"):
            command = [sys.executable, __file__, "--coordinate", arguments]
            run = subprocess.run(command, stdout=subprocess.PIPE, check=True)
            report(label, json.loads(run.stdout), given.count)
        size = sum(path.stat().st_size for path in Path(scratch, "out").rglob("*"))
        print(f"Written: {size / given.count / 1e3:.0f} kB an absorber")
        report_accuracy(truth, Table.read(f"{scratch}/out/survey.csv"))


if __name__ == "__main__":
    coordinate(*json.loads(sys.argv[2])) if sys.argv[1:2] == ["--coordinate"] else main()
