"""Reads GHASH's key from one trace. docs/spa.md has the methods."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack
from zlib import crc32

import numpy as np

from leaklab.analysis.attack_result import AttackResult
from leaklab.analysis.correlation.ranking import Effort
from leaklab.analysis.inputs import finite_samples, require_traces
from leaklab.analysis.preprocessing.steps import StepOptions, Steps
from leaklab.analysis.preprocessing.view import Prepared, prepare
from leaklab.analysis.single_trace import amplitudes, branches, templates
from leaklab.analysis.single_trace.reading import (
    MIN_MARGIN,
    SURE_MARGIN,
    Reading,
    Request,
    UnreadableError,
)
from leaklab.display import Summary
from leaklab.errors import LeaklabError, check_range
from leaklab.option_names import option
from leaklab.store import TraceSet, load
from leaklab.store.model_used import model_used
from leaklab.store.origin import origin_of
from leaklab.wording import source

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_TRACE_SAMPLES = 4_000_000


class Method(NamedTuple):
    # Raises UnreadableError if the trace has nothing for it.
    read: Callable[[Request], Reading]
    # What every bit's margin must reach for a confident result.
    sure_margin: float


METHODS = {
    "branches": Method(branches.read, MIN_MARGIN),
    "amplitude": Method(amplitudes.read, SURE_MARGIN),
    "templates": Method(templates.read, SURE_MARGIN),
}


@dataclass(frozen=True, repr=False)
class SpaResult(AttackResult):
    """`secret` is H as SP 800-38D writes it."""

    # From branches: bit i was read between samples edges[i] and edges[i + 1].
    edges: tuple[int, ...] = ()
    # For each bit, the natural log of how much likelier the reading is than its opposite.
    margins: tuple[float, ...] = ()
    # A name from METHODS.
    method: str = "branches"
    # From amplitude and templates: the sample at which each bit shows most clearly.
    places: tuple[int, ...] = ()
    # The trace is read again for a plot, since a result can be pickled and a set cannot.
    _set_path: str = field(kw_only=True, compare=False)
    _index: int = field(kw_only=True, compare=False)
    _checksum: int = field(kw_only=True, compare=False)
    _steps: Steps = field(kw_only=True, compare=False)

    @property
    def sure_bits(self) -> int:
        """How many bits have the margin that `confident` asks of all 128."""
        return sum(margin >= METHODS[self.method].sure_margin for margin in self.margins)

    @property
    def remaining_bits(self) -> float:
        """log2 of the values of H to try for an even chance, by the margins. 0 if confident."""
        if self.confident or self.sure_bits == len(self.margins):
            return 0.0 if self.confident else 128.0
        log_odds = np.column_stack([self.margins, np.zeros(len(self.margins))])
        return float(np.log2(Effort.of(log_odds).keys_for(0.5)))

    def summary(self) -> Summary:
        secret, confident, *rest = self._rows("H")
        work = None if self.confident else self._work_left(self.remaining_bits, 128)
        return Summary(
            brief=self._brief("H"),
            heading=f"SPA ({self.method}) on {source(self.simulated)} trace {self._index}",
            rows=[secret, confident, ("work left", work), *rest],
            notes=self.notes,
            picture=None if self.secret is None else self._plot_margins,
        )

    def to_json(self) -> dict[str, Any]:
        details = {"method": self.method, "sure_bits": self.sure_bits, "margins": [*self.margins]}
        return super().to_json() | details | {"remaining_bits": self.remaining_bits}

    def plot(self) -> "Figure":
        """Returns a figure of the trace with H's first bits marked. It reads the set again."""
        from leaklab.analysis import plots
        from leaklab.canvas import Canvas

        traces = load(self._set_path)
        if self._index >= len(traces) or crc32(traces.samples[self._index]) != self._checksum:
            raise LeaklabError(f"{traces.path} has changed since SPA read it. Run SPA again.")
        traces = Prepared(traces, self._steps)
        row = traces.index_of(self._index) or 0
        if not self.places:
            return plots.spa_bits(traces, self, row)
        # A reading of amplitudes also shows every bit's margin.
        upper, lower = Canvas(height=7.5).subplots(2)
        plots.spa_bits(traces, self, row, axes=upper)
        return plots.spa_margins(self, title=f"SPA ({self.method})", axes=lower)

    def _plot_margins(self) -> "Figure":
        from leaklab.analysis import plots

        return plots.spa_margins(self)


def spa(
    traces: TraceSet,
    index: int = 0,
    *,
    amplitude: bool = False,
    templates: TraceSet | None = None,
    align: bool = False,
    **steps: Unpack[StepOptions],
) -> SpaResult:
    """Reads H from one trace: its samples and, if the set has it, its associated data.

    By default it reads the length of each iteration, and with `amplitude` the height of each
    step. Neither needs profiling. `templates` is another set, of the same code under known random
    keys, from which to learn what each sample shows. The last such set is learned only once.
    `align` and the other `steps` are those of `preprocess`. The templates' set gets them too.
    """
    if amplitude and templates is not None:
        raise LeaklabError(f"Choose {option('amplitude')} or {option('templates')}, not both.")
    require_traces(traces)
    check_range("The trace's index", index, 0, len(traces) - 1)
    recorded, traces = traces, prepare(traces, align=align, **steps)
    if (row := traces.index_of(index)) is None:
        raise LeaklabError(f"Trace {index:,} is left out. {' '.join(traces.stage.notes())}")
    if templates is not None and (traces.steps.change_samples or traces.steps.drop_bad):
        require_traces(templates)
        templates = Prepared(templates, replace(traces.steps, exclude=()))
    if traces.width > MAX_TRACE_SAMPLES:
        raise LeaklabError(
            f"SPA takes traces of up to {MAX_TRACE_SAMPLES:,} samples, not {traces.width:,}. "
            f"Capture with {option('region', 'mac')}."
        )
    trace = finite_samples(traces, slice(row, row + 1))[0].astype(np.float64)

    method = "amplitude" if amplitude else "branches" if templates is None else "templates"
    result = partial(
        SpaResult,
        simulated=traces.simulated,
        model=model_used(origin_of(traces)),
        method=method,
        _set_path=str(traces.path.resolve()),
        _checksum=crc32(recorded.samples[index]),
        _steps=traces.steps,
        notes=traces.notes(),
        _index=index,
    )
    try:
        reading = METHODS[method].read(Request(traces, row, trace, templates))
    except UnreadableError as error:
        return result(secret=None, confident=False, reason=str(error))
    return result(
        secret=np.packbits(reading.bits).tobytes(),
        confident=bool((reading.margins >= METHODS[method].sure_margin).all()),
        reason=reading.reason,
        margins=tuple(reading.margins.tolist()),
        edges=tuple(np.rint(reading.edges).astype(int).tolist()),
        places=tuple(np.rint(reading.places).astype(int).tolist()),
    )
