"""What the run knows of the noise beyond one walk's samples, and the limits that this sets on the walk's own."""

import math

import numpy as np

from gradswarm.engine.descents.regression.evidence import DISPUTE
from gradswarm.engine.descents.regression.state import Samples, Walk
from gradswarm.engine.numerics.compiled import Record

RIPPLE = 1e-3  # of the value, or of the drop if that is smaller
QUIETER = 0.125  # a noise at the best point of this share of the first, or less, shows that it follows the value
STEEPEST = 0.5  # the most by which it is taken to grow, for each unit of value


class Priors:
    def __init__(self, walk: Walk, samples: Samples, account: Record, lane: Record) -> None:
        self._walk = walk
        self._record = walk.records[0]
        self._first = samples.noise
        self._sampling = samples.records[0]
        self._account = account
        self._lane = lane

    def at_start(self) -> float:
        """At the start's value: between the noise as first measured, and any less that there is at the best point."""
        levels = [self._account["best"], self._sampling["level"]]
        between = np.interp(self._record["first"], levels, [self._account["noise"], self._first[0]])
        return float(min(between, self._first[0]) if levels[0] < levels[1] and between else self._first[0])

    def impose(self) -> None:
        """Call it before each fit."""
        record = self._record
        if not self._sampling["grainy"]:  # twins say nothing of steps, which may well shrink on the way down
            record["measured"] = min(record["noise"], self._first[0] or math.inf)
        if self._sampling["random"]:
            self._follow_value()
            if len(self._first) > 1:  # the constraints' noise is part of the Lagrangian's
                carried = np.linalg.norm(self._walk.multipliers[1:] * self._first[1:])
                record["measured"] = max(record["measured"], carried)
        elif not self._lane["thorough"]:
            self._overlook_ripples()

    def _follow_value(self) -> None:
        """Holds a noise that grows with the value to its size at the centre's.

        Samples high on the walls would set it otherwise. That keeps the frame wide, and so the samples high.
        """
        record = self._record
        least = self._account["noise"]
        drop = self._sampling["level"] - self._account["best"]
        if len(self._first) == 1 and drop > 0.0 and 0.0 < least < QUIETER * self._first[0]:
            slope = min((self._first[0] - least) / drop, STEEPEST)
            expected = least + slope * max(self._walk.levels[0] - self._account["best"], 0.0)
            record["measured"] = min(record["measured"], expected)
            record["noise"] = min(record["noise"], DISPUTE * expected)

    def _overlook_ripples(self) -> None:
        """Lets the model take slight ripples for noise, whatever twins say, and starts it off expecting them.

        An adaptive solver's error has jumps on every scale, and twins see only the finest. A model that is held to
        those follows each larger jump, and its frame shrinks until the walk crawls.
        """
        record = self._record
        level = self._walk.levels[0]
        slight = RIPPLE * abs(level)
        if record["turns"]:
            slight = min(slight, RIPPLE * abs(record["first"] - level))
        else:
            record["noise"] = max(record["noise"], min(slight, RIPPLE * record["scale"]))
        record["measured"] = max(record["measured"], min(record["noise"], slight))
