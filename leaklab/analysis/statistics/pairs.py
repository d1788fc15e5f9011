"""The bivariate second-order test, for two shares that leak at different samples.

It is Welch's t on the centred product (x[i] - mean[i]) * (x[j] - mean[j]), with each group's own
means: Schneider and Moradi, "Leakage Assessment Methodology", CHES 2015.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from leaklab.analysis.arrays import Floats, Indices
from leaklab.analysis.statistics.welch import welch_t
from leaklab.errors import LeaklabError, check_range
from leaklab.option_names import option
from leaklab.store.format import Array

# Each takes 32 bytes of sums, so these take 256 MB.
MAX_PAIRS = 8_000_000
# The samples in one matrix product.
_STRIP = 128
# Each cell of the map is then at least a dot of its picture.
_MAP_CELLS = 400, 150


@dataclass(frozen=True)
class PairMap:
    """The largest abs(t) in each cell of a grid, by first sample and distance. NaN has no pair."""

    t: Floats
    # How many samples and distances a cell covers.
    cell: tuple[int, int]
    reach: int
    max_t: float
    # The first sample of the pair that has it, and the distance to the second.
    strongest: tuple[int, int]


@dataclass(frozen=True)
class Pairs:
    """For each sample, the t of its strongest pair, and how many samples later the other lies."""

    t: Floats
    distances: Indices
    tests: int
    map: PairMap


def check_reach(reach: int, window: range) -> int:
    """Returns how far apart two samples of the window can really be."""
    check_range("The distance between a pair's samples", reach, 1, MAX_PAIRS)
    reach = min(reach, max(1, len(window) - 1))
    if reach * len(window) > MAX_PAIRS:
        raise LeaklabError(
            f"{len(window):,} samples, each paired with the next {reach:,}, are over the limit of "
            f"{MAX_PAIRS:,} pairs. Narrow {option('window')}, or lower {option('pairs')}."
        )
    return reach


def compare_pairs(batches: Iterable[tuple[Array, Array]], reach: int, means: list[Floats]) -> Pairs:
    """Tests every two samples up to `reach` apart.

    A batch is samples and their groups. `means` has each group's mean trace.
    """
    width = len(means[0])
    sums, counts = np.zeros((2, 2, width, reach)), np.zeros((2, 1, 1))
    for samples, groups in batches:
        for group in (0, 1):
            centred = np.pad(samples[groups == group] - means[group], ((0, 0), (0, reach)))
            counts[group] += len(centred)
            _add_products(sums[0, group], centred)
            _add_products(sums[1, group], np.square(centred))
    sums /= counts
    mean, variance = sums[0], sums[1]
    variance -= mean**2
    t = welch_t(mean[0] - mean[1], (np.maximum(variance, 0) / (counts - 1)).sum(axis=0))
    strongest = np.abs(t).argmax(axis=1)
    tests = width * reach - reach * (reach + 1) // 2
    return Pairs(
        t[np.arange(width), strongest], strongest + 1, tests, _map_of(np.abs(t, out=mean[0]))
    )


def _map_of(t: Floats) -> PairMap:
    (width, reach), (first, distance) = t.shape, divmod(int(t.argmax()), t.shape[1])
    across, up = (-(-size // most) for size, most in zip(t.shape, _MAP_CELLS, strict=True))
    firsts, distances = np.arange(0, width, across), np.arange(0, reach, up)
    cells = np.maximum.reduceat(np.maximum.reduceat(t, distances, axis=1), firsts)
    cells[firsts[:, None] + distances + 1 >= width] = np.nan
    return PairMap(cells, (across, up), reach, float(t[first, distance]), (first, distance + 1))


def _add_products(sums: Floats, values: Floats) -> None:
    """sums[i, d] += values[:, i] . values[:, i + 1 + d], as matrix products near the diagonal."""
    width, reach = sums.shape
    for start in range(0, width, _STRIP):
        stop = min(start + _STRIP, width)
        products = values[:, start:stop].T @ values[:, start + 1 : stop + reach]
        shifted = np.lib.stride_tricks.sliding_window_view(products, reach, axis=1)
        sums[start:stop] += shifted.diagonal().T
