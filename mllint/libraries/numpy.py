"""NumPy's functions, also registered for the libraries that mirror them (PyTorch, JAX, CuPy)."""

from itertools import pairwise

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import LearnedStateKind
from mllint.domain.lineage import UNKNOWN_DEPENDENCY, FlagMark, Lineage, RowNumberMark
from mllint.domain.linear_expressions import LinearExpression, add_linear
from mllint.domain.rows import NO_ROWS, OriginKind, RowOperation, RowOperationKind, RowSet
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    DictValue,
    ExternalName,
    HandlerResult,
    SequenceValue,
    SliceValue,
    Value,
    is_constant,
)
from mllint.semantics.coercion import collect_data, get_items, to_column_names, to_data, to_reference_sequence
from mllint.semantics.registry import ARRAY_PACKAGES, register_function
from mllint.semantics.tabular.array_construction import (
    create_column,
    create_constant_column,
    create_row_indices,
)
from mllint.semantics.tabular.column_selection import ColumnNameList
from mllint.semantics.tabular.elementwise import (
    combine_elementwise,
    derive_column,
    remove_marks,
    remove_statistic_marks,
)
from mllint.semantics.tabular.file_io import PATH_KEYWORDS, load_artifact, save_artifact
from mllint.semantics.tabular.ordering import sample_rows, shuffle_rows
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.row_positions import get_counted_rows
from mllint.semantics.tabular.row_selection import drop_rows, get_mask_operations, slice_rows, take_row_subset

_RANDOM_GENERATORS = (
    *("rand", "randn", "random", "uniform", "normal", "randint", "integers", "standard_normal", "gauss"),
    *("random_sample", "binomial", "poisson", "exponential", "lognormal", "gamma", "beta"),
    *("randn_like", "rand_like"),
)


@register_function(ARRAY_PACKAGES, "zeros ones empty full zeros_like ones_like empty_like full_like")
def _handle_constant_array(call: LibraryCall) -> HandlerResult:
    constant = (
        call.get_argument(1, "fill_value")
        if call.name.startswith("full")
        else int(call.name.startswith("ones"))
    )
    model = to_data(call.get_argument(0), call) if call.name.endswith("_like") else None
    length = model.rows.row_count if model and model.rows else call.get_argument(0, "shape", "size")
    if get_items(length)[:1] == (0,):
        return AbstractData(NO_ROWS, ColumnMap({}))  # an accumulator
    return create_constant_column(length, constant if is_constant(constant) else UNKNOWN, call)


@register_function(ARRAY_PACKAGES, "arange")
def _handle_arange(call: LibraryCall) -> HandlerResult:
    start, stop = (0, call.get_argument(0)) if len(call.args) < 2 else call.args[:2]
    if (
        len(call.args) > 1
        and all(isinstance(bound, (int, float)) for bound in call.args)
        and (start in (0, 1) or call.args[2:])
    ):
        return SequenceValue((UNKNOWN,), is_open=True)  # a hyperparameter grid
    if (
        isinstance(start, (int, LinearExpression))
        and isinstance(stop, LinearExpression)
        and get_counted_rows(add_linear(stop, start, -1))
    ):
        return create_row_indices(add_linear(stop, start, -1), call)  # one index per row in the range
    terms = [key for bound in (stop, start) if isinstance(bound, LinearExpression) for key, _ in bound.terms]
    counted_rows = next((key for key in terms if isinstance(key, RowSet)), None)
    indices = create_row_indices(counted_rows.row_count if counted_rows else None, call)
    if len(call.args) > 2 or (len(call.args) == 1 and not counted_rows):
        return indices
    return slice_rows(indices, SliceValue(start, None if get_counted_rows(stop) else stop), call)


@register_function(ARRAY_PACKAGES, "linspace logspace geomspace")
def _handle_linspace(call: LibraryCall) -> HandlerResult:
    return AbstractData.create_summary(Lineage())


@register_function(f"{ARRAY_PACKAGES} random", " ".join(_RANDOM_GENERATORS))
def _handle_random_numbers(call: LibraryCall) -> HandlerResult:
    high = call.get_argument(1, "high", default=call.get_argument(0))
    if (
        call.name in ("randint", "integers")
        and get_counted_rows(high)
        and call.get_argument(2, "size") is not None
    ):
        oversampling = RowOperation(
            RowOperationKind.OVERSAMPLED,
            call.site,
            site=call.site,
            description=f"`{call.name}` draws rows with replacement",
        )
        return create_row_indices(high, call).with_row_operations(oversampling)
    length = call.get_argument(
        None,
        "size",
        default=call.args[-1 if call.name not in ("rand", "randn") else 0] if call.args else None,
    )
    return create_column(
        length,
        Lineage(marks=frozenset({FlagMark.NOISE}), direct_dependencies=frozenset({UNKNOWN_DEPENDENCY})),
        call,
        OriginKind.SYNTHETIC,
    )


@register_function("numpy random", "default_rng RandomState Random Generator")
@register_function("sklearn", "check_random_state")
def _handle_random_generator(call: LibraryCall) -> Value:
    if call.argument_values and not call.execution_context.has_global_seed:
        call.execution_context.set_global_seed(call.site)
    return ExternalName.from_qualified_name("numpy.random")


@register_function(
    f"{ARRAY_PACKAGES} scipy",
    "array asarray asanyarray asmatrix matrix tensor as_tensor from_numpy Tensor FloatTensor LongTensor"
    " DoubleTensor Variable constant convert_to_tensor stack csr_matrix csc_matrix coo_matrix csr_array",
)
def _handle_array(call: LibraryCall) -> HandlerResult:
    value = call.get_argument(0, "object", "data", "a", "value", default=SequenceValue(()))
    if isinstance(value, ColumnNameList) or (
        isinstance(value, SequenceValue) and to_column_names(value) and isinstance(value.items[0], str)
    ):
        return value
    if call.name.startswith(("cs", "coo")) and isinstance(value, SequenceValue) and not value.is_open:
        return call.execution_context.create_unknown_reference(
            call.name, call.site
        )  # values and their coordinates
    data = to_data(value, call)
    if data is None:
        return (
            AbstractData(NO_ROWS, ColumnMap({}))
            if isinstance(value, SequenceValue) and not value.items
            else UNKNOWN
            if isinstance(value, SequenceValue) and not value.is_open
            else call.execution_context.create_data(call.name, call.site)
        )
    if data.container_kind is ContainerKind.TABLE:
        return call.execution_context.invoke_method(DataReference(data), "to_numpy", (), call.site)
    return (
        data
        if data.container_kind in (ContainerKind.INDEX, ContainerKind.PREDICTION_STACK)
        else data.replace(container_kind=ContainerKind.ARRAY)
    )


class VectorizedFunction(LibraryObject):
    def __init__(self, function: Value) -> None:
        super().__init__()
        self.function = function

    def invoke(self, call: LibraryCall) -> Value:
        data = to_data(call.get_argument(0), call)
        if data is None or len(call.args) > 1:
            return call.execution_context.create_unknown_reference("vectorize", call.site)
        return call.execution_context.invoke_method(
            DataReference(data), "applymap", [self.function], call.site
        )


@register_function("numpy", "vectorize")
def _handle_vectorize(call: LibraryCall) -> Value:
    return VectorizedFunction(call.get_argument(0, "pyfunc"))


@register_function(ARRAY_PACKAGES, "where select nonzero flatnonzero argwhere")
def _handle_where_function(call: LibraryCall) -> HandlerResult:
    parts = collect_data([item for value in call.argument_values for item in get_items(value)], call)
    if not parts:
        return UNKNOWN
    if len(call.argument_values) == 1:
        flags = parts[0]
        selected = (
            take_row_subset(flags, *get_mask_operations(flags, call)).replace(
                container_kind=ContainerKind.INDEX
            )
            if flags.rows
            else flags
        )
        return selected if call.name in ("flatnonzero", "argwhere") else to_reference_sequence(selected)
    result = combine_elementwise(
        [remove_statistic_marks(parts[0], LearnedStateKind.COUNTS), *parts[1:]], call
    )
    return derive_column(result, call) if len(parts) == 1 and result.columns.single_lineage else result


@register_function("numpy", "setdiff1d")
def _handle_setdiff1d(call: LibraryCall) -> HandlerResult:
    rows = to_data(call.get_argument(0), call)
    return drop_rows(rows, call.get_argument(1), call) if rows and rows.rows else UNKNOWN


@register_function("numpy", "load loadtxt genfromtxt fromfile")
@register_function("scipy mat73 hdf5storage", "loadmat load_npz")
def _handle_read_array(call: LibraryCall) -> Value:
    return load_artifact(call.get_argument(0, *PATH_KEYWORDS), call, ContainerKind.ARRAY)


@register_function("numpy scipy", "save savetxt save_npz savemat")
def _handle_write_array(call: LibraryCall) -> Value:
    save_artifact(
        call.get_argument(0, *PATH_KEYWORDS),
        call.get_argument(1, "arr", "X"),
        call,
        ".npy" if call.name == "save" else "",
    )
    return None


@register_function("numpy", "savez savez_compressed")
def _handle_savez(call: LibraryCall) -> Value:
    arrays = {f"arr_{position}": value for position, value in enumerate(call.args[1:])} | dict(call.kwargs)
    save_artifact(call.get_argument(0, "file"), DictValue(dict(arrays.items())), call, ".npz")
    return None


@register_function("numpy torch", "permutation randperm")
def _handle_permutation(call: LibraryCall) -> HandlerResult:
    return shuffle_rows(
        _to_population(call.get_argument(0, "x", "n"), call),
        call,
        call.execution_context.draw_random_token(None),
    )


@register_function("numpy random", "choice choices sample")
def _handle_choice(call: LibraryCall) -> HandlerResult:
    size = call.get_argument(1, "size", "k")
    if size is None or not call.args:
        return UNKNOWN
    population = call.args[0]
    if get_counted_rows(size) and isinstance(population, SequenceValue) and to_column_names(population):
        # One constant is drawn for each row, such as the name of its partition.
        return _handle_random_numbers(call.derive_call("random", (), {"size": size}))
    replace = (
        call.get_boolean_argument("replace", True, position=2)
        if call.name == "choice"
        else call.name == "choices"
    )
    sample = sample_rows(_to_population(call.args[0], call), call, replace, size, None, None)
    # Values that are drawn with replacement repeat, so they do not identify rows.
    return remove_marks(sample, lambda mark: isinstance(mark, RowNumberMark)) if replace else sample


def _to_population(value: Value, call: LibraryCall) -> AbstractData:
    data = to_data(value, call)
    return data if data and not is_unknown_data(data) else create_row_indices(value, call)


@register_function("numpy", "split array_split")
def _handle_array_split(call: LibraryCall) -> Value:
    data, bounds = to_data(call.get_argument(0, "ary"), call), call.get_argument(1, "indices_or_sections")
    if (
        data is None
        or not isinstance(bounds, SequenceValue)
        or bounds.is_open
        or call.get_argument(2, "axis") not in (None, 0)
    ):
        return UNKNOWN
    edges = [None, *bounds.items, None]
    return to_reference_sequence(
        *(slice_rows(data, SliceValue(low, high), call) for low, high in pairwise(edges))
    )
