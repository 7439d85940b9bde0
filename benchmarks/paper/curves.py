"""The learning rate and the range as curves (Fig. 4-6 and 10)."""

import numpy as np

from benchmarks.paper import output
from benchmarks.paper.functions import cubic, griewank, sinc
from gradswarm.deng_fan import equations
from gradswarm.engine.searches.deng_fan.options import Options

DRAWS = 200  # of the probes at each point; the curves show the median


def alternative_rates(slope):
    """Eq. 6-8, of which the paper takes the last."""
    return {6: np.expm1(slope) / slope, 7: np.arctan(slope) / slope, 8: equations.learning_rate(slope)}


def draft_rate(slope, fluctuation):
    """Eq. 9, a step on the way to eq. 17."""
    return np.log1p(slope) / np.log(2 + fluctuation) / (slope + fluctuation)


def draft_ratio(slope, fluctuation):
    """Eq. 10."""
    return draft_rate(slope, fluctuation) / equations.learning_rate(slope)


def survey(function, x):
    """The loss, slope, Range and rate at each x. MaxLoss and MaxGrad are the largest over all of them."""
    loss, gradient = function(x[:, None])
    slope = np.abs(gradient[:, 0])
    radius = equations.search_range(loss, slope, loss.max(), slope.max())
    second = (function(x[:, None] + 1e-4)[1] - function(x[:, None] - 1e-4)[1])[:, 0] / 2e-4
    offsets = equations.probe_offsets(np.random.default_rng(0).random((DRAWS, 1, Options().N)), radius[:, None])
    var = np.median(equations.variance(function((x[:, None] + offsets)[..., None])[0]), axis=0)
    cur = equations.curvature(slope, second)
    return loss, slope, radius, equations.learning_rate(slope, cur, equations.adaptive_variance(var, radius))


def rates(folder):
    figure, [(choices, drafts, ratios)] = output.panels(1, 3)
    slope = np.linspace(1e-3, 6, 300)
    for equation, rate in alternative_rates(slope).items():
        choices.plot(slope, rate, label=f"eq. {equation}")
    choices.set(title="Fig. 4: three choices of rate", ylabel="Rate", ylim=(0, 3))
    for fluctuation in (0.25, 1, 4):
        (line,) = drafts.plot(slope, draft_rate(slope, fluctuation), label=f"fluctuation {fluctuation}")
        drafts.plot(slope, equations.learning_rate(slope, fluctuation), "--", color=line.get_color())
        ratios.plot(slope, draft_ratio(slope, fluctuation), label=f"fluctuation {fluctuation}")
    drafts.set(title="Fig. 5: eq. 9, and eq. 17 (dashed)", ylabel="Rate")
    ratios.set(title="Fig. 5: eq. 10", ylabel="Eq. 9 over eq. 8", ylim=(0, 1.3))
    for axes in (choices, drafts, ratios):
        axes.set_xlabel("|f′|")
        axes.legend()
    output.save(figure, folder, "rates")


def landscapes(folder):
    figure, axes = output.panels(2, 2)
    shown = [
        ("Fig. 6: Range on Griewank", griewank, (-25, 25), "Range"),
        ("Fig. 6: Range on the cubic", cubic, (-5, 20), "Range"),
        ("Fig. 10: the rate on 1 − Sa(x)", sinc, (-12, 12), "Rate"),
        ("Fig. 10: the rate on the cubic", cubic, (-5, 20), "Rate"),
    ]
    for panel, (title, function, ends, quantity) in zip(axes.flat, shown, strict=True):
        x = np.linspace(*ends, 1000)
        loss, _, radius, rate = survey(function, x)
        panel.plot(x, radius if quantity == "Range" else rate, color="tab:red")
        panel.set(title=title, xlabel="x", yscale="log" if function is cubic and quantity == "Rate" else "linear")
        panel.set_ylabel(quantity, color="tab:red")
        behind = panel.twinx()
        behind.fill_between(x, loss, color="gray", alpha=0.2, linewidth=0)
        behind.set_ylabel("f", color="gray")
    output.save(figure, folder, "range")

    rows = []
    for name, function, ends, points in [
        ("1 - Sa(x)", sinc, (-12, 12), [2, 0.01]),
        ("Cubic", cubic, (-5, 20), [12, 15.99]),
    ]:
        _, slope, radius, rate = survey(function, np.append(points, np.linspace(*ends, 1000)))
        rows += [[f"{name} at {x}", slope[i], radius[i], rate[i], rate[i] * slope[i]] for i, x in enumerate(points)]
    output.table(
        "On a slope, and 0.01 from the minimum (Fig. 6, 10)", ["Point", "Slope", "Range", "Rate", "Step"], rows
    )
