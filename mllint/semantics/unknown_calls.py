"""The conservative approximation of calls that have no library model."""

from collections.abc import Iterable

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import AppliedStateMark, LearnedState, UnmodeledCall
from mllint.domain.lineage import Lineage
from mllint.domain.name_heuristics import is_label_name
from mllint.domain.order import RowOrder
from mllint.domain.relations import SAME, compare_row_sets
from mllint.domain.rows import OriginKind, RowSubkind
from mllint.domain.values import DataReference, HandlerResult, SequenceValue, Value, get_contained_values
from mllint.semantics.coercion import to_data
from mllint.semantics.estimators.base import Estimator
from mllint.semantics.estimators.labeled_data import LabeledDataset
from mllint.semantics.estimators.models import Model
from mllint.semantics.estimators.scoring import evaluate_unknown_metric, is_metric_name
from mllint.semantics.tabular.elementwise import broadcast_statistics, remove_marks
from mllint.semantics.tabular.row_evidence import is_unknown_data, select_primary_operand


def handle_unknown_call(
    name: str, call: LibraryCall, receiver: AbstractData | None = None, can_mutate_arguments: bool = False
) -> HandlerResult:
    """Approximate the result of the unmodelled call `name`.

    `can_mutate_arguments` is true for user code whose source is unavailable.
    """
    leading_arguments = (
        [value.get_named_data() for value in call.args[:2] if isinstance(value, DataReference)]
        if can_mutate_arguments
        else []
    )
    has_label_argument = any(is_label_name(data.name) or data.role for data in leading_arguments)
    if (is_metric_name(name) or has_label_argument) and (score := evaluate_unknown_metric(name, call)):
        return score
    context = call.execution_context
    parts = [receiver] if receiver else []
    # A method of an unknown object.
    can_mutate_arguments = can_mutate_arguments or (receiver is not None and is_unknown_data(receiver))
    for value in call.argument_values:
        if isinstance(base := context.get_library_base(value), Model):
            base.mark_as_escaped()
        elif isinstance(value, (DataReference, SequenceValue)) and (data := to_data(value, call)):
            if value is not call.get_argument(0) and any(
                origin.kind is OriginKind.LITERAL for origin in data.rows.origins
            ):
                continue  # a size or another setting
            parts.append(data)
            if (
                can_mutate_arguments
                and isinstance(value, DataReference)
                and data.container_kind is ContainerKind.TABLE
            ):
                context.heap.set_field(value, "data", value.data.with_columns(data.columns.to_inexact()))
            if (
                can_mutate_arguments
                and isinstance(value, DataReference)
                and data.container_kind is ContainerKind.INDEX
                and not data.order.token
            ):
                # It may be shuffled.
                context.heap.set_field(value, "data", value.data.replace(order=RowOrder(object())))
    tracked = [
        part
        for part in parts
        if part.rows and (not is_unknown_data(part) or part.rows[0].operations or part.rows[0].origin.role)
    ]
    if not tracked:
        summaries = [part.lineage for part in parts if not part.rows and part.lineage.marks]
        return (
            AbstractData.create_summary(Lineage.combine_lineages(summaries, None))
            if summaries
            else context.create_unknown_reference(name, call.site)
        )
    tracked = [
        part for part in tracked if not (part.rows.is_single_sample and part.rows[0].origin.is_assumed)
    ] or tracked
    first = select_primary_operand(tracked)
    event = None
    if not is_unknown_data(first) and not first.rows.is_single_sample:
        event = UnmodeledCall(call.site, context.control_context, name, first.name, first.rows)
        context.event_log.unmodeled_calls.append(event)
    if any(
        compare_row_sets(first.rows, part.rows) is not SAME and part.role != first.role for part in tracked
    ):
        return context.create_unknown_reference(name, call.site)
    result = first.widen_data().replace(order=first.order.after_unknown_permutation)
    if event:
        result = result.with_marks(event)
    for part in parts:
        if not part.rows:
            if not _describes_columns(part, first):
                part = remove_marks(part, lambda mark: isinstance(mark, LearnedState) and not mark.is_fitted)
            result = result.with_marks(
                *broadcast_statistics(part, first, call, is_fill_or_scale=False).lineage.marks
            )
    return result


def _describes_columns(statistic: AbstractData, data: AbstractData) -> bool:
    """Return whether `statistic` summarises columns of `data`. Any other may only configure the callee."""
    column = statistic.lineage.identity
    return (
        data.columns.has_column(column)
        if column
        else statistic.columns.source_table is data.columns.source_table
    )


def has_tracked_data(values: Iterable[Value], levels: int = 2) -> bool:
    """Return whether `values` contain data or a model, up to a nesting depth of `levels`."""
    for value in values:
        if is_data_or_model(value) or (isinstance(value, DataReference) and _is_used_as_data(value.data)):
            return True
        if levels and has_tracked_data(get_contained_values(value), levels - 1):
            return True
    return False


def is_data_or_model(value: Value) -> bool:
    """Return whether `value` is confirmed data or a model."""
    return (
        _is_confirmed_data(value.data)
        if isinstance(value, DataReference)
        else isinstance(value, (LabeledDataset, Estimator))
    )


def _is_used_as_data(data: AbstractData) -> bool:
    return bool(data.rows and (data.lineage.marks or data.role or data.container_kind is ContainerKind.TABLE))


def _is_confirmed_data(data: AbstractData) -> bool:
    """Return whether `data` was loaded, split or transformed. Any other value may be a scalar."""
    return (
        any(subset.origin.is_loaded for subset in data.rows)
        or any(operation.subkind is RowSubkind.LIBRARY_SPLIT for operation in data.rows.get_operations())
        or any(mark.learned_state.is_fitted for mark in data.iter_marks(AppliedStateMark))
    )
