"""Runs a user's cipher on its known answers, in the form of NIST's lightweight competition."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from leaklab.capture import simulated_target
from leaklab.capture.experiment import Experiment
from leaklab.capture.protocols import protocol
from leaklab.ciphers import own
from leaklab.ciphers.variant import Variant
from leaklab.errors import LeaklabError
from leaklab.store.text.decoding import encoding_of

_MAX_BYTES = 16 * 2**20
_FIELDS = ("Key", "Nonce", "PT", "AD", "CT")


class KnownAnswer(NamedTuple):
    number: str
    key: bytes
    nonce: bytes
    plaintext: bytes
    aad: bytes
    # The ciphertext, and then the tag.
    sealed: bytes


def check(
    experiment: Experiment, most: int | None = None, target: simulated_target.Target | None = None
) -> int:
    """Seals and opens the answers on the simulator, and returns how many: 0 if there is no file.

    With `most`, it takes that many from all over the file. `target` saves a boot.
    """
    cipher = experiment.cipher
    if not cipher.folder or not (name := own.describe(cipher.folder).known_answers):
        return 0
    target, path = target or simulated_target.boot(experiment), cipher.folder / name
    limit = target.board.max_message_bytes
    answers = [one for one in read(path) if max(len(one.plaintext), len(one.aad)) <= limit]
    if most and len(answers) > most:
        answers = [answers[at] for at in np.linspace(0, len(answers) - 1, most, dtype=int)]
    for answer in answers:
        # A comparison may skip any byte of the tag, so the first answer has each changed in turn.
        spoiled = range(cipher.tag_bytes) if answer is answers[0] else [cipher.tag_bytes - 1]
        if problem := _problem(answer, cipher, target, spoiled):
            raise LeaklabError(
                f"{cipher.name} fails Count = {answer.number} of {path}: {problem}. Look at the "
                f"code, and at the defines in {own.DESCRIPTION}. If you changed the cipher on "
                "purpose, remove known_answers from that file."
            )
    return len(answers)


def read(path: Path) -> list[KnownAnswer]:
    if path.stat().st_size > _MAX_BYTES:
        raise LeaklabError(f"{path} is over {_MAX_BYTES >> 20} MB. Is it the right file?")
    text = path.read_text(encoding_of(path), errors="replace")
    answers = []
    for entry in re.split(r"(?im)^[^\w\n#]*Count[^\S\n]*=", text)[1:]:
        number = entry.partition("\n")[0].strip()[:20]
        found = dict(re.findall(r"(?m)^[^\S\n]*(\w+)[^\S\n]*=(.*)$", entry.lower()))
        try:
            values = (bytes.fromhex("".join(found[name.lower()].split())) for name in _FIELDS)
            answers.append(KnownAnswer(number, *values))
        except (KeyError, ValueError):
            raise LeaklabError(
                f"In {path}, Count = {number} needs {', '.join(_FIELDS)}, each in hex."
            ) from None
    if not answers:
        raise LeaklabError(f"{path} has no known answers. Each starts with a line `Count = 1`.")
    return answers


def _problem(
    answer: KnownAnswer, cipher: Variant, target: simulated_target.Target, spoiled: Sequence[int]
) -> str | None:
    length = len(answer.plaintext)
    sizes = len(answer.key), len(answer.nonce), len(answer.sealed) - length
    if sizes != (cipher.key_bytes, cipher.nonce_bytes, cipher.tag_bytes):
        return "its key, nonce and tag have {}, {} and {} bytes".format(*sizes)
    fields = {
        "key": answer.key,
        "nonce": answer.nonce,
        "aad": answer.aad,
        "plaintext": answer.plaintext,
        "ciphertext": answer.sealed[:length],
        "tag": answer.sealed[length:],
        "mask_seed": (answer.sealed * cipher.mask_seed_bytes)[: cipher.mask_seed_bytes],
    }

    def fault(operation: str, **changed: bytes) -> str | None:
        rows = {name: np.frombuffer(v, np.uint8)[None] for name, v in (fields | changed).items()}
        talk = protocol.converse(operation, rows)
        replies = target.machine.follow(talk.requests()).replies
        is_right = np.array_equal(replies, talk.replies()[0])
        return None if is_right else protocol.explain(replies.tobytes())

    if found := fault("seal"):
        return "it gives another ciphertext or tag" if found == protocol.WRONG_RESULT else found
    if not cipher.tag_bytes:
        return None
    if fault("open"):
        return "it seals correctly, but does not open the result to the same text and length"
    for byte in spoiled:
        tag = bytearray(fields["tag"])
        tag[byte] ^= 1
        if not fault("open", tag=bytes(tag)):
            return f"it accepts a wrong tag, changed in byte {byte}"
    return None
