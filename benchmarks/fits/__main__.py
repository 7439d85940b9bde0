"""Run as `python -m benchmarks.fits nist FOLDER`, or with another of the suites that `--help` lists."""

import argparse
import functools
import resource
import time
import warnings

import numpy as np

import gradswarm
from benchmarks.fits import (
    field_aside,
    field_blind,
    field_later,
    field_problems,
    lab_aside,
    lab_problems,
    many_problems,
    nist_problems,
    peers,
)
from benchmarks.fits.problem import Problem


def timed(function, *arguments, **options):
    started = time.process_time()
    return function(*arguments, **options), time.process_time() - started


def run_ours(problems, start=None):
    """The share that is right, the median seconds and evaluations, and the worst relative error of a standard error."""
    rows = []
    for seed, each in enumerate(problems):
        p0 = None if start is None else each.starts[start]
        found, seconds = timed(gradswarm.curve_fit, each.model, each.x, each.y, p0, rng=seed, full_output=True)
        right, error = each.is_solved_by(found[0]), 0.0
        if right and each.errors is not None:  # sorted, since like terms may come in any order
            error = np.abs(np.sort(np.sqrt(found[1].diagonal())) / np.sort(each.errors) - 1).max()
        rows.append((right, seconds, found[2]["nfev"], error))
    right, seconds, evaluations, errors = np.transpose(rows)
    return right.mean(), np.median(seconds), np.median(evaluations), errors.max()


def compare(suite, arguments):
    """`suite` maps each name to its draws, one for each seed."""
    rivals = {"restarts": peers.restart} if "restarts" in arguments.peers else {}
    rivals |= {
        name: functools.partial(peers.lmfit_attempt, name) for name in peers.LMFIT_METHODS if name in arguments.peers
    }
    print("problem | right | ms | evaluations | error of errors | default start", *(f"| {name} ms" for name in rivals))
    rows = []
    for name, problems in suite.items():
        ones = np.ones(len(problems[0].parameters))
        plain = np.mean([each.is_solved_by(peers.descend(each.model, each.x, each.y, ones)) for each in problems])
        theirs = [peers.seconds_to_be_right(attempt, problems, arguments.allowance) for attempt in rivals.values()]
        right, seconds, evaluations, error = run_ours(problems)
        rows.append((right, seconds, plain, *theirs))
        line = f"{name} | {right:.0%} | {1e3 * seconds:.1f} | {evaluations:.0f} | {error:.0e} | {plain:.0%}"
        print(line, *(f"| {1e3 * each:.1f}" for each in theirs), flush=True)
    right, seconds, plain, *theirs = np.transpose(rows)
    print(f"gradswarm: {right.mean():.1%} right, at worst {right.min():.0%}; median {1e3 * np.median(seconds):.1f} ms")
    print(f"curve_fit from its default start: {plain.mean():.1%} right")
    for name, times in zip(rivals, theirs, strict=True):
        ratios = (times / seconds)[np.isfinite(times)]
        print(
            f"{name}: ever right on {len(ratios)} of {len(times)}, median {1e3 * np.median(times):.1f} ms; where it is,"
            f" {np.exp(np.log(ratios).mean()):.1f}x our time (geometric mean), and faster on {(ratios < 1).sum()}"
        )


def nist(arguments):
    def suite(factor=1.0):
        names = arguments.only or nist_problems.MODELS
        return {name: [nist_problems.read_problem(arguments.folder, name, factor)] * arguments.seeds for name in names}

    if not arguments.variants:
        return compare(suite(), arguments)
    for label, factor, start in (("x 1e-9", 1e-9, None), ("x 1e12", 1e12, None), ("start 1", 1, 0), ("start 2", 1, 1)):
        right = {name: run_ours(problems, start)[0] for name, problems in suite(factor).items()}
        short = {name: f"{share:.0%}" for name, share in right.items() if share < 1}
        print(f"{label}: {np.mean(list(right.values())):.1%} right; below 100%: {short}", flush=True)


def lab(recipes, arguments):
    draws = {
        name: [lab_problems.draw(recipes[name], seed) for seed in range(arguments.seeds)]
        for name in arguments.only or recipes
    }
    compare(draws, arguments)


def field(recipes, arguments):
    """A success is false if SciPy, started from the truth, fits better. A failure is false if it does not."""
    print("problem | points | right | false successes | false failures | ms | SciPy from the truth, ms")
    rows = []
    for name in arguments.only or recipes:
        for seed in range(arguments.first, arguments.first + arguments.seeds):
            each = lab_problems.draw(recipes[name], seed)
            result, seconds = timed(gradswarm.fit, each.model, each.x, each.y, rng=seed)
            right = each.is_solved_by(result.popt)
            theirs = (
                timed(peers.descend, each.model, each.x, each.y, each.parameters)[1] if each.y.ndim == 1 else np.nan
            )
            rows.append((right, result.success and not right, right and not result.success, seconds, theirs))
        right, wrong, shy, seconds, theirs = np.transpose(rows[-arguments.seeds :])
        times = f"{1e3 * np.median(seconds):.0f} | {1e3 * np.median(theirs):.1f}"
        print(
            f"{name} | {each.y.size:,} | {right.mean():.0%} | {wrong.sum():.0f} | {shy.sum():.0f} | {times}", flush=True
        )
    right, wrong, shy, seconds, _ = np.transpose(rows)
    print(f"{right.sum():.0f} of {len(rows)} right, {wrong.sum():.0f} false successes, {shy.sum():.0f} false failures")
    print(f"median {1e3 * np.median(seconds):.0f} ms")


def many(arguments):
    """The loops are timed on a sample of the data sets, with as many restarts as 99% of those needed."""
    print(
        "data sets | right | seconds | loop, blind: restarts, seconds | loop, within the true ranges: restarts, seconds"
    )
    for name in arguments.only or many_problems.FAMILIES:
        model, x, ys, truths, noise = many_problems.simulate(name, arguments.sets)
        results, seconds = timed(gradswarm.fit_many, model, x, ys, rng=0)
        problems = [Problem(name, model, x, y, truth, 0.0) for y, truth in zip(ys, truths, strict=True)]
        bars = [
            each.residual_sum(peers.descend(model, x, each.y, each.parameters)) + 0.05 * noise**2 for each in problems
        ]
        problems = [each._replace(enough=bar) for each, bar in zip(problems, bars, strict=True)]
        right = np.mean([each.is_solved_by(found) for each, found in zip(problems, results.popt, strict=True)])
        low, high = np.transpose(many_problems.FAMILIES[name][2])

        def informed(each, rng, low=low, high=high):
            return peers.descend(each.model, each.x, each.y, rng.uniform(low, high))

        loops = [
            peers.restarts_needed(attempt, problems, 8 * arguments.allowance) for attempt in (peers.restart, informed)
        ]
        print(
            f"{name} | {right:.2%} | {seconds:.2f}",
            *(f"| {count:.0f}, {count * each * len(ys):.1f}" for count, each in loops),
        )


def million(arguments):
    def model(x, a1, c1, w1, a2, c2, w2, level, rate):
        return a1 * lab_problems.gaussian(x, c1, w1) + a2 * lab_problems.gaussian(x, c2, w2) + level * np.exp(-rate * x)

    x, truth = np.linspace(0, 10, 1_000_000), (1, 3, 0.2, 2, 7, 0.4, 3, 0.3)
    y = model(x, *truth) + np.random.default_rng(0).normal(0, 0.1, len(x))
    result, seconds = timed(gradswarm.fit, model, x, y, rng=0)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{result}\n{seconds:.1f} s, {gigabytes:.2f} GB for the whole process")
    print(f"curve_fit from the true parameters: {timed(peers.descend, model, x, y, truth)[1]:.1f} s")


def main():
    suites = {"nist": nist, "many": many, "million": million}
    suites |= {"lab": functools.partial(lab, lab_problems.DESIGN), "aside": functools.partial(lab, lab_aside.ASIDE)}
    suites["field"] = functools.partial(field, field_problems.FIELD)
    suites["field-aside"] = functools.partial(field, field_aside.FIELD_ASIDE)
    suites["field-later"] = functools.partial(field, field_later.FIELD_LATER)
    suites["field-blind"] = functools.partial(field, field_blind.FIELD_BLIND)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("folder", nargs="?", help="holds NIST's files, such as Misra1a.dat")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="the first seed, for the field suites")
    parser.add_argument("--sets", type=int, default=10_000, help="for many")
    parser.add_argument("--only", nargs="+", help="names of problems")
    parser.add_argument("--peers", nargs="*", default=["restarts"], choices=["restarts", *peers.LMFIT_METHODS])
    parser.add_argument("--allowance", type=float, default=1.0, help="seconds for each peer on each problem")
    parser.add_argument("--variants", action="store_true", help="NIST in other units and from its published starts")
    arguments = parser.parse_args()
    if arguments.suite == "nist" and arguments.folder is None:
        parser.error("nist needs the folder of its files")
    warnings.simplefilter("ignore")
    gradswarm.curve_fit(lambda x, a, b: a * np.exp(b * x), [1, 2, 3], [1, 2, 4.1])  # compiles, or loads what was
    suites[arguments.suite](arguments)


if __name__ == "__main__":
    main()
