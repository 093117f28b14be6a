"""Assigns tasks to workers, preferring a worker that has already parsed the file or its imports."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from itertools import takewhile
from typing import Protocol

_MAX_BATCH_SIZE = 4
_BATCHES_PER_WORKER = 20  # a batch is full at this fraction (1/n) of a worker's remaining cost


class SchedulableTask(Protocol):
    @property
    def path(self) -> str: ...


class TaskScheduler[J: SchedulableTask]:
    """Task queues with affinity by top-level directory, and work stealing once all are assigned."""

    def __init__(self, estimate_cost: Callable[[J], int]) -> None:
        self._estimate_cost = estimate_cost
        self._pending_costs: dict[str, int] = {}  # by the path of each pending task
        self._total_cost = 0
        self._worker_by_path: dict[str, Hashable] = {}
        self._queues: defaultdict[Hashable, deque[deque[J]]] = defaultdict(deque)  # key None: unassigned

    def __bool__(self) -> bool:
        return bool(self._pending_costs)

    def add_tasks(self, tasks: Sequence[J]) -> None:
        self._pending_costs.update((task.path, self._estimate_cost(task)) for task in tasks)
        self._total_cost = sum(self._pending_costs.values())
        # Sort by descending cost, so that the run does not end with one worker on a large file.
        tasks = sorted(tasks, key=lambda task: -self._pending_costs[task.path])
        directories = [task.path.split(os.sep)[:-1] for task in tasks]
        common_depth = len(
            list(takewhile(lambda names: len(set(names)) == 1, zip(*directories, strict=False)))
        )
        queues: defaultdict[tuple[Hashable, ...], deque[J]] = defaultdict(deque)
        for task, directory in zip(tasks, directories, strict=True):
            queues[self._worker_by_path.get(task.path), *directory[common_depth : common_depth + 1]].append(
                task
            )
        for (worker, *_), queue in queues.items():
            self._queues[worker].append(queue)

    def pop_batch(self, worker: Hashable, worker_count: int) -> list[J]:
        target_total_cost = self._total_cost - self._total_cost / (worker_count * _BATCHES_PER_WORKER)
        tasks = [self._pop_task(worker)]
        while self._total_cost > target_total_cost and len(tasks) < _MAX_BATCH_SIZE:
            tasks.append(self._pop_task(worker))
        return tasks

    def _pop_task(self, worker: Hashable) -> J:
        worker_queues, unassigned_queues = self._queues[worker], self._queues[None]
        if unassigned_queues and not worker_queues:
            worker_queues.append(unassigned_queues.popleft())
        queues = worker_queues or max(self._queues.values(), key=lambda candidate: sum(map(len, candidate)))
        task = queues[0].popleft()
        if not queues[0]:
            queues.popleft()
        self._worker_by_path[task.path] = worker
        self._total_cost -= self._pending_costs.pop(task.path)
        return task
