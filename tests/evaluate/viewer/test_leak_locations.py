"""`tvla` and the viewer name the one instruction of a cipher that touches its key."""

import pytest
from viewer_pages import first_set

from leaklab import analysis, capture
from leaklab.evaluate import locate_leaks, view
from leaklab.simulator import FrontEnd

SOURCE = r"""#include "cipher.h"
#include "region.h"
void cipher_seal(const struct message *message)
{
    const volatile uint8_t *key = message->key;
    region_begin(REGION_CIPHER);
    __asm__ volatile(".rept 60\nnop\n.endr");
    (void)key[0];
    __asm__ volatile(".rept 60\nnop\n.endr");
    region_end(REGION_CIPHER);
}
"""
LOAD = "cipher.c", 8
# The end of the region overwrites the key's register, which leaks too.
BEFORE_THE_END = 0, 70


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("located") / "mine").mkdir()
    (folder / "cipher.c").write_text(SOURCE)
    settings = 'regions = ["all", "cipher"]\nkey_bytes = 1\nblock_bytes = 8\n'
    (folder / "cipher.toml").write_text(settings)
    return folder


@pytest.fixture(scope="module")
def experiment(folder):
    return capture.Experiment(
        folder, region="cipher", inputs="fixed-vs-random-key", key=b"\xff", seed=1
    )


@pytest.fixture(scope="module")
def traces(experiment, folder):
    return capture.record(experiment, folder.parent / "set", 100)


def located(traces, firmware=None, **steps):
    result = analysis.tvla(traces, window=BEFORE_THE_END, **steps)
    return locate_leaks(result, traces, firmware=firmware)


def lines(result):
    return [(one.file, one.line) for one in result.locations]


def test_the_load_is_named_and_a_late_leak_is_explained(traces, folder):
    result = located(traces, folder)
    assert set(lines(result)) == {LOAD, ("cipher.c", 9)}
    assert "the instruction before" in str(result.summary())
    assert "the instruction before" in first_set(view(traces, firmware=folder))["leaksCaution"]


@pytest.mark.acceptance
@pytest.mark.parametrize("is_stored", [True, False])
def test_a_scopes_offset(experiment, folder, tmp_path, is_stored):
    scope = capture.scope_named("stand-in-lite", offset=30)
    if is_stored:
        traces = capture.record(experiment, tmp_path / "set", 100, scope=scope)
    else:
        traces = capture.stream(experiment, 100, scope=scope)
    result = located(traces, folder)
    assert LOAD in lines(result)
    assert "jitter" not in str(result.summary())


def test_a_stream_and_its_steps(experiment):
    stream = capture.stream(experiment, 100, front_end=FrontEnd(samples_per_cycle=3))
    assert LOAD in lines(located(stream, per_cycle=True))


@pytest.mark.acceptance
def test_alignment_and_retiming_are_told(experiment, folder, tmp_path):
    traces = capture.record(experiment, tmp_path / "set", 100, front_end=FrontEnd(jitter=4))
    assert "alignment shifted the traces" in str(located(traces, folder, align=True).summary())
    retimed = located(traces, folder, elastic=True)
    assert not retimed.locations
    assert "retimed" in str(retimed.summary())


def test_a_withheld_key_is_not_made_up(experiment, folder, tmp_path):
    result = located(capture.record(experiment, tmp_path / "set", 100, secrets=False), folder)
    assert not result.locations
    assert "withholds" in str(result.summary())


def test_a_set_does_not_choose_the_code_that_is_run(traces, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert "Give it with `firmware`" in str(located(traces).summary())


def test_the_wrong_firmware_is_called_so(folder, tmp_path):
    traces = capture.record(capture.Experiment("aes-sbox", seed=1), tmp_path / "set", 1)
    note = first_set(view(traces, firmware=folder))["notes"][-1]
    assert "mine does not repeat this set of aes-sbox" in note
