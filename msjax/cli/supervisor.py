"""Watching the workers of a job on one host, and ending them all when one fails."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msjax.base.files import private
from msjax.runtime.process_groups import ARRIVALS

GRACE_SECONDS = 5  # between SIGTERM and SIGKILL
_POLL_SECONDS = 0.05
_LOG_END = 3000  # bytes of a failed worker's log that are shown


@dataclass
class Task:
    """What one worker runs, where its output goes, and whether that is shown too."""

    rank: int
    command: Sequence[str]
    variables: Mapping[str, str]
    log: Path
    shown: bool


class _Worker:
    def __init__(self, task: Task, arrivals: str) -> None:
        self.task, self._mark = task, Path(arrivals, str(task.rank))
        self.status: int | None = None
        self._position = 0
        with open(task.log, "wb", opener=private) as log:
            self._process = subprocess.Popen(
                task.command,
                env={**os.environ, **task.variables, ARRIVALS: arrivals},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # so that one signal reaches the processes that it starts too
            )

    @property
    def has_arrived(self) -> bool:
        return self._mark.exists()

    def send(self, number: int) -> None:
        if self.status is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)

    def poll(self) -> None:
        """Show what it has written since the last call, and if it has ended, end whatever it left running."""
        if self.status is not None:
            return
        if (status := self._process.poll()) is not None:
            self.send(signal.SIGKILL)
            self.status = status
        if self.task.shown and (text := self._log_from(self._position)):
            text = text if status is not None else text[: max(text.rfind(b"\n"), text.rfind(b"\r")) + 1]
            self._position += len(text)
            with contextlib.suppress(OSError):  # the reader has gone, and the log has it all
                sys.stdout.buffer.write(text)
                sys.stdout.buffer.flush()

    def _log_from(self, position: int) -> bytes:
        """A negative position counts from the end. The user may have deleted the log."""
        with contextlib.suppress(FileNotFoundError), self.task.log.open("rb") as log:
            log.seek(position if position >= 0 else max(os.fstat(log.fileno()).st_size + position, 0))
            return log.read()
        return b""

    def obituary(self) -> str:
        status = self.status or 0
        how = f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"
        end = "" if self.task.shown else self._log_from(-_LOG_END).decode(errors="replace").rstrip()
        return f"rank {self.task.rank} {how}. Its log is {self.task.log}" + (f", which ends:\n{end}" if end else ".")


def _failure(workers: Sequence[_Worker], overdue: bool, seconds: int) -> str | None:
    if dead := [worker for worker in workers if worker.status]:
        return "\nmsrun: ".join(worker.obituary() for worker in dead)
    absent = [worker for worker in workers if not worker.has_arrived]
    if len(absent) < len(workers):  # a program that never calls init() waits for nobody
        for worker in absent:
            if worker.status is not None or overdue:
                why = "ended without calling init()" if worker.status == 0 else f"did not call init() in {seconds} s"
                return f"rank {worker.task.rank} {why}, and others wait for it. Its log is {worker.task.log}."
    return None


def _end(workers: Sequence[_Worker]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    for worker in workers:
        worker.send(signal.SIGTERM)
    while any(worker.status is None for worker in workers):
        time.sleep(_POLL_SECONDS)
        for worker in workers:
            if time.monotonic() > deadline:
                worker.send(signal.SIGKILL)
            worker.poll()


def supervise(tasks: Sequence[Task], seconds: int) -> int:
    """Run the tasks to their end, and return the job's exit status. Each has `seconds` in which to call `init`."""
    received: list[int] = []
    workers: list[_Worker] = []
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, lambda got, _: received.append(got)))
        arrivals = stack.enter_context(tempfile.TemporaryDirectory(prefix="msrun-"))
        stack.callback(_end, workers)
        deadline = time.monotonic() + seconds
        workers.extend(_Worker(task, arrivals) for task in tasks)
        while any(worker.status is None for worker in workers):
            time.sleep(_POLL_SECONDS)
            if received:
                print(f"msrun: ending the job on {signal.Signals(received[0]).name}.", file=sys.stderr)
                return 128 + received[0]
            for worker in workers:
                worker.poll()
            if failure := _failure(workers, time.monotonic() > deadline, seconds):
                print(f"msrun: {failure}\nmsrun: ending the job.", file=sys.stderr)
                return 1
    return 0
