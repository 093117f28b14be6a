"""An index for querying events by their rows."""

from collections.abc import Callable, Iterable
from itertools import chain

from mllint.domain.relations import is_row_subset
from mllint.domain.rows import RowOperation, RowOperationKind, RowOrigin, RowSet

type _RowPredicate = Callable[[RowSet, RowSet], bool]
type _PartitionKey = tuple[RowOrigin, RowOperation | None]


class RowSetIndex[E]:
    """Events indexed by row origin and partition, so that a query skips other data and other splits."""

    def __init__(self, events: Iterable[E], get_rows: Callable[[E], RowSet]) -> None:
        self._get_rows = get_rows
        self._query_cache: dict[object, list[E]] = {}
        self._events_by_rows: dict[RowSet, list[E]] = {}
        self._insertion_indices: dict[RowSet, int] = {}
        self._rows_by_origin: dict[RowOrigin, list[RowSet]] = {}
        # A union of subsets is stored under the partition None, which every query visits.
        self._rows_by_any_partition: dict[_PartitionKey, list[RowSet]] = {}
        self._rows_by_final_partition: dict[_PartitionKey, list[RowSet]] = {}
        for event in events:
            self.add_event(event)

    def add_event(self, event: E) -> None:
        self._query_cache.clear()
        rows = self._get_rows(event)
        if rows not in self._events_by_rows:
            self._add_rows(rows)
        self._events_by_rows[rows].append(event)

    def find_matching(
        self, rows: RowSet, predicate: _RowPredicate = lambda event_rows, query_rows: True
    ) -> list[E]:
        """Return the events that share an origin with `rows` and satisfy `predicate(event_rows, rows)`."""
        key = rows, predicate
        matches = self._query_cache.get(key)
        if matches is None:
            matches = self._query_cache[key] = []
            for event_rows in self._find_candidates(rows, predicate):
                if predicate(event_rows, rows):
                    matches += self._events_by_rows[event_rows]
        return matches

    def find_within(self, rows: RowSet) -> list[E]:
        return self.find_matching(rows, is_row_subset)

    def find_containing(self, rows: RowSet) -> list[E]:
        return self.find_matching(rows, _is_row_superset)

    def _add_rows(self, rows: RowSet) -> None:
        self._events_by_rows[rows] = []
        self._insertion_indices[rows] = len(self._insertion_indices)
        for origin in rows.origins:
            self._rows_by_origin.setdefault(origin, []).append(rows)
            self._rows_by_final_partition.setdefault((origin, _get_final_partition(rows)), []).append(rows)
            for partition in get_partitions(rows) if len(rows) == 1 else (None,):
                self._rows_by_any_partition.setdefault((origin, partition), []).append(rows)

    def _find_candidates(self, rows: RowSet, predicate: _RowPredicate) -> Iterable[RowSet]:
        """Return the row sets that may satisfy `predicate`, by origin and then in insertion order.

        A subset of a partition has that partition among its own operations.
        """
        if predicate is is_row_subset and (final_partition := _get_final_partition(rows)):
            table, partitions = self._rows_by_any_partition, [final_partition]
        elif predicate is _is_row_superset and len(rows) == 1:
            table, partitions = self._rows_by_final_partition, get_partitions(rows)
        else:
            return dict.fromkeys(chain(*[self._rows_by_origin.get(subset.origin, ()) for subset in rows]))
        groups = [table.get((rows[0].origin, partition), ()) for partition in (None, *partitions)]
        return sorted(set(chain(*groups)), key=self._insertion_indices.__getitem__)


def get_partitions(rows: RowSet) -> list[RowOperation]:
    return [operation for operation in rows.get_operations() if operation.kind is RowOperationKind.PARTITION]


def _get_final_partition(rows: RowSet) -> RowOperation | None:
    """Return the last narrowing operation of `rows`, if `rows` is one subset and that is a partition."""
    operations = rows.subset_paths[0][1] if len(rows) == 1 else ()
    return operations[-1] if operations and operations[-1].kind is RowOperationKind.PARTITION else None


def _is_row_superset(rows: RowSet, subset: RowSet) -> bool:
    return is_row_subset(subset, rows)
