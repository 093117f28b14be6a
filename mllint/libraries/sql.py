"""SQL tables as artifacts. A table is identified by its name, and not by its connection."""

import re

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData
from mllint.domain.values import UNKNOWN, DataReference, HandlerResult, Value
from mllint.libraries.pandas import handle_read_table
from mllint.semantics.python.strings import concatenate_strings
from mllint.semantics.registry import TABLE_PACKAGES, register_data_method, register_function
from mllint.semantics.tabular.file_io import append_artifact, save_artifact

_PREFIX = "sql:/"
_WHOLE_TABLE_PATTERN = re.compile(r"""(?i)\s*(?:select\s+\*\s+from\s+)?["`]?([\w.]+)["`]?\s*;?\s*""")


def _get_table_path(name: Value, call: LibraryCall) -> Value:
    schema = call.get_argument(None, "schema")
    return concatenate_strings([_PREFIX, name] if schema is None else [_PREFIX, schema, ".", name])


@register_data_method("to_sql")
def _handle_to_sql(data: AbstractData, call: LibraryCall) -> Value:
    save = append_artifact if call.get_argument(None, "if_exists") == "append" else save_artifact
    save(_get_table_path(call.get_argument(0, "name"), call), DataReference(data), call)
    return UNKNOWN


@register_function(TABLE_PACKAGES, "read_sql read_sql_query read_sql_table")
def _handle_read_sql(call: LibraryCall) -> HandlerResult:
    """Read a whole table as an artifact. Any other query is a source of its own."""
    query = call.get_argument(0, "sql", "table_name", default=UNKNOWN)
    if isinstance(query, str) and (match := _WHOLE_TABLE_PATTERN.fullmatch(query)):
        query = _get_table_path(match[1], call)
    return handle_read_table(call.derive_call(call.name, [query, call.get_argument(1, "con")]))
