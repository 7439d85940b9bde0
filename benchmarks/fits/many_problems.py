"""Thousands of small data sets for one model, each with its own parameters."""

import numpy as np


def lifetime(t, amplitude, tau, dark):
    return amplitude * np.exp(-t / tau) + dark


def line(f, depth, centre, width, level):
    return level - depth / (1 + ((f - centre) / width) ** 2)


def ramsey(t, amplitude, frequency, phase, decay, offset):
    return amplitude * np.exp(-t / decay) * np.cos(2 * np.pi * frequency * t + phase) + offset


def dose(molar, bottom, top, ec50, hill):
    return bottom + (top - bottom) / (1 + (ec50 / molar) ** hill)


def doublet(x, a, left, width, b, right, breadth, level):
    return level + a * np.exp(-0.5 * ((x - left) / width) ** 2) + b * np.exp(-0.5 * ((x - right) / breadth) ** 2)


# The model, x, the ranges of the true parameters, and the noise.
FAMILIES = {
    "pixels: decay": (lifetime, np.linspace(0, 2e-8, 32), [(200, 2000), (5e-10, 6e-9), (0, 50)], 10.0),
    "pixels: resonance": (
        line,
        np.linspace(2.8e9, 2.94e9, 64),
        [(1e3, 3e3), (2.81e9, 2.93e9), (2e6, 8e6), (9e4, 1e5)],
        150.0,
    ),
    "qubits: Ramsey": (
        ramsey,
        np.linspace(0, 2e-5, 60),
        [(0.3, 0.5), (1e5, 1.2e6), (-3, 3), (8e-6, 4e-5), (0.45, 0.55)],
        0.04,
    ),
    "wells: dose": (dose, np.geomspace(1e-10, 1e-4, 16), [(0, 10), (80, 110), (1e-8, 1e-6), (0.7, 2)], 3.0),
    "spectra: doublet": (
        doublet,
        np.linspace(0, 10, 80),
        [(1, 3), (2.5, 5), (0.3, 0.8), (1, 3), (5, 7.5), (0.3, 0.8), (0, 1)],
        0.1,
    ),
}


def simulate(name, count, seed=0):
    """Returns the model, x, the data sets, their true parameters and the noise."""
    model, x, ranges, noise = FAMILIES[name]
    rng = np.random.default_rng(seed)
    truths = rng.uniform(*np.transpose(ranges), (count, len(ranges)))
    return model, x, model(x, *truths.T[:, :, None]) + noise * rng.standard_normal((count, len(x))), truths, noise
