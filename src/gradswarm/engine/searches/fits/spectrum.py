"""What is left in a set of residuals: their strongest frequencies, and whether they look like noise."""

import math

from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.numerics.fft import transform
from gradswarm.engine.numerics.vectors import dot, fill
from gradswarm.engine.searches.fits.state import Samples


@compiled
def row_for(lane: Record, samples: Samples) -> int:
    return lane["data_set"] % len(samples.grid)


@compiled
def find_tones(residuals: Floats, samples: Samples, row: int, tones: Floats, fine: bool) -> float:
    """Fills `tones` with the frequencies of the highest peaks. Returns the highest one's power over the mean power."""
    halvings = 0 if fine else samples.grid[row]["halvings"]
    count = samples.wave.shape[1] >> halvings
    power = samples.wave[0, :count]
    imaginary = samples.wave[1, :count]
    fill(power, 0.0)
    fill(imaginary, 0.0)
    mean = 0.0
    for k in range(len(residuals)):
        mean += residuals[k] / len(residuals)
    for k in range(len(residuals)):
        power[samples.cells[row, k] >> halvings] += residuals[k] - mean
    transform(power, imaginary, samples.turns)
    resolution = 1.0 / (samples.wave.shape[1] * samples.grid[row]["step"])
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
def smoothness(residuals: Floats, samples: Samples, row: int) -> float:
    """The correlation of each residual with its neighbour."""
    total = 0.0
    for k in range(1, len(residuals)):
        total += residuals[samples.order[row, k]] * residuals[samples.order[row, k - 1]]
    return total / dot(residuals, residuals)


@compiled
def find_bump(residuals: Floats, samples: Samples, row: int, widest: int) -> tuple[int, int, float]:
    """The run of neighbours whose sum stands out most: its start, its width, and the squares that it accounts for."""
    count = len(residuals)
    sums = samples.sums
    for k in range(count):
        sums[k + 1] = sums[k] + residuals[samples.order[row, k]]
    mean = sums[count] / count
    best = 0, 1, 0.0
    width = 1
    while width <= widest:
        for start in range(0, count - width + 1, max(1, width // 4)):
            squares = (sums[start + width] - sums[start] - mean * width) ** 2 / width
            if squares > best[2]:
                best = start, width, squares
        width *= 2
    return best


@compiled
def looks_like_noise(residuals: Floats, samples: Samples, row: int, tones: Floats, fine: bool) -> bool:
    """No drift, bump or tone stands out. White Gaussian noise passes about 98 times in 100."""
    count = len(residuals)
    if smoothness(residuals, samples, row) > 2.3 / math.sqrt(count):
        return False
    squares = find_bump(residuals, samples, row, count // 4)[2]
    if squares > (2.0 * math.log(count) + 9.0) * dot(residuals, residuals) / count:
        return False
    return find_tones(residuals, samples, row, tones, fine) < math.log(samples.wave.shape[1] if fine else count) + 4.5
