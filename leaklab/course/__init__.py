"""What the course's notebooks use: a lab's target and folder, and its checks."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leaklab.course.checks.judging import NotYetError
    from leaklab.course.lab import Lab

__all__ = ["Lab", "NotYetError"]


def __getattr__(name: str) -> Any:
    """They load on first use, since any notebook's NameError imports `guide` from here."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from leaklab.course.checks.judging import NotYetError
    from leaklab.course.lab import Lab

    return {"Lab": Lab, "NotYetError": NotYetError}[name]
