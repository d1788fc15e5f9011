"""Reads one round key of AES, at either end of the cipher, under each model of what leaks.

With x a known byte, k a guess, v = B(x ^ k) and HW the Hamming weight, the models predict:

weight            HW(v)          software moves the value over a bus
S-box distance    HW(v ^ x ^ k)  the S-box's output replaces its input
round distance    HW(v ^ x)      one step adds the key and looks up the S-box, in place
state register    HW(v ^ s)      hardware replaces the state once a round, this byte by s

B is the S-box from the plaintext's end, and its inverse from the ciphertext's. The last model
serves only there: in the first round, each byte of the next state depends on five key bytes.

Once the outer round key is known, so is the input of the round next to it. Going backwards, that
round's key is added before MixColumns is undone. The step is linear, so the guesses are at the
bytes of the round key with MixColumns undone, as in FIPS 197's equivalent inverse cipher.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from leaklab.analysis.arrays import Array, Indices
from leaklab.analysis.correlation.evidence import Evidence, weigh, without_copies
from leaklab.analysis.correlation.method import Correlated
from leaklab.analysis.correlation.target import expected_leakage
from leaklab.analysis.intermediates import aes_steps
from leaklab.analysis.intermediates.aes_steps import BLOCK_BYTES, INVERSE_SBOX, SBOX, SHIFT_ROWS
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.difference_of_means import difference_peaks
from leaklab.analysis.statistics.pearson import BYTES, Peaks, Predict
from leaklab.analysis.statistics.walsh import highest, xor_correlations

_KEYED = BYTES[:, None] ^ BYTES


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    # The value whose weight is predicted is box[known ^ guess].
    box: Array
    # Whether that value is first XORed with the byte that replaces it.
    is_replaced: bool = False
    # If only one bit of it is predicted, and the traces are split by that.
    bit: int | None = None
    # Whether that value is first XORed with the known byte.
    is_over_known: bool = False

    @cached_property
    def table(self) -> Array:
        """The value by guess and known byte, before any byte that replaces it."""
        return np.asarray(self.box[_KEYED] ^ BYTES * self.is_over_known)


def _table_models(box: Array) -> tuple[Model, ...]:
    side = "output" if box is SBOX else "input"
    return (
        Model(f"Hamming weight of the S-box's {side}", box),
        Model("Hamming distance between the S-box's input and output", box ^ BYTES),
        Model("Hamming distance across the S-box and the round key", box, is_over_known=True),
    )


FORWARD_MODELS = _table_models(SBOX)
BACKWARD_MODELS = (
    Model("Hamming distance in a register that holds the state", INVERSE_SBOX, True),
    *_table_models(INVERSE_SBOX),
)


@cache
def _of_one_bit(models: tuple[Model, ...], bit: int) -> tuple[Model, ...]:
    return tuple(replace(model, name=f"{model.name}, bit {bit}", bit=bit) for model in models)


@dataclass(frozen=True)
class Round:
    """Each function takes a batch's columns, and returns bytes by trace and position."""

    # What the round key is added to.
    known: Predict
    # The state that replaces the one which is guessed, in the order of `known`, if that is known.
    replacing: Predict | None = None

    def after(self, change: Callable[[Inputs], Inputs]) -> "Round":
        """Returns this round for columns that are first changed."""
        return self._each(lambda read: lambda inputs: read(change(inputs)))

    def only(self, positions: list[int]) -> "Round":
        return self._each(lambda read: lambda inputs: read(inputs)[:, positions])

    def _each(self, wrap: Callable[[Predict], Predict]) -> "Round":
        return Round(wrap(self.known), wrap(self.replacing) if self.replacing else None)

    def values(self, inputs: Inputs, model: Model, guesses: Array) -> Array:
        """Returns them by rank, trace and position, as the guesses are."""
        return np.asarray(model.table[guesses, self.known(inputs)] ^ self._other(inputs, model).T)

    def peaks(self, leakage: Leakage, model: Model) -> Peaks:
        if model.bit is None:
            return highest(leakage, self._correlations(model, leakage))
        found = difference_peaks(leakage, partial(self._every_guess, model))
        return replace(found, scores=found.scores.T.copy(), samples=found.samples.T.copy())

    def correlated(self, leakage: Leakage, model: Model, best: bytes) -> Correlated:
        return Correlated(leakage, partial(self._correlations, model), best)

    def read(self, leakage: Leakage, model: Model) -> Evidence:
        def predict(inputs: Inputs, guesses: Indices) -> Array:
            values = model.table[guesses[..., None], self.known(inputs).T]
            return expected_leakage(values ^ self._other(inputs, model), model.bit)

        def number(inputs: Inputs) -> Array:
            known = self.known(inputs).T
            if not model.is_replaced:
                return known
            return np.asarray(known.astype(np.uint16) << np.uint16(8) | self._other(inputs, model))

        evidence = weigh(self.peaks(leakage, model), leakage, predict, number)
        return without_copies(evidence, leakage, self.known)

    def takes(self, model: Model) -> bool:
        return self.replacing is not None or not model.is_replaced

    def _correlations(self, model: Model, leakage: Leakage) -> Iterator[tuple[range, Array]]:
        mask = np.uint8(255 if model.bit is None else 1 << model.bit)
        over = self.known if model.is_over_known else self.replacing if model.is_replaced else None
        other = (lambda inputs: over(inputs).T & mask) if over else None
        return xor_correlations(leakage, model.box & mask, lambda rows: self.known(rows).T, other)

    def _every_guess(self, model: Model, inputs: Inputs) -> Array:
        """Returns the predictions by guess, position and trace."""
        values = model.table.take(self.known(inputs).T, 1) ^ self._other(inputs, model)
        return expected_leakage(values, model.bit)

    def _other(self, inputs: Inputs, model: Model) -> Array:
        if model.is_replaced and self.replacing:
            return self.replacing(inputs).T
        return np.zeros(1, np.uint8)


@dataclass(frozen=True)
class End:
    """The end of the cipher that an attack starts from.

    The guessed bytes are the outer round key, then as much of the inner one as the key needs.
    """

    is_first: bool
    attack: str
    column: str
    outer_name: str
    inner_name: str
    # For a difference of means, the bit that splits the traces.
    bit: int | None = None

    @property
    def models(self) -> tuple[Model, ...]:
        models = FORWARD_MODELS if self.is_first else BACKWARD_MODELS
        return models if self.bit is None else _of_one_bit(models, self.bit)

    def outer(self, width: int) -> Round:
        """Returns the outer round, for a column of this many bytes."""

        def text(inputs: Inputs) -> Array:
            return inputs[self.column][:, :BLOCK_BYTES]

        if self.is_first or width < BLOCK_BYTES:
            return Round(text)
        return Round(text, lambda inputs: text(inputs)[:, SHIFT_ROWS])

    def inner(self, outer: Round, round_key: bytes | Array) -> Round:
        """Returns the round next to `outer`, whose key is `round_key`, or a row for each trace."""
        key = np.frombuffer(round_key, np.uint8) if isinstance(round_key, bytes) else round_key
        if self.is_first:
            return Round(lambda inputs: aes_steps.shift_and_mix(SBOX[outer.known(inputs) ^ key]))

        def shifted(inputs: Inputs) -> Array:
            return np.asarray(INVERSE_SBOX[outer.known(inputs) ^ key])

        unshift = SHIFT_ROWS.argsort()
        return Round(lambda inputs: aes_steps.unmix(shifted(inputs)[:, unshift]), shifted)

    def needed(self, key_bytes: int) -> slice:
        """Returns the bytes of the inner round key that, with the outer one, give the key."""
        more = key_bytes - BLOCK_BYTES
        return slice(0, more) if self.is_first else slice(BLOCK_BYTES - more, BLOCK_BYTES)

    def in_schedule(self, guessed: Array) -> tuple[Array, int]:
        """Returns the guessed bytes of the last axis as a part of the schedule, and its start."""
        if self.is_first:
            return guessed, 0
        outer, inner = guessed[..., :BLOCK_BYTES], guessed[..., BLOCK_BYTES:]
        return np.concatenate([aes_steps.mix(inner), outer], axis=-1), -guessed.shape[-1]

    def round_keys(self, keys: Array) -> tuple[Array, Array]:
        """Returns the correct guesses for the outer and the inner round, on the last axis."""
        each = np.split(aes_steps.schedule(keys), keys.shape[-1] // 4 + 7, axis=-1)
        return (each[0], each[1]) if self.is_first else (each[-1], aes_steps.unmix(each[-2]))

    def guessed(self, keys: Array) -> Array:
        outer, inner = self.round_keys(keys)
        return np.concatenate([outer, inner[..., self.needed(keys.shape[-1])]], axis=-1)

    def guessed_of(self, key: bytes) -> bytes:
        return self.guessed(np.frombuffer(key, np.uint8)).tobytes()

    def key_of(self, guessed: bytes) -> bytes:
        part, start = self.in_schedule(np.frombuffer(guessed, np.uint8))
        return aes_steps.schedule(part, start)[: len(guessed)].tobytes()


FIRST = End(True, "aes-first-round", "plaintext", "first round key", "second round")
LAST = End(False, "aes-last-round", "ciphertext", "last round key", "round before the last")
