"""Methods that iterate over the rows or columns of a table."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.rows import RowOperationKind
from mllint.domain.sites import LoopExecution
from mllint.domain.values import (
    DataReference,
    HandlerResult,
    SequenceValue,
    Value,
)
from mllint.semantics.registry import register_data_method
from mllint.semantics.tabular.attributes import get_row_index
from mllint.semantics.tabular.column_selection import (
    SymbolicColumnName,
    select_columns,
)
from mllint.semantics.tabular.row_selection import (
    select_loop_row,
)


class RowIterator(LibraryObject):
    def __init__(self, data: AbstractData, has_row_labels: bool) -> None:
        super().__init__()
        self.data = data
        self.has_row_labels = has_row_labels

    def get_loop_element(self, loop: LoopExecution, call: LibraryCall) -> HandlerResult:
        row = select_loop_row(self.data, loop)
        return (
            SequenceValue((DataReference(get_row_index(row)), DataReference(row)))
            if self.has_row_labels
            else row
        )


@register_data_method("iterrows itertuples iter_rows items iteritems")
def _handle_iterrows(data: AbstractData, call: LibraryCall) -> Value:
    if (
        call.name.endswith("items")
        and data.container_kind is ContainerKind.TABLE
        and not data.columns.single_lineage
    ):
        name = SymbolicColumnName(object())
        return SequenceValue(
            (SequenceValue((name, DataReference(select_columns(data, name, call)))),), is_open=True
        )
    if call.name == "items" and data.rows.has_operation(RowOperationKind.BATCHED):
        # Each field of a dictionary batch has the rows of the batch.
        field = DataReference(data.with_columns(data.columns.widen_columns()))
        return SequenceValue((SequenceValue((SymbolicColumnName(object()), field)),), is_open=True)
    return RowIterator(data, has_row_labels=call.name not in ("itertuples", "iter_rows"))
