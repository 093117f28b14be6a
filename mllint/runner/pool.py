"""Runs tasks in worker processes, or in the current process if there are few tasks."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from mllint.runner.scheduler import SchedulableTask
from mllint.runner.tasks import InternalError, is_reraise_enabled
from mllint.sources.limits import run_with_large_stack
lazy from mllint.runner.workers import WorkerPool

_MIN_FILES_PER_WORKER = 4  # with fewer, starting a worker costs more than it saves


class TaskExecutor[J: SchedulableTask, R]:
    """Runs tasks, reusing the workers until the `with` block ends.

    `run_task` must catch its own exceptions. It and the tasks are pickled on platforms without `fork`.
    `on_poll` is called periodically with the path and the elapsed seconds of the longest-running task.
    """

    def __init__(
        self,
        run_task: Callable[[J], R],
        jobs: int | None,
        estimate_cost: Callable[[J], int],
        on_poll: Callable[[str, float], None] | None = None,
    ) -> None:
        self._on_poll = on_poll
        self._run_task = run_task
        self._max_workers = jobs  # None for one worker on each core
        self._estimate_cost = estimate_cost
        self._worker_pool: WorkerPool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._worker_pool:
            self._worker_pool.stop_workers()

    def run_tasks(self, tasks: Sequence[J], on_outcome: Callable[[J, R | InternalError], None]) -> None:
        """Call `on_outcome` with each task and its outcome, in order of completion."""
        default_worker_count = min(os.process_cpu_count() or 1, len(tasks) // _MIN_FILES_PER_WORKER)
        worker_count = min(self._max_workers or default_worker_count, len(tasks))
        outcomes: Iterable[tuple[J, R | InternalError]] = zip(
            tasks, map(self._run_in_process, tasks), strict=True
        )
        if worker_count > 1:
            self._worker_pool = self._worker_pool or WorkerPool(self._run_task, self._estimate_cost)
            outcomes = self._worker_pool.run_tasks(tasks, worker_count, self._on_poll)
        for task, outcome in outcomes:
            if isinstance(outcome, InternalError) and is_reraise_enabled():
                raise RuntimeError(f"{task.path}: {outcome.message}")
            on_outcome(task, outcome)

    def _run_in_process(self, task: J) -> R:
        if (on_poll := self._on_poll) is None:
            return self._run_task(task)
        start_time = time.monotonic()
        return run_with_large_stack(
            lambda: self._run_task(task), lambda: on_poll(task.path, time.monotonic() - start_time)
        )


def execute_tasks[J: SchedulableTask, R](
    run_task: Callable[[J], R], tasks: Sequence[J], jobs: int | None, estimate_cost: Callable[[J], int]
) -> dict[str, R | InternalError]:
    """Return the outcome of each task by path, in the order of `tasks`."""
    outcomes: dict[str, R | InternalError] = {}
    with TaskExecutor(run_task, jobs, estimate_cost) as executor:
        executor.run_tasks(tasks, lambda task, outcome: outcomes.update({task.path: outcome}))
    return {task.path: outcomes[task.path] for task in tasks}
