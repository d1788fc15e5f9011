"""The engine's loop over the power channel's runs, against a plain one in Python."""

import numpy as np
import pytest

from leaklab.evaluate import Subject
from leaklab.evaluate.gate import judging
from leaklab.evaluate.gate.evidence import confirming
from leaklab.evaluate.gate.runs import varying
from leaklab.evaluate.gate.runs.counting import Timeline
from leaklab.evaluate.gate.runs.harness import Harness
from leaklab.simulator.terms import TERMS

SOURCE = """\
#include <stdint.h>
uint8_t table[4];
static uint8_t pool[40];
struct pair { uint8_t *bytes; uintptr_t value; };
uint8_t *pick(uint8_t index) { return pool + (index & 31); }
void keep(uint8_t *to, const struct pair *pair) { *to = *pair->bytes ^ pair->value; }
int32_t mix(uint8_t *kept, int8_t a, _Bool b, uint64_t c, uint64_t d, int32_t e, uint8_t length)
{
    return *kept ^ a ^ b ^ (c >> 32) ^ d ^ e ^ length ^ table[1];
}
"""
SET_UP = ["p=pick(secret8)", "keep(p, {random[1], secret8})", "table=secret[4]"]
CALLS = ["mix(p+1, secret8, secret8, public64, secret64, -7, 2..3)", "keep(p, {out[1], 5})"]


def plain_counts(harness, inputs):
    """Returns each call's cycles, and two more."""
    calls = []

    def perform(machine, function, _):
        cycles = machine.snapshot().call(function) + 2
        calls.append(np.empty((cycles, len(TERMS)), np.uint8))
        machine.count_call(function, calls[-1], np.empty(cycles, np.uint32))

    harness.run(inputs, perform)
    return np.concatenate(calls)


@pytest.mark.parametrize("core", ["cortex-m4", "avr-xmega", "msp430"])
def test_every_kind_of_argument_gives_the_plain_loops_counts(core, tmp_path, monkeypatch):
    (tmp_path / "code.c").write_text(SOURCE)
    subject = Subject(tmp_path / "code.c", core=core, setup=SET_UP, call=CALLS, channels="power")
    harness, rng = Harness(subject, judging._load(subject)[0]), np.random.default_rng(0)
    slots = [slot for slot in subject.script.slots if slot.kind in ("secret", "public")]
    runs = [{slot: rng.bytes(slot.size) for slot in slots} for _ in range(70)]

    timeline = Timeline(harness, runs[0])
    counts = np.empty((len(runs), *timeline.counts.shape), np.uint8)
    timeline.count({slot: [run[slot] for run in runs] for slot in slots}, counts)
    assert timeline.parts_at is None
    assert np.array_equal(counts, [plain_counts(harness, run) for run in runs])
    assert len({run.tobytes() for run in counts}) == len(runs)

    # Three runs at a time, so that the first lack counts which only vary later.
    monkeypatch.setattr(varying, "_WHOLE_BYTES", 3 * timeline.counts.size)
    path, flat = varying.Varying(timeline, list(TERMS), 1), counts.reshape(len(runs), -1)
    inputs = {slot: [run[slot] for run in runs] for slot in slots}
    assert np.array_equal(path.measure(inputs, len(runs)), flat[:, path.indices])
    assert sorted(path.indices) == np.flatnonzero(confirming.varying(flat)).tolist()
    only = np.array([5, 0])
    assert np.array_equal(path.measure(inputs, len(runs), only), flat[:, path.indices[only]])


@pytest.mark.parametrize("shape", [(2, 1), (10, 5000), (1100, 70)])
def test_the_engines_scores_are_those_of_the_formula(shape):
    rng = np.random.default_rng(0)
    runs = rng.integers(0, rng.integers(1, 257, shape[1]), shape).astype(np.uint8)
    runs[:, ::7], runs[::2, 1::7] = 255, 255
    y = runs - runs.mean(axis=0)
    expected = (y[::2] - y[1::2]).sum(axis=0) / np.sqrt((y**2).sum(axis=0)).clip(1e-9)
    for kind in (np.uint8, np.uint16):  # the second is summed in Python
        [z] = confirming.z_scores([runs.astype(kind)], order=1)
        assert z == pytest.approx(expected, abs=1e-3)
