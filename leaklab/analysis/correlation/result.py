"""What a correlation attack found, and how far that is proved."""

from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from leaklab.analysis.arrays import Floats
from leaklab.analysis.attack_result import AttackResult
from leaklab.analysis.correlation import ranking
from leaklab.analysis.correlation.curves import Curves
from leaklab.analysis.correlation.method import Method
from leaklab.analysis.intermediates.aes_steps import BLOCK_BYTES, KEY_BITS
from leaklab.display import Row, Summary
from leaklab.errors import LeaklabError
from leaklab.option_names import option
from leaklab.wording import source

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class CpaResult(AttackResult):
    # For each guessed byte and each guess at it, the largest abs(correlation) at any sample.
    scores: Floats
    # For each guessed byte, the sample at which its best guess peaks.
    peak_samples: tuple[int, ...]
    # With `align`, the least and the greatest shift that was found.
    shifts: tuple[int, int] | None
    # How many traces were used. An attack of many passes stops once it is confident.
    traces: int
    # For the kit's own use: how to name the secret, and to get it from a key.
    method: Method = field(compare=False)
    _set_name: str = field(compare=False)
    _set_size: int = field(compare=False)
    # The ranks of the set's own key, worked out after the attack.
    _true_ranks: list[int] | None = field(default=None, compare=False)
    _: KW_ONLY
    # Whether the set's ciphertexts or tags confirm the secret.
    checked: bool = False
    # What an unchecked secret rests on, such as the length of the key.
    assumed: str | None = None
    # AES's first or last round key, if it was found. It holds for a key of any length.
    round_key: bytes | None = None
    # The rows of `scores` whose best guess would be confident on its own, in the AES attacks.
    sure_bytes: tuple[int, ...] = ()
    # What the samples were found to follow, in an attack that tries several models.
    leakage_model: str | None = None
    # log2 of the keys to try, likeliest first, for an even chance. The true key is not used.
    remaining_bits: float = 0.0
    # How many keys a search tried against the set's outputs.
    keys_tried: int = 0
    # In a second-order CPA, the two samples at which each byte's best guess peaks.
    peak_pairs: tuple[tuple[int, int], ...] | None = None
    _log_odds: Floats | None = field(default=None, compare=False)
    # `rank_bits` of the set's own key, worked out after the attack.
    _key_rank: float | None = field(default=None, compare=False)
    _curves: Curves | None = field(default=None, compare=False)

    def rank_bits(self, key: bytes) -> float | None:
        """Returns log2 of `key`'s position among all keys, likeliest first: 0 if it is the first.

        It is None for an attack that scores each byte with the others as they were found.
        """
        true_scores(self, key)
        if self._log_odds is None:
            return None
        return ranking.rank_bits(self._log_odds, self.method.guessed_of(bytes(key)))

    def ranks(self, key: bytes) -> list[int]:
        """Returns, for each guessed byte, how many wrong guesses scored as well as `key`'s."""
        return [int(rank) for rank in (self.scores >= true_scores(self, key)).sum(axis=1) - 1]

    def summary(self) -> Summary:
        method, peaks, ranks = self.method, self.scores.max(axis=1), self._true_ranks
        name = method.secret_name if self.checked else method.unchecked_name or method.secret_name
        secret, confident, *rest = self._rows(name)
        rows: list[Row] = [(method.round_key_name, self._round_key_text()), secret, confident]
        if self.secret:
            rows.append(("checked", "yes" if self.checked else "no"))
            rows.append(("assumed", self.assumed))
        rows.append(("work left", None if self.confident else self._work_text()))
        rows.append(("keys tried", f"{self.keys_tried:,}" if self.keys_tried else None))
        rows += rest
        if self.secret:
            rows.append(("leakage", self.leakage_model))
            ends = f"{peaks.min():.2f}", f"{peaks.max():.2f}"
            rows.append(("correlation", " to ".join(dict.fromkeys(ends))))
        if self.confident and self.peak_pairs:
            windows = (
                f"{min(share)}:{max(share) + 1}" for share in zip(*self.peak_pairs, strict=True)
            )
            rows.append(("shares at", ",".join(windows)))
        if self.shifts:
            rows.append(("shifts", f"{self.shifts[0]} to {self.shifts[1]} samples"))
        if self.secret and ranks:
            first = f"{ranks.count(0)} of {len(ranks)} bytes came first"
            listed = " ".join(map(str, ranks))
            whole = f"; as a whole, rank 2^{self._key_rank:.1f}" if self._key_rank else ""
            rows.append((f"true {method.guessed_name}", f"{first}; ranks {listed}{whole}"))
        part = f"the first {self.traces:,} of " if self.traces < self._set_size else ""
        used = f"{part}{self._set_size:,} {source(self.simulated)} traces"
        return Summary(
            brief=self._brief(name),
            heading=f"{method.statistic} ({method.name}) on {used}",
            rows=rows,
            notes=self.notes,
            picture=None if self.secret is None else self.plot,
        )

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "checked": self.checked,
            "assumed": self.assumed,
            "round_key": self.round_key and self.round_key.hex(),
            "sure_bytes": list(self.sure_bytes),
            "leakage_model": self.leakage_model,
            "traces": self.traces,
            "correlations": self.scores.max(axis=1).tolist(),
            "peak_samples": list(self.peak_samples),
            "peak_pairs": self.peak_pairs and list(map(list, self.peak_pairs)),
            "shifts": self.shifts and list(self.shifts),
            "remaining_bits": self.remaining_bits,
            "keys_tried": self.keys_tried,
            "ranks": self._true_ranks,
            "rank_bits": self._key_rank,
        }

    def plot(self) -> "Figure":
        """Returns a figure of every guess's peak correlation or odds, and of any curves."""
        from leaklab import canvas
        from leaklab.analysis import plots
        from leaklab.analysis.plots.profiled import guess_odds

        title = f"{self.method.statistic} on {self._set_name}, {self.traces:,} traces"
        others = [plots.cpa_curve, plots.cpa_growth] if self._curves else []
        first, *panels = canvas.panels(1 + len(others))
        for draw, axes in zip(others, panels, strict=True):
            draw(self, axes=axes)
        if self.method.decides_by_odds and self.secret and self._log_odds is not None:
            return guess_odds(self, self._log_odds, title, first)
        return plots.cpa_scores(self, title=title, axes=first)

    def _work_text(self) -> str:
        everything = ranking.all_bits(self.scores if self._log_odds is None else self._log_odds)
        return self._work_left(self.remaining_bits, everything)

    def _round_key_text(self) -> str | None:
        """Beside an unchecked key, the part of it that needs no assumption."""
        if self.checked or not self.method.round_key_name:
            return None
        if self.round_key:
            return self.round_key.hex()
        best = enumerate(self.scores[:BLOCK_BYTES].argmax(axis=1))
        text = "".join(f"{guess:02x}" if byte in self.sure_bytes else "??" for byte, guess in best)
        return text if text.strip("?") else None


def true_scores(result: CpaResult, key: bytes) -> Floats:
    """Returns a column with the score of the correct guess at each byte."""
    check_key(result.method, key)
    guessed, (count, guesses) = list(result.method.guessed_of(bytes(key))), result.scores.shape
    if len(guessed) != count or max(guessed) >= guesses:
        raise LeaklabError(f"The key does not give the {count} values that the attack guesses at.")
    return np.asarray(result.scores[np.arange(count), guessed, None])


def check_key(method: Method, key: bytes) -> None:
    if method.key_bytes not in (None, len(key)):
        is_aes = method.sized and 8 * len(key) in KEY_BITS
        remedy = f" State its length with {option('key_bits', 8 * len(key))}." if is_aes else ""
        raise LeaklabError(
            f"This attack's key has {method.key_bytes} bytes, not {len(key)}.{remedy}"
        )
