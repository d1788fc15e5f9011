"""The few hundred whole traces that screening keeps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leaklab.store.format import Array

_MOST_SAMPLES = 256


@dataclass(frozen=True)
class Examples:
    """Sound traces from all over a set, in order, at the samples that count."""

    rows: Array
    # All 0 in a set with no groups.
    groups: Array
    samples: Array
    # The number, in a whole trace, of the first of the samples.
    first: int
    # Whether they come from a simulation with next to no noise.
    is_noise_free: bool = False

    @cached_property
    def finite(self) -> Array:
        """The samples, with each infinity replaced by the nearest finite value."""
        if self.samples.dtype.kind != "f" or (usable := np.isfinite(self.samples)).all():
            return self.samples
        values = self.samples[usable] if usable.any() else np.zeros(1)
        return np.asarray(self.samples.clip(values.min(), values.max()))

    def deviations(self, columns: Array | None = None) -> Array:
        """Returns the distances from each group's mean, at a few hundred of the `columns`."""
        columns = np.arange(self.samples.shape[1]) if columns is None else columns
        spread = np.linspace(0, len(columns) - 1, min(len(columns), _MOST_SAMPLES)).astype(int)
        values = self.finite.take(columns[spread], axis=1).astype(np.float64)
        groups, members = np.unique(self.groups, return_inverse=True)
        values -= np.array([values[self.groups == group].mean(axis=0) for group in groups])[members]
        return np.asarray(values)
