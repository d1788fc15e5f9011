"""Tests readings of H against the power of the XORs, which handle the running sum.

H's bits and the block that H multiplies predict that sum. If p counts of one word of the sum cut
the squared error of a cycle in n XORs from R0 to R, then the Bayes factor for that cycle's handling
that word is, under Zellner's g-prior,

    (1 + g)^((n - p) / 2) / (1 + g * R / R0)^(n / 2)

The block need not be known: see `block_reading`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leaklab.analysis.arrays import Bits, Flags, Floats, Indices
from leaklab.analysis.intermediates import ghash_steps
from leaklab.analysis.single_trace.branches import block_reading
from leaklab.analysis.single_trace.branches.loop_model import Model

_Words = NDArray[np.unsignedinteger[Any]]

WORD_BITS = 32
# The formula's g is n times this: the variance that the sums are expected to add to the noise's.
_EFFECT_SHARE = 0.3
# The regressions have up to 14 terms.
_MIN_XORS = 20
# Columns of `loop_model.history`: the last two cycles, and the middle one of the averages.
_PREDICTORS = [1, 2, -2]
_MAX_DEVIATIONS = 3.5
# What a cycle may follow, as weights on `_counts`: a word's weight, alone or with its distance from
# a word beside it. It may also follow all five counts freely.
_MIXES = np.array([[0, 0, 0, 1, 0], [1, 0, 0, 1, 0], [0, 1, 0, 1, 0]]).T
# The cycles from one word's XOR to the next one's.
_STRIDES = (1, -1, 2, -2, 3, -3)
# With log odds this high, the block is found, and no other could add to them.
_DECISIVE = 20.0


def log_odds(
    model: Model,
    marks: Indices,
    readings: Bits,
    word_bits: int,
    is_plain: Flags,
    block: Bits | None,
) -> Floats:
    """For each reading, the log odds that the XORs handle its sums, and not unrelated ones.

    It uses the first reading's XORs where `is_plain`: in iterations that are whole and not entered.
    """
    rows = np.flatnonzero(readings[0] & is_plain)
    # No cycle need show the sums. Then no reading fits, and none is the worse for it.
    odds = np.zeros(len(readings))
    if len(rows) < _MIN_XORS:
        return odds
    window = model.xor_window
    power = np.column_stack(
        [_news(model, marks[rows] + k) for k in range(window.start, window.stop)]
    )
    blocks = [] if block is None else [block]
    blocks += block_reading.candidates(model, marks, readings[0], is_plain)
    if not blocks:
        return odds
    for multiples in ghash_steps.multiples(np.packbits(blocks, axis=1)).swapaxes(0, 1):
        addends = np.ascontiguousarray(multiples).view(f"u{min(word_bits, WORD_BITS) // 8}")
        after = np.bitwise_xor.accumulate(readings[:, :, None] * addends, axis=1)
        evidence = _evidence(power, addends[rows], after[:, rows])
        odds = np.logaddexp(odds, evidence - np.log(len(blocks)))
        if odds.max() > _DECISIVE:
            break
    return odds


def _news(model: Model, cycles: Indices) -> Floats:
    """What the cycles before cannot predict of one cycle in each XOR, without its outliers.

    The model's filter serves every cycle, and one that is fitted to this cycle leaves less noise.
    """
    past = model.past[cycles.clip(min=0)]
    causes = np.c_[past[:, _PREDICTORS], np.ones(len(past))]
    news = past[:, 0] - causes @ np.linalg.lstsq(causes, past[:, 0], rcond=None)[0]
    limit = _MAX_DEVIATIONS * 1.48 * np.median(np.abs(news))
    return np.asarray(news.clip(-limit, limit))


def _evidence(power: Floats, addends: _Words, after: _Words) -> Floats:
    """`power` is indexed by XOR and cycle, `addends` by XOR and word, `after` by reading too."""
    before = after ^ addends
    public = _counts(addends, _weights(addends))
    secret = _counts(before, _weights(before) + _weights(after))
    basis = np.linalg.qr(np.concatenate([public, np.ones_like(public[..., :1])], axis=-1))[0]
    power, secret = (x - basis @ (basis.swapaxes(-1, -2) @ x) for x in (power, secret))
    count = power.shape[-2] - basis.shape[-1] - len(_PREDICTORS)
    power = _unit_columns(power)
    # By reading, word, mix and cycle.
    correlations = _unit_columns(secret @ _MIXES).swapaxes(-1, -2) @ power
    explained = ((np.linalg.qr(secret)[0].swapaxes(-1, -2) @ power) ** 2).sum(axis=-2)
    freely = _bayes_factor(explained[:, :, None], count, secret.shape[-1])
    each = np.concatenate([_bayes_factor(np.square(correlations), count, 1), freely], axis=2)
    # Either each cycle handles any of the words or none, or the words take turns and look alike.
    apart = (np.logaddexp(0, _log_mean(each, (1, 2))) - np.log(2)).sum(axis=1)
    words = correlations.shape[1]
    in_turn = [
        np.mean([correlations[:, word, :, first + stride * word] for word in range(words)], axis=0)
        for first in range(power.shape[-1])
        for stride in _STRIDES
        if 0 <= first + stride * (words - 1) < power.shape[-1]
    ]
    alike = _log_mean(_bayes_factor(np.array(in_turn) ** 2, words * count, 1), (0, 2))
    return np.asarray(np.logaddexp(apart, alike) - np.log(2))


def _unit_columns(tables: Floats) -> Floats:
    return np.asarray(tables / (np.linalg.norm(tables, axis=-2, keepdims=True) + 1e-12))


def _bayes_factor(explained: Floats, count: int, terms: int) -> Floats:
    """Returns the formula's log. `explained` is 1 - R / R0."""
    most = (count - terms) / 2 * np.log1p(_EFFECT_SHARE * count)
    left = (1 - explained).clip(min=0)
    return np.asarray(most - count / 2 * np.log1p(_EFFECT_SHARE * count * left))


def _log_mean(logs: Floats, axes: tuple[int, int]) -> Floats:
    top = logs.max(axis=axes, keepdims=True)
    return np.asarray(np.log(np.exp(logs - top).mean(axis=axes)) + top.squeeze(axes))


def _weights(words: _Words) -> Floats:
    bits = np.unpackbits(np.ascontiguousarray(words)[..., None].view(np.uint8), axis=-1)
    # Within three standard deviations, or a glitch in one XOR could pass for a sum of zero.
    size = bits.shape[-1]
    reach = 3 * np.sqrt(size) / 2
    weights = bits @ np.ones(size, np.float32) - size / 2
    return np.asarray(weights.clip(-reach, reach), np.float64)


def _counts(words: _Words, weights: Floats) -> Floats:
    """By word and XOR: its distances from the words beside it, and the weights of all three."""
    distances = _weights(words ^ np.roll(words, 1, axis=-1))
    nearby = [np.roll(weights, shift, axis=-1) for shift in (-1, 0, 1)]
    counts = np.stack([distances, np.roll(distances, -1, axis=-1), *nearby], axis=-1)
    return np.asarray(counts.swapaxes(-2, -3))
