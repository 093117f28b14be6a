"""Dispatches calls, attribute accesses and subscripts from the interpreter to the library models."""

import builtins
from functools import lru_cache
from itertools import takewhile

from mllint.domain.calls import LibraryCall, LibraryObject, LibrarySequence
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import UNKNOWN_MODEL_CLASS
from mllint.domain.marks import AugmentationMark
from mllint.domain.options import to_option
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    DictValue,
    ExternalName,
    LibraryMethod,
    SequenceValue,
    Value,
    to_equality_key,
)
from mllint.semantics.coercion import (
    collect_data,
    to_data,
    to_data_or_unknown,
    to_reference_sequence,
    wrap_data,
)
from mllint.semantics.estimators.base import Resampler, fit_transform_argument
from mllint.semantics.estimators.construction import construct_library_object, create_estimator
from mllint.semantics.estimators.model_selection import is_over_epochs, retract_extremes
from mllint.semantics.estimators.models import FIT_METHODS, PREDICT_METHODS, SCORE_METHODS, Model
from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorSpec
from mllint.semantics.estimators.splitting import handle_annotated_splitter
from mllint.semantics.python import type_tests
from mllint.semantics.python.containers import (
    call_dict_method,
    call_sequence_method,
    get_dict_entry,
    get_sequence_item,
    set_dict_entry,
    set_sequence_item,
)
from mllint.semantics.python.strings import call_string_method
from mllint.semantics.registry import (
    ARRAY_PACKAGES,
    DATA_METHOD_HANDLERS,
    ESTIMATOR_SPECS,
    FUNCTION_HANDLERS,
    OPAQUE_METHODS,
    PATH_FUNCTIONS,
    REFERENCE_METHOD_HANDLERS,
    SPLITTERS,
    TABLE_PACKAGES,
)
from mllint.semantics.tabular.attributes import get_data_attribute, set_data_attribute
from mllint.semantics.tabular.column_methods import delete_data_item
from mllint.semantics.tabular.concatenation import stack_columns, stack_rows
from mllint.semantics.tabular.elementwise import write_in_place
from mllint.semantics.tabular.indexing import get_data_item, set_data_item
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.unknown_calls import handle_unknown_call

_MODULE_ALIASES = (
    ("tensorflow.python.keras", "keras"),
    ("tensorflow.keras", "keras"),
    ("tf_keras", "keras"),
    ("keras_preprocessing", "keras.preprocessing"),
    ("sklearn.externals.joblib", "joblib"),
    ("optuna.integration.lightgbm", "lightgbm"),
    ("lightning.pytorch", "lightning"),
    ("pycaret.time_series", "pycaret_time_series"),  # its `setup` does not shuffle
    ("modin.pandas", "pandas"),
)
_CONVENTIONAL_IMPORT_ALIASES = {
    "np": "numpy",
    "pd": "pandas",
    "pl": "polars",
    "tf": "tensorflow",
    "plt": "matplotlib.pyplot",
    "sns": "seaborn",
    "xgb": "xgboost",
    "lgb": "lightgbm",
    "sm": "statsmodels.api",
    "nn": "torch.nn",
    "spark": "pyspark.session",
    "yf": "yfinance",
    "display": "IPython.display",
    **{name: f"sklearn.{name}" for name in ("preprocessing", "model_selection", "metrics", "linear_model")},
    **{
        name: name
        for name in ("numpy", "pandas", "torch", "keras", "sklearn", "os", "joblib", "pickle", "optuna")
    },
}
_FALLBACK_PACKAGES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "keras")
_CHART_PACKAGES = (
    *("matplotlib", "seaborn", "plotly", "pylab", "bokeh", "altair", "missingno", "wordcloud", "graphviz"),
)
# Methods of axes and figures whose numeric arguments are coordinates or limits.
_CHART_METHODS = {
    *("set", "axis", "set_xlim", "set_ylim", "set_xticks", "set_yticks", "set_xbound", "set_ybound"),
    *("text", "annotate", "axhline", "axvline", "hlines", "vlines", "fill_between", "imshow"),
    *("plot", "bar", "barh", "scatter", "hist", "update_layout", "update_xaxes", "update_yaxes"),
}
_DISPLAY_PACKAGES = {
    *_CHART_PACKAGES,
    *(
        "IPython",
        "logging",
        "warnings",
        "pprint",
        "streamlit",
        "wandb",
        "mlflow",
        "time",
        "gc",
        "sys",
        "shutil",
    ),
}
_DISPLAY_METHODS = {
    *("plot", "hist", "boxplot", "bar", "scatter"),
    *("info", "show", "to_string", "to_markdown", "printSchema", "equals"),
}
_NON_SCORING_DISPLAYS = (
    "PartialDependenceDisplay",
    "DecisionBoundaryDisplay",
    "LearningCurveDisplay",
    "ValidationCurveDisplay",
)
_METHOD_FORWARDING_PACKAGES = {*ARRAY_PACKAGES.split(), *TABLE_PACKAGES.split(), "scipy"}
_GENERATOR_METHODS = ("shuffle", "permutation", "choice")
# Methods of arrays and tensors that describe the container, and return none of its values.
_METADATA_METHODS = ("dim", "ndimension", "numel", "nelement", "is_floating_point", "get_device", "stride")
_MODEL_METHODS = {*FIT_METHODS, *PREDICT_METHODS, *SCORE_METHODS, "fit_predict"}


@lru_cache(maxsize=4096)
def to_external_name(name: str) -> ExternalName:
    """Return the dotted `name` with its module alias replaced by the canonical module."""
    for old, new in _MODULE_ALIASES:
        if name.startswith(old) and name[len(old) : len(old) + 1] in ("", "."):
            return ExternalName.from_qualified_name(new + name[len(old) :])
    return ExternalName.from_qualified_name(name)


def infer_unbound_name(name: str, star_imports: list[str]) -> Value:
    """Infer the value of a `name` that the file never binds, or return None."""
    if hasattr(builtins, name) or name == "xrange":
        return ExternalName.from_qualified_name(f"builtins.{name}")
    if name in _CONVENTIONAL_IMPORT_ALIASES:
        return ExternalName.from_qualified_name(_CONVENTIONAL_IMPORT_ALIASES[name])
    for module in (*star_imports, *_FALLBACK_PACKAGES):
        package = module.partition(".")[0]
        is_distinctive = module in star_imports or name[0].isupper() or "_" in name
        is_known = name in ESTIMATOR_SPECS.get(package, ()) or (package, name) in FUNCTION_HANDLERS
        if is_distinctive and (is_known or (package == "sklearn" and name in SPLITTERS)):
            return ExternalName.from_qualified_name(f"{module}.{name}")
    return None


def call_external(source: ExternalName, call: LibraryCall) -> Value:
    package, name = source.package, call.name
    if (
        call.execution_context.has_annotations
        and (declared := call_annotated_callable(source.qualified_name, call)) is not None
    ):
        return declared
    if name == "from_estimator" and source.qualified_name.split(".")[-2:][0] in _NON_SCORING_DISPLAYS:
        return wrap_data(handle_unknown_call(name, call))
    if handler := FUNCTION_HANDLERS.get((package, name)):
        return wrap_data(handler(call))
    if package in _DISPLAY_PACKAGES or package == "builtins":
        if package in _CHART_PACKAGES:
            retract_extremes(call.argument_values)
        _discard_display_events(call)
        return UNKNOWN
    if (constructed := construct_library_object(source, call)) is not None:
        return constructed
    if (path_handler := PATH_FUNCTIONS.get((package, name))) and (result := path_handler(source, call)):
        return result
    first = call.get_argument(0, "a", "x", "input", "arr", "left")
    if package in _METHOD_FORWARDING_PACKAGES and (
        name in DATA_METHOD_HANDLERS or name in REFERENCE_METHOD_HANDLERS
    ):
        data = to_data(first, call)
        if data:
            return call_library_method(DataReference(data), call.derive_call(name, call.args[1:]))
        return first if name in ("ceil", "floor", "round", "int32", "int64") else UNKNOWN
    return wrap_data(
        handle_unknown_call(
            name,
            call,
            can_mutate_arguments=package not in _METHOD_FORWARDING_PACKAGES
            and package not in ESTIMATOR_SPECS,
        )
    )


def call_annotated_callable(qualified_name: str, call: LibraryCall) -> Value:
    """Apply the configured role of `qualified_name` to `call`, or return None if it has no role."""
    annotations = call.execution_context.annotations
    if qualified_name in annotations.splitters:
        return handle_annotated_splitter(call)
    roles = (
        (annotations.learning_steps, EstimatorKind.SCALER),
        (annotations.resamplers, EstimatorKind.OVERSAMPLER),
        (annotations.stateless, EstimatorKind.STATELESS),
    )
    kind = next((kind for names, kind in roles if qualified_name in names), None)
    if kind is None:
        return None
    name = qualified_name.rpartition(".")[2]
    parts = [data for data in collect_data(call.args, call) if data.rows]
    if name[:1].isupper() or not parts:
        return create_estimator(name, EstimatorSpec(kind), "", call)
    if kind is not EstimatorKind.OVERSAMPLER:
        return wrap_data(fit_transform_argument(name, kind, call))
    resampled = to_reference_sequence(*Resampler(name, kind, call).resample_data(parts, call))
    return resampled if len(parts) > 1 else resampled.items[0]


def _discard_display_events(call: LibraryCall) -> None:
    """Discard the events of a display statement, which neither selects a model nor uses a column."""
    event_log, statement = call.execution_context.event_log, call.site.statement
    for selection in takewhile(
        lambda event: event.site.statement is statement, reversed(event_log.model_selections)
    ):
        # Printing the extreme over the epochs of one run reports the score of its best epoch.
        if selection.is_extreme_value and not is_over_epochs(selection):
            selection.is_retracted = True
    while event_log.column_references and event_log.column_references[-1].site.statement is statement:
        event_log.column_references.pop()


def call_library_value(callee: Value, call: LibraryCall) -> Value:
    if isinstance(callee, ExternalName):
        return call_external(callee, call.derive_call(callee.simple_name, call.args))
    if isinstance(callee, LibraryMethod):
        return call_library_method(callee.receiver, call.derive_call(callee.name, call.args))
    if isinstance(callee, LibraryObject):
        return wrap_data(callee.invoke(call))
    if not isinstance(callee, DataReference):
        return wrap_data(handle_unknown_call(call.name, call))
    if isinstance(callee.inferred_model, Model) or _is_network_name(callee.name):
        return wrap_data(_infer_model(callee, EstimatorKind.NETWORK, call).invoke(call))
    return wrap_data(handle_unknown_call(callee.name, call, can_mutate_arguments=True))


def _is_network_name(name: str) -> bool:
    return name.rpartition(".")[2] in ("model", "net", "network")


def _infer_model(reference: DataReference, kind: EstimatorKind, call: LibraryCall) -> Model:
    """Return the model of `reference`, an unknown value that is fitted or used for prediction."""
    if not isinstance(reference.inferred_model, Model):
        model = Model(UNKNOWN_MODEL_CLASS, kind, call.derive_call("", (), {}))
        model.loops = reference.data.rows[0].origin.loops if reference.data.rows else ()
        reference.inferred_model = model
        if (
            reference.data.rows
            and not reference.data.rows[0].origin.is_assumed
            and not reference.data.rows[0].operations
        ):
            model.name = reference.name
            model.mark_as_pretrained(model.loops, call)
    reference.inferred_model.name = reference.name
    return reference.inferred_model


def call_library_method(receiver: Value, call: LibraryCall) -> Value:
    if call.name in _CHART_METHODS:
        retract_extremes(call.argument_values)
    if call.name in _GENERATOR_METHODS and _may_be_random_generator(receiver, call):
        return call_external(to_external_name(f"numpy.random.{call.name}"), call)
    if isinstance(receiver, DataReference):
        return _call_data_method(receiver, call)
    if isinstance(receiver, LibraryObject):
        return wrap_data(receiver.call_method(call))
    if isinstance(receiver, ExternalName):
        return call_external(to_external_name(f"{receiver.qualified_name}.{call.name}"), call)
    if isinstance(receiver, SequenceValue):
        if type(receiver) is LibrarySequence and call.name in receiver.attributes:
            return call_library_value(receiver.attributes[call.name], call)
        return wrap_data(call_sequence_method(receiver, call))
    if isinstance(receiver, DictValue):
        return call_dict_method(receiver, call)
    if receiver is UNKNOWN:
        _discard_display_events(call)
    return call_string_method(receiver, call) if isinstance(receiver, str) else UNKNOWN


def _may_be_random_generator(receiver: Value, call: LibraryCall) -> bool:
    """Return whether `receiver` is an unknown object that `call` uses as a NumPy random generator."""
    is_unknown = receiver is UNKNOWN or (
        isinstance(receiver, DataReference) and is_unknown_data(receiver.data)
    )
    first = call.get_argument(0)
    # The `shuffle` of a dataset takes a seed or a buffer size, and not the sequence to shuffle.
    is_sequence = isinstance(first, SequenceValue) or (
        isinstance(first, DataReference) and not is_unknown_data(first.data)
    )
    return is_unknown and bool(call.args) and (call.name != "shuffle" or is_sequence)


def _call_data_method(reference: DataReference, call: LibraryCall) -> Value:
    name, data = call.name, reference.get_named_data()
    if data.container_kind is ContainerKind.UNKNOWN:
        if (
            name in _MODEL_METHODS
            or name.startswith("predict_")
            or (reference.inferred_model and name in ("train", "eval", "to"))
        ):
            returned = wrap_data(_infer_model(reference, EstimatorKind.UNKNOWN, call).call_method(call))
            return reference if returned is reference.inferred_model else returned
        if name in ("transform", "fit_transform", "split") and collect_data(call.args[:1], call):
            return wrap_data(handle_unknown_call(name, call))
        if name in OPAQUE_METHODS:
            return OPAQUE_METHODS[name](call)
        if name == "submit" and call.args:  # an executor's
            return call.execution_context.invoke_callable(call.args[0], call.args[1:], call.site, call.kwargs)
    if name in REFERENCE_METHOD_HANDLERS:
        return wrap_data(REFERENCE_METHOD_HANDLERS[name](reference, call))
    handler = DATA_METHOD_HANDLERS.get(name)
    if handler is None:
        return (
            UNKNOWN
            if name in _DISPLAY_METHODS or name in _METADATA_METHODS or name.startswith("set_")
            else wrap_data(handle_unknown_call(name, call, data))
        )
    result = handler(data, call)
    if isinstance(result, AbstractData) and call.kwargs.get("inplace", False) is not False:
        write_in_place(reference, result, call)
        return None
    return wrap_data(result)


def get_library_attribute(value: Value, call: LibraryCall) -> Value:
    if call.name == "__class__":
        return type_tests.get_class(value)
    if (
        isinstance(value, DataReference)
        and isinstance(value.inferred_model, Model)
        and call.name.endswith("_")
    ):
        return (
            value if call.name == "best_estimator_" else wrap_data(value.inferred_model.get_attribute(call))
        )
    if isinstance(value, DataReference):
        return wrap_data(get_data_attribute(value, call))
    if isinstance(value, ExternalName):
        return to_external_name(f"{value.qualified_name}.{call.name}")
    if isinstance(value, LibraryObject):
        return wrap_data(value.get_attribute(call))
    if type(value) is LibrarySequence and call.name in value.attributes:
        return value.attributes[call.name]
    if isinstance(value, SequenceValue) and call.name == "values":
        return value
    if isinstance(value, DictValue) and call.name in value.entries:
        return value.entries[call.name]
    return LibraryMethod(value, call.name) if isinstance(value, (SequenceValue, DictValue, str)) else UNKNOWN


def set_library_attribute(owner: Value, value: Value, call: LibraryCall) -> None:
    if call.name in ("transform", "transforms") and (dataset := to_data(owner, call)):
        for augmentation in dataset.iter_marks(AugmentationMark):
            augmentation.is_replaced = True
    if isinstance(owner, DataReference):
        set_data_attribute(owner, value, call)
    elif isinstance(owner, Model):
        call.execution_context.heap.set_field(owner, "params", {**owner.params, call.name: value})


def get_subscript(value: Value, key: Value, call: LibraryCall) -> Value:
    if isinstance(value, DataReference):
        return wrap_data(get_data_item(value, key, call))
    if isinstance(value, LibraryObject):
        return wrap_data(value.get_item(key, call))
    if isinstance(value, SequenceValue):
        return wrap_data(get_sequence_item(value, key, call))
    if isinstance(value, DictValue):
        return get_dict_entry(value, key)
    if isinstance(value, ExternalName) and value.qualified_name in ("numpy.c_", "numpy.r_"):
        parts = collect_data(key.items if isinstance(key, SequenceValue) else [key], call)
        return (
            DataReference((stack_columns if value.simple_name == "c_" else stack_rows)(parts, call))
            if parts
            else UNKNOWN
        )
    if isinstance(value, ExternalName) and value.qualified_name == "sys.argv":
        words = call.execution_context.command_line
        arguments = SequenceValue(tuple(to_option(word) for word in (None, *(words or ()))))
        return wrap_data(get_sequence_item(arguments, key, call)) if words else UNKNOWN
    if isinstance(value, ExternalName) and value.package not in ("typing", "builtins", "os", "sys"):
        return wrap_data(get_data_item(DataReference(to_data_or_unknown(value, call)), key, call))
    return UNKNOWN


def set_subscript(owner: Value, key: Value, value: Value, call: LibraryCall) -> None:
    if isinstance(owner, DataReference):
        set_data_item(owner, key, value, call)
    elif isinstance(owner, LibraryObject):
        owner.set_item(key, value, call)
    elif isinstance(owner, SequenceValue):
        set_sequence_item(owner, key, value, call)
    elif isinstance(owner, DictValue):
        set_dict_entry(owner, key, value, call)


def delete_subscript(owner: Value, key: Value, call: LibraryCall) -> None:
    if isinstance(owner, DataReference):
        delete_data_item(owner, key, call)
    elif isinstance(owner, SequenceValue):
        call.execution_context.heap.set_field(owner, "is_open", True)
    elif isinstance(owner, DictValue):
        remaining = {name: value for name, value in owner.entries.items() if name != to_equality_key(key)}
        call.execution_context.heap.set_field(owner, "entries", remaining)
