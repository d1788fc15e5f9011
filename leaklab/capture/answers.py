"""What a target should answer: from a library, from the portable C, or from itself, simulated."""

import subprocess
from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np

from leaklab.capture import known_answers, simulated_target
from leaklab.capture.experiment import Experiment
from leaklab.capture.protocols import protocol, simpleserial
from leaklab.capture.protocols.simpleserial import Bytes
from leaklab.ciphers import references, registry
from leaklab.errors import LeaklabError
from leaklab.firmware import builder
from leaklab.simulator import _engine

# From a batch's inputs to a row for each: the ciphertext, and then the tag.
Answers = Callable[[Mapping[str, Bytes]], Bytes]
# Of a cipher's known answers, this many are checked before each capture.
_KNOWN_ANSWERS = 32
# A call into Python for each row would take a fifth of a simulated capture's time.
_IN_BULK, _BULK_NONCE_BYTES = ("aes-128-gcm", "chacha20-poly1305"), 12


def choose(experiment: Experiment) -> Answers:
    cipher = experiment.cipher
    target = None if can_verify(cipher) else simulated_target.boot(experiment)
    known_answers.check(experiment, _KNOWN_ANSWERS, target)
    if target:
        return partial(_from_firmware, cipher, partial(_on_simulator, target))
    has_usual_nonce = experiment.widths["nonce"] == _BULK_NONCE_BYTES
    if cipher.algorithm in _IN_BULK and has_usual_nonce and not cipher.folder:
        return partial(_in_bulk, cipher)
    if references.is_in_python(cipher):
        return partial(_from_python, cipher)
    return partial(_from_firmware, cipher, partial(_on_host, cipher.name))


def can_verify(cipher: registry.Variant) -> bool:
    """Whether the answers come from something other than the firmware itself."""
    if cipher.folder or references.is_in_python(cipher):
        return references.is_in_python(cipher)
    try:
        return bool(_host_program(cipher.name))
    except builder.MissingToolError:
        return False


def _in_bulk(cipher: registry.Variant, columns: Mapping[str, Bytes]) -> Bytes:
    count, length = columns["plaintext"].shape
    sealed = np.zeros((count, length + cipher.tag_bytes), np.uint8)
    sealed[:, :length] = columns["plaintext"]
    keys, nonces, aads = (np.ascontiguousarray(columns[name]) for name in ("key", "nonce", "aad"))
    _engine.seal_rows(cipher.algorithm, keys, nonces, aads, sealed)
    return sealed


def _from_python(cipher: registry.Variant, columns: Mapping[str, Bytes]) -> Bytes:
    def each_row(name: str) -> list[bytes]:
        count, width = columns[name].shape
        rows: list[bytes] = columns[name].view(f"V{width}")[:, 0].tolist() if width else []
        return rows or [b""] * count

    keys, reference = each_row("key"), references.reference_for(cipher)
    sealers = {key: reference(key) for key in set(keys)}
    messages = zip(keys, each_row("nonce"), each_row("plaintext"), each_row("aad"), strict=True)
    sealed = b"".join([sealers[key](nonce, text, aad) for key, nonce, text, aad in messages])
    return np.frombuffer(sealed, np.uint8).reshape(len(keys), len(sealed) // len(keys))


def _from_firmware(
    cipher: registry.Variant, serve: Callable[[Bytes], bytes], columns: Mapping[str, Bytes]
) -> Bytes:
    """`serve` takes a row of requests for each input, and returns all the replies."""
    count, length = columns["plaintext"].shape
    blank_tags = np.zeros((count, cipher.tag_bytes), np.uint8)
    values = {**columns, "ciphertext": columns["plaintext"], "tag": blank_tags}
    replies = simpleserial.decode_replies(
        raw := serve(protocol.converse("seal", values).requests())
    )
    if any(kind == "e" and any(data) for kind, data in replies):
        raise LeaklabError(f"{cipher.name} could not seal a message: {protocol.explain(raw)}.")
    sealed = b"".join(data for kind, data in replies if kind == "r")
    width = length + cipher.tag_bytes
    if len(sealed) != count * width:
        raise LeaklabError(
            f"{cipher.name}, run to find the correct answers, did not return them all."
        )
    return np.frombuffer(sealed, np.uint8).reshape(count, width)


def _on_simulator(target: simulated_target.Target, requests: Bytes) -> bytes:
    """It cannot say that the cipher is correct, but it does detect a real target's glitches."""
    return target.machine.follow(requests).replies.tobytes()


def _on_host(variant: str, requests: Bytes) -> bytes:
    program = _host_program(variant)
    return subprocess.run(program, input=requests.tobytes(), capture_output=True).stdout


# Not bound in `choose`, whose result may be sent to a machine that has to build its own.
_host_program = cache(builder.build_for_host)
