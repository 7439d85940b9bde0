"""The method against its baselines, its own variants and the default method (Fig. 9, 11, 13 and 14)."""

import numpy as np

from benchmarks.paper import output, runs
from benchmarks.paper.baselines import ITERATIONS, tune
from benchmarks.paper.functions import ACKLEY, CASES, CUBIC, GRIEWANK, GRIEWANK_2D, SINC, ackley
from gradswarm.deng_fan import equations
from gradswarm.engine.searches.deng_fan.options import Options

EXACT = 1e-6
FLOOR = 1e-12  # of the pictures
VARIANTS = {"deng-fan": {}, "with Var": {"variance": "Var"}, "with uniform candidates": {"candidates": "uniform"}}


def _count(traces, level):
    return f"{sum(trace.best[-1] < level for trace in traces)}/{len(traces)}"


def _variants(case, seeds):
    traces = {
        name: [runs.deng_fan(case, seed, **options) for seed in range(seeds)] for name, options in VARIANTS.items()
    }
    return traces | {"default": [runs.default(case, seed) for seed in range(seeds)]}


def outcomes(seeds):
    rows = []
    for case in CASES:
        for name, traces in _variants(case, seeds).items():
            ends = [
                (trace.evaluations_to(case.close), trace.evaluations[-1], max(trace.best[-1], 0)) for trace in traces
            ]
            near, stop, value = np.median(ends, axis=0)
            label = f"{case.name} ({case.close:g})" if name == "deng-fan" else ""
            rows.append(
                [label, name, _count(traces, case.close), _count(traces, EXACT), value, near.round(), stop.round()]
            )
    headings = ["Case (close)", "Method", "Close", "Below 1e-6", "Value", "Evaluations to close", "To the stop"]
    output.table("Where runs end, each by its own stop", headings, rows)


def _race(case, baselines, seeds, panels, title, **options):
    """Draws the median over seeds, and returns the rows of a table."""
    tuned = {name: tune(name, case, seeds) for name in baselines}
    fields = {"deng-fan": [runs.deng_fan(case, seed, ITERATIONS, **options) for seed in range(seeds)]}
    fields |= {name: baseline.traces for name, baseline in tuned.items()}
    fields["default"] = [runs.default(case, seed) for seed in range(seeds)]
    rows = []
    for name, traces in fields.items():
        style = {"label": name, "color": output.COLOURS[name], "linewidth": 1.3}
        counts = np.unique(np.geomspace(1, np.median([trace.evaluations[-1] for trace in traces]), 300).round())
        bests = [trace.best[np.searchsorted(trace.evaluations, counts, "right") - 1] for trace in traces]
        panels[1].loglog(counts, np.maximum(np.median(bests, axis=0), FLOOR), drawstyle="steps-post", **style)
        iterations = ""
        if name != "default":
            panels[0].semilogy(np.maximum(np.median([trace.loss for trace in traces], axis=0), FLOOR), **style)
            iterations = np.median([trace.iterations_to(case.close) for trace in traces]).round()
        rows.append(
            [
                case.name if name == "deng-fan" else "",
                f"{name}: {tuned[name].settings}" if name in tuned else name,
                f"{tuned[name].share:.1%}" if name in tuned else "",
                iterations,
                np.median([trace.evaluations_to(case.close) for trace in traces]).round(),
                max(np.median([trace.loss[-1] for trace in traces]), 0),
            ]
        )
    panels[0].set(title=title, xlabel="Iterations", ylabel="Current loss")
    panels[1].set(xlabel="Evaluations", ylabel="Best loss so far")
    panels[1].legend(fontsize="small", loc="lower left")
    return rows


def baselines(folder, seeds):
    headings = ["Case", "Method", "Settings that end close", "Iterations to close", "Evaluations to close", "Last loss"]
    figure, axes = output.panels(1, 2)
    rows = _race(CUBIC, ["GD", "NAG", "RMSProp"], seeds, axes[0], "Fig. 11: the cubic, swarm off", swarm=False)
    output.save(figure, folder, "cubic")
    printed = np.median(
        [runs.deng_fan(CUBIC, seed, ITERATIONS, swarm=False, variance="Var").loss for seed in range(seeds)], 0
    )
    output.table("The rate alone, with the swarm off (Fig. 11)", headings, rows)
    gain = 1 - printed[-1] / printed[0]
    print(f"\nWith Var in place of AdaVar, {ITERATIONS} steps lower the loss by {gain:.1e} of itself.")

    figure, axes = output.panels(2, 2)
    rows = []
    for case, panels in zip((GRIEWANK, ACKLEY), axes, strict=True):
        rows += _race(case, ["MSGD", "NAG", "RMSProp"], seeds, panels, f"Fig. 13: {case.name}")
    output.save(figure, folder, "global")
    output.table("Global search (Fig. 13)", headings, rows)
    for case in (GRIEWANK, ACKLEY):
        late = np.array([runs.deng_fan(case, seed, ITERATIONS).loss[ITERATIONS // 2 :] for seed in range(seeds)])
        low, high = np.percentile(np.maximum(late, 0), [5, 95])
        print(f"\n{case.name}: 90% of losses in the second half of the runs lie between {low:.2g} and {high:.2g}.")


def candidates(folder, seeds):
    figure, [(uniform, gaussian, successes)] = output.panels(1, 3)
    rng, index = np.random.default_rng(0), np.tile(np.arange(1, Options().N), 20)[:, None]
    radius = 2.0  # a usual Range on Ackley's slopes
    grid = np.linspace(-25, 40, 260)
    heights = ackley(np.stack(np.meshgrid(grid, grid), axis=-1))[0]
    for panel, name, offsets in [
        (uniform, "uniform (§4.1)", equations.probe_offsets(rng.random((len(index), 2)), radius)),
        (
            gaussian,
            "Gaussian (eq. 21)",
            rng.standard_normal((len(index), 2)) * equations.candidate_deviation(index, radius),
        ),
    ]:
        panel.contourf(grid, grid, heights, levels=6, cmap="Greys_r", alpha=0.4)
        dots = panel.scatter(*(9 + offsets).T, c=index, s=9, cmap="plasma")
        panel.set(
            title=f"Fig. 9: {name}", xlim=grid[[0, -1]], ylim=grid[[0, -1]], aspect="equal", xlabel="x", ylabel="y"
        )
    figure.colorbar(dots, label="Candidate")
    for shift, name, label in [(-0.2, "with uniform candidates", "uniform"), (0.2, "deng-fan", "Gaussian")]:
        shares = [np.mean([trace.best[-1] < case.close for trace in _variants(case, seeds)[name]]) for case in CASES]
        successes.barh(np.arange(len(CASES)) + shift, 100 * np.array(shares), 0.4, label=label)
    successes.set_yticks(range(len(CASES)), [case.name.replace(" from", "\nfrom") for case in CASES], fontsize="small")
    successes.set(xlabel="Runs that get close (%)", ylim=(len(CASES) - 0.5, -1.3))
    successes.legend(ncols=2, fontsize="small", loc="upper center", frameon=False)
    output.save(figure, folder, "candidates")


def _spread(costs):
    """The mean and standard deviation over the runs that got there."""
    reached = [cost for cost in costs if np.isfinite(cost)]
    return (np.mean(reached), np.std(reached)) if reached else (np.nan, np.nan)


def generalisation(folder, seeds):
    figure, [(left, right)] = output.panels(1, 2)
    cases, rows = (SINC, CUBIC, GRIEWANK_2D, ACKLEY), []
    for position, case in enumerate(cases):
        traces = _variants(case, seeds)
        row = [case.name]
        for panel, name, shift, cost in [
            (left, "deng-fan", 0, runs.Trace.iterations_to),
            (right, "deng-fan", -0.1, runs.Trace.evaluations_to),
            (right, "default", 0.1, runs.Trace.evaluations_to),
        ]:
            mean, deviation = _spread([cost(trace, case.close) for trace in traces[name]])
            label = name if position == 0 else None
            panel.errorbar(
                position + shift, mean, deviation, fmt="o", capsize=4, color=output.COLOURS[name], label=label
            )
            row.append(f"{mean:.1f} ± {deviation:.1f}" if panel is left else f"{mean:,.0f} ± {deviation:,.0f}")
        rows.append(row)
    for panel in (left, right):
        panel.set_xticks(range(len(cases)), ["1 − Sa(x)", "Cubic", "Griewank\n2-D", "Ackley\n2-D"])
    left.set(title="Fig. 14: cost to get close", ylabel="Generations")
    right.set(ylabel="Evaluations", yscale="log", ylim=(1, None))
    right.legend(fontsize="small")
    output.save(figure, folder, "iterations")
    headings = ["Case", "Generations", "Evaluations", "Evaluations, default method"]
    output.table("Cost to get close: mean and standard deviation over the runs that did (Fig. 14)", headings, rows)
