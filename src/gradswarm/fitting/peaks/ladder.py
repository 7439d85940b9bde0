"""One start of the search. It keeps the best fit for each count of peaks, and climbs up and down among them.

A peak too many lets the others past each other, and taking the weakest away again then moves a peak anywhere. This is
floating selection (Pudil, Novovičová and Kittler, 1994).
"""

import numpy as np

from gradswarm.fitting.models.terms import MOST_PEAKS
from gradswarm.fitting.peaks.counting import criterion, is_touch_up, noise_of, price
from gradswarm.fitting.peaks.moves import grown, reshaped, shrunk
from gradswarm.fitting.peaks.spectrum import Spectrum, Trial

ABOVE = 2  # counts above the one wanted that are visited
BELOW = 1
FEWEST_TOUCH_UPS = 4
UNEXPLAINED = 0.02  # of the cost with no peaks
CROWD = 24  # peaks that are tried before more than that is taken for correlated noise
RUN = 3  # peaks over which gains are compared
BRISK = 0.6  # of the cost; as many peaks that are fitted to noise leave more
TRIES = 3  # candidates for each move near the count wanted; on the way there, one


class Ladder:
    def __init__(self, spectrum: Spectrum, count: int | None, first: Trial) -> None:
        self.spectrum = spectrum
        self.count = count
        self.from_nothing = not len(first.peaks)
        self.rungs = {len(first.peaks): first}
        self.left: set[tuple[int, int]] = set()  # the count and direction of each move made from a rung as it stands
        room = (len(spectrum.x) - len(first.others)) // first.peaks.shape[1]
        self.most = min(room // 2, MOST_PEAKS) if count is None else max(room, count)

    def wanted(self) -> int:
        """The count that was given, or the best so far."""
        if self.count is not None:
            return self.count
        noise = noise_of(self.spectrum, self.rungs.values())
        return min(sorted(self.rungs), key=lambda count: criterion(self.spectrum, self.rungs[count], noise))

    def climb(self, known: Trial | None = None) -> Trial:
        """It ends early on reaching the `known` end of another start, from which the same moves have failed."""
        while move := self._next_move(wanted := self.wanted()):
            if known is not None and wanted == len(known.peaks) and self._is_same(self.rungs.get(wanted), known):
                break
            self.left.add(move)
            self._enter(self._moved(*move, wanted))
            if self.count is None and self.from_nothing:
                self.count = self._count_if_misshapen(wanted)
        return self.rungs[wanted]

    def _moved(self, count: int, direction: int, wanted: int) -> Trial:
        trial = self.rungs[count]
        if direction == 0:
            return reshaped(self.spectrum, trial)
        near = count + direction >= wanted and (self.count is not None or count < max(self.rungs))
        if direction < 0:
            return shrunk(self.spectrum, trial, TRIES if near else 1)
        if not near:
            return grown(self.spectrum, trial, 1)
        to_beat = self.rungs[count + 1].cost if count + 1 in self.rungs else np.inf
        return grown(self.spectrum, trial, TRIES, count if count < wanted else 1, to_beat)

    def _is_same(self, trial: Trial | None, other: Trial) -> bool:
        return trial is not None and abs(trial.cost - other.cost) < self._margin(other)

    def _margin(self, trial: Trial) -> float:
        return 0.2 * trial.cost / len(trial.total) + self.spectrum.floor

    def _count_if_misshapen(self, wanted: int) -> int | None:
        """Clean data show that no peak has quite the model's shape, and would support any number of peaks to mend that.

        If most of those that they support are such touch-ups, only the others count.
        """
        slight = sum(is_touch_up(self.rungs[count - 1], self.rungs[count]) for count in range(1, wanted + 1))
        return wanted - slight if slight > max(FEWEST_TOUCH_UPS, wanted - slight) else None

    def _next_move(self, wanted: int) -> tuple[int, int] | None:
        top = min(wanted + ABOVE, self.most)
        if max(self.rungs) < top or self._rises():
            return max(self.rungs), 1
        bottom = max(wanted - BELOW, 0)
        moves = [(count, -1) for count in range(max(min(self.rungs), top), bottom, -1)]
        moves += [(count, 1) for count in range(bottom, top)]
        moves += [(wanted, 0)] if wanted else []
        return next((move for move in moves if move[0] in self.rungs and move not in self.left), None)

    def _rises(self) -> bool:
        """Whether more peaks are plainly to come. Among many that are alike, one hardly moves the criterion."""
        count = max(self.rungs)
        if self.count is not None or count >= self.most or count - 1 not in self.rungs or (count, 1) in self.left:
            return False
        trial = self.rungs[count]
        noise = noise_of(self.spectrum, [trial])
        if noise.memory > 1.0 and count < CROWD and self.from_nothing and trial.cost > UNEXPLAINED * self.rungs[0].cost:
            return True
        gain = self.rungs[count - 1].cost - trial.cost
        if gain <= price(self.spectrum) * noise.variance * noise.loudness.max() + self.spectrum.floor:
            return False
        if noise.memory == 1.0 or count - 2 * RUN not in self.rungs:
            return True
        early, middle, late = (self.rungs[count - steps].cost for steps in (2 * RUN, RUN, 0))
        speeds_up = late * early < middle**2  # each peak of a comb takes a larger share of what is left
        return speeds_up or late < BRISK * middle

    def _enter(self, trial: Trial) -> None:
        count = len(trial.peaks)
        known = self.rungs.get(count, trial)
        if trial.cost < known.cost - self._margin(known):
            self.left -= {(count, 1), (count, 0), (count, -1)}
        if trial.cost <= known.cost:
            self.rungs[count] = trial
