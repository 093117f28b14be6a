"""Masks and index arrays that partition the output of a model by role, as in `logits[graph.train_mask]`."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData
from mllint.domain.events import PredictionEvent
from mllint.domain.rows import ROLE_MASK_KEY, RowOperation, RowOperationKind, RowSet


def apply_role_mask(predicted: AbstractData, mask: AbstractData, call: LibraryCall) -> AbstractData | None:
    """Return the rows of `predicted` under `mask`, or None unless only its role identifies those rows."""
    if not mask.rows or next(predicted.iter_marks(PredictionEvent), None) is None:
        return None
    origin = mask.rows[0].origin
    role = mask.role or origin.role
    is_opaque = not mask.mask_operations and not mask.rows[0].narrowing_operations
    # A mask that is created in a loop may be a cross-validation fold.
    if role is None or not is_opaque or origin.loops or origin in predicted.rows.origins:
        return None
    operation = RowOperation(RowOperationKind.PARTITION, ROLE_MASK_KEY, role, site=call.site)
    # A graph is a single sample of its dataset, but the mask selects among its nodes.
    rows = predicted.rows.without_kinds(RowOperationKind.SINGLE_ROW).with_operations(operation)
    return predicted.replace(rows=rows, role=role, name=mask.name, mask_operations=())


def has_role_mask(rows: RowSet) -> bool:
    return any(operation.key is ROLE_MASK_KEY for operation in rows.get_operations())
