"""Makes a user's cipher one of the kit's variants, in the private copy that is built."""

import codecs
import json
import os
import re
import shlex
import shutil
from pathlib import Path

from leaklab.ciphers import own
from leaklab.ciphers.variant import Variant
from leaklab.firmware.make_text import as_arguments

_ROOT = "firmware/own"
_RANDOM_DECLARATION = re.compile(rb"\b(?:void|int)\s+randombytes\s*\([^,()]*,([^,()]*)\)")


def add(cipher: Variant, folder: Path, files: dict[str, bytes]) -> tuple[list[str], str]:
    """Adds the cipher to `files`. Returns the settings for make, and the user's flags as text."""
    described = own.describe(folder)
    places = {"cipher": folder}
    places |= {f"folder{n}": folder / name for n, name in enumerate(described.include_folders)}
    copies = {
        f"{_ROOT}/{place}/{file.relative_to(origin).as_posix()}": _named(file)
        for place, origin in places.items()
        for file in own.source_files(origin)
    }
    files |= copies
    text = b"\n".join(copies.values())

    given = [*(f"-D{macro}" for macro in described.defines), *described.flags]
    flags = [*(f"-Iown/{place}" for place in places), *given]
    sources = [f"cipher/{file.name}" for file in own.compiled_files(folder)] + ["runtime.c"]
    defines = ["OWN_CIPHER", f"RANDOM_LENGTH={_random_length(text)}"]
    if described.interface == "nist":
        defines.append("NIST_FORM")
        sources += ["entry.c", "nist.c"]
    elif own.calls_with_state(text):
        sources.append("entry.c")
        flags += [f"-Dcipher_{name}=variant_{name}" for name in ("seal", "open")]
    files[f"{_ROOT}/flags.args"] = as_arguments(flags)
    files["firmware/variants.toml"] += f"""
[algorithm.{own.ALGORITHM}]
key_bytes = {cipher.key_bytes}
min_nonce_bytes = {cipher.nonce_bytes}
max_nonce_bytes = {cipher.nonce_bytes}
min_tag_bytes = {cipher.tag_bytes}
tag_bytes = {cipher.tag_bytes}
block_bytes = {cipher.block_bytes}

[variant.{cipher.name}]
algorithm = "{own.ALGORITHM}"
sources = []
mask_seed_bytes = {cipher.mask_seed_bytes}
defines = {json.dumps(defines)}
""".encode()
    return [f"OWN_SOURCES={' '.join(sources)}"], shlex.join(given)


def remove_earlier(tree: Path, out: Path) -> None:
    """Leaves in a copy that was built into `out` only what is the same for every cipher."""
    built = (path for path in out.glob("*") if path.name not in ("objects", "flags"))
    for path in [*built, tree / _ROOT, tree / "firmware/variants.toml"]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _named(file: Path) -> bytes:
    """Errors and debug information then name the user's file, not the copy."""
    line = f"#line 1 {json.dumps(str(file), ensure_ascii=False)}\n"
    return os.fsencode(line) + file.read_bytes().removeprefix(codecs.BOM_UTF8)


def _random_length(text: bytes) -> str:
    """Libraries differ in the type of randombytes's length, and each type is passed its own way."""
    declared = _RANDOM_DECLARATION.search(text)
    if not declared or re.search(rb"long\s+long|64", declared[1]):
        return "uint64_t"
    return "uint32_t" if re.search(rb"long|32", declared[1]) else "size_t"
