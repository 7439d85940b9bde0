"""Finds steps, each as the solution of a quadratic programme, and sets the merit function that judges them."""

import math

from gradswarm.engine.descents.sqp.integers import next_to_round
from gradswarm.engine.descents.sqp.model import ROUNDING, forget
from gradswarm.engine.descents.sqp.state import MENDING, ORDINARY, RESTORING, Model
from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.numerics.quadratic import Programme, solve, start
from gradswarm.engine.numerics.vectors import copy, dot, fill
from gradswarm.engine.protocol.ledger import Ledger, violation
from gradswarm.engine.protocol.space import Space

RESTORING_SOFTNESS = 30.0  # in radii; with less, nearly parallel constraints would be restored slowly
MOST_RESTARTS = 8  # of one programme, each after a rounding that left it no solution


@compiled
def pose(model: Model, programme: Programme, ledger: Ledger, walk: Record, outputs: Floats, shifted: bool) -> None:
    """With `shifted`, the outputs are those at the end of the last step, which the next solution so bends along
    constraints that curved away from it (Fletcher's second-order correction, 1982).
    """
    for k in range(1, len(outputs)):
        norm = model.rows[k]["norm"]
        constant = 0.0
        rounding = 0.0
        if norm > 0.0:
            constant = outputs[k] / norm - (dot(programme.normals[k], programme.step) if shifted else 0.0)
            rounding = ROUNDING * walk["precision"] * model.rows[k]["size"] / norm
            inequality = k > ledger.account[0]["equalities"]
            if inequality and not abs(outputs[0]) < math.inf:  # the objective may be undefined from the edge on
                constant += 1e-2 * walk["length"] if shifted else 1e-3
            if walk["kind"] == MENDING:  # aim inside an inequality whose tolerance is finer than its rounding
                tolerance = ledger.tolerances[k] / norm
                if inequality and rounding > tolerance:
                    constant += 0.5 * walk["corrections"] * rounding
                rounding = 0.1 * tolerance
        programme.constants[k] = constant
        programme.rounding[k] = rounding


@compiled
def _load(model: Model, walk: Record, radius: float, hessian: Floats, slope: Floats) -> None:
    if walk["kind"] == ORDINARY and walk["lessons"] == 0:
        forget(model, min(radius, walk["first_radius"]))
    for i in range(len(slope)):
        variable = model.variables[i]
        curvature = model.hessian[i, i]
        if walk["kind"] == ORDINARY:
            copy(hessian[i], model.hessian[i])
            # Without a floor the solver would start absurdly far away, and lose its digits on the way back.
            hessian[i, i] += (
                1e-8 * abs(model.gradient[i]) / max(radius * variable["stretch"], variable["unit"]) + 1e-12 * curvature
            )
            slope[i] = model.gradient[i] - 0.5 * curvature * variable["secant"]
        else:
            fill(hessian[i], 0.0)
            hessian[i, i] = 1.0 / (RESTORING_SOFTNESS * max(radius * variable["stretch"] ** 2.0, variable["unit"]))
            slope[i] = 0.0


@compiled
def find_step(model: Model, programme: Programme, walk: Record, equalities: int, radius: float) -> bool:
    """Solves the programme posed, for the walk's kind of step. Integers move only if it is leaping."""
    for i in range(len(model.variables)):
        variable = model.variables[i]
        moves = walk["leaping"] and not variable["held"]
        reach = variable["reach"] * variable["unit"] * moves if variable["unit"] else radius * variable["stretch"]
        share = 0.9 if variable["shy"] else 1.0
        programme.lower[i] = -min(share * variable["below"], reach)
        programme.upper[i] = min(share * variable["above"], reach)
    cap = 1.0 if walk["kind"] == RESTORING else math.inf
    slope = programme.vectors[0]
    for _ in range(MOST_RESTARTS):
        _load(model, walk, radius, programme.triangle, slope)
        if not start(programme, slope):
            walk["lessons"] = 0
            continue
        last = -1
        further = 0.0
        while solve(programme, equalities, cap, walk["noise"]):
            last, nearer, further = next_to_round(model.variables, programme.step)
            if last < 0 or programme.lower[last] == programme.upper[last]:
                return True
            programme.lower[last] = programme.upper[last] = nearer
        if last < 0:
            return False
        programme.lower[last] = programme.upper[last] = further
    return False


@compiled
def place(model: Model, programme: Programme, space: Space, x: Floats, trial: Floats) -> tuple[float, bool]:
    """Writes where the step ends, exactly on any bound or whole value that it meets.

    Returns its length in its longest variable, and whether it moves an integer.
    """
    longest = 0.0
    leaps = False
    m = len(programme.constants)
    for i in range(len(x)):
        variable = model.variables[i]
        step = programme.step[i]
        pressure = programme.multipliers[m + i]
        step = math.copysign(math.inf, pressure) if pressure else step if step == step else 0.0
        step = min(max(step, programme.lower[i]), programme.upper[i])
        trial[i] = x[i] + step
        unit = variable["unit"]
        if unit:
            trial[i] = math.floor(trial[i] / unit + 0.5) / space.scale[i] if abs(step) > 0.5 * unit else x[i]
            leaps |= trial[i] != x[i]
        if step <= -variable["below"] or step >= variable["above"]:
            trial[i] = space.lower[i] if step <= -variable["below"] else space.upper[i]
        programme.step[i] = trial[i] - x[i]
        longest = max(longest, abs(programme.step[i]) / variable["stretch"])
    return longest, leaps


@compiled
def penalty(model: Model, account: Record, outputs: Floats) -> float:
    total = 0.0
    for k in range(1, len(outputs)):
        total += model.rows[k]["weight"] * violation(account, k, outputs[k])
    return total


@compiled
def weigh(model: Model, programme: Programme, walk: Record, account: Record) -> None:
    """Sets the merit function for the step just found, and the fall in it that the step promises.

    It is the objective plus Powell's (1978) penalties or, while restoring, the sum of distances to the constraints.
    """
    ordinary = walk["kind"] == ORDINARY
    step = programme.step
    walk["doubt"] = walk["precision"] * abs(model.outputs[0]) if ordinary else 0.0
    walk["penalty"] = walk["left"] = 0.0
    for k in range(1, len(model.outputs)):
        row = model.rows[k]
        output = model.outputs[k]
        row["weight"] = 1.0 / row["norm"] if row["norm"] > 0.0 else 0.0
        if ordinary:
            row["multiplier"] = programme.multipliers[k] * row["weight"]
            needed = 1.1 * abs(row["multiplier"])
            row["penalty"] = max(needed, 0.5 * (row["penalty"] + needed))
            unit = max(row["norm"], abs(output))  # a constraint that is idle here must not be free to break
            floor = model.rows[0]["norm"] * (10.0 if walk["leaping"] else 0.1) / unit if unit > 0.0 else 0.0
            row["weight"] = 1e100 if row["opaque"] and output == unit == 0.0 else max(row["penalty"], floor)
        left = violation(account, k, output + row["norm"] * dot(programme.normals[k], step))
        walk["penalty"] += row["weight"] * violation(account, k, output)
        walk["left"] += row["weight"] * left
        row["binding"] = programme.multipliers[k] != 0.0 or left > 0.0
        if row["binding"]:
            walk["doubt"] += row["weight"] * row["norm"] * programme.rounding[k]
    rise = change_in_objective(model, step) if ordinary else 0.0
    relief = walk["penalty"] - walk["left"]
    if walk["leaping"] and 2.0 * rise > relief > walk["doubt"]:  # multipliers do not price what rounding has achieved
        factor = 2.0 * rise / relief
        walk["penalty"] = factor * walk["penalty"]
        walk["left"] = factor * walk["left"]
        for k in range(1, len(model.outputs)):
            model.rows[k]["weight"] *= factor
    walk["promised"] = walk["penalty"] - walk["left"] - rise


@compiled
def change_in_objective(model: Model, step: Floats) -> float:
    total = 0.0
    for i in range(len(step)):
        bend = dot(model.hessian[i], step) - model.hessian[i, i] * model.variables[i]["secant"]
        total += step[i] * (model.gradient[i] + 0.5 * bend)
    return total
