"""Fills in one row of a batch by calling the machine code of the user's function. Each entry says whether it could."""

import math
from typing import Any, NamedTuple

from gradswarm.engine.compiler.foreign import invoke, release
from gradswarm.engine.numerics.compiled import Floats, Integers, compiled, entry
from gradswarm.engine.numerics.vectors import copy, fill
from gradswarm.engine.protocol.crew import LENGTH, ROW
from gradswarm.engine.protocol.exchange import Batch


class Callee(NamedTuple):
    address: int
    returns: Any  # an example of what it does
    x: Floats  # its own copy of the point, which it may write to
    args: tuple[Any, ...]
    errors: int  # the `id` of a dict, which gets any exception under its row


@compiled
def _call(callee: Callee, batch: Batch, row: int) -> tuple[bool, Any]:
    copy(callee.x, batch.points[row])
    sound, returned = invoke(callee.address, callee.returns, callee.x, callee.args, callee.errors, row)
    if not sound:
        batch.outputs[row, 0] = math.nan
    return sound, returned


@compiled
def _wants_gradient(batch: Batch, row: int) -> bool:
    return row < batch.tally[0]["leading"] and batch.outputs[row, 0] < batch.gradient_below[row]


@compiled
def _store(gradient: Floats, batch: Batch, hand: Integers) -> bool:
    target = batch.jacobians[hand[ROW], 0]
    if len(gradient) == len(target):
        copy(target, gradient)
    elif len(gradient) == 1 and gradient[0] != gradient[0]:
        fill(target, math.nan)
    else:
        hand[LENGTH] = 1 + len(gradient)
    return hand[LENGTH] == 0


@entry
def value_alone(batch: Batch, hand: Integers, fun: Callee) -> bool:
    sound, value = _call(fun, batch, hand[ROW])
    if sound:
        batch.outputs[hand[ROW], 0] = value
    return sound


@entry
def value_then_gradient(batch: Batch, hand: Integers, fun: Callee, jac: Callee) -> bool:
    sound, value = _call(fun, batch, hand[ROW])
    if sound:
        batch.outputs[hand[ROW], 0] = value
    if _wants_gradient(batch, hand[ROW]):
        sound, gradient = _call(jac, batch, hand[ROW])
        sound = sound and _store(gradient, batch, hand)
        release(gradient)
    return sound


@entry
def value_with_gradient(batch: Batch, hand: Integers, fun: Callee) -> bool:
    sound, (value, gradient) = _call(fun, batch, hand[ROW])
    if sound:
        batch.outputs[hand[ROW], 0] = value
    if _wants_gradient(batch, hand[ROW]):
        sound = _store(gradient, batch, hand)
    release(gradient)
    return sound
