"""Sizes the parts of the model by their evidence, so that nobody has to say how noisy or how rough a function is.

Each variance is multiplied by what its part explained over what it was expected to, after MacKay (1992). One such
update follows each few samples, so the sizes track the walk.
"""

import math

from gradswarm.engine.descents.regression.model import NARROWNESS
from gradswarm.engine.descents.regression.state import Fit
from gradswarm.engine.numerics.compiled import Record, compiled
from gradswarm.engine.numerics.vectors import dot, fill

INERTIA = 0.8  # in samples; a part that the samples say nothing about keeps its size
MOST_GROWTH = 0.15  # weights come from the values themselves, so a large growth would explain anything
LEAST_NOISE = 0.6  # of that which twins have shown; with few samples for its terms, a model could explain it all away
DISPUTE = 1.5  # the factor by which the model's noise may differ from that of twins, before more are evaluated
EASING = 0.7  # the factor by which a noise above that falls at each update
MOST_NOISE = 4.0  # and one above this many times that of twins falls at once
RESIZING = 2.5  # the power of the frame's size that the parts beyond the quadratic follow


@compiled
def _factor(found: float, expected: float) -> float:
    return math.sqrt(min(max((max(found, 0.0) + INERTIA) / (max(expected, 0.0) + INERTIA), 0.1), 30.0))


@compiled
def _unfactor(fit: Fit, n: int) -> None:
    for j in range(n):
        column = fit.unfactor[j]
        column[j] = 1.0 / fit.factor[j, j]
        for i in range(j + 1, n):
            column[i] = -dot(fit.factor[i, j:i], column[j:i]) / fit.factor[i, i]


@compiled
def _strain(fit: Fit, n: int, total: float) -> None:
    """The evidence's gradient in the frame's shape, from each pair's share in it, which `nearness` now holds."""
    pulled = fit.columns[0, :n]
    d = len(fit.z)
    for a in range(d):
        for i in range(n):
            pulled[i] = dot(fit.nearness[i, :n], fit.z[a])
        for b in range(a + 1):
            fit.strain[a, b] = fit.strain[b, a] = 3.0 * dot(pulled, fit.z[b]) / (3.0 * total / d + 2.0)


@compiled
def learn(fit: Fit, record: Record) -> None:
    kernel = fit.records[0]
    n = kernel["count"]
    weights = fit.weights[-1]
    unit = 1.0 / record["scale"]
    found = fit.columns[1, :5]  # by noise, growth, remainder, cubic and smooth
    expected = fit.columns[2, :5]
    fill(found, 0.0)
    fill(expected, 0.0)
    _unfactor(fit, n)
    for i in range(n):
        for j in range(i + 1):
            seen = weights[i] * unit * weights[j] * unit
            usual = dot(fit.unfactor[i, i:n], fit.unfactor[j, i:n])
            twice = 2.0 if j < i else 1.0
            bent = kernel["cubic"] * fit.products[i, j] * fit.products[i, j]
            found[3] += twice * seen * bent * fit.products[i, j]
            expected[3] += twice * usual * bent * fit.products[i, j]
            found[4] += twice * seen * kernel["smooth"] * fit.nearness[i, j]
            expected[4] += twice * usual * kernel["smooth"] * fit.nearness[i, j]
            if j == i:
                bent += fit.errors[2, i] / (fit.squares[i] + 1e-300)
                for part in range(3):
                    found[part] += seen * fit.errors[part, i]
                    expected[part] += usual * fit.errors[part, i]
            fit.nearness[i, j] = fit.nearness[j, i] = (seen - usual) * bent
    _strain(fit, n, abs(found[2] + expected[2] + found[3] + expected[3]))
    record["noise"] = max(record["noise"] * _factor(found[0], expected[0]), LEAST_NOISE * record["measured"])
    if record["twins"] > 1.5:  # it is then the model's other parts that must explain more
        eased = min(max(EASING * record["noise"], DISPUTE * record["measured"]), MOST_NOISE * record["measured"])
        record["noise"] = min(record["noise"], eased)
    record["growth"] *= _factor(found[1], expected[1])
    record["remainder"] *= _factor(found[2], expected[2])
    record["cubic"] *= _factor(found[3], expected[3])
    record["smooth"] *= _factor(found[4], expected[4])


@compiled
def rescale(record: Record, factor: float, level: float) -> None:
    """Follows a change in the frame's size. No part may vanish, for it could never grow back."""
    scale = record["scale"]
    record["remainder"] *= factor * factor * factor
    record["cubic"] *= factor**RESIZING
    record["smooth"] *= factor**RESIZING
    record["noise"] = max(record["noise"], 1e-15 * abs(level) + 1e-7 * scale)
    record["growth"] = min(max(record["growth"], 1e-7), MOST_GROWTH)
    least = 0.01 * (max(record["cubic"], record["remainder"]) + record["noise"]) + 1e-6 * scale
    record["remainder"] = min(max(record["remainder"], 0.1 * least), 100.0 * scale)
    record["cubic"] = min(max(record["cubic"], least), 100.0 * scale)
    record["smooth"] = min(max(record["smooth"], least), 1000.0 * scale)


@compiled
def misfit(record: Record) -> float:
    """How far the function is from a quadratic, at the edge of the trust region."""
    smooth = record["smooth"] * math.sqrt(2.5 * NARROWNESS**3)  # its part of the third order
    return math.hypot(record["remainder"], 0.55 * math.hypot(record["cubic"], smooth))


@compiled
def blur(record: Record) -> float:
    """The noise in the mean of a planned point's repeats."""
    return record["noise"] / math.sqrt(record["repeats"])


@compiled
def true_noise(record: Record) -> float:
    """The model's noise, less any ripples that it has taken for noise."""
    return min(record["noise"], 2.0 * record["measured"])
