"""The firmware behind one interface, on the simulator or as a sanitized program on the host."""

import os
import subprocess
from collections import defaultdict

import numpy as np
from filelock import FileLock
from helpers import ROOT, booted, make
from lightweight_models import MODELS

from leaklab.capture.inputs import streams
from leaklab.capture.protocols import protocol, simpleserial
from leaklab.ciphers import registry
from leaklab.ciphers.references import REFERENCES

SANITIZED = "-fsanitize=address,undefined -fno-sanitize-recover=all -Werror"


def random_case(variant, rng, text_length, aad_length):
    cipher = registry.variant(variant)
    sizes = (cipher.key_bytes, cipher.nonce_bytes, aad_length, text_length)
    key, nonce, aad, text = (rng.randbytes(size) for size in sizes)
    if cipher.algorithm in MODELS:
        sealed = MODELS[cipher.algorithm](key, nonce, text, aad)
    else:
        sealed = REFERENCES[cipher.algorithm](key)(nonce, text, aad)
    ciphertext, tag = sealed[:text_length], sealed[text_length:]
    return {
        "key": key,
        "nonce": nonce,
        "aad": aad,
        "plaintext": text,
        "ciphertext": ciphertext,
        "tag": tag,
    }


def build_for_host(tmp_path_factory, variants):
    """Returns the programs' folder. It is the same for all tests, which share most objects."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "sanitized"
    extra = "../tests/support/exact_buffers.c"
    wraps = "-Wl,--wrap=cipher_seal,--wrap=cipher_open"
    options = [f"EXTRA_CFLAGS={SANITIZED}", f"EXTRA_LDFLAGS={wraps}", f"EXTRA_SOURCES={extra}"]
    options.append(f"VARIANT={' '.join(variants)}")
    with FileLock(f"{folder}.lock"):
        result = make(ROOT / "firmware", "BOARD=host", f"BUILD={folder}", *options)
    assert result.returncode == 0, result.stderr
    return folder


class Target:
    """`exchange` takes any number of frames, and each call starts from a fresh boot."""

    def __init__(self, variant, exchange):
        self.cipher, self.exchange = registry.variant(variant), exchange

    @classmethod
    def simulated(cls, variant, **options):
        machine = booted(variant, cycle_limit=10**11, **options)
        return cls(variant, lambda request: machine.snapshot().exchange(request))

    @classmethod
    def host(cls, program):
        def exchange(request):
            result = subprocess.run([program], input=request, capture_output=True)
            assert result.returncode == 0, result.stderr.decode()
            return result.stdout

        return cls(program.stem, exchange)

    def _masks(self, count):
        widths = self.cipher.mask_widths.items()
        return {name: streams.draw(0, name, range(count), width) for name, width in widths}

    def ask(self, request):
        return simpleserial.decode_replies(self.exchange(request))

    def check(self, operation, cases):
        """Each case must give its answer, or be refused with nothing left to read."""
        by_shape = defaultdict(list)
        for case in cases:
            by_shape[tuple(None if v is None else len(v) for v in case.values())].append(case)
        requests, replies = [], []
        for alike in by_shape.values():
            refused = alike[0]["plaintext"] is None
            values = {
                name: np.array([list(case[name] or b"") for case in alike], np.uint8)
                for name in alike[0]
            }
            talk = protocol.converse(operation, values | self._masks(len(alike)))
            expected = talk.replies()
            if refused:
                talk.read("text", np.zeros((len(alike), 1), np.uint8))
                statuses = simpleserial.encode(b"e", np.array([[0x13], [0x10]], np.uint8))
                expected = np.hstack(
                    [expected[:, :-6], np.tile(statuses.reshape(-1), (len(alike), 1))]
                )
            requests.append(talk.requests().tobytes())
            replies.append(expected.tobytes())
        assert self.exchange(b"".join(requests)) == b"".join(replies)
