"""Uses of computed scores: model selection, averaging, and uses that select nothing."""

from collections.abc import Iterable

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData
from mllint.domain.events import Direction, Evaluation, MetricKind, ModelSelection, ScoreAverage
from mllint.domain.lineage import FlagMark
from mllint.domain.name_heuristics import PartitionRole
from mllint.domain.sites import LoopExecution
from mllint.domain.values import DataReference, Value, get_contained_values

_EXTREMES = ("min", "max", "amin", "amax", "nanmin", "nanmax")
_AVERAGES = ("mean", "average", "nanmean", "fmean", "median", "nanmedian", "sum", "nansum", "describe")


def record_model_selection(
    scores: AbstractData,
    call: LibraryCall,
    description: str,
    is_repeated: bool = False,
    is_extreme_value: bool = False,
) -> AbstractData:
    """Record a selection by `scores`, and return its result.

    With `is_extreme_value`, the result is marked with the selection, so that a later use can retract it.
    """
    evaluations = tuple(
        evaluation
        for evaluation in scores.iter_marks(Evaluation)
        if evaluation.metric.kind is not MetricKind.REPORT or not is_extreme_value
    )
    if not evaluations or call.execution_context.is_in_assert:
        return scores
    selection = ModelSelection(
        call.site,
        call.execution_context.control_context,
        evaluations,
        description,
        is_repeated,
        is_extreme_value,
    )
    call.execution_context.event_log.model_selections.append(selection)
    return scores.with_marks(selection) if is_extreme_value else scores


def select_extreme(scores: AbstractData, call: LibraryCall, has_key: bool = False) -> AbstractData:
    """Return the result of a call such as `max` or `idxmin`, which selects unless it finds the worst."""
    finds_maximum = "max" in call.name or call.name == "nlargest"
    if is_worst_case(scores, Direction.MAXIMUM if finds_maximum else Direction.MINIMUM):
        return scores
    description = f"`{call.name}(key=...)`" if has_key else f"`{call.name}`"
    return record_model_selection(
        scores, call, description, is_extreme_value=call.name in _EXTREMES and not has_key
    )


def is_worst_case(scores: AbstractData, direction: Direction | None) -> bool:
    """Return whether the extreme in `direction` is provably the worst of `scores`."""
    if direction is None or FlagMark.UNKNOWN_DIRECTION in scores.lineage.marks:
        return False
    finds_minimum = direction is Direction.MINIMUM
    return all(
        evaluation.metric.is_higher_better is finds_minimum for evaluation in scores.iter_marks(Evaluation)
    )


def aggregate_scores(scores: AbstractData, call: LibraryCall) -> AbstractData:
    """Return the reduction `call.name` of a value without rows, and record what it does with scores."""
    if call.name in _EXTREMES:
        return select_extreme(scores, call)
    if call.name in _AVERAGES:
        record_average(scores, call, call.execution_context.loops)
    return scores


def record_average(scores: AbstractData, call: LibraryCall, outer_loops: tuple[LoopExecution, ...]) -> None:
    """Record that `scores` are averaged, separately for each iteration of `outer_loops`."""
    if evaluations := tuple(scores.iter_marks(Evaluation)):
        call.execution_context.event_log.averages.append(
            ScoreAverage(call.site, call.execution_context.control_context, evaluations, outer_loops)
        )


def retract_extremes(values: Iterable[Value]) -> None:
    """Record that the maxima and minima of scores in `values` are used as bounds, and select nothing."""
    for value in values:
        for member in (value, *get_contained_values(value)):
            if isinstance(member, DataReference):
                for selection in member.data.iter_marks(ModelSelection):
                    selection.is_retracted = True


def is_over_epochs(selection: ModelSelection) -> bool:
    """Return whether `selection` takes the extreme of a score over the finished epochs of a training run."""
    evaluation = selection.evaluations[-1]
    if evaluation.metric.kind is MetricKind.HISTORY:
        return True
    if evaluation.predicted_data.role is not PartitionRole.TEST or evaluation.metric.is_higher_better is None:
        return False
    ended_loops = set(evaluation.context.loops).difference(selection.context.loops)
    return any(
        loop in ended_loops and loop not in fit.training_run_loops and not loop.is_over_folds
        for fit in evaluation.fits
        for loop in fit.context.loops
    )


def combine_scores(operator: str, left: Value, right: Value, result: AbstractData) -> AbstractData:
    """Return `result`, the value of `left <operator> right`, where an operand holds a score."""
    if result.rows:
        for evaluation in result.iter_marks(Evaluation):
            evaluation.is_intermediate = True
        return result
    if holds_score(left) and holds_score(right) and operator in "-/":
        retract_extremes((left, right))  # a range, or a normalisation
    is_positive_factor = any(isinstance(factor, (int, float)) and factor > 0 for factor in (left, right))
    keeps_direction = (
        operator == "+"
        or (operator == "*" and is_positive_factor)
        or (operator in ("-", "/", "**") and isinstance(right, (int, float)) and right > 0)
        or (operator == "/" and not isinstance(right, DataReference))
    )
    return result if keeps_direction else result.with_marks(FlagMark.UNKNOWN_DIRECTION)


def compare_scores(operator: str, operands: list[AbstractData]) -> None:
    """Record the selection in `score == max(scores)`, which holds whatever else the maximum is used for."""
    if operator in ("==", ">=", "<=") and len(operands) == 2:
        for extreme, other in (operands, operands[::-1]):
            for selection in (
                extreme.iter_marks(ModelSelection) if next(other.iter_marks(Evaluation), None) else ()
            ):
                selection.is_confirmed = True


def holds_score(value: Value) -> bool:
    return isinstance(value, DataReference) and next(value.data.iter_marks(Evaluation), None) is not None
