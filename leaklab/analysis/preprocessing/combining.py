"""Pairs of samples as one sample, which shows the XOR of two shares that leak one at each.

The centred product is the best combination under Hamming-weight leakage and much noise: Prouff,
Rivain and Bévan, "Statistical Analysis of Second Order Differential Power Analysis", 2009.
scared does the combining.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from leaklab.analysis.arrays import Floats, Indices
from leaklab.analysis.inputs import Window, choose_samples
from leaklab.analysis.preprocessing.leakage import Leakage
from leaklab.errors import LeaklabError, check_choice, check_range
from leaklab.option_names import either, option

COMBINATIONS = {"product": "CenteredProduct", "difference": "AbsoluteDifference"}
# Beyond this deviation, or its reciprocal, a product needs double precision.
_MOST_SINGLE = 1e12


@dataclass(frozen=True)
class Shares:
    """Each sample of the first window goes with each of the second."""

    first: range
    second: range
    combine: str = "product"

    @staticmethod
    def chosen(
        order: int, windows: Sequence[Window] | None, combine: str | None, samples: range
    ) -> "Shares | None":
        """Returns None at first order. Without `windows`, either share may be at any sample."""
        check_range(option("order"), order, 1, 2)
        if order == 1:
            if windows is not None or combine is not None:
                given = option("combine" if windows is None else "shares")
                raise LeaklabError(f"{given} needs {option('order', 2)}.")
            return None
        check_choice("way to combine samples", combine := combine or "product", COMBINATIONS)
        if windows is None:
            return Shares(samples, samples, combine)
        if len(windows) != 2 or not all(isinstance(w, Sequence) and len(w) == 2 for w in windows):
            example = either("100:150,400:450", "[(100, 150), (400, 450)]")
            raise LeaklabError(f"{option('shares')} takes two windows, such as {example}.")
        first, second = sorted((choose_samples(w, samples.stop) for w in windows), key=min)
        if first.start < samples.start:
            raise LeaklabError(f"{option('shares')} must lie inside {option('window')}.")
        return Shares(first, second, combine)

    @property
    def span(self) -> range:
        return range(self.first.start, max(self.first.stop, self.second.stop))

    def __len__(self) -> int:
        both = len(range(self.second.start, min(self.first.stop, self.second.stop)))
        return len(self.first) * len(self.second) - both * (both - 1) // 2

    def check_size(self, most: int) -> None:
        if len(self) > most:
            raise LeaklabError(
                f"There are {len(self):,} pairs of samples to search, and the limit is {most:,}. "
                f"Give each share a window with {option('shares')}, or narrow {option('window')}, "
                f"or use {option('per_cycle', True)}."
            )

    def blocks(self, rows: int, columns: int) -> Iterator[tuple[range, range]]:
        """Yields parts of the two windows, of up to these lengths, that hold all the pairs."""
        for start in range(0, len(self.first), rows):
            first = self.first[start : start + rows]
            second = self.second
            if first.start in second and first[-1] in second:
                second = range(first.start, second.stop)
            yield from ((first, second[at : at + columns]) for at in range(0, len(second), columns))

    def pairs(self, first: range, second: range) -> tuple[Indices, Indices]:
        """Returns a block's pairs, with none twice, and where each is in the flattened block."""
        left, right = np.repeat(first, len(second)), np.tile(second, len(first))
        mirrored = (right < left) & (left < self.second.stop)
        kept = np.flatnonzero(~mirrored)
        return np.column_stack([left[kept], right[kept]]), kept


class Combined(Leakage):
    """Its samples are pairs, and its `positions` are their numbers in `pairs`."""

    def __init__(self, single: Leakage, pairs: Indices, combine: str, searched: int = 0) -> None:
        """`pairs` are samples of the trace, by pair and share, chosen out of `searched` pairs."""
        from scared.preprocesses import high_order

        self.pairs, self._searched = pairs, max(searched, len(pairs))
        samples, members = np.unique(pairs, return_inverse=True)
        self._members = members.reshape(pairs.shape)
        self._single = single.only(np.searchsorted(single.positions, samples))
        self._combination = getattr(high_order, COMBINATIONS[combine])
        # The samples are centred already, on the means of the whole set and not of a batch.
        self._options = {"mean": np.zeros(len(samples), np.float32)} if combine == "product" else {}
        sizes = self._single.deviation
        is_usual = (sizes < _MOST_SINGLE) & ((sizes > 1 / _MOST_SINGLE) | (sizes == 0))
        self._sizes = sizes.astype(np.float32) if is_usual.all() else sizes
        super().__init__(single._traces, single._rows, range(len(pairs)), list(single._columns))

    @property
    def searched(self) -> int:
        return self._searched

    def _read(self, rows: slice, positions: Indices) -> Floats:
        first, second = self._members[positions].T
        combine = self._combination(first, second, mode="same", **self._options)
        return np.asarray(combine(self._single.scores(rows) * self._sizes), np.float64)
