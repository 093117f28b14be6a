"""Records the roles and escapes that follow from binding data to a name."""

from collections.abc import Sequence

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData
from mllint.domain.events import DataEscape, RoleBinding
from mllint.domain.name_heuristics import PartitionRole, infer_role, is_feature_name
from mllint.domain.rows import RowOperation, RowOperationKind, RowSet, RowSubkind
from mllint.domain.values import DataReference, SequenceValue, Value
from mllint.semantics.estimators.labeled_data import LabeledDataset
from mllint.semantics.estimators.models import Model

_MAX_ESCAPE_DEPTH = 3


def record_binding(name: str, value: Value, call: LibraryCall) -> None:
    role = infer_role(name)
    if isinstance(value, DataReference):
        data = value.data
        if not data.is_features and is_feature_name(name):
            data = data.replace(column_selection_site=call.site.statement, is_features=True)
        if role and data.role is None and data.rows:
            data = _bind_role(data, name, role, call)
        if data is not value.data:
            call.execution_context.heap.set_field(value, "data", data)
    elif isinstance(value, Model) and value.fit and value.fit.name == value.class_name:
        value.fit.name = name  # fitted in the expression that made it
    elif isinstance(value, LabeledDataset) and role and value.features.role is None:
        call.execution_context.heap.set_field(value, "features", _bind_role(value.features, name, role, call))


def _bind_role(data: AbstractData, name: str, role: PartitionRole, call: LibraryCall) -> AbstractData:
    data = data.replace(rows=_refine_rows_by_role(data.rows, role, call), role=role, name=name)
    call.execution_context.event_log.role_bindings.append(
        RoleBinding(call.site, call.execution_context.control_context, data, role)
    )
    return data


def _refine_rows_by_role(rows: RowSet, role: PartitionRole, call: LibraryCall) -> RowSet:
    last = rows[0].operations[-1] if rows[0].operations else None
    if last is None or last.subkind is RowSubkind.LIBRARY_SPLIT:
        return rows
    origin_roles = {subset.origin.role for subset in rows}
    if len(origin_roles) > 1 and role in origin_roles and not last.is_random and not last.is_fold:
        # Concatenated files are being separated again.
        subsets = (subset for subset in rows if subset.origin.role is role)
        return RowSet(
            subset.replace(operations=subset.operations[: -1 if last.is_narrowing else None])
            for subset in subsets
        )
    if (
        last.kind is RowOperationKind.UNKNOWN_TRANSFORM
        and not any(operation.is_narrowing for operation in rows.get_operations())
        and origin_roles == {None}
    ):
        # An unmodelled call split the rows, so only the variable names identify the partitions.
        return rows.with_operations(RowOperation(RowOperationKind.PARTITION, rows, role, site=call.site))
    return rows


def record_split_unpacking(values: Sequence[Value], names: Sequence[str], call: LibraryCall) -> None:
    splits = call.execution_context.event_log.splits
    if not splits or len(splits[-1].results) != len(values) or splits[-1].result_names:
        return
    if all(result is value for result, value in zip(splits[-1].results, values, strict=True)):
        splits[-1].result_names = tuple(names)


def record_data_escape(
    name: str, value: Value, call: LibraryCall, is_module_variable: bool = False, depth: int = 0
) -> None:
    """Record that code outside the analysis may use `value`."""
    base = call.execution_context.get_library_base(value)
    if isinstance(base, Model) and not is_module_variable:
        base.mark_as_escaped()
    elif isinstance(value, DataReference) and value.data.rows and value.data.lineage.marks:
        escape = DataEscape(
            call.site,
            call.execution_context.control_context,
            value.get_named_data(),
            name,
            is_module_variable,
        )
        call.execution_context.event_log.data_escapes.append(escape)
    elif isinstance(value, SequenceValue) and depth < _MAX_ESCAPE_DEPTH:
        for item in value.items:
            record_data_escape(name, item, call, is_module_variable, depth + 1)
