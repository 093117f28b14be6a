"""The expensive part of a section, which runs in a worker process: a file's overview and its fixes."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from mllint.findings import Finding
from mllint.fixes import fix_finding
from mllint.fixes.fix import split_lines
from mllint.output.html.locations import FindingIndex, SiteLocator
from mllint.output.html.view_model import FileOverview
from mllint.output.html.view_model_builder import build_overview
from mllint.project.import_resolution import FileSystemCache, Project
from mllint.project.relevance_filter import can_skip_analysis
from mllint.runner.file_check import GarbageCollectionPause, prepare_inputs
from mllint.runner.tasks import InternalError, LintTask, create_internal_error
from mllint.sources.limits import AnalysisTimeoutError, run_with_timeout
from mllint.sources.source import Source, read_source


class FixPreview(NamedTuple):
    title: str
    diff: tuple[str, ...]


class SectionTask(NamedTuple):
    path: str
    lint_task: LintTask | None  # None for a file that is not to be interpreted
    has_findings: bool
    fixable_findings: Sequence[tuple[Finding, Source]]


class SectionAnalysis(NamedTuple):
    overview: FileOverview
    fixes: Mapping[Finding, FixPreview | None]
    errors: Sequence[InternalError]


class SectionAnalyzer:
    def __init__(self, findings: Sequence[Finding]) -> None:
        self._finding_index = FindingIndex(findings)

    @cached_property
    def _file_system(self) -> FileSystemCache:  # created in the worker, since it cannot be pickled
        return FileSystemCache()

    def __call__(self, section_task: SectionTask) -> SectionAnalysis:
        errors: list[InternalError] = []
        overview = _run_capturing_errors(
            partial(self._compute_overview, section_task), f"the diagram of {section_task.path}", errors
        )
        fixes = {
            finding: _run_capturing_errors(
                partial(_create_fix_preview, finding, source), f"a fix for {section_task.path}", errors
            )
            for finding, source in section_task.fixable_findings
        }
        return SectionAnalysis(overview or FileOverview(), fixes, errors)

    def _compute_overview(self, section_task: SectionTask) -> FileOverview | None:
        if (task := section_task.lint_task) is None:
            return None
        source = task.unsaved_source or read_source(task.path)
        if not section_task.has_findings and can_skip_analysis(source, Project(self._file_system)):
            return None
        return build_overview(
            prepare_inputs(task._replace(unsaved_source=source)), SiteLocator(self._finding_index)
        )


def _create_fix_preview(finding: Finding, source: Source) -> FixPreview | None:
    fix = fix_finding(finding, source)
    if fix is None:
        return None
    lines = split_lines(fix.format_diff(finding.location.path))
    return FixPreview(fix.title, tuple(line.rstrip().expandtabs(4) for line in lines))


def _run_capturing_errors[T](
    function: Callable[[], T], description: str, errors: list[InternalError]
) -> T | None:
    """Return the result of `function`. On an exception, append it to `errors` and return None."""
    try:
        with GarbageCollectionPause():
            return run_with_timeout(function)
    except AnalysisTimeoutError:  # the section is shown without its diagram or fix
        return None
    except Exception as error:
        errors.append(create_internal_error(description, error))
        return None
