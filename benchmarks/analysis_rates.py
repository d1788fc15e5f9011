"""The speed of the analyses, beside SCALib's. `run.py` runs these, with one thread a side."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from measurement import Measurement, seconds

from leaklab import analysis, store
from leaklab.analysis.intermediates.aes_steps import SBOX
from leaklab.analysis.statistics.pearson import weight
from leaklab.store.format import Array, Header
from leaklab.store.writer import Writer

ROUNDS = 5


def best_times(*works: Callable[[], object]) -> list[float]:
    """Returns each one's least CPU time in alternating rounds, which leaves out compiling."""
    times = [[seconds(work, time.process_time) for work in works] for _ in range(ROUNDS)]
    return [min(each) for each in zip(*times, strict=True)]


def noisy_traces(count: int, width: int) -> Array:
    """Returns a fixed pattern with noise, in which screening finds no defect."""
    random = np.random.default_rng(0)
    samples = random.integers(-40, 41, (count, width), np.int16)
    samples += random.integers(-40, 41, (count, width), np.int16)
    samples += random.integers(-300, 300, width, np.int16)
    return samples


@contextmanager
def stored(**arrays: Array) -> Iterator[store.TraceSet]:
    count = len(arrays["samples"])
    with tempfile.TemporaryDirectory() as scratch:
        with Writer(Path(scratch, "set"), count, arrays, Header(simulated=True)) as writer:
            for start in writer.chunks():
                rows = slice(start, writer.rows_from(start).stop)
                writer.write(start, {name: values[rows] for name, values in arrays.items()})
            writer.commit(count)
        yield store.load(Path(scratch, "set"))


def aes_traces(count: int, width: int) -> tuple[bytes, dict[str, Array]]:
    """Returns a key, and traces that show the weight of each S-box output at one sample."""
    random, samples = np.random.default_rng(1), noisy_traces(count, width)
    key, texts = random.bytes(16), random.integers(0, 256, (count, 16), np.uint8)
    outputs = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(texts.tobytes())
    samples[:, np.arange(16) * (width // 16)] += 8 * weight(SBOX[texts ^ np.frombuffer(key, "u1")])
    ciphertexts = np.frombuffer(outputs, np.uint8).reshape(count, 16)
    return key, {"samples": samples, "plaintext": texts, "ciphertext": ciphertexts}


def cpa() -> Iterator[Measurement]:
    """SCALib has its traces and models in memory, and its peaks are not searched for."""
    from scalib.attacks import Cpa

    count, width = 10_000, 5_000
    key, arrays = aes_traces(count, width)
    labels = arrays["plaintext"].astype(np.uint16)
    models = np.tile(weight(SBOX).astype(np.float64)[:, None], (16, 1, width))

    def theirs() -> Array:
        attack = Cpa(256, Cpa.Xor)
        attack.fit_u(arrays["samples"], labels)
        return np.asarray(attack.get_correlation(models))

    with stored(**arrays) as traces:
        result = analysis.cpa(traces, "aes-first-round")
        assert (result.secret, result.confident) == (key, True)
        # SCALib takes the model's variance over all values, and not over the set's.
        assert np.allclose(result.scores, np.abs(theirs()).max(axis=2), rtol=0.05)
        fast, slow = best_times(lambda: analysis.cpa(traces, "aes-first-round"), theirs)
    detail = f"{fast:.2f} against {slow:.2f} s"
    yield Measurement(f"AES CPA / SCALib: {count:,} x {width:,}", slow / fast, detail, 2)
