"""Lanes must give the bits of the plain path, with each set of vector instructions."""

import random
from concurrent.futures import ThreadPoolExecutor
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
from leaklab.simulator.machine import Recorder
from leaklab.simulator.terms import TERMS

PLAIN, VECTORS = "1", ["", "avx2"]
# Enough for lanes to be used, and the last group is not full.
TRACES = 133
# It sets up the clock, the UART and the trigger, and then has a received byte in r2.
TRIGGER = f"""
    ldr r0, =0x40021000; ldr r1, =0x50001; str r1, [r0]; movs r1, #1; str r1, [r0, #4]
    mov r1, #(1 << 17); str r1, [r0, #0x14]; mov r1, #(1 << 14); str r1, [r0, #0x18]
    ldr r0, =0x48000000; ldr r1, =0x1280000; str r1, [r0]; mov r1, #0x770; str r1, [r0, #0x24]
    ldr r5, =0x40013800; ldr r1, ={BOARD.clock_hz // BOARD.baud}; str r1, [r5, #0xc]
    movs r1, #13; str r1, [r5]; ldr r7, =0x20000100; mov r6, #(1 << 12)
8:  ldr r1, [r5, #0x1c]; lsls r1, #26; bpl 8b; ldr r2, [r5, #0x24]
    {{code}}
    str r6, [r0, #0x28]
9:  ldr r1, [r5, #0x1c]; b 9b
"""
RISE = "str r6, [r0, #0x18]"
COUNT = """ldr r4, =0xe000edfc; mov r1, #(1 << 24); str r1, [r4]
    ldr r4, =0xe0001000; movs r1, #1; str r1, [r4]"""
USE = "ldr r4, [r7]; adds r4, r3; str r4, [r5, #0x28]"


def every_term():
    """No weight is zero, so a difference in any term shows."""
    rng, fitted = random.Random(0), load_model("stm32f303")
    terms = {name: (rng.uniform(0.5, 2), rng.uniform(0.5, 2)) for name in TERMS}
    usable = {*fitted.terms, *load_model("textbook").terms}
    return replace(
        fitted, terms={name: terms[name] for name in usable} | {"flash_line": (4, 3, 2, 1)}
    )


def with_trigger(code, folder, cycle_limit=20_000):
    machine = assemble(TRIGGER.format(code=code), folder, cycle_limit=cycle_limit)
    machine.boot()
    return machine


def recorded(machine, requests, width, model, front_end=FrontEnd(adc_bits=16), before=()):  # noqa: B008
    """Returns all that came of it, and how many of the last traces ran in lanes.

    The recorder first serves each batch in `before`, whose translations it may then use again.
    """
    recorder, results = Recorder(machine, model, front_end), []
    for batch in (*before, requests):
        samples, seeds = np.zeros((len(batch), width), np.int16), np.arange(len(batch)) + 7
        try:
            runs = recorder.record(batch, seeds.astype(np.uint64), samples)
        except LeaklabError as error:
            return [*results, str(error)], 0
        parts = [samples, runs.replies, runs.reply_lengths, runs.cycles, runs.clipped]
        results += [part.tobytes() for part in parts]
    return results, runs.in_lanes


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


@pytest.fixture
def traces_in_lanes(on_each_path, tmp_path):
    """Runs code on each path, with the low byte of one of `values` in r2 for each trace."""

    def run(code, values=range(TRACES), width=60, **limit):
        requests = np.array(values).astype(np.uint8)[:, None]
        [count] = on_each_path(
            lambda: [with_trigger(code, tmp_path, **limit)],
            lambda _, machine: recorded(machine, requests, width, every_term()),
        )
        return count

    return run


@pytest.fixture(scope="module", autouse=True)
def needs_vectors(tmp_path_factory):
    machine = with_trigger(RISE, tmp_path_factory.mktemp("vectors"))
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
        # The serial line is shared, but not what is sent on it, nor how much.
        (f"{RISE}; 1: str r2, [r5, #0x28]; subs r2, #50; bpl 1b", TRACES),
        (f"{RISE}; cmp r2, #9; it lo; ldrlo r3, [r5, #0x24]; str r3, [r5, #0x28]", TRACES),
        (
            f"{RISE}; cmp r2, #20; bne 1f; movs r1, #0; str r1, [r5]; 1: str r2, [r5, #0x28]",
            TRACES - 1,
        ),
        # Each lane has its own cycle counter.
        (f"{COUNT}; 1: subs r2, #9; bpl 1b; {RISE}; ldr r3, [r4, #4]; str r3, [r5, #0x28]", TRACES),
        # A word that is a constant in each of two strands, and one that a store may have reached.
        (f"{RISE}; movs r3, #1; cmp r2, #70; bhi 1f; movs r3, #2; str r3, [r7]; 1: {USE}", TRACES),
        (f"{RISE}; str r6, [r7]; lsrs r2, #3; strb r2, [r7, r2]; {USE}", TRACES),
        # An address in another memory than the first lane's.
        (f"{RISE}; nop; cmp r2, #130; it hi; movhi r7, #0x8000000; nop; nop; {USE}", TRACES - 2),
        # A division's time, and code that was written to RAM.
        (f"{RISE}; cmp r2, #20; it eq; moveq r3, #1; nop; udiv r3, r6, r3", TRACES),
        (f"{RISE}; movw r3, #0x4770; str r3, [r7]; adds r7, #1; blx r7", 0),
        # Faults in one lane.
        (f"{RISE}; cmp r2, #110; bne 1f; ldr r3, [r2]; 1:", 0),
        (f"{RISE}; cmp r2, #110; bne 1f; str r6, [r0, #0x28]; {RISE}; 1:", 0),
        (f"{RISE}; cmp r2, #110; 1: ldr r3, [r7]; beq 1b", 0),
    ],
)
def test_lanes_that_part(traces_in_lanes, code, in_lanes):
    assert traces_in_lanes(code) == in_lanes


def test_lanes_that_are_thousands_of_cycles_apart(traces_in_lanes):
    code = f"""{RISE}; lsls r3, r2, #4; 1: subs r3, #1; bpl 1b
        movw r3, #2000; 2: eors r2, r3; subs r3, #1; bne 2b"""
    assert traces_in_lanes(code, range(0, 5 * TRACES, 5), width=20_000, cycle_limit=10**5) == TRACES


def test_a_lane_that_gets_too_far_ahead_leaves(traces_in_lanes):
    code = f"{RISE}; cmp r2, #99; bhi 2f; ldr r3, =12000; 1: subs r3, #1; bne 1b; 2:"
    # Only the second group has both kinds.
    assert traces_in_lanes(code, width=40_000, cycle_limit=10**5) == TRACES - (100 - 64)


def test_lanes_give_up_on_code_whose_traces_never_agree(traces_in_lanes):
    """Each trace is at its own depth of calls, so none joins another."""
    code = f"""{RISE}; 1: subs r2, #1; bmi 2f; bl 1b
    2:  ldr r3, =4000; 3: subs r3, #1; bne 3b"""
    assert traces_in_lanes(code, range(2000)) < 2000 / 4


def test_a_long_path_of_one_lane_is_not_worth_translating(traces_in_lanes):
    code = f"{RISE}; cmp r2, #7; bne 2f; ldr r3, =100000; 1: subs r3, #1; bne 1b; 2:"
    assert traces_in_lanes(code, cycle_limit=10**6) == TRACES - 1


def test_threads_share_a_recorder(monkeypatch):
    experiment = capture.Experiment("gcm-nct", inputs="random-key", seed=1)
    requests = make_batch(
        experiment, protocol.dialect("mac", 1), range(8 * 64)
    ).conversation.requests()
    shared = Recorder(booted("gcm-nct"), every_term(), FrontEnd())
    seeds, samples = np.arange(8 * 64, dtype=np.uint64), np.zeros((2, 8 * 64, 3000), np.int16)
    parts = [slice(start, start + 128) for start in range(0, 8 * 64, 128)]
    with ThreadPoolExecutor(4) as pool:
        runs = list(
            pool.map(lambda at: shared.record(requests[at], seeds[at], samples[0, at]), parts)
        )
    assert sum(one.in_lanes for one in runs) == 8 * 64
    monkeypatch.setenv("LEAKLAB_BASELINE_CPU", PLAIN)
    booted("gcm-nct").record(requests, seeds, every_term(), FrontEnd(), samples[1])
    assert np.array_equal(*samples)


def check_random_programs(on_each_path, core, seed, count, folder):
    rng = random.Random(seed)
    programs, model = programs_for(core, rng, count, folder), every_term()
    inputs = [(programs.requests(TRACES), rng.choice([40, 150, 400])) for _ in range(count)]
    others = [programs.requests(TRACES) for _ in range(count)]
    counts = on_each_path(
        lambda: machines_at_each_start(programs),
        lambda index, machine: recorded(machine, *inputs[index], model, before=[others[index]]),
    )
    # Or the test would compare the plain path with itself.
    assert sum(counts) > 0.6 * TRACES * count
    return sum(counts)


@pytest.mark.parametrize("core", [*CORES, *OTHER_CORES])
def test_random_programs_that_diverge(on_each_path, tmp_path, core):
    check_random_programs(on_each_path, core, 0, 12, tmp_path)


@pytest.mark.acceptance
@pytest.mark.parametrize("core", [*CORES, *OTHER_CORES])
def test_many_random_programs_that_diverge(on_each_path, tmp_path, core):
    in_lanes = sum(
        check_random_programs(on_each_path, core, seed, 50, tmp_path) for seed in range(1, 7)
    )
    print(f"{core}: {in_lanes:,} of {300 * TRACES:,} traces of 300 programs ran in lanes")
