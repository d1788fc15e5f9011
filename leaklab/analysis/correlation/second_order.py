"""Finds the pairs of samples that hold two shares of a value, with no key and no model.

If the shares' XOR depends on an input byte, so does the covariance of their samples. So each pair
is scored by an analysis of variance of its product over each input byte's values, and the attack is
made on each byte's best pairs. Samples are first centred within each class, which removes whatever
shows the byte at first order.
"""

from dataclasses import replace

import numpy as np

from leaklab.analysis.arrays import Array, Floats, Singles
from leaklab.analysis.correlation.method import Method, Recovery
from leaklab.analysis.preprocessing.combining import Combined, Shares
from leaklab.analysis.preprocessing.leakage import Leakage
from leaklab.analysis.statistics.pearson import Peaks
from leaklab.errors import LeaklabError
from leaklab.option_names import either

# Up to this many pairs are all attacked. More are searched first, up to the second limit.
ATTACKED_PAIRS, SEARCHED_PAIRS = 2**13, 2**22
_MAX_BYTES = 32
# The search holds this many values (128 MB), and leaves out any later traces.
_HELD_VALUES = 2**25
_BLOCK = 64, 128


def on_pairs(method: Method, shares: Shares) -> Method:
    """Returns the method that makes this one's attack on pairs of samples."""
    if not method.is_bytewise:
        learn = either("`leaklab profile --order 2`", "`profile(..., order=2)`")
        raise LeaklabError(
            f"{method.name} has no second-order CPA. Learn its pairs from a set with known keys, "
            f"with {learn}."
        )
    shares.check_size(SEARCHED_PAIRS)

    def recover(single: Leakage) -> Recovery:
        leakage = _combined(single, shares, list(method.needs))
        found = method.recover(leakage)
        scores, numbers = found.peaks.scores, found.peaks.samples
        best = leakage.pairs[numbers[np.arange(len(scores)), scores.argmax(axis=1)]]
        peaks = Peaks(scores, leakage.pairs[numbers, 0])
        return replace(found, peaks=peaks, peak_pairs=tuple(map(tuple, best.tolist())))

    statistic = f"Second-order {method.statistic}"
    return replace(method, recover=recover, trials=None, statistic=statistic)


def _combined(single: Leakage, shares: Shares, columns: list[str]) -> Combined:
    """`columns` are the inputs that the attacked values depend on."""
    if len(shares) <= ATTACKED_PAIRS:
        return Combined(single, shares.pairs(shares.first, shares.second)[0], shares.combine)
    used = np.union1d(shares.first, shares.second)
    rows = slice(0, min(len(single), _HELD_VALUES // len(used)))
    samples = single.only(np.searchsorted(single.positions, used)).scores(rows)
    inputs = single.first_inputs(rows.stop)
    labels = [np.ascontiguousarray(inputs[name]).reshape(rows.stop, -1) for name in columns]
    labels = [label.view(np.uint8)[:, :16] for label in labels]
    blocks = list(shares.blocks(*_BLOCK))
    listed = [shares.pairs(*block) for block in blocks]
    parts = [[_as_slice(used, window) for window in block] for block in blocks]
    squares = samples**2
    variances = [squares[:, a].T @ squares[:, b] + np.float32(1e-9) for a, b in parts]
    del squares
    chosen, each_byte = [], np.hstack(labels).T[:_MAX_BYTES]
    most = ATTACKED_PAIRS // len(each_byte)
    for label in each_byte:
        classes, weights = _by_class(samples, label)
        scores = np.concatenate(
            [
                (_between_classes(classes[..., a], classes[..., b], weights) / spread).ravel()[kept]
                for (a, b), spread, (_, kept) in zip(parts, variances, listed, strict=True)
            ]
        )
        chosen.append(np.argpartition(-scores, most)[:most].copy())  # a view would keep them all
    pairs = np.vstack([pairs for pairs, _ in listed])[np.unique(chosen)]
    return Combined(single, pairs, shares.combine, len(shares))


def _as_slice(used: Array, window: range) -> slice:
    start = int(np.searchsorted(used, window.start))
    return slice(start, start + len(window))


def _by_class(samples: Singles, label: Array) -> tuple[Singles, Singles]:
    """Returns centred traces by class, padded with zeros, and each class's unit weight.

    The traces are scaled so that a class's sum of products has the same variance in every class.
    A class of far over its share, as where the byte hardly varies, is cut short.
    """
    groups = [rows for value in np.unique(label) if len(rows := np.flatnonzero(label == value)) > 1]
    longest = min(max(map(len, groups), default=1), 4 * len(label) // max(1, len(groups)))
    classes = np.zeros((len(groups), longest, samples.shape[1]), np.float32)
    weights = np.zeros(len(groups), np.float32)
    for number, rows in enumerate(groups):
        members = samples[rows[:longest]]
        weights[number] = np.sqrt(len(members) - 1)
        classes[number, : len(members)] = (members - members.mean(axis=0)) / weights[number] ** 0.5
    return classes, weights / max(1.0, float(np.linalg.norm(weights)))


def _between_classes(first: Singles, second: Singles, weights: Singles) -> Floats:
    """Returns each pair's sum of squares between the classes."""
    sums = first.transpose(0, 2, 1) @ second
    return np.asarray(np.einsum("cij,cij->ij", sums, sums) - np.tensordot(weights, sums, 1) ** 2)
