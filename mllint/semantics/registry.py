"""The registry of handlers and estimator tables. Importing `mllint.libraries` fills it."""

from collections.abc import Callable

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData
from mllint.domain.values import DataReference, ExternalName, HandlerResult, Value
from mllint.semantics.estimators.specifications import EstimatorTable, SplitterSpec

# A handler may return bare `AbstractData`, which the dispatcher wraps in a new `DataReference`.
type FunctionHandler = Callable[[LibraryCall], HandlerResult]
type DataMethodHandler = Callable[[AbstractData, LibraryCall], HandlerResult]
type ReferenceMethodHandler = Callable[[DataReference, LibraryCall], HandlerResult]
# Returns None for a name that it does not model.
type PathFunction = Callable[[ExternalName, LibraryCall], Value]

FUNCTION_HANDLERS: dict[tuple[str, str], FunctionHandler] = {}  # by top-level package and last name
DATA_METHOD_HANDLERS: dict[str, DataMethodHandler] = {}
# Methods that mutate or retain their receiver.
REFERENCE_METHOD_HANDLERS: dict[str, ReferenceMethodHandler] = {}
OPAQUE_METHODS: dict[
    str, Callable[[LibraryCall], Value]
] = {}  # those whose name identifies a receiver of unknown type
# Like `FUNCTION_HANDLERS`, but the handler receives the qualified name.
PATH_FUNCTIONS: dict[tuple[str, str], PathFunction] = {}
ESTIMATOR_SPECS: dict[str, EstimatorTable] = {}  # by top-level package
CONSTRUCTORS: dict[str, PathFunction] = {}  # by top-level package; tried before the generic estimator models
DECORATOR_PACKAGES: set[str] = set()  # those whose decorators are called, and may replace the function
SPLITTERS: dict[str, SplitterSpec] = {}  # by class name

ARRAY_PACKAGES = "numpy torch tensorflow jax cupy"
TABLE_PACKAGES = "pandas polars cudf dask modin geopandas"


def register_function[H: FunctionHandler](packages: str, names: str) -> Callable[[H], H]:
    def register_handler(handler: H) -> H:
        for package in packages.split():
            FUNCTION_HANDLERS.update({(package, name): handler for name in names.split()})
        return handler

    return register_handler


def register_data_method[H: DataMethodHandler](names: str) -> Callable[[H], H]:
    def register_handler(handler: H) -> H:
        DATA_METHOD_HANDLERS.update(dict.fromkeys(names.split(), handler))
        return handler

    return register_handler


def register_reference_method(names: str) -> Callable[[ReferenceMethodHandler], ReferenceMethodHandler]:
    def register_handler(handler: ReferenceMethodHandler) -> ReferenceMethodHandler:
        REFERENCE_METHOD_HANDLERS.update(dict.fromkeys(names.split(), handler))
        return handler

    return register_handler


def register_estimators(packages: str, table: EstimatorTable) -> None:
    ESTIMATOR_SPECS.update(dict.fromkeys(packages.split(), table))


def register_splitters(table: dict[str, SplitterSpec]) -> None:
    SPLITTERS.update(table)
