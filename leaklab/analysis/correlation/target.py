"""What an attack aims at, for the statistics that take any value: templates, for example."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from leaklab.analysis.arrays import Array, Floats
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.pearson import BYTES, weight

if TYPE_CHECKING:
    from leaklab.analysis.correlation.method import Recovery


@dataclass(frozen=True)
class Step:
    """Some words, each of which depends on one guess and on the guesses of the steps before."""

    words: int
    # From a batch's columns, the earlier steps' guesses by trace and word, and this step's by rank,
    # trace and word, to values by rank, trace and word. A guess may stand for all traces.
    values: Callable[[Inputs, Array, Array], Array]
    guesses: Array = field(default_factory=BYTES.copy)

    def of_every_guess(self, inputs: Inputs, before: Array) -> Array:
        return self.values(inputs, before, np.tile(self.guesses[:, None, None], self.words))


@dataclass(frozen=True)
class Target:
    # What leaks, in words.
    name: str
    steps: tuple[Step, ...]
    # From keys to the correct guesses of all the steps, each by row and byte.
    correct: Callable[[Array], Array]
    # From the best guesses of all the steps to the secret, checked if the set's outputs allow.
    conclude: "Callable[[Recovery, Leakage], Recovery]"
    # The column that is XORed with the guesses, if no S-box follows. Its own leakage then looks
    # like a key's.
    xored_with: str | None = None
    # How many words in a row the cipher is likely to handle at once.
    together: int = 1
    # False if wrong guesses do not correlate with the right one. One key can then teach no ghost.
    has_ghosts: bool = True

    @property
    def words(self) -> int:
        return sum(step.words for step in self.steps)

    def true_values(self, inputs: Inputs, correct: Array) -> Array:
        """Returns them by trace and word, for all the steps."""
        parts, start = [], 0
        for step in self.steps:
            own = correct[None, :, start : start + step.words]
            parts.append(step.values(inputs, correct[:, :start], own)[0])
            start += step.words
        return np.hstack(parts)


@dataclass(frozen=True)
class WideTarget:
    """Words that each depend on too much of the key to try every guess, so the attack searches."""

    name: str
    words: int
    # From a batch's columns, and keys by row, to values by trace and word.
    true_values: Callable[[Inputs, Array], Array]
    # From traces whose samples are estimates of the words' weights, how much a correlation with
    # each of those counts, and the traces themselves.
    search: "Callable[[Leakage, Floats, Leakage], Recovery]"
    xored_with: str | None = None
    together = 1

    def correct(self, keys: Array) -> Array:
        return keys


AnyTarget = Target | WideTarget


def expected_leakage(values: Array, bit: int | None = None) -> Array:
    """An integer leaks its Hamming weight, or the one `bit`. A float is the leakage itself."""
    if bit is not None:
        return (values >> bit & 1).astype(np.uint8)
    return values if values.dtype.kind == "f" else weight(values)
