"""uv, which installs the packages, is given the user's settings for pip."""

import os
import runpy
import subprocess
import sys

from helpers import ROOT

for_uv = runpy.run_path(str(ROOT / "scripts/run_uv.py"))["for_uv"]


def test_pips_file_and_variables_reach_uv(tmp_path):
    file = tmp_path / "pip.conf"
    file.write_text(f"""\
[global]
index-url = https://global.invalid/simple
timeout = 2.0
find-links =
    {tmp_path}
    {tmp_path / "missing"}
    https://links.invalid/?a=b
[install]
index-url = https://install.invalid/simple
extra-index-url = https://overridden.invalid
[download]
index-url = https://download.invalid/simple
""")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    environment["PIP_CONFIG_FILE"] = str(file)
    environment["PIP_EXTRA_INDEX_URL"] = "https://a.invalid https://b.invalid"
    command = [sys.executable, "-m", "pip", "config", "list"]
    _, variables = for_uv(subprocess.check_output(command, env=environment, text=True))
    assert variables["UV_INDEX_URL"] == "https://install.invalid/simple"
    assert variables["UV_EXTRA_INDEX_URL"] == "https://a.invalid https://b.invalid"
    assert variables["UV_FIND_LINKS"] == f"{tmp_path},https://links.invalid/?a=b"
    assert variables["UV_HTTP_TIMEOUT"] == "2"


def test_no_index_is_an_argument():
    assert for_uv(":env:.no-index='1'")[0] == ["--no-index"]
    assert for_uv("global.no-index='false'")[0] == for_uv("")[0] == []
