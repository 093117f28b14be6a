"""The row axis that a position or a length refers to."""

from mllint.domain.calls import LibraryCall
from mllint.domain.linear_expressions import (
    LinearExpression,
)
from mllint.domain.order import RowOrder
from mllint.domain.rows import (
    RowSet,
)
from mllint.domain.values import (
    SequenceValue,
    Value,
)


def get_row_axis_token(rows: RowSet, order: RowOrder, call: LibraryCall) -> object:
    """Return a token for the axis that positions in `rows` index.

    Features and labels with the same operations and `order` have the same token.
    """
    return call.execution_context.intern_token(order.token, rows[0].narrowing_operations if rows else ())


def get_counted_rows(value: Value) -> RowSet | None:
    """Return the row set whose length or shape is `value`, or None."""
    if isinstance(value, SequenceValue) and value.items:
        value = value.items[0]
    if isinstance(value, LinearExpression) and len(value.terms) == 1 and not value.constant:
        ((key, weight),) = value.terms
        if isinstance(key, RowSet) and weight == 1:
            return key
    return None
