"""One start of the search. It keeps the best fit for each count of peaks, and climbs up and down among them.

A peak too many lets the others past each other, and taking the weakest away again then moves a peak anywhere. This is
floating selection (Pudil, Novovičová and Kittler, 1994).
"""

from gradswarm.fitting.models.terms import MOST_PEAKS
from gradswarm.fitting.peaks.counting import criterion, noise_in
from gradswarm.fitting.peaks.moves import grown, shrunk
from gradswarm.fitting.peaks.spectrum import Spectrum, Trial

ABOVE = 2  # counts above the one wanted that are visited
BELOW = 1
TRIES = 3  # candidates for each move near the count wanted; on the way there, one


class Ladder:
    def __init__(self, spectrum: Spectrum, count: int | None, first: Trial) -> None:
        self.spectrum = spectrum
        self.count = count
        self.rungs = {len(first.peaks): first}
        self.left: set[tuple[int, int]] = set()  # the count and direction of each move made from a rung as it stands
        room = (len(spectrum.x) - len(first.others)) // first.peaks.shape[1]
        self.most = min(room // 2, MOST_PEAKS) if count is None else max(room, count)

    def wanted(self) -> int:
        """The count that was given, or the best so far."""
        if self.count is not None:
            return self.count
        noise = noise_in(min(self.rungs.values(), key=lambda trial: trial.cost).residuals)
        return min(sorted(self.rungs), key=lambda count: criterion(self.spectrum, self.rungs[count], noise))

    def climb(self) -> Trial:
        while move := self._next_move(wanted := self.wanted()):
            count, direction = move
            self.left.add(move)
            near = count + direction >= wanted and (self.count is not None or count < max(self.rungs))
            self._enter((grown if direction > 0 else shrunk)(self.spectrum, self.rungs[count], TRIES if near else 1))
        return self.rungs[wanted]

    def _next_move(self, wanted: int) -> tuple[int, int] | None:
        top = min(wanted + ABOVE, self.most)
        if max(self.rungs) < top:
            return max(self.rungs), 1
        bottom = max(wanted - BELOW, 0)
        moves = [(count, -1) for count in range(max(self.rungs), bottom, -1)]
        moves += [(count, 1) for count in range(bottom, top)]
        return next((move for move in moves if move[0] in self.rungs and move not in self.left), None)

    def _enter(self, trial: Trial) -> None:
        count = len(trial.peaks)
        known = self.rungs.get(count, trial)
        margin = 0.2 * known.cost / len(trial.total) + self.spectrum.floor
        if trial.cost < known.cost - margin:
            self.left -= {(count, 1), (count, -1)}
        if trial.cost <= known.cost:
            self.rungs[count] = trial
