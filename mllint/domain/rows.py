"""Symbolic row sets: origins, and the operations that were applied to their rows."""

from collections.abc import Hashable, Iterable
from enum import Enum, IntEnum, auto
from functools import cached_property
from itertools import chain, filterfalse
from operator import attrgetter
from typing import TypedDict, Unpack

from msgspec import Struct

from mllint.domain.linear_expressions import LinearExpression, create_symbol
from mllint.domain.name_heuristics import PartitionRole
from mllint.domain.order import ORIGINAL_ORDER, RowOrder
from mllint.domain.sites import LoopExecution, Site, sequence_counter
from mllint.domain.structs import FrozenStruct

MAX_ROW_SUBSETS = 24
MAX_ROW_OPERATIONS = 40
_SEQUENCE_LENGTH_KEY = "end"
SEQUENCE_LENGTH = create_symbol(_SEQUENCE_LENGTH_KEY)  # the length of whatever a slice is taken from


class OriginKind(Enum):
    EXTERNAL = auto()  # a file, a download, a parameter or an unknown call
    LITERAL = auto()  # values that are written in the code
    INTEGER_RANGE = auto()
    SYNTHETIC = auto()  # random numbers, or a generated dataset


class RowOrigin(Struct, eq=False):
    """A source of rows, such as a file, a loader's result or a parameter."""

    label: str
    site: Site | None = None
    role: PartitionRole | None = None
    is_assumed: bool = False  # there is no evidence that the value has rows
    loops: tuple[LoopExecution, ...] = ()
    kind: OriginKind = OriginKind.EXTERNAL
    is_hugging_face: bool = False  # its methods have the signatures of `datasets.Dataset`

    @property
    def is_loaded(self) -> bool:
        return not self.is_assumed and self.kind is not OriginKind.LITERAL


class RowOperationKind(IntEnum):
    PARTITION = auto()  # selector: the partition of the split `key`
    RANGE = auto()  # selector: (low, high) along `key`, a position or a column; None is unbounded
    VALUE_MATCH = auto()  # selector: (value, whether the column `key` equals it)
    SUBSET = auto()  # some rows, the same ones for the same key
    SINGLE_ROW = auto()  # one row at a time
    # The operations below do not narrow the row set.
    BATCHED = auto()
    WINDOWED = auto()
    OVERSAMPLED = auto()
    UNDERSAMPLED = auto()
    UNKNOWN_TRANSFORM = auto()  # an unmodelled call, which probably preserves the rows


class RowSubkind(Enum):
    """The construct that made a row operation, where that matters to a rule."""

    NONE = auto()
    LIBRARY_SPLIT = auto()  # `train_test_split`, a splitter's fold
    SAMPLE_COUNT = auto()  # `sample(n=...)`
    SAMPLE_FRACTION = auto()  # `sample(frac=...)`
    FILTER = auto()  # a condition on the rows' values
    BRANCH = auto()  # the iterations of a loop over rows that take one arm of an `if`
    VALUE_RANGE = auto()  # a range of a column's values or of index labels, and not of positions
    GROUPS = auto()  # the rows whose group is on one side of a split of the groups
    WINDOW = auto()  # a slice that moves with a loop, and overlaps the next one
    BLOCK = auto()  # a slice that moves with a loop, and does not overlap the next one
    OFFSET = auto()  # one row at an offset from a loop's index


_NON_NARROWING_KINDS = (
    RowOperationKind.BATCHED,
    RowOperationKind.WINDOWED,
    RowOperationKind.OVERSAMPLED,
    RowOperationKind.UNDERSAMPLED,
    RowOperationKind.UNKNOWN_TRANSFORM,
)


class _RowOperationAttributes(TypedDict, total=False):
    site: Site | None
    is_random: bool
    is_fold: bool
    order: RowOrder
    subkind: RowSubkind
    description: str
    loops: tuple[LoopExecution, ...]
    is_balancing: bool


class RowOperation(tuple[Hashable, ...]):
    """An operation on a row set.

    It compares as the tuple `(kind, key, selector)`, which determines the resulting rows.
    """

    kind: RowOperationKind
    key: Hashable
    selector: Hashable
    sequence_number: int
    is_narrowing: bool
    site: Site | None = None
    is_random: bool = False
    is_fold: bool = False  # it selects different rows in each loop iteration
    order: RowOrder = ORIGINAL_ORDER  # of the input rows
    subkind: RowSubkind = RowSubkind.NONE
    description: str = ""  # for messages: the sampler's name, or how rows are copied
    loops: tuple[LoopExecution, ...] = ()  # the loops whose iterations may select different rows
    is_balancing: bool = False  # a resampling that balances the classes

    def __new__(
        cls,
        kind: RowOperationKind,
        key: Hashable = None,
        selector: Hashable = None,
        **attributes: Unpack[_RowOperationAttributes],
    ) -> RowOperation:
        operation = tuple.__new__(cls, (kind, key, selector))
        operation.__dict__ = attributes  # type: ignore[assignment]
        operation.kind, operation.key, operation.selector = kind, key, selector
        operation.sequence_number, operation.is_narrowing = (
            next(sequence_counter),
            kind not in _NON_NARROWING_KINDS,
        )
        return operation

    @property
    def is_equality_filter(self) -> bool:
        """Whether the operation selects the rows in which a column equals one value."""
        return (
            self.kind is RowOperationKind.VALUE_MATCH
            and isinstance(self.selector, tuple)
            and self.selector[0] is not None
            and self.selector[1]
        )

    def with_selector(self, selector: Hashable, subkind: RowSubkind | None = None) -> RowOperation:
        return RowOperation(
            self.kind,
            self.key,
            selector,
            site=self.site,
            is_random=self.is_random,
            is_fold=self.is_fold,
            order=self.order,
            subkind=subkind or self.subkind,
            description=self.description,
            loops=self.loops,
        )

    def get_complement(self) -> RowOperation | None:
        """Return the operation that selects all other rows, or None if no single operation does."""
        if self.kind is RowOperationKind.PARTITION:
            return self.with_selector(0 if self.selector else 1)
        if isinstance(self.selector, tuple):
            first, second = self.selector
            if self.kind is RowOperationKind.VALUE_MATCH:
                return self.with_selector((first, not second))
            if self.kind is RowOperationKind.RANGE and (first is None or second is None):
                return self.with_selector((second, first))
        return None


UNKNOWN_TRANSFORM = RowOperation(RowOperationKind.UNKNOWN_TRANSFORM)
WINDOWING = RowOperation(RowOperationKind.WINDOWED)
ROLE_MASK_KEY = object()  # the key of the partition by masks such as `train_mask` and `test_mask`
BATCHING = RowOperation(RowOperationKind.BATCHED)


_is_narrowing = attrgetter("is_narrowing")
_get_origin = attrgetter("origin")


class RowSubset(FrozenStruct, frozen=True):
    """The rows of `origin` after the sequence of `operations`."""

    origin: RowOrigin
    operations: tuple[RowOperation, ...] = ()

    @property
    def narrowing_operations(self) -> tuple[RowOperation, ...]:
        return tuple(filter(_is_narrowing, self.operations))


class RowSet(tuple[RowSubset, ...]):
    """A union of row subsets. It is empty for a value that has no rows, such as a mean."""

    @staticmethod
    def from_origin(origin: RowOrigin) -> RowSet:
        return RowSet((RowSubset(origin),))

    @staticmethod
    def create_union(parts: Iterable[RowSet]) -> RowSet:
        first, *others = [*parts] or [NO_ROWS]
        if len(first) == 1 and others.count(first) == len(others):
            return first  # preserves its cached properties
        subsets = list(dict.fromkeys(chain(first, *others)))
        truncated = RowSet(subsets[:MAX_ROW_SUBSETS])
        return truncated.with_operations(UNKNOWN_TRANSFORM) if len(subsets) > MAX_ROW_SUBSETS else truncated

    def with_operations(self, *operations: RowOperation) -> RowSet:
        if len(self) != 1:
            return RowSet([_append_operations(subset, operations) for subset in self])
        return (
            self
            if len(operations) == 1 and operations[0] in self[0].operations
            else RowSet((_append_operations(self[0], operations),))
        )

    def without_kinds(self, *kinds: RowOperationKind) -> RowSet:
        if not self.has_operation(*kinds):
            return self
        return RowSet(
            dict.fromkeys(
                [
                    RowSubset(
                        subset.origin,
                        tuple([operation for operation in subset.operations if operation.kind not in kinds]),
                    )
                    for subset in self
                ]
            )
        )

    def get_operations(self) -> tuple[RowOperation, ...]:
        return (
            self[0].operations
            if len(self) == 1
            else tuple([operation for subset in self for operation in subset.operations])
        )

    def has_operation(self, *kinds: RowOperationKind) -> bool:
        """Return whether any operation has one of `kinds`."""
        for subset in self:
            for operation in subset.operations:
                if operation[0] in kinds:
                    return True
        return False

    @cached_property
    def subset_paths(self) -> list[tuple[RowOrigin, tuple[RowOperation, ...]]]:
        """The origin and the narrowing operations of each subset."""
        return [(subset.origin, subset.narrowing_operations) for subset in self]

    @cached_property
    def normalized(self) -> RowSet:
        """This row set without its non-narrowing operations."""
        return self.without_kinds(*_NON_NARROWING_KINDS)

    @cached_property
    def rows_without_lookback(self) -> RowSet:
        """This row set without the earlier rows that were prepended to fill the first window."""
        last = (
            [operation for operation in self[0].narrowing_operations if operation not in self[1].operations][
                -1:
            ]
            if len(self) > 1
            else ()
        )
        low, high = last[0].selector if last and isinstance(last[0].selector, tuple) else (None, None)
        is_tail = isinstance(low, LinearExpression) and high is None and SEQUENCE_LENGTH.terms <= low.terms
        return RowSet(self[1:]) if is_tail else self

    @cached_property
    def origins(self) -> frozenset[RowOrigin]:
        return frozenset(map(_get_origin, self))

    @cached_property
    def is_exact(self) -> bool:
        return bool(self) and not self.has_operation(RowOperationKind.UNKNOWN_TRANSFORM)

    @cached_property
    def is_single_sample(self) -> bool:
        """Whether this is one row or one window of a loop, whose statistics affect only that sample."""
        return self.has_operation(RowOperationKind.SINGLE_ROW, RowOperationKind.RANGE) and all(
            any(
                operation.kind is RowOperationKind.SINGLE_ROW or is_sliding_slice(operation)
                for operation in subset.operations
            )
            for subset in self
        )

    @property
    def row_count(self) -> LinearExpression:
        return create_symbol(self.normalized)


NO_ROWS = RowSet()


def is_sliding_slice(operation: RowOperation) -> bool:
    """Return whether both bounds of the slice `operation` vary with a loop, as a window or a block."""
    return operation.kind is RowOperationKind.RANGE and operation.subkind in (
        RowSubkind.WINDOW,
        RowSubkind.BLOCK,
    )


def has_row_count_term(value: object) -> bool:
    """Return whether `value` has a term that is the length of a row set."""
    terms = value.terms if isinstance(value, LinearExpression) else ()
    return any(isinstance(key, RowSet) or key == _SEQUENCE_LENGTH_KEY for key, _ in terms)


def _append_operations(subset: RowSubset, operations: tuple[RowOperation, ...]) -> RowSubset:
    old = subset.operations
    new = tuple(filterfalse(old.__contains__, operations)) if old else operations
    if len(old) >= MAX_ROW_OPERATIONS and new:
        # Beyond `MAX_ROW_OPERATIONS`, filters are discarded and splits are retained.
        new = tuple(
            [
                operation
                for operation in (*new, UNKNOWN_TRANSFORM)
                if operation.kind in _RETAINED_KINDS and operation not in old
            ]
        )
    return RowSubset(subset.origin, old + new)


_RETAINED_KINDS = (
    RowOperationKind.PARTITION,
    RowOperationKind.RANGE,
    RowOperationKind.SINGLE_ROW,
    RowOperationKind.UNKNOWN_TRANSFORM,
)
