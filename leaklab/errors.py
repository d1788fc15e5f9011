"""The error that users see, and checks that raise it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral, Real


class LeaklabError(Exception):
    """Something the user can fix. The message names the cause and the remedy."""


class CannotResumeError(LeaklabError):
    """Trying again will not help: the set was begun with other settings, or is damaged."""


def check_choice(what: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        close = get_close_matches(str(name), list(choices), n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise LeaklabError(f"There is no {what} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def check_range(what: str, value: float, lowest: float, highest: float) -> None:
    """Whole-number limits ask for a whole number."""
    whole = isinstance(lowest, int)
    if not isinstance(value, Integral if whole else Real) or not lowest <= value <= highest:
        kind = "a whole number" if whole else "a number"
        raise LeaklabError(f"{what} must be {kind} from {lowest:,} to {highest:,}, not {value!r}.")


@contextmanager
def explaining(what: str, remedy: str, *kinds: type[Exception]) -> Iterator[None]:
    """Turns a library's errors into "what: its own words. remedy". It is also a decorator."""
    try:
        yield
    except LeaklabError:
        raise
    except kinds as error:
        cause = " ".join(str(error).split())
        stop = "" if cause.endswith((".", "?", "!")) else "."
        raise LeaklabError(f"{what}: {cause}{stop} {remedy}") from error
