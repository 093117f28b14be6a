"""ML507: cross-validation folds that select an epoch on the rows whose score is the only result."""

from collections.abc import Iterator

from mllint.checks.diagnostics import RELATED_LOCATION, Diagnostic, TraceStep, format_name
from mllint.checks.holdouts import EventIndex, Holdout
from mllint.domain.events import Evaluation, ModelSelection
from mllint.domain.relations import has_common_rows
from mllint.domain.sites import Site
from mllint.rule_registry import RuleId


def check_selection_on_reported_fold(index: EventIndex) -> Iterator[Diagnostic]:
    if any(holdout.evaluations and not holdout.is_cross_validation for holdout in index.holdouts):
        return  # the folds only validate, or an inner split selects the epoch
    for holdout in index.holdouts:
        explicit = [evaluation for evaluation in holdout.evaluations if not evaluation.is_implicit]
        for evaluation in explicit:
            for fit in evaluation.fits:
                if any(has_common_rows(data.rows, evaluation.rows) for data in fit.early_stopping_data):
                    yield _create_diagnostic(fit.site, fit.site, evaluation, holdout)
        for selection in index.event_log.model_selections:
            selecting = [evaluation for evaluation in explicit if evaluation in selection.evaluations]
            if selecting and _selects_epoch(selection, selecting):
                yield _create_diagnostic(selecting[0].site, selection.site, selecting[0], holdout)


def _selects_epoch(selection: ModelSelection, evaluations: list[Evaluation]) -> bool:
    """Return whether `selection` chooses among the `evaluations` of one training run."""
    fits = [fit for evaluation in evaluations for fit in evaluation.fits]
    if (selection.is_retracted and not selection.is_confirmed) or len(
        {fit.training_run for fit in fits}
    ) != 1:
        return False
    epoch_loops = {loop for loop in fits[0].context.loops if not loop.is_over_folds}.difference(
        fits[0].training_run_loops
    )
    return len(set(fits)) > 1 or not epoch_loops.isdisjoint(evaluations[0].context.loops)


def _create_diagnostic(
    site: Site, selection_site: Site, evaluation: Evaluation, holdout: Holdout
) -> Diagnostic:
    return Diagnostic(
        RuleId.SELECTED_ON_REPORTED_FOLD,
        site,
        f"each fold's held-out rows (split on {RELATED_LOCATION}) select the epoch of"
        f" {format_name(evaluation.fits[0].name)}, and their score is the only result",
        "Select the epoch on a validation set that is split off each training fold, or evaluate on a"
        " separate test set.",
        holdout.site,
        (
            holdout.trace_step,
            TraceStep(selection_site, "select", "the held-out rows select the epoch here"),
            TraceStep(evaluation.site, "score", "the model is evaluated on the same rows here"),
        ),
    )
