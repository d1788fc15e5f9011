"""Traces from real boards, read where they lie, give their known answers."""

import numpy as np
import pytest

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
    keys = np.load(next(folder.glob("*keylist.npy")))
    np.save("group.npy", (keys != keys[0]).any(axis=1))
    leaklab("import", next(folder.glob("*.cfg")), "-o set --column group=group.npy")
    result = leaklab("tvla set --json --expect pass")
    power = result.json["power"]
    assert (result.status, power["verdict"], power["max_t_sample"]) == (3, "inconclusive", 556)
    assert power["max_t"] == pytest.approx(2.7876, abs=1e-4)
