"""Summarises an execution of several stages, so that the runner can remove the findings that it refutes."""

from collections.abc import Iterable

from mllint.analysis.locations import resolve_location
from mllint.checks.diagnostics import Diagnostic
from mllint.domain.events import EventLog
from mllint.findings import LinkedVerdict
from mllint.rule_registry import RULES_CLEARED_BY_EVALUATION, RULES_DEMOTED_BY_EVALUATION, RuleId

VERDICT_RULES = RULES_CLEARED_BY_EVALUATION | RULES_DEMOTED_BY_EVALUATION | {RuleId.FIT_BEFORE_INNER_SPLIT}


def create_linked_verdict(
    event_log: EventLog, diagnostics: Iterable[Diagnostic], program_paths: Iterable[str]
) -> LinkedVerdict:
    sites = {fit.site.node: fit.site for fit in event_log.fits}
    sites |= {evaluation.site.node: evaluation.site for evaluation in event_log.evaluations}
    return LinkedVerdict(
        frozenset(program_paths),
        frozenset(map(resolve_location, sites.values())),
        frozenset(
            (diagnostic.rule.value, resolve_location(diagnostic.site))
            for diagnostic in diagnostics
            if diagnostic.rule in VERDICT_RULES
        ),
    )
