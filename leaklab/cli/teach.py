"""The commands for a course: lab, challenge and mark."""

from pathlib import Path
from typing import Annotated

import typer

from leaklab.cli import options, output
from leaklab.cli.options import argument, flag, option
from leaklab.errors import check_range
from leaklab.wording import counted


def lab(
    folder: Path = argument("DIR", "The folder for them.", default=Path("labs")),
    solutions: bool = flag("--solutions", "Write the solutions, with the questions' answers."),
    no_open: bool = flag("--no-open", "Do not start JupyterLab. --json implies this."),
    ip: str | None = option(
        "ADDRESS", "Where JupyterLab listens. [default: localhost, or 0.0.0.0 in a container]"
    ),
    port: int | None = option("N", "Its port. [default: 8888]"),
    as_json: options.Json = False,
) -> None:
    """Write the course's notebooks, keeping any that exist, and open them in JupyterLab."""
    from leaklab.course import notebooks

    if port is not None:
        check_range("The port", port, 1, 65_535)
    opens = not (no_open or as_json)
    if opens:
        notebooks.require("jupyterlab")
    output.show(as_json, notebooks.write(folder, solved=solutions))
    if opens:
        notebooks.open_jupyter(folder, ip, port, output.warn)


def challenge(
    roster_path: Annotated[
        Path,
        typer.Argument(metavar="ROSTER", help="One name or id a line, or a table as CSV or .xlsx."),
    ],
    folder: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="The class's folder.")
    ],
    tasks: str | None = option(
        "LIST", "Some of spa,tvla,aes,ghash,jitter. [default: the class's own, or all]"
    ),
    name_column: str | None = option(
        "C[,C]", "The column of names, or two to join, by heading or by number from 1."
    ),
    heading_row: int | None = option("N", "The line of the headings, or 0 for none."),
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    sheet: options.Sheet = None,
    as_json: options.Json = False,
) -> None:
    """Make a hand-out of simulated traces for each student, with different keys."""
    from leaklab.course import answer_key, challenges, roster
    from leaklab.store.text.sheet import Dialect

    listed = roster.read(
        roster_path,
        Dialect(encoding, options.parse_delimiter(delimiter), sheet=sheet),
        name_column=name_column,
        heading_row=heading_row,
        enrolled=[student.name for student in answer_key.load(folder)],
    )
    output.warn(*listed.notes)
    if not as_json:  # before the slow part, so that a wrong reading can be stopped
        count = counted(len(listed.names), "name")
        lines = [f"Read {count} from {roster_path} ({listed.read_as}):"]
        output.emit(False, {}, [*lines, *(f"  {name}" for name in listed.names), ""])
    with output.progress("Making hand-outs", len(listed.names)) as progress:
        made = challenges.make(folder, listed.names, options.parse_names(tasks), progress)
    output.warn(*made.notes)
    output.show(as_json, made)


def mark(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The class's folder.")],
    returned: Annotated[
        Path, typer.Argument(metavar="RETURNED", help="A folder of what the students handed in.")
    ],
    csv: Path | None = option("FILE", "Also write the marks as CSV."),
    overwrite: bool = flag("--overwrite", "Replace that file."),
    as_json: options.Json = False,
) -> None:
    """Mark the answers that a class handed in."""
    from leaklab.course import marking

    marks = marking.mark(folder, returned)
    if csv:
        marking.write_csv(marks, csv, overwrite=overwrite)
    output.show(as_json, marks)
