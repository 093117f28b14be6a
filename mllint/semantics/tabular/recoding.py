"""Methods that fill or replace values."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData
from mllint.domain.events import LearnedStateKind
from mllint.domain.values import (
    DictValue,
    HandlerResult,
    Value,
)
from mllint.semantics.coercion import collect_data, wrap_data
from mllint.semantics.registry import DATA_METHOD_HANDLERS, register_data_method
from mllint.semantics.tabular.column_selection import (
    select_columns,
)
from mllint.semantics.tabular.elementwise import (
    combine_elementwise,
    remove_statistic_marks,
    store_column,
)
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.row_filters import handle_filter


@register_data_method("fillna fill_null fill_nan nan_to_num fill clip clamp combine_first maximum minimum")
def _handle_fillna(data: AbstractData, call: LibraryCall) -> HandlerResult:
    method = call.get_argument(None, "method", "strategy")
    if method in ("bfill", "backfill", "backward"):
        return DATA_METHOD_HANDLERS["bfill"](data, call)
    if method in ("mean", "min", "max"):
        return combine_elementwise(
            [
                data,
                *collect_data(
                    [
                        wrap_data(
                            DATA_METHOD_HANDLERS[str(method)](data, call.derive_call(str(method), (), {}))
                        )
                    ],
                    call,
                ),
            ],
            call,
        )
    fill_value = call.get_argument(0, "value")
    if isinstance(fill_value, DictValue) and not data.columns.single_lineage:
        for name, value in fill_value.entries.items():
            column = select_columns(data, name, call)
            data = store_column(
                data, name, combine_elementwise([column, *collect_data([value], call)], call), call
            )
        return data
    return _recode_values(data, call.argument_values, call)


def _recode_values(data: AbstractData, fill_values: list[Value], call: LibraryCall) -> AbstractData:
    parts = [part for part in collect_data(fill_values, call) if not is_unknown_data(part)]
    return combine_elementwise([data, *parts], call).replace(rows=data.rows)


@register_data_method("replace")
def _handle_replace(data: AbstractData, call: LibraryCall) -> HandlerResult:
    replacement = call.get_argument(1, "value", default=call.get_argument(0, "to_replace"))
    return _recode_values(data, [replacement], call)


@register_data_method("where mask when otherwise")
def _handle_where_method(data: AbstractData, call: LibraryCall) -> HandlerResult:
    if len(call.argument_values) == 1 and call.name == "where":
        return handle_filter(data, call)
    condition = collect_data([call.get_argument(0, "cond")], call) if data.columns.single_lineage else []
    masks = [
        remove_statistic_marks(part, LearnedStateKind.COUNTS, LearnedStateKind.STATISTIC)
        for part in condition
    ]
    return combine_elementwise([data, *masks, *collect_data([call.get_argument(1, "other")], call)], call)
