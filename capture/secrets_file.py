"""The private file that holds a challenge set's key and seed, beside the set and not in it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from leaklab.capture.experiment import Experiment
from leaklab.capture.plans import PLANS
from leaklab.ciphers import hash_key, registry
from leaklab.errors import LeaklabError
from leaklab.store.format import is_trace_set


def secrets_path(trace_set: Path) -> Path:
    whole = Path(os.path.abspath(trace_set))  # noqa: PTH100 (links are left unresolved)
    return whole.with_name(whole.name + ".secrets.json")


@contextmanager
def keeping_secrets(trace_set: Path, experiment: Experiment, overwrite: bool) -> Iterator[None]:
    """Saves the secrets before the first trace, and keeps an older file until its set has gone."""
    path = secrets_path(trace_set)
    if path.exists() and not overwrite:
        raise LeaklabError(f"{path} holds another set's secrets. Move it, or add --overwrite.")
    draft = path.with_suffix(".partial.json") if is_trace_set(trace_set) else path
    _write(draft, experiment)
    try:
        yield
    except BaseException as error:
        if getattr(error, "__notes__", None):  # the writer's note that it kept some traces
            error.add_note(f"Their secrets are in {draft}.")
        else:
            draft.unlink()
        raise
    draft.replace(path)


def _write(path: Path, experiment: Experiment) -> None:
    content = {"seed": hex(experiment.seed)}
    if "key" not in PLANS[experiment.inputs].random:
        content["key"] = experiment.key.hex()
        if registry.variant(experiment.variant).algorithm == "aes-128-gcm":
            content["hash_key"] = hash_key(experiment.key).hex()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # only a new file takes the mode
    path.touch(mode=0o600, exist_ok=False)
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
