"""The demo and its report."""

import base64
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from releases import RELEASES, json_keys, recorded

from leaklab import analysis, capture, store
from leaklab.evaluate.demo import experiment, figures, report


@pytest.mark.end_to_end
def test_the_headline_result_as_json(leaklab):
    outcome = leaklab("demo --seed 1 --json")
    assert outcome.status == 0
    for release in RELEASES:
        assert recorded(release, "demo-json-keys.txt") <= set(json_keys(outcome.json, "demo"))
    results = {result["variant"]: result for result in outcome.json["results"]}
    for name, result in results.items():
        leaky = name == "gcm-nct"
        assert (
            result["timing"]["verdict"]
            == result["flow"]["verdict"]
            == ("leak" if leaky else "pass")
        )
        assert result["spa"]["confident"] is leaky
        masked = name == "gcm-masked"
        assert result["power"]["verdict"] == ("pass" if masked else "leak")
        if not leaky:
            assert result["cpa"]["confident"] is result["cpa"]["right"] is not masked
        assert result["bytes_per_second"] * result["cycles_per_byte"] == pytest.approx(7_372_800)
    assert len(results) == 5
    assert results["gcm-nct"]["forgery_accepted"]
    assert results["gcm-ct"]["spa_by_amplitude"]["bits_right"] == 128
    assert not results["gcm-masked"]["spa_by_amplitude"]["confident"]
    assert results["gcm-masked"]["second_order"]["verdict"] == "leak"
    assert (
        3 < results["gcm-masked"]["cycles_per_block"] / results["gcm-ctp"]["cycles_per_block"] < 4
    )
    assert {point["variant"] for point in outcome.json["amplitudes"]} == {
        "gcm-ct",
        "gcm-ctp",
        "gcm-mul",
    }
    assert results["gcm-nct"]["spa"]["bits_right"] == 128
    assert results["gcm-ctp"]["cycles_per_byte"] < results["gcm-ct"]["cycles_per_byte"]
    assert len(store.load("traces/demo/gcm-nct-tvla")) == experiment.TVLA_TRACES

    page = Path(outcome.json["report"]).read_text()
    around, viewer = re.subn(r"(?s)<iframe.*?</iframe>", "", page)
    assert viewer == 1 and "gcm-nct-tvla and gcm-ctp-tvla" in page
    sources = re.findall(r'(?:src|srcset|href)="([^"]*)"', around)
    assert len(sources) == 16
    assert all(
        base64.b64decode(s.removeprefix("data:image/png;base64,"))[:4] == b"\x89PNG"
        for s in sources
    )
    assert around.count(results["gcm-nct"]["spa"]["secret"]) == 2
    assert "Every result here is simulated" in page

    assert experiment.unused_folder() == Path("traces/demo-2")
    again = leaklab("demo -o traces/demo")
    assert (again.status, "--overwrite" in again.err) == (2, True)


def test_the_words_follow_the_results(leaklab, short_demo, monkeypatch):
    runs, run = [], experiment.run
    monkeypatch.setattr(experiment, "run", lambda *a, **k: runs.append(run(*a, **k)) or runs[-1])
    shown = " ".join(leaklab("demo -o first --seed 2").out.split())
    assert "The verdict on the power that gcm-masked draws is inconclusive" in shown
    assert "gcm-ctp ran the same instructions" in shown
    assert "Control flow leak pass pass pass pass" in shown
    assert "Power TVLA leak leak leak inconclusive leak" in shown

    real = runs[0]
    nct, ctp = real.findings["gcm-nct"], real.findings["gcm-ctp"]
    swapped = replace(real, findings=real.findings | {"gcm-nct": ctp, "gcm-ctp": nct})
    reveals, protects, *_ = (text for _, text in swapped.summary().rows)
    assert "found nothing" in reveals
    assert "21 different sequences" in protects
    report.write(swapped)
    assert "<code>nothing</code>" in swapped.report.read_text()
    assert "gcm-nct leak (|t|" in " ".join(str(real.summary()).split())

    (by_weight, _), (histogram, _) = figures.timing(real)
    assert histogram.axes[0].get_title("left").startswith("gcm-nct")
    assert np.corrcoef(by_weight.axes[0].lines[0].get_xydata().T)[0, 1] > 0.99
    cycles = int(ctp.tvla_traces.columns["cycles"][0])
    assert f"gcm-ctp: always {cycles:,}" in by_weight.axes[0].texts[0].get_text()

    rare = replace(real, findings=real.findings | {"gcm-ctp": replace(ctp, tracked_flow="leak")})
    assert "a rare key may differ" in rare.summary().rows[1][1]
    assert rare.to_json()["results"][2]["flow"]["verdict"] == "leak"


def test_long_traces_are_all_tested_though_few_are_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "TVLA_TRACES", 300)
    plan = capture.Experiment("gcm-ctp", region="mac", inputs="fixed-vs-random-key", seed=1)
    (whole, _), (kept, tested) = (
        experiment._Bench(tmp_path / str(keeps), False, None, None, keeps).for_tvla(plan)
        for keeps in (True, False)
    )
    assert len(kept) < len(whole) == len(tested)
    assert (kept.samples[:] == whole.samples[: len(kept)]).all()
    assert analysis.tvla(tested).to_json() == analysis.tvla(whole).to_json()


@pytest.mark.acceptance
@pytest.mark.parametrize("board", ["cwlite-xmega", "cw308-msp430", "cwnano"])
def test_the_boards_with_long_traces(board, leaklab):
    results = leaklab(f"demo --board {board} --seed 1 -o demo --json").json["results"]
    assert sum(file.stat().st_size for file in Path("demo").rglob("*")) < 200e6
    for result in results:
        leaky, masked = (result["variant"] == name for name in ("gcm-nct", "gcm-masked"))
        assert result["timing"]["verdict"] == ("leak" if leaky else "pass")
        assert result["flow"]["verdict"] == result["timing"]["verdict"]
        assert result["power"]["verdict"] == ("pass" if masked else "leak")
        assert sum(result["power"]["traces"]) == experiment.TVLA_TRACES
        if result["variant"] == "chacha20-poly1305":  # which needs more traces for some keys
            assert result["cpa"]["confident"] is result["cpa"]["right"]
        else:
            assert result["forgery_accepted"] if leaky else result["cpa"]["right"] is not masked
        assert not masked or result["second_order"]["verdict"] == "leak"
