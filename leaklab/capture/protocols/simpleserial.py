"""SimpleSerial 2.1 frames, made for a whole batch of traces at once."""

import numpy as np
from numpy.typing import NDArray

from leaklab.errors import LeaklabError
from leaklab.simulator import _engine

MAX_PAYLOAD = 249

Bytes = NDArray[np.uint8]


def encode(heading: bytes, payloads: Bytes) -> Bytes:
    """One frame for each row. A request's heading is command and subcommand; a reply's, command."""
    count, length = payloads.shape
    frames = np.empty((count, len(heading) + length + 4), np.uint8)
    _engine.frame_rows(heading, np.ascontiguousarray(payloads, np.uint8), frames)
    return frames


def decode_replies(stream: bytes) -> list[tuple[str, bytes]]:
    """The command and payload of each frame that a target sent."""
    *frames, unfinished = stream.split(b"\0")
    if unfinished:
        raise LeaklabError("a reply is cut short")
    return [_decode(frame) for frame in frames]


def _decode(stuffed: bytes) -> tuple[str, bytes]:
    frame, position = bytearray(stuffed), 0
    while position < len(frame):
        frame[position] = 0
        position += stuffed[position]
    if position != len(frame) or len(frame) < 4 or frame[2] != len(frame) - 4 or len(frame) > 255:
        raise LeaklabError("a reply is not a SimpleSerial 2.1 frame")
    if (
        encode(bytes(frame[1:2]), np.frombuffer(frame, np.uint8)[None, 3:-1]).tobytes()[:-1]
        != stuffed
    ):
        raise LeaklabError("a reply has a bad CRC")
    return chr(frame[1]), bytes(frame[3:-1])
