"""A profile: what was learned, its file, and how it is shown."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import numpy as np

from leaklab.analysis.arrays import Array, Floats, Indices
from leaklab.display import Result, Summary
from leaklab.errors import LeaklabError, explaining
from leaklab.option_names import either, option
from leaklab.store.drafts import draft_folder
from leaklab.store.model_used import ModelUsed, model_json, model_row
from leaklab.wording import source, span

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_POINTS = 256
_MAX_FILE_BYTES = 2**28
_Positive = Annotated[float, msgspec.Meta(gt=0)]
_Sample = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
_Matrix = list[list[float]]


class Template(msgspec.Struct, frozen=True):
    """A normal distribution for each class of one word, with one covariance for all."""

    # Each point of interest is a sample, or at second order a pair of them.
    points: list[list[_Sample]]
    deviations: list[_Positive]
    # By bit of the input and point, what the input alone adds. Empty unless the target is an XOR.
    input_effects: _Matrix
    # By point and dimension, from LDA. Empty without it.
    projection: _Matrix
    means: _Matrix
    covariance: _Matrix
    # Of the best combination of the points with the expected leakage. 0 if nothing showed.
    correlation: float
    # False if a ghost peak could have taught it, as can happen when all traces have one key.
    is_trusted: bool


class Learned(msgspec.Struct, frozen=True):
    format: Literal["leaklab profile 1"]
    attack: str
    key_bytes: int | None
    target: str
    # None at first order.
    combine: Literal["product", "difference"] | None
    # The expected leakage of the first class, and the step to the next.
    lowest: float
    step: _Positive
    templates: Annotated[list[Template], msgspec.Meta(min_length=1)]
    # Of the window: its first sample, and each sample's mean and standard deviation.
    start: _Sample
    mean: Annotated[list[float], msgspec.Meta(min_length=1)]
    deviation: list[float]
    steps: dict[str, Any]
    traces: Annotated[int, msgspec.Meta(gt=0)]
    # Of the first trace, to know the set again.
    checksum: int
    set_name: str
    simulated: bool
    model: ModelUsed | None

    def classes(self, leakage: Array) -> Indices:
        return to_classes(leakage, self.lowest, self.step, len(self.templates[0].means))


def to_classes(leakage: Array, lowest: float, step: float, count: int) -> Array:
    if leakage.dtype.kind == "f":
        leakage = np.rint((leakage - lowest) / step).clip(0, count - 1).astype(np.uint8)
    return np.asarray(np.minimum(leakage, np.uint8(count - 1)))


def input_bits(column: Array) -> Floats:
    """Returns the first block's 128 bits, as -0.5 and 0.5. Any that it lacks are 0."""
    bits = np.unpackbits(column[:, :16], axis=1) - 0.5
    return np.pad(bits, ((0, 0), (0, 128 - bits.shape[1])))


@dataclass(frozen=True, repr=False)
class Profile(Result):
    """Give it, or the file that `save` writes, to `cpa` or `success` as `profile`."""

    _learned: Learned
    notes: tuple[str, ...] = ()

    @property
    def points(self) -> list[list[list[int]]]:
        """By word and point of interest, its sample, or at second order its two samples."""
        return [template.points for template in self._learned.templates]

    def save(self, file: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Writes it as JSON, which holds numbers and names, and no code."""
        check_free(path := Path(file), overwrite)
        with explaining(f"{path} could not be written", "Choose another place.", OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft_folder(path.parent, "profile") as folder:
                (folder / path.name).write_bytes(msgspec.json.encode(self._learned))
                (folder / path.name).replace(path)

    def summary(self) -> Summary:
        learned, counts = self._learned, list(map(len, self.points))
        kind, table = source(learned.simulated), [("word", "correlation", "points", "best point")]
        for word, template in enumerate(learned.templates):
            best = " and ".join(map(str, template.points[0]))
            shown = f"{template.correlation:.2f}", str(len(template.points)), best
            table.append((str(word), *(shown if template.correlation else ("none", "0", ""))))
        return Summary(
            brief=f"for {learned.attack}, {span(min(counts), max(counts))} points a word, {kind}",
            heading=f"Profile for {learned.attack} from {learned.traces:,} {kind} traces",
            rows=[
                ("leakage", learned.target),
                ("order", learned.combine and f"2, by the {learned.combine} of two samples"),
                model_row(learned.model),
            ],
            table=table,
            notes=self.notes,
            picture=self.plot,
        )

    def to_json(self) -> dict[str, Any]:
        learned = self._learned
        return {
            "simulated": learned.simulated,
            **model_json(learned.model),
            "attack": learned.attack,
            "leakage_model": learned.target,
            "order": 2 if learned.combine else 1,
            "traces": learned.traces,
            "correlations": [template.correlation for template in learned.templates],
            "points": self.points,
            "notes": list(self.notes),
        }

    def plot(self) -> "Figure":
        """Returns a figure of each word's points of interest."""
        from leaklab.analysis.plots.profiled import points_of_interest

        return points_of_interest(self._learned)


def check_free(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise LeaklabError(f"{path} is a folder. Choose another name.")
    if path.exists() and not overwrite:
        raise LeaklabError(
            f"{path} exists. Choose another name, or add {option('overwrite', True)}."
        )


def learned_in(profile: Profile | str | PathLike[str]) -> Learned:
    if isinstance(profile, Profile):
        return profile._learned
    remedy = f"Make one with {either('`leaklab profile`', '`analysis.profile`')}."
    errors = OSError, ValueError, TypeError, RecursionError, msgspec.MsgspecError
    with explaining(f"{profile} is not a profile", remedy, *errors):
        if (path := Path(profile)).stat().st_size > _MAX_FILE_BYTES:
            raise ValueError("it is too large")
        text = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        _check_shapes(learned := msgspec.json.decode(text, type=Learned))
    return learned


def _check_shapes(learned: Learned) -> None:
    classes = len(learned.templates[0].means)
    for template in learned.templates:
        count = len(template.deviations)
        size = np.shape(template.projection)[-1] or count
        if (
            not (0 < count <= MAX_POINTS and 1 < classes < 256)
            or len(learned.mean) != len(learned.deviation)
            or np.shape(template.points) != (count, 2 if learned.combine else 1)
            or np.shape(template.input_effects) not in ((0,), (128, count))
            or np.shape(template.projection) not in ((0,), (count, size))
            or np.shape(template.means) != (classes, size)
            or np.shape(template.covariance) != (size, size)
            or np.linalg.eigvalsh(template.covariance).min() <= 0
        ):
            raise ValueError("its tables do not fit each other")
