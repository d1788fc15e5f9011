"""Shows why H matters: alters a recorded GCM message, and has the simulated target open it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leaklab import hardware
from leaklab.analysis.inputs import check_is_set, require_column
from leaklab.analysis.intermediates.forgery import Message, altered, xor
from leaklab.capture import Experiment, simulated_target
from leaklab.capture.inputs.batches import make_batch
from leaklab.capture.inputs.plans import PLANS
from leaklab.capture.protocols import protocol, simpleserial
from leaklab.capture.protocols.conversation import Conversation
from leaklab.ciphers import registry
from leaklab.display import Result, Row, Summary
from leaklab.errors import LeaklabError, check_range
from leaklab.option_names import either, option
from leaklab.store import TraceSet
from leaklab.store.origin import origin_of
from leaklab.store.secrets_file import read_secrets, secrets_path

_ALGORITHM = "aes-128-gcm"
# Opens the messages of a set that names none of the kit's variants.
_ANY_GCM = "gcm-ctp"
_TEXT = b"Forged with H..."
_FIELDS = ("nonce", "aad", "ciphertext", "tag")
_BAD_TAG = b"\x13"


@dataclass(frozen=True, repr=False)
class Forgery(Result, Message):
    """The altered message. Its nonce is the recorded one's."""

    # The simulated target that it was sent to, as "VARIANT on BOARD", and its answer. This and
    # all that follows is None if there was no key to load into a target.
    target: str | None = None
    accepted: bool | None = None
    # What the target decrypted, if it accepted the message.
    plaintext: bytes | None = None
    # The answer to the same alteration, made with the last bit of H flipped.
    control_accepted: bool | None = None
    # Which message was altered, and the name of the private file that would hold its key.
    _index: int = field(default=0, compare=False)
    _secrets_file: str = field(default="", compare=False)

    def summary(self) -> Summary:
        heading = f"Message {self._index:,}, altered without the key"
        rows: list[Row] = [(name, getattr(self, name).hex() or None) for name in _FIELDS]
        if self.target is None:
            note = (
                "Not sent: a target needs the key, and this set has none. Whoever has "
                f"{self._secrets_file} can repeat this with your H."
            )
            return Summary(brief="not sent", heading=heading, rows=rows, notes=[note])
        answer = "accepted" if self.accepted else "rejected"
        opened = f", and decrypted to {repr(self.plaintext)[1:]}" if self.plaintext else ""
        rows += [
            ("made with this H", answer + opened),
            ("with H's last bit flipped", "accepted" if self.control_accepted else "rejected"),
            ("conclusion", f"This is {'' if self.accepted else 'not '}the target's H."),
        ]
        return Summary(
            brief=f"{answer} by a simulated {self.target}",
            heading=f"{heading}, and sent to a simulated {self.target}",
            rows=rows,
        )

    def to_json(self) -> dict[str, Any]:
        return {"simulated": True} | {
            name: value.hex() if isinstance(value, bytes) else value
            for name, value in vars(self).items()
            if not name.startswith("_")
        }


def forge(
    traces: TraceSet,
    hash_key: bytes,
    index: int = 0,
    *,
    text: bytes | None = None,
    aad: bytes | None = None,
) -> Forgery:
    """Alters one trace's message so that its tag is still valid, using H and public columns alone.

    `text` replaces the plaintext and may be no longer than it. `aad` replaces the associated data.
    With neither, the text becomes "Forged with H...", or one bit is flipped if the text is unknown.

    The key is then loaded into a simulated target, which is sent the message. It comes from the
    set or from the private file beside it, and without either nothing is sent.
    """
    check_is_set(traces)
    if not isinstance(hash_key, bytes | bytearray) or len(hash_key) != 16:
        spa = either("`leaklab spa`", "`analysis.spa`")
        raise LeaklabError(f"H must be 16 bytes (32 hex digits), as {spa} finds it.")
    if not all(isinstance(part, bytes | bytearray | None) for part in (text, aad)):
        raise LeaklabError("The new text and associated data must be bytes.")
    if not len(traces):
        raise LeaklabError(f"{traces.path} has no traces.")
    check_range("The trace's index", index, 0, len(traces) - 1)
    experiment = _experiment(traces)
    recorded = _recorded(traces, index)
    contents = _new_contents(recorded, _field(traces, "plaintext", index), text, aad)
    limit = hardware.board(experiment.board).max_message_bytes
    for part in (*contents, recorded.aad, recorded.ciphertext):
        check_range(f"The length of a message on {experiment.board}", len(part), 0, limit)
    forged = altered(recorded, hash_key, *contents)
    control = altered(recorded, hash_key[:-1] + bytes([hash_key[-1] ^ 1]), *contents)

    if (key := _key(traces, index, experiment)) is None:
        return Forgery(**vars(forged), _index=index, _secrets_file=secrets_path(traces.path).name)
    target = exchange_with(simulated_target.boot(experiment))
    masks = {name: os.urandom(size) for name, size in experiment.cipher.mask_widths.items()}
    loaded = {"key": key, **masks}
    if opened(target, loaded, recorded) is None:
        raise LeaklabError(
            f"The target rejects message {index:,} even unaltered. Check that {traces.path} is of "
            "AES-128-GCM, and that its key or its private file belongs to it."
        )
    plaintext = opened(target, loaded, forged)
    return Forgery(
        **vars(forged),
        target=f"{experiment.variant} on {experiment.board}",
        accepted=plaintext is not None,
        plaintext=plaintext,
        control_accepted=opened(target, loaded, control) is not None,
        _index=index,
    )


def _experiment(traces: TraceSet) -> Experiment:
    origin, variants = origin_of(traces), registry.variants()
    variant = variants.get(str(origin.variant), variants[_ANY_GCM])
    if variant.algorithm != _ALGORITHM:
        raise LeaklabError(f"Only GCM has a hash key H, and {traces.path} is of {variant.name}.")
    board, inputs = str(origin.board), str(origin.inputs)
    return Experiment(
        variant.name,
        board=board if board in hardware.boards() else hardware.DEFAULT_BOARD,
        region="open",
        inputs=inputs if inputs in PLANS else "random",
    )


def _field(traces: TraceSet, name: str, index: int) -> bytes:
    if name not in traces.columns:
        return b""
    column = traces.columns[name]
    if column.dtype != np.uint8:
        raise LeaklabError(f"The {name} column of {traces.path} holds {column.dtype}, not bytes.")
    return bytes(column[index].tobytes())


def _recorded(traces: TraceSet, index: int) -> Message:
    for name in ("nonce", "tag"):
        require_column(traces, name, "A forgery", "Capture a GCM variant, or import that column.")
    return Message(*(_field(traces, name, index) for name in _FIELDS))


def _new_contents(
    recorded: Message, known_text: bytes, text: bytes | None, aad: bytes | None
) -> tuple[bytes, bytes]:
    """Returns the associated data and the ciphertext."""
    keystream, ciphertext = xor(known_text, recorded.ciphertext), recorded.ciphertext
    if text is None and aad is None:
        if keystream and not _TEXT.startswith(known_text):
            text = _TEXT[: len(keystream)]
        elif ciphertext:
            ciphertext = bytes([ciphertext[0] ^ 1]) + ciphertext[1:]
        else:
            aad = recorded.aad[1:] if recorded.aad else _TEXT
    if text is not None:
        if len(text) > len(keystream):
            raise LeaklabError(
                f"The new text has {len(text):,} bytes, but the set's plaintext reveals only "
                f"{len(keystream):,} bytes of keystream. Shorten it, or capture with a larger "
                f"{option('length')}."
            )
        ciphertext = xor(text, keystream)
    contents = (recorded.aad if aad is None else bytes(aad), ciphertext)
    if contents == (recorded.aad, recorded.ciphertext):
        raise LeaklabError(
            "That is the recorded message, so it is not a forgery. Change something."
        )
    return contents


def _key(traces: TraceSet, index: int, experiment: Experiment) -> bytes | None:
    """Only the target gets it: the forgery is made before this is read."""
    if "key" in traces.columns:
        return _field(traces, "key", index)
    path = secrets_path(traces.path)
    try:
        secrets = read_secrets(traces.path)
        varies = "key" in experiment.plan.random or (
            "key" in experiment.plan.compared and traces.columns["group"][index] == 1
        )
        if secrets.key and not varies:
            return bytes.fromhex(secrets.key)
        if not (secrets.seed and varies):
            raise ValueError
        experiment = experiment.with_seed(int(secrets.seed, 16))
    except (FileNotFoundError, PermissionError):
        return None
    except (ValueError, KeyError):
        raise LeaklabError(f"{path} does not contain the key of trace {index:,}.") from None
    dialect = simulated_target.boot(experiment).dialect
    return make_batch(experiment, dialect, range(index, index + 1)).columns["key"].tobytes()


def exchange_with(target: simulated_target.Target) -> Callable[[Conversation], bytes]:
    return lambda said: target.machine.snapshot().exchange(said.requests().tobytes())


def opened(
    exchange: Callable[[Conversation], bytes], loaded: dict[str, bytes], message: Message
) -> bytes | None:
    """Returns the plaintext, or None if the target says that the tag is wrong."""
    # The conversation takes only the length of the plaintext that it expects.
    fields = {**vars(message), **loaded, "plaintext": message.ciphertext}
    rows = {name: np.frombuffer(value, np.uint8)[None] for name, value in fields.items()}
    conversation = protocol.converse("open", rows)
    reply = exchange(conversation)
    frames = simpleserial.decode_replies(reply)
    status = next((payload for kind, payload in frames if kind == "e" and any(payload)), None)
    if status == _BAD_TAG:
        return None
    if status is None and len(reply) != conversation.replies().size:
        raise LeaklabError("The target's answer was cut short. Check its cable, and try again.")
    if status is not None:
        raise LeaklabError(f"The target cannot take this message: {protocol.explain(reply)}.")
    return b"".join(payload for kind, payload in frames if kind == "r")
