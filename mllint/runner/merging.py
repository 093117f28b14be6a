"""Merges the results of all files into one list of findings, independently of their order."""

from collections.abc import Iterable, Mapping, Set

from mllint.analysis.coverage_types import Coverage
from mllint.config import ConfigResolver
from mllint.findings import Diagnosis, Location
from mllint.rule_registry import RuleId, get_precedence
from mllint.runner.suppressions import SuppressionIndex
from mllint.runner.tasks import FileResult
from mllint.runner.verdicts import remove_refuted_findings
lazy from mllint.runner.callers import CallerIndex
lazy from mllint.runner.coverage_merging import merge_coverage


def merge_results(
    results: Mapping[str, FileResult], config_resolver: ConfigResolver, related_paths: Set[str] = frozenset()
) -> tuple[list[Diagnosis], int]:
    """Return the diagnoses to report and the number of suppressed findings.

    The results of `related_paths` contribute only findings whose location or trace is in another file.
    """
    diagnoses = remove_refuted_findings(_collect_findings(results), results.values())
    if related_paths:
        diagnoses = _select_for_named_files(diagnoses, results, related_paths)
    if any(
        result.coverage and RuleId.UNTRACKED_DATA in config_resolver.get_project_rules(path)
        for path, result in results.items()
    ):
        diagnoses += map(Diagnosis, collect_coverage(results, related_paths).gaps)
    enabled = (
        diagnosis
        for diagnosis in diagnoses
        if diagnosis.finding.rule in config_resolver.get_file_rules(path := diagnosis.finding.location.path)
        and (path in results or not config_resolver.is_excluded(path))
    )
    distinct = _remove_superseded_by_test_set(_deduplicate_by_location(enabled))
    suppressions = SuppressionIndex(
        suppression for result in results.values() for suppression in result.suppressions
    )
    reported = [
        diagnosis for diagnosis in distinct if not suppressions.try_suppress_finding(diagnosis.finding)
    ]

    # Suppressions in a partly analysed file are never reported as unused.
    incomplete_paths = {
        finding.location.path
        for finding, _ in diagnoses
        if finding.rule in (RuleId.CANNOT_PARSE, RuleId.ANALYSIS_LIMIT)
    }

    def get_executed_rules(path: str) -> frozenset[str]:
        return (
            config_resolver.get_file_rules(path)
            if path in results and path not in related_paths and path not in incomplete_paths
            else frozenset()
        )

    return [*reported, *map(Diagnosis, suppressions.report_unused_suppressions(get_executed_rules))], len(
        distinct
    ) - len(reported)


def _select_for_named_files(
    diagnoses: list[Diagnosis], results: Mapping[str, FileResult], related_paths: Set[str]
) -> list[Diagnosis]:
    named_paths = results.keys() - related_paths
    # ML001 in an imported module has no trace.
    untraced = {finding for path in named_paths for finding, _ in results[path].findings if not finding.trace}
    return [
        diagnosis
        for diagnosis in diagnoses
        if (finding := diagnosis.finding).location.path in named_paths
        or any(note.location.path in named_paths for note in finding.trace)
        or finding in untraced
    ]


def collect_coverage(results: Mapping[str, FileResult], related_paths: Set[str] = frozenset()) -> Coverage:
    """Return the coverage of a run. `related_paths` affect it, but their own items are left out."""
    programs = [(path, program) for path, result in results.items() for program in result.coverage]
    keys = {"", *_find_entry_points(results, {program.function_key for _, program in programs} - {""})}
    coverage = merge_coverage((path, program) for path, program in programs if program.function_key in keys)
    items = tuple(item for item in coverage.items if item.location.path not in related_paths)
    item_gaps = {gap for item in items for gap in item.gaps}
    return Coverage(
        items,
        tuple(gap for gap in coverage.gaps if gap in item_gaps or gap.location.path not in related_paths),
    )


def _collect_findings(results: Mapping[str, FileResult]) -> list[Diagnosis]:
    findings = [finding for result in results.values() for finding in result.findings]
    uncalled = [entry for result in results.values() for entry in result.findings_if_uncalled]
    entry_points = _find_entry_points(results, {key for key, _ in uncalled})
    return [*findings, *(finding for key, finding in uncalled if key in entry_points)]


def _find_entry_points(results: Mapping[str, FileResult], function_keys: set[str]) -> set[str]:
    """Return the `function_keys` that no file calls, except those that only test code uses."""
    uncalled = function_keys.difference(*(result.called_functions for result in results.values()))
    if not uncalled or len(results) == 1:
        return uncalled
    callers = CallerIndex(results.keys())
    return {key for key in uncalled if not callers.is_used_only_by_tests(_parse_function_key(key))}


def _parse_function_key(key: str) -> tuple[str, str]:
    """Return the path and the top-level name in a `Function.key`, which is `path::Class.function`."""
    path, _, qualified_name = key.rpartition("::")
    class_name, _, function_name = qualified_name.partition(".")
    return path, class_name or function_name


def _deduplicate_by_location(diagnoses: Iterable[Diagnosis]) -> list[Diagnosis]:
    by_location: dict[tuple[str, int, int, int], dict[str, Diagnosis]] = {}
    # The shortest trace is the easiest to follow.
    for diagnosis in sorted(diagnoses, key=lambda item: (len(item.finding.trace), item.finding)):
        finding = diagnosis.finding
        # One location can have several gaps, each with its own remedy.
        key = finding.message if finding.rule == RuleId.UNTRACKED_DATA else finding.rule
        by_location.setdefault(finding.location[:4], {}).setdefault(key, diagnosis)
    return [
        diagnosis
        for by_rule in by_location.values()
        for rule, diagnosis in by_rule.items()
        if by_rule.keys().isdisjoint(get_precedence(rule).at_same_location)
    ]


def _remove_superseded_by_test_set(diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    """Apply rule precedence per test set, since programs that share a file can report different rules."""
    reported = {(diagnosis.finding.rule, _get_test_set_key(diagnosis)) for diagnosis in diagnoses}

    def is_superseded(diagnosis: Diagnosis) -> bool:
        rules = get_precedence(diagnosis.finding.rule).for_same_test_set
        return any((rule, _get_test_set_key(diagnosis)) in reported for rule in rules)

    return [diagnosis for diagnosis in diagnoses if not is_superseded(diagnosis)]


def _get_test_set_key(diagnosis: Diagnosis) -> tuple[str, Location | None]:
    return diagnosis.finding.location.path, diagnosis.evidence.split
