"""What is installed from a wheel or a git URL works away from the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from helpers import BOARD, ROOT, variants_of

from leaklab import firmware
from leaklab.firmware import sources

pytestmark = pytest.mark.end_to_end


def run(*command, path=os.environ["PATH"], status=0, **options):
    # Sharing cargo's folder spares a second build of the crates that the engine depends on.
    environment = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "simulator/target")}
    environment |= {"PATH": path, "PYTHONPATH": "", "LEAKLAB_IMAGES": "cwlite-arm"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, so that a file missing from either shows."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def install(folder, *requirement):
    venv.create(folder / "venv")
    python = folder / "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", *requirement)
    return python


def without_compilers(python, folder, line, status=0):
    command = python.with_name("leaklab"), *line.split(), "--json"
    return json.loads(run(*command, cwd=folder, path=str(python.parent), status=status))


SHORT_DEMO = """
from functools import partial
from leaklab.cli.main import main
from leaklab.evaluate.demo import experiment, single_trace

experiment.FLOW_KEYS, experiment.TVLA_TRACES, experiment.CPA_TRACES = 20, 100, 20
single_trace.measure = partial(single_trace.measure, variants=["gcm-ctp"], noises=[1])
main()
"""


def check_demo(python, folder, *program):
    package = run(python, "-c", "import leaklab; print(leaklab.__file__)", cwd=folder)
    assert Path(package.strip()).is_relative_to(folder)
    line = "demo", "--seed", "1", "--json"
    outcome = json.loads(run(*program, *line, cwd=folder, path=str(python.parent)))
    assert [r["variant"] for r in outcome["results"] if r["spa"]["confident"]] == ["gcm-nct"]
    assert (folder / outcome["report"]).is_file()


def test_the_wheel_has_all_that_a_build_reads_and_the_default_images(wheel):
    names = {name.removeprefix("leaklab/") for name in zipfile.ZipFile(wheel).namelist()}
    assert names >= {f"data/{name}" for name in sources.read(ROOT)}
    assert names >= {
        f"data/{path.relative_to(ROOT)}" for path in ROOT.glob("notebooks/sources/*.py")
    }
    built = {name for name in names if name.startswith("tests") or name.endswith(sources.OUTPUTS)}
    assert built == {
        f"firmware/images/cwlite-arm/{variant}{suffix}"
        for variant in variants_of(BOARD)
        for suffix in sources.OUTPUTS
    }
    assert any(name.endswith("data/etc/ipython/startup/leaklab_startup.py") for name in names)
    assert "-abi3-" in wheel.name
    assert [name for name in names if name.endswith(".so")] == ["simulator/_engine.abi3.so"]


@pytest.fixture
def python(wheel, tmp_path):
    python = install(tmp_path, "--no-deps", wheel)
    # The pinned dependencies. A folder named in a .pth file is searched, but its hooks are not run.
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "pinned.pth").write_text(sysconfig.get_path("purelib"))
    return python


def test_the_wheel_runs_the_demo_and_a_new_cipher_on_a_husky(python, tmp_path):
    check_demo(python, tmp_path, python, "-c", SHORT_DEMO)

    def leaklab(line):
        return json.loads(run(python.with_name("leaklab"), *line.split(), "--json", cwd=tmp_path))

    leaklab("new mine")
    bench = "--scope stand-in-husky --board cwhusky-sam4s"
    plan = "--region cipher --inputs fixed-vs-random-key --seed 1"
    origin = leaklab(f"capture mine {bench} {plan} -n 2000 -o set")["origin"]
    assert (origin["scope_settings"]["model"], origin["verified"]) == ("husky", True)
    verdicts = leaklab("tvla set --expect leak")
    assert (verdicts["timing"]["verdict"], verdicts["power"]["verdict"]) == ("pass", "leak")
    assert leaklab("view set --no-tvla --firmware mine")["sets"][0]["instructions"]
    assert 'viewer/main.js": ' in (tmp_path / "set.html").read_text(encoding="utf-8")


def test_the_wheels_images_serve_only_for_what_they_were_built_from(python, tmp_path):
    def refusal(line):
        return without_compilers(python, tmp_path, line, status=2)["error"]

    shipped = without_compilers(python, tmp_path, "build gcm-ctp")
    assert Path(shipped["hex"]).read_bytes() == firmware.build("gcm-ctp").hex.read_bytes()
    assert "make is not installed" in refusal("build gcm-ctp --opt O0")
    assert "make is not installed" in refusal("build gcm-ctp --board cwnano")
    Path(shipped["hex"]).parents[3].joinpath("data/firmware/crypto/gcm.c").write_text(
        "/* edited */"
    )
    assert "make is not installed" in refusal("build gcm-ctp")


@pytest.mark.acceptance
def test_a_git_url_runs_the_demo_and_the_analyses_on_numpy_2(tmp_path):
    python = install(tmp_path, f"git+{ROOT.as_uri()}", "numpy>=2", "pytest", "hypothesis")
    check_demo(python, tmp_path, python.with_name("leaklab"))
    modules = ["welch", "tvla", "cpa", "spa", "store", "import", "capture", "cli", "measured"]
    print(
        run(
            python,
            "-m",
            "pytest",
            *(path for name in modules for path in ROOT.glob(f"tests/*/test_{name}.py")),
            cwd=tmp_path,
        )[-60:]
    )
