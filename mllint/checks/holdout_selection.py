"""ML502 and ML503: selection and early stopping on a test set, which take precedence over ML501."""

from collections.abc import Iterator, Sequence

from mllint.checks.diagnostics import RELATED_LOCATION, Diagnostic, TraceStep, format_name
from mllint.checks.holdout_reuse import (
    EvaluatedTestSet,
    FinalEvaluationIndex,
    check_repeated_evaluation,
    find_seed_averages,
    find_test_sets,
)
from mllint.checks.holdouts import EventIndex
from mllint.checks.row_set_index import RowSetIndex
from mllint.domain.events import Evaluation, MetricKind, ModelSelection
from mllint.domain.relations import has_common_rows
from mllint.domain.values import is_constant
from mllint.rule_registry import RuleId


def check_test_set_usage(index: EventIndex) -> Iterator[Diagnostic]:
    """ML501 to ML503."""
    selections: dict[Evaluation, ModelSelection] = {}
    for selection in index.event_log.model_selections:
        if (selection.is_confirmed or not selection.is_retracted) and _has_multiple_candidates(selection):
            selections.update(
                {
                    evaluation: selection
                    for evaluation in selection.evaluations
                    if evaluation not in selections
                }
            )
    final_evaluations = FinalEvaluationIndex(index)
    test_sets = [
        test_set
        for test_set in find_test_sets(index)
        if not final_evaluations.has_later_independent_evaluation(test_set.rows, test_set.evaluations)
    ]
    averages = find_seed_averages(index)
    reported = RowSetIndex[EvaluatedTestSet]((), lambda test_set: test_set.rows)
    for test_set in test_sets:
        if diagnostics := [
            *_check_selection_on_test_set(test_set, selections),
            *_check_tuning_on_test_set(test_set),
            *_check_early_stopping_on_test_set(test_set),
        ]:
            reported.add_event(test_set)
            yield from diagnostics
    for test_set in test_sets:
        if not reported.find_within(test_set.rows) and (
            diagnostics := list(check_repeated_evaluation(test_set, averages))
        ):
            reported.add_event(test_set)
            yield from diagnostics
    yield from _check_calibration_on_test_set(index, final_evaluations)


def _has_multiple_candidates(selection: ModelSelection) -> bool:
    """Return whether the scores of `selection` belong to several models, thresholds or blends."""
    evaluations = selection.evaluations
    if selection.is_repeated or any(
        evaluation.metric.kind in (MetricKind.CURVE, MetricKind.HISTORY) for evaluation in evaluations
    ):
        return True
    if len({frozenset(evaluation.fits) for evaluation in evaluations}) > 1 or any(
        map(_is_trained_in_loop, evaluations)
    ):
        return True
    is_repeated = len({evaluation.site.node for evaluation in evaluations}) < len(evaluations) or any(
        evaluation.context.loops for evaluation in evaluations
    )
    return is_repeated and _varies_decision_rule(evaluations)


def _is_trained_in_loop(evaluation: Evaluation) -> bool:
    """Return whether the model of `evaluation` has other weights in each iteration of an enclosing loop."""
    loops = evaluation.context.loops
    return bool(loops) and any(
        fit.training_run_loops or not set(loops).isdisjoint(fit.context.loops) for fit in evaluation.fits
    )


def _varies_decision_rule(evaluations: Sequence[Evaluation]) -> bool:
    """Return whether repeated `evaluations` of one model vary its post-processing, and not its input rows."""
    if len({evaluation.rows.normalized for evaluation in evaluations}) > 1:
        return False
    predictions = {prediction for evaluation in evaluations for prediction in evaluation.predictions}
    options = {prediction.options for prediction in predictions}
    if len(options) > 1 or not all(is_constant(option) for group in options for option in group):
        return True
    first = evaluations[0]
    if first.context.loops and any(
        first.context.loops[-1] in operation.loops for operation in first.rows.get_operations()
    ):
        return False
    is_prediction_reused = len(predictions) < len(evaluations) or any(
        not set(first.context.loops).issubset(prediction.context.loops) for prediction in first.predictions
    )
    return is_prediction_reused or len(first.fits) > 1


def _check_selection_on_test_set(
    test_set: EvaluatedTestSet, selections: dict[Evaluation, ModelSelection]
) -> Iterator[Diagnostic]:
    selecting = [evaluation for evaluation in test_set.evaluations if evaluation in selections]
    if selecting:
        # As with ML501, a choice exists from the second model on.
        evaluation = next(
            (evaluation for evaluation in selecting if evaluation.predictions != selecting[0].predictions),
            selecting[0],
        )
        selection = selections[evaluation]
        yield Diagnostic(
            RuleId.SELECTED_ON_TEST,
            evaluation.site,
            f"this score on {test_set.description} is used to select a model or setting"
            f" ({selection.description}, {RELATED_LOCATION}),"
            " and no independent test set is evaluated afterwards",
            "Select on a validation set or by cross-validation, and evaluate on the test set once,"
            " at the end.",
            selection.site,
            (
                test_set.holdout.trace_step,
                TraceStep(evaluation.site, "score", "the test score is computed here"),
                TraceStep(selection.site, "select", "the selection uses that score here"),
            ),
            split=test_set.holdout.site,
        )


def _check_tuning_on_test_set(test_set: EvaluatedTestSet) -> Iterator[Diagnostic]:
    for evaluation in test_set.evaluations:
        for search in (fit.tuning_search for fit in evaluation.fits):
            if (
                search
                and search.features.rows.is_exact
                and has_common_rows(search.features.rows, test_set.rows)
            ):
                yield Diagnostic(
                    RuleId.SELECTED_ON_TEST,
                    search.site,
                    f"{format_name(search.name)} selects hyperparameters on"
                    f" {format_name(search.features)},"
                    f" which includes {test_set.description} (evaluated on {RELATED_LOCATION})",
                    "Run the search on the training set only.",
                    evaluation.site,
                    (
                        test_set.holdout.trace_step,
                        TraceStep(search.site, "select", "the search uses the test set here"),
                        TraceStep(evaluation.site, "score", "the model is evaluated on the test set here"),
                    ),
                    split=test_set.holdout.site,
                )


def _check_early_stopping_on_test_set(test_set: EvaluatedTestSet) -> Iterator[Diagnostic]:
    for evaluation in test_set.evaluations:
        for fit in evaluation.fits if not evaluation.is_implicit else ():
            monitored = [
                data for data in fit.early_stopping_data if has_common_rows(data.rows, test_set.rows)
            ]
            if monitored:
                yield Diagnostic(
                    RuleId.EARLY_STOPPING_ON_TEST,
                    fit.site,
                    f"the test set {format_name(monitored[0], 'passed here')} controls"
                    f" the training of {format_name(fit.name)} (early stopping, checkpoint or"
                    f" learning rate) and is then used to evaluate it on {RELATED_LOCATION}",
                    "Split a validation set off the training set, and monitor that during training.",
                    evaluation.site,
                    (
                        test_set.holdout.trace_step,
                        TraceStep(fit.site, "fit", "the test set controls training here"),
                        TraceStep(evaluation.site, "score", "the model is evaluated on the test set here"),
                    ),
                    split=test_set.holdout.site,
                )


def _check_calibration_on_test_set(
    index: EventIndex, final_evaluations: FinalEvaluationIndex
) -> Iterator[Diagnostic]:
    for fit in index.event_log.fits:
        rows = fit.features.rows
        holdout = fit.calibrated_fit and index.find_test_holdout(rows, fit.calibrated_fit, fit.features)
        if holdout and not final_evaluations.has_later_independent_evaluation(rows, [fit]):
            message = (
                f"{format_name(fit.name)} is calibrated on the test set"
                f" {format_name(fit.features, 'passed here')} {holdout.split_location_text},"
                " and no independent test set is evaluated afterwards"
            )
            advice = "Calibrate on a validation set that is split off the training set."
            yield Diagnostic(
                RuleId.SELECTED_ON_TEST,
                fit.site,
                message,
                advice,
                holdout.site,
                (holdout.trace_step, TraceStep(fit.site, "select", "the calibration uses the test set here")),
                split=holdout.site,
            )
