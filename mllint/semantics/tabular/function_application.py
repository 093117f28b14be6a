"""`apply`, `map` and similar methods, which call a function on each row or column."""

from contextlib import nullcontext

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData
from mllint.domain.lineage import UNKNOWN_DEPENDENCY, Lineage
from mllint.domain.rows import NO_ROWS
from mllint.domain.sites import LoopExecution
from mllint.domain.values import DataReference, ExternalName, HandlerResult, LibraryMethod, Namespace
from mllint.semantics.coercion import get_items, to_data
from mllint.semantics.registry import register_data_method
from mllint.semantics.tabular.elementwise import broadcast_statistics, combine_elementwise
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.row_selection import select_loop_row
from mllint.semantics.tabular.time_series import CALENDAR_FIELDS, extract_calendar_field


@register_data_method("apply map applymap transform map_elements progress_apply progress_map parallel_apply")
def handle_apply(data: AbstractData, call: LibraryCall) -> HandlerResult:
    mapper = call.get_argument(0, "func", "arg", "function", "map_func")
    if not isinstance(mapper, (Namespace, ExternalName, LibraryMethod, LibraryObject)):
        lookup = to_data(mapper, call)
        if lookup is None or is_unknown_data(lookup):
            return data if data.columns.single_lineage or lookup is None else data.widen_data()
        mapped = combine_elementwise([data, lookup.replace(rows=NO_ROWS)], call, is_fill_or_scale=False)
        return mapped.replace(group_evidence=data.group_evidence or lookup.aggregated_group_evidence)
    by_row = call.get_argument(1, "axis") in (1, "columns")
    by_column = call.name in ("apply", "transform") and not by_row and not data.columns.single_lineage
    context, loop = call.execution_context, LoopExecution()
    argument = data if by_column or not data.rows else select_loop_row(data, loop)
    forwarded_kwargs = {name: value for name, value in call.kwargs.items() if name not in _APPLY_OPTIONS}
    arguments = [DataReference(argument), *get_items(call.get_argument(None, "args"))]
    with nullcontext() if by_column else context.enter_symbolic_loop(loop):
        result = to_data(context.invoke_callable(mapper, arguments, call.site, forwarded_kwargs), call)
    if by_column:
        return result or data.widen_data()
    marks = broadcast_statistics(result, data, call).lineage.marks if result else frozenset()
    if data.columns.single_lineage or not by_row:
        recoded = data.with_marks(*marks)
        if data.columns.single_lineage and result and result.column_name in CALENDAR_FIELDS:
            return extract_calendar_field(recoded, str(result.column_name))
        return (
            recoded
            if data.columns.single_lineage or call.name == "applymap"
            else recoded.with_columns(recoded.columns.to_inexact())
        )
    dependencies = result.lineage.dependencies if result else frozenset()
    return data.with_single_column(
        Lineage(dependencies, marks, None, frozenset({UNKNOWN_DEPENDENCY}), call.site.statement)
    )


_APPLY_OPTIONS = {"func", "arg", "function", "axis", "args", "batched", "num_proc", "remove_columns"}
