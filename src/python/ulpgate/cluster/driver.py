"""Cuts commands into shards, hands them to Dask, and passes on what comes back."""

import os
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from pathlib import Path

import cloudpickle
from distributed import Client, Future, KilledWorker, as_completed

from .._errors import UsageError
from . import shard
from .connection import connect
from .request import Command, Request
from .shard import Outcome, Task

Answer = Callable[[str, str], None]

_FINDINGS = 1
_RETRIES = 2
_MOST_SHARDS = 1_000_000  # that --shard takes
# A sweep's shards cost little to start, and a lost one should lose little.
_SWEEP_SHARDS_PER_THREAD = 8


class ClusterError(Exception):
    """The cluster could not finish the run."""


def drive(request: Request, answer: Answer) -> None:
    room = _MOST_SHARDS // request.part[1]
    if request.shards > room:
        raise UsageError(f"--shards times the N of --shard may be {_MOST_SHARDS} at most")
    tasks = [_task(request, command) for command in request.commands]
    with connect(request.scheduler, min(request.workers, request.shards or request.workers)) as client:
        threads = _threads(client, answer)
        count = request.shards or min(threads * _shards_per_thread(request), room)
        places: dict[Future[Outcome], tuple[int, int]] = {}
        for which, (command, task) in enumerate(zip(request.commands, tasks, strict=True)):
            futures = _submit(client, task, command, _flags(request, command, count))
            places.update({future: (which, number) for number, future in enumerate(futures)})
        kept: set[str] = set()
        corpus = request.commands[0].corpus
        for done, (which, number, outcome) in enumerate(_outcomes(client, places), 1):
            if outcome["status"] == shard.BAD_INPUT:
                raise UsageError(f"on the worker {outcome['worker']}: {outcome['text']}")
            if corpus:
                _store(outcome["entries"], corpus)
                kept.update(outcome["entries"])
            for remark in outcome["remarks"]:
                answer("remark", remark)
            answer(f"result {which} {number} {done / (count * len(tasks))} {outcome['worker']}", outcome["text"])
            if outcome["status"] == _FINDINGS and request.commands[which].until_finding:
                break
    if corpus:
        for name in tasks[0]["entries"].keys() - kept:
            (corpus / name).unlink(missing_ok=True)


def _threads(client: Client, answer: Answer) -> int:
    if not client.nthreads():
        answer("note", "The cluster has no worker yet. Waiting for one.")
        client.wait_for_workers(1)
    return max(sum(client.nthreads().values()), 1)


def _shards_per_thread(request: Request) -> int:
    return _SWEEP_SHARDS_PER_THREAD if request.commands[0].name == "sweep" else 1


def _task(request: Request, command: Command) -> Task:
    # An implementation that is no file here may have a name, or be installed on the workers.
    names = [name if os.path.isfile(name) else name.rpartition(":")[0] for name in command.implementations]
    return Task(
        program=request.program if request.scheduler == "local" else None,
        version=request.version,
        folder=os.getcwd(),
        fingerprints={name: shard.fingerprint(Path(name)) for name in names + command.files if os.path.isfile(name)},
        command=command.name,
        words=[*command.flags, "--", *command.implementations],
        baseline=command.baseline.read_bytes() if command.baseline else None,
        entries=shard.read_entries(command.corpus) if command.corpus else {},
    )


def _flags(request: Request, command: Command, count: int) -> list[str]:
    if command.name == "fuzz":
        return [f"--seed={(command.seed + number) % 2**64}" for number in range(count)]
    # Shard I/N has every Nth batch from the Ith on. These share those among them.
    index, parts = request.part
    return [f"--shard={index + number * parts}/{parts * count}" for number in range(count)]


def _submit(client: Client, task: Task, command: Command, flags: list[str]) -> "list[Future[Outcome]]":
    # As bytes, which the scheduler passes on without having ulpgate.
    cloudpickle.register_pickle_by_value(shard)
    packed = cloudpickle.dumps((shard.run_shard, task, command.corpus.name if command.corpus else ""))

    def run(flag: str) -> "Outcome":
        function, shared, leaf = cloudpickle.loads(packed)
        outcome: Outcome = function(shared, flag, leaf)
        return outcome

    batch = uuid.uuid4().hex
    keys = [f"ulpgate-{batch}-{number}" for number in range(len(flags))]
    return client.map(run, flags, key=keys, retries=_RETRIES)


def _outcomes(client: Client, places: "dict[Future[Outcome], tuple[int, int]]") -> Iterator[tuple[int, int, Outcome]]:
    for future in as_completed(list(places), loop=client.loop):
        try:
            outcome = future.result()
        except KilledWorker as error:
            raise ClusterError(f"one shard's workers kept dying, the last being {error.last_worker.address}") from error
        except CancelledError as error:
            raise ClusterError(f"the scheduler has gone, or has cancelled a shard: {error}") from error
        except Exception as error:
            raise ClusterError(f"a shard failed {_RETRIES + 1} times: {error}") from error
        yield *places.pop(future), outcome
        future.release()  # or Dask would run it again if its worker died


def _store(entries: dict[str, bytes], corpus: Path) -> None:
    for name, entry in entries.items():
        (corpus / name).write_bytes(entry)
