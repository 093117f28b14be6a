"""Runs the passes: check each file, recheck the readers of saved artifacts, merge the results."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext

from mllint.analysis.coverage_types import Coverage
from mllint.config import ConfigResolver
from mllint.findings import Diagnosis
from mllint.runner.artifact_links import ArtifactGraph
from mllint.runner.merging import collect_coverage, merge_results
from mllint.runner.pool import TaskExecutor
from mllint.runner.project_search import ProjectSearch
from mllint.runner.tasks import FileResult, InternalError, LintTask
lazy from mllint.project.import_resolution import FileSystemCache
lazy from mllint.runner.cache import ResultCache
lazy from mllint.runner.file_check import check_file
lazy from mllint.runner.session_cache import acquire_file_system_cache
lazy from mllint.sources.source import Source


class LintRunner:
    def __init__(
        self,
        config_resolver: ConfigResolver,
        *,
        cache: bool = False,
        jobs: int | None = None,
        progress: Callable[[int, int], None] | None = None,
        unsaved_sources: Mapping[str, Source] | None = None,
    ) -> None:
        self._results: dict[str, FileResult] = {}
        self._related_paths: set[str] = set()  # checked only for their effect on the other files
        self._uses_cache_for_related_files = bool(unsaved_sources)
        self.unsaved_sources = unsaved_sources or {}
        self._config_resolver = config_resolver
        self._jobs = jobs
        self._progress_callback = progress
        self._artifact_graph = ArtifactGraph({})
        self._completed_count = self._total_count = 0
        self._cache = ResultCache() if cache else None

    @property
    def file_results(self) -> dict[str, FileResult]:
        """The results of the files that were passed to `check_files`."""
        return {path: result for path, result in self._results.items() if path not in self._related_paths}

    def check_files(self, paths: Sequence[str], project_search: ProjectSearch | None = None) -> None:
        """Check `paths`, and the files that `project_search` finds to be related to them."""
        on_poll = getattr(self._progress_callback, "report_running_file", None)  # the command's progress bar
        with (
            acquire_file_system_cache() if self.unsaved_sources else nullcontext() as file_system_cache,
            TaskExecutor(
                _FileChecker(file_system_cache), self._jobs, _estimate_task_cost, on_poll
            ) as executor,
        ):
            self._run_pass(paths, executor)
            self._artifact_graph = ArtifactGraph(self._results)
            scope = self._check_related_files(project_search, executor) if project_search else set(paths)
            self._run_pass(self._artifact_graph.select_readers(scope), executor)
        if self._cache:
            self._cache.evict_old_entries()

    def create_task(self, path: str) -> LintTask:
        rules, annotations = (
            self._config_resolver.get_project_rules(path),
            self._config_resolver.get_annotations(path),
        )
        writers = self._artifact_graph.collect_writers(path)
        return LintTask(
            path,
            rules,
            annotations,
            writers,
            self.unsaved_sources.get(path),
            self._get_unsaved_dependencies(path, writers.values()),
        )

    def merge_findings(self) -> tuple[list[Diagnosis], int]:
        return merge_results(self._results, self._config_resolver, self._related_paths)

    def merge_coverage(self) -> Coverage:
        return collect_coverage(self._results, self._related_paths)

    def get_errors(self) -> list[InternalError]:
        return [result.error for result in self._results.values() if result.error]

    def _check_related_files(
        self, project_search: ProjectSearch, executor: TaskExecutor[LintTask, FileResult]
    ) -> set[str]:
        """Check callers and other stages until a fixed point. Return the files linked to the named ones."""
        candidates = project_search.find_callers(self._results, self.unsaved_sources)
        scope = self._results.keys() | candidates
        searched_paths: set[str] = set()
        while True:
            if new_paths := sorted(candidates - self._results.keys()):
                self._related_paths.update(new_paths)
                if self._uses_cache_for_related_files and not self._cache:
                    self._cache = ResultCache()
                self._artifact_graph = ArtifactGraph({})
                self._run_pass(new_paths, executor)
                self._run_pass([path for path in new_paths if self._get_unsaved_dependencies(path)], executor)
                self._artifact_graph = ArtifactGraph(self._results)
            scope = self._artifact_graph.find_connected_files(scope)
            results = {path: self._results[path] for path in scope - searched_paths}
            if not results:
                return scope
            searched_paths |= scope
            candidates = project_search.find_stages(
                {path: result.loaded_paths for path, result in results.items()},
                {
                    path: result.saved_paths.union(
                        result.unprocessed_saved_paths if result.loaded_paths else ()
                    )
                    for path, result in results.items()
                },
            )

    def _get_unsaved_dependencies(self, path: str, writers: Iterable[str] = ()) -> tuple[Source, ...]:
        """Return the unsaved sources, other than `path`, that it or `writers` have been found to load."""
        return tuple(
            source
            for source in self.unsaved_sources.values()
            if source.path != path
            and any(
                source.path in result.dependencies.file_digests
                for dependent in (path, *writers)
                if (result := self._results.get(dependent)) and result.dependencies
            )
        )

    def _run_pass(self, paths: Sequence[str], executor: TaskExecutor[LintTask, FileResult]) -> None:
        self._total_count += len(paths)
        if paths:
            self._report_progress()
        cache_misses = []
        for task in [self.create_task(path) for path in paths]:
            if self._cache and task.is_cacheable and (result := self._cache.load_result(task)):
                self._record_result(task, result)
            else:
                cache_misses.append(task)
        executor.run_tasks(cache_misses, self._handle_outcome)

    def _handle_outcome(self, task: LintTask, outcome: FileResult | InternalError) -> None:
        result = FileResult(error=outcome) if isinstance(outcome, InternalError) else outcome
        if self._cache and task.is_cacheable:
            self._cache.store_result(task, result)
        self._record_result(task, result)

    def _record_result(self, task: LintTask, result: FileResult) -> None:
        if result.error and task.path in self._results:
            result = self._results[task.path]._replace(error=result.error)  # keep the first pass
        self._results[task.path] = result
        self._completed_count += 1
        self._report_progress()

    def _report_progress(self) -> None:
        if self._progress_callback:
            self._progress_callback(self._completed_count, self._total_count)


class _FileChecker:
    """Imports the analysis modules on the first call, so a fully cached run never imports them."""

    def __init__(self, file_system_cache: FileSystemCache | None) -> None:
        self._file_system_cache = file_system_cache

    def __call__(self, task: LintTask) -> FileResult:
        self._file_system_cache = self._file_system_cache or FileSystemCache()
        return check_file(task, self._file_system_cache)


def _estimate_task_cost(task: LintTask) -> int:
    try:
        return sum(map(os.path.getsize, {task.path, *task.artifact_writers.values()}))
    except OSError:
        return 0
