"""ML504 to ML506: reported scores that are insufficient to assess a model."""

from collections.abc import Iterator

from mllint.checks.diagnostics import RELATED_LOCATION, Diagnostic, format_name
from mllint.checks.holdout_reuse import get_evaluated_models
from mllint.checks.holdouts import EventIndex
from mllint.checks.split_strategy import has_imbalance_evidence
from mllint.domain.events import MetricKind, ModelPurpose
from mllint.domain.relations import has_common_rows
from mllint.rule_registry import RuleId


def check_search_score_as_result(index: EventIndex) -> Iterator[Diagnostic]:
    searches = {fit.site for fit in index.event_log.fits if fit.is_search}
    for result in index.event_log.search_results:
        rows = result.fit.features.rows
        has_estimate = any(
            evaluation.site not in searches
            and not has_common_rows(fit.features.rows, evaluation.rows)
            and not fit.features.rows.origins.isdisjoint(rows.origins)
            for evaluation in index.all_evaluations
            for fit in evaluation.fits
        )
        if result.is_score and not has_estimate:
            message = (
                f"`best_score_` of {format_name(result.fit.name)} is the only performance estimate, and"
                f" it is optimistic because the same folds selected the hyperparameters ({RELATED_LOCATION})"
            )
            yield Diagnostic(
                RuleId.SEARCH_SCORE_AS_RESULT,
                result.site,
                message,
                "Use nested cross-validation, or evaluate the best model on a test set.",
                result.fit.site,
            )


def check_accuracy_on_imbalanced_data(index: EventIndex) -> Iterator[Diagnostic]:
    for evaluation in index.all_evaluations:
        fit = next(filter(has_imbalance_evidence, evaluation.fits), None)
        if fit and all(
            other.metric.kind is MetricKind.ACCURACY
            for other in index.evaluations.find_matching(evaluation.rows)
        ):
            message = (
                "accuracy is the only metric, though the classes are imbalanced (they are reweighted or"
                f" resampled for the fit on {RELATED_LOCATION})"
            )
            yield Diagnostic(
                RuleId.ACCURACY_ON_IMBALANCED,
                evaluation.site,
                message,
                "Report recall, precision or balanced accuracy too.",
                fit.site,
            )
            return


def check_missing_baseline(index: EventIndex) -> Iterator[Diagnostic]:
    evaluations = [evaluation for evaluation in index.all_evaluations if not evaluation.is_in_assert]
    first = next((evaluation for evaluation in evaluations if get_evaluated_models(evaluation)), None)
    if first and not any(
        fit.purpose is ModelPurpose.BASELINE for evaluation in evaluations for fit in evaluation.fits
    ):
        message = (
            f"{format_name(get_evaluated_models(first)[0].name)} is evaluated without a trivial baseline"
            " to compare its score with"
        )
        yield Diagnostic(
            RuleId.NO_BASELINE,
            first.site,
            message,
            "Evaluate a `DummyClassifier` or `DummyRegressor` on the same test set.",
        )
