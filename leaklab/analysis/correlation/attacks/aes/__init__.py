"""The attacks on AES, with keys of 128, 192 or 256 bits."""

from dataclasses import replace
from functools import partial

from leaklab.analysis.correlation.attacks.aes import counter, misreadings, targets
from leaklab.analysis.correlation.attacks.aes.block import Attack
from leaklab.analysis.correlation.attacks.aes.rounds import FIRST, LAST, End
from leaklab.analysis.correlation.method import Method, Recovery
from leaklab.analysis.intermediates.aes_steps import BLOCK_BYTES, KEY_BITS
from leaklab.analysis.preprocessing.leakage import Leakage
from leaklab.errors import LeaklabError
from leaklab.wording import counted


def _recover(end: End, key_bytes: int, leakage: Leakage) -> Recovery:
    return Attack(end, key_bytes, leakage).recover()


def _part_of_round_key(end: End, width: int, key: bytes) -> bytes:
    """A set that has only part of each text may have only that part of the key."""
    if end.is_first and len(key) == width:
        return key
    if 8 * len(key) not in KEY_BITS:
        raise LeaklabError(f"An AES key has 16, 24 or 32 bytes, not {len(key)}.")
    return end.guessed_of(key)[:width]


def _from_one_end(end: End, method: Method, key_bytes: int, width: int) -> Method:
    method = replace(
        method,
        recover=partial(_recover, end, key_bytes),
        trials=partial(misreadings.trials, end, key_bytes),
        targets=partial(targets.of_one_end, end, key_bytes, width),
        guessed_name="key" if end.is_first else end.outer_name + "s" * (key_bytes > BLOCK_BYTES),
    )
    if width < BLOCK_BYTES:
        part = partial(_part_of_round_key, end, width)
        name = f"{counted(width, 'byte')} of the {end.outer_name}"
        return replace(method, secret_of=part, guessed_of=part, secret_name=name, key_bytes=None)
    return replace(
        method,
        guessed_of=end.guessed_of,
        unchecked_name=f"key if AES-{8 * key_bytes}",
        round_key_name=end.outer_name,
        key_bytes=key_bytes,
    )


def _in_counter_mode(method: Method, key_bytes: int, _width: int) -> Method:
    return replace(
        method,
        recover=partial(counter.recover, key_bytes),
        targets=partial(targets.of_counter_mode, key_bytes),
        guessed_name="key" if key_bytes == BLOCK_BYTES else "3rd and 4th round keys",
        unchecked_name=f"key if AES-{8 * key_bytes}",
        key_bytes=key_bytes,
    )


def _block_method(end: End, check: str, capture: str) -> Method:
    return Method(
        partial(_recover, end, BLOCK_BYTES),
        needs={end.column: None},
        checks=(check,),
        key_bytes=BLOCK_BYTES,
        sized=partial(_from_one_end, end),
        is_bytewise=True,
        by_bit=lambda method, bit: replace(
            method, sized=partial(_from_one_end, replace(end, bit=bit))
        ),
        algorithms=("aes-128",),
        capture=capture,
    )


FIRST_ROUND = _block_method(FIRST, "ciphertext", "aes-sbox")
LAST_ROUND = _block_method(LAST, "plaintext", "aes-hw or aes-sbox")
AES_CTR = Method(
    partial(counter.recover, BLOCK_BYTES),
    needs={"nonce": counter.NONCE_BYTES},
    checks=("plaintext", "ciphertext", "aad", "tag"),
    guessed_of=counter.guessed_of,
    key_bytes=BLOCK_BYTES,
    sized=_in_counter_mode,
    is_bytewise=True,
    algorithms=("aes-128-gcm",),
    regions=("cipher", "all", "open"),
    capture="a GCM variant",
)
