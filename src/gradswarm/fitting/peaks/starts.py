"""Independent starts of the search for peaks, until they agree."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import linear_sum_assignment

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.peaks.counting import criterion, noise_of, price
from gradswarm.fitting.peaks.ladder import Ladder
from gradswarm.fitting.peaks.moves import FINE, additions, grown, settled, shrunk
from gradswarm.fitting.peaks.spectrum import CENTER, FWHM, HEIGHT, Limits, Spectrum, Trial

MOST_STARTS = 8
SAME = 0.5  # variances within which two starts agree
NEAR = 6.6  # and within which the data cannot tell them apart, at 99%; three such starts count as agreeing


class Search:
    """`slots` has a row for each of the peaks wanted, or is None if their count is to be found.

    It has an answer at every moment, since a limit may stop it at any.
    """

    def __init__(self, spectrum: Spectrum, slots: Limits | None, rng: np.random.Generator) -> None:
        self.spectrum = spectrum
        self.slots = slots
        self.count = None if slots is None else len(slots.lower)
        self.rng = rng
        self.bare = spectrum.trial(np.zeros((0, len(spectrum.limits.lower))), np.zeros(len(spectrum.background.origin)))
        self.ladder = Ladder(spectrum, self.count, self.bare)  # of the start under way
        self.ends: list[Trial] = []
        self.finished = False

    def begin(self, guess: Floats) -> None:
        """The first start adds one peak after another to those whose centres were guessed."""
        self.bare = settled(self.spectrum, self.bare)
        self._start(_guessed(self.spectrum, self.bare, guess))
        self.count = self.ladder.count

    def finish(self) -> None:
        while not self.is_confirmed() and len(self.ends) < MOST_STARTS:
            self._start(_scattered(self.spectrum, self.bare, len(self.best().peaks), self.rng))
        self.finished = True

    def follows(self, peaks: Floats, mends: int) -> bool:
        """Descends from another data set's peaks. The fit stands if no further peak would be worth its price.

        If one would, it is tried in place of the weakest, up to `mends` times.
        """
        spectrum = self.spectrum
        found = settled(spectrum, spectrum.trial(peaks, self.bare.others))
        for mended in range(mends + 1):
            found = shrunk(spectrum, grown(spectrum, found, 1), 1) if mended else found
            self.ends = [found := _seated(spectrum, found, self.slots)]
            variance = (found.cost + spectrum.floor) / len(found.total)
            bar = price(spectrum) * (max(variance, 1.0) if spectrum.counts else variance)
            if additions(spectrum, found).gains[0] < 0.7 * bar:
                self.finished = True
                break
        return self.finished

    def leans_down(self) -> bool:
        """Whether what stands out from the fit with no peaks mostly does so the way that negative heights would."""
        gain, _ = self.spectrum.background.derivatives(self.bare.total, self.bare.others)
        left = self.bare.residuals / self.spectrum.weights * np.sign(gain)
        return bool(np.sum(left**3) > 0)

    def _start(self, first: Trial) -> None:
        self.ladder = Ladder(self.spectrum, self.count, first)
        found = settled(self.spectrum, self.ladder.climb(self.best() if self.ends else None), FINE)
        self.ends.append(_seated(self.spectrum, found, self.slots))

    def excesses(self) -> Floats:
        """By how many variances each start ended above the best. One with another count is never level with it."""
        if len(self.ends) == 1:
            return np.zeros(1)
        noise = noise_of(self.spectrum, self.ends)
        scores = np.array([criterion(self.spectrum, trial, noise) for trial in self.ends])
        counts = np.array([len(trial.peaks) for trial in self.ends])
        costs = np.array([trial.cost + noise.unseen + self.spectrum.floor + 1e-300 for trial in self.ends])
        alike = counts == counts[scores.argmin()]
        best = np.where(alike, costs, np.inf).argmin()
        above = len(self.spectrum.x) * np.log(costs / costs[best]) / noise.inflation
        return np.nan_to_num(np.where(alike, above, np.maximum(scores - scores.min(), 2.0 * SAME)), nan=np.inf)

    def best(self) -> Trial:
        """Of a search that was stopped in its first start, what it had, with peaks of no height for the rest."""
        if self.ends:
            return self.ends[int(self.excesses().argmin())]
        wanted = max(self.ladder.wanted(), 1)
        trial = self.ladder.rungs[min(self.ladder.rungs, key=lambda count: abs(count - wanted))]
        x = self.spectrum.x
        spare = self.spectrum.new_peaks(np.zeros(wanted), x[-1:].repeat(wanted), np.ptp(x), trial.peaks)
        return trial._replace(peaks=_in_slots(np.vstack([trial.peaks, spare])[:wanted], self.slots))

    def agreed(self) -> int:
        return int((self.excesses() <= SAME).sum()) if self.ends else 0

    def is_confirmed(self) -> bool:
        return bool(self.ends) and (self.agreed() >= 2 or int((self.excesses() <= NEAR).sum()) >= 3)


def is_better(search: Search, other: Search, margin: float) -> bool:
    """By so many variances."""
    trials = search.best(), other.best()
    noise = noise_of(search.spectrum, trials)
    ours, theirs = (criterion(search.spectrum, trial, noise) for trial in trials)
    return ours + margin < theirs


def _guessed(spectrum: Spectrum, bare: Trial, guess: Floats) -> Trial:
    """With the peaks whose centres were guessed. `guess` is a table of peaks, with NaN for what was not."""
    guess = guess[~np.isnan(guess[:, CENTER])]
    placed = _placed(spectrum, bare, guess[:, CENTER])
    peaks = np.where(np.isnan(guess), placed, guess).clip(*spectrum.limits)
    return settled(spectrum, spectrum.trial(peaks, bare.others))


def _signal(spectrum: Spectrum, bare: Trial) -> Floats:
    """Roughly the sum of the peaks: what the fit with none leaves, smoothed and measured from near its foot."""
    gain, _ = spectrum.background.derivatives(bare.total, bare.others)
    sign = 1.0 if spectrum.limits.upper[HEIGHT] > 0 else -1.0
    left = sign * np.nan_to_num(-bare.residuals / (gain * bare.slopes), posinf=0.0, neginf=0.0)
    left = uniform_filter1d(left, 3)
    return sign * np.maximum(left - np.quantile(left, 0.2), 0.0)


def _placed(spectrum: Spectrum, bare: Trial, centers: Floats) -> Floats:
    """Peaks at these centres, each as wide as the signal stays near its height there, but short of its neighbours."""
    x = spectrum.x
    signal = _signal(spectrum, bare)
    heights = np.interp(centers, x, signal)
    distances = np.abs(x - centers[:, None])
    halves = np.where(np.abs(signal) < 0.5 * np.abs(heights[:, None]), distances, np.ptp(x) / 4).min(axis=1)
    gaps = np.abs(centers - centers[:, None]) + np.diag(np.full(len(centers), np.inf))
    widths = np.minimum(2.0 * halves, np.maximum(1.5 * gaps.min(axis=1, initial=np.inf), halves))
    return spectrum.new_peaks(0.5 * heights, centers, widths, bare.peaks)


def _scattered(spectrum: Spectrum, bare: Trial, count: int, rng: np.random.Generator) -> Trial:
    """All the peaks at once, each at a random place within its own share of the signal."""
    signal = np.abs(_signal(spectrum, bare))
    mass = np.cumsum(np.maximum(signal - np.median(np.abs(np.diff(signal))) * 4.0, 0.0) ** 0.7 + 1e-300)
    centers = np.interp((np.arange(count) + rng.random(count)) / max(count, 1), mass / mass[-1], spectrum.x)
    return settled(spectrum, spectrum.trial(_placed(spectrum, bare, centers), bare.others), 1.0)


def _in_slots(peaks: Floats, slots: Limits | None) -> Floats:
    """By ascending centre, as far as the slots' own ranges of centres allow, and within their limits."""
    peaks = peaks[np.argsort(peaks[:, CENTER])]
    if slots is None:
        return peaks
    centers = peaks[:, CENTER]
    outside = np.abs(centers.clip(slots.lower[:, CENTER, None], slots.upper[:, CENTER, None]) - centers)
    ranks = np.arange(len(peaks))
    order = linear_sum_assignment(outside / peaks[:, FWHM] + 1e-6 * (ranks - ranks[:, None]) ** 2)[1]
    return peaks[order].clip(*slots)


def _seated(spectrum: Spectrum, trial: Trial, slots: Limits | None) -> Trial:
    """If the slots' limits move any peak, each is then offered the best place within its own."""
    peaks = _in_slots(trial.peaks, slots)
    if slots is None or np.array_equal(np.sort(peaks, axis=0), np.sort(trial.peaks, axis=0)):
        return trial._replace(peaks=peaks)
    trial = settled(spectrum, spectrum.trial(peaks, trial.others), FINE, slots)
    for row in [*range(len(peaks))] * 2:
        without = spectrum.trial(np.delete(trial.peaks, row, axis=0), trial.others)
        candidates = additions(replace(spectrum, limits=Limits(slots.lower[row], slots.upper[row])), without).peaks
        peaks = _in_slots(np.vstack([without.peaks, candidates[0]]), slots)
        moved = settled(spectrum, spectrum.trial(peaks, trial.others), FINE, slots)
        trial = min(trial, moved, key=lambda each: each.cost)
    return trial
