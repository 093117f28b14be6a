"""Checks one file, isolating its exceptions from the results of other files."""

import gc
import os
from collections.abc import Mapping
from typing import NamedTuple

from mllint.domain.user_annotations import UserAnnotations
from mllint.findings import Diagnosis, Finding, Location
from mllint.project.import_resolution import FileSystemCache, Project
from mllint.project.relevance_filter import can_skip_analysis
from mllint.rule_registry import RuleId
from mllint.runner.suppressions import find_suppressions
from mllint.runner.tasks import FileResult, LintTask, create_internal_error
from mllint.sources.limits import AnalysisTimeoutError, run_with_timeout
from mllint.sources.source import SourceError, read_source
lazy from mllint.analysis.driver import analyze_program
lazy from mllint.project.program import Program


class AnalysisInputs(NamedTuple):
    """The arguments of an analysis. Run it under `mllint.sources.limits.run_with_large_stack`."""

    program: Program | None  # None when the file cannot be read
    project: Project
    annotations: UserAnnotations
    artifact_writers: Mapping[str, str]


def prepare_inputs(task: LintTask) -> AnalysisInputs:
    project = Project()
    return AnalysisInputs(
        project.load_program(task.unsaved_source or task.path),
        project,
        task.annotations,
        task.artifact_writers,
    )


def load_engine() -> None:
    """Import the analysis modules before forking, so that workers inherit them."""
    with GarbageCollectionPause():
        import mllint.analysis.driver
        import mllint.project.program  # noqa: F401


def check_file(task: LintTask, file_system_cache: FileSystemCache) -> FileResult:
    try:
        with GarbageCollectionPause():
            return run_with_timeout(lambda: _compute_file_result(task, Project(file_system_cache)))
    except AnalysisTimeoutError as error:
        # Without `dependencies`, the result is not cached.
        source_error = SourceError(0, 1, 1, str(error), is_limit=True)
        return FileResult((_create_source_error_finding(task.path, source_error),))
    except Exception as error:
        return FileResult(error=create_internal_error(task.path, error))


def _compute_file_result(task: LintTask, project: Project) -> FileResult:
    source = task.unsaved_source or read_source(task.path)
    for dependency in task.unsaved_dependencies:
        project.load_program(dependency)
    annotations = task.annotations
    # Configured callables can have any name, so the relevance filter cannot detect them.
    has_custom_roles = annotations.splitters or annotations.learning_steps or annotations.resamplers
    if not has_custom_roles and not task.unsaved_dependencies and can_skip_analysis(source, project):
        result = FileResult()
    else:
        result = _run_analysis(project.load_program(source), project, task)
    findings = list(result.findings)
    for path, program in project.programs.items():
        findings += (_create_source_error_finding(path, error) for error in program.errors)
    finding_paths = {finding.location.path for finding, _ in findings}
    finding_paths.update(finding.location.path for _, (finding, _) in result.findings_if_uncalled)
    if RuleId.UNTRACKED_DATA in task.rules:
        finding_paths.update(project.programs)
    suppressions = find_suppressions(source.path, source.cells)
    for path in sorted(finding_paths & project.programs.keys() - {source.path}):
        suppressions += find_suppressions(path, project.programs[path].cells)
    return result._replace(
        findings=tuple(findings), suppressions=tuple(suppressions), dependencies=project.get_dependencies()
    )


def _run_analysis(program: Program | None, project: Project, task: LintTask) -> FileResult:
    if program is None or not any(block.statements for block in program.blocks):
        return FileResult()
    try:
        analysis = analyze_program(program, project, task.annotations, task.rules, task.artifact_writers)
    except RecursionError:
        error = SourceError(
            program.blocks[0].cell, 1, 1, "the nesting depth exceeds the recursion limit", is_limit=True
        )
        return FileResult((_create_source_error_finding(program.path, error),))
    result = FileResult(
        analysis.findings,
        analysis.findings_if_uncalled,
        analysis.called_functions,
        analysis.saved_paths,
        analysis.loaded_paths,
    )
    return result._replace(
        has_model_events=analysis.has_model_events,
        coverage=analysis.coverage,
        linked_verdicts=analysis.linked_verdicts,
        unprocessed_saved_paths=analysis.unprocessed_saved_paths,
    )


def _create_source_error_finding(path: str, error: SourceError) -> Diagnosis:
    cell, line, column, cause, is_limit = error
    unit = "cell" if cell else "file"
    exclude_advice = f"add `{os.path.basename(path)}` to `exclude` in `[tool.mllint]`"
    if is_limit:
        rule, advice = RuleId.ANALYSIS_LIMIT, f"Split the code into smaller parts, or {exclude_advice}."
    else:
        rule, advice = RuleId.CANNOT_PARSE, f"Fix the error, or {exclude_advice}."
    location = Location(path, cell, line, column, line, column + 1)
    return Diagnosis(Finding(location, rule.value, f"The {unit} was not analysed: {cause}", advice))


class GarbageCollectionPause:
    """Disables garbage collection.

    Parsing allocates many objects and little garbage, so collection would take a third of the run time.
    """

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        gc.disable()

    def __exit__(self, *_: object) -> None:
        if self._was_enabled:
            gc.enable()
