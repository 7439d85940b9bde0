"""The model: a Gaussian process about a walk's centre, whose mean is the quadratic that it found last time.

The kernel is a polynomial of degree three plus an inverse multiquadric, so the model follows a valley that curves.
Each sample's own error is the noise, which may grow with the value, plus a remainder that grows with its distance.
All outputs share the kernel, which is fitted to the Lagrangian.
"""

import math

from gradswarm.engine.descents.regression.plans import is_finite
from gradswarm.engine.descents.regression.state import Fit, Samples, Walk
from gradswarm.engine.numerics.cholesky import factorise, solve
from gradswarm.engine.numerics.compiled import Floats, Record, compiled, entry, vectorised
from gradswarm.engine.numerics.matrices import combine, copy_rows, diagonalise, frobenius, invert, product, times
from gradswarm.engine.numerics.vectors import add, copy, dot, fill, median

NARROWNESS = 1.0 / 4.5**2  # of the smooth kernel: one over its width squared
FULL = 10.0  # variables; beyond this, the samples are too few for all the terms of a quadratic
LINEAR = 50.0  # the prior size of the level and the slopes, in scales; it leaves them all but free
CHANGE = 0.15  # the prior size of a change in curvature, as a share of the curvature and the scale
ROUND = 3.0  # times that variance, for a change that is the same in every direction, which is hard to see otherwise
NEAR = 2.5  # a squared distance within which the newer sample is preferred, not the nearer
FARTHEST = 1e4  # squared, of a sample that is used at all
WALL = 1e3  # scales; a sample this much higher than a parabola would be is left out


@compiled
def affordable(variables: int) -> float:
    """The share of a quadratic's terms that the samples can pay for. The rest would only fit the noise."""
    return min((FULL / variables) ** 2, 1.0)


@vectorised
def _choose(fit: Fit, walk: Walk, samples: Samples) -> int:
    """Ranks the nearest samples that agree with the walk in its held integers. Returns how many."""
    sampling = samples.records[0]
    offset = fit.vectors[0]
    z = fit.vectors[1]
    count = 0
    for age in range(min(sampling["stored"], len(samples.repeats))):
        slot = (sampling["stored"] - 1 - age) % len(samples.repeats)
        point = samples.points[slot]
        allowed = True
        for i in range(len(point)):
            offset[i] = point[i] - walk.centre[i]
            allowed &= walk.lower[i] <= point[i] <= walk.upper[i]
        combine(z, offset, fit.inverse)
        key = max(dot(z, z), NEAR)
        full = count == sampling["capacity"]
        if not (allowed and key < (fit.keys[count - 1] if full else math.inf)):
            continue
        count += not full
        rank = count - 1
        while rank > 0 and fit.keys[rank - 1] > key:
            fit.keys[rank] = fit.keys[rank - 1]
            fit.slots[rank] = fit.slots[rank - 1]
            rank -= 1
        fit.keys[rank] = key
        fit.slots[rank] = slot
    return count


@compiled
def rise(walk: Walk, outputs: Floats) -> float:
    """Of the Lagrangian, from the centre."""
    total = 0.0
    for k in range(len(outputs)):
        total += walk.multipliers[k] * (outputs[k] - walk.levels[k])
    return total


@compiled
def locate(fit: Fit, walk: Walk, point: Floats) -> float:
    """Writes the point's z into the second of the fit's vectors. Returns its square."""
    copy(fit.vectors[0], point)
    add(fit.vectors[0], -1.0, walk.centre)
    combine(fit.vectors[1], fit.vectors[0], fit.inverse)
    return dot(fit.vectors[1], fit.vectors[1])


@compiled
def _gather(fit: Fit, walk: Walk, samples: Samples) -> None:
    """Sets the scale, and takes in the samples: their places, their errors, and what the mean leaves unexplained."""
    record = walk.records[0]
    d = len(walk.centre)
    chosen = _choose(fit, walk, samples)
    changes = fit.columns[0, : min(chosen, 2 * d + 1)]
    for rank in range(len(changes)):
        slot = fit.slots[rank]
        distance = math.sqrt(locate(fit, walk, samples.points[slot]))
        changes[rank] = abs(rise(walk, samples.outputs[slot])) / max(distance, 0.3)
    scale = record["scale"] = max(median(changes), record["noise"] / math.sqrt(record["repeats"]), 1e-150)
    z = fit.vectors[1]
    count = 0
    for rank in range(chosen):
        slot = fit.slots[rank]
        square = locate(fit, walk, samples.points[slot])
        height = rise(walk, samples.outputs[slot])
        if not height < WALL * scale * (1.0 + square) or (square > FARTHEST and count > 2 * d):
            continue
        for i in range(d):
            fit.z[i, count] = z[i]
        for k in range(len(walk.levels)):
            fit.weights[k, count] = samples.outputs[slot, k] - walk.levels[k]
        times(fit.vectors[0], walk.curvature, z)
        fit.weights[0, count] -= 0.5 * dot(fit.vectors[0], z)
        fit.squares[count] = square
        repeats = samples.repeats[slot]
        above = max(height - 2.0 * record["noise"] / math.sqrt(repeats), 0.0)
        fit.errors[0, count] = (record["noise"] / scale) ** 2 / repeats
        fit.errors[1, count] = (record["growth"] * above / scale) ** 2 / repeats
        fit.errors[2, count] = (record["remainder"] / scale) ** 2 * square * square * square
        count += 1
    fit.records[0]["count"] = count


@compiled
def polynomial(kernel: Record, product: float) -> float:
    return kernel["linear"] + product * (kernel["linear"] + product * (kernel["quadratic"] + product * kernel["cubic"]))


@compiled
def nearness(square: float) -> float:
    return 1.0 / math.sqrt(1.0 + NARROWNESS * max(square, 0.0))


@vectorised
def _factorise(fit: Fit) -> bool:
    kernel = fit.records[0]
    n = kernel["count"]
    for i in range(n):
        products = fit.products[i, : i + 1]
        near = fit.nearness[i]
        fill(products, 0.0)
        for axis in range(len(fit.z)):
            add(products, fit.z[axis, i], fit.z[axis])
        for j in range(i + 1):
            near[j] = nearness(fit.squares[i] + fit.squares[j] - 2.0 * products[j])
    jitter = 1e-14
    while jitter < 1.0:
        for i in range(n):
            row = fit.factor[i]
            for j in range(i + 1):
                row[j] = polynomial(kernel, fit.products[i, j]) + kernel["smooth"] * fit.nearness[i, j]
            add(row[: i + 1], kernel["round"] * fit.squares[i], fit.squares)
            row[i] += jitter * row[i] + fit.errors[0, i] + fit.errors[1, i] + fit.errors[2, i]
        if factorise(fit.factor, n):
            return True
        jitter *= 100.0
    return False


@entry
def regress(fit: Fit, walk: Walk, samples: Samples) -> bool:
    """Fits the model. False if the samples allow none."""
    record = walk.records[0]
    kernel = fit.records[0]
    copy_rows(fit.matrices[0], walk.axes)
    invert(fit.inverse, fit.matrices[0])
    _gather(fit, walk, samples)
    n = kernel["count"]
    scale = record["scale"]
    kernel["linear"] = LINEAR * LINEAR
    change = CHANGE * (1.0 + frobenius(walk.curvature) / math.sqrt(len(walk.centre)) / scale)
    kernel["quadratic"] = (change * affordable(len(walk.centre))) ** 2
    kernel["round"] = ROUND * change * change
    kernel["cubic"] = (record["cubic"] / scale) ** 2
    kernel["smooth"] = (record["smooth"] / scale) ** 2
    if n == 0 or not _factorise(fit):
        return False
    for k in range(len(walk.levels)):
        solve(fit.factor, fit.weights[k, :n])
    combine(fit.weights[-1, :n], walk.multipliers, fit.weights)
    return is_finite(fit.weights[-1, :n])


@compiled
def covary(fit: Fit, z: Floats) -> None:
    """Writes each sample's covariance with the point into the first of the fit's columns.

    Its gradient there is the second column times the sample's z, plus the third times the point's.
    """
    kernel = fit.records[0]
    n = kernel["count"]
    square = dot(z, z)
    covariance = fit.columns[0, :n]
    combine(covariance, z, fit.z)
    for i in range(n):
        shared = covariance[i]
        near = nearness(square + fit.squares[i] - 2.0 * shared)
        pull = kernel["smooth"] * NARROWNESS * near * near * near
        rounded = kernel["round"] * fit.squares[i]
        covariance[i] = polynomial(kernel, shared) + kernel["smooth"] * near + rounded * square
        fit.columns[1, i] = (
            kernel["linear"] + shared * (2.0 * kernel["quadratic"] + 3.0 * shared * kernel["cubic"]) + pull
        )
        fit.columns[2, i] = 2.0 * rounded - pull


@compiled
def predict(fit: Fit, walk: Walk, z: Floats) -> None:
    """Sets the fit's values, slopes and norms."""
    n = fit.records[0]["count"]
    weighted = fit.columns[3, :n]
    covary(fit, z)
    for k in range(len(fit.values)):
        weights = fit.weights[k, :n]
        for i in range(n):
            weighted[i] = weights[i] * fit.columns[1, i]
        fit.values[k] = walk.levels[k] + dot(weights, fit.columns[0])
        for axis in range(len(z)):
            fit.slopes[k, axis] = dot(weighted, fit.z[axis])
        add(fit.slopes[k], dot(weights, fit.columns[2]), z)
    for axis in range(len(z)):
        slope = dot(walk.curvature[axis], z)
        fit.values[0] += 0.5 * slope * z[axis]
        fit.slopes[0, axis] += slope
    for k in range(len(fit.values)):
        fit.norms[k] = math.sqrt(dot(fit.slopes[k], fit.slopes[k]))


@compiled
def measure_curvature(fit: Fit, walk: Walk) -> None:
    """Finds the eigenvalues and eigenvectors of the Lagrangian's Hessian at the centre."""
    kernel = fit.records[0]
    n = kernel["count"]
    hessian = fit.matrices[0]
    weighted = fit.columns[0, :n]
    along = fit.columns[1, :n]
    isotropic = 0.0
    for i in range(n):
        near = nearness(fit.squares[i])
        pull = kernel["smooth"] * NARROWNESS * near * near * near
        weighted[i] = fit.weights[-1, i] * (2.0 * kernel["quadratic"] + 3.0 * NARROWNESS * near * near * pull)
        isotropic += fit.weights[-1, i] * (2.0 * kernel["round"] * fit.squares[i] - pull)
    for a in range(len(hessian)):
        for i in range(n):
            along[i] = weighted[i] * fit.z[a, i]
        for b in range(a + 1):
            hessian[a, b] = hessian[b, a] = walk.curvature[a, b] + dot(along, fit.z[b])
        hessian[a, a] += isotropic
    diagonalise(hessian, fit.turn)
    for a in range(len(hessian)):
        fit.bends[a] = hessian[a, a]
    product(fit.directions, fit.turn, walk.axes)


@compiled
def explained(fit: Fit, covariance: Floats) -> float:
    """The part of a prior variance that the samples remove. `covariance` becomes its weights on the samples."""
    copy(fit.columns[3, : len(covariance)], covariance)
    solve(fit.factor, covariance)
    return dot(covariance, fit.columns[3])


@compiled
def variance_at(fit: Fit, z: Floats) -> float:
    """Of the model's value, in scales squared. The first column is left with the weights of the samples in it."""
    kernel = fit.records[0]
    covary(fit, z)
    square = dot(z, z)
    prior = polynomial(kernel, square) + kernel["smooth"] + kernel["round"] * square * square
    return max(prior - explained(fit, fit.columns[0, : kernel["count"]]), 0.0)


@compiled
def variance_of_change(fit: Fit, z: Floats) -> float:
    """From the centre, in scales squared."""
    kernel = fit.records[0]
    covariance = fit.columns[0, : kernel["count"]]
    square = dot(z, z)
    covary(fit, z)
    for i in range(len(covariance)):
        covariance[i] -= kernel["linear"] + kernel["smooth"] * nearness(fit.squares[i])
    prior = polynomial(kernel, square) - kernel["linear"] + 2.0 * kernel["smooth"] * (1.0 - nearness(square))
    return max(prior + kernel["round"] * square * square - explained(fit, covariance), 0.0)
