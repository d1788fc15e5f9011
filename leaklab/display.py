"""What every result has: a summary, shown as text or in Jupyter, and its JSON and its plot."""

import base64
import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from leaklab import tables
from leaklab.errors import LeaklabError
from leaklab.wording import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = tuple[str, object]

_MAX_CHARACTERS = 2000
# No colours are set, so that the notebook's theme decides them.
_TABLE = "margin:0.4em 0;width:auto;table-layout:auto"
_TEXT = "text-align:left;vertical-align:top;max-width:60em;overflow-wrap:anywhere"
_NAME = "text-align:left;vertical-align:top;white-space:nowrap"
_NUMBER = "text-align:right"


@dataclass(frozen=True, kw_only=True)
class Summary:
    """All plain text. A row whose value is None is left out."""

    # For the repr. It and the heading both say "simulated" or "measured".
    brief: str = ""
    heading: str
    rows: Sequence[Row] = ()
    # Numbers in columns, under a first row of names.
    table: Sequence[tuple[str, ...]] = ()
    # How many of its first columns hold names, which are aligned to the left.
    name_columns: int = 0
    # Lines whose spacing matters.
    listing: Sequence[str] = ()
    notes: Sequence[str] = ()
    # More rows, which Jupyter keeps folded away under their title.
    folded: tuple[str, Sequence[Row]] | None = None
    picture: "Callable[[], Figure] | None" = None
    # Further parts, each under its own heading. They need no `brief`.
    sections: "Sequence[Summary]" = ()

    def __str__(self) -> str:
        table = tables.lines(self.table, left=self.name_columns)
        rows = [*self.rows, *(self.folded[1] if self.folded else ())]
        parts = [self.heading, *tables.named(rows), *table, *self.listing]
        parts += [f"Note: {note}" for note in self.notes]
        return printable("\n".join([*parts, *(f"\n{section}" for section in self.sections)]))

    def _repr_html_(self) -> str:
        return html(self)


class Result(ABC):
    """The terminal, notebooks and reports show what a result says, and add no words to it.

    A result that has a picture also has a method `plot`. Declare a dataclass with `repr=False`.
    """

    @abstractmethod
    def summary(self) -> Summary:
        """Returns the result in words. `print` it, or let a notebook show it."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Returns the object that the command prints as JSON."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {printable(self.summary().brief)}>"

    def _repr_html_(self) -> str:
        return html(self.summary())


def html(summary: Summary) -> str:
    parts = [f"<div><strong>{_text(summary.heading)}</strong></div>", _named(summary.rows)]
    if summary.table:
        names, *rows = summary.table
        left = summary.name_columns
        numbers = _table((_cells("td", row, left) for row in rows), head=_cells("th", names, left))
        # Beside a plot that says the same, a long table would only push it out of sight.
        is_folded = summary.picture and len(rows) > 10
        parts.append(_fold("The numbers", numbers) if is_folded else numbers)
    if summary.listing:
        lines = "\n".join(map(_text, summary.listing))
        parts.append(f'<pre style="margin:0.4em 0;white-space:pre-wrap">{lines}</pre>')
    parts += [f"<div>Note: {_text(note)}</div>" for note in summary.notes]
    if summary.folded:
        parts.append(_fold(summary.folded[0], _named(summary.folded[1])))
    if summary.picture:
        parts.append(_image(summary.picture, summary.heading))
    parts += map(html, summary.sections)
    # Or MathJax would read whatever lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _text(value: object) -> str:
    text = str(value)
    return escape(printable(text[:_MAX_CHARACTERS])) + "..." * (len(text) > _MAX_CHARACTERS)


def _cells(tag: str, values: Iterable[str], left: int) -> str:
    return "".join(
        f'<{tag} style="{_TEXT if index < left else _NUMBER}">{_text(value)}</{tag}>'
        for index, value in enumerate(values)
    )


def _named(rows: Sequence[Row]) -> str:
    return _table(
        f'<th style="{_NAME}">{_text(name)}</th><td style="{_TEXT}">{_text(value)}</td>'
        for name, value in rows
        if value is not None
    )


def _table(rows: Iterable[str], head: str = "") -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    head = head and f"<thead><tr>{head}</tr></thead>"
    return body and f'<table style="{_TABLE}">{head}<tbody>{body}</tbody></table>'


def _fold(title: str, content: str) -> str:
    return content and f"<details><summary>{_text(title)}</summary>{content}</details>"


def _image(draw: "Callable[[], Figure]", description: str) -> str:
    try:
        figure = draw()
    except LeaklabError as error:
        return f"<div>No plot: {_text(error)}</div>"
    figure.set_size_inches(figure.get_figwidth(), 0.88 * figure.get_figheight())
    png = io.BytesIO()
    figure.savefig(png, format="png", facecolor="white")
    return (
        f'<img alt="Plot: {_text(description)}" width="820" style="max-width:100%;margin-top:0.4em"'
        f' src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
    )
