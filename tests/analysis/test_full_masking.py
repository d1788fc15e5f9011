"""gcm-masked-full holds at first order, and each of these tests finds a fault that is put in."""

import re
import subprocess

import numpy as np
import pytest
from helpers import ARM_CORES, BOARD, CORES, ROOT, booted, edited_sources, make

from leaklab import analysis, firmware
from leaklab.analysis.intermediates.aes_steps import schedule
from leaklab.capture import ChipWhisperer, Experiment, StandIn, record, stream, survey
from leaklab.capture.inputs.batches import make_batch
from leaklab.capture.protocols import protocol
from leaklab.ciphers import hash_key
from leaklab.evaluate import Subject, check
from leaklab.firmware import builder

VARIANT = "gcm-masked-full"
ARM_BOARDS = [CORES[core].name for core in ARM_CORES]
acceptance = pytest.mark.acceptance


def experiment(region="cipher", variant=VARIANT, **options):
    usual = {"inputs": "fixed-vs-random-key", "seed": 1} | (
        {"length": 0} if region == "mac" else {}
    )
    return Experiment(variant, region=region, **usual | options)


def first_order(compared, traces):
    result = analysis.tvla(stream(compared, traces))
    assert not any("clipped" in note for note in result.notes)
    return result.power


@pytest.mark.parametrize(
    "board",
    [BOARD.name, *(pytest.param(b, marks=acceptance) for b in ("cwhusky-sam4s", "cw308-stm32f4"))],
)
def test_a_block_costs_under_15000_cycles(board):
    cycles = survey(experiment(board=board), 4).cycles.max()
    print(f"{board}: {cycles:,} cycles for a block")
    assert cycles < 15_000


def test_no_first_order_leak():
    assert first_order(experiment(), 2000).verdict == "pass"


@pytest.mark.parametrize("region", ["cipher", pytest.param("mac", marks=acceptance)])
def test_it_leaks_without_masks(region):
    result = first_order(experiment(region, masks=False), 200)
    print(f"{region}: {result}")
    assert result.verdict == "leak"


@acceptance
@pytest.mark.parametrize("region", ["cipher", "mac"])
@pytest.mark.parametrize("board", ARM_BOARDS)
def test_no_first_order_leak_in_a_long_run(board, region):
    result = first_order(experiment(region, board=board), 200_000)
    print(f"{board}, {region}: {result}")
    assert result.verdict == "pass"


@acceptance
def test_the_attack_that_breaks_gcm_masked_fails(tmp_path):
    def attack(variant, count):
        attacked = experiment(variant=variant, inputs="random")
        traces = record(attacked, tmp_path / variant, count, secrets=False)
        result = analysis.cpa(traces, "aes-ctr")
        return result.confident, result.secret == attacked.key

    assert attack("gcm-masked", 150) == (True, True)
    assert attack(VARIANT, 2000) == (False, False)


@acceptance
def test_the_attacks_on_h_fail(tmp_path):
    attacked = experiment("mac", inputs="random")
    traces = record(attacked, tmp_path / "set", 1000, secrets=False)
    results = analysis.cpa(traces, "ghash"), analysis.spa(traces)
    for result in (*results, analysis.spa(traces, amplitude=True)):
        assert not result.confident
        assert result.secret != hash_key(attacked.key)


@pytest.mark.parametrize(("variant", "is_whole"), [("gcm-masked", True), (VARIANT, False)])
def test_no_word_of_a_round_key_or_of_h_is_ever_moved(variant, is_whole):
    sealing = experiment("all", variant, inputs="random")
    request = make_batch(sealing, protocol.dialect("all", 1), range(1)).conversation.requests()
    moved = booted(variant).values(request.tobytes())[:, 1]
    round_keys = schedule(np.frombuffer(sealing.key, np.uint8)).tobytes()
    for secret in (round_keys, hash_key(sealing.key)):
        words = [*np.frombuffer(secret, "<u4"), *np.frombuffer(secret, ">u4")]
        assert np.isin(words, moved).any() == is_whole


@pytest.mark.parametrize("batch", [None, pytest.param(4, marks=acceptance)])
def test_a_board_gets_new_shares_for_every_trace(batch, tmp_path):
    stand_in, heard = StandIn("husky", BOARD.name), bytearray()
    receive = stand_in.target.receive
    stand_in.target.receive = lambda data: (heard.extend(data), receive(data))[1]
    fixed = experiment("mac", inputs="random", batch=batch)
    scope = ChipWhisperer(scope=stand_in, gain_db=22)
    traces = record(fixed, tmp_path / "set", 4, scope=scope, samples=100)

    values = make_batch(fixed, protocol.dialect("mac", 1), range(4)).values
    shares = protocol.inputs_of("seal", values)["key"].reshape(4, 2, 16)
    assert {bytes(first ^ second) for first, second in shares} == {fixed.key}
    assert len(np.unique(shares.reshape(8, 16), axis=0)) == 8
    # A frame has other bytes in place of its zeros.
    assert all(max(bytes(pair).split(b"\0"), key=len) in heard for pair in shares)
    assert max(fixed.key.split(b"\0"), key=len) not in heard
    assert set(traces.columns) <= {"key", "nonce", "aad", "tag", "cycles"}
    assert any("split the key" in note for note in traces.origin.get("notes", [])) == bool(batch)


def check_power(calls, board=BOARD.name, **build):
    # ghash_start only splits the key here. The shares are 32 bytes into its struct.
    split = "ghash_start(split=out[96], secret[16], {0, 0, 0, 0, 0, 0, 0, 0, 0, random[16]})"
    elf = firmware.build(VARIANT, board, **build).elf
    return check(Subject(elf, setup=split, call=calls, board=board, channels="power", traces=2000))


# A nonce of 13 bytes makes the counter a secret too.
EVERY_ROUTINE = [
    "gcm_start(g=out[768], {split+32, public[13], 13, 0, 0, 0, 0, 0, 0, random[16]})",
    "gcm_increment(g)",
    "gcm_next_keystream(g)",
    "ghash_absorb(g, public[16])",
]
KEY_SCHEDULE = "masked_aes_expand_key(out[768], split+32, random[16])"


@acceptance
@pytest.mark.parametrize(
    ("cc", "opt"), [("gcc", "O2"), ("gcc", "O0"), ("gcc", "Os"), ("clang", "O2")]
)
@pytest.mark.parametrize("board", ARM_BOARDS)
def test_no_shares_meet(board, cc, opt):
    assert check_power(EVERY_ROUTINE, board, cc=cc, opt=opt).verdict == "pass"


@acceptance
@pytest.mark.parametrize("board", ["cwlite-xmega", "cw308-msp430"])
def test_no_shares_meet_on_a_small_core(board):
    assert check_power(EVERY_ROUTINE, board).verdict == "pass"


@acceptance
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    clear(&sbox->x.low);\n", ""),
        ("APART_SPILLING(8, begin_inner_norm(sbox));", "begin_inner_norm(sbox);"),
    ],
    ids=["rounds overwrite each other", "two steps are not apart"],
)
def test_shares_meet_without_each_precaution(old, new, tmp_path, monkeypatch):
    edited = edited_sources(tmp_path, "firmware/crypto/aes_masked_sbox.c", old, new)
    monkeypatch.setattr(builder, "SOURCE_ROOT", edited)
    assert check_power(KEY_SCHEDULE).verdict == "leak"


@acceptance
@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("board", [BOARD.name, "cwnano"])
def test_no_step_reaches_deeper_into_the_stack_than_is_cleared(board, cc, tmp_path):
    options = [f"BOARD={board}", f"CC={cc}", "EXTRA_CFLAGS=-fstack-usage"]
    names = ("aes_masked", "aes_masked_sbox")
    objects = [tmp_path / f"objects/crypto/{name}.c.o" for name in names]
    assert make(ROOT / "firmware", f"BUILD={tmp_path}", *options, *objects).returncode == 0
    for name, built in zip(names, objects, strict=True):
        used = dict(re.findall(r":(\w+)[.\w]*\t(\d+)", built.with_suffix(".su").read_text()))
        source = (ROOT / f"firmware/crypto/{name}.c").read_text()
        steps = re.findall(r"APART(?:_SPILLING\((\d+), |\()(\w+)", source)
        assert len(steps) > 8
        for stated, step in steps:
            if board != BOARD.name or not stated:
                assert int(used[step]) <= (96 if board == BOARD.name else 128), step
            elif spilled := int(used[step]) - saved_bytes(built, step):
                assert (int(used[step]) - spilled, spilled <= int(stated)) == (36, True), step


def saved_bytes(built, function):
    """Of the registers that it pushes, which must all be its caller's."""
    listing = subprocess.check_output(["arm-none-eabi-objdump", "-d", built], text=True)
    code = re.search(rf"(?s)<{function}[.\w]*>:(.*?)(\n\n|$)", listing)[1]
    pushes = re.findall(r"push\t\{(.*)\}|stmdb\tsp!, \{(.*)\}|\t(\w+), \[sp, #-4\]!", code)
    registers = [name for push in pushes for name in "".join(push).split(", ")]
    assert not {"r0", "r1", "r2", "r3", "ip"} & set(registers)
    return 4 * len(registers)
