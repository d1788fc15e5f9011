"""The capture loop."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from leaklab import store, workers
from leaklab.capture import answers, resuming
from leaklab.capture.experiment import Experiment
from leaklab.capture.inputs.batches import Batch, make_batch
from leaklab.capture.scopes.interface import Traces
from leaklab.capture.scopes.session import Scope, Session
from leaklab.capture.scopes.simulator import Simulator
from leaklab.ciphers import hash_key
from leaklab.errors import LeaklabError, check_range
from leaklab.option_names import option
from leaklab.simulator import FrontEnd
from leaklab.simulator.models import Choice
from leaklab.store.format import MAX_SAMPLES, MAX_TRACES, SAMPLES, Array
from leaklab.store.origin import Origin
from leaklab.store.secrets_file import Secrets
from leaklab.store.writer import Writer, check_destination

TRIAL_RUNS = 40
# Of the simulator, after its first ones. A commit takes a tenth as long as a chunk.
_CHUNKS_PER_COMMIT = 8
_ONLY_SIMULATOR = "A power model, a front end and a scheduler are only for the simulator."

# Where a chunk ends, and the events that its scope counted.
_Written = tuple[int, dict[str, int]]


def record(
    experiment: Experiment,
    path: str | PathLike[str],
    traces: int,
    *,
    scope: Scope | None = None,
    power: Choice | None = None,
    front_end: FrontEnd | None = None,
    samples: int | None = None,
    secrets: bool = True,
    overwrite: bool = False,
    resume: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int], object] | None = None,
) -> store.TraceSet:
    """Records traces into a set. Each reply is checked before its trace is kept.

    The default `scope` is the simulator, which uses `power` and `front_end`, and runs on `jobs`
    threads or on the Dask cluster at `scheduler`. `power` is from `simulator.load_model`, or a
    `PowerModel`; by default it is the board's model. `samples` is the width of a trace; by default
    it covers the region. With `secrets=False` the key and the seed go in a private file beside the
    set. `resume` finishes a set that the same call began, or begins it. `progress` is called with
    the number of traces done.
    """
    if scope and not hasattr(scope, "open"):
        raise LeaklabError("Get the scope from `scope_named`, or as `ChipWhisperer(scope=...)`.")
    path, jobs = Path(path), workers.choose_jobs(jobs)
    check_size(traces, samples)
    scope = choose_scope(scope, power, front_end)
    check_scheduler(scope, scheduler)
    if resume and overwrite:
        raise LeaklabError(f"Choose {option('resume')} or {option('overwrite')}, not both.")
    if earlier := resuming.find(path) if resume else None:
        experiment, samples = earlier.same_seed(experiment), samples or earlier.traces.width
    else:
        check_destination(path, overwrite)

    with scope.open(experiment) as session:
        recorder = Recorder(experiment, session, answers.choose(experiment), secrets)
        trial = recorder.batch(range(TRIAL_RUNS))
        prepared = session.prepare(trial, samples, earlier.header if earlier else None)
        header = session.header(describe(experiment, traces, secrets))
        if earlier:
            earlier.check_settings(header)
            last = range(len(earlier.traces))[-TRIAL_RUNS:]
            earlier.check_rows(last, _made_again(recorder, last, earlier))
        is_fast = session.driver.is_stateless
        writer = Writer(
            path,
            int(traces),
            recorder.arrays(trial, prepared),
            header,
            secrets=None if secrets else _secrets(experiment, trial),
            overwrite=overwrite,
            resume=earlier is not None,
            durable=not is_fast,
            is_fast=is_fast,
            chunk_rows=session.chunk_rows,
        )
        with writer, closing(_write_chunks(recorder, writer, jobs, scheduler)) as chunks:
            if progress and earlier:
                progress(len(earlier.traces))
            for done, totals in _to_commit(writer, chunks, is_fast):
                before = earlier.header.origin if earlier else Origin()
                writer.commit(done, before.plus(totals))
                if progress:
                    progress(done)
    return store.load(path)


def choose_scope(scope: Scope | None, power: Choice | None, front_end: FrontEnd | None) -> Scope:
    scope = scope or Simulator()
    if isinstance(scope, Simulator):
        return Simulator(power or scope.power, front_end or scope.front_end)
    if power or front_end:
        raise LeaklabError(_ONLY_SIMULATOR)
    return scope


def check_scheduler(scope: Scope, scheduler: str | None) -> None:
    if scheduler and not isinstance(scope, Simulator):
        raise LeaklabError(_ONLY_SIMULATOR)


def check_size(traces: int, samples: int | None) -> None:
    check_range("The number of traces", traces, 1, MAX_TRACES)
    if samples is not None:
        check_range("The number of samples in a trace", samples, 1, MAX_SAMPLES)


@dataclass(frozen=True)
class Recorder:
    """With the simulator, it can be sent to another machine."""

    experiment: Experiment
    session: Session
    answers: answers.Answers
    secrets: bool

    def __call__(self, rows: range) -> tuple[dict[str, Array], dict[str, int]]:
        batch = self.batch(rows)
        taken = self.session.acquire(batch)
        return self.arrays(batch, taken), taken.counts

    def batch(self, rows: range) -> Batch:
        return make_batch(
            self.experiment, self.session.dialect, rows, self.answers, fresh_nonces=not self.secrets
        )

    def arrays(self, batch: Batch, taken: Traces | None = None) -> dict[str, Array]:
        public = {
            name: rows for name, rows in batch.columns.items() if self.secrets or name != "key"
        }
        if taken is None:
            return public
        cycles = {} if taken.cycles is None else {"cycles": taken.cycles}
        return {SAMPLES: taken.codes, **public, **cycles}


def _made_again(recorder: Recorder, rows: range, earlier: resuming.Interrupted) -> dict[str, Array]:
    """Returns those of the rows' arrays that must come out as they did before."""
    if recorder.session.driver.is_stateless:
        if not earlier.has_other_noise:
            return recorder(rows)[0]
    elif not earlier.may_have_other_timing:
        return recorder.arrays(recorder.batch(rows))
    # The noise cannot be repeated, so only the cycle counts can show the same timing.
    if "cycles" not in earlier.traces.columns:
        earlier.refuse_timing()
    return {name: values for name, values in recorder(rows)[0].items() if name != SAMPLES}


def _write_chunks(
    recorder: Recorder, writer: Writer, jobs: int, scheduler: str | None
) -> Generator[_Written, None, None]:
    def write(rows: range, arrays: dict[str, Array], counts: dict[str, int]) -> _Written:
        writer.write(rows.start, arrays)
        return rows.stop, counts

    chunks = [writer.rows_from(start) for start in writer.chunks()]
    if scheduler:  # the traces come back here, so the workers need no shared disk
        with closing(workers.on_cluster(recorder, chunks, scheduler)) as results:
            yield from (write(rows, *result) for rows, result in zip(chunks, results, strict=True))
    elif recorder.session.driver.is_stateless:
        yield from workers.in_order(lambda rows: write(rows, *recorder(rows)), chunks, jobs)
    else:
        yield from (write(rows, *recorder(rows)) for rows in chunks)


def _to_commit(writer: Writer, chunks: Iterator[_Written], is_fast: bool) -> Iterator[_Written]:
    """Yields where to commit, with the totals up to there.

    It passes over chunks that are not worth a commit each, and those still being written.
    """
    totals: Counter[str] = Counter()
    waiting: list[_Written] = []
    for number, (done, counts) in enumerate(chunks):
        totals.update(counts)
        waiting.append((done, dict(totals)))
        is_due = not is_fast or number < _CHUNKS_PER_COMMIT or number % _CHUNKS_PER_COMMIT == 0
        if is_due and (written := sum(writer.has_written(end) for end, _ in waiting)):
            yield waiting[written - 1]
            del waiting[:written]
    yield from waiting[-1:]


def _secrets(experiment: Experiment, trial: Batch) -> Secrets:
    secrets = Secrets(seed=hex(experiment.seed))
    if experiment.key in map(bytes, trial.columns["key"]):
        secrets.key = experiment.key.hex()
        if experiment.cipher.algorithm == "aes-128-gcm":
            secrets.hash_key = hash_key(experiment.key).hex()
    return secrets


def describe(experiment: Experiment, traces: int, secrets: bool) -> Origin:
    origin = Origin(
        variant=experiment.cipher.name,
        board=experiment.board,
        region=experiment.region,
        mac_blocks=experiment.mac_blocks,
        inputs=experiment.inputs,
        length=experiment.length,
        seed=hex(experiment.seed) if secrets else None,
        verified=answers.can_verify(experiment.cipher),
        planned_traces=int(traces),
        leaklab=version("leaklab"),
    )
    if experiment.batch:
        origin |= Origin(batched_inputs=True)
    return origin | Origin(masks=experiment.masks) if experiment.cipher.mask_seed_bytes else origin
