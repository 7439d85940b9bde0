"""Models behind a loose solver, against the same models solved tightly. Run as `python -m benchmarks.fits.loose`."""

import argparse
import functools
import time
import warnings

import numpy as np
from scipy import optimize
from scipy.integrate import odeint, solve_ivp

import gradswarm


def _solved(slope, t, start, tolerance, method="RK45"):
    return solve_ivp(slope, (0, t[-1]), start, method, t, rtol=tolerance, atol=1e-3 * tolerance).y


def growth(tolerance, t, rate, capacity):
    return _solved(lambda _, n: rate * n * (1 - n / capacity), t, [0.05], tolerance)[0]


def epidemic(tolerance, t, infection, recovery):
    def slope(_, y):
        return [-infection * y[0] * y[1], (infection * y[0] - recovery) * y[1]]

    return _solved(slope, t, [0.99, 0.01], tolerance)[1]


def enzyme(tolerance, t, vmax, km, offset):
    return _solved(lambda _, s: -vmax * s / (km + s), t, [10.0], tolerance, "RK23")[0] + offset


def chain(tolerance, t, first, second, gain):
    def slope(y, _):
        return [-first * y[0] ** 2, first * y[0] ** 2 - second * y[1]]

    return gain * odeint(slope, [1.0, 0.0], np.append(0, t), rtol=tolerance, atol=1e-3 * tolerance)[1:, 1]


def diode(tolerance, volts, resistance, thermal):
    def current(v):
        return optimize.bisect(
            lambda i: v - resistance * i - thermal * np.log1p(1e6 * i), 0, 5, xtol=1e-9, rtol=tolerance
        )

    return np.array([current(v) for v in volts])


def printed(tolerance, t, a, tau, c):
    """As when a program writes its results with few digits."""
    return np.round((a * np.exp(-t / tau) + c) / tolerance) * tolerance


def sampled(tolerance, t, a, tau):
    """As from a Monte Carlo simulation: another error at each call."""
    return a * np.exp(-t / tau) * (1 + tolerance * DRAWS.normal(size=len(t)))


DRAWS = np.random.default_rng(0)
# The model, x, the true parameters and the noise.
PROBLEMS = {
    growth: (np.linspace(0.5, 12, 20), (0.9, 3.0), 0.03),
    epidemic: (np.linspace(2, 60, 25), (0.45, 0.12), 0.004),
    enzyme: (np.linspace(0.5, 15, 20), (1.2, 2.5, 0.3), 0.05),
    chain: (np.linspace(0.3, 12, 20), (1.5, 0.4, 5.0), 0.02),
    diode: (np.linspace(0.5, 2, 8), (2.0, 0.04), 0.004),
    printed: (np.linspace(0, 8, 30), (2.0, 1.7, 0.5), 0.02),
    sampled: (np.linspace(0, 8, 30), (2.0, 1.7), 0.02),
}


def _compared(popt, pcov, tight):
    """How many standard errors from the tight fit, and the worst relative difference of a standard error."""
    errors = np.sqrt(tight[1].diagonal())
    return np.max(np.abs(popt - tight[0]) / errors), np.max(np.abs(np.sqrt(pcov.diagonal()) / errors - 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tolerance", type=float, default=1e-3, help="that of solve_ivp unless it is told otherwise")
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    gradswarm.fit(lambda x, a, b: a * np.exp(b * x), [1, 2, 3], [1, 2, 4.1])  # compiles, or loads what was
    print("| Model | Successes | Off by | Errors off by | Evaluations | Seconds | SciPy off by | Its errors off by |")
    print("|---|---|---|---|---|---|---|---|")
    for model, (x, truth, noise) in PROBLEMS.items():
        if arguments.only and model.__name__ not in arguments.only:
            continue
        exact, loose = (functools.partial(model, tolerance) for tolerance in (1e-12, arguments.tolerance))
        rows = []
        for seed in range(arguments.seeds):
            y = exact(x, *truth) + np.random.default_rng(seed).normal(0, noise, len(x))
            tight = optimize.curve_fit(exact, x, y, truth, epsfcn=1e-10)
            started = time.process_time()
            result = gradswarm.fit(loose, x, y, rng=seed)
            seconds = time.process_time() - started
            theirs = _compared(*optimize.curve_fit(loose, x, y, truth), tight)
            rows.append((result.success, result.nfev, seconds, *_compared(result.popt, result.pcov, tight), *theirs))
        successes, evaluations, seconds = np.sum(rows, axis=0)[:3] / [1, len(rows), len(rows)]
        worst = np.max(rows, axis=0)[3:]
        print(
            f"| {model.__name__} | {successes:.0f} of {len(rows)} | {worst[0]:.2f} | {worst[1]:.0%} "
            f"| {evaluations:,.0f} | {seconds:.1f} | {worst[2]:.2f} | {worst[3]:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
