"""Threads that share out the rows of a batch in machine code, with no locks.

Rows are numbered from the start of the run, so no number comes round again. The first thread opens each batch and
sees it through. The others help when they are awake, and it never waits for one that holds no rows.
"""

from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.compiler.extensions import observe, publish, replace
from gradswarm.engine.numerics.compiled import Integers, Records, call, compiled, entry

LINE = 16  # words; what different threads write lies this far apart, lest they fight over a line of the cache
IDLE = 2**62  # as a thread's next row
PATIENCE = 500_000  # looks, of about a nanosecond each, before a thread that has nothing to do goes back to Python
# The words of `Crew.issued`,
END, START, OPEN, REACHED = range(4)
# and those of a hand.
NEXT, LAST, ROW, LENGTH = range(4)


class Crew(NamedTuple):
    issued: Integers  # where the batch ends and starts, whether it is in hand, and its first unfinished row
    claimed: Integers  # the first row that no thread has taken
    failed: Integers  # a call has, and Python has yet to see to it
    paused: Integers  # the first thread is to go back to Python
    dismissed: Integers  # the others are
    hands: Integers  # (threads, LINE) the rows that each has taken, and the row of the batch that it is evaluating


def new_crew(threads: int) -> Crew:
    words = np.zeros((5 + threads, LINE), np.int64)
    words[5:, NEXT] = IDLE
    return Crew._make([*words[:5], words[5:]])


@compiled
def _claim(crew: Crew, hand: Integers) -> bool:
    """Takes ever fewer rows as they run out, so that all threads finish together."""
    while True:
        first = observe(crew.claimed)
        left = observe(crew.issued) - first
        if left <= 0:
            if hand[NEXT] != IDLE:
                publish(hand, IDLE)
            return False
        publish(hand, first)  # before the claim, so that no row is ever taken and in no hand
        last = first + (left - 1) // (2 * len(crew.hands) - 1)
        if replace(crew.claimed, first, last + 1):
            hand[LAST] = last
            return True


@compiled
def _work(crew: Crew, hand: Integers, evaluate: Any, stop: Integers) -> bool:
    """Returns whether there was any."""
    worked = False
    while not observe(stop) and (hand[NEXT] != IDLE or _claim(crew, hand)):
        hand[ROW] = hand[NEXT] - crew.issued[START]
        if not call(evaluate):
            publish(crew.failed, 1)
            publish(crew.paused, 1)
        publish(hand, hand[NEXT] + 1 if hand[NEXT] < hand[LAST] else IDLE)
        worked = True
    return worked


@entry
def lead(crew: Crew, tallies: Records, evaluate: Any) -> int:
    """Answers the batch until it is paused. Returns the first row that is not to be entered yet."""
    issued = crew.issued
    first = tallies[0]["collected"]
    if not issued[OPEN]:
        issued[OPEN] = 1
        issued[START] = issued[END] - first
        publish(issued, issued[START] + tallies[0]["count"])
    _work(crew, crew.hands[0], evaluate, crew.paused)
    for _ in range(PATIENCE):
        reached = observe(crew.claimed)
        for thread in range(len(crew.hands)):
            reached = min(reached, observe(crew.hands[thread]))
        if reached == issued[END] or observe(crew.paused):
            break
    issued[REACHED] = max(reached - issued[START], first)
    if observe(crew.failed):
        return first
    issued[OPEN] = reached < issued[END]
    return issued[REACHED]


@entry
def assist(crew: Crew, thread: int, evaluate: Any) -> None:
    """Returns at once if there is no work, and otherwise once there has been none for a while."""
    looks = 1
    while looks and not observe(crew.dismissed):
        looks = PATIENCE if _work(crew, crew.hands[thread], evaluate, crew.dismissed) else looks - 1


def finished_rows(crew: Crew) -> set[int]:
    """Of the batch in hand, once all threads have stopped."""
    start = crew.issued[START]
    taken = set(range(crew.claimed[0] - start)) if crew.issued[OPEN] else set()
    return taken.difference(*(range(hand[NEXT] - start, hand[LAST] + 1 - start) for hand in crew.hands))
