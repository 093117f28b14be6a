"""Generates the fixes for a lint result, isolating failures per file."""

import os
from collections.abc import Iterator, Sequence, Set
from itertools import groupby
from typing import NamedTuple

from mllint.api import InternalError, Result
from mllint.findings import Finding
from mllint.fixes.fix import Fix
from mllint.fixes.rewrites.registry import REWRITES
from mllint.fixes.verification import fix_source
from mllint.runner.pool import execute_tasks
from mllint.runner.tasks import create_internal_error
from mllint.sources.source import Source


class _FixTask(NamedTuple):
    path: str
    source: Source
    rules: Set[str]
    excluded_findings: Set[Finding]


def generate_fixes(
    result: Result, findings: Sequence[Finding], jobs: int | None = None
) -> Iterator[tuple[str, Fix | InternalError]]:
    """Yield each checked path with its fix for `findings`. Files that were only imported are skipped.

    All fixes are computed before the first is yielded, so no module is written during verification.
    """
    requested, checked_paths = set(findings), set(result.files)
    tasks: dict[object, _FixTask] = {}  # keyed by file identity, so links to one file share a task
    for path, group in groupby(result.findings, lambda finding: finding.location.path):
        file_findings = set(group)
        rules = {finding.rule for finding in file_findings & requested}
        if path in checked_paths and not rules.isdisjoint(REWRITES):
            task = _FixTask(path, result.source(path), rules, file_findings - requested)
            file_identity = _get_file_identity(task.source.path)
            if file_identity not in tasks or os.path.islink(tasks[file_identity].source.path):
                tasks[file_identity] = task
    for path, outcome in execute_tasks(_run_fix_task, sorted(tasks.values()), jobs, _estimate_cost).items():
        if outcome:
            yield path, outcome


def _get_file_identity(path: str) -> object:
    """Return a key that all symlinks and hard links to `path` share."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    return status.st_dev, status.st_ino


def _run_fix_task(task: _FixTask) -> Fix | InternalError | None:
    try:
        return fix_source(task.source, task.rules, task.excluded_findings)
    except Exception as error:
        return create_internal_error(task.path, error, "while fixing: ")


def _estimate_cost(task: _FixTask) -> int:
    return sum(len(cell.code) for cell in task.source.cells)
