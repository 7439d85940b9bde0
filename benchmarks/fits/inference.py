"""Intervals and groups. Run as `python -m benchmarks.fits.inference coverage`, or `profiles` or `groups`."""

import argparse
import time
import warnings

import numpy as np
from scipy import optimize, sparse, stats

import gradswarm


def decay(t, a, tau, c):
    return a * np.exp(-t / tau) + c


def rise(t, a, k):
    return a * (1 - np.exp(-k * t))


def peak(x, height, centre, width, base):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + base


def dose(c, bottom, top, ec50, hill):
    return bottom + (top - bottom) / (1 + (ec50 / c) ** hill)


def two_decays(t, a, fast, b, slow, c):
    return a * np.exp(-t / fast) + b * np.exp(-t / slow) + c


def doublet(x, h1, c1, w1, h2, c2, w2, base, slope):
    return peak(x, h1, c1, w1, base) + peak(x, h2, c2, w2, slope * x)


def impedance(f, series, transfer, capacitance):
    return series + transfer / (1 + 2j * np.pi * f * transfer * capacitance)


def timed(function, *arguments, repeats=1, **options):
    """The result, and the least processor time of some calls."""
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        result = function(*arguments, **options)
        seconds.append(time.process_time() - started)
    return result, min(seconds)


T = np.linspace(0.1, 12, 40)
DOSES = np.geomspace(1e-9, 1e-5, 9)
# The model, x, the true parameters, and the error of y or None for counts.
APART = {
    "Gaussian: rise, 6 points": (rise, np.array([1, 2, 3, 4, 5, 7.0]), (19, 0.5), 1.5),
    "Gaussian: decay": (decay, T, (5, 2, 1), 0.3),
    "Gaussian: dose-response, 9 points": (dose, DOSES, (5, 100, 1e-7, 1.2), 5.0),
    "Gaussian: two decays": (two_decays, np.geomspace(0.02, 30, 60), (3, 0.5, 2, 4, 1), 0.05),
    "Complex: impedance": (impedance, np.geomspace(0.1, 1e5, 20), (20, 250, 4e-6), 5.0),
    "Poisson: decay, background 1": (decay, T, (30, 2, 1), None),
    "Poisson: peak, background 0.3": (peak, T, (8, 6, 0.8, 0.3), None),
}


def simulate(model, x, truth, sigma, rng, shape=()):
    means = np.broadcast_to(model(x, *truth), (*shape, np.shape(x)[-1]))
    if sigma is None:
        return rng.poisson(means)
    noise = rng.normal(0, sigma, (2, *means.shape))
    return means + (noise[0] + 1j * noise[1] if np.iscomplexobj(means) else noise[0])


def likelihood_for(sigma):
    return "poisson" if sigma is None else "gaussian"


def _row(name, covered, by_errors):
    """Both are (parameters, trials)."""
    shares = np.mean(covered, axis=1)
    spans = [f"{each.min():.1%} to {each.max():.1%}" for each in (shares, np.mean(by_errors, axis=1))]
    print(f"| {name} | {np.shape(covered)[1]:,} | {spans[0]} | {spans[1]} |", flush=True)


def coverage(arguments):
    """Every trial counts, whether or not its fit is a success."""
    print("| Data | Trials | Profile intervals | Within 1.96 errors |\n|---|---|---|---|")
    rng = np.random.default_rng(arguments.seed)
    cases = {name: (*case, {"likelihood": likelihood_for(case[3])}) for name, case in APART.items()}
    cases["Errors in x: decay"] = (decay, T, (5, 2, 1), 0.1, {"sigma": 0.1, "x_sigma": 0.1})
    for name, (model, x, truth, sigma, options) in cases.items():
        count = arguments.trials // (4 if "x_sigma" in options else 1)
        true_x = x + rng.normal(0, options["x_sigma"], (count, len(x))) if "x_sigma" in options else x
        ys = simulate(model, true_x, truth, sigma, rng, (count,))
        results = gradswarm.fit_many(model, x, ys, rng=rng, **options)
        found = results.intervals()
        truths = dict(zip(results.names, truth, strict=True))
        covered = [(found[key][0] <= value) & (value <= found[key][1]) for key, value in truths.items()]
        _row(
            name,
            covered,
            [abs(results.params[key] - value) <= 1.96 * results.errors[key] for key, value in truths.items()],
        )
    for name, count, size, sigma in [("Gaussian", 4, 8, 0.3), ("Gaussian", 40, 6, 0.3), ("Poisson", 6, 20, None)]:
        rows = [_shared_trial(count, size, sigma, rng) for _ in range(arguments.trials // 4)]
        _row(f"{name}: shared lifetime, {count} groups of {size}", *np.transpose(rows, (1, 2, 0)))


def _shared_trial(count, size, sigma, rng):
    """For the shared parameter, and for the first group's amplitude."""
    t = T[:: len(T) // size][:size]
    heights = rng.uniform(3, 9, (count, 1)) * (5 if sigma is None else 1)
    ys = simulate(decay, t, (heights, 2.5, 1), sigma, rng, (count,))
    options = {"groups": np.repeat(np.arange(count), size), "shared": ["tau"], "likelihood": likelihood_for(sigma)}
    first = gradswarm.fit(decay, t, ys, rng=rng, **options).groups[0]
    truths = {"tau": 2.5, "a": heights[0, 0]}
    found = first.intervals(names=list(truths))
    covered = [found[key][0] <= value <= found[key][1] for key, value in truths.items()]
    return covered, [abs(first.params[key] - value) <= 1.96 * first.errors[key] for key, value in truths.items()]


def lmfit_intervals(model, x, y, result):
    """Returns a function that makes them from a finished fit, as each peer does."""
    import lmfit

    parameters = lmfit.create_params(**result.params)
    minimizer = lmfit.Minimizer(lambda p: (model(x, *p.valuesdict().values()) - y).view(float), parameters)
    found = minimizer.minimize()

    def intervals():
        limits = lmfit.conf_interval(minimizer, found, sigmas=[0.95])
        return [(limits[name][0][1], limits[name][-1][1]) for name in result.names]

    return intervals


def iminuit_intervals(model, x, y, result):
    """Its cost is scaled so that MINOS has the same threshold."""
    import iminuit

    if result.likelihood == "poisson":
        scale = stats.chi2.ppf(0.95, 1)

        def cost(p):
            means = model(x, *p)
            return 2 * np.sum(means - y * np.log(np.maximum(means, 1e-300))) / scale
    else:
        scale = result.reduced_chi_square * stats.f.ppf(0.95, 1, result.dof)

        def cost(p):
            residuals = (model(x, *p) - y).view(float)
            return residuals @ residuals / scale

    minuit = iminuit.Minuit(cost, result.popt)
    minuit.migrad()

    def intervals():
        minuit.minos()
        return [minuit.values[i] + np.array([each.lower, each.upper]) for i, each in enumerate(minuit.merrors.values())]

    return intervals


def profiles(arguments):
    """The difference is the largest in any limit, as a share of that interval's width."""
    print("| Data | Parameters | gradswarm (ms) | lmfit (ms) | Difference | iminuit (ms) | Difference |")
    print("|---|---|---|---|---|---|---|")
    cases = APART | {
        "Gaussian: doublet": (doublet, np.linspace(0, 12, 200), (5, 4, 0.7, 3, 6.5, 1, 1, 0.1), 0.2),
        "Gaussian: doublet, 20,000 points": (doublet, np.linspace(0, 12, 20_000), (5, 4, 0.7, 3, 6.5, 1, 1, 0.1), 1.0),
    }
    ratios = {lmfit_intervals: [], iminuit_intervals: []}
    for name, (model, x, truth, sigma) in cases.items():
        y = simulate(model, x, truth, sigma, np.random.default_rng(arguments.seed))
        result = gradswarm.fit(model, x, y, likelihood=likelihood_for(sigma), rng=0)
        found, ours = timed(result.intervals, repeats=5)
        limits = np.array(list(found.values()))
        cells = [name, len(truth), f"{1e3 * ours:.1f}"]
        for peer, listed in ratios.items():
            if sigma is None and peer is lmfit_intervals:  # it has only the F test
                cells += ["", ""]
                continue
            theirs, seconds = timed(peer(model, x, y, result), repeats=5 if len(x) < 1000 else 1)
            listed.append(ours / seconds)
            cells += [f"{1e3 * seconds:.1f}", f"{np.max(np.abs(theirs - limits) / np.diff(limits)):.2%}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    for peer, listed in ratios.items():
        print(f"{peer.__name__}: we take {stats.gmean(listed):.2f} of its time, and at worst {max(listed):.2f}")


def _sparse_fit(model, x, y, groups, truths, shared):
    """SciPy from the true parameters, told which derivatives are zero. Returns the sum of squares."""
    own = np.flatnonzero(~shared)
    places = np.tile(np.cumsum(shared) - 1, (len(truths), 1))
    places[:, own] = shared.sum() + np.arange(len(truths) * len(own)).reshape(len(truths), -1)
    start = np.zeros(places.max() + 1)
    start[places] = truths
    rows = np.repeat(np.arange(len(y)), len(shared))
    pattern = sparse.coo_array((np.ones(len(rows)), (rows, places[groups].ravel())))
    found = optimize.least_squares(
        lambda p: model(x, *(p * start)[places[groups]].T) - y, np.ones(len(start)), jac_sparsity=pattern, x_scale="jac"
    )
    return 2 * found.cost


def groups(arguments):
    """Each group has its own x, and from 8 to 16 samples."""
    print("| Model | Groups | gradswarm (s) | Evaluations | SciPy from the truth (s) | Our chi-square less SciPy's |")
    print("|---|---|---|---|---|---|")
    cases = {
        "Decay, shared lifetime": (decay, ["tau"], [(1, 9), (2.5, 2.5), (1, 3)], 0.05),
        "Dose-response, own EC50": (dose, ["bottom", "top", "hill"], [(5, 5), (100, 100), (1e-8, 1e-6), (1.2, 1.2)], 3),
        "Peak, shared width": (peak, ["width"], [(3, 9), (4, 8), (1.5, 1.5), (1, 2)], 0.1),
    }
    for name, (model, shared, ranges, sigma) in cases.items():
        for count in arguments.groups:
            rng = np.random.default_rng(arguments.seed)
            truths = np.exp(rng.uniform(*np.log(ranges).T, (count, len(ranges))))
            sizes = rng.integers(8, 17, count)
            labels = np.repeat(np.arange(count), sizes)
            along = np.concatenate([(np.arange(size) + rng.random(size)) / size for size in sizes])
            x = 1e-9 * 1e4**along if model is dose else 12 * along
            y = simulate(model, x, truths[labels].T, sigma, rng)
            result, ours = timed(gradswarm.fit, model, x, y, groups=labels, shared=shared, rng=0)
            best, theirs = timed(_sparse_fit, model, x, y, labels, truths, np.isin(list(result.params), shared))
            excess = f"{(result.chi_square - best) / sigma**2:.2f}{'' if result.success else ', no success'}"
            print(f"| {name} | {count:,} | {ours:.2f} | {result.nfev:,} | {theirs:.2f} | {excess} |", flush=True)


def main():
    suites = {each.__name__: each for each in (coverage, profiles, groups)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--trials", type=int, default=4000, help="for coverage; the slow rows get a quarter")
    parser.add_argument("--groups", type=int, nargs="+", default=[10, 100, 1000, 10_000])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    gradswarm.fit(rise, [1, 2, 3], [1, 1.8, 2.1]).intervals()  # compiles, or loads what was
    suites[arguments.suite](arguments)


if __name__ == "__main__":
    main()
