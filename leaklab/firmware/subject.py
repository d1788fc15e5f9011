"""Compiles and links a user's files for `check`, with the firmware Makefile."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from leaklab.errors import LeaklabError, check_choice
from leaklab.firmware import builder
from leaklab.firmware.make_text import as_arguments
from leaklab.hardware import Board

SOURCES = (".c", ".cc", ".cpp", ".s", ".S")
OBJECTS = (".o", ".obj", ".a")


def needs_compiling(files: Iterable[str | Path]) -> bool:
    return any(Path(file).suffix in SOURCES for file in files)


def compiler_family(cc: str | None, board: Board) -> str:
    """`cc` is gcc, clang, or the name or path of a compiler that takes the flags of one of them."""
    if cc is None:
        return board.compilers[0]
    family = "clang" if "clang" in Path(cc).name else "gcc"
    if cc != family and shutil.which(cc) is None:
        raise LeaklabError(
            f"There is no compiler {cc!r}. Give gcc, clang, or the path of your own."
        )
    check_choice(f"compiler for the {board.core}", family, board.compilers)
    return family


def link(
    files: Sequence[Path],
    roots: Sequence[str],
    board: Board,
    scratch: Path,
    *,
    cc: str | None,
    opt: str,
    flags: Sequence[str],
    folder: Path,
    architectures: Iterable[str] = (),
) -> Path:
    """Compiles in `folder`, and returns an ELF in `scratch` with `roots` and what they use.

    `architectures` are those of the files that are already compiled.
    """
    family = compiler_family(cc, board)
    check_choice("optimisation level", opt, builder.OPTIMISATIONS)
    chip_flags, flags = _chip_flags(board, flags, architectures)
    objects, sources = [], []
    for number, file in enumerate(file.absolute() for file in files):
        if file.suffix in SOURCES:
            (scratch / f"{number}.args").write_bytes(as_arguments([*flags, file]))
            sources.append(str(number))
        objects.append(scratch / f"{number}.o" if file.suffix in SOURCES else file)
    # Libraries are searched once, so they go last, and twice in case they need each other.
    objects += 2 * [file for file in objects if file.suffix == ".a"]
    kept = [argument for name in roots for argument in ("-u", name)]
    (scratch / "link.args").write_bytes(as_arguments([*kept, "-e", roots[0], *objects]))

    settings = [
        *board.make_settings,
        f"CC={family}",
        f"OPT={opt}",
        "VARIANT=",  # which spares make the rules of them all
        f"SUBJECTS={' '.join(sources)}",
    ]
    if chip_flags:
        settings.append(f"board.cpu_flags={' '.join(chip_flags)}")
    paths = {"LEAKLAB_OUT": str(scratch.absolute()), "LEAKLAB_HERE": str(folder.absolute())}
    paths["LEAKLAB_KEPT"] = str(builder.cache_folder() / "libc")
    if cc not in (None, family):
        settings.append('COMPILER="$$LEAKLAB_COMPILER"')
        paths["LEAKLAB_COMPILER"] = str(Path(shutil.which(cc or family) or "").absolute())
    try:
        builder.make([*settings, "subject", f"-j{os.cpu_count() or 1}"], environment=paths)
    except builder.BuildError as error:
        output = error.output.replace(f"{scratch.absolute()}/", "")
        names = {f"{number}.o": file.name for number, file in enumerate(files)}
        output = re.sub(r"(?<![\w./-])\d+\.o\b", lambda m: names.get(m[0], m[0]), output)
        raise LeaklabError(f"The code did not build for the {board.core}:\n{output}") from None
    return scratch / "subject.elf"


def compiled(files: Sequence[Path], scratch: Path) -> dict[Path, Path]:
    """Returns the object of each source that `link` has compiled, even if it then failed."""
    paths = {file: scratch / f"{number}.o" for number, file in enumerate(files)}
    return {file: path for file, path in paths.items() if path.exists()}


def _chip_flags(
    board: Board, flags: Sequence[str], architectures: Iterable[str]
) -> tuple[Sequence[str], Sequence[str]]:
    """Returns what replaces the core's flags, if anything does, and the user's other flags.

    avr-gcc takes only one -mmcu, and links only objects that were built for such a chip.
    """
    given = [flag for flag in flags if re.fullmatch(r"-mmcu=\w+", flag, re.ASCII)]
    if given and board.toolchain == "avr":
        return given[-1:], [flag for flag in flags if flag not in given]
    relatives = filter(None, map(board.cpu.relatives.get, sorted(architectures)))
    return next((relative.cpu_flags for relative in relatives), ()), flags


def built_with(elf: Path, flags: Sequence[str]) -> tuple[str, str]:
    """Returns the compiler's version and all its flags, after `link` was given `flags`."""
    version, own = elf.with_name("built-with").read_text(errors="replace").splitlines()
    return version, shlex.join([*own.split(), *flags, "-fno-lto"])
