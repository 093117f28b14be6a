"""Counts the evaluations on each test set."""

from collections import defaultdict

from mllint.checks.holdout_reuse import (
    EvaluatedTestSet,
    find_test_sets,
    get_evaluated_models,
    is_in_refitting_loop,
)
from mllint.checks.holdouts import EventIndex
from mllint.domain.events import Evaluation
from mllint.output.html.locations import SiteLocator
from mllint.output.html.view_model import HoldoutUsage
from mllint.rule_registry import RuleId


def index_test_set_usage(
    event_index: EventIndex, locator: SiteLocator
) -> dict[Evaluation, list[HoldoutUsage]]:
    usages: dict[Evaluation, list[HoldoutUsage]] = defaultdict(list)
    for test_set in find_test_sets(event_index):
        usage = _summarize_test_set(test_set, locator)
        for evaluation in test_set.evaluations:
            usages[evaluation].append(usage)
    return dict(usages)


def _summarize_test_set(test_set: EvaluatedTestSet, locator: SiteLocator) -> HoldoutUsage:
    counted: dict[frozenset[object], Evaluation] = {}
    for evaluation in test_set.evaluations:
        if not any(evaluation.context.is_mutually_exclusive(other.context) for other in counted.values()):
            counted.setdefault(
                frozenset(fit.training_run for fit in get_evaluated_models(evaluation)), evaluation
            )
    is_in_loop = any(is_in_refitting_loop(evaluation, test_set) for evaluation in test_set.evaluations)
    # A helper that scores several test sets has one finding, which need not be about this one.
    rules = (
        (RuleId.TEST_SET_REUSED, RuleId.SELECTED_ON_TEST)
        if len(counted) > 1 or is_in_loop
        else (RuleId.SELECTED_ON_TEST,)
    )
    findings = locator.get_findings_at((evaluation.site for evaluation in test_set.evaluations), *rules)
    return HoldoutUsage(test_set.description, len(counted), is_in_loop, findings)
