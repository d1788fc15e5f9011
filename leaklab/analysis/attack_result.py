"""What the result of every attack has: the secret, and whether to believe it."""

from dataclasses import dataclass, field
from typing import Any

from leaklab.display import Result, Row
from leaklab.store.model_used import ModelUsed, model_json, model_row
from leaklab.wording import source


@dataclass(frozen=True, repr=False)
class AttackResult(Result):
    """docs/verdicts.md says what `confident` proves."""

    # None if the attack found nothing to read, or to start from.
    secret: bytes | None
    confident: bool
    reason: str
    simulated: bool
    # The power model behind simulated traces.
    model: ModelUsed | None = field(default=None, kw_only=True)
    # What screening found in the traces, and what preprocessing left out.
    notes: tuple[str, ...] = field(default=(), kw_only=True)

    def to_json(self) -> dict[str, Any]:
        return {
            "simulated": self.simulated,
            **model_json(self.model),
            "secret": None if self.secret is None else self.secret.hex(),
            "confident": self.confident,
            "reason": self.reason,
            "notes": list(self.notes),
        }

    def _brief(self, secret_name: str) -> str:
        confidence = "confident" if self.confident else "not confident"
        return f"{secret_name} {self._secret_text()}, {confidence}, {source(self.simulated)}"

    def _rows(self, secret_name: str) -> list[Row]:
        confident = f"{'yes' if self.confident else 'no'}. {self.reason}"
        return [(secret_name, self._secret_text()), ("confident", confident), model_row(self.model)]

    @staticmethod
    def _work_left(bits: float, everything: float) -> str:
        if bits >= everything:
            return f"up to {everything:.0f} bits: these scores cannot guide a search"
        if bits < 0.5:
            return "probably none: the best guess is likely, though short of the odds for confident"
        return f"about {bits:.0f} of {everything:.0f} bits"

    def _secret_text(self) -> str:
        return "not found" if self.secret is None else self.secret.hex()
