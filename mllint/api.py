"""The public API. Every interface, the command included, goes through it."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property

from mllint.analysis.coverage_types import Coverage, CoverageItem
from mllint.config import ConfigResolver, RuleSelection, UsageError
from mllint.findings import Evidence, Finding, Location, Note
from mllint.project.discovery import discover_files
from mllint.runner.project_search import ProjectSearch
from mllint.runner.runner import LintRunner
from mllint.runner.tasks import InternalError, LintTask
from mllint.sources.files import list_ancestor_directories
lazy from mllint.sources.source import (
    Source,
    create_source_from_bytes,
    create_source_from_cells,
    create_source_from_text,
    read_source,
)

__all__ = ["InternalError", "Result", "UsageError", "lint_cells", "lint_paths", "lint_source"]

type StrPath = str | os.PathLike[str]


class Result:
    """The result of a run. Paths below the working directory are relative to it."""

    def __init__(self, runner: LintRunner, skipped_directories: Iterable[str] = ()) -> None:
        self._runner = runner
        self._working_directory = os.path.join(os.getcwd(), "")
        self._sources = dict(runner.unsaved_sources)
        diagnoses, suppressed = runner.merge_findings()
        findings = [self._relativize_finding(diagnosis.finding) for diagnosis in diagnoses]
        self._evidence = {
            finding: diagnosis.evidence for finding, diagnosis in zip(findings, diagnoses, strict=True)
        }
        self.findings: tuple[Finding, ...] = tuple(sorted(findings))
        self.files: tuple[str, ...] = tuple(sorted(map(self._to_display_path, runner.file_results)))
        self.skipped_directories: tuple[str, ...] = tuple(
            sorted(map(self._to_display_path, skipped_directories))
        )
        self.suppressed: int = suppressed
        self.errors: tuple[InternalError, ...] = tuple(
            sorted(error._replace(path=self._to_display_path(error.path)) for error in runner.get_errors())
        )

    @cached_property
    def coverage(self) -> Coverage:
        """The splits, models and evaluations of the run, and where their data was lost."""
        items, gaps = self._runner.merge_coverage()
        relative_gaps = {gap: self._relativize_finding(gap) for gap in gaps}
        relative_items = (
            CoverageItem(
                self._shorten_location(location), kind, tuple(relative_gaps[gap] for gap in item_gaps)
            )
            for location, kind, item_gaps in items
        )
        return Coverage(tuple(sorted(relative_items)), tuple(sorted(relative_gaps.values())))

    def source(self, path: str) -> Source:
        """Return the cells and lines of the file at `path`, which a finding or its trace names."""
        path = self._to_absolute_path(path)
        if path not in self._sources:
            self._sources[path] = read_source(path)
        return self._sources[path]

    def get_task(self, path: str) -> LintTask:
        """Return the task that analyses `path` as this run did. Not a stable interface."""
        return self._runner.create_task(self._to_absolute_path(path))

    def get_evidence(self, finding: Finding) -> Evidence:
        """Return the evidence of `finding`, empty if it is not in `findings`. Not a stable interface."""
        return self._evidence.get(finding, Evidence()).map_locations(self._shorten_location)

    def _to_absolute_path(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._working_directory, path))

    def _to_display_path(self, path: str) -> str:
        return path.removeprefix(self._working_directory)

    def _shorten_location(self, location: Location) -> Location:
        return Location(self._to_display_path(location.path), *location[1:])

    def _relativize_finding(self, finding: Finding) -> Finding:
        trace = tuple(
            Note(self._shorten_location(location), kind, label) for location, kind, label in finding.trace
        )
        return finding._replace(location=self._shorten_location(finding.location), trace=trace)


def lint_paths(
    paths: StrPath | Iterable[StrPath],
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] | None = None,
    extend_select: Iterable[str] | None = None,
    cache: bool = True,
    jobs: int | None = None,
    force_exclude: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Result:
    """Check files and directories. `progress` is called with the completed and the total file count."""
    if jobs is not None and jobs < 1:
        raise UsageError("jobs must be at least 1")
    config = ConfigResolver(RuleSelection(select, ignore, extend_select))
    files: set[str] = set()
    directories: set[str] = set()
    skipped_directories: set[str] = set()
    for argument in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = os.path.abspath(argument)
        if not os.path.lexists(path):
            raise UsageError(f"no such file or directory: {os.fspath(argument)}")
        if os.path.isdir(path):
            directories.add(path)
            # An excluded directory is checked if it is an argument, as an excluded file is.
            bypasses_exclude = not force_exclude and config.is_excluded(path, True)
            files.update(
                discover_files(
                    path, (lambda *_: False) if bypasses_exclude else config.is_excluded, skipped_directories
                )
            )
        elif not (force_exclude and config.is_excluded(path)):
            files.add(path)
    runner = LintRunner(config, cache=cache, jobs=jobs, progress=progress)
    runner.check_files(sorted(files), ProjectSearch(config, directories))
    checked_directories = (
        {parent for path in files for parent in list_ancestor_directories(path)}
        if skipped_directories
        else set()
    )
    return Result(runner, skipped_directories - checked_directories)


def lint_source(
    text: str | bytes,
    path: StrPath = "untitled.py",
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] | None = None,
    extend_select: Iterable[str] | None = None,
    force_exclude: bool = False,
) -> Result:
    """Check a script, or a notebook's JSON, as if it were saved at `path`. That file is not opened."""
    name = os.fspath(path)
    source = (
        create_source_from_text(text, name) if isinstance(text, str) else create_source_from_bytes(text, name)
    )
    return _lint_unsaved_source(source, RuleSelection(select, ignore, extend_select), force_exclude)


def lint_cells(
    cell_texts: Iterable[str],
    path: StrPath = "untitled.ipynb",
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] | None = None,
    extend_select: Iterable[str] | None = None,
    force_exclude: bool = False,
) -> Result:
    """Check code cells, in the order given, as if they were a notebook at `path`."""
    source = create_source_from_cells(cell_texts, os.fspath(path))
    return _lint_unsaved_source(source, RuleSelection(select, ignore, extend_select), force_exclude)


def lint_isolated_source(source: Source, select: Iterable[str]) -> Result:
    """Check `source` and its imports, without its callers and other stages. Not a stable interface."""
    runner = LintRunner(ConfigResolver(RuleSelection(select)), unsaved_sources={source.path: source})
    runner.check_files([source.path])
    return Result(runner)


def _lint_unsaved_source(source: Source, selection: RuleSelection, force_exclude: bool) -> Result:
    config = ConfigResolver(selection)
    # The host process can be a daemon or have threads, so it must not fork.
    runner = LintRunner(config, jobs=1, unsaved_sources={source.path: source})
    paths = [] if force_exclude and config.is_excluded(source.path) else [source.path]
    runner.check_files(paths, ProjectSearch(config) if os.path.isfile(source.path) else None)
    return Result(runner)
