"""A process pool in which a worker crash fails only the task that caused it.

`multiprocessing.Pool` hangs when a worker crashes, and `ProcessPoolExecutor` loses all pending tasks.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from mllint.runner.file_check import load_engine
from mllint.runner.scheduler import SchedulableTask, TaskScheduler
from mllint.runner.tasks import InternalError
from mllint.sources.limits import POLL_INTERVAL_SECONDS, run_with_large_stack
from mllint.syntax import native_parser

_CAN_FORK = sys.platform == "linux"
_GC_THRESHOLD = 300_000  # allows about 100 MB of garbage, so a short run never collects


class _Worker:
    def __init__(self, context: Any, run_task: Callable[[Any], object]) -> None:
        self.pipe, child_pipe = context.Pipe()
        self.process = context.Process(target=_run_worker_loop, args=(child_pipe, run_task), daemon=True)
        self.process.start()
        child_pipe.close()

    def send_tasks(self, tasks: Sequence[SchedulableTask]) -> None:
        self.tasks = deque(tasks)  # those without an outcome; the first is running
        self.task_start_time = time.monotonic()
        with suppress(OSError):  # `_receive_outcome` detects a terminated worker
            self.pipe.send(tasks)

    def close(self) -> None:
        self.process.join()
        self.pipe.close()


class WorkerPool:
    def __init__(self, run_task: Callable[[Any], object], estimate_cost: Callable[[Any], int]) -> None:
        self._run_task = run_task
        self._process_context = multiprocessing.get_context("fork" if _CAN_FORK else "spawn")
        self._scheduler = TaskScheduler(estimate_cost)
        self._idle_workers: list[_Worker] = []
        self._busy_workers: dict[Any, _Worker] = {}
        if _CAN_FORK:
            load_engine()

    def run_tasks(
        self, tasks: Sequence[Any], max_workers: int, on_poll: Callable[[str, float], None] | None
    ) -> Iterator[tuple[Any, Any]]:
        """Yield each task with its outcome, in order of completion. See `TaskExecutor` for `on_poll`."""
        self._scheduler.add_tasks(tasks)
        self._dispatch_tasks(max_workers)
        while self._busy_workers:
            if on_poll:
                oldest = min(self._busy_workers.values(), key=lambda worker: worker.task_start_time)
                on_poll(oldest.tasks[0].path, time.monotonic() - oldest.task_start_time)
            for pipe in wait(list(self._busy_workers), POLL_INTERVAL_SECONDS):
                finished = self._receive_outcome(self._busy_workers[pipe])
                self._dispatch_tasks(max_workers)
                yield finished

    def stop_workers(self) -> None:
        workers = [*self._idle_workers, *self._busy_workers.values()]
        for worker in workers:
            worker.process.kill()  # kill all before joining, since freeing their memory is slow
        for worker in workers:
            worker.close()

    def _dispatch_tasks(self, max_workers: int) -> None:
        while self._scheduler and len(self._busy_workers) < max_workers:
            worker = (
                self._idle_workers.pop()
                if self._idle_workers
                else _Worker(self._process_context, self._run_task)
            )
            self._busy_workers[worker.pipe] = worker
            worker.send_tasks(self._scheduler.pop_batch(worker, max_workers))

    def _receive_outcome(self, worker: _Worker) -> tuple[SchedulableTask, object]:
        task = worker.tasks.popleft()
        try:
            outcome = worker.pipe.recv()
        except EOFError, OSError:
            del self._busy_workers[worker.pipe]
            worker.close()
            self._scheduler.add_tasks(worker.tasks)
            return task, InternalError(task.path, _format_worker_exit(worker.process.exitcode))
        worker.task_start_time = time.monotonic()
        if not worker.tasks:
            self._idle_workers.append(self._busy_workers.pop(worker.pipe))
        return task, outcome


def _format_worker_exit(exit_code: int) -> str:
    """Return an error message for `exit_code`. A negative value is a signal number."""
    if exit_code < 0:
        return f"worker process terminated by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    return f"worker process exited with status {exit_code}"


def _run_worker_loop(pipe: Connection, run_task: Callable[[Any], object]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which stops the workers
    threading.Thread(target=_exit_with_parent, name="mllint-watch", daemon=True).start()
    native_parser.is_dedicated_process = True
    gc.freeze()  # otherwise collection would copy every page shared with the parent
    gc.set_threshold(_GC_THRESHOLD)

    def serve_tasks() -> None:
        with suppress(EOFError, BrokenPipeError, ConnectionResetError):
            while True:
                for task in pipe.recv():
                    pipe.send(run_task(task))

    run_with_large_stack(serve_tasks)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
