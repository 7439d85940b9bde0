"""Tells when a smooth descent has met a kink: its steps have grown short, and the gradient still jumps."""

import math

from gradswarm.engine.descents.lanes import GOING, SETTLED, STALLED, STRAYED
from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.numerics.vectors import dot
from gradswarm.engine.protocol.space import Space

FADING = 0.3  # of the remembered way, at each descent
SHORT = 0.01  # of the way, for a step
SHARP = 0.01  # of the mean slope, for a jump in the gradient
STIFF = 20.0  # and of the mean slope over the way, for the curvature that it implies; that of a bowl is 2
LEAST_CUBIC = 0.1  # over the quadratic term. A kink gives up to a half, by where along the step it lies
MOST_CUBIC = 0.6  # more comes of noise, or of a wrong gradient
UNBENT = 0.01  # of the bend that a refused step foretold
FORGIVING = 0.88  # of the strikes, at each step
STRIKES = 2.3  # about three in five steps
LAST_STRIKES = 0.6  # about one in the last four
LEVEL = 1e-4  # of the mean slope; a gradient below this has as good as vanished


@compiled
def open_case(kink: Record, radius: float, revocable: bool) -> None:
    """At the start of a smooth descent."""
    kink["active"] = False
    kink["strikes"] = 0.0
    kink["radius"] = radius
    kink["revocable"] = revocable
    kink["way"] *= FADING


@compiled
def note_way(kink: Record, way: float, drop: float) -> None:
    """A descent that begins at a minimum has no way of its own to measure by, and goes by an earlier one's."""
    if way > kink["way"]:
        kink["way"] = way
        kink["slope"] = drop / way


@compiled
def _note_jump(kink: Record, length: float, jump: float) -> None:
    """For a step of this length, at which the gradient has changed by `jump` in a way that no parabola's would."""
    share = length / kink["way"]
    strike = share < SHORT and jump > max(SHARP, STIFF * share) * kink["slope"]
    kink["strikes"] = FORGIVING * kink["strikes"] + strike


@compiled
def note_step(
    kink: Record, space: Space, x: Floats, step: Floats, change: Floats, cubic: float, foreseen: float
) -> None:
    """For a step to `x` and its change of gradient. `cubic` is the cubic term along it, over the quadratic one.

    `foreseen` is the product of the two that a longer step foretold, if one was refused. A variable that is about a
    step from its bound does not count: a root or a logarithm bends as sharply there.
    """
    bend = dot(step, change)
    length = math.sqrt(dot(step, step))
    if abs(bend) < UNBENT * foreseen:  # the ground is straight, up to a wall
        _note_jump(kink, length, foreseen / length)
    elif 0.0 < bend < math.inf:
        jump = 0.0
        for i in range(len(x)):
            if min(x[i] - space.lower[i], space.upper[i] - x[i]) > 5.0 * abs(step[i]):
                jump += change[i] * change[i]
        _note_jump(kink, length, math.sqrt(jump) if LEAST_CUBIC < abs(cubic) < MOST_CUBIC else 0.0)


@compiled
def is_kinked(kink: Record, x: Floats, outcome: int, drop: float, steepness: float) -> bool:
    """`outcome` is the smooth descent's verdict. Differences that straddle a kink can make it seem to settle."""
    if not (kink["able"] and dot(x, x) < STRAYED * STRAYED) or outcome not in (GOING, SETTLED, STALLED):
        return False
    if outcome == STALLED and max(steepness, drop / (kink["way"] + 1e-300)) > LEVEL * kink["slope"]:
        return True
    return kink["strikes"] > (STRIKES if outcome == GOING else LAST_STRIKES)
