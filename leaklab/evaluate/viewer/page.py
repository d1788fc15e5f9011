"""The page, as a file and as a frame in a notebook or a report."""

import base64
import json
from dataclasses import dataclass
from functools import cache
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

from leaklab.display import Result, Summary
from leaklab.errors import LeaklabError
from leaklab.evaluate.viewer.packing import pack
from leaklab.wording import counted, printable

_HERE = Path(__file__).parent
_UNTRUSTED = "The viewer runs only in a trusted notebook. Run this cell again to see it."
_FIRST_HEIGHT = 720


@dataclass(frozen=True, repr=False)
class View(Result):
    """The viewer for one or two sets. A notebook shows it."""

    # What static/main.js reads.
    _content: dict[str, Any]

    @property
    def _title(self) -> str:
        return printable(" and ".join(one["name"] for one in self._content["sets"]))

    def html(self) -> str:
        """Returns the whole page. It needs no other file, and no network."""
        import jinja2

        text = (_HERE / "page.html.j2").read_text(encoding="utf-8")
        template = jinja2.Template(text, autoescape=True, undefined=jinja2.StrictUndefined)
        content = pack(json.dumps(self._content, allow_nan=False).encode())
        return str(template.render(title=self._title, content=content, **_static()))

    def iframe(self) -> str:
        """Returns an element that shows the page inside another, and takes the height it needs."""
        # A browser ignores the text inside. Jupyter removes the frame of a notebook that it does
        # not trust, which leaves that text.
        return (
            f'<iframe title="Trace viewer: {escape(self._title)}" srcdoc="{escape(self.html())}" '
            f'style="display:block;width:100%;height:{_FIRST_HEIGHT}px;border:0">'
            f"{_UNTRUSTED}</iframe>"
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the page to an .html file."""
        check_name(path := Path(path))
        page = self.html()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")

    def summary(self) -> Summary:
        sets = self._content["sets"]
        several = len(sets) > 1
        return Summary(
            brief=f"of {self._title}",
            heading=f"A viewer with {counted(len(sets), 'set')}",
            rows=[(one["name"], one["about"]) for one in sets],
            notes=[f"{one['name']}: " * several + note for one in sets for note in one["notes"]],
        )

    def to_json(self) -> dict[str, Any]:
        sets = [
            {
                "name": one["name"],
                "simulated": one["simulated"],
                "traces": list(one["rows"]),
                "window": list(one["window"]),
                "instructions": one["band"] is not None,
                "leaks": [dict(leak) for leak in one["leaks"]],
            }
            for one in self._content["sets"]
        ]
        simulated = any(one["simulated"] for one in sets)
        return {"simulated": simulated, "sets": sets, "notes": list(self.summary().notes)}

    def _repr_html_(self) -> str:
        return self.iframe()


def check_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise LeaklabError(f"{path} must end in .html.")


@cache
def _static() -> dict[str, Any]:
    from bokeh.util.paths import static_path

    folder = static_path() / "js"
    library = [(folder / f"{name}.min.js").read_bytes() for name in ("bokeh", "bokeh-api")]
    modules = {
        f"viewer/{path.name}": "data:text/javascript;base64,"
        + base64.b64encode(path.read_bytes()).decode()
        for path in sorted(_HERE.glob("static/*.js"))
    }
    style = (_HERE / "static/style.css").read_text(encoding="utf-8")
    return {"library": pack(b"\n".join(library)), "modules": modules, "style": style}
