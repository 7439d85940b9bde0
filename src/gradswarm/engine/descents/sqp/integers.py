"""Integers in a descent. Slopes come from neighbouring values, and each step is rounded one variable at a time.

After Exler and Schittkowski's trust-region method for mixed integers (2007), with rounding in place of branching.
"""

import math

from gradswarm.engine.numerics.compiled import Floats, Record, Records, compiled
from gradswarm.engine.protocol.space import Space

LOCAL_CHANGE = 3  # a start that differs from its parent in at most this many variables is meant to try just that


@compiled
def begin(variables: Records, space: Space, start: Floats, parent: Floats, lane: Record) -> bool:
    """Holds any integer that a local move has changed, or the descent would undo the move. Returns whether it did."""
    changed = 0
    holding = False
    for i in range(len(start)):
        changed += start[i] != parent[i]
    local = lane["has_parent"] and changed <= min(LOCAL_CHANGE, len(start) // 2)
    for i in range(len(start)):
        variable = variables[i]
        variable["unit"] = 1.0 / space.scale[i] if space.integer[i] else 0.0
        variable["held"] = space.integer[i] and local and abs(start[i] - parent[i]) > 0.5 * variable["unit"]
        variable["reach"] = max(1.0, math.floor(lane["radius"] * space.scale[i]))
        variable["secant"] = 0.0
        holding |= variable["held"]
    return holding


@compiled
def ask_secants(variables: Records, space: Space, x: Floats, lengths: Floats, objective: bool) -> int:
    """Asks for a difference to the next value of each integer that may move. Returns how many.

    `objective` says whether the objective's slope comes from those differences too.
    """
    count = 0
    for i in range(len(x)):
        variable = variables[i]
        unit = variable["unit"]
        if unit:
            lengths[i] = 0.0 if variable["held"] else -0.999 * unit  # a hair short, so that it fits before a bound
            count += not variable["held"]
            side = 1.0 if space.upper[i] - x[i] > 0.5 * unit else -1.0
            variable["secant"] = side * unit if objective and not variable["held"] else 0.0
    return count


@compiled
def widen(variables: Records, step: Floats) -> None:
    """After an accepted step."""
    for i in range(len(step)):
        unit = variables[i]["unit"]
        if unit:
            variables[i]["reach"] = max(1.0, variables[i]["reach"], math.floor(3.0 * abs(step[i]) / unit + 0.5))


@compiled
def narrow(variables: Records, step: Floats) -> None:
    """After a refused leap, the next is shorter or moves half as many. A lone unit that failed is not tried again."""
    longest = 0.0
    movers = 0
    for i in range(len(step)):
        if variables[i]["unit"] and step[i] != 0.0:
            longest = max(longest, abs(step[i]) / variables[i]["unit"])
            movers += 1
    keep = False
    for i in range(len(step)):
        unit = variables[i]["unit"]
        if unit:
            keep ^= step[i] != 0.0
            if longest > 1.5:
                variables[i]["reach"] = min(variables[i]["reach"], max(1.0, math.floor(0.4 * longest)))
            else:
                variables[i]["reach"] = 1.0 if keep and step[i] != 0.0 and movers > 1 else 0.0
            variables[i]["held"] |= movers == 1 and 0.0 < abs(step[i]) < 1.5 * unit


@compiled
def next_to_round(variables: Records, step: Floats) -> tuple[int, float, float]:
    """The integer whose step is nearest to whole without being so, and its nearer and further roundings. Or -1."""
    chosen = -1
    least = 1.0
    nearer = 0.0
    further = 0.0
    for i in range(len(step)):
        unit = variables[i]["unit"]
        if unit:
            whole = math.floor(step[i] / unit + 0.5)
            fraction = step[i] / unit - whole
            if 1e-5 < abs(fraction) < least:
                chosen = i
                least = abs(fraction)
                nearer, further = whole * unit, (whole + math.copysign(1.0, fraction)) * unit
    return chosen, nearer, further
