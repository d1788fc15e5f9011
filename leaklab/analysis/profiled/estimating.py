"""What a profile makes of each trace, before any guess."""

from collections.abc import Sequence

import numpy as np

from leaklab.analysis.arrays import Array, Floats, Indices
from leaklab.analysis.preprocessing.leakage import Leakage, reciprocal_root
from leaklab.analysis.profiled.templates import Template, input_bits


class Reader:
    """Reads one word's points, on the scale of the set that it was learned from."""

    def __init__(self, template: Template, samples: Indices, deviations: Floats) -> None:
        self.template, self._samples = template, samples
        self._scale = deviations / template.deviations
        self._effects = np.array(template.input_effects)
        slope = np.polyfit(range(len(template.means)), template.means, 1)[0]
        weights = np.linalg.solve(template.covariance, slope)
        # The combination of the points that best follows the class, with noise of variance 1.
        self.filter: Floats = weights * reciprocal_root(np.asarray(weights @ slope))

    def points(self, values: Array, bits: Floats | None) -> Floats:
        points: Floats = values[:, self._samples] * self._scale
        if bits is not None and self._effects.size:
            points -= bits @ self._effects
        return points @ self.template.projection if self.template.projection else points


class Estimates(Leakage):
    """Its samples are the words: each rises with the word's weight."""

    def __init__(self, points: Leakage, readers: Sequence[Reader], xored_with: str | None) -> None:
        self._points, self._readers, self._xored_with = points, readers, xored_with
        super().__init__(points._traces, points._rows, range(len(readers)), list(points._columns))

    def _read(self, rows: slice, positions: Indices) -> Floats:
        values = self._points.scores(rows)
        bits = input_bits(self._inputs(rows)[self._xored_with]) if self._xored_with else None
        readers = (self._readers[word] for word in positions)
        return np.column_stack([reader.points(values, bits) @ reader.filter for reader in readers])
