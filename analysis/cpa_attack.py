"""Correlation power analysis, with scared's distinguisher and selection function."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from leaklab.analysis.alignment import Aligner, shifted
from leaklab.analysis.inputs import Window, check_is_set, choose_samples, not_finite, require_column
from leaklab.analysis.moments import Floats
from leaklab.ciphers import registry
from leaklab.ciphers.references import aes_encrypt
from leaklab.errors import LeaklabError, check_choice
from leaklab.store import TraceSet

ATTACKS = ("aes-first-round",)
# Without a ciphertext, every byte's best guess must lead the next by both of these. The ratio is
# for ghost peaks, which lead by little but, given enough traces, by many standard errors.
MIN_LEAD_ERRORS = 2.0
MIN_LEAD_RATIO = 1.25

_MIN_TRACES = 4
# Samples handled in one pass over the set. Each costs 64 KB, so this bounds the memory.
_PASS_SAMPLES = 4096
_CHECKED_BLOCKS = 16


@dataclass(frozen=True)
class CpaResult:
    secret: bytes
    confident: bool
    reason: str
    simulated: bool
    # For each key byte and each of its 256 guesses, the largest abs(correlation) at any sample.
    scores: Floats = field(repr=False)
    # For each key byte, the sample at which its best guess peaks.
    peak_samples: tuple[int, ...]
    # With `align`, the least and the greatest shift that was found.
    shifts: tuple[int, int] | None = None

    def ranks(self, key: bytes) -> list[int]:
        """For each byte of a known key, how many other guesses scored at least as well."""
        return [
            int((row >= row[byte]).sum()) - 1 for row, byte in zip(self.scores, key, strict=True)
        ]


def cpa(
    traces: TraceSet,
    attack: str,
    *,
    align: bool = False,
    window: Window | None = None,
    progress: Callable[[float], object] | None = None,
) -> CpaResult:
    """Recovers an AES-128 key from the weight of each first-round S-box output.

    Reads the samples and the plaintexts, and then any ciphertexts to check its answer.
    """
    check_is_set(traces)
    check_choice("attack", attack, ATTACKS)
    _check_set(traces, attack)
    samples = choose_samples(window, traces.width)
    aligner = Aligner(traces.samples[0].astype(np.float64)) if align else None
    scores, places = np.zeros((16, 256)), np.zeros((16, 256), int)
    shifts: set[int] = set()

    passes = [samples[at : at + _PASS_SAMPLES] for at in range(0, len(samples), _PASS_SAMPLES)]
    for number, part in enumerate(passes):

        def report(done: int, earlier: int = number * len(traces)) -> None:
            if progress:
                progress((earlier + done) / len(passes))

        correlation = _correlate(traces, part, aligner, shifts, report)
        peaks = correlation.max(axis=2)
        places = np.where(peaks > scores, correlation.argmax(axis=2) + part.start, places)
        scores = np.maximum(scores, peaks)

    guesses = scores.argmax(axis=1)
    secret = bytes(guesses.tolist())
    confident, reason = _confirm(traces, secret) or _weigh(scores, len(traces))
    if not confident and not align:
        reason += " More traces may help, or --align if their timing varies."
    peak_samples = tuple(places[np.arange(16), guesses].tolist())
    extremes = (min(shifts), max(shifts)) if shifts else None
    return CpaResult(secret, confident, reason, traces.simulated, scores, peak_samples, extremes)


def _check_set(traces: TraceSet, attack: str) -> None:
    variant = registry.variants().get(str(traces.origin.get("variant")))
    if variant and variant.algorithm != "aes-128":
        raise LeaklabError(
            f"{attack} needs a plaintext that goes straight into AES, and {variant.name}'s does "
            "not. Capture aes-sbox for it."
        )
    plaintext = require_column(traces, "plaintext", attack, "Import with --column plaintext=FILE.")
    if plaintext.shape[1:] != (16,):
        raise LeaklabError(f"{attack} needs plaintexts of 16 bytes, not {plaintext.shape[1]}.")
    if len(traces) < _MIN_TRACES:
        raise LeaklabError(f"CPA needs {_MIN_TRACES} traces at the very least, not {len(traces)}.")


def _correlate(
    traces: TraceSet,
    part: range,
    aligner: Aligner | None,
    shifts: set[int],
    progress: Callable[[int], None],
) -> Floats:
    """abs(correlation) by key byte, guess and sample. Adds the shifts that it used to `shifts`."""
    import scared

    select = scared.aes.selection_functions.encrypt.FirstSubBytes()
    model, distinguisher = scared.HammingWeight(), scared.CPADistinguisher(precision="float64")
    # Sums of squares would cancel on a large offset.
    origin = traces.samples[0][part.start : part.stop].astype(np.float64)
    for rows in traces.batches():
        batch = traces.samples[rows]
        if not aligner:
            batch = batch[:, part.start : part.stop]
        if not np.isfinite(batch := batch.astype(np.float64)).all():
            row = rows.start + int(np.isfinite(batch).all(axis=1).argmin())
            raise not_finite(traces, f"in trace {row:,}")
        if aligner:
            found = aligner.shifts(batch)
            shifts.update(found.tolist())
            batch = shifted(batch, found, part)
        distinguisher.update(
            batch - origin, model(select(plaintext=traces.columns["plaintext"][rows]))
        )
        progress(rows.stop)
    with np.errstate(divide="ignore", invalid="ignore"):  # a constant correlates with nothing
        correlation = distinguisher.compute()
    np.abs(np.nan_to_num(correlation, copy=False), out=correlation)
    return np.asarray(correlation.transpose(1, 0, 2))


def _confirm(traces: TraceSet, key: bytes) -> tuple[bool, str] | None:
    """None if the set has no ciphertexts. Projects saved without them may hold zeros instead."""
    stored = traces.columns.get("ciphertext")
    if stored is None or stored.shape[1:] != (16,) or not stored[:_CHECKED_BLOCKS].any():
        return None
    plaintexts = traces.columns["plaintext"][:_CHECKED_BLOCKS].tobytes()
    if aes_encrypt(key, plaintexts) == stored[:_CHECKED_BLOCKS].tobytes():
        return True, "The key turns the stored plaintexts into the stored ciphertexts."
    return False, "The best guess does not give the stored ciphertexts."


def _weigh(scores: Floats, traces: int) -> tuple[bool, str]:
    # After Fisher's transform, correlations do not crowd below 1, and vary by 1 / (n - 3).
    second, best = np.arctanh(np.sort(scores.clip(0, 1 - 1e-12), axis=1)[:, -2:].T)
    errors = (best - second) / math.sqrt(2 / (traces - 3))
    unsure = int(((errors < MIN_LEAD_ERRORS) | (best < MIN_LEAD_RATIO * second)).sum())
    rule = f"{MIN_LEAD_ERRORS:g} standard errors and a factor of {MIN_LEAD_RATIO:g}"
    if unsure:
        return False, f"For {unsure} of the 16 bytes, the best guess does not lead by {rule}."
    return True, f"For every byte, the best guess leads the next by {rule} or more."
