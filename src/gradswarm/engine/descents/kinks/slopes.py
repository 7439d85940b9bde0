"""The merit's slopes along the rows of the basis, from a given gradient or by differences.

Differences along the variables would lose a valley's gentle slope in the errors of its walls' steep ones. Along the
rows, all are of one size.
"""

import math

from gradswarm.engine.descents.kinks.merit import penalised, side, trespass
from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.numerics.compiled import compiled
from gradswarm.engine.numerics.matrices import times
from gradswarm.engine.numerics.vectors import add, dot, fill
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space


@compiled
def read_gradient(kinks: Kinks, requests: Requests, index: int) -> None:
    gradient = kinks.work[index]
    fill(gradient, 0.0)
    for k in range(requests.outputs.shape[1]):
        weight = kinks.weights[index, k] * side(kinks, index, k, requests.outputs[index, k]) if k else 1.0
        if weight:
            add(gradient, weight, requests.jacobians[index, k])
    for i in range(len(gradient)):
        beyond = kinks.point[index, i] - requests.points[index, 0, i]
        if beyond:
            gradient[i] = math.copysign(kinks.records[index]["wall"], beyond)
        elif not abs(gradient[i]) < math.inf:
            gradient[i] = 0.0
    times(kinks.slopes[index], kinks.basis[index], gradient)


@compiled
def open_probes(kinks: Kinks, index: int, rounding: float) -> None:
    """A difference must rise well above the rounding, and far less than it takes to reach a kink."""
    kink = kinks.records[index]
    kink["probed"] = 0
    kink["probe"] = min(math.exp(0.4 * math.log(rounding / min(kink["fall"], kink["spread"]) + 1e-16)), 0.1)
    fill(kinks.slopes[index], 0.0)


@compiled
def ask_probes(kinks: Kinks, space: Space, requests: Requests, index: int) -> int:
    """Asks for as many of the differences left as a request holds. Returns how many."""
    kink = kinks.records[index]
    probe = kinks.work[index]
    count = 0
    while kink["probed"] < len(probe) and count < min(requests.points.shape[1], kinks.probes.shape[1]):
        row = kinks.basis[index, kink["probed"]]
        if dot(row, row) > 0.0:
            for i in range(len(probe)):
                probe[i] = kinks.point[index, i] + kink["probe"] * row[i]
            kinks.probes[index, count]["row"] = kink["probed"]
            kinks.probes[index, count]["fine"] = kink["wall"] * trespass(space, probe, requests.points[index, count])
            count += 1
        kink["probed"] += 1
    requests.wanted[index] = count
    return count


@compiled
def read_probes(kinks: Kinks, requests: Requests, index: int) -> None:
    kink = kinks.records[index]
    for slot in range(requests.wanted[index]):
        probe = kinks.probes[index, slot]
        rise = penalised(kinks, index, requests.all_outputs[index, slot]) + probe["fine"] - kink["merit"]
        kinks.slopes[index, probe["row"]] = rise / kink["probe"] if abs(rise) < math.inf else 0.0
