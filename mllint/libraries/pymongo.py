"""MongoDB collections as artifacts. A collection is identified by its name and its database's."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import ContainerKind
from mllint.domain.values import UNKNOWN, DictValue, HandlerResult, Value
from mllint.semantics.coercion import to_data
from mllint.semantics.python.strings import join_path
from mllint.semantics.registry import register_function
from mllint.semantics.tabular.file_io import append_artifact, load_artifact


class MongoHandle(LibraryObject):
    """A client, a database or a collection, depending on the length of `names`."""

    def __init__(self, *names: Value) -> None:
        super().__init__()
        self.names = names

    def get_item(self, key: Value, call: LibraryCall) -> HandlerResult:
        return MongoHandle(*self.names, key) if len(self.names) < 2 else UNKNOWN

    def get_attribute(self, call: LibraryCall) -> HandlerResult:
        is_method = len(self.names) == 2 or call.name in ("get_database", "get_collection")
        return super().get_attribute(call) if is_method else self.get_item(call.name, call)

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name in ("get_database", "get_collection"):
            return self.get_item(call.get_argument(0, "name", default=UNKNOWN), call)
        path = join_path(["mongodb:", *self.names])
        if call.name == "insert_many":
            append_artifact(path, call.get_argument(0, "documents"), call)
        elif call.name == "find" and _reads_whole_collection(call):
            data = to_data(load_artifact(path, call.derive_call(call.name, (), {}), ContainerKind.LIST), call)
            return data.replace(container_kind=ContainerKind.LIST) if data else UNKNOWN
        return UNKNOWN


def _reads_whole_collection(call: LibraryCall) -> bool:
    """Return whether the arguments of `find` select no documents and no field but `_id`."""
    return all(
        value is None or (isinstance(value, DictValue) and not value.is_open and value.entries in allowed)
        for value, allowed in (
            (call.get_argument(0, "filter"), [{}]),
            (call.get_argument(1, "projection"), [{}, {"_id": 0}]),
        )
    ) and call.kwargs.keys() <= {"filter", "projection"}


@register_function("pymongo", "MongoClient")
def _handle_client(call: LibraryCall) -> Value:
    return MongoHandle()
