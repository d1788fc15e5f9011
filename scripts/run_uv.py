"""Runs uv with pip's settings for reaching an index, which uv does not read by itself.

They go in the environment, since a URL can hold a password. A variable that is set already stays.
"""

import ast
import os
import subprocess
import sys
from pathlib import Path

VARIABLES = {
    "index-url": ["UV_INDEX_URL"],
    "extra-index-url": ["UV_EXTRA_INDEX_URL"],
    "find-links": ["UV_FIND_LINKS"],
    "trusted-host": ["UV_INSECURE_HOST"],
    "cert": ["SSL_CERT_FILE"],
    "client-cert": ["SSL_CLIENT_CERT"],
    "proxy": ["HTTP_PROXY", "HTTPS_PROXY"],
    "timeout": ["UV_HTTP_TIMEOUT"],
    "default-timeout": ["UV_HTTP_TIMEOUT"],
}
# How the items of a list are separated.
SEPARATORS = {"extra-index-url": " ", "find-links": ",", "trusted-host": " "}
# As pip does, it trusts the system's certificates and looks for a version in every index.
AS_PIP = {"UV_SYSTEM_CERTS": "1", "UV_INDEX_STRATEGY": "unsafe-best-match"}


def for_uv(listing: str) -> tuple[list[str], dict[str, str]]:
    """Returns uv's arguments and variables, given the output of `pip config list`."""
    listed = dict(line.split("=", 1) for line in listing.splitlines())
    settings = {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")  # a later one wins
        for key, value in listed.items()
        if key.startswith(section) and value != "''"
    }
    variables = dict(AS_PIP)
    for name, value in settings.items():
        if name in SEPARATORS:
            items = value.split()
            if name == "find-links":  # pip skips a folder that is missing, and uv stops
                items = [os.path.expanduser(item) for item in items]  # noqa: PTH111
                items = [item for item in items if "://" in item or Path(item).exists()]
            value = SEPARATORS[name].join(items)
        elif name.endswith("timeout"):
            value = str(round(float(value)))
        variables |= dict.fromkeys(VARIABLES.get(name, []) if value else [], value)
    has_no_index = settings.get("no-index", "").lower() in ("1", "true", "yes", "on")
    return ["--no-index"] * has_no_index, variables


if __name__ == "__main__":
    listing = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    arguments, variables = for_uv(listing)
    uv = str(Path(sys.executable).with_name("uv"))
    os.execve(uv, [uv, *sys.argv[1:], *arguments], variables | dict(os.environ))
