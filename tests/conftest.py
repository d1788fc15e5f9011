import gc
import importlib.util
import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest
from helpers import SHARED
from hypothesis import settings

from leaklab.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

MEASURED = SHARED / "measured"
# Looking for cycles among all that the tests import took a twentieth of their time.
gc.set_threshold(20_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def private_firmware_cache(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:  # the workers share their builds
        folder = folder.parent
    with pytest.MonkeyPatch.context() as patch:
        kept = os.environ.get("LEAKLAB_TEST_CACHE")  # saves the builds, for tests run often
        patch.setenv("LEAKLAB_CACHE", kept or str(folder / "cache with spaces"))
        yield


@pytest.fixture(scope="session", autouse=True)
def no_real_usb():
    """A test that opens a ChipWhisperer finds a stand-in or nothing."""

    def refuse():
        raise OSError("The tests do not look at this computer's USB.")

    with pytest.MonkeyPatch.context() as patch:
        if importlib.util.find_spec("usb1"):
            patch.setattr("usb1.USBContext", refuse)
        yield


@pytest.fixture
def measured():
    if not MEASURED.is_dir():
        pytest.skip("the measured trace sets are not beside this checkout")
    return MEASURED


@pytest.fixture
def short_demo(monkeypatch):
    """With too few traces for any pass."""
    from leaklab.evaluate.demo import experiment, single_trace

    monkeypatch.setattr(experiment, "FLOW_KEYS", 20)
    monkeypatch.setattr(experiment, "TVLA_TRACES", 100)
    monkeypatch.setattr(experiment, "CPA_TRACES", 20)
    few = {"variants": ["gcm-ctp"], "noises": [1], "known_keys": 500}
    monkeypatch.setattr(single_trace, "measure", partial(single_trace.measure, **few))


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def leaklab(capsys, tmp_path, monkeypatch):
    """Runs a command in a scratch folder. Strings are split at spaces; paths and lists are not."""
    monkeypatch.chdir(tmp_path)

    def run(*parts):
        parts = [[str(part)] if isinstance(part, Path) else part for part in parts]
        words = [w for part in parts for w in (part.split() if isinstance(part, str) else part)]
        status = main.run(words)
        return Outcome(status, *capsys.readouterr())

    return run
