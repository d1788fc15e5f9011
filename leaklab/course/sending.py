"""Sends a student's own message to a lab's target, which says whether its tag is valid."""

import os
from functools import partial

from leaklab import capture, hardware
from leaklab.analysis.intermediates.forgery import Message
from leaklab.capture import simulated_target
from leaklab.capture.scopes.chipwhisperer import vendor
from leaklab.capture.scopes.chipwhisperer.recording import ChipWhispererDriver
from leaklab.errors import LeaklabError
from leaklab.evaluate.forging import exchange_with, opened


def send(
    victim: capture.Experiment, scope: capture.ChipWhisperer | None, message: Message
) -> bytes | None:
    """Returns the plaintext, or None if the target rejects the tag."""
    if not isinstance(victim, capture.Experiment) or victim.cipher.kind != "aead":
        raise LeaklabError("Give the experiment whose key the target holds. It must be of an AEAD.")
    limit = hardware.board(victim.board).max_message_bytes
    for name, part in vars(message).items():
        if not isinstance(part, bytes | bytearray):
            raise LeaklabError(f"The {name} must be bytes, not {part!r:.60}.")
        if len(part) > limit:
            raise LeaklabError(
                f"The {name} has {len(part):,} bytes, and {victim.board} has memory for {limit:,}."
            )
    masks = {name: os.urandom(size) for name, size in victim.cipher.mask_widths.items()}
    ask = partial(opened, loaded={"key": victim.key, **masks}, message=message)
    if scope is None:
        return ask(exchange_with(simulated_target.boot(victim)))
    with scope.open(victim) as session, vendor.using_usb():
        assert isinstance(session.driver, ChipWhispererDriver)
        return ask(session.driver.link.exchange)
