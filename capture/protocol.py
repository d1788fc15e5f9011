"""The kit's protocol over SimpleSerial: load fields, run, read fields. See docs/firmware.md."""

from collections.abc import Mapping

import numpy as np

from leaklab.capture import simpleserial
from leaklab.capture.simpleserial import Bytes
from leaklab.errors import LeaklabError

VERSION = 1
FIELDS = ("key", "nonce", "aad", "text", "tag")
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
}
_LOAD_BYTES = simpleserial.MAX_PAYLOAD - 2
_READ_BYTES = 112


class Conversation:
    """Requests for a batch of traces, one row each, beside the replies that would be right."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._requests: list[Bytes] = []
        self._replies: list[Bytes] = []
        self._acknowledgement = self._repeat(simpleserial.encode(b"e", np.zeros((1, 1), np.uint8)))

    def load(self, field: str, values: Bytes) -> None:
        heading = b"l" + bytes([FIELDS.index(field)])
        for offset in range(0, max(values.shape[1], 1), _LOAD_BYTES):
            place = self._repeat(np.array([[offset & 255, offset >> 8]], np.uint8))
            payloads = np.hstack([place, values[:, offset : offset + _LOAD_BYTES]])
            self._requests.append(simpleserial.encode(heading, payloads))
            self._replies.append(self._acknowledgement)

    def run(self, operation: str, region: str = "none", mac_blocks: int = 1) -> None:
        self._ask(b"x", OPERATIONS.index(operation), [REGIONS.index(region), mac_blocks])
        self._replies.append(self._acknowledgement)

    def read(self, field: str, expected: Bytes) -> None:
        for offset in range(0, expected.shape[1], _READ_BYTES):
            piece = expected[:, offset : offset + _READ_BYTES]
            self._ask(b"g", FIELDS.index(field), [offset & 255, offset >> 8, piece.shape[1]])
            self._replies += [simpleserial.encode(b"r", piece), self._acknowledgement]

    def requests(self) -> Bytes:
        return np.hstack(self._requests)

    def replies(self) -> Bytes:
        return np.hstack(self._replies)

    def check(self, replies: Bytes, lengths: np.typing.NDArray[np.uint32], first: int = 0) -> None:
        """Raises unless the target sent exactly the right bytes. `first` numbers the first row."""
        expected = self.replies()
        if (lengths == expected.shape[1]).all() and np.array_equal(replies, expected.reshape(-1)):
            return
        for row, reply in enumerate(np.split(replies, np.cumsum(lengths[:-1]))):
            if not np.array_equal(reply, expected[row]):
                raise LeaklabError(
                    f"The target's answer to input {first + row:,} is wrong, so it was not kept: "
                    f"{_explain(reply.tobytes())}. If you changed the firmware, look there first."
                )

    def _ask(self, command: bytes, subcommand: int, payload: list[int]) -> None:
        frame = simpleserial.encode(command + bytes([subcommand]), np.array([payload], np.uint8))
        self._requests.append(self._repeat(frame))

    def _repeat(self, row: Bytes) -> Bytes:
        return np.broadcast_to(row, (self._count, row.shape[1]))


def converse(
    operation: str, values: Mapping[str, Bytes], region: str = "none", mac_blocks: int = 1
) -> Conversation:
    """One seal or open for each row of the columns in `values`, which hold the answers too."""
    opening = operation == "open"
    conversation = Conversation(len(values["key"]))
    for field in ("key", "nonce", "aad"):
        conversation.load(field, values[field])
    conversation.load("text", values["ciphertext" if opening else "plaintext"])
    if opening:
        conversation.load("tag", values["tag"])
    conversation.run(operation, region, mac_blocks)
    conversation.read("text", values["plaintext" if opening else "ciphertext"])
    if not opening:
        conversation.read("tag", values["tag"])
    return conversation


def _explain(reply: bytes) -> str:
    if not reply:
        return "it sent nothing"
    try:
        frames = simpleserial.decode_replies(reply)
    except LeaklabError as error:
        return str(error)
    for command, payload in frames:
        if command == "e" and any(payload):
            return f"it reported error {payload[0]:#04x} ({STATUSES.get(payload[0], 'unknown')})"
    return "its result differs from the reference cipher's"
