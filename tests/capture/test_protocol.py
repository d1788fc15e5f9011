"""SimpleSerial 2.1 and the kit's protocol, on both sides of the wire."""

import random
import struct

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from helpers import booted, frame, row
from hypothesis import given
from hypothesis import strategies as st
from targets import Target, build_for_host

from leaklab.capture.inputs import streams
from leaklab.capture.protocols import protocol, simpleserial
from leaklab.errors import LeaklabError

OK = ("e", b"\0")
VERSION_REPLY = [("r", b"\x03"), OK]


@pytest.fixture(scope="module", params=["simulator", "host"])
def target(request, tmp_path_factory):
    if request.param == "simulator":
        return Target.simulated("gcm-ctp")
    return Target.host(build_for_host(tmp_path_factory, ["gcm-ctp"]) / "gcm-ctp.elf")


class Cable:
    """What ChipWhisperer's target classes need of a scope, wired to the simulator."""

    def __init__(self, machine):
        self.machine, self.waiting, self._usb = machine, b"", self

    def _get_usart(self):
        return self

    _getNAEUSB = _get_usart

    def check_feature(self, *_):
        return False

    def init(self, **_):
        pass

    def write(self, data):
        self.waiting += self.machine.exchange(bytes(data))

    def inWaiting(self):
        return len(self.waiting)

    def read(self, count, timeout=0):
        data, self.waiting = self.waiting[:count], self.waiting[count:]
        return data


def test_chipwhisperers_own_class_talks_to_the_firmware():
    cw = pytest.importorskip("chipwhisperer")
    target = cw.target(Cable(booted("aes-sbox")), cw.targets.SimpleSerial2)
    for field, value in [(0, bytes(range(16))), (3, bytes(range(0, 256, 17)))]:
        target.send_cmd("l", field, bytearray(b"\0\0" + value))
        assert list(target.simpleserial_wait_ack()) == [0]
    target.send_cmd("x", 0, bytearray([1, 1]))
    assert list(target.simpleserial_wait_ack()) == [0]
    target.send_cmd("g", 3, bytearray([0, 0, 16]))
    assert bytes(target.simpleserial_read("r", 16)).hex() == "69c4e0d86a7b0430d8cdb78070b4c55a"


def plain_frame(message):
    crc = 0
    for byte in message:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ 0x4D * (crc >> 7)) & 255
    runs = (message + bytes([crc])).split(b"\0")
    return b"".join(bytes([len(run) + 1]) + run for run in runs) + b"\0"


@given(st.integers(0, 249), st.integers(0, 2**32), st.sampled_from([1, 2, 256]))
def test_batch_encoder_matches_a_plain_one(length, seed, values):
    payloads = np.random.default_rng(seed).integers(0, values, (5, length), np.uint8)
    for heading in (b"l\0", b"r"):
        for payload, encoded in zip(payloads, simpleserial.encode(heading, payloads), strict=True):
            assert encoded.tobytes() == plain_frame(heading + bytes([length]) + payload.tobytes())
    assert simpleserial.decode_replies(encoded.tobytes()) == [("r", payload.tobytes())]


def test_a_payload_whose_length_does_not_fit_its_byte_is_refused():
    with pytest.raises(ValueError, match="one byte"):
        simpleserial.encode(b"r", np.ones((1, 256), np.uint8))


def test_identity_and_built_in_commands(target):
    assert target.ask(frame("v")) == VERSION_REPLY
    (_, commands), _ = target.ask(frame("w"))
    assert commands == b"vwilxgtcbn"
    (_, identity), _ = target.ask(frame("i"))
    assert identity.startswith(
        bytes([protocol.VERSION]) + (2048).to_bytes(2, "little") + b"gcm-ctp "
    )


def load(field, offset, data):
    return frame("l", protocol.FIELDS.index(field), offset.to_bytes(2, "little") + data)


def batch(count=1, period=0, compared=0, groups=b"", operation=0):
    arguments = struct.pack("<BBHIIBB", 1, 1, count, 0, period, 0b1111, compared)
    return frame("b", operation, arguments + bytes(16) + groups)


READY = load("key", 0, bytes(16)) + load("nonce", 0, bytes(12))
FULL_TEXT = b"".join(load("text", offset, bytes(128)) for offset in range(0, 2048, 128))


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (frame("?"), 1),
        (frame("v")[:-2] + b"\x55\0", 2),
        (plain_frame(b"v\0\x05ab"), 4),
        (b"\x01" * 400 + b"\0", 4),
        (frame("x", 0, b"\1"), 4),
        (frame("l", 0, b"\1"), 4),
        (b"\0", 5),
        (frame("l", 0, b"\1\2\3\4\5")[:6] + b"\0", 5),
        (frame("l", 6, bytes(3)), 0x10),
        (load("text", 4, b"gap"), 0x10),
        (READY + frame("x", 2, b"\1\1"), 0x10),
        (READY + frame("x", 0, b"\5\1"), 0x10),
        (READY + frame("g", 0, b"\0\0\x10"), 0x10),
        (FULL_TEXT + frame("g", 3, b"\0\0\x71"), 0x10),
        (FULL_TEXT + frame("g", 3, b"\xff\xff\x10"), 0x10),
        (load("key", 0, bytes(17)), 0x11),
        (FULL_TEXT + load("text", 2048, b"x"), 0x11),
        (frame("x", 0, b"\1\1"), 0x12),
        (frame("t", 0, b"\1"), 4),
        (frame("t", 0, b"\1\1\0"), 4),
        (frame("t", 0, b"\1\1\0\x10" + bytes(15)), 4),
        (frame("t", 0, b"\1\1\6\0"), 0x10),
        (frame("t", 0, b"\1\1\0\x11" + bytes(17)), 0x11),
        (frame("t", 0, b"\1\1"), 0x12),
        (frame("b", 0, bytes(10)), 4),
        (READY + batch(9, compared=1, groups=b"\0"), 4),
        (READY + batch(0), 0x10),
        (READY + batch(513), 0x10),
        (READY + batch(period=2**23 + 1), 0x10),
        (READY + batch(operation=1), 0x10),
        (READY + FULL_TEXT + batch(), 0x11),
        (batch(), 0x12),
        (frame("n", 0, b"\0\0\1"), 0x10),
        (READY + load("tag", 0, bytes(3)) + frame("x", 1, b"\4\1"), 0x12),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_bad_frame_gets_one_error_and_the_target_carries_on(target, sent, status):
    *before, error, version, acknowledgement = target.ask(sent + frame("v"))
    assert before == [OK] * (sent.count(0) - 1)
    assert error == ("e", bytes([status]))
    assert [version, acknowledgement] == VERSION_REPLY


def test_a_batch_is_its_runs_one_after_another(target):
    seed, rows = 7, range(2**31 - 3, 2**31)
    widths = {"key": 16, "nonce": 13, "aad": 0, "text": 35}
    fields = [streams.derive(seed, i, rows, width) for i, width in enumerate(widths.values())]
    digest = 0x811C9DC5
    for key, nonce, aad, text in zip(*fields, strict=True):
        sealed = AESGCM(bytes(key)).encrypt(bytes(nonce), bytes(text), bytes(aad))
        for word in struct.unpack("<8I3B4I", sealed):
            digest = (digest ^ word) * 0x01000193 % 2**32
            digest ^= digest >> 16
    loads = b"".join(load(name, 0, bytes(width)) for name, width in widths.items())
    arguments = struct.pack("<BBHIIBB", 1, 1, 3, rows.start, 1000, 0b1111, 0)
    request = frame("b", 0, arguments + streams.target_seed(seed)) + frame("n", 0, b"\1\0\2")
    *_, (_, reply), _, (_, counts), status = target.ask(loads + request)
    assert (reply[:4], reply[4:8], status) == (digest.to_bytes(4, "little"), counts[4:], OK)


def test_garbage_and_random_commands_never_stop_it(target):
    rng = random.Random(5)
    pieces = [READY]
    for _ in range(3000):
        payload = bytes(
            rng.choice([0, 0, 0, 1, 3, 16, 255]) for _ in range(rng.choice([0, 2, 3, 14, 18, 249]))
        )
        valid = frame(rng.choice("vwilllxxgttbn"), rng.randrange(6), payload)
        pieces.append(rng.choice([valid, valid, rng.randbytes(rng.randrange(300)) + b"\0"]))
    sent = b"".join(pieces) + frame("v")
    replies = target.ask(sent)
    assert sum(command == "e" for command, _ in replies) == sent.count(0)
    assert replies[-2:] == VERSION_REPLY


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (b"", "sent nothing"),
        (plain_frame(b"r\1\7")[:-1], "cut short"),
        (plain_frame(b"r\1\7")[:-2] + b"\x55\0", "bad CRC"),
        (plain_frame(b"e\1\x11"), "field too long"),
        (plain_frame(b"r\1\6") + plain_frame(b"e\1\0"), "differs from the reference"),
    ],
)
def test_a_wrong_reply_is_explained(reply, complaint):
    talk = protocol.Commands(2)
    talk.read("text", np.full((2, 1), 7, np.uint8))
    good = talk.replies()[0].tobytes()
    with pytest.raises(LeaklabError, match=f"input 11 is wrong.*{complaint}"):
        talk.check(row(good + reply)[0], np.array([len(good), len(reply)], np.uint32), first=10)
