"""Seeded spectra of overlapping peaks. Run as `python -m benchmarks.fits.spectra --suite aside`."""

import argparse
import time
import warnings
from typing import NamedTuple

import lmfit
import numpy as np
from scipy import optimize, signal

import gradswarm
from gradswarm import models

# The search was developed on the first. The second is only for checking a finished change.
SUITES = {
    "design": (0, ("gaussian", "lorentzian", "pseudo_voigt")),
    "aside": (2 * 10**6, ("gaussian", "lorentzian", "pseudo_voigt", "voigt", "pearson7", "emg")),
}
EXTRAS = {"pseudo_voigt": (0.1, 0.9), "voigt": (0.1, 0.9), "pearson7": (1.0, 4.0), "emg": (0.2, 1.0)}
LMFIT_STEPS = 100  # along a flat valley it would take minutes
SAME = 0.1  # in chi-square, far less than any test could tell


class Spectrum(NamedTuple):
    shape: str
    count: int
    degree: int
    x: np.ndarray
    y: np.ndarray
    sigma: float
    truth: np.ndarray

    @property
    def model(self):
        return models.peaks(self.count, self.shape, self.degree)

    def chi_square(self, point):
        return np.sum((self.model(self.x, *point) - self.y) ** 2) / self.sigma**2

    def table(self, point):
        """A row for each peak."""
        return np.reshape(point[: -self.degree - 1], (self.count, -1))


def draw(seed, shapes):
    """Neighbours are mostly 0.6 to 2 mean widths apart. Widths span a factor of 3, and heights of 10."""
    rng = np.random.default_rng(seed)
    count = 2 + seed % 14
    shape = shapes[rng.integers(len(shapes))]
    widths = 3.0 ** rng.random(count)
    gaps = np.where(rng.random(count - 1) < 0.75, rng.uniform(0.6, 2, count - 1), rng.uniform(2, 6, count - 1))
    centers = np.append(0, np.cumsum(gaps * (widths[1:] + widths[:-1]) / 2))
    low = -rng.uniform(2, 6) * widths[0]
    high = centers[-1] + rng.uniform(2, 6) * widths[-1]
    x = np.linspace(low, high, int((high - low) * rng.uniform(5, 20)))
    if rng.random() < 0.2:
        x = np.sort(rng.uniform(low, high, len(x)))
    across, up = 10.0 ** rng.uniform(-4, 4, 2)  # the units
    origin = rng.uniform(-1, 5) * (high - low)
    x = (x + origin) * across
    heights = up * 10.0 ** rng.random(count)
    extras = [rng.uniform(*EXTRAS[shape], count)] if shape in EXTRAS else []
    degree = int(rng.integers(3))
    baseline = np.polynomial.Polynomial(up * rng.uniform(-1, 1, degree + 1), x[[0, -1]]).convert().coef
    truth = np.append(np.column_stack([heights, (centers + origin) * across, widths * across, *extras]), baseline)
    sigma = up / 10.0 ** rng.uniform(0.7, 2.3)
    y = models.peaks(count, shape, degree)(x, *truth) + rng.normal(0, sigma, len(x))
    return Spectrum(shape, count, degree, x, y, sigma, truth)


def ranges_of(spectrum):
    """Those that `peaks` keeps to, so that every method solves the same problem."""
    x = spectrum.x
    ranges = np.array(spectrum.model.ranges)
    for side, values in enumerate([(0, x[0], np.quantile(np.diff(x), 0.1)), (np.inf, x[-1], np.ptp(x))]):
        spectrum.table(ranges[:, side])[:, :3] = values
    return ranges


def lmfit_from_truth(spectrum):
    model = spectrum.model
    parameters = lmfit.Parameters()
    for name, value, (low, high) in zip(model.names, spectrum.truth, ranges_of(spectrum), strict=True):
        parameters.add(name, value, min=low, max=high)

    def residuals(values):
        return (model(spectrum.x, **values.valuesdict()) - spectrum.y) / spectrum.sigma

    found = lmfit.minimize(residuals, parameters, max_nfev=LMFIT_STEPS * (len(parameters) + 1))
    return np.array(list(found.params.valuesdict().values()))


def prominent_peaks(spectrum, least):
    """Indices, prominences and widths of the maxima that stand `least` errors above the smoothed data's noise."""
    window = 7
    smooth = signal.savgol_filter(spectrum.y, window, 2)
    error = spectrum.sigma * np.linalg.norm(signal.savgol_coeffs(window, 2))
    places, found = signal.find_peaks(smooth, prominence=least * error, width=0)
    return places, found["prominences"], found["widths"]


def find_peaks_and_curve_fit(spectrum):
    """It is told the count, and starts from as many of the most prominent maxima."""
    x = spectrum.x
    places, prominences, widths = prominent_peaks(spectrum, 0)
    best = np.resize(np.argsort(-prominences), spectrum.count)
    start = np.zeros(len(spectrum.truth))
    table = spectrum.table(start)
    table[:, :3] = np.column_stack([prominences[best], x[places[best]], widths[best] * np.ptp(x) / len(x)])
    table[:, 3:] = np.mean(EXTRAS.get(spectrum.shape, 0))
    start[-spectrum.degree - 1] = np.quantile(spectrum.y, 0.1)
    lower, upper = ranges_of(spectrum).T
    options = {"bounds": (lower, upper), "x_scale": "jac", "max_nfev": 100}
    try:
        return optimize.curve_fit(spectrum.model, x, spectrum.y, start.clip(lower, upper), **options)[0]
    except RuntimeError:
        return start


def significance(spectrum):
    """The least of the true heights, in its own standard errors."""
    model = spectrum.model
    steps = 1e-6 * np.abs(spectrum.truth)
    spectrum.table(steps)[:, 1] = spectrum.table(steps)[:, 2]
    columns = np.array(
        [
            model(spectrum.x, *spectrum.truth + step) - model(spectrum.x, *spectrum.truth - step)
            for step in np.diag(steps)
        ]
    )
    norms = np.linalg.norm(columns, axis=1)
    errors = np.linalg.norm(np.linalg.pinv(columns / norms[:, None]), axis=0) * 2 * steps / norms * spectrum.sigma
    return (spectrum.table(spectrum.truth) / spectrum.table(errors))[:, 0].min()


def timed(function, *arguments, **options):
    started = time.process_time()
    return function(*arguments, **options), time.process_time() - started


def measure(spectrum, seed):
    reference, lmfit_seconds = timed(lmfit_from_truth, spectrum)
    bar = spectrum.chi_square(reference) + SAME
    told, told_seconds = timed(gradswarm.fit, spectrum.model, spectrum.x, spectrum.y, rng=seed)
    blind = models.peaks(None, spectrum.shape, spectrum.degree)
    counted, counted_seconds = timed(gradswarm.fit, blind, spectrum.x, spectrum.y, rng=seed)
    peer, peer_seconds = timed(find_peaks_and_curve_fit, spectrum)
    good = spectrum.chi_square(told.popt) <= bar
    return {
        "count": spectrum.count,
        "good": good,
        "success": told.success,
        "false success": told.success and not good,
        "peer good": spectrum.chi_square(peer) <= bar,
        "above noise": spectrum.table(spectrum.truth)[:, 0].min() >= 10 * spectrum.sigma,
        "above error": significance(spectrum) >= 10,
        "counted": len(counted.names) == len(told.names),
        "peer counted": len(prominent_peaks(spectrum, 7)[0]) == spectrum.count,
        "seconds": told_seconds,
        "counting seconds": counted_seconds,
        "lmfit seconds": lmfit_seconds,
        "peer seconds": peer_seconds,
    }


def report(label, rows):
    column = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    print(f"{label} ({len(rows)} spectra)")
    print(
        "  "
        + ", ".join(f"{name} {column[name].mean():.1%}" for name in ("good", "success", "false success", "peer good"))
    )
    for among in ("above noise", "above error"):
        ours, theirs = (column[name][column[among]].mean() for name in ("counted", "peer counted"))
        print(f"  right count, all heights 10 times {among} ({column[among].sum()}): {ours:.1%}, peer {theirs:.1%}")
    print("  median " + ", ".join(f"{name} {np.median(column[name]):.3f}" for name in column if "seconds" in name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=SUITES, default="design")
    parser.add_argument("--spectra", type=int, default=168)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    first, shapes = SUITES[arguments.suite]
    gradswarm.fit(models.peaks(), *draw(0, shapes)[3:5])  # compiles
    rows = [measure(draw(seed, shapes), seed) for seed in range(first, first + arguments.spectra)]
    for low, high in ((2, 5), (6, 10), (11, 15), (2, 15)):
        report(f"{low} to {high} peaks", [row for row in rows if low <= row["count"] <= high])


if __name__ == "__main__":
    main()
