"""The `leaklab` program: how it starts, and how any failure or signal is reported.

The commands are imported only once Ctrl-C is handled, because importing them takes a moment.
"""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import Any

from leaklab.errors import LeaklabError
from leaklab.option_names import on_command_line

EXIT_ERROR = 2
_EXIT_BY_SIGNAL = 128
EXIT_INTERRUPTED = _EXIT_BY_SIGNAL + signal.SIGINT

_received: list[int] = []  # the signals that asked the program to stop


def __getattr__(name: str) -> Any:
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from leaklab.cli.commands import app

    return app


def run(arguments: list[str]) -> int:
    from leaklab.cli import commands, output

    if arguments[:1] == ["--json"]:  # it belongs to each command, but reads naturally here too
        arguments = [*arguments[1:2], "--json", *arguments[2:]]
    try:
        with on_command_line():
            status = commands.app(arguments, prog_name="leaklab", standalone_mode=False)
        if status == EXIT_INTERRUPTED:  # how Typer answers Ctrl-C, without a word
            raise output.InterruptedRunError("Interrupted.")
        print(end="", flush=True)  # a result that cannot be written is an error, whatever it says
    except BrokenPipeError:
        return EXIT_ERROR
    except SystemExit as stop:  # Typer and Rich answer a closed pipe with 1, a leak's status
        if isinstance(stop.__context__, BrokenPipeError):
            return EXIT_ERROR
        raise
    except Exception as error:
        if _received and not isinstance(error, output.InterruptedRunError):
            # An extension module that is stopped while it loads raises an error of its own.
            return _report(output.InterruptedRunError("Interrupted."), arguments)
        return _report(error, arguments)
    return status if isinstance(status, int) else 0


def _report(error: Exception, arguments: list[str]) -> int:
    import json
    import traceback

    from leaklab.cli import output

    message = " ".join([_explain(error), *getattr(error, "__notes__", [])])
    with suppress(OSError):  # either stream may be the cause
        if "--json" in arguments:
            print(json.dumps({"schema": output.SCHEMA, "error": message}), flush=True)
    with suppress(OSError):
        if os.environ.get("LEAKLAB_TRACEBACK"):
            traceback.print_exc()
        output.fail(message)
    return EXIT_INTERRUPTED if isinstance(error, output.InterruptedRunError) else EXIT_ERROR


def _explain(error: Exception) -> str:
    if isinstance(error, LeaklabError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer jobs, or shorter traces."
    if hasattr(error, "format_message"):  # a usage error, whose class Typer does not export
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "leaklab"
        message = error.format_message()
        return f"{message}{'' if message.endswith(('.', '?')) else '.'} See `{command} --help`."
    return (
        f"An internal error stopped the command ({type(error).__name__}: {error}). Please report "
        "it, with the output of the same command under LEAKLAB_TRACEBACK=1."
    )


def _interrupt(number: int, _frame: object) -> None:
    """Every request to stop unwinds as Ctrl-C does, so that drafts are removed."""
    _received.append(number)
    if number != signal.SIGINT:  # a second one ends the program at once
        signal.signal(number, signal.SIG_DFL)
    raise KeyboardInterrupt


def main() -> None:
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    # A signal that is ignored, as under nohup, stays ignored.
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    handled = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    try:
        for number in handled:
            signal.signal(number, _interrupt)
        if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has a small character set
            sys.stdout.reconfigure(errors="backslashreplace")
        status = run(sys.argv[1:])
    except BaseException:
        if not _received:
            raise
        status = EXIT_INTERRUPTED
        with suppress(OSError):
            print("leaklab: Interrupted.", file=sys.stderr)
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and change the status to 120
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()  # or Python, as it exits, searches all that Numba loaded for 0.4 s
    sys.exit(_EXIT_BY_SIGNAL + _received[0] if _received and status == EXIT_INTERRUPTED else status)
