"""What is left in a set of residuals: their strongest frequencies, and whether they look like noise."""

import math

from gradswarm.engine.numerics.compiled import Floats, compiled
from gradswarm.engine.numerics.fft import transform
from gradswarm.engine.numerics.vectors import dot, fill
from gradswarm.engine.searches.fits.state import Clues


@compiled
def find_tones(residuals: Floats, clues: Clues, tones: Floats, fine: bool) -> float:
    """Fills `tones` with the frequencies of the highest peaks. Returns the highest one's power over the mean power."""
    halvings = 0 if fine else clues.grid[0]["halvings"]
    count = clues.wave.shape[1] >> halvings
    power = clues.wave[0, :count]
    imaginary = clues.wave[1, :count]
    fill(power, 0.0)
    fill(imaginary, 0.0)
    mean = 0.0
    for k in range(len(residuals)):
        mean += residuals[k] / len(residuals)
    for k in range(len(residuals)):
        power[clues.cells[k] >> halvings] += residuals[k] - mean
    transform(power, imaginary, clues.turns)
    resolution = 1.0 / (clues.wave.shape[1] * clues.grid[0]["step"])
    last = count // 2
    for k in range(last + 2):
        power[k] = power[k] ** 2 + imaginary[k] ** 2
    ceiling = math.inf
    highest = 0.0
    for slot in range(len(tones)):
        peak = 0
        for k in range(1, last + 1):
            if power[k - 1] < power[k] < ceiling and power[k] >= power[k + 1] and (peak == 0 or power[k] > power[peak]):
                peak = k
        if peak == 0:
            tones[slot] = tones[0] if slot else resolution
            continue
        below = power[peak - 1]
        above = power[peak + 1]
        ceiling = power[peak]
        tones[slot] = resolution * (peak + 0.5 * (above - below) / (2.0 * ceiling - above - below))
        highest = max(highest, ceiling)
    return highest / dot(residuals, residuals)


@compiled
def smoothness(residuals: Floats, clues: Clues) -> float:
    """The correlation of each residual with its neighbour."""
    total = 0.0
    for k in range(1, len(residuals)):
        total += residuals[clues.order[k]] * residuals[clues.order[k - 1]]
    return total / dot(residuals, residuals)


@compiled
def looks_like_noise(residuals: Floats, clues: Clues, tones: Floats, fine: bool) -> bool:
    """No drift, spike or tone stands out. White Gaussian noise passes about 98 times in 100."""
    count = len(residuals)
    total = dot(residuals, residuals)
    spike = 0.0
    for k in range(count):
        spike = max(spike, residuals[k] ** 2)
    if smoothness(residuals, clues) > 2.3 / math.sqrt(count) or spike > (2.0 * math.log(count) + 8.0) * total / count:
        return False
    return find_tones(residuals, clues, tones, fine) < math.log(clues.wave.shape[1] if fine else count) + 4.5
