"""Writes the labs as notebooks, and opens them."""

import os
import secrets
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from leaklab.course import sources
from leaklab.display import Result, Summary
from leaklab.errors import LeaklabError
from leaklab.wording import counted

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
STARTUP = Path(__file__).with_name("leaklab_startup.py")
# Docker makes the first, and Podman the second.
_CONTAINER_FILES = (Path("/.dockerenv"), Path("/run/.containerenv"))
_LOOPBACK, _EVERY_ADDRESS = ("127.0.0.1", "localhost", "::1"), "0.0.0.0"
_PORT = 8888


@dataclass(frozen=True, repr=False)
class Notebooks(Result):
    folder: Path
    written: list[Path]
    kept: list[Path]  # those that were already there

    def summary(self) -> Summary:
        lines = [f"Wrote {counted(len(self.written), 'notebook')} in {self.folder}."]
        if self.kept:
            lines.append(
                f"Kept {counted(len(self.kept), 'notebook')} in {self.folder}. "
                "For a fresh copy of one, rename it and run this again."
            )
        first, *rest = lines if self.written else lines[1:]
        return Summary(brief=first, heading=first, listing=rest)

    def to_json(self) -> dict[str, Any]:
        files = {"written": list(map(str, self.written)), "kept": list(map(str, self.kept))}
        return {"folder": str(self.folder), **files}


def require(package: str) -> None:
    if find_spec(package) is None:
        raise LeaklabError(f'The labs need {package}: pip install "leaklab[jupyter]"')


def notebook(source: Path, *, solved: bool) -> Any:
    require("jupytext")
    import jupytext

    version = sources.solution if solved else sources.for_students
    made = jupytext.reads(version(source.read_text(encoding="utf-8")), fmt="py:percent")
    # Without Jupytext's own entries, which would tie the notebook to a script.
    made.metadata = {"kernelspec": _KERNEL}
    for number, cell in enumerate(made.cells):  # Jupytext's ids are random
        cell.id = f"cell-{number}"
    return made


def write(folder: Path, *, solved: bool) -> Notebooks:
    """Writes those that `folder` does not have yet."""
    require("jupytext")
    import jupytext

    for path in (folder, *folder.parents):
        if path.exists() and not path.is_dir():
            raise LeaklabError(f"{path} is not a folder. Choose another one for the notebooks.")
    folder.mkdir(parents=True, exist_ok=True)
    written, kept = [], []
    for source in sources.paths().values():
        path = folder / f"{source.stem}{'-solution' * solved}.ipynb"
        text = jupytext.writes(notebook(source, solved=solved), fmt="ipynb") + "\n"
        try:
            file = path.open("x", encoding="utf-8")
        except FileExistsError:
            kept.append(path)
            continue
        try:
            with file:
                file.write(text)
        except BaseException:  # or the next run would keep the partial file as a student's work
            path.unlink()
            raise
        written.append(path)
    return Notebooks(folder, written, kept)


def open_jupyter(
    folder: Path, ip: str | None, port: int | None, say: Callable[[str], None]
) -> None:
    """Returns when JupyterLab stops. It runs under this Python, so its kernel has this leaklab."""
    arguments = ["--allow-root"] if getattr(os, "geteuid", lambda: None)() == 0 else []
    if any(file.exists() for file in _CONTAINER_FILES):
        # A published port does not reach the container's own loopback.
        ip, arguments = ip or _EVERY_ADDRESS, [*arguments, "--no-browser"]
    if ip and ip not in _LOOPBACK:
        # Given here, so that no configuration file can switch it off.
        token, port = os.environ.get("JUPYTER_TOKEN") or secrets.token_hex(24), port or _PORT
        arguments.append(f"--IdentityProvider.token={token}")
        host = _LOOPBACK[0] if ip == _EVERY_ADDRESS else ip
        say(
            f"JupyterLab listens on {ip}, port {port}, and asks for a token. From outside a "
            f"container, publish that port. Open http://{host}:{port}/lab?token={token}"
        )
    arguments += [f"--ip={ip}"] if ip else []
    arguments += [f"--port={port}", "--ServerApp.port_retries=0"] if port else []
    # For `!leaklab` in a cell, and for an install whose startup file IPython does not find.
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    environment = {"PYTHONSTARTUP": str(STARTUP), **os.environ, "PATH": path}
    command = [sys.executable, "-m", "jupyterlab", *arguments]
    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        while server.poll() is None:
            with suppress(KeyboardInterrupt):  # Jupyter gets it too, and asks before it stops
                server.wait()
    if server.returncode:
        raise LeaklabError(f"JupyterLab failed, as it says above. The notebooks are in {folder}.")
