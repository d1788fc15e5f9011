"""The commands about variants: list, build and new."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from leaklab import firmware, hardware, tables
from leaklab.cli import options, output
from leaklab.errors import LeaklabError
from leaklab.firmware.builder import DEFAULT_OPTIMISATION
from leaklab.hardware import DEFAULT_BOARD


def list_choices(as_json: options.Json = False) -> None:
    """List the variants, boards, input plans and power models."""
    from leaklab.capture.inputs.plans import PLANS
    from leaklab.ciphers import registry
    from leaklab.simulator.models import load_model, model_names

    variants, boards = registry.variants().values(), hardware.boards().values()
    result: dict[str, list[dict[str, object]]] = {
        "variants": [
            {
                "name": v.name,
                "summary": v.summary,
                "kind": v.kind,
                "regions": v.regions,
                "boards": [b.name for b in boards if v.builds_with(b.toolchain)],
            }
            for v in variants
        ],
        "boards": [
            {
                "name": b.name,
                "summary": b.summary,
                "core": b.core,
                "compilers": b.compilers,
                "max_message_bytes": b.max_message_bytes,
                "model": b.model,
            }
            for b in boards
        ],
        "inputs": [{"name": name, "summary": plan.summary} for name, plan in PLANS.items()],
        "models": [
            {
                "name": m.name,
                "summary": f"{m.summary}; {m.fitted_to}",
                "chip": m.chip,
                "source": m.source,
                "unfitted": m.unfitted,
                "boards": [b.name for b in boards if b.model == m.name],
            }
            for m in map(load_model, model_names())
        ],
    }
    lines = []
    for heading, entries in zip(
        ("Variants", "Boards", "Input plans", "Power models"), result.values(), strict=True
    ):
        rows = [(str(entry["name"]), entry["summary"]) for entry in entries]
        lines += [heading, *tables.named(rows, indent=2), ""]
    output.emit(as_json, result, lines[:-1])


def build(
    variant: options.Variant,
    board: options.Board = DEFAULT_BOARD,
    cc: options.Compiler = None,
    opt: options.Optimisation = DEFAULT_OPTIMISATION,
    as_json: options.Json = False,
) -> None:
    """Build a variant's .elf and .hex, and check a cipher of your own on its known answers."""
    from leaklab.capture import Experiment, known_answers

    image = firmware.build(variant, board, cc=cc, opt=opt)
    checked = known_answers.check(Experiment(variant, board=board, cc=cc, opt=opt))
    result: dict[str, object] = {
        "elf": str(image.elf),
        "hex": str(image.hex),
        "compiler": image.compiler,
        "flags": image.flags,
    }
    if checked:
        result["known_answers"] = checked
    output.emit(as_json, result, tables.named(result.items()))


def new(
    folder: Annotated[
        Path | None, typer.Argument(metavar="NAME", help="The folder to make.")
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option(
            "--from",
            metavar="FOLDER",
            help="Copy a cipher in NIST's lightweight form, with api.h and crypto_aead_encrypt.",
        ),
    ] = None,
    cflags: Annotated[
        list[str] | None,
        typer.Option(metavar="FLAGS", help="With --from, such as '-DSHARES=2'. Repeatable."),
    ] = None,
    board: options.Board = DEFAULT_BOARD,
    as_json: options.Json = False,
) -> None:
    """Start a cipher of your own. Every command that takes a variant takes its folder."""
    from leaklab.ciphers import own, registry
    from leaklab.evaluate import porting
    from leaklab.evaluate.gate.project import split_flags

    if not (folder := folder or (source and porting.usual_name(source))):
        raise LeaklabError("Give the NAME of the folder to make.")
    if folder.name in registry.variants():
        raise LeaklabError(f"The kit has a {folder.name} already. Choose another name.")
    if cflags and not source:
        raise LeaklabError("--cflags needs --from. Otherwise, put flags in cipher.toml.")
    quoted, region = shlex.quote(str(folder)), ""
    result: dict[str, object] = {"folder": str(folder)}
    if source:
        flags = [flag for text in cflags or () for flag in split_flags(text)]
        ported = porting.port(source, folder, board, flags)
        files, count = [str(file) for file in ported.files], ported.known_answers
        checked = f", and gives all {count:,} known answers (simulated)" if count else ""
        lines = [f"Wrote {folder}. It builds for {board}{checked}.", *ported.notes, "Now try:"]
        result |= {"known_answers": count, "notes": ported.notes}
        region = " --region cipher" if "cipher" in ported.regions else ""
    else:
        files = [str(file) for file in own.create(folder)]
        lines = [f"Wrote {', '.join(files)}. Put your cipher in them, then try:"]
    chosen = quoted if board == DEFAULT_BOARD else f"{quoted} --board {board}"
    lines += [
        f"  leaklab check {chosen}",
        f"  leaklab capture {chosen}{region} -o traces/mine -n 4000 --inputs fixed-vs-random-key",
        f"  leaklab tvla traces/mine --firmware {quoted}",
    ]
    output.emit(as_json, result | {"files": files}, lines)
