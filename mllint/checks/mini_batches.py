"""Mini-batches: the row selections of one training run, which are not partitions of a split."""

from collections.abc import Iterable
from itertools import takewhile

from mllint.domain.events import Evaluation, FitEvent, PredictionEvent
from mllint.domain.linear_expressions import LinearExpression, find_induction_variable
from mllint.domain.relations import DIFFERENT_ORIGIN, DISJOINT, compare_row_sets, has_common_rows
from mllint.domain.rows import RowOperation, RowSet, RowSubkind
from mllint.domain.sites import LoopExecution


def _find_varying_operations(rows: RowSet, loops: set[LoopExecution]) -> list[RowOperation]:
    return [
        operation
        for operation in rows.get_operations()
        if operation.is_narrowing and not loops.isdisjoint(operation.loops)
    ]


def _get_batch_loops(fit: FitEvent, excluded: Iterable[LoopExecution]) -> set[LoopExecution]:
    """Return the loops within the training run of `fit`, except those in `excluded`."""
    return {loop for loop in fit.context.loops if not loop.is_over_folds} - {
        *fit.training_run_loops,
        *excluded,
    }


def merge_batches(fit: FitEvent, evaluation: Evaluation) -> tuple[RowSet, RowSet]:
    """Return the rows of `fit` and of `evaluation`, each over all iterations of its mini-batch loop."""
    return (
        _merge_iterations(fit.features.rows, _get_batch_loops(fit, evaluation.context.loops)),
        _merge_iterations(evaluation.rows, set(evaluation.context.loops).difference(fit.context.loops)),
    )


def _merge_iterations(rows: RowSet, loops: set[LoopExecution]) -> RowSet:
    """Return `rows` without the slice that moves in `loops`, if the slices provably cover all rows."""
    if not loops or len(rows) != 1 or len(operations := _find_varying_operations(rows, loops)) != 1:
        return rows
    (subset,), (operation,) = rows, operations
    unsliced_rows = RowSet(
        [subset.replace(operations=subset.operations[: subset.operations.index(operation)])]
    )
    if not _covers_all_rows(operation, unsliced_rows):
        return rows
    return RowSet(
        [subset.replace(operations=tuple(other for other in subset.operations if other is not operation))]
    )


def _covers_all_rows(operation: RowOperation, rows: RowSet) -> bool:
    """Return whether the slice `operation` moves from the first of `rows` to the last during its loop."""
    start = (
        operation.selector[0]
        if operation.subkind is RowSubkind.BLOCK and isinstance(operation.selector, tuple)
        else None
    )
    induction_variable = find_induction_variable(start)
    if (
        not isinstance(start, LinearExpression)
        or induction_variable is None
        or len(start.terms) > 1
        or start.constant
    ):
        return False
    first, stop = induction_variable.bounds
    length = dict(stop.terms).get(rows.normalized, 0) if isinstance(stop, LinearExpression) else 0
    return first == 0 and round(length * dict(start.terms)[induction_variable], 6) == 1


class MiniBatchIndex:
    """Fit events, indexed by training run and syntax node."""

    def __init__(self, fits: Iterable[FitEvent]) -> None:
        self._steps: dict[object, list[FitEvent]] = {}
        for fit in fits:
            self._steps.setdefault((fit.training_run, fit.site.node), []).append(fit)

    def may_cover(self, prediction: PredictionEvent) -> bool:
        """Return whether another mini-batch of the model's training run may hold the predicted rows."""
        fit, rows = prediction.fit, prediction.features.rows
        if fit is None or prediction.features.role:
            return False
        # Within the loop, only a random draw is a mini-batch: a moving slice may be a walk-forward fold.
        operations = _find_varying_operations(fit.features.rows, _get_batch_loops(fit, ()))
        ended_loops = _get_batch_loops(fit, prediction.context.loops)
        if any(
            operation.is_random or not ended_loops.isdisjoint(operation.loops) for operation in operations
        ):
            return compare_row_sets(fit.features.rows, rows) not in (DISJOINT, DIFFERENT_ORIGIN)
        earlier = takewhile(
            lambda step: step is not fit, self._steps.get((fit.training_run, fit.site.node), ())
        )
        return any(
            step.features.rows != fit.features.rows and has_common_rows(step.features.rows, rows)
            for step in earlier
        )
