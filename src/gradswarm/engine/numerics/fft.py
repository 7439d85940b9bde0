"""A fast Fourier transform that allocates nothing."""

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, compiled


def new_turns(size: int) -> Floats:
    """The cosines and sines for transforms of up to `size` values."""
    angles = np.arange(size // 2) * (2.0 * np.pi / size)
    return np.array([np.cos(angles), np.sin(angles)])


@compiled
def transform(real: Floats, imaginary: Floats, turns: Floats) -> None:
    """In place, of the values in `real`, whose number is a power of two. `imaginary` must hold zeros."""
    size = len(real)
    mirror = 0
    for i in range(1, size):
        bit = size >> 1
        while mirror & bit:
            mirror = mirror ^ bit
            bit = bit >> 1
        mirror ^= bit
        if i < mirror:
            real[i], real[mirror] = real[mirror], real[i]
    half = 1
    while half < size:
        stride = turns.shape[1] // half
        for block in range(size // (2 * half)):
            for k in range(half):
                a = 2 * half * block + k
                b = a + half
                cosine = turns[0, k * stride]
                sine = turns[1, k * stride]
                turned = real[b] * cosine - imaginary[b] * sine
                lifted = real[b] * sine + imaginary[b] * cosine
                real[b] = real[a] - turned
                imaginary[b] = imaginary[a] - lifted
                real[a] = real[a] + turned
                imaginary[a] = imaginary[a] + lifted
        half *= 2
