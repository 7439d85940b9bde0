"""Problems kept aside. Run them only to check a finished design, and tune nothing on them."""

import numpy as np

from . import applied, matter
from .base import Problem, boxed, displaced, planted, rows
from .classic import TAU, TINY


def levy(xp):
    def fun(z):
        w = z / 4
        body = w[..., :-1] ** 2 * (1 + 10 * xp.sin(np.pi * w[..., :-1] + 1) ** 2)
        return xp.sin(np.pi * w[..., 0]) ** 2 + body.sum(-1) + w[..., -1] ** 2 * (1 + xp.sin(TAU * w[..., -1]) ** 2)

    return fun


def bohachevsky(xp):
    def fun(z):
        a, b = z[..., :-1], z[..., 1:]
        return (a * a + 2 * b * b + 0.7 - 0.3 * xp.cos(3 * np.pi * a) - 0.4 * xp.cos(4 * np.pi * b)).sum(-1)

    return fun


def michalewicz() -> Problem:
    """The optimum is from Vanaret and others, "Certified global minima for a benchmark of difficult problems"."""

    def formula(xp):
        order = xp.asarray(np.arange(1, 8) / np.pi)
        return lambda x: -(xp.sin(x) * xp.sin(order * x * x) ** 20).sum(-1)

    return boxed("michalewicz", formula, 7, 0, np.pi, optimum=-6.6808853, needs_box=True)


def earthquake() -> Problem:
    """An epicentre from stacking the oscillating records of six stations: most basins have skipped a cycle."""
    stations = np.random.default_rng(31).uniform(-50, 50, (6, 2))
    solution = np.array([17.0, -23.0])

    def formula(xp):
        places, arrival = xp.asarray(stations), xp.asarray(np.linalg.norm(stations - solution, axis=1))

        def fun(x):
            lag = xp.sqrt(((x[..., None, :] - places) ** 2).sum(-1) + TINY) - arrival
            return 1 - (xp.cos(lag) * xp.exp(-((lag / 15) ** 2))).mean(-1)

        return fun

    return boxed("earthquake", formula, 2, -60, 60, solution=solution)


def rotors(length: int, width: int) -> Problem:
    """Planar spins on a thin torus, with random couplings that one state satisfies. Windings trap descents."""
    rng = np.random.default_rng(32)
    solution, sites = rng.uniform(-np.pi, np.pi, length * width), np.arange(length * width).reshape(length, width)
    first, second = np.tile(sites.ravel(), 2), np.r_[np.roll(sites, 1, 0).ravel(), np.roll(sites, 1, 1).ravel()]
    strengths = rng.uniform(0.1, 2, first.size)

    def formula(xp):
        i, j, strength = xp.asarray(first), xp.asarray(second), xp.asarray(strengths)
        twist = xp.asarray(solution[first] - solution[second])
        return lambda x: (strength * (1 - xp.cos(x[..., i] - x[..., j] - twist))).sum(-1)

    return boxed("rotors", formula, length * width, -TAU, TAU, solution=solution)


def crystal() -> Problem:
    """Four atoms in a centrosymmetric planar cell, from diffraction intensities."""
    reflections = np.array([(h, k) for h in range(4) for k in range(-3, 4) if (h, k) > (0, 0)], float)

    def model(xp):
        miller, weight = xp.asarray(TAU * reflections.T), xp.asarray(np.array([[1.0], [0.8], [0.7], [0.5]]))
        return lambda x: (weight * xp.cos(rows(x, 2) @ miller)).sum(-2) ** 2

    return planted("crystal", model, np.random.default_rng(33).uniform(0.05, 0.95, 8), 0, 1)


def two_planets() -> Problem:
    """Radial velocities at uneven times. Each planet has an amplitude (m/s), a period (days) and a phase."""
    days = np.sort(np.random.default_rng(34).uniform(0, 200, 40))

    def model(xp):
        time = xp.asarray(days)

        def predict(x):
            amplitude, period, phase = (rows(x, 3)[..., axis, None] for axis in range(3))
            return (amplitude * xp.sin(TAU * time / period + phase)).sum(-2)

        return predict

    truth = [31, 14.65, 0.8, 11, 44.4, -2.1]
    return planted("two-planets", model, truth, np.tile([0, 5, -4], 2), np.tile([80, 120, 4], 2))


def linkage() -> Problem:
    """A four-bar linkage must trace a curve: three lengths, the tracer's offset, and the frame's place and angle."""

    def model(xp):
        angle = xp.asarray(np.linspace(0, TAU, 16, endpoint=False))

        def predict(x):
            crank, coupler, rocker, along, across, east, north, tilt, lead = (x[..., axis, None] for axis in range(9))
            pin_x, pin_y = crank * xp.cos(angle + lead), crank * xp.sin(angle + lead)
            span = (4 - pin_x) ** 2 + pin_y**2
            ahead = (coupler**2 - rocker**2 + span) / (2 * span)
            beside = xp.sqrt(xp.clip(coupler**2 / span - ahead**2, 1e-6, None))
            u, v = along * ahead - across * beside, along * beside + across * ahead
            px, py = pin_x + u * (4 - pin_x) + v * pin_y, pin_y - u * pin_y + v * (4 - pin_x)
            cos, sin = xp.cos(tilt), xp.sin(tilt)
            return xp.concatenate([east + cos * px - sin * py, north + sin * px + cos * py], -1)

        return predict

    lower, upper = [0.2, 1, 1, -2, -2, -6, -6, -4, -4], [3, 7, 7, 2, 2, 6, 6, 4, 4]
    return planted("linkage", model, [1.6, 3.6, 3.1, 0.6, 0.7, -1.2, 0.8, 0.5, 1.1], lower, upper)


def composite_pulse(pulses: int) -> Problem:
    """The phases of a train of quarter turns that gives a spin a wanted response over a band of detunings."""
    detuning = np.linspace(-1.2, 1.2, 9)
    rate = np.hypot(1, detuning)
    tipped = np.sin(rate * np.pi / 4) / rate
    keep, flip = np.cos(rate * np.pi / 4) - 1j * detuning * tipped, -1j * tipped

    def model(xp):
        quarter_turn = xp.asarray(np.array([[keep, flip], [flip, keep.conj()]]))
        spin, initial = xp.asarray(np.array([[0.5j], [-0.5j]])), xp.asarray(np.array([[1.0], [0.0]]))

        def predict(phases):
            state, frames = initial, xp.exp(phases[..., None, None] * spin)
            for pulse in range(pulses):
                frame = frames[..., pulse, :, :]
                state = (quarter_turn * (state * frame)[..., None, :, :]).sum(-2) * frame.conj()
            up, down = state[..., 0, :], state[..., 1, :]
            transverse = up.conj() * down
            return xp.concatenate([transverse.real, transverse.imag, up.real**2 + up.imag**2], -1)

        return predict

    return planted("composite-pulse", model, np.random.default_rng(35).uniform(-3, 3, pulses), -np.pi, np.pi)


def equaliser() -> Problem:
    """Four peaking filters must match a response in dB. Each has a frequency (Hz), a gain (dB) and a quality."""

    def model(xp):
        hertz = xp.asarray(np.geomspace(50, 12000, 48))

        def predict(x):
            centre, gain, quality = (rows(x, 3)[..., axis, None] for axis in range(3))
            off, boost = (quality * (hertz / centre - centre / hertz)) ** 2, xp.exp(gain * np.log(10) / 20)
            return 10 * xp.log10((off + boost) / (off + 1 / boost)).sum(-2)

        return predict

    truth = [180, 6, 1.2, 900, -8, 3, 2600, 4, 0.8, 7500, -5, 4]
    return planted("equaliser", model, truth, np.tile([50, -12, 0.3], 4), np.tile([12000, 12, 8], 4))


def backbone(atoms: int) -> np.ndarray:
    """A kinked chain with unit bonds, centred on the origin."""
    bonds = np.random.default_rng(36).normal(size=(atoms, 3))
    chain = np.cumsum(bonds / np.linalg.norm(bonds, axis=1, keepdims=True), axis=0)
    return chain - chain.mean(0)


ASIDE = [
    displaced("levy", levy, 14, 10, seed=41),
    displaced("bohachevsky", bohachevsky, 10, 15, seed=42),
    michalewicz(),
    earthquake(),
    matter.morse(14, stiffness=6, optimum=-45.619277),
    applied.distance_geometry("nmr-distances", backbone(20), cutoff=2.3, reach=6),
    rotors(36, 2),
    crystal(),
    two_planets(),
    linkage(),
    composite_pulse(8),
    equaliser(),
]
