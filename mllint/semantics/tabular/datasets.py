"""Helpers for the handlers of bundled and downloaded datasets."""

from mllint.domain.calls import LibraryCall
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData
from mllint.domain.values import to_equality_key


def create_dataset_pair(data: AbstractData) -> tuple[AbstractData, AbstractData]:
    labels = ColumnMap.from_single_column("target", ColumnMap.create_open().get_lineage("target"))
    return data, data.with_columns(labels)


def create_dataset_key(call: LibraryCall) -> tuple[object, ...]:
    ignored = ("return_X_y", "as_frame")
    keywords = (to_equality_key(value) for name, value in call.kwargs.items() if name not in ignored)
    return (call.name, *map(to_equality_key, call.args), *keywords)
