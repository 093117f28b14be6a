"""The partition lookup of `RowSetIndex` returns what a scan of all events returns."""

from itertools import permutations

from mllint.checks.row_set_index import RowSetIndex
from mllint.domain.relations import is_row_subset
from mllint.domain.rows import BATCHING, RowOperation, RowOperationKind, RowOrigin, RowSet


def test_lookup_agrees_with_scan():
    operations = [
        RowOperation(RowOperationKind.PARTITION, "first", 0),
        RowOperation(RowOperationKind.PARTITION, "first", 1),
        RowOperation(RowOperationKind.PARTITION, "second", 0),
        RowOperation(RowOperationKind.RANGE, "position", (None, 10)),
        RowOperation(RowOperationKind.SUBSET, "filter"),
        BATCHING,
    ]
    table = RowSet.from_origin(RowOrigin("table"))
    row_sets = [
        table.with_operations(*path) for length in range(4) for path in permutations(operations, length)
    ]
    row_sets += [RowSet.create_union(pair) for pair in permutations(row_sets[1:10], 2)]
    index = RowSetIndex(row_sets, lambda rows: rows)
    for query in row_sets:
        assert index.find_within(query) == [rows for rows in row_sets if is_row_subset(rows, query)]
        assert index.find_containing(query) == [rows for rows in row_sets if is_row_subset(query, rows)]
