#!/bin/sh
# Makes a virtual environment in the folder $1, on Python 3.11 or 3.12: ChipWhisperer needs
# NumPy 1.26, which has no wheels for later ones.
set -eu
. "$(dirname "$0")/system.sh"
folder=$1

suitable() {
    "$1" -c 'import sys; sys.exit(not (3, 11, 1) <= sys.version_info < (3, 13))' 2>/dev/null
}

find_python() {
    for name in python3 python3.12 python3.11; do
        if suitable "$name"; then
            echo "$name"
            return
        fi
    done
}

create() {
    # Debian splits the part of venv that installs pip into a package of its own.
    "$1" -c 'import ensurepip' 2>/dev/null ||
        apt_install "Python's venv module" "$("$1" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')"
    "$1" -m venv --clear "$2"
}

if suitable "$folder/bin/python" && [ -x "$folder/bin/pip" ]; then
    exit
fi
has python3 || apt_install "Python 3.11 or 3.12" python3 python3-venv
python=$(find_python)
if [ -z "$python" ]; then
    echo "Installing Python 3.12 into .tools with uv, since this system has neither 3.11 nor 3.12"
    create python3 .tools/uv
    .tools/uv/bin/pip install --quiet uv
    export UV_PYTHON_INSTALL_DIR="$PWD/.tools/python"
    .tools/uv/bin/uv python install --no-bin 3.12 ||
        fail "Please install Python 3.11 or 3.12, then run make again."
    python=$(.tools/uv/bin/uv python find --no-project --managed-python 3.12)
fi
echo "Making a virtual environment in $folder with $("$python" --version)"
create "$python" "$folder"
