"""Each lane's model of the inverse Hessian: a full matrix where that is cheap, else the last few steps (L-BFGS)."""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Records, compiled, record_type, vectorised
from gradswarm.engine.numerics.vectors import add, copy, dot, fill, multiply

ALWAYS_FULL = 40  # variables
MOST_FULL = 160  # up to this many, a full matrix is kept while all lanes' matrices fit a cache
MOST_STRETCH = 10.0  # of the whole model, in one step
MOST_MIX = 1e3  # Broyden's parameter; SR1's own is unbounded as its denominator vanishes

MEMORY = record_type(
    steps=np.int64,  # learnt from in this descent
    size=np.float64,  # the model starts from this times the identity
)


class Curvature(NamedTuple):
    records: Records  # (lanes,)
    rows: Floats  # (lanes, d, d) the matrix, or (lanes, 2 m, d) steps and their changes of gradient
    weights: Floats  # (lanes, 2, m) 1 / (step · change), and room for the recursion; m is 0 for a full matrix
    work: Floats  # (lanes, d)


def new_curvature(lanes: int, variables: int) -> Curvature:
    full = variables <= ALWAYS_FULL or (variables <= MOST_FULL and lanes * variables**2 <= 2**17)
    memory = 0 if full else min(max(2**18 // variables, 8), 20)
    rows = np.zeros((lanes, 2 * memory or variables, variables))
    return Curvature(np.zeros(lanes, MEMORY), rows, np.zeros((lanes, 2, memory)), np.zeros((lanes, variables)))


@vectorised
def _update_matrix(matrix: Floats, stretch: float, step: Floats, image: Floats, a: float, b: float, c: float) -> None:
    """matrix = stretch matrix + a s s' + b (s v' + v s') + c v v', with s the step and v the image."""
    for i in range(len(step)):
        row = matrix[i]
        along_step = a * step[i] + b * image[i]
        along_image = b * step[i] + c * image[i]
        for j in range(len(step)):
            row[j] = stretch * row[j] + along_step * step[j] + along_image * image[j]


@vectorised
def _times(matrix: Floats, vector: Floats, out: Floats) -> None:
    for i in range(len(out)):
        total = 0.0
        for j in range(len(vector)):
            total += matrix[i, j] * vector[j]
        out[i] = total


@compiled
def learn(model: Curvature, lane: int, step: Floats, change: Floats, parabolic: bool) -> None:
    """Takes in a step and its change of gradient, whose product must be positive."""
    record = model.records[lane]
    rows = model.rows[lane]
    image = model.work[lane]
    memory = model.weights.shape[2]
    bend = dot(step, change)
    record["steps"] += 1
    if memory:
        slot = (record["steps"] - 1) % memory
        copy(rows[2 * slot], step)
        copy(rows[2 * slot + 1], change)
        model.weights[lane, 0, slot] = 1.0 / bend
        record["size"] = math.sqrt(dot(step, step) / dot(change, change))
        return
    if record["steps"] == 1:
        record["size"] = max(record["size"], bend / dot(change, change))
        for i in range(len(step)):
            fill(rows[i], 0.0)
            rows[i, i] = record["size"]
    _times(rows, change, image)
    # The ratio is below 1 when the model was too timid. Off a parabola that means the ground has flattened, so the
    # whole model is stretched. What is left is mended by SR1, which learns a parabola in d steps, or else by BFGS.
    ratio = dot(image, change) / bend
    stretch = 1.0 if parabolic else min(max(1.0 / ratio, 1.0), MOST_STRETCH)
    multiply(image, stretch)
    ratio *= stretch
    mix = min(1.0 / (1.0 - ratio), MOST_MIX) if ratio < 0.999 else 1.0
    _update_matrix(rows, stretch, step, image, (1.0 + mix * ratio) / bend, -mix / bend, (mix - 1.0) / (ratio * bend))


@compiled
def is_full(model: Curvature) -> bool:
    return model.weights.shape[2] == 0


@compiled
def restart(model: Curvature, lane: int, diagonal: Floats) -> None:
    """Replaces a full matrix."""
    model.records[lane]["steps"] += 1
    for i in range(len(diagonal)):
        fill(model.rows[lane, i], 0.0)
        model.rows[lane, i, i] = diagonal[i]


@compiled
def embolden(model: Curvature, lane: int) -> None:
    """After a step along which the function curved down."""
    model.records[lane]["size"] *= 3.0 if model.records[lane]["steps"] else 1.0
    if not model.weights.shape[2]:
        for i in range(model.rows.shape[1]):
            multiply(model.rows[lane, i], 3.0)


@compiled
def apply(model: Curvature, lane: int, vector: Floats) -> None:
    """Multiplies `vector` by the model, which must have learnt from a step."""
    record = model.records[lane]
    rows = model.rows[lane]
    weights = model.weights[lane]
    steps = record["steps"]
    memory = weights.shape[1]
    if not memory:
        copy(model.work[lane], vector)
        _times(rows, model.work[lane], vector)
        return
    oldest = max(steps - memory, 0)
    for past in range(steps - 1, oldest - 1, -1):
        slot = past % memory
        weights[1, slot] = weights[0, slot] * dot(rows[2 * slot], vector)
        add(vector, -weights[1, slot], rows[2 * slot + 1])
    multiply(vector, record["size"])
    for past in range(oldest, steps):
        slot = past % memory
        add(vector, weights[1, slot] - weights[0, slot] * dot(rows[2 * slot + 1], vector), rows[2 * slot])


@compiled
def softness(model: Curvature, lane: int, i: int) -> float:
    """One element of the model's diagonal."""
    return model.records[lane]["size"] if model.weights.shape[2] else abs(model.rows[lane, i, i])
