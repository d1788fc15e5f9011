"""gcm-masked holds at first order, and is shown to fail in each way that it should."""

import numpy as np
import pytest
from helpers import BOARD, CORES, booted, edited_sources, scratch
from targets import Target

from leaklab import analysis, firmware
from leaklab.analysis import plots
from leaklab.capture import Experiment, record, stream, survey
from leaklab.capture.inputs.batches import make_batch
from leaklab.capture.protocols import protocol
from leaklab.ciphers import hash_key
from leaklab.evaluate import Subject, check
from leaklab.firmware import builder

BOTH = pytest.mark.parametrize("board", ["cwlite-arm", "cwlite-xmega"])
EVERY_BUILD = pytest.mark.parametrize(
    ("board", "cc", "opt"),
    [(b.name, cc, opt) for b in CORES.values() for cc in b.compilers for opt in ("O0", "O2", "Os")],
)


def experiment(variant="gcm-masked", **options):
    usual = {"region": "mac", "inputs": "fixed-vs-random-key", "length": 0, "seed": 1}
    return Experiment(variant, **usual | options)


def first_order(compared, traces):
    result = analysis.tvla(stream(compared, traces))
    assert not any("clipped" in note for note in result.notes)
    return result.power


@pytest.mark.parametrize(("board", "blocks"), [("cwlite-arm", 2), ("cwlite-xmega", 1)])
def test_no_first_order_leak(board, blocks):
    assert first_order(experiment(board=board, mac_blocks=blocks), 2000).verdict == "pass"


@pytest.mark.acceptance
@EVERY_BUILD
def test_no_first_order_leak_on_any_core_or_compiler(board, cc, opt):
    assert first_order(experiment(board=board, cc=cc, opt=opt), 2000).verdict == "pass"


@pytest.mark.acceptance
@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize(("board", "traces"), [("cwlite-arm", 10**6), ("cwlite-xmega", 10**5)])
def test_no_first_order_leak_in_a_long_run(board, traces, blocks):
    result = first_order(experiment(board=board, mac_blocks=blocks), traces)
    print(f"{board}, {blocks} blocks: {result}")
    assert result.verdict == "pass"


@BOTH
def test_the_same_test_catches_what_has_no_masks(board):
    assert first_order(experiment(board=board, masks=False), 200).verdict == "leak"
    assert first_order(experiment("chacha20-poly1305", board=board), 200).verdict == "leak"


@pytest.mark.parametrize(
    "board", ["cwlite-arm", pytest.param("cwlite-xmega", marks=pytest.mark.acceptance)]
)
def test_two_samples_together_show_the_key(board, tmp_path):
    """The window holds the refresh of H."""
    count, window = {"cwlite-arm": (20_000, (200, 600)), "cwlite-xmega": (6000, (1500, 2500))}[
        board
    ]
    traces = record(experiment(board=board), tmp_path / "set", count, samples=window[1])
    assert analysis.tvla(traces, window=window).power.verdict == "pass"
    power = analysis.tvla(traces, pairs=300, window=window).power
    assert (power.verdict, power.max_t_order) == ("leak", 2)
    print(power)
    assert power.max_t_partner > power.max_t_sample


@pytest.mark.parametrize(
    ("board", "count"),
    [
        ("cwlite-arm", 1000),
        pytest.param("cwlite-arm", 20_000, marks=pytest.mark.acceptance),
        pytest.param("cwlite-xmega", 5000, marks=pytest.mark.acceptance),
    ],
)
def test_first_order_cpa_fails(board, count, tmp_path):
    attacked = experiment(board=board, inputs="random")
    result = analysis.cpa(record(attacked, tmp_path / "set", count, secrets=False), "ghash")
    assert not result.confident
    assert result.secret != hash_key(attacked.key)
    if result.secret is None:
        assert "No guess to score" in plots.cpa_scores(result).axes[0].texts[0].get_text()


@BOTH
def test_one_trace_gives_no_share_away(board, tmp_path):
    trace = record(experiment(board=board, inputs="random"), tmp_path / "set", 1, secrets=False)
    result = analysis.spa(trace, amplitude=True)
    assert not result.confident and not result.sure_bits


@BOTH
def test_a_block_costs_at_most_six_multiplications(board):
    one, two = (survey(experiment(board=board, mac_blocks=n), 1).cycles[0] for n in (1, 2))
    target = next(core for core in CORES.values() if core.name == board)
    machine = booted("gcm-masked", target)
    place = scratch(machine, target)
    assert two - one <= 6 * machine.call("ghash_multiply", place, place + 16)


def test_the_seed_is_fresh_for_each_trace_and_never_stored(tmp_path):
    fixed = experiment(inputs="random")
    seen = []
    batch = make_batch(fixed, lambda columns: seen.append(columns["mask_seed"]), range(50))
    assert len(np.unique(seen[0], axis=0)) == 50
    assert "mask_seed" not in batch.columns
    record(fixed, tmp_path / "set", 50, secrets=False)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "set").rglob("*") if path.is_file())
    assert seen[0][0].tobytes() not in stored


def test_the_target_refuses_to_use_a_seed_twice():
    once = make_batch(experiment(), lambda c: protocol.converse("seal", c), range(1)).conversation
    again = protocol.Commands(1)
    again.run("seal")
    replies = Target.simulated("gcm-masked").ask(
        np.hstack([once.requests(), again.requests()]).tobytes()
    )
    assert [status for kind, status in replies if kind == "e" and any(status)] == [b"\x12"]
    assert replies[-1] == ("e", b"\x12")


def test_only_a_masked_variant_has_masks_to_switch_off(leaklab):
    assert "not masked" in leaklab("capture gcm-ctp -o set -n 1 --no-masks").err
    assert (
        leaklab("capture gcm-masked -o set -n 1 --no-masks --json").json["origin"]["masks"] is False
    )


def check_power(board=BOARD.name, blocks=1, **build):
    subject = Subject(
        firmware.build("gcm-masked", board, **build).elf,
        setup="ghash_start(g=out[256], secret[16], {0, 0, 0, 0, 0, 0, 0, 0, 0, random[16]})",
        call=["ghash_absorb(g, public[16])"] * blocks,
        board=board,
        channels=["power"],
        traces=2000,
    )
    return check(subject)


@pytest.mark.acceptance
@EVERY_BUILD
def test_no_shares_meet_on_any_core_or_compiler(board, cc, opt):
    assert check_power(board, blocks=2, cc=cc, opt=opt).verdict == "pass"


@pytest.mark.acceptance
def test_shares_meet_on_the_stack_if_too_little_of_it_is_cleared(tmp_path, monkeypatch):
    edited = edited_sources(tmp_path, "firmware/crypto/scrub.c", "STACK_ROWS 3", "STACK_ROWS 1")
    monkeypatch.setattr(builder, "SOURCE_ROOT", edited)
    assert any("on the stack" in finding.problem for finding in check_power().failing())


def test_check_names_the_lines_where_shares_meet(tmp_path, monkeypatch):
    assert check_power().verdict == "pass"

    # No value here depends on H, but one share follows the other over the bus.
    old = "    add(h[1], mask);\n"
    swap = "ghash_word first = h[0][0]; h[0][0] = h[1][0]; h[1][0] = first;"
    edited = edited_sources(tmp_path, "firmware/crypto/ghash_masked.c", old, f"{old}{swap}\n")
    monkeypatch.setattr(builder, "SOURCE_ROOT", edited)
    lines = (edited / "firmware/crypto/ghash_masked.c").read_text().splitlines()
    named = {(f.function, f.line) for f in check_power().findings if f.channel == "power"}
    assert ("ghash_absorb", lines.index(swap) + 1) in named
