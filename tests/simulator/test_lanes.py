"""Lanes must give the bits of the plain path, with each set of vector instructions."""

import random
from dataclasses import replace

import numpy as np
import pytest
from arm_programs import OTHER_CORES
from helpers import BOARD, BOARDS, CORES, assemble, booted, variants_of
from lane_programs import machines_at_each_start, programs_for

from leaklab import capture
from leaklab.capture.inputs.batches import make_batch
from leaklab.capture.protocols import protocol
from leaklab.errors import LeaklabError
from leaklab.simulator import FrontEnd, load_model
from leaklab.simulator.terms import TERMS

PLAIN, VECTORS = "1", ["", "avx2"]
# The last group is not full, with 16 lanes or with 32.
TRACES = 39
TRIGGER = """
    ldr r0, =0x40021000; ldr r1, =0x50001; str r1, [r0]; movs r1, #1; str r1, [r0, #4]
    mov r1, #(1 << 17); str r1, [r0, #0x14]; mov r1, #(1 << 14); str r1, [r0, #0x18]
    ldr r0, =0x40013824; ldr r2, [r0]; ldr r7, =0x20000100; mov r6, #(1 << 12)
    ldr r0, =0x48000000; mov r1, #(1 << 24); str r1, [r0]
    {code}
    str r6, [r0, #0x28]; ldr r0, =0x4001381c
9:  ldr r1, [r0]; b 9b
"""
RISE = "str r6, [r0, #0x18]"


def every_term():
    """No weight is zero, so a difference in any term shows."""
    rng, fitted = random.Random(0), load_model("stm32f303")
    terms = {name: (rng.uniform(0.5, 2), rng.uniform(0.5, 2)) for name in TERMS}
    usable = {*fitted.terms, *load_model("textbook").terms}
    return replace(
        fitted, terms={name: terms[name] for name in usable} | {"flash_line": (4, 3, 2, 1)}
    )


def recorded(machine, requests, width, model, front_end=FrontEnd(adc_bits=16)):  # noqa: B008
    """Returns all that came of it, and how many traces ran in lanes."""
    samples, seeds = np.zeros((len(requests), width), np.int16), np.arange(len(requests)) + 7
    try:
        runs = machine.record(requests, seeds.astype(np.uint64), model, front_end, samples)
    except LeaklabError as error:
        return [str(error)], 0
    parts = [samples, runs.replies, runs.reply_lengths, runs.cycles, runs.clipped]
    return [part.tobytes() for part in parts], runs.in_lanes


@pytest.fixture
def on_each_path(monkeypatch):
    """`make` returns machines, and `run` records on one. Returns the traces that ran in lanes."""

    def compare(make, run):
        results = []
        for path in (PLAIN, *VECTORS):
            monkeypatch.setenv("LEAKLAB_BASELINE_CPU", path)
            results.append([run(index, machine) for index, machine in enumerate(make())])
        counts = []
        for index, ((plain, in_lanes), *others) in enumerate(zip(*results, strict=True)):
            assert in_lanes == 0
            assert all(result == plain for result, _ in others), f"number {index}"
            counts.append(min(count for _, count in others))
        return counts

    monkeypatch.delenv("LEAKLAB_BASELINE_CPU", raising=False)
    return compare


@pytest.fixture(scope="module", autouse=True)
def needs_vectors(tmp_path_factory):
    machine = assemble(TRIGGER.format(code=RISE), tmp_path_factory.mktemp("vectors"))
    if not recorded(machine, np.zeros((TRACES, 1), np.uint8), 8, every_term())[1]:
        flags = np.core._multiarray_umath.__cpu_features__
        assert not flags.get("AVX2"), "the processor has AVX2, and nothing ran in lanes"
        pytest.skip("this processor runs no lanes")


def check_variant(on_each_path, variant, board, region="all", **front_end):
    experiment = capture.Experiment(variant, board=board.name, inputs="random-key", seed=1)
    batch = make_batch(experiment, protocol.dialect(region, 1), range(TRACES))
    requests, model = batch.conversation.requests(), load_model(board.model)
    # Far enough to include the start of the reply, whose bytes then take their time.
    cycles = int(booted(variant, board).follow(requests[:1]).cycles[0]) + 600
    settings = FrontEnd(**front_end)
    width = cycles * settings.samples_per_cycle
    return on_each_path(
        lambda: [booted(variant, board)],
        lambda _, machine: recorded(machine, requests, width, model, settings),
    )[0]


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("variant", ["gcm-nct", "gcm-ctp", "chacha20-poly1305"])
def test_the_kit_s_ciphers_stay_in_lanes_even_if_they_branch(on_each_path, variant, core):
    assert check_variant(on_each_path, variant, CORES[core]) == TRACES


@pytest.mark.acceptance
@pytest.mark.parametrize("board", BOARDS)
def test_every_variant_on_every_board(on_each_path, board):
    counts = {
        variant: check_variant(on_each_path, variant, BOARDS[board])
        for variant in variants_of(BOARDS[board])
    }
    print(board, len(counts), {name: count for name, count in counts.items() if count < TRACES})
    assert counts["gcm-ct"] == TRACES


@pytest.mark.parametrize(
    "front_end",
    [
        {"samples_per_cycle": 3, "jitter": 70, "gain": -9},
        {"coupling_cycles": None, "adc_bits": 4, "gain": 2.3},
    ],
)
def test_the_front_end(on_each_path, front_end):
    assert check_variant(on_each_path, "gcm-nct", BOARD, "mac", **front_end) == TRACES


def test_a_peripheral_that_works_beside_the_core_takes_the_plain_path(on_each_path):
    assert check_variant(on_each_path, "aes-hw", BOARDS["cw308-cc2538"]) == 0


@pytest.mark.parametrize(
    ("code", "in_lanes"),
    [
        # A loop of any length, before the trigger and after it.
        (f"1: subs r2, #9; bpl 1b; {RISE}; 2: adds r2, #1; bmi 2b", TRACES),
        (f"cmp r2, #99; bhi 1f; {RISE}; adds r2, #1; 1:", TRACES),
        (f"{RISE}; strb r6, [r7, r2]; lsrs r2, #1; ldrb r3, [r7, r2]", TRACES),
        # A division's time, and code that was written to RAM.
        (f"{RISE}; cmp r2, #20; it eq; moveq r3, #1; nop; udiv r3, r6, r3", TRACES - 1),
        (f"{RISE}; movw r3, #0x4770; str r3, [r7]; adds r7, #1; blx r7", 0),
        # Faults in one lane.
        (f"{RISE}; cmp r2, #110; bne 1f; ldr r3, [r2]; 1:", 0),
        (f"{RISE}; cmp r2, #110; bne 1f; str r6, [r0, #0x28]; {RISE}; 1:", 0),
        (f"{RISE}; cmp r2, #110; 1: ldr r3, [r7]; beq 1b", 0),
    ],
)
def test_lanes_that_part(on_each_path, tmp_path, code, in_lanes):
    requests = np.arange(0, 5 * TRACES, 5, np.uint8)[:, None]
    assert on_each_path(
        lambda: [assemble(TRIGGER.format(code=code), tmp_path, cycle_limit=20_000)],
        lambda _, machine: recorded(machine, requests, 60, every_term()),
    ) == [in_lanes]


def check_random_programs(on_each_path, core, seed, count, folder):
    rng = random.Random(seed)
    programs, model = programs_for(core, rng, count, folder), every_term()
    inputs = [(programs.requests(TRACES), rng.choice([40, 150, 400])) for _ in range(count)]
    counts = on_each_path(
        lambda: machines_at_each_start(programs),
        lambda index, machine: recorded(machine, *inputs[index], model),
    )
    # Or the test would compare the plain path with itself.
    assert sum(counts) > 0.6 * TRACES * count
    return sum(counts)


@pytest.mark.parametrize("core", [*CORES, *OTHER_CORES])
def test_random_programs_that_diverge(on_each_path, tmp_path, core):
    check_random_programs(on_each_path, core, 0, 20, tmp_path)


@pytest.mark.acceptance
@pytest.mark.parametrize("core", [*CORES, *OTHER_CORES])
def test_many_random_programs_that_diverge(on_each_path, tmp_path, core):
    in_lanes = sum(
        check_random_programs(on_each_path, core, seed, 50, tmp_path) for seed in range(1, 21)
    )
    print(f"{core}: {in_lanes:,} of {1000 * TRACES:,} traces of 1,000 programs ran in lanes")
