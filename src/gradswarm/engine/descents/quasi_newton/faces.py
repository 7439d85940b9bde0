"""Fits a full curvature model's step to the faces of the box.

Where variables are coupled, a step that is merely cut off at a face leaves the others too far along, often uphill.
"""

from gradswarm.engine.descents.quasi_newton.walks import Walks
from gradswarm.engine.numerics.compiled import Floats, compiled
from gradswarm.engine.numerics.vectors import add, fill
from gradswarm.engine.protocol.space import Space

REMOVED = 0.9999  # of a coupling; the rest keeps rounding from making the matrix indefinite
SWEEPS = 5
BEYOND = 1.0 + 1e-9  # so that a variable ends on its face, and not a rounding short of it


@compiled
def uncouple(matrix: Floats, i: int) -> None:
    """Makes the inverse Hessian that of the other variables with this one held, which is a Schur complement."""
    row = matrix[i]
    own = row[i]
    for j in range(len(row)):
        if j != i and matrix[j, i] != 0.0:
            add(matrix[j], -REMOVED * matrix[j, i] / own, row)
            matrix[j, i] = 0.0
    fill(row, 0.0)
    row[i] = own


@compiled
def fit_to_box(walks: Walks, space: Space, index: int, x: Floats, fraction: float) -> None:
    """Turns the direction towards the model's lowest point in the box, by Hildreth's ascent on the faces' forces.

    The ascent is cut short, so the direction may come out uphill.
    """
    matrix = walks.curvature.rows[index]
    forces = walks.curvature.work[index]
    direction = walks.direction[index]
    fill(forces, 0.0)
    for _ in range(SWEEPS):
        touching = False
        for i in range(len(x)):
            unforced = direction[i] - forces[i] * matrix[i, i]
            allowed = min(max(unforced, (space.lower[i] - x[i]) / fraction), (space.upper[i] - x[i]) / fraction)
            if (allowed != unforced or forces[i] != 0.0) and walks.wrapping.periods[index, i] == 0.0:
                force = (allowed - unforced) / matrix[i, i]
                add(direction, force - forces[i], matrix[i])
                forces[i] = force
                touching = True
        if not touching:
            return
    for i in range(len(x)):
        if forces[i] != 0.0:
            direction[i] = BEYOND * ((space.lower[i] if forces[i] > 0.0 else space.upper[i]) - x[i]) / fraction
