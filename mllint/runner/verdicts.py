"""Removes the findings of one stage that an analysis with a later stage refutes."""

from collections.abc import Iterable

from mllint.findings import Diagnosis, Finding, LinkedVerdict, Location
from mllint.rule_registry import RULES_CLEARED_BY_EVALUATION, RULES_DEMOTED_BY_EVALUATION, RuleId
from mllint.runner.tasks import FileResult


def remove_refuted_findings(diagnoses: list[Diagnosis], results: Iterable[FileResult]) -> list[Diagnosis]:
    verdicts_by_location: dict[Location, list[LinkedVerdict]] = {}
    for result in results:
        for verdict in result.linked_verdicts:
            for location in verdict.event_locations.union(location for _, location in verdict.findings):
                verdicts_by_location.setdefault(location, []).append(verdict)
    if not verdicts_by_location:
        return diagnoses
    return [
        diagnosis
        for diagnosis in diagnoses
        if not any(
            _is_refuted(diagnosis.finding, verdict)
            for location in {diagnosis.finding.location, *_get_event_locations(diagnosis.finding)}
            for verdict in verdicts_by_location.get(location, ())
        )
    ]


def _is_refuted(finding: Finding, verdict: LinkedVerdict) -> bool:
    """Return whether `verdict` covers the code in the trace of `finding`, and does not include `finding`."""
    if (finding.rule, finding.location) in verdict.findings:
        return False
    if not verdict.program_paths.issuperset(note.location.path for note in finding.trace):
        return False
    if finding.rule in RULES_DEMOTED_BY_EVALUATION:
        return (RuleId.FIT_BEFORE_INNER_SPLIT, finding.location) in verdict.findings
    locations = _get_event_locations(finding)
    return (
        finding.rule in RULES_CLEARED_BY_EVALUATION
        and bool(locations)
        and locations <= verdict.event_locations
    )


def _get_event_locations(finding: Finding) -> set[Location]:
    return {note.location for note in finding.trace if note.kind in ("fit", "score")}
