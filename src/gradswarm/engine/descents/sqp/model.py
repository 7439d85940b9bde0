"""What a lane learns about where it stands: slopes, the units of the constraints, and the Lagrangian's curvature."""

import math

from gradswarm.engine.descents.sqp.state import Model
from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.numerics.quadratic import Programme
from gradswarm.engine.numerics.vectors import add, copy, dot, fill, multiply
from gradswarm.engine.protocol.ledger import FEASIBLE, Ledger, violation

NEAR = 1e-4  # in natural sizes; this near to a constraint's edge, its slope tells its units
ROUNDING = 2.0  # an output may be off by this many times the precision, times the size of its terms
FINE = 1e3
ASTRAY = 1e-3
MOST_STRETCH = 1e12
DAMPING = 0.2  # one update leaves at least this share of the curvature along its step (Powell, 1978)


@compiled
def linearise(model: Model, normals: Floats, x: Floats, outputs: Floats, jacobian: Floats) -> None:
    copy(model.outputs, outputs)
    copy(model.gradient, jacobian[0])
    for k in range(len(outputs)):
        row = model.rows[k]
        normal = normals[k]
        largest = 0.0
        row["size"] = abs(outputs[k])
        row["norm"] = 0.0
        copy(normal, jacobian[k])
        for i in range(len(x)):
            largest = max(largest, abs(normal[i]))
            row["size"] += 0.0 if model.variables[i]["unit"] else abs(normal[i] * x[i])
        if largest > 1e-290:  # in two stages, lest a square overflow
            multiply(normal, 1.0 / largest)
            row["norm"] = largest * math.sqrt(dot(normal, normal))
            multiply(normal, largest / row["norm"])
        row["opaque"] |= row["norm"] == 0.0 and outputs[k] > 0.0


@compiled
def remoteness(model: Model, ledger: Ledger, outputs: Floats) -> float:
    """The distance to the furthest constraint that is broken. Infinite if nothing moves that one."""
    furthest = 0.0
    for k in range(1, len(outputs)):
        if violation(ledger.account[0], k, outputs[k]) > ledger.tolerances[k]:
            furthest = max(furthest, abs(outputs[k]) / model.rows[k]["norm"])
    return furthest


@compiled
def fit_tolerances(model: Model, tolerances: Floats, pinned: bool) -> None:
    """Each starts at 0 and grows towards `FEASIBLE`, as far as its constraint proves to be in units of 1 or more."""
    for k in range(1, len(tolerances)):
        size = abs(model.outputs[k])
        norm = model.rows[k]["norm"]
        fitting = FEASIBLE * norm if size <= NEAR * norm else 1e-14 * size
        if pinned and norm == 0.0 and size < 1e-13:  # it holds between pinned variables, but for rounding
            fitting = 2.0 * size
        if fitting < math.inf:
            tolerances[k] = max(tolerances[k], min(fitting, FEASIBLE))


@compiled
def off_by_rounding(model: Model, ledger: Ledger, precision: float) -> bool:
    """Whether no constraint is broken by more than its rounding error, which for huge terms exceeds any tolerance.

    Far out, where x itself is coarse, that excuses no more than it would at `FINE` natural sizes.
    """
    for k in range(1, len(model.outputs)):
        rounding = ROUNDING * precision * min(model.rows[k]["size"], FINE * model.rows[k]["norm"])
        if not violation(ledger.account[0], k, model.outputs[k]) <= max(ledger.tolerances[k], rounding):
            return False
    return True


@compiled
def is_astray(model: Model, account: Record) -> bool:
    """Whether a constraint is broken by much for the size of its terms, which no distance from the start excuses."""
    astray = False
    for k in range(1, len(model.outputs)):
        astray |= not violation(account, k, model.outputs[k]) <= ASTRAY * model.rows[k]["size"]
    return astray


@compiled
def fit_differences(model: Model, normals: Floats, x: Floats, drop: float, lengths: Floats) -> None:
    """Shortens the difference step of a variable that every output is sensitive to, as in a needlessly wide box."""
    size = abs(model.outputs[0]) + 1e-2 * abs(drop)
    for i in range(len(x)):
        longest = max(abs(x[i]), min(size / abs(model.gradient[i]), math.sqrt(size / model.hessian[i, i])))
        for k in range(1, len(model.outputs)):
            if longest >= 0.3:
                break
            if normals[k, i] != 0.0:
                longest = max(longest, model.rows[k]["size"] / abs(model.rows[k]["norm"] * normals[k, i]))
        lengths[i] = min(longest, 0.3 + abs(x[i])) if longest > 0.0 else 0.3


@compiled
def forget(model: Model, radius: float) -> None:
    """A curvature for which the steepest step is as long as the radius, and long enough to move an integer."""
    slope = model.rows[0]["norm"] if model.rows[0]["norm"] > 0.0 else 1.0
    for i in range(len(model.gradient)):
        variable = model.variables[i]
        fill(model.hessian[i], 0.0)
        model.hessian[i, i] = slope / max(radius * variable["stretch"] ** 2.0, 30.0 * variable["unit"])


@compiled
def stretch(model: Model, step: Floats, normals: Floats, jacobian: Floats, radius: float) -> bool:
    """After a slow restoring step, lets each variable whose slopes did not change go ten times further.

    Its natural size may be far too small, while another's curvature holds the radius down. Returns whether any may.
    """
    stretched = False
    for i in range(len(step)):
        variable = model.variables[i]
        change = 0.0
        for k in range(1, len(jacobian)):
            if model.rows[k]["binding"] and normals[k, i] != 0.0:
                change = max(change, abs(jacobian[k, i] / (model.rows[k]["norm"] * normals[k, i]) - 1.0))
        most = min((variable["above"] if step[i] > 0.0 else variable["below"]) / radius, MOST_STRETCH)
        if change > 0.5:
            variable["stretch"] = max(0.1 * variable["stretch"], 1.0)
        elif change < 0.1 and step[i] != 0.0 and not variable["unit"] and variable["stretch"] < most:
            variable["stretch"] *= 10.0
            stretched = True
    return stretched


@compiled
def compare(model: Model, programme: Programme, outputs: Floats, jacobian: Floats, change: Floats) -> float:
    """Writes how the step just taken has changed the Lagrangian's gradient. Returns its height over its tangent."""
    step = programme.step
    height = outputs[0] - model.outputs[0] - dot(model.gradient, step)
    copy(change, jacobian[0])
    add(change, -1.0, model.gradient)
    for k in range(1, len(jacobian)):
        multiplier = model.rows[k]["multiplier"]
        if multiplier:
            norm = model.rows[k]["norm"]
            add(change, multiplier, jacobian[k])
            add(change, -multiplier * norm, programme.normals[k])
            height += multiplier * (outputs[k] - model.outputs[k] - norm * dot(programme.normals[k], step))
    for i in range(len(step)):
        change[i] = change[i] if step[i] != 0.0 else 0.0
    return height


@compiled
def learn(model: Model, walk: Record, step: Floats, change: Floats, image: Floats) -> None:
    """The damped BFGS update. `image` is room to work."""
    for i in range(len(step)):
        image[i] = dot(model.hessian[i], step)
    bend = dot(step, change)
    expected = dot(step, image)
    if not (0.0 < expected < math.inf and abs(bend) < math.inf):
        return
    # A model that was too stiff along this step is probably so in every direction (Al-Baali, 1998).
    ratio = abs(bend) / expected
    factor = min(max(ratio, 0.1), 1.0) if walk["lessons"] else max(ratio, 0.01)
    multiply(image, factor)
    expected *= factor
    if bend < DAMPING * expected:
        share = (1.0 - DAMPING) * expected / (expected - bend)
        multiply(change, share)
        add(change, 1.0 - share, image)
        bend = DAMPING * expected
    for i in range(len(step)):
        multiply(model.hessian[i], factor)
        add(model.hessian[i], change[i] / bend, change)
        add(model.hessian[i], -image[i] / expected, image)
    walk["lessons"] += 1
