"""Models to be recovered from their own output, in many trades. Each has a planted optimum of 0."""

import numpy as np

from .base import Problem, planted, rows, squared_distances
from .classic import TAU, TINY


def columns(x):
    """Each variable, ready to broadcast along an axis of samples."""
    return [x[..., axis, None] for axis in range(x.shape[-1])]


def turned(xp, angle, first, second):
    cos, sin = xp.cos(angle), xp.sin(angle)
    return cos * first - sin * second, sin * first + cos * second


def point_sources() -> Problem:
    """Three buried masses, each with a place, a depth and a size, from gravity on a grid at the surface."""
    grid = np.mgrid[-9:9:6j, -9:9:6j].reshape(2, -1)

    def model(xp):
        east, north = xp.asarray(grid[0].copy()), xp.asarray(grid[1].copy())

        def predict(x):
            a, b, depth, mass = columns(rows(x, 4))
            return (mass * depth / ((east - a) ** 2 + (north - b) ** 2 + depth**2) ** 1.5).sum(-2)

        return predict

    truth = [-8.1, 3.2, 2.5, 60, 2.4, -6.6, 4.1, -90, 6.9, 8.3, 1.7, 25]
    return planted("point-sources", model, truth, np.tile([-10, -10, 1, -100], 3), np.tile([10, 10, 8, 100], 3))


def completion(size: int, rank: int, share: float) -> Problem:
    """Two thin factors of a matrix, from a `share` of its entries."""
    rng = np.random.default_rng(51)
    first, second = np.nonzero(rng.random((size, size)) < share)

    def model(xp):
        i, j = xp.asarray(first), xp.asarray(second + size)
        return lambda x: (rows(x, rank)[..., i, :] * rows(x, rank)[..., j, :]).sum(-1)

    return planted("completion", model, rng.uniform(-2, 2, 2 * size * rank), -3, 3)


def all_pole_filter() -> Problem:
    """Four resonances, each a radius and an angle, from the gain in dB."""

    def model(xp):
        turn = xp.asarray(np.linspace(0.05, 3.1, 40))

        def predict(x):
            radius, angle = columns(rows(x, 2))
            near = 1 + radius**2 - 2 * radius * xp.cos(turn - angle)
            far = 1 + radius**2 - 2 * radius * xp.cos(turn + angle)
            return -10 * xp.log10(near * far).sum(-2)

        return predict

    truth = [0.97, 0.31, 0.9, 0.62, 0.95, 1.9, 0.8, 2.9]
    return planted("all-pole-filter", model, truth, 0, np.tile([0.99, np.pi], 4), needs_box=True)


def predator_prey() -> Problem:
    """Lotka and Volterra's four rates, from several cycles. The populations are stepped in their logarithms."""

    def model(xp):
        # A product with this keeps JAX from fusing every step into each later one, which takes it minutes.
        swap = xp.asarray(1 - np.eye(2))

        def predict(x):
            birth, hunting, death, feeding = columns(x)
            prey, predators, seen = 0.5 + 0 * birth, -0.7 + 0 * birth, []
            for _ in range(40):
                prey = prey + 0.3 * (birth - hunting * xp.exp(3 * xp.tanh(predators / 3)))
                predators = predators + 0.3 * (feeding * xp.exp(3 * xp.tanh(prey / 3)) - death)
                both = xp.concatenate([predators, prey], -1) @ swap
                prey, predators = columns(both)
                seen.append(prey)
            return xp.concatenate(seen[1::2], -1)

        return predict

    return planted("predator-prey", model, [1.7, 1.1, 1.3, 0.45], 0.1, 2, needs_box=True)


def antenna(elements: int) -> Problem:
    """The places of a sparse array's elements, in wavelengths, from its power pattern."""

    def model(xp):
        sines = xp.asarray(TAU * np.linspace(0.02, 1, 30))

        def predict(x):
            phase = x[..., None] * sines
            return ((1 + xp.cos(phase).sum(-2)) ** 2 + xp.sin(phase).sum(-2) ** 2) / elements

        return predict

    return planted("antenna", model, np.random.default_rng(52).uniform(0, 6, elements), 0, 6)


def registration() -> Problem:
    """The turn, shift and zoom that lay one texture on another."""
    rng = np.random.default_rng(53)
    pixels, waves, phases = rng.uniform(-1, 1, (2, 40)), 3.5 * rng.normal(size=(2, 6, 1)), rng.uniform(0, TAU, (6, 1))

    def model(xp):
        u, v, across, along, phase = (xp.asarray(each.copy()) for each in (*pixels, *waves, phases))

        def predict(x):
            angle, east, north, zoom = columns(x)
            a, b = turned(xp, angle, zoom * u, zoom * v)
            return xp.sin(across * (a + east)[..., None, :] + along * (b + north)[..., None, :] + phase).sum(-2)

        return predict

    return planted("registration", model, [2.2, -0.85, 0.4, 1.3], [-np.pi, -1, -1, 0.5], [np.pi, 1, 1, 1.5])


def decays() -> Problem:
    """Three amplitudes and rates. The valley is long and flat."""

    def model(xp):
        time = xp.asarray(np.geomspace(0.005, 20, 30))
        return lambda x: (rows(x, 2)[..., :1] * xp.exp(-rows(x, 2)[..., 1:] * time)).sum(-2)

    truth = [8, 31, -6, 2.2, 3, 0.17]
    return planted("decays", model, truth, np.tile([-10, 0], 3), np.tile([10, 50], 3), needs_box=True)


def quadratic_system(size: int) -> Problem:
    """Random quadratic equations, a few more than there are unknowns."""
    rng = np.random.default_rng(54)
    left, right, linear = rng.normal(size=(3, size, size + 3))

    def model(xp):
        a, b, c = xp.asarray(left), xp.asarray(right), xp.asarray(linear)
        return lambda x: (x @ a) * (x @ b) + x @ c

    return planted("quadratic-system", model, rng.uniform(-2, 2, size), -2, 2)


def camera() -> Problem:
    """A camera's attitude, place and focal length, from where it sees eight landmarks that lie nearly in a plane."""
    marks = np.random.default_rng(61).uniform(-1, 1, (3, 8)) * [[2], [2], [0.3]]

    def model(xp):
        a, b, c = (xp.asarray(each.copy()) for each in marks)

        def predict(x):
            roll, pitch, yaw, east, north, away, focus = columns(x)
            u, v = turned(xp, yaw, a, b)
            u, w = turned(xp, pitch, u, c)
            v, w = turned(xp, roll, v, w)
            return xp.concatenate([focus * (u + east) / (w + away), focus * (v + north) / (w + away)], -1)

        return predict

    lower, upper = [-np.pi, -np.pi, -np.pi, -3, -3, 4, 200], [np.pi, np.pi, np.pi, 3, 3, 30, 2000]
    return planted("camera", model, [0.7, -0.5, 2.8, 2.4, -1.1, 9, 850], lower, upper, needs_box=True)


def tensor(size: int, rank: int) -> Problem:
    """Three factors of a cube, whose columns are much alike."""
    rng = np.random.default_rng(62)
    truth = 0.8 * rng.uniform(-1, 1, (3 * size, 1)) + 0.6 * rng.uniform(-1, 1, (3 * size, rank))

    def model(xp):
        def predict(x):
            a, b, c = (rows(x, rank)[..., k * size : (k + 1) * size, :] for k in range(3))
            cube = (a[..., :, None, None, :] * b[..., None, :, None, :] * c[..., None, None, :, :]).sum(-1)
            return cube.reshape((*x.shape[:-1], -1))

        return predict

    return planted("tensor", model, truth, -2, 2)


def impedance() -> Problem:
    """A resistor and two arcs in series. Each arc has a resistance, the decade of its time, and a depression."""

    def model(xp):
        decade = xp.asarray(np.linspace(-1, 6, 22))

        def predict(x):
            resistance, time, power = columns(rows(x[..., 1:], 3))
            size = xp.exp(np.log(10) * power * (decade + time))
            real, imaginary = 1 + size * xp.cos(power * np.pi / 2), size * xp.sin(power * np.pi / 2)
            share = resistance / (real**2 + imaginary**2)
            return xp.concatenate([x[..., :1] + (share * real).sum(-2), (share * imaginary).sum(-2)], -1)

        return predict

    lower, upper = [0, 0, -8, 0.4, 0, -8, 0.4], [500, 500, 2, 1, 500, 2, 1]
    return planted("impedance", model, [12, 35, -4.6, 0.92, 260, -1.3, 0.71], lower, upper, needs_box=True)


def ringdown() -> Problem:
    """Three damped tones, each an amplitude, a frequency, a damping and a phase."""

    def model(xp):
        time = xp.asarray(np.linspace(0, 3, 60))

        def predict(x):
            amplitude, hertz, damping, phase = columns(rows(x, 4))
            return (amplitude * xp.exp(-damping * time) * xp.cos(TAU * hertz * time + phase)).sum(-2)

        return predict

    truth = [2.5, 1.3, 0.4, 0.3, 1.1, 4.7, 0.9, -2.6, 0.6, 8.4, 0.2, 1.7]
    lower, upper = np.tile([0, 0.1, 0, -np.pi], 3), np.tile([4, 9, 3, np.pi], 3)
    return planted("ringdown", model, truth, lower, upper, needs_box=True)


def reflectors() -> Problem:
    """Four echoes of a Ricker wavelet, each a delay and a signed strength."""

    def model(xp):
        time = xp.asarray(np.linspace(0, 1, 70))

        def predict(x):
            delay, strength = columns(rows(x, 2))
            lag = (np.pi * 11 * (time - delay)) ** 2
            return (strength * (1 - 2 * lag) * xp.exp(-lag)).sum(-2)

        return predict

    truth = [0.08, 0.9, 0.41, -0.5, 0.5, 0.35, 0.88, -0.2]
    return planted("reflectors", model, truth, np.tile([0, -1], 4), 1)


def sensors(count: int) -> Problem:
    """Places in a square, from each one's distances to its five nearest."""
    places = np.random.default_rng(63).uniform(0, 10, (count, 2))
    nearest = np.linalg.norm(places[:, None] - places, axis=-1).argsort(1)[:, 1:6]

    def model(xp):
        distances = squared_distances(xp, np.repeat(np.arange(count), 5), nearest.ravel())
        return lambda x: xp.sqrt(distances(rows(x, 2)) + TINY)

    return planted("sensors", model, places, 0, 10)


def hologram(size: int) -> Problem:
    """The phases of a mask, from the brightness of its far field."""
    spread = TAU * np.outer(np.arange(size), np.arange(2 * size)) / (2 * size)

    def model(xp):
        delay = xp.asarray(spread)

        def predict(x):
            phase = x[..., None] + delay
            return (xp.cos(phase).sum(-2) ** 2 + xp.sin(phase).sum(-2) ** 2) / size

        return predict

    return planted("hologram", model, np.random.default_rng(64).uniform(0, TAU, size), 0, TAU)


def logistic_map() -> Problem:
    """A chaotic map's rate and first value, from its first nine steps."""

    def model(xp):
        def predict(x):
            rate, value = columns(x)
            seen = []
            for _ in range(9):
                value = rate * value * (1 - value)
                seen.append(value)
            return xp.concatenate(seen, -1)

        return predict

    return planted("logistic-map", model, [3.91, 0.23], [2.5, 0], [4, 1], needs_box=True)
