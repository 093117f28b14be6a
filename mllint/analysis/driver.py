"""Computes the findings of a parsed program: interpretation, checks, then location resolution."""

from collections.abc import Mapping
from typing import NamedTuple

import mllint.frameworks  # noqa: F401  it registers the adapters
from mllint.analysis.coverage import compute_coverage
from mllint.analysis.coverage_types import ProgramCoverage
from mllint.analysis.locations import build_diagnosis
from mllint.analysis.verdicts import VERDICT_RULES, create_linked_verdict
from mllint.checks.diagnostics import Diagnostic
from mllint.checks.holdouts import EventIndex
from mllint.checks.suite import run_checks
from mllint.domain.events import EventLog
from mllint.domain.user_annotations import UserAnnotations
from mllint.findings import Diagnosis, LinkedVerdict
from mllint.interpreter.interpreter import Interpreter, UncalledFunctionResult
from mllint.project.import_resolution import Project
from mllint.project.program import Program
from mllint.rule_registry import RuleId
from mllint.semantics.python.strings import PLACEHOLDER_DELIMITER
from mllint.semantics.tabular.file_io import has_relevant_provenance

NO_WRITERS: Mapping[str, str] = frozendict()


class AnalysisResult(NamedTuple):
    findings: tuple[Diagnosis, ...]
    findings_if_uncalled: tuple[
        tuple[str, Diagnosis], ...
    ]  # each applies unless some file calls the function with that key
    called_functions: frozenset[str]
    saved_paths: frozenset[str]
    loaded_paths: frozenset[str]
    unprocessed_saved_paths: frozenset[str]
    has_model_events: bool
    linked_verdicts: tuple[LinkedVerdict, ...]
    coverage: tuple[ProgramCoverage, ...]


class InterpretationResult(NamedTuple):
    """The events, exceeded limits and data paths recorded while interpreting a program."""

    event_log: EventLog
    uncalled_results: list[UncalledFunctionResult]
    limit_diagnostics: list[Diagnostic]
    called_functions: frozenset[str]
    saved_paths: frozenset[str]
    loaded_paths: frozenset[str]
    unprocessed_saved_paths: frozenset[str]
    has_model_events: bool
    is_linked: bool  # whether a load received the value that another file or function saved


def interpret_program(
    program: Program, project: Project, annotations: UserAnnotations, writers: Mapping[str, str] = NO_WRITERS
) -> InterpretationResult:
    """Interpret `program`. `writers` maps each data path to the file that saves it, which runs first."""
    interpreter = Interpreter(project, annotations)
    interpreter.artifact_writers = dict(writers)
    interpreter.run_as_main(program)
    called = frozenset(function.qualified_key for function in interpreter.entered_functions.values())
    uncalled = interpreter.run_uncalled_functions(program.path)
    called |= {
        function.qualified_key
        for function in interpreter.entered_functions.values()
        if function.block.path != program.path
    }
    limit_diagnostics = [
        Diagnostic(
            RuleId.ANALYSIS_LIMIT,
            site,
            f"this code was only partly analysed: {description}",
            "Simplify the code, or review it manually for leakage.",
        )
        for description, site in interpreter.exceeded_limits.items()
    ]
    event_logs = [interpreter.event_log, *(result.event_log for result in uncalled)]
    split_origins = {
        origin
        for event_log in event_logs
        for split in event_log.splits
        for origin in split.partitions[0].origins
    }
    saved_paths = frozenset(
        path
        for path, value in interpreter.saved_files.items()
        if PLACEHOLDER_DELIMITER not in path and has_relevant_provenance(value, split_origins)
    )
    has_model_events = any(
        event_log.splits or event_log.fits or event_log.predictions or event_log.role_bindings
        for event_log in event_logs
    )
    loaded_paths = frozenset(interpreter.loaded_paths if has_model_events or interpreter.saved_files else ())
    plain_saves = (
        frozenset(path for path in interpreter.saved_files if PLACEHOLDER_DELIMITER not in path) - saved_paths
    )
    return InterpretationResult(
        interpreter.event_log,
        uncalled,
        limit_diagnostics,
        called,
        saved_paths,
        loaded_paths,
        plain_saves,
        has_model_events,
        interpreter.is_linked,
    )


def analyze_program(
    program: Program,
    project: Project,
    annotations: UserAnnotations,
    rules: frozenset[str],
    writers: Mapping[str, str] = NO_WRITERS,
) -> AnalysisResult:
    interpretation = interpret_program(program, project, annotations, writers)
    verdicts: list[LinkedVerdict] = []
    coverage: list[ProgramCoverage] = []

    def check_events(own_events: EventLog, function_key: str = "") -> list[Diagnostic]:
        event_log = interpretation.event_log + own_events if function_key else own_events
        index = EventIndex(event_log, annotations)
        coverage.append(compute_coverage(index, own_events, function_key))
        if not interpretation.is_linked:
            return run_checks(index, rules)
        diagnostics = run_checks(index, rules | VERDICT_RULES)
        verdicts.append(create_linked_verdict(event_log, diagnostics, project.programs))
        return [diagnostic for diagnostic in diagnostics if diagnostic.rule in rules]

    diagnostics = check_events(interpretation.event_log) if interpretation.event_log else []
    reported_nodes = {diagnostic.site.node for diagnostic in diagnostics}
    if_uncalled = tuple(
        (result.function_key, build_diagnosis(diagnostic))
        for result in interpretation.uncalled_results
        for diagnostic in check_events(result.event_log, result.function_key)
        if diagnostic.site.node not in reported_nodes
    )
    diagnostics += interpretation.limit_diagnostics if RuleId.ANALYSIS_LIMIT in rules else []
    findings = tuple(build_diagnosis(diagnostic) for diagnostic in diagnostics)
    return AnalysisResult(
        findings,
        if_uncalled,
        interpretation.called_functions,
        interpretation.saved_paths,
        interpretation.loaded_paths,
        interpretation.unprocessed_saved_paths,
        interpretation.has_model_events,
        tuple(verdicts),
        tuple(coverage),
    )
