"""A real Jupyter kernel, started as `leaklab lab` starts one, that runs a cell at a time."""

import os
import re
from dataclasses import dataclass

from jupyter_client.manager import start_new_kernel

from leaklab.course.notebooks import STARTUP


@dataclass
class Ran:
    # What it printed and showed, without HTML's tags.
    text: str = ""
    warnings: str = ""
    error_name: str | None = None
    # As the notebook shows it.
    error: str = ""

    @property
    def is_short(self):
        return "Traceback" not in self.error and len(self.error.splitlines()) <= 7


class Kernel:
    def __init__(self, folder):
        environment = os.environ | {"PYTHONSTARTUP": str(STARTUP)}
        self._manager, self._client = start_new_kernel(600, cwd=str(folder), env=environment)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.stop_channels()
        self._manager.shutdown_kernel()

    def run(self, code, interrupt_at=None):
        """Presses the stop button once the cell has printed `interrupt_at`."""
        ran = Ran()

        def take(message):
            nonlocal interrupt_at
            kind, content = message["msg_type"], message["content"]
            if kind == "stream" and content["name"] == "stderr":
                ran.warnings += content["text"]
            elif kind == "stream":
                ran.text += content["text"]
            elif kind in ("execute_result", "display_data"):
                ran.text += re.sub(r"<[^>]*>", " ", content["data"].get("text/html", "")) + "\n"
            elif kind == "error":
                ran.error_name = content["ename"]
                ran.error += re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))
            if interrupt_at and interrupt_at in ran.text:
                interrupt_at = None
                self._manager.interrupt_kernel()

        self._client.execute_interactive(code, output_hook=take, stop_on_error=False)
        return ran

    def must_run(self, code):
        ran = self.run(code)
        assert not ran.error, f"{code}\n{ran.error}"
        return ran.text
