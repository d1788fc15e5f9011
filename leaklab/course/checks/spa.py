"""Lab 3."""

import re
from collections.abc import Iterator
from functools import partial, reduce
from itertools import compress
from operator import xor as xor_numbers
from typing import Any

import numpy as np

from leaklab.analysis.intermediates.forgery import xor
from leaklab.analysis.intermediates.ghash_steps import times_powers_of_x
from leaklab.ciphers.references import hash_key
from leaklab.course.checks.judging import (
    Case,
    Mistakes,
    Work,
    fixed_rng,
    judge,
    not_bytes,
    overflow_warning,
    require,
)
from leaklab.course.checks.trials import attempt
from leaklab.course.checks.values import Floats, numbers, shown
from leaklab.wording import counted

_OWN_KEY, _PRACTICE_KEY = bytes(16), bytes(range(16))


def by_eye(bits: object) -> str:
    if isinstance(bits, list | tuple | np.ndarray) and (values := numbers(bits)) is not None:
        text = " ".join(f"{value:g}" for value in values.ravel())
    else:
        text = str(bits)
    read = re.sub(r"^0b|[\s,_'\[\]()]", "", text)
    own, wanted = (f"{hash_key(key)[0]:08b}" for key in (_OWN_KEY, _PRACTICE_KEY))
    wrote = f"You wrote {shown(bits)}."
    require(set(read) <= {"0", "1"}, f'{wrote} Give 8 bits as text, like "01010101".')
    require(len(read) == 8, f"{wrote} That is {counted(len(read), 'bit')}, and 8 bits are needed.")
    mistakes = {
        f"{int(wanted, 2) ^ 0xFF:08b}": "Every bit is inverted. The longer iterations are the 1s.",
        own: "Those are the bits of your own copy. Read the second picture.",
        wanted[::-1]: "The first bit is wrong. Start at the dashed line, and go left to right.",
    }
    good = 8 - (int(read, 2) ^ int(wanted, 2)).bit_length()
    first = f"The first {counted(good, 'bit')} {'is' if good == 1 else 'are'} right, and the next"
    usual = (
        f"{first if good else 'The first bit'} is wrong. Mark where each iteration starts, and "
        "compare it with your own copy's 0s and 1s."
    )
    require(read == wanted, f"{wrote} {mistakes.get(read, usual)}")
    return "You read a byte of a secret with no computation at all."


def learn(work: Work) -> str:
    def right(
        trace: Floats,
        starts: Any,
        bits: Any,
        length: int,
        mean: Work = np.mean,
        axis: int | None = 0,
        rows: Work = np.equal,
        first: int = 0,
    ) -> tuple[Any, ...]:
        pieces = trace[starts[:, None] + first + np.arange(length)]
        return tuple(mean(pieces[rows(bits, bit)], axis=axis) for bit in (0, 1))

    mistakes: Mistakes = {
        "Each template is the sum of its pieces. Return their mean.": partial(right, mean=np.sum),
        "It averages along each piece, the wrong axis. Average over the pieces.": partial(
            right, axis=1
        ),
        "It averages everything to one number. Name an axis.": partial(right, axis=None),
        "It uses the bits as row numbers. Select rows with True and False.": partial(
            right, rows=lambda bits, bit: (bits == bit).astype(int)
        ),
        "Each template is one piece alone. Average all the pieces for its bit.": partial(
            right, mean=lambda pieces, axis: pieces[0]
        ),
        "Each template is the median of its pieces. Return their mean.": partial(
            right, mean=np.median
        ),
        "Each piece starts one sample late.": partial(right, first=1),
        "Each piece starts one sample early.": partial(right, first=-1),
        "It divides by the number of all pieces. Each bit has its own count.": (
            lambda trace, starts, bits, length: np.divide(
                right(trace, starts, bits, length, mean=np.sum), len(bits)
            )
        ),
    }
    rng = fixed_rng()
    cases = [(np.arange(14.0) ** 2, np.array([1, 4, 6, 8, 10]), np.array([1, 0, 1, 1, 0]), 2)]
    for count, length in ((9, 4), (20, 7)):
        starts, bits = np.cumsum(rng.integers(length, 12, count)), rng.permutation(count) % 3 // 2
        cases.append((rng.normal(size=starts[-1] + 20), starts, bits, length))
    parts = ("the template for 0", "the template for 1")
    judge(work, right, cases, f"({', '.join(parts)})", mistakes, parts=parts)
    return "Averaging removes the noise and most of the data, and leaves the instructions."


def _mismatch(
    piece: Floats,
    template: Floats,
    centre: tuple[int, int] = (True, True),
    size: Work = np.square,
    total: Work = np.sum,
) -> Any:
    difference = piece - centre[0] * piece.mean() - (template - centre[1] * template.mean())
    return total(size(difference))


def mismatch(work: Work) -> str:
    mistakes: Mistakes = {
        "Subtract each one's own mean first.": partial(_mismatch, centre=(False, False)),
        "The template's mean is not subtracted.": partial(_mismatch, centre=(True, False)),
        "The piece's mean is not subtracted.": partial(_mismatch, centre=(False, True)),
        "It subtracts the template's mean from the piece. Are brackets missing?": partial(
            _mismatch, centre=(1, -1)
        ),
        "That is the mean, not the sum, of the terms.": partial(_mismatch, total=np.mean),
        "It takes absolute values. Square the differences.": partial(_mismatch, size=np.abs),
        "It always gives 0. Centred differences cancel, unless you square each before you add.": (
            lambda piece, template: 0.0
        ),
        "Those are the separate terms. Add them up.": partial(_mismatch, total=np.asarray),
    }
    rng = fixed_rng()
    cases = [(np.array([11.0, 14, 11]), np.array([3.0, 1, 2]))]
    cases += [tuple(rng.normal([[9], [-3]], 1, (2, size))) for size in (6, 17, 35)]
    judge(work, _mismatch, cases, "one number", mistakes)
    remark = "It is 0 when the shapes agree, whatever their levels."
    return remark + overflow_warning(work, *cases[1])


def read_bits(work: Work) -> str:
    def right(
        trace: Floats,
        templates: Any,
        earliest: Any,
        cost: int,
        delay: Work = lambda bits, cost: cost * sum(bits),
        pick: Work = np.argmin,
        centre: bool = True,
    ) -> list[int]:
        bits: list[int] = []
        for start in earliest:
            piece = trace[start + delay(bits, cost) :][: len(templates[0])]
            bits.append(int(pick([_mismatch(piece, one, (centre, centre)) for one in templates])))
        return bits

    mistakes: Mistakes = {
        "It cuts every piece at `earliest`, with no delay for the 1s before it.": partial(
            right, delay=lambda bits, cost: 0
        ),
        "It allows only for the last bit. Keep the total delay.": partial(
            right, delay=lambda bits, cost: cost * sum(bits[-1:])
        ),
        "It allows only for one 1. Keep the total delay.": partial(
            right, delay=lambda bits, cost: cost * any(bits)
        ),
        "It adds a delay after every bit. Only a 1 takes longer.": partial(
            right, delay=lambda bits, cost: cost * len(bits)
        ),
        "It adds a delay after each 0. Only a 1 takes longer.": partial(
            right, delay=lambda bits, cost: cost * bits.count(0)
        ),
        "It adds 1 to the delay for each 1, and not `cost`.": partial(
            right, delay=lambda bits, cost: sum(bits)
        ),
        "It takes the worse template. A smaller mismatch is a better fit.": partial(
            right, pick=np.argmax
        ),
        "It compares levels too, but the level drifts. Use your `mismatch`.": partial(
            right, centre=False
        ),
    }
    returns = "a list with a 0 or a 1 for each entry of `earliest`"
    judge(work, right, _made_up_devices(), returns, mistakes, uses=[mismatch])
    return "It reads made-up devices, one like an ARM and one like an AVR."


def _made_up_devices() -> Iterator[Case]:
    rng = fixed_rng()
    for count, length, cost in ((8, 5, 2), (32, 17, 3), (128, 35, 70), (40, 12, 5)):
        bits, shift = rng.permutation(count) % 2, rng.random(length)
        iterations = shift, np.concatenate([1 + rng.random(cost), shift])
        lead, tail = np.zeros(length - 2), np.zeros(cost * count)
        trace = np.concatenate([lead, *(iterations[bit] for bit in bits), tail])
        trace += 5 + rng.normal(0, 0.02, len(trace))
        templates = np.array([iteration[:length] for iteration in iterations])  # as in the lab
        yield trace, templates, len(lead) + length * np.arange(count), cost


def _multiply(v: int, h: int) -> int:
    bits = (h >> (127 - i) & 1 for i in range(128))
    return reduce(xor_numbers, compress(times_powers_of_x(v), bits), 0)


def _ghash(
    h: bytes,
    aad: bytes,
    ciphertext: bytes,
    update: Work = lambda total, block, h: _multiply(total ^ block, h),
    h_order: Any = "big",
    chosen: slice = slice(None),
) -> bytes:
    data = b"".join(part + bytes(-len(part) % 16) for part in (aad, ciphertext))
    data += (8 * len(aad)).to_bytes(8) + (8 * len(ciphertext)).to_bytes(8)
    total = 0
    for at in range(0, len(data), 16)[chosen]:
        total = update(total, int.from_bytes(data[at : at + 16]), int.from_bytes(h, h_order))
    return (total % 2**128).to_bytes(16)


def ghash(work: Work) -> str:
    mistakes: Mistakes = {
        "It multiplies, and then XORs the block in. XOR first.": partial(
            _ghash, update=lambda total, block, h: _multiply(total, h) ^ block
        ),
        "It multiplies each block alone. Multiply the whole sum.": partial(
            _ghash, update=lambda total, block, h: total ^ _multiply(block, h)
        ),
        "It joins the sum and the block with `|`. In GHASH, addition is XOR.": partial(
            _ghash, update=lambda total, block, h: _multiply(total | block, h)
        ),
        "It joins the sum and the block with `+`. In GHASH, addition is XOR.": partial(
            _ghash, update=lambda total, block, h: _multiply(total + block, h)
        ),
        "It forgets the sum, so only the last block counts.": partial(
            _ghash, chosen=slice(-1, None)
        ),
        "It stops after one block. Is `return` inside the loop?": partial(_ghash, chosen=slice(1)),
        "It leaves out the last block, which has the lengths.": partial(_ghash, chosen=slice(-1)),
        "It reads H as little-endian. It is big-endian.": partial(_ghash, h_order="little"),
        "It takes the ciphertext first. `blocks_of` takes the associated data first.": (
            lambda h, aad, ciphertext: _ghash(h, ciphertext, aad)
        ),
        "The sum is right, but it is a number. Return it as 16 bytes.": (
            lambda *message: int.from_bytes(_ghash(*message))
        ),
    }
    rng = fixed_rng()
    cases = [tuple(map(rng.bytes, (16, *sizes))) for sizes in ((16, 16), (5, 40), (0, 3), (33, 16))]
    special = {"H is 0, so the sum has leading zeros": (bytes(16), b"header", b"text")}
    judge(work, _ghash, cases, "16 bytes", mistakes, special=special, flaw=not_bytes)
    return "That is the hash in every AES-GCM tag."


def forge(work: Work) -> str:
    def right(
        h: bytes,
        aad: bytes,
        ciphertext: bytes,
        tag: bytes,
        old_text: bytes,
        new_text: bytes,
        stream: Work = xor,
        pad: Work = xor,
        hashed: Work = lambda ciphertext, text: ciphertext,
    ) -> tuple[bytes, bytes]:
        altered = bytes(
            map(xor_numbers, new_text, stream(ciphertext, old_text) + bytes(len(new_text)))
        )
        before = _ghash(h, aad, hashed(ciphertext, old_text))
        return altered, xor(_ghash(h, aad, altered), pad(tag, before))

    mistakes: Mistakes = {
        "It uses the old ciphertext as the keystream, with the old text still in it.": partial(
            right, stream=lambda ciphertext, _: ciphertext
        ),
        "It does not encrypt the new text with the keystream.": partial(
            right, stream=lambda ciphertext, _: bytes(len(ciphertext))
        ),
        "The new tag is GHASH alone, with no pad.": partial(right, pad=lambda *_: bytes(16)),
        "It uses the old tag as the pad, with the old GHASH still in it.": partial(
            right, pad=lambda tag, _: tag
        ),
        # GHASH is linear, so this slip gives the same tag in either of its two calls.
        "One call of GHASH has a text. It takes the ciphertext, not the plaintext.": partial(
            right, hashed=lambda ciphertext, text: text
        ),
        "The ciphertext is right, but that is the old tag. A new ciphertext needs a new one.": (
            lambda *message: (right(*message)[0], message[3])
        ),
        "It returns the old message unchanged.": lambda *message: message[2:4],
    }
    rng = fixed_rng()
    sizes = ((16, 16), (5, 7), (20, 40))
    cases = [tuple(map(rng.bytes, (16, aad, text, 16, text, text))) for aad, text in sizes]
    test = partial(
        judge,
        work,
        right,
        returns="(ciphertext, tag), both as bytes",
        parts=("the ciphertext", "the tag"),
        flaw=lambda answer: not_bytes(answer[0]) or not_bytes(answer[1]),
    )
    test(cases, mistakes=mistakes, uses=[ghash])

    # Earlier notebooks have no `encrypt`, and ask only for a text of the same length.
    if "encrypt" in getattr(work, "__globals__", {}):
        message, longer = cases[0][:5], b"Pay 666 $9999999 every day"
        # Nobody knows the keystream past the old text, so any guess at it is right.
        found = attempt(lambda: bytes(work(*message, longer)[0]), {}).answer or b""
        guessed = longer[:16] + found[16:] if len(found) == len(longer) else longer
        advice = (
            "" if len(found) == len(longer) else ". The lab's `encrypt` takes a text of any length"
        )
        special = {
            f"the new text is shorter{advice}": (*message, b"Pay 666"),
            f"the new text is longer{advice}": (*message, longer),
        }

        def with_their_guess(*case: bytes) -> tuple[bytes, bytes]:
            h, aad, ciphertext, tag, old, new = case
            return right(h, aad, ciphertext, tag, old, guessed if new == longer else new)

        def with_texts(*case: bytes) -> tuple[bytes, bytes]:
            h, aad, ciphertext, tag, old, new = case
            altered, _ = right(h, aad, ciphertext, tag, old, new)
            return altered, xor(_ghash(h, aad, new), xor(tag, _ghash(h, aad, old)))

        def exchanged(*case: bytes) -> tuple[bytes, bytes]:
            h, aad, ciphertext, tag, old, new = case
            return right(h, aad, ciphertext, tag, old, new.ljust(len(old), b"\0")[: len(old)])

        # Between two texts of one length, each of these gives the right answer.
        hidden: Mistakes = {
            "Both calls of GHASH have a text. It takes the ciphertext, not the plaintext.": (
                with_texts
            ),
            "The ciphertext has the old text's length. `encrypt` takes the text first, and then "
            "the keystream.": exchanged,
        }
        test([], mistakes=hidden, special=special, also_right=[with_their_guess])
    return "That is exactly what the key's owner would have sent."
