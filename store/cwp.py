"""Finds the arrays of a ChipWhisperer project, without the vendor's loader, which unpickles."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from leaklab.errors import LeaklabError
from leaklab.store.format import SAMPLES
from leaklab.store.npy import NpyFile, PickledArrayError, open_npy

_COLUMN_FILES = {"plaintext": "textin", "ciphertext": "textout", "key": "keylist"}
_MAX_SETTINGS_BYTES = 4 << 20


@dataclass
class Segment:
    """Consecutive traces: the samples, and any columns."""

    arrays: dict[str, NpyFile]
    sample_interval: float | None = None
    notes: list[str] = field(default_factory=list)


def read_project(path: Path) -> list[Segment]:
    listing = _section(path, "Trace Management")
    numbers = [name.removeprefix("tracefile") for name in listing if name.startswith("tracefile")]
    enabled = [n for n in numbers if str(listing.get(f"enabled{n}", "true")).lower() != "false"]
    segments = [read_segment(_beside(path, listing[f"tracefile{n}"])) for n in enabled]
    if not segments:
        raise LeaklabError(f"{path} lists no enabled traces. Was the project saved after capture?")
    return segments


def read_segment(path: Path) -> Segment:
    settings = _section(path, "Trace Config")
    try:
        count, prefix = int(settings["numTraces"]), settings["prefix"]
        rate = float(settings.get("scopeSampleRate", 0))
    except (KeyError, TypeError, ValueError) as error:
        raise LeaklabError(f"{path} has a missing or unreadable setting: {error}.") from error
    if count < 1:
        raise LeaklabError(f"{path} says that it has {count} traces.")

    def rows(name: str) -> NpyFile:
        array = open_npy(_beside(path, f"{prefix}{name}.npy"))
        if len(array.shape) != 2 or array.rows < count:
            raise LeaklabError(f"{array.path} has fewer than the {count} rows that {path} claims.")
        return replace(array, rows=count)

    segment = Segment({SAMPLES: rows("traces")}, 1 / rate if rate > 0 else None)
    for column, name in _COLUMN_FILES.items():
        try:
            if (path.parent / f"{prefix}{name}.npy").exists():
                segment.arrays[column] = rows(name)
        except PickledArrayError:
            segment.notes.append(
                f"{prefix}{name}.npy is a pickle and was left unopened, so there is no {column}."
            )
    return segment


def _section(path: Path, name: str) -> Any:
    from configobj import ConfigObj, ConfigObjError

    if path.stat().st_size > _MAX_SETTINGS_BYTES:
        raise LeaklabError(f"{path} is over 4 MB, so it is not a ChipWhisperer settings file.")
    content = path.read_bytes()
    try:
        text = content.decode(
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        )
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    try:
        section = ConfigObj(text.splitlines(), interpolation=False).get(name)
    except ConfigObjError as error:
        raise LeaklabError(f"{path} is not a ChipWhisperer settings file: {error}") from error
    if not isinstance(section, dict):
        raise LeaklabError(f"{path} is not a ChipWhisperer settings file: it has no [{name}].")
    return section


def _beside(settings: Path, name: object) -> Path:
    """A file that a project names, perhaps with Windows separators. It must be in the project."""
    relative = Path(str(name).replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts:
        raise LeaklabError(f"{settings} names {name!r}, which is outside its own folder.")
    path = settings.parent / relative
    if not path.is_file():
        raise LeaklabError(f"{settings} needs {path}, which is missing. Copy the _data folder too.")
    return path
