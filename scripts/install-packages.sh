#!/bin/sh
# Installs requirements.txt into the virtual environment $1.
set -eu
"$1/bin/pip" install --quiet --no-compile --constraint requirements.txt uv
"$1/bin/python" scripts/run_uv.py pip install --quiet --python "$1/bin/python" --no-deps \
    --requirement requirements.txt
# Python compiles a module when it is first used, and keeps the result unless it is told not to.
if [ -n "${PYTHONDONTWRITEBYTECODE:-}" ]; then
    # Some packages ship files that do not compile, which nothing imports.
    "$1/bin/python" -W ignore -m compileall -qq -x '/(tests|third_party)/' "$1/lib" leaklab || true
fi
