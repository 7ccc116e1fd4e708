"""Running fits in another process, so that they never stall scoring and a crash in one costs only that fit."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from producers.errors import DetectorError

Value = TypeVar("Value")

_NICENESS = 15


class FitError(DetectorError):
    """The fit raised or its process died. The next one starts afresh."""


class Trainer:
    """One job at a time. The process starts with the first job and ends with its parent."""

    def __init__(self, waited_for: bool = False) -> None:
        """Its process gives way to scoring, unless scoring waits for it anyway."""
        self._niceness = max(0 if waited_for else _NICENESS, os.nice(0))
        self._thread = ThreadPoolExecutor(1, "trainer")
        self._running: tuple[BaseProcess, Connection] | None = None
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, function: Callable[..., Value], *arguments: Any) -> Future[Value]:
        """Never blocks. The future raises `FitError`."""
        return self._thread.submit(self._call, function, arguments)

    def close(self) -> None:
        """Abandons a running fit."""
        with self._lock:
            self._closed = True
            if self._running:
                self._running[0].kill()
                self._running[0].join()
        self._thread.shutdown(cancel_futures=True)

    def _call(self, function: Callable[..., Value], arguments: tuple[Any, ...]) -> Value:
        try:
            connection = self._connect()
            connection.send((function, arguments))
            value: Value
            value, failure = connection.recv()
        except (EOFError, OSError):
            raise FitError("the trainer's process ended during a fit") from None
        if failure:
            raise FitError(failure)
        return value

    def _connect(self) -> Connection:
        with self._lock:
            if self._closed:
                raise EOFError
            if not self._running or not self._running[0].is_alive():
                context = multiprocessing.get_context("spawn")
                ours, theirs = context.Pipe()
                process = context.Process(target=_serve, args=(theirs,), name="detector-trainer", daemon=True)
                start_deaf_to_interrupts(process)
                theirs.close()
                os.setpriority(os.PRIO_PROCESS, process.pid or 0, self._niceness)
                self._running = process, ours
            return self._running[1]


def start_deaf_to_interrupts(process: BaseProcess) -> None:
    """Ctrl-C is for the parent, which then ends the process. It inherits the block, which so covers its imports too."""
    resource_tracker.ensure_running()  # starting that would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(connection: Connection) -> None:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    try:
        while True:
            function, arguments = connection.recv()
            try:
                reply: tuple[Any, str | None] = function(*arguments), None
            except Exception as error:
                reply = None, str(error) if isinstance(error, DetectorError) else f"{type(error).__name__}: {error}"
            connection.send(reply)
    except (EOFError, OSError):
        return
