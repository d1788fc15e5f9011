"""Which instruction ran at each sample of a stored trace, or why that is not known."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil, inf
from pathlib import Path
from typing import Any

import numpy as np

from leaklab import data_files
from leaklab.analysis.arrays import Array
from leaklab.capture.listings import Follower
from leaklab.capture.streaming import CaptureStream
from leaklab.ciphers import registry
from leaklab.errors import LeaklabError
from leaklab.evaluate.repeating import repeat
from leaklab.evaluate.viewer.packing import pack_words
from leaklab.option_names import option
from leaklab.simulator.debug_info import Line
from leaklab.store import TraceSet
from leaklab.store.origin import Origin, origin_of

MAX_CYCLES = 2**22
# The simulator's cycle counts are this close to silicon's: see docs/cycle-counts.md.
_BOARD_TOLERANCE = 0.03
# An allowance for the pipeline and the trigger's pin. No board has measured it.
_BOARD_DELAY_CYCLES = 4
# Runs with other masks, which must agree if a trace's own masks are not known.
_MASK_TRIALS = 8
_SOURCE_TYPES = {".c", ".h", ".s", ".inc", ".cc", ".cpp", ".hpp", ".rs"}
_MAX_SOURCE_BYTES = 2**22
_MAX_SOURCE_COLUMNS = 200
# The traces whose cycle counts, and whose instructions, are compared to see if they vary.
_CYCLE_COUNTS_READ, _FLOWS_COMPARED = 100_000, 16


@dataclass(frozen=True)
class Clock:
    """Sample s lies in cycle `first + s / per_cycle`, or up to `early` before or `late` after."""

    per_cycle: float
    first: float
    early: int
    late: int
    # Why it is not exact.
    doubt: str


@dataclass(frozen=True)
class Run:
    """The instructions of one trace that the page covers."""

    addresses: Array
    # Each one's first cycle, and then the end of the last.
    starts: Array

    @staticmethod
    def of(steps: list[tuple[int, int]], total: int) -> "Run":
        addresses, starts = np.array(steps, np.int64).T
        return Run(addresses, np.r_[starts, total])

    def equals(self, other: "Run") -> bool:
        return all(map(np.array_equal, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Band:
    clock: Clock
    # The different runs, and which of them each trace has.
    runs: list[Run]
    run_of_row: dict[int, int]
    # By address.
    places: dict[int, dict[str, Any]]
    # Whether the set's traces are known not to run the same instructions.
    varies: bool

    def addresses_at(self, samples: Array) -> Array:
        """In the first trace. It is -1 outside the region."""
        run, cycles = self.runs[0], self.clock.first + samples / self.clock.per_cycle
        indexes = np.searchsorted(run.starts, cycles + 1e-6, "right")
        return np.take(np.concatenate([[-1], run.addresses, [-1]]), indexes)

    def to_json(self) -> dict[str, Any]:
        known = sorted(self.places)
        runs = [
            {
                "first": int(run.starts[0]),
                "cycles": pack_words(np.diff(run.starts), "<u4"),
                "places": pack_words(np.searchsorted(known, run.addresses), "<u4"),
            }
            for run in self.runs
        ]
        return {
            "clock": vars(self.clock),
            "runs": runs,
            "runOfRow": self.run_of_row,
            "places": [self.places[address] for address in known],
            "varies": self.varies,
        }


def find(
    traces: TraceSet,
    rows: Sequence[int],
    samples: range,
    firmware: Path | None,
    clock: Clock | None = None,
) -> Band:
    """Runs each trace's own inputs again. If any doubt remains, it raises an error that says so.

    `clock` replaces the set's own, for samples that an analysis has moved.
    """
    _check_known(traces, firmware)
    origin = origin_of(traces)
    try:
        experiment = repeat(traces, firmware)
    except LeaklabError as error:
        if not firmware:
            raise
        made = origin.firmware or origin.variant
        raise LeaklabError(
            f"{firmware.name} does not repeat this set of {made}. {error}"
        ) from error
    follower, cycles = Follower(experiment, MAX_CYCLES), traces.columns["cycles"]
    # A trace's masks come from the seed and from its number in the set as it was recorded.
    are_masks_known = not (experiment.masks and experiment.cipher.mask_widths) or (
        experiment.seed_is_given and not any(run.left_out for run in origin.preprocessing)
    )
    whole: list[Run] = []
    run_of_row, difference = {}, 0
    for row in rows:
        run = Run.of(*follower.steps(row))
        total = int(run.starts[-1])
        for seed in range(0 if are_masks_known else _MASK_TRIALS):
            if not Run.of(*follower.steps(row, seed)).equals(run):
                raise LeaklabError("They depend on masks, which the set does not hold.")
        difference = max(difference, abs(total - (recorded := int(cycles[row]))))
        if abs(total - recorded) > (0 if traces.simulated else _BOARD_TOLERANCE * total):
            raise LeaklabError(
                f"Trace {row} took {recorded:,} cycles, but its inputs take {total:,} on the "
                "simulator."
            )
        run_of_row[row] = next((i for i, one in enumerate(whole) if one.equals(run)), len(whole))
        whole += [run] if run_of_row[row] == len(whole) else []
    board_error = None if traces.simulated else difference
    clock = clock or clock_of(origin, traces.samples_per_cycle, board_error)
    runs = [_during(run, clock, samples) for run in whole]
    used = np.unique(np.concatenate([run.addresses for run in runs])).tolist()
    varies = len(whole) > 1 or bool(np.ptp(cycles[:_CYCLE_COUNTS_READ]))
    varies = varies or not follower.have_one_flow(range(len(traces))[:_FLOWS_COMPARED])
    return Band(clock, runs, run_of_row, _places(follower, used, firmware), varies)


def of_stream(stream: CaptureStream, samples: range, clock: Clock) -> Band:
    """Returns the band of a simulated stream's first trace."""
    follower = Follower(stream.experiment, MAX_CYCLES)
    run = _during(Run.of(*follower.steps(0)), clock, samples)
    places = _places(follower, np.unique(run.addresses).tolist(), stream.experiment.elf)
    varies = not follower.have_one_flow(range(len(stream))[:_FLOWS_COMPARED])
    return Band(clock, [run], {0: 0}, places, varies)


def _check_known(traces: TraceSet, firmware: Path | None) -> None:
    origin = origin_of(traces)
    if not origin.firmware_sha256 or origin.imported_from:
        raise LeaklabError("The set was imported, so its firmware is not known.")
    # The secrets file beside the set is never read: a path through the code can spell out a key.
    if "key" not in traces.columns:
        raise LeaklabError("They can depend on the key, which the set withholds.")
    if "cycles" not in traces.columns or not traces.samples_per_cycle:
        raise LeaklabError("The scope counted no cycles, so samples cannot be matched to them.")
    if not firmware and (origin.firmware or origin.variant not in registry.variants()):
        what = origin.firmware or f"the folder of {origin.variant}"
        raise LeaklabError(f"The set does not hold {what}. Give it with {option('firmware')}.")


def first_cycle(origin: Origin) -> float:
    """Returns the cycles that a scope skipped after the trigger."""
    settings = _settings(origin)
    return float(settings.get("offset", 0) / (settings.get("samples_per_cycle") or inf))


def _settings(origin: Origin) -> dict[str, Any]:
    return origin.scope_settings.to_json() if origin.scope_settings else origin.front_end or {}


def clock_of(origin: Origin, per_cycle: float | None, board_error: int | None = None) -> Clock:
    """`board_error` is the most by which the simulator's cycle count missed a board's."""
    settings = _settings(origin)
    if not (rate := settings.get("samples_per_cycle")):
        raise LeaklabError("The set does not say how its samples were timed.")
    first, early, late = first_cycle(origin), 0.0, settings.get("jitter", 0) / rate
    doubts = ["the trigger has jitter"] if late else []
    if board_error is not None:
        early = late = board_error + _BOARD_DELAY_CYCLES
        doubts.append("the instructions are the simulator's, and a board's timing differs")
    for run in origin.preprocessing:
        steps = run.steps or {}
        if steps.get("elastic") or steps.get("clock_period"):
            raise LeaklabError("Preprocessing retimed the traces, so a sample has no one cycle.")
        if shift := max(map(abs, run.shifts or (0,))) / rate:
            early, late = early + shift, late + shift
            doubts.append("alignment shifted the traces")
        if steps.get("per_cycle") and (first % 1 or rate % 1):
            late += 1
            doubts.append("a sample is a mean over two cycles")
        rate = 1 if steps.get("per_cycle") else rate * steps.get("resample", 1)
        if rate < 1:
            early, late = early + 1 / rate, late + 1 / rate
            doubts.append("a sample covers several cycles")
    doubt = ", and ".join(dict.fromkeys(doubts))
    return Clock(float(per_cycle or rate), first, ceil(early), ceil(late), doubt)


def _during(run: Run, clock: Clock, samples: range) -> Run:
    first = clock.first + samples.start / clock.per_cycle - clock.early
    last = clock.first + samples.stop / clock.per_cycle + clock.late
    start = max(0, int(np.searchsorted(run.starts, first, "right")) - 1)
    stop = max(start, min(int(np.searchsorted(run.starts, last)), len(run.addresses)))
    return Run(run.addresses[start:stop], run.starts[start : stop + 1])


def _places(
    follower: Follower, addresses: list[int], firmware: Path | None
) -> dict[int, dict[str, Any]]:
    is_built_here = firmware is None or firmware.is_dir()
    folder = data_files.root() / "firmware" if is_built_here else follower.elf.parent

    @cache
    def lines(file: Path) -> list[str]:
        path = folder / file
        try:
            status = path.stat()
            # A file that was edited after the build may have other text on that line.
            is_newer = not is_built_here and status.st_mtime > follower.elf.stat().st_mtime
            is_source = path.is_file() and path.suffix.lower() in _SOURCE_TYPES
            if is_newer or not is_source or status.st_size > _MAX_SOURCE_BYTES:
                return []
            return path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
        except OSError:
            return []

    def source(line: Line) -> str:
        return "".join(lines(line.file)[line.number - 1 : line.number]).strip()

    places = {}
    for address in addresses:
        text, function, line = follower.place(address)
        places[address] = {
            "address": hex(address),
            "text": text,
            "function": function,
            "line": f"{line.file.name}:{line.number}" if line else "",
            "source": source(line)[:_MAX_SOURCE_COLUMNS] if line else "",
        }
    return places
