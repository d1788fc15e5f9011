"""Captures through PyVISA from the stand-in oscilloscope, in this process and on terminals."""

import os
import select
import sys
import threading
import tty
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from helpers import outside_elf
from hypothesis import given
from hypothesis import strategies as st

from leaklab import LeaklabError, analysis, store
from leaklab.capture import ChipWhisperer, Experiment, Oscilloscope, StandIn, record, survey
from leaklab.capture.scopes.interface import TRIES
from leaklab.capture.scopes.layout import Sampling
from leaklab.capture.scopes.session import RANGING_ROUNDS
from leaklab.capture.scopes.tektronix import limits
from leaklab.capture.scopes.tektronix.ranging import Ranging
from leaklab.capture.scopes.tektronix.time_base import choose_layout
from leaklab.capture.stand_in import tds_bench
from leaklab.capture.stand_in.faults import Faults
from leaklab.capture.stand_in.tds import Tds
from leaklab.capture.stand_in.tds_bench import BENCH_FAULTS, TdsBench
from leaklab.capture.stand_in.visa_backend import open_resource
from leaklab.ciphers import hash_key
from leaklab.simulator import FrontEnd, load_model
from leaklab.store.format import Header
from leaklab.store.origin import Origin
from leaklab.store.writer import Writer

NCT = Experiment("gcm-nct", region="mac", inputs="random-key", seed=1)
CTP = Experiment("gcm-ctp", region="mac", inputs="random-key", seed=1)
CLOCK_HZ = 7_372_800
MODEL = load_model("stm32f303")
PULSE_SOURCE = "TRIGger:MAIn:PULse:SOUrce"


@pytest.fixture(autouse=True)
def no_real_buses(monkeypatch):
    monkeypatch.setenv("PYVISA_LIBRARY", "@py")
    monkeypatch.setitem(sys.modules, "usb", None)


@pytest.fixture
def capture(tmp_path):
    def run(bench, experiment=CTP, traces=2, samples=None, name=None, progress=None, **settings):
        path = tmp_path / (name or f"set-{len(list(tmp_path.iterdir()))}")
        resource = open_resource(bench.oscilloscope.exchange)
        scope = Oscilloscope(instrument=resource, port=bench, **settings)
        options = {"samples": samples, "resume": bool(name), "progress": progress}
        return record(experiment, path, traces, scope=scope, **options)

    return run


def untimed(experiment=CTP, **options):
    """With no pulse-width trigger, which also spares a test the trial runs."""
    bench = TdsBench(experiment, seed=1, **options)
    del bench.oscilloscope.settings[PULSE_SOURCE]
    return bench


def likeness(traces, folder, experiment):
    """For each trace and each simulated one, the correlation of what the data adds to a cycle."""
    quiet = load_model(traces.origin["power_model"]["name"], noise=0)
    exact = record(experiment, folder / "exact", len(traces), power=quiet)
    offset, rate = traces.origin["scope_settings"]["offset"], traces.samples_per_cycle
    cycles = np.arange(int(offset / rate) + 1, int((offset + traces.width) / rate) - 1)
    charge = np.cumsum(traces.samples[:], axis=1, dtype=float)
    edges = np.append(cycles, cycles[-1] + 1) * rate - offset - 0.5
    seen = np.diff([np.interp(edges, np.arange(traces.width), row) for row in charge])
    drawn = exact.samples[:][:, cycles].astype(float)
    both = np.corrcoef(seen - seen.mean(axis=0), drawn - drawn.mean(axis=0))
    return both[: len(traces), len(traces) :]


def test_a_long_region_is_timed_covered_and_gives_h(capture):
    experiment = Experiment("gcm-nct", region="mac", seed=2)
    trace = capture(TdsBench(experiment, seed=1), experiment, 1)
    assert (trace.simulated, trace.unit, trace.sample_interval) == (True, "V", 40e-9)
    assert "cycles" not in trace.columns
    shortest, longest = trace.origin["region_samples"]
    true = survey(experiment, 16).cycles * trace.samples_per_cycle
    assert 0.997 * true.min() < shortest <= true.min()
    assert true.max() <= longest < 1.003 * true.max()
    assert longest < trace.width < 1.02 * longest
    assert "stitched from 4 runs" in trace.origin["notes"][0]
    assert trace.origin["clipped"] == 0 < np.ptp(trace.samples[0]) - 80
    found = analysis.spa(trace)
    assert found.secret == hash_key(experiment.key) and found.sure_bits >= 124


def test_faults_cost_retries_and_no_trace_is_another_inputs(capture, tmp_path):
    bench = untimed(faults=0.3, power="textbook")
    taken = capture(bench, traces=60, samples=2600, offset=13)
    alike = likeness(taken, tmp_path, CTP)
    assert (alike.argmax(axis=1) == np.arange(60)).all()
    assert alike.diagonal().min() > 0.4
    assert set(bench.faults.injected) == set(BENCH_FAULTS)
    kinds = set(BENCH_FAULTS) - {"stopped_by_hand"}  # which counts as a missed trigger
    assert all(taken.origin[f"retried_{kind}"] for kind in kinds)


def test_a_varying_region_gets_a_margin_and_a_note(capture):
    taken = capture(TdsBench(NCT, seed=1), NCT, 1, time_per_div=50e-6)
    assert survey(NCT, 500).cycles.max() * taken.samples_per_cycle < taken.width <= 2500
    varies, coarse = taken.origin["notes"]
    assert ["length varies" in varies, "0.68 samples a cycle" in coarse] == [True, True]


def test_missed_triggers_do_not_shorten_the_region(capture):
    taken = capture(TdsBench(CTP, faults={"missed_trigger": 0.15}, seed=1), traces=1, samples=99)
    true = survey(CTP, 1).cycles[0] * taken.samples_per_cycle
    assert 0.995 * true < taken.origin["region_samples"][0] <= true
    assert taken.origin["overran"] == 1


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("missed_trigger", "EXT TRIG"),
        ("stopped_by_hand", "saw no trigger"),
        ("not_armed", "did not wait"),
        ("bad_transfer", "missing or damaged"),
        ("hung_target", "RTS"),
    ],
)
def test_a_lasting_fault_is_named_after_a_few_tries(fault, words, capture, tmp_path):
    bench = TdsBench(CTP, faults={fault: 1})
    with pytest.raises(LeaklabError, match=words):
        capture(bench)
    assert bench.faults.injected == {fault: TRIES}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("probe", [1, 10])
def test_dc_traces_are_in_volts_at_the_probes_tip(probe, capture, tmp_path):
    bench = untimed()
    bench.oscilloscope.exchange(b"CH1:PROBE %d" % probe)
    taken = capture(bench, traces=1, samples=2500, coupling="dc")
    used = taken.origin["scope_settings"]
    assert (used["coupling"], used["probe"]) == ("dc", probe)
    front_end = FrontEnd(coupling_cycles=None, gain=0.5)
    heights = replace(MODEL, pulse_tail=False)
    exact = record(CTP, tmp_path / "exact", 1, power=heights, front_end=front_end, samples=737)
    spans = MODEL.resting / MODEL.span + 2 * exact.scaled(0).mean()
    pulse_area = MODEL.pulse_cycles
    volts = tds_bench.RESTING_VOLTS + tds_bench.SPAN_VOLTS * spans * pulse_area
    assert taken.scaled(0).mean() == pytest.approx(probe * volts, rel=0.02)


def test_clipping_and_a_silent_input_are_reported(capture):
    assert capture(untimed(), samples=500, volts_per_div=0.02).origin["clipped"] == 2
    silent = capture(untimed(), samples=500, channel=2)
    assert "span only 1 of" in silent.origin["notes"][-1]


def test_an_untimed_region_needs_a_width_and_gets_a_note(capture):
    assert "may outlast" in capture(untimed(), samples=100).origin["notes"][0]
    with pytest.raises(LeaklabError, match="Give `samples`"):
        capture(untimed())


@pytest.mark.acceptance
def test_tvla_finds_a_leak_and_says_what_it_could_not_test(capture):
    grouped = Experiment("gcm-nct", region="mac", inputs="fixed-vs-random-key", seed=1)
    cut = capture(TdsBench(grouped, seed=1), grouped, 30, samples=2500)
    assert cut.origin["overran"] == 30
    result = analysis.tvla(cut)
    assert (result.timing.verdict, result.power.verdict) == ("inconclusive", "leak")
    assert ["misaligned" in result.notes[0], "untested" in result.notes[1]] == [True, True]


@pytest.mark.parametrize(
    ("region", "verdict"),
    [([8, 8], "pass"), ([8, 11], "inconclusive"), ([10, 10], "leak"), (None, "leak")],
)
def test_tvla_judges_the_timed_region_alone(region, verdict, tmp_path):
    groups = np.arange(2000, dtype=np.uint8) % 2
    samples = np.random.default_rng(1).integers(-9, 9, (2000, 10), np.int16)
    samples[:, 9] += 5 * groups
    arrays = {"samples": samples, "group": groups}
    header = Header(simulated=True, origin=Origin(region_samples=region))
    with Writer(tmp_path / "set", 2000, arrays, header) as writer:
        writer.write(0, arrays)
        writer.commit(2000)
    assert analysis.tvla(store.load(tmp_path / "set")).power.verdict == verdict


@pytest.mark.acceptance
def test_tvla_keeps_inside_the_region_and_finds_nothing_in_equal_groups(capture):
    null = Experiment("gcm-ctp", region="mac", inputs="null", seed=1)
    taken = capture(TdsBench(null, seed=1), null, 40)
    result = analysis.tvla(taken)
    assert result.power.max_t < result.power.threshold
    assert result.power.window.stop == taken.origin["region_samples"][0] < taken.width
    assert not any("misaligned" in note for note in result.notes)


def test_ctrl_c_keeps_what_was_committed_and_resuming_uses_its_settings(capture, tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    options = {"traces": 30, "samples": 2600, "name": "set"}
    with pytest.raises(KeyboardInterrupt):
        capture(untimed(), progress=interrupt, **options)
    begun = store.load(tmp_path / "set")
    assert len(begun) == 15
    for changed in ({"coupling": "dc"}, {"volts_per_div": 1}, {"samples_per_cycle": 6}):
        with pytest.raises(LeaklabError, match="was begun with"):
            capture(untimed(), **options, **changed)
    with pytest.raises(LeaklabError, match="begun with the scope stand-in-tds"):
        record(CTP, begun.path, 30, scope=ChipWhisperer(scope=StandIn()), resume=True)
    whole = capture(untimed(), **options)
    assert whole.origin["scope_settings"] == begun.origin["scope_settings"]
    assert (likeness(whole, tmp_path, CTP).argmax(axis=1) == np.arange(30)).all()


def test_another_clock_changes_the_baud_rate_and_the_samples_in_a_cycle(capture):
    with pytest.raises(LeaklabError, match=r"clock of 7\.3728 MHz"):
        capture(untimed(clock_hz=8e6), samples=100)
    bench = untimed(clock_hz=8e6)
    assert capture(bench, samples=100, target_clock=8e6).samples_per_cycle == pytest.approx(3.125)
    assert bench.baudrate == 250_000


@pytest.mark.parametrize(
    ("identity", "settings", "words"),
    [
        ("RIGOL TECHNOLOGIES,DS1054Z,0,00.04", {}, "store.import_files"),
        ("TEKTRONIX,TBS1052C,0,CF:91.1CT", {}, "store.import_files"),
        ("TEKTRONIX,TDS 3034B,0,CF:91.1CT", {}, "store.import_files"),
        ("TEKTRONIX,TDS 1012C-EDU,0,CF:91.1CT", {"channel": 3}, "two channels"),
        ("", {}, "does not answer"),
    ],
)
def test_a_wrong_instrument_is_refused_and_left_as_it_was(identity, settings, words, capture):
    bench = TdsBench(CTP)
    bench.oscilloscope.identity, before = identity, dict(bench.oscilloscope.settings)
    with pytest.raises(LeaklabError, match=words):
        capture(bench, **settings)
    assert bench.oscilloscope.settings == before


def test_wrong_firmware_a_rejected_command_and_a_pulled_cable_are_named(capture):
    with pytest.raises(LeaklabError, match=r"holds 'gcm-ctp cwlite-arm'.*firmware\.build"):
        capture(TdsBench(CTP), NCT)
    bench = TdsBench(CTP)
    del bench.oscilloscope.settings["HORizontal:VIEW"]
    with pytest.raises(LeaklabError, match="rejected 'HORizontal:VIEW MAIn': 113"):
        capture(bench)

    def unplugged(_):
        raise OSError("No such device")

    bench.write = unplugged
    with pytest.raises(LeaklabError, match="serial port failed: No such device"):
        capture(bench)
    bench.oscilloscope.exchange = unplugged
    with pytest.raises(LeaklabError, match="oscilloscope stopped working: No such device"):
        capture(bench)


@contextmanager
def terminal(answer):
    """The name of a new pseudo-terminal, whose far end passes what it hears to `answer`."""
    far, near = os.openpty()
    tty.setraw(near)
    done = threading.Event()

    def serve():
        while not done.is_set():
            if select.select([far], [], [], 0.05)[0]:
                os.write(far, answer(os.read(far, 4096)))

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield os.ttyname(near)
    finally:
        done.set()
        thread.join()
        os.close(far)
        os.close(near)


@pytest.mark.parametrize(
    ("serial_number", "ending"),
    [("C012345", b"\r\n"), pytest.param("STAND-IN", b"\n", marks=pytest.mark.acceptance)],
)
def test_the_command_through_pyvisa_py_and_pyserial(serial_number, ending, leaklab):
    bench, heard = untimed(), bytearray()
    bench.baudrate = 230_400
    bench.oscilloscope.identity = f"TEKTRONIX,TDS 2024,{serial_number},CF:91.1CT"

    def oscilloscope(data):
        *lines, heard[:] = bytes(heard + data).split(b"\n")
        replies = map(bench.oscilloscope.exchange, lines)
        return b"".join(reply[:-1] + ending for reply in replies if reply)

    def target(data):
        bench.write(data)
        return bench.read(4096)

    with terminal(oscilloscope) as instrument, terminal(target) as port:
        outcome = leaklab(
            "capture gcm-ctp --region mac -o set -n 2 --samples 2500 --volts-per-div 5 --json",
            f"--scope visa --instrument ASRL{instrument}::INSTR --port {port}",
        )
    assert outcome.status == 0, outcome.err
    result, simulated = outcome.json, serial_number == "STAND-IN"
    assert (result["simulated"], result["unit"], result["samples"]) == (simulated, "V", 2500)
    assert result["origin"]["scope"] == ("stand-in-tds" if simulated else "visa")
    assert not any(name.startswith("retried") for name in result["origin"])
    assert np.ptp(store.load("set").scaled(1)) > 0.3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--scope visa", "--instrument"),
        ("--scope visa --instrument ASRLabsent::INSTR --port absent", "could not be opened"),
        ("--port absent", "Add --scope visa"),
        ("--coupling dc", "does not apply"),
        ("--scope stand-in-tds --gain-db 3", "Use --volts-per-div"),
        ("--scope stand-in-tds --coupling gnd", "Choose from: ac, dc"),
        ("--scope stand-in-tds --long-region stream", "Choose from"),
        ("--scope stand-in-tds --time-per-div 2e-5", "1e-05, 2.5e-05"),
        ("--scope stand-in-tds --volts-per-div 0.3", "0.2, 0.5"),
        ("--scope stand-in-tds --volts-per-div nan", "must be a number"),
        ("--scope stand-in-tds --target-clock 8", "clock in hertz"),
        ("--scope stand-in-tds --scope-channel 5", "from 1 to 4"),
        ("--scope stand-in-tds --long-region refuse", "--long-region windows"),
    ],
)
def test_bad_options_are_explained(options, words, leaklab):
    outcome = leaklab("capture gcm-ctp --region mac -o set -n 1", options)
    assert (outcome.status, words in outcome.err) == (2, True), outcome.err


def test_what_is_missing_is_named(leaklab, monkeypatch, tmp_path):
    assert "your own programmer" in leaklab("flash gcm-ctp --scope visa").err
    resource = open_resource(TdsBench(CTP).oscilloscope.exchange)
    scope = Oscilloscope(instrument=resource, port=str(tmp_path / "absent"))
    with pytest.raises(LeaklabError, match="Check `port`"):
        record(CTP, "set", 1, scope=scope)
    monkeypatch.setenv("PYVISA_LIBRARY", "@absent")
    with pytest.raises(LeaklabError, match=r"no backend.*leaklab\[visa\]"):
        record(CTP, "set", 1, scope=replace(scope, instrument="ASRLabsent::INSTR"))
    for package in ("serial", "pyvisa"):
        monkeypatch.setitem(sys.modules, package, None)
        with pytest.raises(LeaklabError, match=r"pip install 'leaklab\[visa\]'"):
            record(CTP, "set", 1, scope=scope)


@pytest.mark.parametrize(
    ("message", "reply"),
    [
        ("ch1:sca 0.3;SCALE?", "2.0000000000E-01"),
        ("CH1:SCA 0.1;POS 30;POS?", "1.8000000000E+01"),
        ("HOR:MAI:SCA 1e-5;POS 1;POS?;:ACQ:MOD?", "5.0000000000E-02;PEAK"),
        ("CH1:SC 1", "113"),
        ("CH1:OFFSET 1", "113"),
        ("CH1:SCALE 1;ACQUIRE:STATE ON", "113"),
        ("CH1:SCALE 1V", "104"),
        ("CH1:COUPLING HF", "141"),
        ("BUSY? 1", "108"),
        ("CURVE?", "2244"),
    ],
)
def test_the_stand_in_keeps_to_the_grammar_and_the_limits(message, reply):
    instrument = Tds(Faults(0.0, 0))
    instrument.exchange(b"HEADER 0")
    answer = instrument.exchange(message.encode()) or instrument.exchange(b"ALLEV?")
    assert answer.decode().strip().split(",")[0] == reply


@given(st.floats(1e-6, 9e-3), st.integers(0, 20))
def test_a_layout_covers_its_region(seconds, offset):
    base, layout = choose_layout(Sampling(offset=offset), None, CLOCK_HZ, seconds, None)
    interval = base / limits.POINTS_PER_DIV
    assert 3 <= 1 / (interval * CLOCK_HZ) <= 8
    assert (offset + layout.samples) * interval >= seconds * (1 - 1e-12)
    assert layout.starts[0] <= offset < offset + layout.samples <= layout.starts[-1] + 2500
    assert all(start % limits.POSITION_STEP_POINTS == 0 for start in layout.starts)


@given(st.floats(-12, 12), st.floats(0.01, 8), st.sampled_from([1.0, 10.0]))
def test_ranging_ends_unclipped_and_uses_the_adc(middle, swing, probe):
    def extremes(vertical):
        ends = (np.array([-swing, swing]) + middle - vertical.centre_volts) * 25
        return tuple(np.rint(ends / vertical.volts_per_div).clip(-128, 127).astype(int))

    ranging = Ranging(probe, None)
    for rounds_left in reversed(range(RANGING_ROUNDS)):
        if not ranging.improve(*extremes(ranging.vertical), rounds_left):
            break
    vertical, spanned = ranging.vertical, ranging.codes_spanned
    assert max(np.abs(extremes(vertical))) < 110
    assert abs(vertical.centre_volts) <= probe * limits.largest_offset(
        vertical.volts_per_div / probe
    ) * (1 + 1e-9)
    assert spanned > 60 or abs(middle) > 1.8 * probe or vertical.volts_per_div == 0.002 * probe


@pytest.mark.acceptance
def test_other_peoples_firmware_is_timed_too(capture, tmp_path):
    elf = outside_elf(tmp_path / "source", "cwnano", 1, 38400)
    experiment = Experiment(board="cwnano", elf=elf, protocol="simpleserial-aes", seed=1)
    taken = capture(TdsBench(experiment, seed=1), experiment)
    assert taken.origin["simpleserial"] == "1.1"
    assert taken.width > survey(experiment, 2).cycles.max() * taken.samples_per_cycle


@pytest.mark.acceptance
def test_cpa_finds_an_aes_key(capture):
    experiment = Experiment("aes-sbox", region="cipher", seed=1)
    taken = capture(TdsBench(experiment, seed=1), experiment, 300, samples=2500)
    found = analysis.cpa(taken, "aes-first-round")
    assert (found.secret, found.confident) == (experiment.key, True)
