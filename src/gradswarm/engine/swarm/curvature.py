"""Each lane's model of the inverse Hessian: a full matrix where that is cheap, else the last few steps (L-BFGS)."""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.compiled import Floats, Records, compiled, record_type, vectorised
from gradswarm.engine.vectors import add, copy, dot, fill, multiply

MEMORY = record_type(
    steps=np.int64,  # learnt from since the last reset
    size=np.float64,  # of the diagonal that limited memory starts from
)


class Curvature(NamedTuple):
    records: Records  # (lanes,)
    rows: Floats  # (lanes, d, d) the matrix, or (lanes, 2 m, d) steps and their changes of gradient
    weights: Floats  # (lanes, 2, m) 1 / (step · change), and room for the recursion; m is 0 for a full matrix
    work: Floats  # (lanes, d)


def new_curvature(lanes: int, variables: int) -> Curvature:
    full = variables <= 40 or (variables <= 160 and lanes * variables**2 <= 2**17)
    memory = 0 if full else int(np.clip(2**21 // (lanes * variables), 8, 20))
    rows = np.zeros((lanes, 2 * memory or variables, variables))
    return Curvature(np.zeros(lanes, MEMORY), rows, np.zeros((lanes, 2, memory)), np.zeros((lanes, variables)))


@vectorised
def _update_matrix(matrix: Floats, stretch: float, step: Floats, image: Floats, a: float, b: float, c: float) -> None:
    """matrix = stretch matrix + a s s' + b (s v' + v s') + c v v', with s the step and v the image."""
    for i in range(len(step)):
        row, along_step, along_image = matrix[i], a * step[i] + b * image[i], b * step[i] + c * image[i]
        for j in range(len(step)):
            row[j] = stretch * row[j] + along_step * step[j] + along_image * image[j]


@compiled
def learn(model: Curvature, lane: int, shape: Floats, step: Floats, change: Floats, quadratic: bool) -> None:
    """Takes in a step and its change of gradient, whose product must be positive. `shape` is the diagonal guess."""
    record, rows, image, memory = model.records[lane], model.rows[lane], model.work[lane], model.weights.shape[2]
    bend, shaped_change, shaped_step = dot(step, change), 0.0, 0.0
    if memory or record["steps"] == 0:
        for i in range(len(step)):
            shaped_change += change[i] * change[i] * shape[i]
            shaped_step += step[i] * step[i] / shape[i]
        record["size"] = math.sqrt(shaped_step / shaped_change) if memory else bend / shaped_change * 1.0
    record["steps"] += 1
    if memory:
        slot = (record["steps"] - 1) % memory
        copy(rows[2 * slot], step)
        copy(rows[2 * slot + 1], change)
        model.weights[lane, 0, slot] = 1.0 / bend
        return
    for i in range(len(step)):
        if record["steps"] == 1:
            fill(rows[i], 0.0)
            rows[i, i] = record["size"] * shape[i]
        image[i] = dot(rows[i], change)
    # The ratio is below 1 when the model was too timid. Off a parabola that means the ground has flattened, so the
    # whole model is stretched. What is left is mended by SR1, which learns a parabola in d steps, and else by BFGS.
    ratio = dot(image, change) / bend
    stretch = 1.0 if quadratic else min(max(1.0 / ratio, 1.0), 10.0)
    multiply(image, stretch)
    ratio *= stretch
    mix = min(1.0 / (1.0 - ratio), 1e3) if ratio < 0.999 else 1.0  # Broyden's parameter
    _update_matrix(rows, stretch, step, image, (1.0 + mix * ratio) / bend, -mix / bend, (mix - 1.0) / (ratio * bend))


@compiled
def embolden(model: Curvature, lane: int) -> None:
    """After a step along which the function curved down."""
    model.records[lane]["size"] *= 3.0
    if model.weights.shape[2] == 0:
        for i in range(model.rows.shape[1]):
            multiply(model.rows[lane, i], 3.0)


@compiled
def apply(model: Curvature, lane: int, shape: Floats, vector: Floats) -> None:
    """Multiplies `vector` by the model."""
    record, rows, weights = model.records[lane], model.rows[lane], model.weights[lane]
    steps, memory = record["steps"], weights.shape[1]
    if steps and not memory:
        copy(model.work[lane], vector)
        for i in range(len(vector)):
            vector[i] = dot(rows[i], model.work[lane])
        return
    oldest = max(steps - memory, 0)
    for past in range(steps - 1, oldest - 1, -1):
        slot = past % memory
        weights[1, slot] = weights[0, slot] * dot(rows[2 * slot], vector)
        add(vector, -weights[1, slot], rows[2 * slot + 1])
    size = record["size"] if steps else 1.0
    for i in range(len(vector)):
        vector[i] *= size * shape[i]
    for past in range(oldest, steps):
        slot = past % memory
        add(vector, weights[1, slot] - weights[0, slot] * dot(rows[2 * slot + 1], vector), rows[2 * slot])


@compiled
def diagonal(model: Curvature, lane: int, shape: Floats, out: Floats) -> None:
    record = model.records[lane]
    for i in range(len(out)):
        if record["steps"] == 0:
            out[i] = shape[i]
        else:
            out[i] = record["size"] * shape[i] if model.weights.shape[2] else model.rows[lane, i, i]
