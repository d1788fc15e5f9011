"""The values that the AES attacks aim at, as targets for templates and other statistics."""

from dataclasses import replace
from functools import partial

import numpy as np

from leaklab.analysis.arrays import Array
from leaklab.analysis.correlation import outputs
from leaklab.analysis.correlation.attacks.aes import counter, trying
from leaklab.analysis.correlation.attacks.aes.block import assumed_length
from leaklab.analysis.correlation.attacks.aes.rounds import FIRST, FORWARD_MODELS, End, Model, Round
from leaklab.analysis.correlation.method import Recovery
from leaklab.analysis.correlation.target import Step, Target
from leaklab.analysis.intermediates.aes_steps import BLOCK_BYTES
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage


def of_one_end(end: End, key_bytes: int, width: int) -> tuple[Target, ...]:
    """Returns one for each leakage model, the usual one first."""
    width = min(width, BLOCK_BYTES)
    outer, needed = end.outer(width), end.needed(key_bytes)

    def correct(keys: Array) -> Array:
        if end.is_first and keys.shape[1] == width:
            return keys
        return end.guessed(keys)[:, : key_bytes if width == BLOCK_BYTES else width]

    def target(model: Model) -> Target:
        def second(inputs: Inputs, before: Array, guesses: Array) -> Array:
            round_ = end.inner(outer, before).only(list(range(BLOCK_BYTES)[needed]))
            return round_.values(inputs, model, guesses)

        steps = [Step(width, lambda inputs, _, guesses: outer.values(inputs, model, guesses))]
        if width == BLOCK_BYTES < key_bytes:
            steps.append(Step(key_bytes - BLOCK_BYTES, second))
        return Target(model.name, tuple(steps), correct, partial(_conclude, end))

    return tuple(target(model) for model in end.models if outer.takes(model))


def _conclude(end: End, found: Recovery, leakage: Leakage) -> Recovery:
    guessed = found.peaks.best()
    if len(guessed) < BLOCK_BYTES:
        return found
    key = end.key_of(guessed)
    blocks = outputs.Blocks.of(leakage.first_inputs(outputs.CHECKED_ROWS))
    verdict = outputs.overruling(blocks.check(key) if blocks else None, found.confidence)
    is_whole = verdict.confident or set(range(BLOCK_BYTES)) <= set(found.sure_bytes)
    found = replace(
        found,
        secret=key,
        confidence=verdict,
        round_key=guessed[:BLOCK_BYTES] if is_whole else None,
        assumed=None if verdict.checked else assumed_length(end, len(key)),
    )
    return trying.against_blocks(found, end, blocks)


def of_counter_mode(key_bytes: int) -> tuple[Target]:
    sizes = [counter.NONCE_BYTES, BLOCK_BYTES]
    if key_bytes > BLOCK_BYTES:
        sizes += [BLOCK_BYTES, key_bytes - BLOCK_BYTES]
    steps = tuple(Step(size, _in_counter_mode) for size in sizes)
    conclude = counter.from_four_rounds if key_bytes > BLOCK_BYTES else counter.from_two_rounds
    return (Target(FORWARD_MODELS[0].name, steps, counter.correct_guesses, conclude),)


def _in_counter_mode(inputs: Inputs, before: Array, guesses: Array) -> Array:
    """For the round after those that `before` holds the guesses of."""
    first, later = np.split(before, [counter.NONCE_BYTES], axis=1)
    round_ = Round(lambda inputs: inputs["nonce"])
    if first.size:
        round_ = Round(lambda inputs: counter.second_round_inputs(inputs["nonce"], first))
    for start in range(0, later.shape[1], BLOCK_BYTES):
        round_ = FIRST.inner(round_, later[:, start : start + BLOCK_BYTES])
    return round_.only(list(range(guesses.shape[-1]))).values(inputs, FORWARD_MODELS[0], guesses)
