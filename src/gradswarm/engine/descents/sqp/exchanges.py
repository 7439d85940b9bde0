"""Improves a step of the integers by a tabu search (Glover, 1986) on the model, which costs no evaluations.

Rounding one variable at a time leaves slack in the constraints that only an exchange can use. Each move here takes one
or two integers to their next values. It may break constraints, at a price that rises for as long as any is broken.
"""

import math

from gradswarm.engine.descents.sqp.state import Model
from gradswarm.engine.numerics.compiled import Record, compiled, rare
from gradswarm.engine.numerics.quadratic import Programme
from gradswarm.engine.numerics.random import GOLDEN
from gradswarm.engine.numerics.vectors import dot, fill

EFFORT = 8000  # terms of constraints worked out for each variable, which takes about as long as a cheap evaluation
MOVES = 8  # for each variable, at most
REPRICING = 1.15
NONE = -1


@compiled
def _way(variable: Record, sign: int, move: int) -> float:
    """A unit step of this sign, or 0 if the variable may not take it."""
    unit = variable["unit"]
    offset = sign * variable["offset"] + unit
    room = min(variable["above"] if sign > 0 else variable["below"], variable["reach"] * unit)
    return sign * unit if offset < room + 0.5 * unit and variable["barred"] <= move and not variable["held"] else 0.0


@compiled
def _rise(model: Model, i: int, way: float) -> float:
    return way * (model.variables[i]["slope"] + 0.5 * model.hessian[i, i] * way)


@compiled
def _breach(model: Model, programme: Programme, equalities: int, i: int, first: float, j: int, second: float) -> float:
    """The sum of the distances to the constraints, were two variables to move by so much."""
    total = 0.0
    for k in range(1, len(model.rows)):
        residual = model.rows[k]["residual"] + programme.normals[k, i] * first + programme.normals[k, j] * second
        total += max((abs(residual) if k <= equalities else residual) - programme.rounding[k] - 1e-12, 0.0)
    return total


@compiled
def _shift(model: Model, programme: Programme, i: int, way: float) -> float:
    """Moves a variable. Returns the change in the objective."""
    rise = _rise(model, i, way)
    model.variables[i]["offset"] += way
    for j in range(len(model.variables)):
        model.variables[j]["slope"] += model.hessian[i, j] * way
    for k in range(1, len(model.rows)):
        model.rows[k]["residual"] += programme.normals[k, i] * way
    return rise


@compiled
def _best_move(
    model: Model, programme: Programme, equalities: int, price: float, move: int
) -> tuple[int, float, int, float, int]:
    """Two variables and their steps, the second of which may be 0, and the number of moves weighed."""
    best = (NONE, 0.0, NONE, 0.0)
    least = math.inf
    weighed = 0
    ways = model.ways
    count = 0
    for i in range(len(model.variables)):
        for sign in (-1, 1):
            way = _way(model.variables[i], sign, move)
            if way:
                ways[count]["variable"] = i
                ways[count]["step"] = way
                ways[count]["rise"] = _rise(model, i, way)
                count += 1
    for a in range(count):
        i = ways[a]["variable"]
        first = ways[a]["step"]
        for b in range(a + 1):
            j = ways[b]["variable"]
            second = ways[b]["step"] if j != i else 0.0
            score = ways[a]["rise"] + (ways[b]["rise"] + model.hessian[i, j] * first * second if second else 0.0)
            if score < least:
                score += price * _breach(model, programme, equalities, i, first, j, second)
                weighed += len(model.rows)
            if score < least:
                least = score
                best = (i, first, j, second)
    return best[0], best[1], best[2], best[3], weighed + count * count // 2


@rare
def exchange(model: Model, programme: Programme, walk: Record, equalities: int, found: bool) -> bool:
    """Starts from the programme's step if one was `found`, or else from none. Returns whether there is one now."""
    step = programme.step
    d = len(step)
    if not found:
        fill(step, 0.0)
        fill(programme.multipliers, 0.0)
    for i in range(d):
        variable = model.variables[i]
        variable["offset"] = step[i]
        variable["barred"] = 0
        variable["slope"] = (
            model.gradient[i] + dot(model.hessian[i], step) - 0.5 * model.hessian[i, i] * variable["secant"]
        )
    for k in range(1, len(model.rows)):
        model.rows[k]["residual"] = programme.constants[k] + dot(programme.normals[k], step)
    price = model.rows[0]["norm"] + 1e-300
    height = 0.0
    lowest = 0.0 if found else math.inf
    effort = 0
    for move in range(MOVES * d):
        i, first, j, second, weighed = _best_move(model, programme, equalities, price, move)
        effort += weighed
        if i == NONE or effort > EFFORT * d:
            break
        height += _shift(model, programme, i, first) + _shift(model, programme, j, second)
        for moved in (i, j):
            walk["phase"] = (walk["phase"] + GOLDEN) % 1.0  # varies the bar, so no search repeats another
            model.variables[moved]["barred"] = move + 2 + int(walk["phase"] * (2.5 + d / 8))
        feasible = _breach(model, programme, equalities, i, 0.0, j, 0.0) == 0.0
        price *= 1.0 / REPRICING if feasible else REPRICING
        if feasible and height < lowest - 1e-12 * model.rows[0]["norm"]:
            lowest = height
            for k in range(d):
                if model.variables[k]["unit"]:
                    step[k] = programme.lower[k] = programme.upper[k] = model.variables[k]["offset"]
    return lowest < math.inf
