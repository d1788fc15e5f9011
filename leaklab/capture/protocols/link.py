"""Talks to a real target over any serial line, and checks every reply."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np

from leaklab.capture.experiment import SIMPLESERIAL_AES, Experiment
from leaklab.capture.protocols import protocol, simpleserial, simpleserial_aes
from leaklab.capture.protocols.conversation import Conversation, Dialect
from leaklab.errors import LeaklabError

# Other people's firmware may use one of these in place of the board's rate.
OTHER_BAUDS = (38_400, 115_200)
_BUFFER_BYTES = 128
_REPLY_MS = 500
OPERATION_SECONDS = 3.0
# A reply's framing, and its acknowledgement.
_FRAMING_BYTES = 11
_QUIET_MS = 50
_BOOT_MS = 250
_MAX_DRAINS = 20
_TRIES = 3
_LINES = re.compile(rb"[rz][0-9A-F]{2}")


class AttemptError(Exception):
    """One attempt failed, and another may succeed."""

    def __init__(self, kind: str, detail: str = "") -> None:
        super().__init__(detail)
        self.kind, self.detail = kind, detail


class Line(Protocol):
    """The wires to a target."""

    def set_baud(self, baud: int) -> None: ...

    def write(self, request: bytes) -> None: ...

    def read(self, count: int, milliseconds: int) -> bytes:
        """Fewer bytes if the time runs out."""
        ...

    def hold_in_reset(self, held: bool) -> None: ...


class Hooks(NamedTuple):
    """They are called before and after the request that triggers is sent."""

    arm: Callable[[], object] = lambda: None
    sent: Callable[[], object] = lambda: None


_NO_HOOKS = Hooks()


class Link:
    def __init__(self, line: Line, baud: int) -> None:
        self._line, self._baud = line, baud
        # How long the target may take to answer a request that runs the cipher.
        self.operation_seconds = OPERATION_SECONDS
        # The fields that need not be sent again. After any failure, that is none.
        self.held: set[str] = set()
        line.set_baud(baud)

    def converse(
        self,
        conversation: Conversation,
        row: int,
        hooks: Hooks = _NO_HOOKS,
        steady: Collection[str] = (),
    ) -> None:
        """Runs one input. The fields `steady` are the same for every input, and are sent once."""
        conversation = conversation.only(without=self.held.intersection(steady))
        if not conversation.turns:
            return
        reply = piece = b""
        for request, expected, triggers, _ in conversation.turns:
            piece = self._turn(request.tobytes(), expected.size, hooks if triggers else None)
            reply += piece
            if len(piece) < expected.size:
                break
        received = np.frombuffer(reply, np.uint8)
        try:
            conversation.check(received, np.array([received.size], np.uint32), row)
        except LeaklabError as error:
            is_whole = received.size == conversation.replies().size
            kind = _kind_of_failure(reply, is_whole) if piece else "hung_target"
            detail = str(error) if is_whole or kind == "error_status" else ""
            raise AttemptError(kind, detail) from None
        self.held.update(steady)

    def exchange(self, conversation: Conversation) -> bytes:
        """Returns the replies to one input, unchecked, up to the first that is too short."""
        reply = b""
        for request, expected, triggers, _ in conversation.turns:
            piece = self._turn(request.tobytes(), expected.size, _NO_HOOKS if triggers else None)
            reply += piece
            if len(piece) < expected.size:
                break
        return reply

    def greet(self, experiment: Experiment, remedy: str) -> tuple[Dialect, dict[str, Any]]:
        """Checks that the target holds the experiment's firmware, and finds how to talk to it."""
        if experiment.protocol == SIMPLESERIAL_AES:
            if found := self.find_simpleserial_aes():
                return found[1], {"simpleserial": found[0]}
            raise LeaklabError(
                "The target did not encrypt the example of FIPS 197 as simpleserial-aes does, in "
                f"SimpleSerial 1.1 or 2.1. {remedy}"
            )
        identity, wanted = self.identity(), f"{experiment.cipher.name} {experiment.board}"
        if identity is None:
            raise LeaklabError(f"The target does not answer in the kit's protocol. {remedy}")
        if identity != (protocol.VERSION, wanted):
            raise LeaklabError(
                f"The target holds {identity[1]!r} with protocol {identity[0]}, not {wanted!r} "
                f"with protocol {protocol.VERSION}. {remedy}"
            )
        dialect = protocol.dialect(experiment.region, experiment.mac_blocks)
        return dialect, {"protocol": protocol.VERSION}

    def resynchronise(self) -> None:
        """Ends any frame that the target has half of, and drops all that it has sent."""
        self.held.clear()
        self._line.write(b"\0")
        self._drain(_QUIET_MS)

    def reset(self) -> None:
        self.held.clear()
        self._line.hold_in_reset(True)
        self._drain(_QUIET_MS)
        self._line.hold_in_reset(False)
        self._drain(_BOOT_MS)

    def call(self, request: bytes, payload_bytes: int | None, hooks: Hooks | None = None) -> bytes:
        """Returns the payload of the kit's firmware's reply. If its size is None, this is slow."""
        size = _BUFFER_BYTES if payload_bytes is None else payload_bytes + _FRAMING_BYTES
        reply = self._turn(request, size, hooks)
        with suppress(LeaklabError):
            match simpleserial.decode_replies(reply):
                case [("r", payload), ("e", b"\0")] if payload_bytes in (None, len(payload)):
                    return payload
        kind = _kind_of_failure(reply, is_whole=len(reply) == size)
        detail = f"That is, {protocol.explain(reply)}." if kind == "error_status" else ""
        raise AttemptError(kind, detail)

    def ask(self, command: str, payload_bytes: int | None = None) -> bytes:
        """As `call`, for a command with no arguments."""
        return self.call(protocol.question(command), payload_bytes)

    def ask_until_answered(self, command: str) -> bytes:
        for _ in range(_TRIES):
            with suppress(AttemptError):
                return self.ask(command)
            self.reset()
        raise LeaklabError("The target stopped answering. Check the serial wires and its clock.")

    def identity(self) -> tuple[int, str] | None:
        """The protocol's version and "VARIANT BOARD", if the target holds the kit's firmware."""
        for _ in range(_TRIES):
            self.reset()
            with suppress(AttemptError):
                if payload := self.ask("i"):
                    return payload[0], payload[3:].decode("ascii", "replace")
        return None

    def find_simpleserial_aes(self, tries: int = _TRIES) -> tuple[str, Dialect] | None:
        """Returns the version in which the target encrypts correctly, and keeps its baud rate."""
        for baud in (self._baud, *OTHER_BAUDS) * tries:
            self._line.set_baud(baud)
            for version, dialect, conversation in simpleserial_aes.examples():
                self.reset()
                with suppress(AttemptError):
                    self.converse(conversation, 0)
                    return version, dialect
        return None

    def _turn(self, request: bytes, reply_bytes: int, hooks: Hooks | None) -> bytes:
        """`hooks` are given if the request runs the cipher."""
        if hooks is None:
            self._line.write(request)
            return self._line.read(reply_bytes, _REPLY_MS)
        hooks.arm()
        self._line.write(request)
        hooks.sent()
        return self._line.read(reply_bytes, round(1000 * self.operation_seconds))

    def _drain(self, milliseconds: int) -> None:
        """Reads until the line has been quiet for this long."""
        for _ in range(_MAX_DRAINS):
            if not self._line.read(_BUFFER_BYTES, milliseconds):
                return


def _kind_of_failure(reply: bytes, is_whole: bool) -> str:
    if not reply:
        return "hung_target"
    if _LINES.match(reply):  # SimpleSerial 1.1, which has no CRC
        if re.search(rb"z(?!00)[0-9A-F]{2}\n", reply):
            return "error_status"
        return "wrong_result" if is_whole else "short_read"
    if not is_whole and not reply.endswith(b"\0"):
        return "short_read"
    try:
        frames = simpleserial.decode_replies(reply)
    except LeaklabError:
        return "bad_crc"
    if any(command == "e" and any(payload) for command, payload in frames):
        return "error_status"
    return "wrong_result" if is_whole else "short_read"
