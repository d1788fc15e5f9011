"""Whether each byte's best guess is a finding, or a ghost peak.

Fisher's z takes every trace as a fresh observation. That fails when traces or inputs repeat, and
when a sample follows the input in some other way: its own weight on a bus, or drift while sorted
inputs go by. A wrong guess then keeps its chance correlation however many traces there are.

So each peak is tested again, with each distinct input as one observation. The traces are averaged
by input, and the C averages are correlated with the prediction. Under a wrong guess a good S-box
is a random table, so r * sqrt((C - 2) / (1 - r^2)) follows Student's t, whatever the averages are.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy

from leaklab.analysis.arrays import Array, Flags, Floats, Indices
from leaklab.analysis.correlation import confidence, odds
from leaklab.analysis.correlation.method import Confidence
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage, reciprocal_root
from leaklab.analysis.statistics.pearson import Peaks, Predict
from leaklab.option_names import option

# From a batch's columns, and some guesses by rank and byte, to their predictions by rank, byte and
# trace.
PredictGuesses = Callable[[Inputs, Indices], Array]

# Inputs are numbered below this. Where over half the numbers occur, they may stand for several
# inputs each, and the traces are too varied to need the second test.
INPUT_NUMBERS = 2**16
# Two random bytes have the same weight one time in five, so on fewer inputs than this some wrong
# guess may fit exactly, which Student's t does not allow for.
_MIN_INPUTS = 16
# Below this many inputs, each used this often, wrong guesses may fit too well for one to lead.
_FEW_INPUTS, _MANY_USES = 64, 3
# How often code may load, store or transform one byte of its input, each time with other ghosts.
_USES_OF_A_BYTE = 8
_INSPECTED_TRACES = 1024
# Two predictions that are equal this often correlate about enough to pass the second test.
_COPIED_SHARE = 0.25
# A true peak passes both tests by the time that it is this many times the floor.
_WELL_OVER_THE_FLOOR = 1.5
# With this many ghost peaks for each peak that shows, the model does not fit the device.
_GHOSTS_FOR_A_FINDING = 3
# Where a table's output is XORed with a second byte, a wrong guess is still only 2,048 random bits.
# So it keeps up to about this share of the true peak, however many pairs of bytes occur.
_GHOST_SHARE = 6 / 2048**0.5


@dataclass(frozen=True)
class Evidence:
    """Each array has one entry for each byte."""

    peaks: Peaks
    # The best guess's z.
    errors: Floats
    # Whether the best guess, and the next best, pass both tests against chance.
    shown: Flags
    rival_shown: Flags
    # Whether the best guess is shown, and leads.
    sure: Flags
    # Whether it is so far over the floor that noise is not what keeps it from being sure.
    high: Flags
    distinct_inputs: Indices
    # Whether it predicts the same values as another byte's, so that one leak may account for both.
    copied: Flags

    def log_odds(self, leakage: Leakage) -> Floats:
        """All guesses are alike where the best is a ghost peak, or may be another byte's.

        If most peaks over the floor are ghosts, the lower ones are taken for ghosts too.
        """
        misleading, scores = self.copied | (self.high & ~self.shown), self.peaks.scores
        is_over = self.errors >= confidence.noise_floor(scores.shape[1] * leakage.searched)
        ghosts = is_over & ~self.shown & (self.distinct_inputs >= _MIN_INPUTS)
        if ghosts.sum() >= _GHOSTS_FOR_A_FINDING * max(1, self.shown.sum()):
            misleading |= ~self.shown
        log_odds = odds.from_peaks(scores, len(leakage), leakage.searched)
        return np.where(misleading[:, None], 1e-3 * scores, log_odds)

    @property
    def shows_two_keys(self) -> bool:
        """One byte's rival may be a ghost peak, so one byte is not enough.

        A chip that fetches its table in 16-bit words also shows each entry's neighbour, at another
        time. That rival differs from the key in its lowest bit, and is no second key.
        """
        guesses = np.argsort(-self.peaks.scores, axis=1, kind="stable")[:, :2]
        times = np.take_along_axis(self.peaks.samples, guesses, axis=1)
        is_neighbour = (guesses[:, 0] ^ guesses[:, 1] == 1) & (times[:, 0] != times[:, 1])
        best, rival = np.take_along_axis(self.peaks.scores, guesses, axis=1).T
        is_ghost = (self.distinct_inputs > 256) & (rival < _GHOST_SHARE * best)
        both = self.shown & self.rival_shown & ~is_neighbour & ~is_ghost
        return bool(both.mean() >= 0.5 and both.sum() > 1)

    def __getitem__(self, rows: slice) -> "Evidence":
        peaks, *arrays = vars(self).values()
        return Evidence(Peaks(peaks.scores[rows], peaks.samples[rows]), *(a[rows] for a in arrays))


def weigh(found: Peaks, leakage: Leakage, predict: PredictGuesses, number: Predict) -> Evidence:
    """`number` gives each trace's input a number, by byte and trace."""
    guesses = np.argsort(-found.scores, axis=1, kind="stable")[:, :2].T
    chosen = np.arange(len(found.scores)), guesses
    errors = confidence.fisher(found.scores[chosen], len(leakage))
    floor = confidence.noise_floor(found.scores.shape[1] * leakage.searched)
    tests = found.scores.shape[1] * _samples_at_risk(leakage, number)
    r, inputs = _correlate_averages(
        leakage, found.samples[chosen], lambda batch: predict(batch, guesses), number
    )
    p_values = scipy.special.betainc((inputs - 2).clip(1) / 2, 0.5, (1 - r**2).clip(0, 1))
    fits = (p_values < confidence.FALSE_PEAK_RATE / tests) & (inputs >= _MIN_INPUTS)
    shown, rival_shown = (errors >= floor) & (fits | (inputs > INPUT_NUMBERS // 2))
    sure = shown & confidence.leading(found.scores, len(leakage))
    high = errors[0] > _WELL_OVER_THE_FLOOR * floor
    return Evidence(found, errors[0], shown, rival_shown, sure, high, inputs, np.zeros_like(sure))


def without_copies(evidence: Evidence, leakage: Leakage, known: Predict) -> Evidence:
    """For guesses that are XORed with `known` bytes, by trace and position.

    Where one input byte repeats another, the key byte that leaks more is the best guess at both.
    """
    guesses = np.frombuffer(evidence.peaks.best(), np.uint8)
    keyed = np.unique(known(leakage.first_inputs(_INSPECTED_TRACES)), axis=0) ^ guesses
    equal = (keyed[:, :, None] == keyed[:, None]).mean(axis=0) > _COPIED_SHARE
    copied = evidence.shown & (equal.sum(axis=1) > 1)
    return replace(evidence, sure=evidence.sure & ~copied, copied=copied)


def _samples_at_risk(leakage: Leakage, number: Predict) -> int:
    """Returns how many samples may follow one byte. All may, if whole inputs repeat."""
    first = number(leakage.first_inputs(_INSPECTED_TRACES))
    repeat = 2 * np.unique(first, axis=1).shape[1] <= first.shape[1]
    return leakage.searched if repeat else min(leakage.width, _USES_OF_A_BYTE)


def at_samples(leakage: Leakage, samples: Indices) -> Leakage:
    """Returns the traces at these samples, which are numbered as in `Peaks`."""
    return leakage.only(np.searchsorted(leakage.positions, samples.reshape(-1)))


def _correlate_averages(
    leakage: Leakage, samples: Indices, predict: Predict, number: Predict
) -> tuple[Floats, Indices]:
    """Returns r by rank and byte, and each byte's count of distinct inputs."""
    size = int(np.iinfo(number(leakage.first_inputs(1)).dtype).max) + 1
    ranks, rows = samples.shape
    counts, sums = np.zeros(rows * size), np.zeros((2 * ranks, rows * size))
    for inputs, values in at_samples(leakage, samples).batches():
        where = (number(inputs) + size * np.arange(rows)[:, None]).reshape(-1)
        np.add.at(counts, where, 1.0)
        both = np.concatenate([predict(inputs), values.T.reshape(ranks, rows, -1)], dtype=float)
        for total, part in zip(sums, both, strict=True):
            np.add.at(total, where, part.reshape(-1))
    used = np.flatnonzero(counts)
    distinct = np.bincount(used // size)
    starts = distinct.cumsum() - distinct
    averages = sums[:, used] / counts[used]
    averages -= (np.add.reduceat(averages, starts, axis=1) / distinct).repeat(distinct, axis=1)
    x, y = averages[:ranks], averages[ranks:]
    xy, xx, yy = (np.add.reduceat(part, starts, axis=1) for part in (x * y, x * x, y * y))
    return xy * reciprocal_root(xx * yy), distinct


def doubt(evidence: Evidence, leakage: Leakage) -> Confidence | None:
    """Returns a cause of failure that more traces of the same kind would not remove."""
    inputs, unsure = evidence.distinct_inputs, ~evidence.sure
    vary = "Record inputs that are random in every byte."
    if (constant := inputs == 1).any():
        reason = f"The input of {name_bytes(constant)} never varies, so the traces cannot show it."
        return Confidence(False, reason, remedy=vary)
    few = unsure & (inputs < np.where(evidence.high, _FEW_INPUTS, _MIN_INPUTS))
    if (few := few & (_MANY_USES * inputs <= len(leakage))).any():
        values = f"takes at most {inputs[few].max()} different values"
        reason = f"The input of {name_bytes(few)} {values}, too few to tell the guesses apart."
        return Confidence(False, reason, remedy=vary)
    if evidence.copied.any():
        reason = f"The input of {name_bytes(evidence.copied)} follows that of another byte."
        return Confidence(False, f"{reason} Their guesses cannot be told apart.", remedy=vary)
    if evidence.shows_two_keys:
        reason = "For most bytes two guesses both show, as when the key changes."
        return Confidence(
            False, reason, remedy="Import the traces of each key as a set of its own."
        )
    if (ghost := evidence.high & ~evidence.shown).any():
        return Confidence(
            False,
            f"The best guess at {name_bytes(ghost)} is a ghost peak: the samples follow "
            "the input there, but not as the guess predicts.",
            remedy=f"Use {option('window')} to leave out the samples that load or store the input, "
            "and record inputs in a random order.",
        )
    return None


def by_evidence(evidence: Evidence, leakage: Leakage) -> Confidence:
    """Confident if every byte is sure, and nothing casts doubt."""
    verdict = doubt(evidence, leakage) or confidence.by_margin(evidence.peaks.scores, leakage)
    if verdict.confident and not evidence.sure.all():
        which = name_bytes(~evidence.sure)
        return Confidence(False, f"Over distinct inputs, the best guess at {which} may be chance.")
    return verdict


def name_bytes(chosen: Flags) -> str:
    """Returns words such as "byte 3" or "bytes 0, 4 to 15"."""
    indices = np.flatnonzero(chosen)
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)
    named = (f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
    return f"byte{'s' * (len(indices) > 1)} {', '.join(named)}"
