"""The tasks of a challenge: how each is recorded, and how the kit solves it from the hand-out."""

import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from leaklab import analysis, capture, store
from leaklab.capture.inputs import streams
from leaklab.ciphers import hash_key
from leaklab.simulator import FrontEnd
from leaklab.store.format import SAMPLES, Array, Header
from leaklab.store.origin import origin_of
from leaklab.store.reader import arrays_of, header_of
from leaklab.store.writer import Writer

_SECRET_BYTES = 16
# Fewer than this are right by chance too often to deserve a remark.
_NOTABLE_BYTES = 4
_LETTERS = "abcdef"
_TVLA_TRACES = 2000
# The multiplication's first cycles. The whole of it would be too large to send.
_TVLA_SAMPLES = 128


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    lab: int
    question: str
    # How an answer is written.
    form: str
    # Whether two students can have the same answer only by copying.
    is_unguessable: bool

    @abstractmethod
    def answer(self, seed: int) -> str: ...

    @abstractmethod
    def record(self, seed: int, folder: Path, take: int = 0) -> None:
        """Each `take` has other inputs and noise, and the same answer."""

    @abstractmethod
    def solve(self, folder: Path) -> str | None:
        """Returns the answer from the hand-out alone, or None unless the kit is confident."""

    @abstractmethod
    def read(self, text: str) -> str | None:
        """Returns a student's text as `answer` would write it, or None if it is malformed."""

    def nearness(self, given: str, right: str) -> str | None:
        """Returns what a marker may want to know about a wrong answer."""
        return None


@dataclass(frozen=True, kw_only=True)
class _FindTheSecret(Task):
    form: str = f"{2 * _SECRET_BYTES} hex digits"
    is_unguessable: bool = True
    variant: str
    region: str
    traces: int
    # A CPA attack, or None for SPA.
    attack: str | None
    samples: int | None = None
    jitter: int = 0

    def answer(self, seed: int) -> str:
        key = self._experiment(seed).key
        return (hash_key(key) if self.region == "mac" else key).hex()

    def record(self, seed: int, folder: Path, take: int = 0) -> None:
        experiment = self._experiment(_seed_of_take(seed, take), self._experiment(seed).key)
        header, arrays = _simulate(experiment, self.traces, self.samples, self.jitter)
        _write(folder, header, arrays)

    def solve(self, folder: Path) -> str | None:
        traces = store.load(folder)
        result = (
            analysis.cpa(traces, self.attack, align=self.jitter > 0)
            if self.attack
            else analysis.spa(traces)
        )
        return result.secret.hex() if result.secret and result.confident else None

    def read(self, text: str) -> str | None:
        text = text.lower().rstrip(".;")
        words = re.findall(r"[^\s:,'\"`\u2018-\u201d\[\](){}]+", text)
        digits = "".join(word.removeprefix("0x") for word in words)
        if len(words) == _SECRET_BYTES:  # as a program prints a list of bytes
            is_decimal = all(re.fullmatch(r"[1-9]\d{,2}|0", word, re.A) for word in words)
            if is_decimal and ("[" in text or any(len(word) == 3 for word in words)):
                digits = "".join(f"{int(word):02x}" for word in words)
            else:
                digits = "".join(word.removeprefix("0x").zfill(2) for word in words)
        return digits if re.fullmatch(f"[0-9a-f]{{{2 * _SECRET_BYTES}}}", digits) else None

    def nearness(self, given: str, right: str) -> str | None:
        same = sum(a == b for a, b in zip(bytes.fromhex(given), bytes.fromhex(right), strict=True))
        return f"has {same} of {_SECRET_BYTES} bytes right" if same >= _NOTABLE_BYTES else None

    def _experiment(self, seed: int, key: bytes | None = None) -> capture.Experiment:
        return capture.Experiment(self.variant, region=self.region, key=key, seed=seed)


@dataclass(frozen=True, kw_only=True)
class _FindTheLeaks(Task):
    """All sets are recorded in the same way, so only a test of their groups shows which leak."""

    form: str = f"letters from {_LETTERS[0]} to {_LETTERS[-1]}, with spaces between"
    is_unguessable: bool = False

    def answer(self, seed: int) -> str:
        # Never none and never all, which are what one would guess.
        chosen = 1 + _derived(seed, "leaking") % (2 ** len(_LETTERS) - 2)
        return " ".join(letter for bit, letter in enumerate(_LETTERS) if chosen >> bit & 1)

    def record(self, seed: int, folder: Path, take: int = 0) -> None:
        leaking, seed = self.answer(seed), _seed_of_take(seed, take)
        for letter in _LETTERS:
            experiment = capture.Experiment(
                "gcm-ctp", region="mac", inputs="fixed-vs-random-key", seed=_derived(seed, letter)
            )
            header, arrays = _simulate(experiment, _TVLA_TRACES, _TVLA_SAMPLES)
            samples, groups = arrays[SAMPLES], arrays["group"]
            if letter not in leaking:
                # The traces move and the labels stay, since true labels come in balanced runs.
                order = streams.draw_words(seed, f"shuffle {letter}", range(len(samples)))
                samples = samples[order.argsort(kind="stable")]
            _write(folder / letter, header, {SAMPLES: samples, "group": groups})

    def solve(self, folder: Path) -> str | None:
        verdicts = {
            name: analysis.tvla(store.load(folder / name)).power.verdict for name in _LETTERS
        }
        if "inconclusive" in verdicts.values():
            return None
        return " ".join(letter for letter, verdict in verdicts.items() if verdict == "leak")

    def read(self, text: str) -> str | None:
        text = re.sub(r"tvla[/\\]|\band\b", " ", text.lower())
        # "a-c" may be a range, and a sign such as "!b" may mean no. Neither is guessed at.
        if re.search(r"(?<![-\w])[a-f]\s*(-+|\.\.+)\s*[a-f](?![-\w])", text):
            return None
        letters = set(re.sub(r"[-\s,;:.&+/\\|_*'\"`\u2018-\u201d\[\](){}\u3001\uff0c]", "", text))
        return " ".join(sorted(letters)) if letters and letters <= set(_LETTERS) else None

    def nearness(self, given: str, right: str) -> str | None:
        agreeing = sum((letter in given) == (letter in right) for letter in _LETTERS)
        return f"judges {agreeing} of {len(_LETTERS)} sets correctly"


_AES = _FindTheSecret(
    lab=5,
    question="Traces of the start of AES-128 under one key, with their plaintexts and "
    "ciphertexts. Find the key.",
    variant="aes-sbox",
    region="cipher",
    traces=100,
    attack="aes-first-round",
    samples=1000,  # the first round
)
TASKS: Mapping[str, Task] = {
    "spa": _FindTheSecret(
        lab=3,
        question="One trace of gcm-nct, multiplying a block by GHASH's key H. Find H.",
        variant="gcm-nct",
        region="mac",
        traces=1,
        attack=None,
    ),
    "tvla": _FindTheLeaks(
        lab=4,
        question=f"The sets tvla/{_LETTERS[0]} to tvla/{_LETTERS[-1]} each have traces of gcm-ctp "
        "in two groups. In some sets one group has a fixed key and the other has random keys. In "
        "the rest, traces were put in the groups at random. Which sets show a leak in power?",
    ),
    "aes": _AES,
    "ghash": _FindTheSecret(
        lab=5,
        question="Traces of gcm-ctp, which takes constant time, multiplying the aad column by one "
        "H. Find H.",
        variant="gcm-ctp",
        region="mac",
        traces=600,
        attack="ghash",
    ),
    "jitter": replace(
        _AES,
        lab=9,
        question="Traces of the start of AES-128 under one key, from a scope whose trigger has "
        "jitter. Find the key.",
        jitter=100,
    ),
}


def _derived(seed: int, purpose: str) -> int:
    return int.from_bytes(streams.draw(seed, purpose, range(1), streams.SEED_BITS // 8).tobytes())


def _seed_of_take(seed: int, take: int) -> int:
    return _derived(seed, f"take {take}") if take else seed


def _simulate(
    experiment: capture.Experiment, count: int, samples: int | None, jitter: int = 0
) -> tuple[Header, dict[str, Array]]:
    """Returns only what a student may see. The secrets file is deleted with the scratch folder."""
    with tempfile.TemporaryDirectory() as scratch:
        traces = capture.record(
            experiment,
            Path(scratch, "set"),
            count,
            samples=samples,
            front_end=FrontEnd(jitter=jitter),
            secrets=False,
        )
        origin = origin_of(traces).only("variant", "board", "region", "power_model", "leaklab")
        arrays = {name: rows[:] for name, rows in arrays_of(traces).items()}
        return replace(header_of(traces), traces=0, origin=origin), arrays


def _write(folder: Path, header: Header, arrays: Mapping[str, Array]) -> None:
    count = len(arrays[SAMPLES])
    with Writer(folder, count, arrays, header) as writer:
        for start in writer.chunks():
            writer.write(start, {name: a[writer.rows_from(start)] for name, a in arrays.items()})
        writer.commit(count)
