"""The kit's protocol over SimpleSerial: load fields, run, read fields. See docs/firmware.md."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from leaklab.capture.protocols import simpleserial
from leaklab.capture.protocols.conversation import Conversation, Dialect
from leaklab.capture.protocols.simpleserial import Bytes
from leaklab.ciphers.variant import KEY_MASK
from leaklab.errors import LeaklabError

VERSION = 1
FIELDS = ("key", "nonce", "aad", "text", "tag", "mask_seed")
OPERATIONS = ("seal", "open")
REGIONS = ("none", "all", "cipher", "mac", "open")
STATUSES = {
    0x01: "unknown command",
    0x02: "bad CRC",
    0x04: "bad length",
    0x05: "unexpected zero",
    0x10: "bad argument",
    0x11: "field too long",
    0x12: "a field has the wrong size",
    0x13: "the tag is wrong",
    0x14: "crypto_aead_encrypt did not return 0",
    0x15: "crypto_aead_encrypt gave a length other than that of the text and the tag",
}
WRONG_RESULT = "its result differs from the reference cipher's"
_LOAD_BYTES = simpleserial.MAX_PAYLOAD - 2
_READ_BYTES = 112


def acknowledgement() -> Bytes:
    return simpleserial.encode(b"e", np.zeros((1, 1), np.uint8))


class Commands(Conversation):
    def __init__(self, count: int) -> None:
        super().__init__(count, explain)
        self._done = acknowledgement()

    def load(self, field: str, values: Bytes) -> None:
        heading = b"l" + bytes([FIELDS.index(field)])
        for offset in range(0, max(values.shape[1], 1), _LOAD_BYTES):
            position = self._for_every_trace(np.array([[offset & 255, offset >> 8]], np.uint8))
            payloads = np.hstack([position, values[:, offset : offset + _LOAD_BYTES]])
            self.say(simpleserial.encode(heading, payloads), self._done, loads=field)

    def run(self, operation: str, region: str = "none", mac_blocks: int = 1) -> None:
        self.operation, self.arguments = operation, bytes([REGIONS.index(region), mac_blocks])
        request = _frame(b"x", OPERATIONS.index(operation), list(self.arguments))
        self.say(request, self._done, triggers=True)

    def read(self, field: str, expected: Bytes) -> None:
        for offset in range(0, expected.shape[1], _READ_BYTES):
            piece = expected[:, offset : offset + _READ_BYTES]
            request = _frame(b"g", FIELDS.index(field), [offset & 255, offset >> 8, piece.shape[1]])
            self.say(request, simpleserial.encode(b"r", piece), self._done)


def _frame(command: bytes, subcommand: int, payload: list[int]) -> Bytes:
    return simpleserial.encode(command + bytes([subcommand]), np.array([payload], np.uint8))


def request(command: bytes, subcommand: int, payload: bytes) -> bytes:
    return _frame(command, subcommand, list(payload)).tobytes()


def question(command: str) -> bytes:
    """A request with no arguments."""
    return request(command.encode(), 0, b"")


def column_of(field: str) -> str:
    """The column that a seal loads into a field."""
    return "plaintext" if field == "text" else field


def inputs_of(operation: str, values: Mapping[str, Bytes]) -> dict[str, Bytes]:
    """Returns the fields that an operation needs, from a batch's columns."""
    fields = {field: values.get(column_of(field)) for field in FIELDS}
    if KEY_MASK in values:
        # One field, so one frame: a second frame would overwrite one share with the other.
        fields["key"] = np.hstack([values["key"] ^ values[KEY_MASK], values[KEY_MASK]])
    fields |= {"text": values["ciphertext"]} if operation == "open" else {"tag": None}
    return {field: rows for field, rows in fields.items() if rows is not None}


def converse(
    operation: str, values: Mapping[str, Bytes], region: str = "none", mac_blocks: int = 1
) -> Commands:
    """One seal or open for each row of the columns in `values`, which hold the answers too."""
    opening = operation == "open"
    conversation = Commands(len(values["key"]))
    for field, rows in inputs_of(operation, values).items():
        conversation.load(field, rows)
    conversation.run(operation, region, mac_blocks)
    conversation.read("text", values["plaintext" if opening else "ciphertext"])
    if not opening:
        conversation.read("tag", values["tag"])
    return conversation


def dialect(region: str, mac_blocks: int) -> Dialect:
    operation = "open" if region == "open" else "seal"
    return partial(converse, operation, region=region, mac_blocks=mac_blocks)


def explain(reply: bytes) -> str:
    try:
        frames = simpleserial.decode_replies(reply)
    except LeaklabError as error:
        return str(error)
    for command, payload in frames:
        if command == "e" and any(payload):
            return f"it reported error {payload[0]:#04x} ({STATUSES.get(payload[0], 'unknown')})"
    return WRONG_RESULT
