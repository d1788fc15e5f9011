"""Finds an interrupted set's seed, and checks that a capture would continue just as it began."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import numpy as np

from leaklab import hardware, store
from leaklab.capture.experiment import Experiment
from leaklab.errors import CannotResumeError, LeaklabError
from leaklab.option_names import either, option
from leaklab.store.format import SAMPLES, Array, Header, is_trace_set, read_header
from leaklab.store.model_used import is_from_before_models, model_used
from leaklab.store.origin import Origin
from leaklab.store.reader import verify
from leaklab.store.secrets_file import read_secrets, secrets_path

# Neither an upgrade nor the wording of a note changes a trace.
_UPGRADED = ("leaklab", "chipwhisperer", "scope_firmware", "notes")
# Nor does the way in which the traces or their cycle counts were fetched. The other scope
# settings are compared one by one.
_MAY_DIFFER = (*_UPGRADED, "traces", "columns", "batch", "cycle_counter", "scope_settings")
# `_check_model` compares these. The model's noise is compared as any other setting is.
_ABOUT_MODEL = ("power_model", "name", "digest", "chip", "fitted")
# Sets from before there were several models have another timing on these.
_RETIMED_CORES = ("cortex-m3", "cortex-m4")
_RESULTS = (SAMPLES, "cycles")


@dataclass(frozen=True)
class Interrupted:
    traces: store.TraceSet
    header: Header

    @property
    def may_have_other_timing(self) -> bool:
        origin = self.header.origin
        board = hardware.boards().get(str(origin.board))
        return is_from_before_models(origin) and board is not None and board.core in _RETIMED_CORES

    @property
    def has_other_noise(self) -> bool:
        """Sets from before there were several models have their noise from another generator."""
        return is_from_before_models(self.header.origin)

    def same_seed(self, experiment: Experiment) -> Experiment:
        """Returns the experiment with the set's seed, unless it has one of its own."""
        path, seed = self.traces.path, self.header.origin.seed
        if seed is None:
            with suppress(OSError):
                seed = read_secrets(path).seed
        if seed is None:
            raise CannotResumeError(
                f"Resuming {path} needs its seed, from {secrets_path(path)}. Put that back."
            )
        if experiment.seed_is_given and experiment.seed != int(seed, 16):
            self._refuse("another seed")
        return experiment.with_seed(int(seed, 16))

    def check_settings(self, header: Header) -> None:
        def settings(one: Header) -> dict[str, object]:
            values = one.to_json()
            flat = {**values.pop("origin"), **values}
            nested = {
                k: v for table in flat.values() if isinstance(table, dict) for k, v in table.items()
            }
            return {**nested, **flat}

        self._check_model(header)
        if (was_batched := self.header.origin.batched_inputs) != header.origin.batched_inputs:
            self._refuse(
                f"{'' if was_batched else 'no '}{option('batch')}, which decides the inputs"
            )
        if self.header.origin.power_model is None:  # older stand-ins stored no weights
            header = replace(header, origin=header.origin | Origin(power_model=None))
        before = settings(self.header)
        for name, value in settings(header).items():
            if name not in _MAY_DIFFER + _ABOUT_MODEL and before.get(name) != value:
                shown = (
                    f"another choice of {either('--no-secrets', '`secrets`')}"
                    if name == "seed"
                    else f"{name} {before.get(name)!r}, not {value!r}"
                )
                self._refuse(shown)

    def check_rows(self, rows: range, arrays: Mapping[str, Array]) -> None:
        """`arrays` are some of the stored ones, made again."""
        stored = {SAMPLES: self.traces.samples, **self.traces.columns}
        # The inputs first, since other inputs would explain other results.
        for name, values in sorted(arrays.items(), key=lambda array: array[0] in _RESULTS):
            if name not in stored or not np.array_equal(
                stored[name][rows.start : rows.stop], values, equal_nan=True
            ):
                if name in _RESULTS and self.may_have_other_timing:
                    self.refuse_timing()
                self._refuse(f"other values of {name}")

    def refuse_timing(self) -> NoReturn:
        raise CannotResumeError(
            f"{self.traces.path} was begun by an earlier leaklab, whose simulator counted this "
            "core's cycles differently, so further traces would not line up with its own. Finish "
            f"it with that version, use its {len(self.traces):,} traces as they are, or start "
            f"again with {option('overwrite', True)}."
        )

    def _check_model(self, header: Header) -> None:
        before, now = model_used(self.header.origin), model_used(header.origin)
        if not (before and now):
            return
        if before.digest == now.digest or (before.digest is None and before.name == now.name):
            return
        other = "other weights in" if before.name == now.name else f"{now.name} in place of"
        raise CannotResumeError(
            f"{self.traces.path} was begun with the power model {before.name}, and this capture "
            f"has {other} it. Choose the model that began it with "
            f"{either('--model', '`power`')}, or choose another name."
        )

    def _refuse(self, difference: str) -> NoReturn:
        raise CannotResumeError(
            f"{self.traces.path} was begun with {difference}. Resume it with the settings that "
            f"began it, choose another name, or replace it with {option('overwrite', True)}."
        )


def find(path: Path) -> Interrupted | None:
    """Returns None if nothing has been committed there."""
    if not is_trace_set(path):
        return None
    header = read_header(path)
    if header.origin.planned_traces is None:
        raise CannotResumeError(f"{path} was not made by a capture, so it cannot be resumed.")
    if not header.traces:
        return None
    try:
        verify(traces := store.load(path), lambda done: None)
    except LeaklabError as error:
        raise CannotResumeError(
            f"{path} is damaged, so it cannot be resumed. {error} Or record it again with "
            f"{option('overwrite', True)}."
        ) from error
    return Interrupted(traces, header)
