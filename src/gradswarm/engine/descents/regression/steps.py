"""Finds the model's lowest point in the trust region, within the bounds and the model's constraints."""

import math

from gradswarm.engine.descents.regression.model import predict
from gradswarm.engine.descents.regression.plans import confine
from gradswarm.engine.descents.regression.state import Fit, Walk
from gradswarm.engine.numerics.compiled import Floats, Record, Records, compiled, entry
from gradswarm.engine.numerics.matrices import combine, times
from gradswarm.engine.numerics.quadratic import solve
from gradswarm.engine.numerics.vectors import add, copy, dot, fill, multiply
from gradswarm.engine.protocol.ledger import violation
from gradswarm.engine.protocol.space import Space

PASSES = 3  # each solves the quadratic again with the model's slopes from where the last one ended
BISECTIONS = 10  # of the logarithm of the shift that keeps a step within the region
MOST_PENALTY = 1e3  # for a unit of distance to a constraint, over the objective's whole change


@compiled
def merit(walk: Walk, account: Record, outputs: Floats) -> float:
    total = outputs[0]
    for k in range(1, len(outputs)):
        total += walk.penalties[k] * violation(account, k, outputs[k])
    return total if total == total else math.inf


@compiled
def _pose(fit: Fit, z: Floats) -> None:
    """Linearises the constraints at z, where they were last predicted. A residual is a distance in z."""
    programme = fit.programme
    for k in range(1, len(fit.values)):
        unit = 1.0 / fit.norms[k] if fit.norms[k] > 1e-290 else 0.0
        times(programme.normals[k], fit.inverse, fit.slopes[k])
        multiply(programme.normals[k], unit)
        programme.constants[k] = (fit.values[k] - dot(fit.slopes[k], z)) * unit
        programme.rounding[k] = 1e-13


@compiled
def _solve(fit: Fit, walk: Walk, space: Space, equalities: int, shift: float, cap: float, z: Floats) -> float:
    """The step for a curvature raised by `shift`. Returns its length before any integer is rounded.

    The slope along each eigenvector is in the first of the fit's vectors.
    """
    programme = fit.programme
    step = programme.step
    fill(step, 0.0)
    fill(programme.multipliers, 0.0)
    for row in range(len(programme.is_active)):
        programme.is_active[row] = False
    for a in range(len(step)):
        softness = 1.0 / (fit.bends[a] + shift)
        copy(programme.basis[a], fit.directions[a])
        multiply(programme.basis[a], math.sqrt(softness))
        add(step, -softness * fit.vectors[0, a], fit.directions[a])
        programme.lower[a] = walk.lower[a] - walk.centre[a]
        programme.upper[a] = walk.upper[a] - walk.centre[a]
    solve(programme, equalities, cap, 1e-12)
    combine(z, step, fit.inverse)
    length = math.sqrt(dot(z, z))
    for i in range(len(step)):
        if space.integer[i] and length <= 1.0 and not programme.is_active[len(fit.values) + i]:
            programme.lower[i] = programme.upper[i] = math.floor(step[i] * space.scale[i] + 0.5) / space.scale[i]
            solve(programme, equalities, cap, 1e-12)
    combine(z, step, fit.inverse)
    return length


@compiled
def _within_region(fit: Fit, walk: Walk, space: Space, equalities: int, radius: float, z: Floats) -> bool:
    """Writes the step into z. Returns whether the objective shaped it, and not the constraints alone."""
    lowest = 0.0
    for a in range(len(z)):
        lowest = min(lowest, fit.bends[a])
    steepness = math.sqrt(dot(fit.vectors[0], fit.vectors[0]))
    size = steepness + math.sqrt(dot(fit.bends, fit.bends)) + 1e-6 * walk.records[0]["scale"]
    cap = MOST_PENALTY * size
    low = 1e-10 * size
    high = (steepness + cap * (len(fit.values) - 1) + low) / radius
    if _solve(fit, walk, space, equalities, low - lowest, cap, z) <= radius:
        high = low
    else:
        for _ in range(BISECTIONS):
            middle = math.sqrt(low) * math.sqrt(high)
            if _solve(fit, walk, space, equalities, middle - lowest, cap, z) <= radius:
                high = middle
            else:
                low = middle
        _solve(fit, walk, space, equalities, high - lowest, cap, z)
    ordinary = high * radius <= 2.0 * size
    for k in range(1, len(fit.values)):
        ordinary &= abs(fit.programme.multipliers[k]) < cap
    return ordinary


@compiled
def _place(fit: Fit, walk: Walk, space: Space) -> None:
    """Writes where the programme's step ends, exactly on any bound that it meets."""
    point = fit.end
    programme = fit.programme
    for i in range(len(point)):
        point[i] = walk.centre[i] + programme.step[i]
        pressure = programme.multipliers[len(fit.values) + i]
        if pressure and not space.integer[i]:
            point[i] = walk.upper[i] if pressure > 0.0 else walk.lower[i]
    confine(walk, space, point)


@compiled
def _weigh(fit: Fit, walk: Walk, ordinary: bool) -> None:
    """Sets the merit function's penalties, and the multipliers that the next model is to use."""
    floor = 0.1 * (fit.norms[0] + walk.records[0]["scale"])
    for k in range(1, len(fit.values)):
        unit = 1.0 / fit.norms[k] if fit.norms[k] > 1e-290 else 0.0
        walk.penalties[k] = max(1.5 * abs(fit.programme.multipliers[k]), floor) * unit
        if ordinary:
            walk.multipliers[k] = fit.programme.multipliers[k] * unit


@entry
def find_step(fit: Fit, walk: Walk, space: Space, accounts: Records) -> None:
    """Writes the step's end into `fit.end` and `fit.step`, and the merit and its expected gain into the walk's record.

    The outputs at the centre are left in `fit.centred`.
    """
    record = walk.records[0]
    account = accounts[0]
    z = fit.vectors[1]
    radius = 1.0
    fill(fit.step, 0.0)
    copy(fit.end, walk.centre)
    record["gain"] = 0.0
    for attempt in range(PASSES):
        predict(fit, walk, fit.step)
        _pose(fit, fit.step)
        # The objective's slope, were the quadratic to agree with the model at the best step so far.
        for a in range(len(z)):
            fit.vectors[0, a] = dot(fit.turn[a], fit.slopes[0]) - fit.bends[a] * dot(fit.turn[a], fit.step)
        ordinary = _within_region(fit, walk, space, account["equalities"], radius, z)
        if attempt == 0:
            copy(fit.centred, fit.values)
            _weigh(fit, walk, ordinary)
            record["merit"] = merit(walk, account, fit.centred)
        predict(fit, walk, z)
        gain = record["merit"] - merit(walk, account, fit.values)
        if gain > record["gain"]:
            record["gain"] = gain
            copy(fit.step, z)
            _place(fit, walk, space)
        elif record["gain"] > 0.0:
            return
        else:
            radius = 0.4 * min(math.sqrt(dot(z, z)), radius) + 1e-12


@entry
def find_mend(fit: Fit, walk: Walk, space: Space, accounts: Records) -> None:
    """The least move that would bring constraints that have the values `fit.centred` back to their edges.

    The first of the fit's values is left with the objective there.
    """
    fill(fit.step, 0.0)
    predict(fit, walk, fit.step)
    objective = fit.values[0]
    copy(fit.values, fit.centred)
    _pose(fit, fit.step)
    fill(fit.vectors[0], 0.0)
    fill(fit.bends, 0.0)
    _solve(fit, walk, space, accounts[0]["equalities"], 1.0, 10.0, fit.step)
    _place(fit, walk, space)
    fit.values[0] = objective + dot(fit.slopes[0], fit.step)
