"""Each task is dispatched exactly once, according to worker affinity."""

import os
from typing import NamedTuple

from mllint.runner.scheduler import TaskScheduler


class Job(NamedTuple):
    path: str
    cost: int


def create_scheduler(costs: dict[str, int]) -> tuple[TaskScheduler, list[Job]]:
    jobs = [Job(os.path.abspath(name), cost) for name, cost in costs.items()]
    scheduler = TaskScheduler(lambda job: job.cost)
    scheduler.add_tasks(jobs)
    return scheduler, jobs


def pop_paths(scheduler: TaskScheduler, worker: str) -> list[str]:
    return [os.path.basename(job.path) for job in scheduler.pop_batch(worker, 2)]


def test_worker_finishes_its_directory_before_stealing_tasks() -> None:
    scheduler, _ = create_scheduler({"a/x/a1": 9, "a/y/a2": 8, "a/a3": 6, "a/a4": 4, "b/b1": 7, "c1": 5})
    worker_sequence = ["one", "two", "two", "one", "two", "one"]
    assert [pop_paths(scheduler, worker) for worker in worker_sequence] == [
        ["a1"],
        ["b1"],
        ["c1"],
        ["a2"],
        ["a3"],
        ["a4"],
    ]
    assert not scheduler


def test_repeated_task_is_assigned_to_the_same_worker() -> None:
    scheduler, jobs = create_scheduler({"large": 9, "small": 1})
    assert [pop_paths(scheduler, "one"), pop_paths(scheduler, "two")] == [["large"], ["small"]]
    scheduler.add_tasks(jobs)
    assert [pop_paths(scheduler, "two"), pop_paths(scheduler, "one")] == [["small"], ["large"]]


def test_only_low_cost_tasks_are_batched_and_not_the_last_ones() -> None:
    scheduler, jobs = create_scheduler({"huge": 900, "large": 800} | {f"{i}": 1 for i in range(200)})
    batches = []
    while scheduler:
        batches.append(pop_paths(scheduler, "one"))
    assert [len(batch) for batch in (*batches[:3], batches[-1])] == [1, 1, 4, 1]
    assert [*batch for batch in batches] == [os.path.basename(job.path) for job in jobs]
