"""Traces from real boards, read where they lie, give their known answers."""

import numpy as np
import pytest

from leaklab import store

KEY = "2b7e151628aed2a6abf7158809cf4f3c"
CPA = "cpa set --attack aes-first-round --json"


def import_arrays(leaklab, folder):
    return leaklab(
        "import",
        folder / "traces.npy",
        "-o set --json --column",
        [f"plaintext={folder / 'textins.npy'}"],
    )


def test_aes_stm32_100(leaklab, measured):
    info = import_arrays(leaklab, measured / "aes-stm32-100").json
    assert (info["traces"], info["samples"], info["sample_interval"]) == (100, 5000, None)
    result = leaklab(CPA).json
    assert (result["secret"], result["confident"], result["simulated"]) == (
        "4834636b33726d346e2d6c3333743432",
        True,
        False,
    )
    assert np.round([min(result["correlations"]), max(result["correlations"])], 2).tolist() == [
        0.80,
        0.93,
    ]


def test_aes_stm32_20_is_not_confident(leaklab, measured):
    import_arrays(leaklab, measured / "aes-stm32-20")
    assert leaklab(CPA).json["confident"] is False


def test_a_profile_of_one_set_gives_the_key_of_another(leaklab, measured, tmp_path):
    import_arrays(leaklab, measured / "aes-stm32-100")
    leaklab(f"profile set --attack aes-first-round --key {b'H4ck3rm4n-l33t42'.hex()} -o p.json")
    (tmp_path / "set").rename(tmp_path / "known")
    import_arrays(leaklab, measured / "aes-stm32-20")
    assert leaklab(CPA, "--profile p.json").json["secret"] == b"0n1y-tw3nty-w0w!".hex()
    print("Measured: a profile from 100 traces gives another set's key from its 20")


def test_the_key_search_needs_fewer_traces(leaklab, measured):
    leaklab("import", measured / "cw-project/Tutorial_B5.cwp", "-o set")
    alone, searched = (leaklab(CPA, "--exclude 25:50", more).json for more in ("--search 0", ""))
    assert (alone["secret"] == KEY, alone["confident"]) == (False, False)
    assert (searched["secret"], searched["checked"]) == (KEY, True)
    print(f"Measured: CPA fails at 25 traces, and a search of {searched['keys_tried']} keys works")


def test_cw_project(leaklab, measured):
    assert (
        leaklab("import", measured / "cw-project/Tutorial_B5.cwp", "-o set --json").json["traces"]
        == 50
    )
    result = leaklab(CPA).json
    assert (result["secret"], result["confident"]) == (KEY, True)
    assert leaklab("spa set --json").json["confident"] is False


def test_cw_project_jitter_needs_aligning(leaklab, measured):
    leaklab("import", measured / "cw-project-jitter/jittertime.cwp", "-o set")
    plain, aligned = leaklab(CPA).json, leaklab(CPA, "--align").json
    assert (plain["confident"], plain["ranks"].count(0)) == (False, 0)
    assert (aligned["secret"], aligned["confident"], aligned["shifts"]) == (KEY, True, [-312, 468])


def test_kmac_has_too_few_traces_to_pass(leaklab, measured):
    folder = measured / "kmac-fixed-vs-random"
    assert "Group 0 is the 36 traces" in leaklab("import", folder, "-o set --group-from key").err
    result = leaklab("tvla set --json --expect pass")
    power = result.json["power"]
    assert (result.status, power["verdict"], power["max_t_sample"]) == (3, "inconclusive", 556)
    assert power["max_t"] == pytest.approx(2.7876, abs=1e-4)


@pytest.mark.parametrize(
    ("file", "shape", "interval", "first", "last"),
    [
        ("tek-tbs1052b/F0000CH1.CSV", (1, 2500), 4e-6, 0.28, 0.36),
        ("tek-mso64/analog_waveform.csv", (1, 50000), 4e-11, -0.148, 0.144),
        ("tek-mso64/analog_waveform.wfm", (1, 50000), 4e-11, -0.148, 0.144),
        ("tek-mso64/analog_waveform.mat", (1, 50000), 4e-11, -0.148, 0.144),
        ("tek-isf/example.isf", (1, 10000), 4e-10, 0.1, -0.1),
        ("rigol-ds1054z/DS1054Z-A.csv", (1, 1200), 5e-10, 3.28, 4.08),
        ("keysight/scope_0.csv", (1, 1999), 1e-6, 0.13996231, 0.16106784),
        ("picoscope/Wellenform.csv", (1, 7817), 1.28e-6, -0.00045778, 0.02487259),
        ("lecroy-sequence/pulse_sequence.trc", (20, 502), 1e-9, 0.00803968, 0.0400384),
        ("trs-float/90x500xfloat.trs", (90, 500), None, 64.36563, 137.24686),
    ],
)
def test_instruments_files(file, shape, interval, first, last, measured, tmp_path):
    traces = store.import_files(measured / file, tmp_path / "set")
    assert (traces.samples.shape, traces.sample_interval) == (shape, interval)
    assert traces.unit == ("V" if interval else None)
    assert [traces.scaled(0)[0], traces.scaled(-1)[-1]] == pytest.approx([first, last], rel=1e-6)


def test_one_waveform_is_the_same_in_three_formats(measured, tmp_path):
    text, *others = (
        store.import_files(measured / f"tek-mso64/analog_waveform.{kind}", tmp_path / kind)
        for kind in ("csv", "wfm", "mat")
    )
    for other in others:
        assert np.allclose(other.scaled(0), text.scaled(0), rtol=0, atol=1e-12)
