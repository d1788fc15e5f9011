"""Rebuilds the experiment behind a stored set, so that the simulator can run its traces again."""

import re
from contextlib import suppress
from pathlib import Path

from leaklab.capture.experiment import KIT_PROTOCOL, SIMPLESERIAL_AES, Experiment, firmware_of
from leaklab.errors import LeaklabError
from leaklab.firmware.builder import DEFAULT_OPTIMISATION, OPTIMISATIONS
from leaklab.store import TraceSet
from leaklab.store.origin import origin_of


def repeat(traces: TraceSet, firmware: Path | None = None) -> Experiment:
    """Returns an experiment whose trace i has the inputs of the set's trace i.

    `firmware` is the ELF file or the cipher's folder, if the set is not of a kit's variant.
    """
    origin = origin_of(traces)
    names = {"key", "nonce", "aad", "plaintext"} & traces.columns.keys()
    level = re.search(rf"(?:^| )-({'|'.join(OPTIMISATIONS)})\b", origin.flags or "")
    elf = firmware if firmware and not firmware.is_dir() else None
    is_outside_aes = origin.variant == SIMPLESERIAL_AES
    experiment = Experiment(
        None if is_outside_aes else firmware if firmware and not elf else origin.variant,
        board=str(origin.board),
        cc=None if elf else "clang" if "clang" in (origin.compiler or "") else "gcc",
        opt=level[1] if level and not elf else DEFAULT_OPTIMISATION,
        elf=elf,
        protocol=SIMPLESERIAL_AES if is_outside_aes else KIT_PROTOCOL,
        region=origin.region or "all",
        mac_blocks=origin.mac_blocks or 1,
        length=origin.length,
        masks=origin.masks is not False,
        inputs=lambda row, _: {name: traces.columns[name][row].tobytes() for name in names},
    )
    if firmware_of(experiment)[1]["firmware_sha256"] != origin.firmware_sha256:
        raise LeaklabError("The firmware has changed since the set was recorded. Record it again.")
    # No set stores its masks. These two draw them again.
    experiment.batch = 1 if origin.batched_inputs else None
    with suppress(ValueError):
        experiment.seed, experiment.seed_is_given = int(origin.seed or "", 16), True
    return experiment
