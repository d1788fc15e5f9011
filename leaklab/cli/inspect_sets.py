"""The commands that show a trace set: info, plot and view."""

from collections.abc import Iterator
from pathlib import Path

from leaklab.cli import options, output
from leaklab.cli.options import flag, option


def info(
    path: options.SetPath,
    verify: bool = flag("--verify", "Read every chunk, and name a damaged one."),
    as_json: options.Json = False,
) -> None:
    """Show what a trace set holds and how it was made."""
    from leaklab import store
    from leaklab.store import reader

    traces = store.load(path)
    if verify:
        with output.progress("Verifying", len(traces)) as progress:
            reader.verify(traces, progress)
    output.show(as_json, traces)


def plot(
    path: options.SetPath,
    file: Path | None = option("FILE", ".png, .svg or .pdf. [default: SET.png]", "-o", "--output"),
    which: str = option("I|A:B", "One trace, or traces A up to B.", "--traces", default="0"),
    window: options.Window = None,
    timing: bool = flag("--timing", "Draw a histogram of cycle counts instead."),
    as_json: options.Json = False,
) -> None:
    """Draw some of a set's traces."""
    from leaklab import store
    from leaklab.analysis import plots

    options.check_picture(file)
    traces = store.load(path)
    if timing:
        figure = plots.timing_histogram(traces)
    else:
        span = f"{which}:{int(which) + 1}" if which.isdecimal() else which
        first, last = options.parse_span(span, "--traces") or (None, None)
        indices = range(first or 0, len(traces) if last is None else last)
        figure = plots.waveforms(traces, indices, window=options.parse_span(window))
        figure = output.with_instructions(figure, traces, indices[0])
    file = file or _beside(path, ".png")
    options.save_picture(figure, file)
    output.emit(as_json, {"simulated": traces.simulated, "plot": str(file)}, [f"Drew {file}."])


def view(
    path: options.SetPath,
    other: Path | None = options.argument("[SET2]", "A set to show beside the first."),
    file: Path | None = option("FILE", "The page. [default: SET.html]", "-o", "--output"),
    which: str | None = option(
        "LIST", "The traces to overlay, such as 0,7,10:14. [default: the first few]", "--traces"
    ),
    window: options.Window = None,
    zoom: str | None = option("A:B", "The samples that the page opens at."),
    order: int = option("K", "Show TVLA's t at orders 1 to K, up to 3.", default=1),
    no_tvla: bool = flag("--no-tvla", "Do not test a set that has groups."),
    snr: str | None = option("BY", "Show the SNR of a column's bytes, or of FILE.py:FUNCTION."),
    correlation: str | None = option("BY", "Show the correlation with their Hamming weights."),
    attack: str | None = option("A", "Show the correlations of this attack of `cpa`."),
    firmware: Path | None = option("PATH", "Your own ELF file or cipher's folder."),
    as_json: options.Json = False,
) -> None:
    """Write a page on which you zoom from a whole trace down to one instruction."""
    from leaklab import store
    from leaklab.evaluate.viewer import page, viewing

    file = file or _beside(path, ".html")
    page.check_name(file)
    sets = [store.load(one) for one in (path, other) if one]
    with output.progress("Testing", sum(map(len, sets))) as progress:
        made = viewing.view(
            *sets,
            rows=None if which is None else _trace_numbers(which, len(sets[0])),
            window=options.parse_span(window),
            zoom=options.parse_span(zoom, "--zoom"),
            tvla=not no_tvla,
            order=order,
            snr=snr,
            correlation=correlation,
            attack=attack,
            firmware=firmware,
            progress=progress,
        )
    made.save(file)
    lines = [f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB). Open it in a browser."]
    lines += [f"Note: {note}" for note in made.summary().notes]
    output.emit(as_json, made.to_json() | {"file": str(file)}, lines)


def _trace_numbers(text: str, count: int) -> Iterator[int]:
    for part in text.split(","):
        span = f"{part}:{int(part) + 1}" if part.strip().isdecimal() else part
        first, last = options.parse_span(span, "--traces") or (None, None)
        yield from range(first or 0, count if last is None else last)


def _beside(path: Path, suffix: str) -> Path:
    named = path if path.name not in ("", "..") else path.resolve()
    return named.with_name(named.name + suffix)
