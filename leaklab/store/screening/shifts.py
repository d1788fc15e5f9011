"""How far each trace must move to match a reference. Screening and alignment both use it.

The shift is the d that maximises Pearson's correlation of trace[i + d] with pattern[i]. That is the
textbook normalised cross-correlation, computed with an FFT.
"""

import numpy as np
import scipy

from leaklab.store.format import Array


def reach_for(width: int) -> int:
    """The furthest that a trace is moved: a fifth of its length, or a little more if short."""
    return max(width // 5, min(64, width // 4))


class Matcher:
    """Matches traces against patterns that are shorter by `reach` samples at each end."""

    def __init__(self, traces: Array, reach: int) -> None:
        self.reach, self._length = reach, traces.shape[1] - 2 * reach
        centred = traces - traces.mean(axis=1, keepdims=True)
        # Scaled, so that single precision holds any unit and any outlier.
        sizes = np.abs(centred).max(axis=1, keepdims=True)
        self.traces = (centred / np.where(sizes > 0, sizes, 1)).astype(np.float32)
        self._size = scipy.fft.next_fast_len(traces.shape[1], real=True)
        self._spectra = scipy.fft.rfft(self.traces, self._size)
        energies = self._sums(self.traces**2) - self._sums(self.traces) ** 2 / self._length
        self._norms = np.sqrt(np.maximum(energies, 1e-12)).astype(np.float32)

    def correlations(self, pattern: Array) -> Array:
        """Returns each trace's correlation with the pattern, at shifts from -reach to reach."""
        pattern = pattern - pattern.mean()
        pattern = (pattern / (np.linalg.norm(pattern) or 1)).astype(np.float32)
        spectra = self._spectra * scipy.fft.rfft(pattern, self._size).conj()
        products = scipy.fft.irfft(spectra, self._size)[:, : 2 * self.reach + 1]
        return np.asarray(products / self._norms)

    def shifts(self, pattern: Array) -> Array:
        return np.asarray(self.correlations(pattern).argmax(axis=1) - self.reach)

    def _sums(self, values: Array) -> Array:
        """Returns the sum at each shift: the one before, with one value in and one out."""
        first = values[:, : self._length].sum(axis=1, dtype=np.float64, keepdims=True)
        steps = values[:, self._length :].astype(np.float64) - values[:, : 2 * self.reach]
        return np.cumsum(np.hstack([first, steps]), axis=1)


def middles(traces: Array, shifts: Array, reach: int) -> Array:
    """Returns the traces moved by their shifts, without `reach` samples at each end."""
    length = traces.shape[1] - 2 * reach
    windows = np.lib.stride_tricks.sliding_window_view(traces, length, axis=1)
    return np.asarray(windows[np.arange(len(traces)), reach + shifts])
