"""What each lane does next.

A start screens draws of every parameter and descends from the best. Then it hops: it redraws a few parameters of its
lowest minimum, screens and descends again. It ends after a run of failed hops, or on reaching a best fit that has
been checked enough. Starts share nothing but the credit of each kind of draw, so their agreement is evidence.
"""

import math

from gradswarm.engine.descents.gauss_newton.descent import ask, begin, blur, descend, project, take_step
from gradswarm.engine.descents.gauss_newton.state import Scratch
from gradswarm.engine.descents.lanes import DESCENDING, IDLE, LANDED, SCOUTING
from gradswarm.engine.numerics.compiled import Floats, Record, compiled, entry, piece
from gradswarm.engine.numerics.random import below, log_uniform, uniform
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.fits.draws import KEPT, credit_kinds, redraw
from gradswarm.engine.searches.fits.minima import (
    BLANK,
    CANCELLING,
    POOR,
    SAME_COST,
    SMOOTH,
    STRAINED,
    STRUCTURED,
    bar_for,
    cancellation_of,
    checks_needed,
    effort_for,
    has_vanished_term,
    idle_parameter,
    is_degenerate,
    is_settled,
    land_if_known,
    lowest_row,
    regrade,
    remember,
)
from gradswarm.engine.searches.fits.spectrum import find_bump, looks_like_noise, row_for, smoothness
from gradswarm.engine.searches.fits.state import Clues, FitState, Homes
from gradswarm.engine.searches.fits.steady import note_steady, spare

CREW = 8  # the most lanes that work on one data set
PIONEERS = 4  # data sets that are searched first, so that the rest have fits and a track record to draw on
FOLLOWERS = 4  # that may begin for each one that is finished
DRAWS = 6  # screened for a descent, on average, for each parameter that is redrawn
FOCUSED = 0.3  # the share of draws that try to put a feature where the fit is worst
DEVIATIONS = 4.0  # of a rough model's cost, within which two descents agree
LONELY = 24  # descents after which a good fit that no other start has reached teaches them its kinds and decades
RUNG = -0.2  # the ratio between the values by which a parameter is brought back from infinity
RUNGS = 60
BORROWING = 0.7  # the share of first draws that begin as another data set's fit, and of its values that they keep


@compiled
def _assign(lane: Record, state: FitState) -> bool:
    """Gives the lane a new data set, or else an unfinished one to help with."""
    settings = state.settings[0]
    chosen = -1
    pioneers = len(state.data_sets) if settings["polish"] else PIONEERS + FOLLOWERS * settings["finished"]
    if settings["begun"] < min(len(state.data_sets), pioneers):
        chosen = settings["begun"]
        settings["begun"] += 1
    elif not settings["polish"]:
        fewest = CREW if len(state.data_sets) == 1 else 2 if settings["finished"] else CREW // 2
        for other in state.lanes:
            data = state.data_sets[other["data_set"]]
            in_need = data["lanes"] < fewest or data["descents"] >= 3 * data["lanes"]
            if other["phase"] != IDLE and not data["done"] and data["lanes"] < CREW and in_need:
                chosen = other["data_set"]
    if chosen >= 0:
        lane["data_set"] = chosen
        lane["home_cost"] = math.inf
        state.data_sets[chosen]["lanes"] += 1
    return chosen >= 0


@compiled
def _choose_moving(index: int, clues: Clues, state: FitState, everything: bool, doubt: float, idle: int) -> int:
    """One to three parameters, or in doubt up to five. Most are neighbours, which tend to describe one feature."""
    moving = state.homes.moving[index]
    d = len(clues.linear)
    shapes = d - state.settings[0]["linear"]
    count = shapes if everything else min(1 + below(state.stream, 5) * 2 // 4, shapes)
    if not everything and doubt > 1.0 and uniform(state.stream) < 0.25:
        count = min(4 + below(state.stream, 2), shapes)
    for i in range(d):
        moving[i] = False
    i = idle if idle >= 0 and uniform(state.stream) < 0.5 else below(state.stream, d)
    adjacent = uniform(state.stream) < 0.7
    for _ in range(count):
        while moving[i] or clues.linear[i]:
            i = (i + 1) % d if adjacent else below(state.stream, d)
        moving[i] = True
    return count


@compiled
def _zero_linear(point: Floats, clues: Clues) -> None:
    """From zero, the residuals are no larger than the data, and nothing cancels."""
    for i in range(len(point)):
        if clues.linear[i]:
            point[i] = min(max(0.0, clues.lower[i]), clues.upper[i])


@compiled
def _next_mirror(data: Record, clues: Clues) -> int:
    """The next parameter of the best fit that may change its sign, or -1."""
    while data["mirrored"] < len(clues.linear):
        i = data["mirrored"]
        data["mirrored"] += 1
        if not clues.linear[i] and clues.lower[i] < 0.0 < clues.upper[i]:
            return i
    return -1


@compiled
def _draw_mirror(lane: Record, index: int, clues: Clues, homes: Homes, point: Floats) -> None:
    """No descent crosses a pole, or returns from infinity. So this tries the other sign, then ever smaller values."""
    i = lane["mirror"]
    copy(point, homes.points[index])
    copy(homes.drawn_lengths[index], homes.lengths[index])
    share = RUNG ** lane["draws_made"]
    point[i] = min(max(-share * point[i], clues.lower[i]), clues.upper[i])
    homes.drawn_lengths[index, i] *= abs(share)
    for k in range(len(point)):
        homes.kinds[index, 0, k] = KEPT
    _zero_linear(point, clues)


@compiled
def _open(lane: Record, index: int, clues: Clues, state: FitState, requests: Requests) -> None:
    """Begins a hop, or a start if the lane has no home."""
    settings = state.settings[0]
    which = lane["data_set"]
    homes = state.homes
    descents = state.descents
    data = state.data_sets[which]
    fresh = lane["home_cost"] == math.inf
    if fresh:
        copy(homes.points[index], clues.seeds[which])
        copy(homes.lengths[index], clues.seed_lengths[which])
        copy(homes.residuals[index], clues.signals[which])
        data["starts"] += 1
        lane["failures"] = 0
        lane["tones_known"] = False
        lane["idle"] = -1
    lane["seeded"] = fresh and data["starts"] == 1 and settings["seeded"]
    copy(requests.points[index, 0], homes.points[index])
    copy(descents.points[index], homes.points[index])
    copy(descents.lengths[index], homes.lengths[index])
    copy(descents.sizes[index], homes.lengths[index])
    begin(lane, settings, data)
    count = _choose_moving(index, clues, state, fresh, data["doubt"], lane["idle"])
    for i in range(len(clues.linear)):
        homes.kinds[index, 1, i] = KEPT
    if not count and not lane["seeded"] and not settings["polish"]:
        _zero_linear(requests.points[index, 0], clues)
    at_best = not fresh and lane["home_cost"] <= data["best"] + data["blur"]
    lane["mirror"] = _next_mirror(data, clues) if at_best and (data["astray"] or len(state.data_sets) == 1) else -1
    if count and not lane["seeded"]:
        m = homes.residuals.shape[1]
        widest = m // 4 if uniform(state.stream) < 0.5 else int(log_uniform(state.stream, 1.0, m / 4))
        row = row_for(lane, clues.samples)
        lane["bump_start"], lane["bump_width"], _ = find_bump(homes.residuals[index], clues.samples, row, widest)
        lane["phase"] = SCOUTING
        lane["draws_made"] = 0
        lane["sparing"] = False
        lane["draws_left"] = 1 + int(2.0 * DRAWS * count * uniform(state.stream))
        if lane["mirror"] >= 0:
            lane["draws_left"] = RUNGS if data["astray"] else 1


@compiled
def _borrow(index: int, state: FitState, requests: Requests) -> bool:
    """Draws the best fit of a finished data set."""
    which = below(state.stream, state.settings[0]["begun"])
    minima = state.minima
    best = lowest_row(minima.records[which])
    if not state.data_sets[which]["done"] or minima.records[which, best]["cost"] == math.inf:
        return False
    copy(requests.points[index, 0], minima.points[which, best])
    copy(state.homes.drawn_lengths[index], minima.lengths[which, best])
    return True


@compiled
def _draw(lane: Record, index: int, clues: Clues, state: FitState, requests: Requests) -> None:
    """Redraws all that the hop moves or, later on, one parameter of the best draw so far."""
    homes = state.homes
    point = requests.points[index, 0]
    data = state.data_sets[lane["data_set"]]
    moving = homes.moving[index]
    only = -1
    refining = lane["value"] < math.inf and uniform(state.stream) * (lane["draws_left"] + 1) < lane["draws_made"] - 1
    while refining and (only < 0 or not moving[only]):
        only = below(state.stream, len(point))
    copy(point, state.descents.points[index] if refining else homes.points[index])
    copy(homes.drawn_lengths[index], state.descents.lengths[index] if refining else homes.lengths[index])
    lane["focused"] = clues.samples.axes.shape[1] > 0 and uniform(state.stream) < FOCUSED
    may_borrow = state.settings[0]["finished"] > 0 and lane["home_cost"] == math.inf and not refining
    borrowed = may_borrow and uniform(state.stream) < BORROWING and _borrow(index, state, requests)
    for i in range(len(point)):
        homes.kinds[index, 0, i] = homes.kinds[index, 1, i] if refining else KEPT
        if moving[i] and (i == only or not refining) and not (borrowed and uniform(state.stream) < BORROWING):
            redraw(i, lane, index, data, clues, homes, point, state.stream)
    _zero_linear(point, clues)


@compiled
def _screen(lane: Record, index: int, clues: Clues, state: FitState, requests: Requests, scratch: Scratch) -> None:
    """Keeps the draw if it is the best so far. The descent begins after the last, or once mirrors are outdated."""
    settings = state.settings[0]
    descents = state.descents
    homes = state.homes
    lane["hindered"] = False
    cost = project(lane, index, settings, descents, requests, scratch)
    if settings["thrifty"]:
        note_steady(lane, index, clues.linear, homes, requests)
    if cost < lane["value"] and not (lane["sparing"] and lane["hindered"]):
        lane["value"] = cost
        take_step(descents.points[index], requests.points[index, 0], descents, scratch)
        copy(descents.lengths[index], homes.drawn_lengths[index])
        for i in range(len(clues.linear)):
            homes.kinds[index, 1, i] = homes.kinds[index, 0, i]
    lane["draws_made"] += 1
    lane["draws_left"] -= 1
    data = state.data_sets[lane["data_set"]]
    if lane["draws_left"] == 0 or (lane["mirror"] >= 0 and lane["home_cost"] > data["best"] + data["blur"]):
        copy(requests.points[index, 0], descents.points[index])
        copy(descents.sizes[index], descents.lengths[index])
        begin(lane, settings, data)


@piece
def _doubt(lane: Record, index: int, clues: Clues, state: FitState, idle: bool) -> float:
    """How many times the usual evidence this fit needs. One that is exact to rounding cannot be beaten."""
    data = state.data_sets[lane["data_set"]]
    residuals = state.descents.residuals[index]
    if lane["value"] <= min(50.0 * lane["noise"] ** 2, 1e-8 * lane["signal"] ** 2):
        return 0.0
    if lane["slack"] > 0.99 * lane["value"] and lane["value"] < 1e-13 * lane["signal"] ** 2:
        return 0.0  # a multiple root, which differences can only approach
    if state.settings[0]["polish"]:
        return 1.0  # it needs no evidence
    cancellation = cancellation_of(index, data, clues, state.descents)
    if cancellation > CANCELLING and state.settings[0]["linear"] < len(clues.linear):
        return POOR  # such a valley is wide, so that many starts agree on it
    poor = 2.0 * lane["value"] > 0.1 * data["spread"] ** 2 > 0.0
    row = row_for(lane, clues.samples)
    if not looks_like_noise(residuals, clues.samples, row, state.homes.tones[index], poor):
        _, width, squares = find_bump(residuals, clues.samples, row, len(residuals) // 16)
        missed = width > 1 and squares > max(0.15, 100.0 / len(residuals)) * 2.0 * lane["value"]  # a whole feature
        smooth = smoothness(residuals, clues.samples, row) > 0.7
        if idle and (poor or missed or data["spread"] == 0.0):
            return BLANK
        if (poor or missed or smooth) and has_vanished_term(state.descents.factors[index], clues):
            return BLANK
        return POOR if poor or missed or idle else SMOOTH if smooth else STRUCTURED
    few = len(residuals) < 4 * len(clues.linear)  # a pattern would not show
    return (BLANK if idle else POOR) if poor and few else STRUCTURED if idle or cancellation > STRAINED else 1.0


@compiled
def _leads(which: int, state: FitState) -> bool:
    """Whether no lane of the data set is already below its best minimum, or still screens its mirror images."""
    data = state.data_sets[which]
    for lane in state.lanes:
        working = lane["data_set"] == which and (lane["phase"] == DESCENDING or lane["phase"] == SCOUTING)
        below_best = lane["value"] < 0.999 * data["best"] - 100.0 * data["blur"]
        if working and data["doubt"] > 0.0 and (below_best or (lane["phase"] == SCOUTING and lane["mirror"] >= 0)):
            return False
    return True


@compiled
def _close(lane: Record, index: int, clues: Clues, state: FitState) -> None:
    """Enters the end of a descent, and decides whether its start goes on."""
    settings = state.settings[0]
    data = state.data_sets[lane["data_set"]]
    homes = state.homes
    descents = state.descents
    rounding = blur(lane, descents.residuals.shape[1])
    stuck = idle_parameter(lane, index, clues, descents)
    idle = stuck >= 0
    if not settings["polish"]:  # a vast phase, or vast terms that cancel, must not win by a lucky rounding
        lane["value"] += 3.0 * rounding
    cost = lane["value"]
    shapes = len(clues.linear) - settings["linear"]
    error = settings["precision"] * data["size"]  # the model's own, with no terms that cancel
    unavoidable = DEVIATIONS * error * (error + math.sqrt(2.0 * cost / descents.residuals.shape[1]))
    same = SAME_COST * cost + min(100.0 * rounding, 1e-8 * lane["signal"] ** 2 + unavoidable)
    improved = cost + same < max(lane["home_cost"], data["best"])
    data["descents"] += 1
    if cost < math.inf:
        remember(lane, index, clues, state, same, int(improved))
    if cost + same < data["best"]:
        by_much = cost < 0.999 * data["best"]
        data["best"] = cost
        data["blur"] = same
        data["agreed"] = 0
        data["outcome"] = lane["outcome"]
        data["hindered"] = lane["hindered"]
        data["noise"] = lane["noise"]
        data["signal"] = lane["signal"]
        lane["tones_known"] = False
        data["doubt"] = _doubt(lane, index, clues, state, idle)
        data["astray"] = idle or is_degenerate(descents.factors[index])
        if by_much:
            data["found_at"] = data["descents"]
            data["checks"] = 0
            data["mirrored"] = 0
            regrade(data, state.track_record)
    if data["descents"] == data["found_at"] + LONELY and data["agreed"] < 2 and data["doubt"] <= 1.0:
        best = lowest_row(state.minima.records[lane["data_set"]])
        axes = clues.samples.axes[row_for(lane, clues.samples)]
        for i in range(len(clues.linear)):
            credit_kinds(homes.credit[i], state.minima.points[lane["data_set"], best, i], axes)
            homes.decades[i] = state.minima.points[lane["data_set"], best, i]
    if improved:
        data["agreed"] += cost <= data["best"] + data["blur"]
        for i in range(len(clues.linear)):
            if homes.kinds[index, 1, i] != KEPT and cost <= 2.0 * data["best"] and not idle:
                homes.credit[i, homes.kinds[index, 1, i]] += data["best"] / cost if cost > data["best"] else 1.0
        lane["home_cost"] = cost
        lane["failures"] = 0
        lane["tones_known"] = False
        lane["idle"] = stuck
        copy(homes.points[index], descents.points[index])
        copy(homes.lengths[index], descents.lengths[index])
        copy(homes.residuals[index], descents.residuals[index])
    else:
        lane["failures"] += 1
    if lane["home_cost"] <= data["best"] + data["blur"]:
        data["checks"] += not improved
        ended = data["checks"] >= checks_needed(data, settings["patience"] * effort_for(data, state), shapes)
    else:
        ended = lane["failures"] >= 3 * shapes - 2
    if ended:
        lane["home_cost"] = math.inf
    if settings["polish"]:
        for i in range(len(clues.linear) + 1):
            copy(state.minima.factors[lane["data_set"], i], descents.factors[index, i])
    samples_each = descents.residuals.shape[1] / len(clues.linear)
    if settings["polish"] or (
        _leads(lane["data_set"], state) and is_settled(lane["data_set"], state, shapes, samples_each)
    ):
        data["done"] = True
        settings["finished"] += 1


@entry
def advance(clues: Clues, state: FitState, requests: Requests, scratch: Scratch) -> int:
    settings = state.settings[0]
    freedom = requests.outputs.shape[1] - len(clues.linear)
    work = True  # may be left for an idle lane
    for index in range(len(state.lanes)):
        lane = state.lanes[index]
        data = state.data_sets[lane["data_set"]]
        if lane["phase"] == SCOUTING and not data["done"]:
            _screen(lane, index, clues, state, requests, scratch)
        elif lane["phase"] == DESCENDING and not data["done"]:
            cutoff = max(bar_for(data, freedom), min(lane["home_cost"], 0.9 * lane["value"]))
            lane["cutoff"] = math.inf if lane["seeded"] and settings["trusted"] else cutoff
            descend(lane, index, settings, data, state.descents, requests, scratch)
            if lane["phase"] == DESCENDING and not settings["polish"]:
                land_if_known(lane, index, clues, state, requests.points[index, 0])
            if lane["phase"] == LANDED:
                _close(lane, index, clues, state)
        if lane["phase"] == IDLE or data["done"]:
            lane["phase"] = IDLE
            requests.wanted[index] = 0
            work = work and _assign(lane, state)
            if not work:
                continue
        if lane["phase"] == IDLE or lane["phase"] == LANDED:
            _open(lane, index, clues, state, requests)
        if lane["phase"] == SCOUTING and lane["mirror"] >= 0:
            _draw_mirror(lane, index, clues, state.homes, requests.points[index, 0])
        elif lane["phase"] == SCOUTING:
            _draw(lane, index, clues, state, requests)
        ask(lane, index, settings, state.data_sets[lane["data_set"]], state.descents, requests)
        if lane["phase"] == SCOUTING and lane["sparing"]:
            spare(index, state.homes, requests)
    return Status.CONVERGED.value if settings["finished"] == len(state.data_sets) else Status.RUNNING.value
