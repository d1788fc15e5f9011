"""Runs the firmware Makefile, into a per-user cache keyed by sources, compiler and flags."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from leaklab import data_files, hardware
from leaklab.ciphers import own, registry
from leaklab.errors import LeaklabError, check_choice
from leaklab.firmware import make_text, own_build, sources

OPTIMISATIONS = ("O0", "O1", "O2", "O3", "Os", "Oz", "Ofast")
DEFAULT_OPTIMISATION = "O2"
# Images are built from a private copy of the sources in this folder.
SOURCE_ROOT = data_files.root()

# Anything else, such as an outer make's MAKEFLAGS, could change an image without changing its key.
_ENVIRONMENT = ("PATH", "HOME", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT", "LD_LIBRARY_PATH")

# Beside the images: what the compiler and the linker said while they were built.
WARNINGS = "warnings.txt"

# The files, then the compiler's version and its flags.
_Built = tuple[list[Path], str, str]
# What make described for some sources and settings, and the state of each tool at that time.
_described: dict[tuple[str, ...], tuple[str, str, dict[str, object]]] = {}


class BuildError(LeaklabError):
    def __init__(self, output: str) -> None:
        self.output = make_text.causes(output)
        advice = ""
        if own.RANDOM_CALLS & set(make_text.undefined(output)):
            advice = " For the kit's random bytes, put mask_seed_bytes = 16 in cipher.toml."
        super().__init__(f"The firmware did not build: {self.output}{advice}")


class MissingToolError(LeaklabError):
    """make or a compiler is not installed."""


@dataclass(frozen=True)
class Image:
    """A built variant. `sha256` is that of the .hex, so it covers exactly what would be flashed."""

    elf: Path
    hex: Path
    compiler: str
    flags: str
    sha256: str


def build(
    variant: str | os.PathLike[str],
    board: str = hardware.DEFAULT_BOARD,
    *,
    cc: str | None = None,
    opt: str = DEFAULT_OPTIMISATION,
) -> Image:
    """Compiles a variant, or a cipher's folder, unless the cache already holds that build.

    `cc` is gcc or clang, and by default the board's usual compiler. Where that is missing, a wheel
    has the default build of each variant ready.
    """
    cc = check_build(variant, board, cc, opt)
    try:
        built = _cached(variant, board, cc, opt, sources.OUTPUTS)
    except MissingToolError:
        is_default = (cc, opt) == (hardware.board(board).compilers[0], DEFAULT_OPTIMISATION)
        if not (is_default and (shipped := _shipped(registry.variant(variant), board))):
            raise
        built = shipped
    (elf, hex_file, _), compiler, flags = built
    return Image(elf, hex_file, compiler, flags, hashlib.sha256(hex_file.read_bytes()).hexdigest())


def build_for_host(variant: str | os.PathLike[str], opt: str = DEFAULT_OPTIMISATION) -> Path:
    """Builds the portable C as a program that uses the protocol on standard input and output."""
    (program,), _, _ = _cached(variant, "host", "gcc", opt, (".elf",))
    return program


def build_to_check(
    variant: str, board: hardware.Board, cc: str | None, opt: str
) -> tuple[Path, str, str]:
    """Returns an ELF, and its compiler's version and flags.

    It is the board's image, or for a core that no board has, the cipher alone.
    """
    if board.name in hardware.boards():
        image = build(variant, board.name, cc=cc, opt=opt)
        return image.elf, image.compiler, image.flags
    cc = check_build(variant, board, cc, opt)
    (elf,), compiler, flags = _cached(variant, board.name, cc, opt, (".elf",), board.make_settings)
    return elf, compiler, flags


def _cached(
    variant: str | os.PathLike[str],
    board: str,
    cc: str,
    opt: str,
    suffixes: tuple[str, ...],
    target: Sequence[str] = (),
) -> _Built:
    cipher = registry.variant(variant)
    settings = [*(target or [f"BOARD={board}"]), f"CC={cc}", f"OPT={opt}"]
    name, files = cipher.name, sources.read(SOURCE_ROOT)
    compiler, flags = _describe(settings, files)

    def folder_of() -> Path:
        key = sources.digest(files, compiler, flags)
        return cache_folder() / "firmware" / f"{board}-{cc}-{opt}-{key}"

    folder = folder_of()
    idle = folder / "tree"
    if cipher.folder:
        own_settings, own_flags = own_build.add(cipher, cipher.folder, files)
        settings, flags = settings + own_settings, f"{flags} {own_flags}".strip()
        idle, folder = folder / "own-tree", folder_of()
    outputs = [folder / f"{name}{suffix}" for suffix in suffixes]
    if not all(output.exists() for output in outputs):
        import filelock

        for needed in (idle.parent, folder):
            needed.mkdir(parents=True, exist_ok=True)
        # Waiting for the objects that another build is compiling is quicker than compiling them.
        with filelock.FileLock(f"{idle}.lock"):
            if not all(output.exists() for output in outputs):
                _compile(files, [*settings, f"VARIANT={name}"], outputs, idle, bool(cipher.folder))
    return outputs, compiler, flags


def _describe(settings: list[str], files: dict[str, bytes]) -> tuple[str, str]:
    """Returns the compiler's version and its flags. It asks make only if they may have changed."""
    key = (sources.digest(files), *settings, *(os.environ.get(name, "") for name in _ENVIRONMENT))
    known = _described.get(key)
    if not known or any(_state_of(tool) != state for tool, state in known[2].items()):
        try:
            compiler, flags, tools = make([*settings, "VARIANT=", "describe", "tools"]).splitlines()
        except BuildError as error:
            if "is not installed" not in error.output:
                raise
            raise MissingToolError(error.output) from None
        states = {tool: _state_of(tool) for tool in ["make", *tools.split()]}
        known = _described[key] = compiler, flags, states
    return known[:2]


def _state_of(tool: str) -> object:
    if (path := shutil.which(tool)) is None:
        return None
    status = Path(path).stat()
    return path, status.st_ino, status.st_size, status.st_mtime_ns


def _shipped(cipher: registry.Variant, board: str) -> _Built | None:
    """Returns None if there is no image, or the sources have been edited since it was built."""
    folder = sources.SHIPPED / board
    if cipher.folder or not folder.is_dir():
        return None
    compiler, flags, digest = (folder / sources.MANIFEST).read_text(encoding="utf-8").splitlines()
    outputs = [folder / f"{cipher.name}{suffix}" for suffix in sources.OUTPUTS]
    return (
        (outputs, compiler, flags) if digest == sources.digest(sources.read(SOURCE_ROOT)) else None
    )


def check_build(
    variant: str | os.PathLike[str], board: str | hardware.Board, cc: str | None, opt: str
) -> str:
    """Raises an error if this build is not possible. Returns the compiler's name."""
    cipher = registry.variant(variant)
    target = hardware.board(board) if isinstance(board, str) else board
    if not cipher.builds_with(target.toolchain):
        suited = [b.name for b in hardware.boards().values() if cipher.builds_with(b.toolchain)]
        raise LeaklabError(f"{target.name} has no {variant}. It is for {', '.join(suited)}.")
    cc = target.compilers[0] if cc is None else cc
    check_choice(f"{target.name} compiler", cc, target.compilers)
    check_choice("optimisation level", opt, OPTIMISATIONS)
    return cc


def cache_folder() -> Path:
    default = platformdirs.user_cache_dir("leaklab", appauthor=False)
    return Path(os.environ.get("LEAKLAB_CACHE") or default).absolute()


def _compile(
    files: dict[str, bytes], settings: list[str], outputs: list[Path], idle: Path, is_own: bool
) -> None:
    """Builds in a private copy: make then sees only relative paths, and builds cannot collide.

    After a successful build, the copy is kept at `idle` for the next variant, which shares most
    objects.
    """
    folder = outputs[0].parent
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        tree = Path(scratch, "tree")
        with suppress(OSError):  # there is none yet
            idle.rename(tree)
        if is_own:
            own_build.remove_earlier(tree, tree / "firmware/out")
        for name, content in files.items():
            if not (path := tree / name).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        goals = [f"out/{output.name}" for output in outputs]
        arguments = [*settings, "BUILD=out", f"-j{os.cpu_count() or 1}", *goals]
        if warnings := _run_make(arguments, tree / "firmware").stderr:
            with (folder / WARNINGS).open("a", encoding="utf-8") as file:
                file.write(warnings)
        for output, goal in zip(outputs, goals, strict=True):
            (tree / "firmware" / goal).replace(output)
        with suppress(OSError):
            tree.rename(idle)


def make(
    arguments: list[str], folder: Path | None = None, environment: dict[str, str] | None = None
) -> str:
    """Runs the firmware Makefile, by default where it is installed."""
    return _run_make(arguments, folder, environment).stdout


def _run_make(
    arguments: list[str], folder: Path | None, environment: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    if shutil.which("make") is None:
        raise MissingToolError(
            "make is not installed. On Debian or Ubuntu: sudo apt-get install make"
        )
    result = subprocess.run(
        ["make", "--silent", *arguments],
        cwd=folder or data_files.root() / "firmware",
        env={name: os.environ[name] for name in _ENVIRONMENT if name in os.environ}
        | (environment or {}),
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode != 0:
        raise BuildError(result.stderr)
    return result
