"""What every attack is made of, and what it returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leaklab.analysis.arrays import Array, Floats, Indices
from leaklab.analysis.correlation.target import AnyTarget
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.pearson import Peaks, correlations, peaks


@dataclass(frozen=True)
class Confidence:
    confident: bool
    reason: str
    # Whether the set's own outputs confirm the secret.
    checked: bool = False
    # The next step, where it is not to record more traces.
    remedy: str = ""


@dataclass(frozen=True)
class Correlated:
    """How to work out some of an attack's correlations again, to draw them."""

    leakage: Leakage
    # From some of those traces to each span of samples and its correlations, by row, guess and
    # sample. A row is what `noun` says.
    correlations: Callable[[Leakage], Iterable[tuple[range, Floats]]]
    # The guess that the attack chose in each row.
    best: Sequence[int]
    # The samples that count for a guess's score, and the guesses, if they are not all.
    scored: Indices | None = None
    tried: Array | None = None
    noun: str = "byte"


def by_byte(
    leakage: Leakage, predict: Callable[[int, Inputs], Array], secret: bytes, scored: Indices
) -> tuple[Peaks, tuple[Correlated, ...]]:
    """Scores each byte of a secret that was found, at some samples.

    `predict` takes a byte's number, and returns its predictions by guess and trace.
    """

    def one_byte(byte: int, leakage: Leakage) -> Iterable[tuple[range, Floats]]:
        return correlations(leakage, lambda inputs: predict(byte, inputs)[None])

    numbers, near = range(len(secret)), leakage.only(scored)
    found = Peaks.stack([peaks(near, partial(predict, byte)) for byte in numbers])
    parts = (Correlated(leakage, partial(one_byte, n), [secret[n]], scored) for n in numbers)
    return found, tuple(parts)


@dataclass(frozen=True)
class Recovery:
    secret: bytes | None
    confidence: Confidence
    # By byte and guess.
    peaks: Peaks
    # The rows of `peaks` whose best guess would be confident on its own.
    sure_bytes: tuple[int, ...] = ()
    # The outermost round key, if it is checked or every byte of it is sure.
    round_key: bytes | None = None
    # What the samples were found to follow, if the attack tries several models.
    leakage_model: str | None = None
    # What an unchecked secret rests on, beyond the statistics.
    assumed: str | None = None
    # Shaped as the scores, if each byte's odds hold whatever the other bytes are. `odds.py` makes
    # them from correlations. They give the work that remains, and the order of a search.
    log_odds: Floats | None = None
    # If the set's outputs refute the best guesses and could confirm others. From rows of a guess at
    # each byte, to the first row that they confirm, and its recovery.
    try_guesses: "Callable[[Array], tuple[int, Recovery] | None] | None" = None
    # How many times the usual work it does for a key, and whether a key that fails is wrong.
    trial_cost: int = 1
    trials_refute: bool = True
    keys_tried: int = 0
    # Where there are no log odds: the bits of the secret that the traces leave open, if known.
    open_bits: float | None = None
    # At second order, the two samples at which each byte's best guess peaks.
    peak_pairs: tuple[tuple[int, int], ...] | None = None
    correlated: tuple[Correlated, ...] = ()


@dataclass(frozen=True)
class Trial:
    """The attack, run again as if a likely cause of its failure were true."""

    # Starts a sentence, as in "With the texts swapped".
    change: str
    remedy: str
    found: Recovery


def nothing_found(secret_bytes: int, reason: str) -> Recovery:
    shape = secret_bytes, 256
    no_peaks = Peaks(np.zeros(shape), np.zeros(shape, np.intp))
    return Recovery(None, Confidence(False, reason), no_peaks)


@dataclass(frozen=True)
class Method:
    recover: Callable[[Leakage], Recovery]
    # The public columns that it needs, each with its length in bytes, or None for any.
    needs: Mapping[str, int | None]
    # Those that it uses if they are there, to check its answer.
    checks: tuple[str, ...] = ()
    # From the cipher's key to the secret, and to the bytes that are guessed.
    secret_of: Callable[[bytes], bytes] = bytes
    guessed_of: Callable[[bytes], bytes] = bytes
    secret_name: str = "key"
    guessed_name: str = "key"
    # The secret's name while it is unchecked, if that differs, and the name of `round_key`.
    unchecked_name: str = ""
    round_key_name: str = ""
    key_bytes: int | None = None
    # For a cipher with keys of several lengths. From this method, the key's bytes and the bytes of
    # the first column that it needs, to the method for those.
    sized: "Callable[[Method, int, int], Method] | None" = None
    # Other ways to read the set's columns, which are tried after a failure.
    trials: Callable[[Leakage], Iterable[Trial]] | None = None
    # The algorithms and the regions that it can attack, the best region first, and the variants
    # to capture for it.
    algorithms: tuple[str, ...] = ()
    regions: tuple[str, ...] = ()
    capture: str = ""
    # An attack of many passes starts with this many traces, and takes more until it is confident.
    starts_with: int | None = None
    # Returns the values that templates can learn, one target for each model of what leaks.
    targets: Callable[[], tuple[AnyTarget, ...]] = tuple
    # Whether its first guesses depend on single input bytes, as a second-order CPA needs.
    is_bytewise: bool = False
    # From this method and a bit's number, to the method that splits the traces by that bit.
    by_bit: "Callable[[Method, int], Method] | None" = None
    # What scores the guesses, for headings.
    statistic: str = "CPA"
    # Whether the guesses are judged by their log odds, which a picture then shows.
    decides_by_odds: bool = False
    # What the user called it. `choose_method` fills this in.
    name: str = ""

    def for_a_result(self) -> "Method":
        """Returns it without the functions that run it, which may not survive pickling."""
        return replace(self, recover=_spent, targets=tuple, by_bit=None)


def _spent(_leakage: Leakage) -> Recovery:
    raise NotImplementedError("A result's method only names and ranks the secret.")
