"""The commands that analyse a trace set: tvla, snr, energy, spa, cpa, profile and success."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from leaklab.analysis.correlation.attacks import CHOICES
from leaklab.cli import options, output, record
from leaklab.cli.preprocess import take_steps, with_steps
from leaklab.errors import LeaklabError, check_choice

if TYPE_CHECKING:
    from leaklab.analysis import Profile, TvlaResult
    from leaklab.display import Result
    from leaklab.store import TraceSet
    from leaklab.store.stream import Stream

EXIT_UNEXPECTED = 1
EXIT_INCONCLUSIVE = 3
_MOVING_STEPS = "align", "elastic", "resample", "per_cycle", "clock_period"

_R = TypeVar("_R", bound="Result")
Attack = Annotated[str, typer.Option(metavar="A", help=f"One of {', '.join(CHOICES)}.")]
KeyBits = Annotated[
    int | None,
    typer.Option(metavar="N", help="An AES key's length: 128, 192 or 256. [default: 128]"),
]
ProfileFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Score by templates from `leaklab profile`.")
]
Order = Annotated[int, typer.Option(metavar="K", help="2 combines two samples, against masking.")]
Shares = Annotated[
    str | None,
    typer.Option(metavar="A:B,C:D", help="At order 2, each share's window. [default: a search]"),
]
Combine = Annotated[
    str | None,
    typer.Option(metavar="HOW", help="At order 2: product or difference. [default: product]"),
]
Bit = Annotated[
    int | None,
    typer.Option(metavar="B", help="Score by the difference of means between this bit's values."),
]


@with_steps
@record.with_capture_options
def tvla(
    context: typer.Context,
    path: str | None = options.argument(
        "SET|VARIANT", "A trace set's folder; or, with -n, a variant or a cipher's folder."
    ),
    order: Annotated[
        int, typer.Option(metavar="K", help="Test power at orders 1 to K, up to 3.")
    ] = 1,
    pairs: Annotated[
        int | None,
        typer.Option(metavar="D", help="At order 2, also every two samples up to D apart."),
    ] = None,
    window: options.Window = None,
    expect: Annotated[
        str | None,
        typer.Option(
            metavar="pass|leak", help="Exit 1 on the other verdict, and 3 if inconclusive."
        ),
    ] = None,
    channels: Annotated[
        str | None,
        typer.Option(
            metavar="LIST", help="Which of timing,power decide. [default: all that the set has]"
        ),
    ] = None,
    effect: Annotated[
        float | None,
        typer.Option(
            metavar="D", help="A pass must be able to find D standard deviations. [default: any]"
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A Dask scheduler. Its workers must see a SET."),
    ] = None,
    firmware: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="A SET's own ELF file or cipher's folder, to name instructions."
        ),
    ] = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    **capture: Any,
) -> int:
    """Test whether timing or power differs between a set's two groups.

    Given a variant and -n, it makes the traces as `capture` would, and stores none. The options
    from -n on are only for that.
    """
    if expect is not None:
        check_choice("verdict to expect", expect, ["pass", "leak"])
    if firmware and not firmware.exists():
        raise LeaklabError(f"There is no firmware at {firmware}.")
    deciding = [name.strip() for name in channels.split(",")] if channels is not None else None
    chosen = {"order": order, "pairs": pairs, "effect": effect, **take_steps(capture)}
    test = partial(_tvla, channels=deciding, scheduler=scheduler, firmware=firmware, **chosen)
    result = _run("Testing", test, _set_or_stream(path, capture, context), window, plot, as_json)
    if expect in (None, result.verdict):
        return 0
    if not as_json:
        print(f"Expected {expect}, but the verdict is {result.verdict}.")
    return EXIT_INCONCLUSIVE if result.verdict == "inconclusive" else EXIT_UNEXPECTED


def _tvla(traces: "TraceSet | Stream", firmware: Path | None, **chosen: Any) -> "TvlaResult":
    from leaklab import analysis

    result = analysis.tvla(traces, **chosen)
    if not result.simulated or result.power.verdict != "leak":
        return result

    from leaklab.evaluate.leak_locations import locate_leaks

    return locate_leaks(result, traces, firmware=firmware)


def _set_or_stream(
    name: str | None, capture: dict[str, Any], context: typer.Context
) -> "Path | Stream":
    """A name that is both a set and a variant is the set."""
    from leaklab.ciphers import registry
    from leaklab.store.format import is_trace_set

    given = [
        parameter.opts[0]
        for parameter in context.command.params
        if parameter.name in capture
        and getattr(context.get_parameter_source(parameter.name), "name", "") == "COMMANDLINE"
    ]
    is_variant = name is not None and registry.is_variant(name)
    if name is not None and (is_trace_set(Path(name)) or not (given or is_variant)):
        if given:
            both = f" To simulate the variant {name}, move that set or run from another folder."
            raise LeaklabError(
                f"{name} is a stored trace set, so {given[0]} does not apply to it. Leave it out."
                + (both if is_variant else "")
            )
        return Path(name)
    if capture["traces"] is None:
        if name is not None and not is_variant:
            raise LeaklabError(f"{name} is neither a trace set nor a variant. See `leaklab list`.")
        raise LeaklabError("Give a trace set, or a variant and how many traces to make: -n N.")

    from leaklab.capture.jobs import Job, Options

    jobs, inputs = capture.pop("jobs"), capture.pop("inputs")
    inputs = record.TVLA_INPUTS if inputs is None else inputs
    job = Job(Options(output="", variant=name, inputs=inputs, **capture))
    return job.stream(jobs)


@with_steps
def snr(
    path: options.SetPath,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Its bytes are the signal. Or FILE.py:FUNCTION. [default: the region's input]",
        ),
    ] = None,
    nicv: Annotated[
        bool, typer.Option("--nicv", help="Give the byte's share of the variance instead.")
    ] = False,
    window: options.Window = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    **steps: Any,
) -> None:
    """Find where each byte of a value leaks, by its signal-to-noise ratio."""
    from leaklab import analysis

    measure = partial(analysis.snr, by=by, nicv=nicv, **take_steps(steps))
    _run("Summing", measure, path, window, plot, as_json)


def energy(
    path: options.SetPath,
    shunt: Annotated[float, typer.Option(metavar="OHMS", help="The shunt's resistance.")],
    supply: Annotated[float, typer.Option(metavar="VOLTS", help="The voltage before the shunt.")],
    gain: Annotated[
        float, typer.Option(metavar="G", help="From the shunt to the trace; negative if inverted.")
    ] = 1.0,
    zero: Annotated[
        float, typer.Option(metavar="VOLTS", help="What the trace reads with no current.")
    ] = 0.0,
    window: options.Window = None,
    as_json: options.Json = False,
) -> None:
    """Integrate the voltage across a shunt into the energy that the target drew."""
    from leaklab import analysis, store

    traces, samples = store.load(path), options.parse_span(window)
    result = analysis.energy(
        traces, shunt=shunt, supply=supply, gain=gain, zero=zero, window=samples
    )
    output.show(as_json, result)


@with_steps
def spa(
    path: options.SetPath,
    trace: Annotated[int, typer.Option(metavar="I", help="The index of the trace to read.")] = 0,
    amplitude: Annotated[
        bool,
        typer.Option("--amplitude", help="Read masks or skipped instructions, with no profiling."),
    ] = False,
    templates: Annotated[
        Path | None,
        typer.Option(
            metavar="SET", help="Learn what each sample shows from traces with known random keys."
        ),
    ] = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    **steps: Any,
) -> None:
    """Read GHASH's key H from one trace: from its branches, or from its amplitudes."""
    from leaklab import analysis, store

    options.check_picture(plot)
    traces = store.load(path)
    known = None if templates is None else store.load(templates)
    output.show(
        as_json,
        analysis.spa(traces, trace, amplitude=amplitude, templates=known, **take_steps(steps)),
        plot,
    )


@with_steps
def cpa(
    path: options.SetPath,
    attack: Attack,
    key_bits: KeyBits = None,
    search: Annotated[
        int | None,
        typer.Option(
            metavar="BITS",
            help="Try 2^BITS keys against the ciphertexts. [default: up to 25, if it may succeed]",
        ),
    ] = None,
    profile: ProfileFile = None,
    order: Order = 1,
    shares: Shares = None,
    combine: Combine = None,
    bit: Bit = None,
    window: options.Window = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    **steps: Any,
) -> None:
    """Recover a key by correlation power analysis, of first or second order, or by templates."""
    from leaklab import analysis

    chosen = {"key_bits": key_bits, "search": search, "curves": bool(plot), **take_steps(steps)}
    chosen |= {"profile": profile, "bit": bit, **_pairing(order, shares, combine)}
    _run("Correlating", partial(analysis.cpa, attack=attack, **chosen), path, window, plot, as_json)


@with_steps
def profile(
    path: options.SetPath,
    attack: Attack,
    file: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="The profile to write, as JSON.")
    ],
    key: Annotated[
        str | None, typer.Option(metavar="HEX", help="The one key. [default: the set's column]")
    ] = None,
    key_bits: KeyBits = None,
    points: Annotated[
        int, typer.Option(metavar="N", help="The most points of interest for a word.")
    ] = 64,
    lda: Annotated[
        int | None, typer.Option(metavar="D", help="Reduce them to D dimensions. Needs SCALib.")
    ] = None,
    order: Order = 1,
    shares: Shares = None,
    combine: Combine = None,
    window: options.Window = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
    plot: options.Plot = None,
    as_json: options.Json = False,
    **steps: Any,
) -> None:
    """Learn templates from a set with known keys, for `cpa --profile`."""
    from leaklab import analysis
    from leaklab.analysis.profiled.templates import check_free

    check_free(file, overwrite)
    chosen: dict[str, Any] = {"key": options.parse_key(key), "key_bits": key_bits, "lda": lda}
    chosen |= {"points": points, **_pairing(order, shares, combine), **take_steps(steps)}

    def learn_and_save(traces: "TraceSet", **more: Any) -> "Profile":
        learned = analysis.profile(traces, attack, **chosen, **more)
        learned.save(file, overwrite=overwrite)
        return learned

    _run("Learning", learn_and_save, path, window, plot, as_json)


def _pairing(order: int, shares: str | None, combine: str | None) -> dict[str, Any]:
    windows = None
    if shares is not None:
        windows = [options.parse_span(part, "--shares") for part in shares.split(",")]
    return {"order": order, "shares": windows, "combine": combine}


@with_steps
def success(
    path: options.SetPath,
    attack: Attack,
    key_bits: KeyBits = None,
    key: Annotated[
        str | None, typer.Option(metavar="HEX", help="The true key. [default: the set's own]")
    ] = None,
    counts: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Trace counts. [default: more until it always works]"),
    ] = None,
    runs: Annotated[
        int, typer.Option(metavar="R", help="Attacks at each count, on separate traces.")
    ] = 10,
    search: Annotated[
        int, typer.Option(metavar="BITS", help="Each run may try 2^BITS keys on the ciphertexts.")
    ] = 0,
    profile: ProfileFile = None,
    order: Order = 1,
    shares: Shares = None,
    combine: Combine = None,
    bit: Bit = None,
    window: options.Window = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    **steps: Any,
) -> None:
    """Measure an attack's success rate and guessing entropy against the trace count."""
    from leaklab import analysis

    true_key, sizes = options.parse_key(key), _parse_counts(counts)
    measure = partial(
        analysis.success,
        attack=attack,
        key_bits=key_bits,
        key=true_key,
        counts=sizes,
        runs=runs,
        search=search,
        profile=profile,
        bit=bit,
        **_pairing(order, shares, combine),
        **take_steps(steps),
    )
    _run("Attacking", measure, path, window, plot, as_json)


def _parse_counts(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(count) for count in text.split(",")]
    except ValueError:
        raise LeaklabError(f"--counts takes numbers, such as 50,100,200, not {text!r}.") from None


def _run(
    doing: str,
    analyse: Callable[..., _R],
    source: "Path | Stream",
    window: str | None,
    plot: Path | None,
    as_json: bool,
) -> _R:
    """Analyses a window of a set, with a progress bar, and shows the result."""
    from leaklab import store

    options.check_picture(plot)
    traces = store.load(source) if isinstance(source, Path) else source
    with output.progress(doing, len(traces)) as progress:
        result = analyse(traces, window=options.parse_span(window), progress=progress)
    steps = getattr(analyse, "keywords", {})
    is_as_recorded = window and not any(steps.get(name) for name in _MOVING_STEPS)
    output.show(as_json, result, plot, traces if is_as_recorded else None, steps.get("firmware"))
    return result
