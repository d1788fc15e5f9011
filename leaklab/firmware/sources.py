"""All that a build reads. Building a wheel runs this too, so it imports nothing of the kit."""

import hashlib
from pathlib import Path

# What is built for each variant on a board. The last is the cipher alone, for `bench` to size.
OUTPUTS = (".elf", ".hex", ".o")
# In a wheel, a folder for each board: its variants' OUTPUTS, and a MANIFEST of three lines, which
# are the compiler's version, its flags and the digest of the sources.
SHIPPED = Path(__file__).with_name("images")
MANIFEST = "built-from.txt"

_INPUTS = (
    "firmware/Makefile",
    "firmware/*.awk",
    "firmware/toolchains/*",
    "firmware/app/*",
    "firmware/boards/**/*",
    "firmware/crypto/**/*",
    "firmware/own/**/*",
    "firmware/subject/**/*",
    "firmware/variants.toml",
    "hardware/*.toml",
    "hardware/boards/*.toml",
)


def read(root: Path) -> dict[str, bytes]:
    """Returns each file by its path in `root`, which holds the folders firmware and hardware."""
    paths = (path for pattern in _INPUTS for path in root.glob(pattern) if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def digest(files: dict[str, bytes], *settings: str) -> str:
    names = sorted(files)
    listing = repr((settings, [(name, len(files[name])) for name in names])).encode()
    return hashlib.sha256(b"".join([listing, *map(files.__getitem__, names)])).hexdigest()[:16]
