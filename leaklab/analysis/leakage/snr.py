"""How much of each sample's variance a byte explains, by a one-way analysis of variance."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import scipy

from leaklab.analysis.arrays import Array, Floats
from leaklab.analysis.column_functions import MAX_WORDS, ColumnFunction, names_a_function
from leaklab.analysis.inputs import Window, choose_samples, describe, require_column, require_traces
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.preprocessing.steps import StepOptions
from leaklab.analysis.preprocessing.view import prepare
from leaklab.analysis.statistics.pearson import Predict, class_sums, spans
from leaklab.display import Result, Summary
from leaklab.errors import LeaklabError, check_choice
from leaklab.option_names import option
from leaklab.store import TraceSet
from leaklab.store.model_used import ModelUsed, model_json, model_row, model_used
from leaklab.store.origin import origin_of
from leaklab.wording import source

if TYPE_CHECKING:
    from matplotlib.figure import Figure
# The SNR of a sample with no noise, which would be infinite.
MAX_SNR = 100_000.0
FALSE_ALARM_RATE = 0.005


@dataclass(frozen=True, repr=False)
class SnrResult(Result):
    # By byte, and by sample of the window.
    snr: Floats
    window: range
    # Noise alone goes over this, at any byte or sample, in at most 0.5% of sets.
    threshold: float
    by: str
    simulated: bool
    # The power model behind simulated traces.
    model: ModelUsed | None = field(default=None, kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    # Whether `snr` and `threshold` are of the NICV instead.
    nicv: bool = field(default=False, kw_only=True)
    _set_name: str = field(compare=False)
    _set_size: int = field(compare=False)

    @property
    def _name(self) -> str:
        return "NICV" if self.nicv else "SNR"

    def summary(self) -> Summary:
        kind, peaks = source(self.simulated), enumerate(zip(*self._peaks(), strict=True))
        return Summary(
            brief=f"of {self.by}: up to {self.snr.max():.3g}, {kind}",
            heading=f"{self._name} of {self.by} in {self._set_size:,} {kind} traces. "
            f"Noise alone can reach {self.threshold:.3g}.",
            rows=[model_row(self.model)],
            table=[
                ("byte", f"peak {self._name}", "sample"),
                *((str(byte), f"{peak:.3f}", str(sample)) for byte, (peak, sample) in peaks),
            ],
            notes=self.notes,
            picture=self.plot,
        )

    def to_json(self) -> dict[str, Any]:
        peaks, samples = self._peaks()
        return {
            "simulated": self.simulated,
            **model_json(self.model),
            "by": self.by,
            "nicv": self.nicv,
            "peaks": peaks,
            "peak_samples": samples,
            "threshold": self.threshold,
            "notes": list(self.notes),
        }

    def plot(self) -> "Figure":
        """Returns a figure of each byte's SNR at each sample."""
        from leaklab.analysis import plots

        title = f"{self._name} of {self.by} in {self._set_name}, {self._set_size:,} traces"
        return plots.snr_curve(self, title=title)

    def _peaks(self) -> tuple[list[float], list[int]]:
        return self.snr.max(axis=1).tolist(), (self.snr.argmax(axis=1) + self.window.start).tolist()


def snr(
    traces: TraceSet,
    by: str | Callable[..., Any] | None = None,
    *,
    nicv: bool = False,
    align: bool = False,
    window: Window | None = None,
    progress: Callable[[float], object] | None = None,
    **steps: Unpack[StepOptions],
) -> SnrResult:
    """Returns Var(E[x | byte]) / E[Var(x | byte)], for each byte and each sample x.

    `by` is a column, or a function (or FILE.py:FUNCTION) that takes columns by name and returns
    traces by bytes. The default is the column that goes into the set's region.
    `align` and the other `steps` are those of `preprocess`.

    The definition is from Mangard, "Hardware Countermeasures against DPA", CT-RSA 2004. The plain
    estimate is too high on few traces, so this one is the textbook random-effects ANOVA's:
    (F - 1) / n0, with n0 = (N - sum(n^2) / N) / (C - 1) for N traces in C classes of n each. The
    threshold is the same function of F's quantile at 1 - 0.005 / (bytes * samples).

    With `nicv`, it returns scared's Var(E[x | byte]) / Var(x), from 0 to 1: Bhasin, Danger, Guilley
    and Najm, "NICV: Normalized Inter-Class Variance for Detection of Side-Channel Leakage", 2014.
    """
    require_traces(traces)
    traces = prepare(traces, align=align, **steps)
    samples = choose_samples(window, traces.width)
    if by is None:
        usual = "aad" if origin_of(traces).region == "mac" else "nonce"
        by = usual if usual in traces.columns else "plaintext"
        require_column(traces, by, "The SNR", f"Name another with {option('by')}.")
    name, columns, label = byte_labels(traces, by)
    leakage = Leakage(traces, range(len(traces)), samples, columns, progress=progress)
    parts = []
    for _, counts, sums in class_sums(leakage, label):
        parts.append(np.einsum("wcs,wcs,wc->ws", sums, sums, 1 / counts.clip(1)))
    explained, classes = np.concatenate(parts, axis=1), (counts > 0).sum(axis=1)
    between, within = classes - 1, len(traces) - classes  # the degrees of freedom
    if not between.any():
        raise LeaklabError(f"{name} is the same in every trace, so it has no SNR.")
    if not within.all():
        raise LeaklabError(f"No value of a byte of {name} occurs twice. An SNR needs more traces.")
    # The samples are standard scores, so their squares add up to the trace count.
    rest = (len(traces) - explained).clip(1e-9)
    ratio = explained / between.clip(1)[:, None] / (rest / within[:, None])

    # The ratio is 1 on noise. Each class adds its size times the SNR to that.
    size = (len(traces) - (counts**2).sum(axis=1) / len(traces)) / between.clip(1)
    varying = between > 0
    estimate = (ratio - 1) / np.where(varying, size, np.inf)[:, None]
    limits = scipy.stats.f.isf(FALSE_ALARM_RATE / ratio.size, between[varying], within[varying])
    threshold = float(((limits - 1) / size[varying]).max())
    if nicv:
        estimate, limits = _nicv(leakage, label), limits * between[varying]
        threshold = float((limits / (limits + within[varying])).max())
    about = name, traces.simulated, describe(traces), len(traces)
    model, notes = model_used(origin_of(traces)), traces.notes(samples)
    return SnrResult(
        estimate.clip(0, MAX_SNR), samples, threshold, *about, model=model, notes=notes, nicv=nicv
    )


def _nicv(leakage: Leakage, label: Predict) -> Floats:
    import scared

    parts = []
    for span in spans(range(leakage.width), 256 * len(label(leakage.first_inputs(1)))):
        distinguisher = scared.NICVDistinguisher(partitions=range(256))
        for inputs, samples in leakage.batches(span):
            distinguisher.update(np.ascontiguousarray(samples), label(inputs).T.copy())
        with np.errstate(divide="ignore", invalid="ignore"):  # a sample may be constant
            parts.append(np.nan_to_num(distinguisher.compute()))
    return np.hstack(parts).astype(np.float64)


def byte_labels(traces: TraceSet, by: str | Callable[..., Any]) -> tuple[str, list[str], Predict]:
    function = ColumnFunction(by, traces) if names_a_function(by) else None
    name = function.name if function else str(by)
    if not function:
        check_choice("column", name, traces.columns)
    columns = function.columns if function else [name]

    def label(inputs: Inputs) -> Array:
        values = function(inputs) if function else inputs[name]
        fits = values.ndim in (1, 2) and len(values) == len(inputs[columns[0]]) and values.size
        if not fits or values.dtype.kind not in "bui" or values.min() < 0 or values.max() > 255:
            raise LeaklabError(f"{name} must give each trace whole numbers from 0 to 255.")
        if values[0].size > MAX_WORDS:
            raise LeaklabError(
                f"{name} has {values[0].size} bytes, and the limit is {MAX_WORDS}. Choose some "
                "with a function."
            )
        return values.reshape(len(values), -1).T.astype(np.uint8)

    return name, columns, label
