"""A user's own cipher: a folder of C, with its sizes and perhaps a reference in Python."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from leaklab import toml_files
from leaklab.ciphers.variant import Variant
from leaklab.errors import LeaklabError, check_choice

DESCRIPTION = "cipher.toml"
REFERENCE = "reference.py"
ALGORITHM = "own"
MAX_NAME = 40
# Both go into a Makefile and a C string.
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]*")
_FILE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
_COMPILED = (".c", ".S", ".s")
_INCLUDED = (".h", ".i", ".inc", ".inl", ".def", ".macros")
_MAX_SOURCE_BYTES = 16 * 2**20
_MAX_FOLDERS = 2000
# The kit's C library has these only if the cipher has a mask seed.
RANDOM_CALLS = frozenset({"rand", "srand", "randombytes"})
_CALLS_WITH_STATE = re.compile(rf"\b({'|'.join(RANDOM_CALLS)}|malloc|calloc|realloc)\s*\(")


class Description(Struct):
    """The keys of cipher.toml."""

    key_bytes: Annotated[int, Meta(ge=1, le=256)]
    nonce_bytes: Annotated[int, Meta(ge=0, le=128)] = 0
    tag_bytes: Annotated[int, Meta(ge=0, le=64)] = 0
    block_bytes: Annotated[int, Meta(ge=0, le=256)] = 0
    mask_seed_bytes: Annotated[int, Meta(ge=0, le=1024)] = 0
    regions: tuple[str, ...] = ()
    summary: Any = ""
    interface: Literal["kit", "nist"] = "kit"
    defines: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    include_folders: tuple[str, ...] = ()
    known_answers: str = ""


def create(folder: Path) -> list[Path]:
    """Writes a small working cipher, and returns its files."""
    check_is_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / name for name in ("cipher.c", DESCRIPTION, REFERENCE)]
    for file in files:
        file.write_bytes((Path(__file__).with_name("template") / file.name).read_bytes())
    return files


def check_is_free(folder: Path) -> None:
    _check_name(folder)
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise LeaklabError(f"{folder} exists. Choose another name.")


def describe(folder: Path) -> Description:
    values = toml_files.read(folder / DESCRIPTION)
    with toml_files.errors_in(folder / DESCRIPTION):
        given = toml_files.convert(values, Description)
        if given.tag_bytes and given.block_bytes:
            raise LeaklabError("A cipher has a tag or a block size, not both.")
        if given.interface == "nist" and not given.tag_bytes:
            raise LeaklabError("A cipher in NIST's form needs tag_bytes.")
        possible = ("all", "cipher", "mac", "open") if given.tag_bytes else ("all", "cipher")
        for region in given.regions:
            check_choice("region", region, possible)
        for macro in given.defines:
            if not re.fullmatch(r"[A-Za-z_]\w*([=(].*)?", macro):
                raise LeaklabError(f"Each of defines is NAME or NAME=VALUE, not {macro!r:.80}.")
        for flag in given.flags:
            if flag.startswith("-I"):
                raise LeaklabError(f"Give the folder of {flag!r:.80} in include_folders.")
        for name in given.include_folders:
            if not (folder / name).is_dir():
                raise LeaklabError(f"include_folders names {folder / name}, which is no folder.")
        if given.known_answers and not (folder / given.known_answers).is_file():
            raise LeaklabError(f"known_answers names {given.known_answers}, which is no file.")
    return given


def load(folder: Path) -> Variant:
    given = describe(folder)
    reference = folder / REFERENCE
    return Variant(
        name=_check_name(folder),
        summary=str(given.summary),
        algorithm=ALGORITHM,
        kind="aead" if given.tag_bytes else "block" if given.block_bytes else "stream",
        regions=tuple(dict.fromkeys(["all", *given.regions, *["open"] * bool(given.tag_bytes)])),
        key_bytes=given.key_bytes,
        nonce_bytes=given.nonce_bytes,
        max_nonce_bytes=given.nonce_bytes,
        tag_bytes=given.tag_bytes,
        block_bytes=given.block_bytes,
        mask_seed_bytes=given.mask_seed_bytes,
        folder=folder.resolve(),
        reference_source=reference.read_bytes() if reference.exists() else None,
    )


def compiled_files(folder: Path) -> list[Path]:
    found = sorted(p for p in folder.iterdir() if p.suffix in _COMPILED and p.name[0] != ".")
    # A .s beside a source of its name is a compiler's listing.
    stems = [path.stem for path in found]
    found = [path for path in found if path.suffix != ".s" or stems.count(path.stem) == 1]
    if misnamed := [path for path in found if not _FILE_NAME.fullmatch(path.name)]:
        raise LeaklabError(
            f"Rename {misnamed[0]}: a source's name may have letters, digits, _, - and dots."
        )
    if not found:
        raise LeaklabError(f"{folder} needs .c or .S files.")
    return found


def source_files(folder: Path) -> list[Path]:
    """Returns all that a compiler may read in a folder, and in the folders within it."""
    found = []
    for count, (place, inner, names) in enumerate(os.walk(folder, followlinks=True)):
        if count == _MAX_FOLDERS:
            raise LeaklabError(f"{folder} has over {_MAX_FOLDERS:,} folders within it.")
        # A trace set has thousands of folders, and no source.
        inner[:] = [name for name in inner if name[0] != "." and "zarr.json" not in names]
        paths = (Path(place, name) for name in names if name[0] != ".")
        found += [p for p in paths if p.suffix in (*_COMPILED, *_INCLUDED) and p.is_file()]
    if sum(path.stat().st_size for path in found) > _MAX_SOURCE_BYTES:
        raise LeaklabError(f"The sources in {folder} are over {_MAX_SOURCE_BYTES >> 20} MB.")
    return sorted(found)


def calls_with_state(sources: bytes) -> set[str]:
    """Returns the functions that they name whose state must start afresh for each message."""
    return set(_CALLS_WITH_STATE.findall(sources.decode("latin-1")))


def _check_name(folder: Path) -> str:
    name = folder.resolve().name
    if not _NAME.fullmatch(name) or len(name) > MAX_NAME:
        raise LeaklabError(
            f"{name!r} cannot name a cipher. Use up to {MAX_NAME} letters, digits, _ and -."
        )
    return name
