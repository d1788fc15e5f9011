"""Brings in a cipher in the form of NIST's lightweight competition, with no edit to its code."""

import json
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from leaklab import hardware
from leaklab.capture import Experiment, known_answers
from leaklab.ciphers import own
from leaklab.errors import LeaklabError
from leaklab.firmware import builder, subject
from leaklab.option_names import option
from leaklab.simulator.binary import Binary

_SIZES = {"key_bytes": "KEY", "nonce_bytes": "NPUB", "tag_bytes": "A"}
_KNOWN_ANSWERS = "LWC_AEAD_KAT_{}.txt"
_MASK_SEED_BYTES = 16
_MAIN = re.compile(rb"(?m)^\s*(int\s+|void\s+)?main\s*\([^;{]*\)\s*\{")


@dataclass(frozen=True)
class Ported:
    files: list[Path]
    # How many known answers it gave correctly.
    known_answers: int
    regions: tuple[str, ...]
    notes: list[str]


def usual_name(source: Path) -> Path:
    """As in crypto_aead/ascon128v12/ref, where the last part alone says little."""
    parts = source.resolve().parts
    name = "-".join(parts[-2:]) if "crypto_aead" in parts[-3:-2] else f"{parts[-1]}-lab"
    return Path(re.sub(r"[^A-Za-z0-9_-]", "_", name).lstrip("-")[: own.MAX_NAME])


def port(source: Path, folder: Path, board: str, cflags: Sequence[str]) -> Ported:
    """Copies `source` to `folder`, describes it, builds it and checks its known answers."""
    _check_form(source)
    own.check_is_free(folder)
    defines, includes, flags = _sorted_flags(cflags)
    originals = own.source_files(source)
    programs = [file for file in own.compiled_files(source) if _MAIN.search(file.read_bytes())]
    originals = [file for file in originals if file not in programs]
    notes = [f"{file.name} has a main function, so it was left out." for file in programs]
    text = b"\n".join(file.read_bytes() for file in originals)

    has_trigger = b"trigger_high" in text
    # ChipWhisperer's own build defines it, and code for both worlds has its trigger only then.
    if has_trigger and b"SS_VER" in text and not any(d.startswith("SS_VER") for d in defines):
        defines.append("SS_VER")
    sizes = _sizes(source, hardware.board(board), cflags)
    answers = _known_answers(source, sizes)
    if not answers:
        notes.append(
            f"There is no {_KNOWN_ANSWERS.format('*')} in {source} or the folder above, so nothing "
            f"shows that the cipher is correct. Name one as known_answers in {own.DESCRIPTION}."
        )
    regions = ("all", "cipher", "open") if has_trigger else ("all", "open")
    description = {
        "summary": f"{'/'.join(source.resolve().parts[-2:])}, in NIST's lightweight form",
        "interface": "nist",
        **sizes,
        "mask_seed_bytes": _MASK_SEED_BYTES if own.calls_with_state(text) & own.RANDOM_CALLS else 0,
        "regions": regions,
        "defines": defines,
        "flags": flags,
        "include_folders": includes,
        **({"known_answers": answers.name} if answers else {}),
    }

    copies = {folder / file.relative_to(source): file for file in originals}
    copies |= {folder / file.name: file for file in filter(None, [answers])}
    for copy, original in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, copy)
    lines = (f"{key} = {json.dumps(v, ensure_ascii=False)}\n" for key, v in description.items())
    (folder / own.DESCRIPTION).write_text("".join(lines), encoding="utf-8", errors="replace")
    try:
        builder.build(folder, board)
        checked = known_answers.check(Experiment(folder, board=board))
    except LeaklabError as error:
        raise LeaklabError(
            f"{error}\n{folder} is kept. Correct its {own.DESCRIPTION}, then run `leaklab build` "
            "on it."
        ) from None
    return Ported([*copies, folder / own.DESCRIPTION], checked, regions, notes)


def _check_form(source: Path) -> None:
    if not source.is_dir():
        raise LeaklabError(f"{source} is not a folder.")
    if (source / "api.h").is_file():
        return
    inside = (file.parent for depth in range(1, 5) for file in source.glob("*/" * depth + "api.h"))
    examples = ", ".join(map(str, sorted(inside)[:3]))
    advice = f" Give one implementation, such as {examples}." if examples else ""
    raise LeaklabError(f"{source} has no api.h, which a cipher in NIST's form has.{advice}")


def _sorted_flags(cflags: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """Returns the macros, the folders of headers, and the other flags."""
    defines, includes, flags = [], [], []
    remaining = iter(cflags)
    for flag in remaining:
        if flag.startswith("-D"):
            defines.append(flag[2:] or next(remaining, ""))
        elif flag.startswith("-I"):
            includes.append(str(Path(flag[2:] or next(remaining, "")).resolve()))
        else:
            flags.append(flag)
    return defines, includes, flags


def _sizes(source: Path, board: hardware.Board, cflags: Sequence[str]) -> dict[str, int]:
    """The compiler works them out, since api.h may hold expressions and conditions."""
    arrays = "".join(
        f"char {key}[CRYPTO_{macro}BYTES + 1] = {{1}};\n" for key, macro in _SIZES.items()
    )
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (probe := scratch / "sizes.c").write_text(
            f'#include "api.h"\nvoid start(void) {{}}\n{arrays}'
        )
        roots, flags = ["start", *_SIZES], [f"-I{source.resolve()}", *cflags]
        try:
            elf = subject.link(
                [probe], roots, board, scratch, cc=None, opt="O0", flags=flags, folder=Path()
            )
        except LeaklabError as error:
            raise LeaklabError(
                f"{source / 'api.h'} must define CRYPTO_KEYBYTES, CRYPTO_NPUBBYTES and "
                f"CRYPTO_ABYTES. Give any macros that it needs with {option('cflags')}. {error}"
            ) from None
        binary = Binary(elf, board, "api.h")
        return {key: len(found.span) - 1 for key in _SIZES if (found := binary.find(key))}


def _known_answers(source: Path, sizes: dict[str, int]) -> Path | None:
    exact = f"{8 * sizes['key_bytes']}_{8 * sizes['nonce_bytes']}"
    found = (
        file
        for sized in (exact, "*")
        for place in (source, source.resolve().parent)
        for file in sorted(place.glob(_KNOWN_ANSWERS.format(sized)))
    )
    return next(found, None)
