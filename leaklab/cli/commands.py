"""The table of commands."""

from typing import Annotated

import typer

from leaklab.cli import (
    analyse,
    bench,
    boards,
    calibrate,
    collect,
    demonstrate,
    files,
    forge,
    gate,
    inspect_sets,
    preprocess,
    record,
    teach,
)

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A side-channel evaluation lab kit. Start with `leaklab demo`."""
    if version:
        from importlib import metadata

        print(f"leaklab {metadata.version('leaklab')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


app.command("demo")(demonstrate.demo)
app.command("list")(collect.list_choices)
app.command("new")(collect.new)
app.command("build")(collect.build)
app.command("flash")(boards.flash)
app.command("doctor")(boards.doctor)
app.command("check")(gate.check)
app.command("bench")(bench.bench)
app.command("capture")(record.capture)
app.command("calibrate")(calibrate.calibrate)
app.command("import")(files.import_files)
app.command("export")(files.export)
app.command("info")(inspect_sets.info)
app.command("plot")(inspect_sets.plot)
app.command("view")(inspect_sets.view)
app.command("preprocess")(preprocess.preprocess)
app.command("tvla")(analyse.tvla)
app.command("spa")(analyse.spa)
app.command("cpa")(analyse.cpa)
app.command("profile")(analyse.profile)
app.command("success")(analyse.success)
app.command("snr")(analyse.snr)
app.command("forge")(forge.forge)
app.command("energy")(analyse.energy)
app.command("lab")(teach.lab)
app.command("challenge")(teach.challenge)
app.command("mark")(teach.mark)
