"""Candidate values for the parameters that are not linear.

Nothing says what a parameter means, so each value is of one kind, such as a position among the samples or a frequency
seen in the residuals. The search learns which kinds serve which parameter.
"""

import math

from gradswarm.engine.numerics.compiled import Floats, Record, Records, compiled, piece
from gradswarm.engine.numerics.random import Stream, below, log_uniform, normal, uniform
from gradswarm.engine.searches.fits.minima import POOR
from gradswarm.engine.searches.fits.spectrum import find_tones, row_for
from gradswarm.engine.searches.fits.state import TONES, Clues, Homes

UNIT, WILD, EXTREME, NEARBY, SIBLING, BOX, HEIGHT = range(7)
POSITION, WIDTH, RATE, QUALITY, POWER, FREQUENCY, ANGULAR, PERIOD, KINDS = range(7, 16)  # these need a predictor
KEPT = -1  # in place of a kind, for a value that was not redrawn
CURIOSITY = 0.3  # the share of draws that ignore what has been learnt; twice this while the best fit is poor
FEATURE = (POSITION, WIDTH, QUALITY, UNIT, POSITION, WIDTH, QUALITY, RATE)  # the kinds of a focused draw
PROVEN = 2.0  # the credit with which a kind is kept in a focused draw
HINTED = 0.7  # the share of draws that take a hint, where there is one
DARING = 0.01  # the chance of keeping a value with which calls were found to run on


@compiled
def _choose_kind(credit: Floats, kinds: int, doubt: float, stream: Stream) -> int:
    if uniform(stream) < CURIOSITY * (2.0 if doubt >= POOR else 1.0):
        return below(stream, kinds)
    left = 0.0
    for kind in range(kinds):
        left += credit[kind]
    left *= uniform(stream)
    for kind in range(kinds):
        left -= credit[kind]
        if left < 0.0:
            return kind
    return UNIT


@compiled
def _is_proven(credit: Floats, kind: int) -> bool:
    return kind in FEATURE and credit[kind] > PROVEN


@compiled
def credit_kinds(credit: Floats, value: float, axes: Records) -> None:
    """Credits the kinds that could have given this value of a good fit, however a descent came to it."""
    for axis in axes:
        remote = axis["reach"] > 10.0 * axis["span"]
        if remote and abs(abs(value) - axis["reach"]) <= axis["span"]:
            credit[POSITION] += 2.0 * PROVEN
        for kind, width in (
            (WIDTH, abs(value)),
            (RATE, 1.0 / abs(value)),
            (QUALITY, remote * axis["reach"] / abs(value)),
        ):
            credit[kind] += PROVEN * (axis["spacing"] < width < 100.0 * axis["span"])


@compiled
def _poorly_fitted_sample(residuals: Floats, stream: Stream) -> int:
    """A sample drawn by the fourth power of its residual, which singles out even a narrow peak."""
    largest = 1e-300
    left = 0.0
    for k in range(len(residuals)):
        largest = max(largest, abs(residuals[k]))
    for k in range(len(residuals)):
        left += (residuals[k] / largest) ** 4
    left *= uniform(stream)
    for k in range(len(residuals)):
        left -= (residuals[k] / largest) ** 4
        if left < 0.0:
            return k
    return below(stream, len(residuals))


@compiled
def _signed(value: float, chance: float, stream: Stream) -> tuple[float, float]:
    return -value if uniform(stream) < chance else value, abs(value)


@compiled
def _from_samples(
    kind: int, lane: Record, index: int, data: Record, clues: Clues, homes: Homes, stream: Stream
) -> tuple[float, float]:
    """A value in the units of a predictor, or of a power of one, and its length."""
    row = row_for(lane, clues.samples)
    which = below(stream, clues.samples.axes.shape[1])
    axis = clues.samples.axes[row, which]
    residuals = homes.residuals[index]
    narrowest = axis["spacing"] if uniform(stream) < 0.5 else max(axis["spacing"], axis["span"] / 30.0)
    width = log_uniform(stream, 0.7 * narrowest, 2.0 * axis["span"])
    at_bump = lane["focused"] or uniform(stream) < 0.2
    along = clues.samples.predictors[row, which]
    bump = clues.samples.order[row, lane["bump_start"] : lane["bump_start"] + lane["bump_width"]]
    if at_bump:
        width = (abs(along[bump[-1]] - along[bump[0]]) + axis["spacing"]) * log_uniform(stream, 0.25, 1.0)
    if kind == POSITION:
        sample = _poorly_fitted_sample(residuals, stream) if uniform(stream) < 0.6 else below(stream, len(residuals))
        position = along[bump[len(bump) // 2] if at_bump else sample] + normal(stream) * (0.3 * axis["spacing"])
        if uniform(stream) < 0.15:
            position += normal(stream) * axis["span"]
        elif uniform(stream) < 0.1:  # just beyond an end, as a threshold or a singularity lies
            end = clues.samples.order[row, -below(stream, 2)]
            return along[end] + math.copysign(0.3 * width, along[end] - position), width
        return _signed(position, 0.04, stream)[0], axis["span"]
    if kind == WIDTH:
        return _signed(width, 0.1, stream)
    if kind == RATE:
        return _signed(1.0 / width, 0.2, stream)
    if kind == QUALITY:  # a resonance's position over its width
        return _signed(axis["reach"] / width if axis["reach"] > 10.0 * axis["span"] else math.nan, 0.0, stream)
    if kind == POWER:
        base = width if uniform(stream) < 0.4 else axis["reach"]
        exponent = (1.0 + below(stream, 3)) * (1.0 if uniform(stream) < 0.45 else -1.0)
        return _signed(base**exponent * log_uniform(stream, 0.1, 30.0), 0.3, stream)
    if not lane["tones_known"]:
        fine = data["doubt"] > 1.0 and data["descents"] > 16 and uniform(stream) < 0.03 * data["doubt"]
        find_tones(residuals, clues.samples, row, homes.tones[index], fine)
        lane["tones_known"] = True
    tone = homes.tones[index, 0 if uniform(stream) < 0.5 else below(stream, TONES)]
    if uniform(stream) < 0.2:  # a harmonic, as in sin² or a pulse train
        tone *= 2.0 if uniform(stream) < 0.3 else 0.5
    if uniform(stream) < 0.15:  # the model may convert units, as with megahertz and nanoseconds
        tone *= 1e3 ** ((1.0 + below(stream, 3)) * (1.0 if uniform(stream) < 0.5 else -1.0))
    value = tone if kind == FREQUENCY else 2.0 * math.pi * tone if kind == ANGULAR else 1.0 / tone
    return _signed(value, clues.samples.grid[row]["backward"], stream)


@compiled
def _from_parameters(
    kind: int, i: int, data: Record, clues: Clues, point: Floats, lengths: Floats, stream: Stream
) -> tuple[float, float]:
    """A value that owes nothing to the predictors, and its length. NaN where the kind does not apply."""
    low = clues.lower[i]
    high = clues.upper[i]
    if kind == UNIT:
        return _signed(log_uniform(stream, 0.1, 10.0), 0.3, stream)[0], 1.0
    if kind in (WILD, EXTREME):
        decades = (3.0 if kind == WILD else 16.0) * (1.0 if uniform(stream) < 0.4 else 2.4)
        return _signed(log_uniform(stream, 10.0**-decades, 10.0**decades), 0.3, stream)
    if kind == HEIGHT:
        height = data["height"] if uniform(stream) < 0.5 else data["level"]
        return _signed(height * math.exp(normal(stream) * log_uniform(stream, 0.1, 3.0)), 0.2, stream)
    if kind == BOX:
        if high - low == math.inf:
            edge = low if low > -math.inf else high
            gap = max(abs(edge), lengths[i]) * log_uniform(stream, 1e-3, 1e3)
            return edge + gap if low > -math.inf else edge - gap, gap
        if low >= 0.0 and uniform(stream) < 0.5:
            return _signed(log_uniform(stream, max(low, 1e-9 * high), high), 0.0, stream)
        return low + uniform(stream) * (high - low), high - low
    j = i if kind == NEARBY else below(stream, len(point))
    if clues.linear[j]:
        return math.nan, 0.0
    if uniform(stream) < 0.5:
        return point[j] + normal(stream) * lengths[j] * log_uniform(stream, 0.3, 10.0), lengths[j]
    return _signed(point[j] * math.exp(normal(stream) * log_uniform(stream, 0.3, 4.0)), 0.2, stream)


@piece
def redraw(
    i: int,
    lane: Record,
    index: int,
    data: Record,
    clues: Clues,
    homes: Homes,
    point: Floats,
    stream: Stream,
) -> None:
    """Gives parameter `i` of `point` a new value within its bounds."""
    lengths = homes.drawn_lengths[index]
    kinds = KINDS if clues.samples.axes.shape[1] else POSITION
    if lane["idle"] >= 0 and uniform(stream) < 0.3:  # no descent can refine it, so small moves must
        value = point[i] + normal(stream) * lengths[i] * log_uniform(stream, 1e-4, 0.3)
        point[i] = min(max(value, clues.lower[i]), clues.upper[i])
        homes.kinds[index, 0, i] = KEPT
        return
    hints = clues.hints[lane["data_set"]]
    if len(hints) and hints[0, i] == hints[0, i] and uniform(stream) < HINTED:
        point[i] = hints[int(len(hints) * uniform(stream) ** 3), i]
        backward = clues.samples.grid[0]["backward"]
        if backward and -point[i] >= clues.lower[i]:
            point[i] = _signed(point[i], backward, stream)[0]
        lengths[i] = min(abs(point[i]), clues.upper[i] - clues.lower[i])
        homes.kinds[index, 0, i] = KEPT
        return
    for attempt in range(40):
        kind = BOX if attempt == 39 else _choose_kind(homes.credit[i], kinds, data["doubt"], stream)
        if lane["focused"] and attempt < 8 and not _is_proven(homes.credit[i], kind):
            kind = FEATURE[below(stream, len(FEATURE))]
        if kind in (WILD, EXTREME) and homes.decades[i] != 0.0 and uniform(stream) < 0.5:
            value = homes.decades[i] * log_uniform(stream, 0.3, 3.0)
            length = abs(value)
        elif kind >= POSITION:
            value, length = _from_samples(kind, lane, index, data, clues, homes, stream)
        else:
            value, length = _from_parameters(kind, i, data, clues, point, lengths, stream)
        quick = clues.quick[0, i] <= value <= clues.quick[1, i] and abs(value) >= clues.quick[2, i]
        if not quick and uniform(stream) > DARING:
            continue
        if clues.lower[i] <= value <= clues.upper[i] and abs(value) < 1e100 and 1e-100 < length < 1e100:
            point[i] = value
            lengths[i] = min(length, clues.upper[i] - clues.lower[i])
            homes.kinds[index, 0, i] = kind
            return
