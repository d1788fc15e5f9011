"""The speed and the memory of the analyses and of the trace store. `run.py` runs these."""

import os
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from measurement import Measurement, peak_megabytes, seconds

from leaklab import analysis, store
from leaklab.analysis.intermediates.aes_steps import SBOX
from leaklab.analysis.statistics.pearson import weight
from leaklab.store.format import Array, Header
from leaklab.store.stream import Arrays, Batches, Stream, Value
from leaklab.store.writer import Writer, rows_in_chunk

ROUNDS = 7
# About what the simulator makes in a second, on one core.
SIMULATED_SAMPLES = 300e6


def best_times(*works: Callable[[], object], rounds: int = ROUNDS) -> list[float]:
    """Returns each one's least CPU time on one core, in alternating rounds."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    times = [[seconds(work, time.process_time) for work in works] for _ in range(rounds)]
    os.sched_setaffinity(0, cores)
    return [min(each) for each in zip(*times, strict=True)]


class InMemory(Stream, Batches):
    """Gives arrays to `tvla` in the batches that a capture would."""

    def __init__(self, arrays: Arrays) -> None:
        count, width = arrays["samples"].shape
        columns = tuple(arrays.keys() - {"samples"})
        header = Header(traces=count, columns=columns, simulated=True)
        Batches.__init__(self, header, width, can_repeat=True)
        self._arrays, self._step = arrays, rows_in_chunk(count, arrays, False, None)

    def __len__(self) -> int:
        return Batches.__len__(self)

    def open(self, scheduler: str | None) -> AbstractContextManager[Batches]:
        return nullcontext(self)

    def map(
        self, work: Callable[[Arrays, range], Value]
    ) -> Generator[tuple[int, Value], None, None]:
        for start in range(0, len(self), self._step):
            rows = range(len(self))[start : start + self._step]
            batch = {name: values[start : rows.stop] for name, values in self._arrays.items()}
            yield rows.stop, work(batch, rows)


def noisy_traces(count: int, width: int) -> Array:
    """Returns a fixed pattern with noise, in which screening finds no defect."""
    random = np.random.default_rng(0)
    samples = random.integers(-40, 41, (count, width), np.int16)
    samples += random.integers(-40, 41, (count, width), np.int16)
    samples += random.integers(-300, 300, width, np.int16)
    return samples


def two_groups(count: int, width: int) -> dict[str, Array]:
    groups = np.random.default_rng(2).integers(0, 2, count, np.uint8)
    return {"samples": noisy_traces(count, width), "group": groups}


def write(path: Path, arrays: Arrays) -> None:
    count = len(arrays["samples"])
    with Writer(path, count, arrays, Header(simulated=True), overwrite=True) as writer:
        for start in writer.chunks():
            rows = slice(start, writer.rows_from(start).stop)
            writer.write(start, {name: values[rows] for name, values in arrays.items()})
        writer.commit(count)


@contextmanager
def stored(arrays: Arrays) -> Iterator[store.TraceSet]:
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch, "set"), arrays)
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

    with stored(arrays) as traces:
        result = analysis.cpa(traces, "aes-first-round")
        assert (result.secret, result.confident) == (key, True)
        # SCALib takes the model's variance over all values, and not over the set's.
        assert np.allclose(result.scores, np.abs(theirs()).max(axis=2), rtol=0.05)
        fast, slow = best_times(lambda: analysis.cpa(traces, "aes-first-round"), theirs)
    detail = f"{fast:.2f} against {slow:.2f} s"
    yield Measurement(f"AES CPA / SCALib: {count:,} x {width:,}", slow / fast, detail, 2)


def tvla() -> Iterator[Measurement]:
    """Reading a set is no part of SCALib, so the goal is for traces that both have in memory."""
    yield from _tvla_at(100_000, 2_500, goal=2)
    yield from _tvla_at(10_000, 24_400, goal=2)
    yield from _tvla_at(400_000, 300, goal=None)


def _tvla_at(count: int, width: int, goal: float | None) -> Iterator[Measurement]:
    from scalib.metrics import Ttest

    arrays = two_groups(count, width)

    def theirs(source: Arrays | store.TraceSet) -> Array:
        test = Ttest(d=1)
        if isinstance(source, store.TraceSet):
            for rows in source.batches():
                test.fit_u(source.samples[rows], source.columns["group"][rows].astype(np.uint16))
        else:
            test.fit_u(source["samples"], source["group"].astype(np.uint16))
        return np.asarray(test.get_ttest()[0])

    result = analysis.tvla(InMemory(arrays))
    assert result.verdict == "pass"  # after which every screen runs
    assert np.allclose(result.power.t[1], theirs(arrays), rtol=1e-3)
    with stored(arrays) as traces:
        times = best_times(
            lambda: analysis.tvla(InMemory(arrays)),
            lambda: theirs(arrays),
            lambda: analysis.tvla(traces),
            lambda: theirs(traces),
        )
    for where, (fast, slow), least in [("in memory", times[:2], goal), ("stored", times[2:], None)]:
        name = f"screened TVLA / SCALib: {count:,} x {width:,}, {where}"
        yield Measurement(name, slow / fast, f"{fast:.3f} against {slow:.3f} s", least)


def screening() -> Iterator[Measurement]:
    yield from (_screening_at(*size) for size in [(200_000, 300), (40_000, 2_500), (4_000, 24_400)])


def _screening_at(count: int, width: int) -> Measurement:
    """The whole of `tvla`, against reading the same set and summing it."""
    with stored(two_groups(count, width)) as traces:

        def unscreened() -> None:
            test = analysis.WelchTest(width)
            for rows in traces.batches():
                test.update(traces.samples[rows], traces.columns["group"][rows])
            test.t()

        whole, bare = best_times(lambda: analysis.tvla(traces), unscreened)
    name = f"screened TVLA / reading and WelchTest: {count:,} x {width:,}"
    return Measurement(name, whole / bare, f"{whole:.3f} against {bare:.3f} s", at_most=1.5)


def keeping_up() -> Iterator[Measurement]:
    """The analysis of a stream like that of `gcm-masked`'s `mac` region, without the simulator."""
    arrays = two_groups(50_000, 4_550)
    stream = InMemory({**arrays, "cycles": np.full(50_000, 4_550, np.uint32)})
    times = best_times(*(partial(analysis.tvla, stream, order=order) for order in (1, 3)))
    for order, taken in zip((1, 3), times, strict=True):
        rate = arrays["samples"].size / taken
        name = f"streamed TVLA to order {order} / 300 M samples a second"
        yield Measurement(name, rate / SIMULATED_SAMPLES, f"{rate / 1e9:.2f} G samples/s", 1)


def storage() -> Iterator[Measurement]:
    """The store, and the speeds of memory and disk that bound it. Each is in GB a second."""
    arrays = {"samples": noisy_traces(100_000, 2_500)}
    samples, room = arrays["samples"], np.empty(8 << 20, np.uint8)
    with stored(arrays) as traces:
        copy, plain = traces.path.with_name("copy"), traces.path.with_name("plain")

        def read_plain() -> None:
            with plain.open("rb", buffering=0) as file:
                while file.readinto(room.data):
                    pass

        def read_set() -> None:
            for rows in traces.batches():
                traces.samples[rows]

        def write_to_disk() -> None:
            with plain.open("wb") as file:
                file.write(samples.data)
                os.fsync(file.fileno())

        def read_from_disk() -> None:
            with plain.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            read_plain()

        in_cache: dict[str, Callable[[], object]] = {
            "scan an array in memory": samples.max,
            "write a plain file to the page cache": lambda: plain.write_bytes(samples.data),
            "write a set to the page cache": lambda: write(copy, arrays),
            "read a plain file from the page cache": read_plain,
            "read a set from the page cache": read_set,
        }
        for name, taken in zip(in_cache, best_times(*in_cache.values(), rounds=3), strict=True):
            yield Measurement(f"{name}, GB/s", samples.nbytes / taken / 1e9, "CPU time")
        for name, work in [("write to disk", write_to_disk), ("read from disk", read_from_disk)]:
            yield Measurement(f"{name}, GB/s", samples.nbytes / seconds(work) / 1e9, "wall time")


def memory() -> Iterator[Measurement]:
    """Both sets are too large to be held. `run.py` measures `tvla`'s beside `capture`'s."""
    commands = {"cpa": [], "cpa --order 2": ["--order", 2, "--shares", "0:100,500:600"]}
    peaks = []
    for count in (100_000, 400_000):
        arrays = aes_traces(count, 1_000)[1]
        # Pairs of samples whose product shows what single samples do.
        shown = arrays["samples"][:, np.arange(16) * 62]
        signs = np.random.default_rng(3).choice(np.array([-1, 1], np.int16), shown.shape)
        arrays["samples"][:, 1:17] += 100 * signs
        arrays["samples"][:, 501:517] += signs * (shown - shown.mean(axis=0).astype(np.int16))
        with stored(arrays) as traces:
            attack = ["cpa", traces.path, "--attack", "aes-first-round"]
            peaks.append([peak_megabytes(*attack, *options) for options in commands.values()])
    for name, small, large in zip(commands, *peaks, strict=True):
        detail = f"{large:.0f} against {small:.0f} MB"
        growth = f"{name} memory: 400,000 / 100,000 traces"
        yield Measurement(growth, large / small, detail, at_most=1.2)
        yield Measurement(f"{name} memory: the larger, GB", max(small, large) / 1024, "", at_most=1)

    arrays = two_groups(100, 4_000_000)
    arrays["samples"][:, 77] += np.int16(200) * arrays["group"]  # a leak takes the most memory
    with stored(arrays) as traces:
        peak = peak_megabytes("tvla", traces.path) / 1024
    yield Measurement("tvla memory: traces of 4,000,000 samples, GB", peak, "", at_most=1)
