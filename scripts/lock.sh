#!/bin/sh
# Writes requirements.txt from pyproject.toml: names and versions only, for Python 3.11 and 3.12.
set -eu
scripts/make-venv.sh .tools/lock
.tools/lock/bin/pip install --quiet uv
.tools/lock/bin/python scripts/run_uv.py pip compile --quiet --upgrade --universal \
    --python-version 3.11 --all-extras --group dev --no-annotate \
    --custom-compile-command "make lock" pyproject.toml -o requirements.txt
