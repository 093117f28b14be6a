"""`isinstance` and `type`, evaluated where the class of a value is known."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import ContainerKind
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    DictValue,
    ExternalName,
    Namespace,
    SequenceValue,
    Value,
    is_constant,
)
from mllint.semantics.coercion import get_items
from mllint.semantics.estimators.base import Estimator
from mllint.semantics.estimators.specifications import EstimatorKind
from mllint.semantics.estimators.splitting import Splitter
from mllint.semantics.registry import ESTIMATOR_SPECS, SPLITTERS, register_function

_SCALAR_TYPES: dict[str, type] = {"str": str, "int": int, "float": float, "bool": bool, "bytes": bytes}
_SEQUENCE_TYPES = ("list", "tuple", "set")
_ARRAY_TYPES = ("DataFrame", "Series", "ndarray", "Tensor")
_PATH_TYPES = ("Path", "PurePath", "PathLike")
_FINAL_CLASS_PACKAGES = ("sklearn", "imblearn")
# The classes of those packages that another of their classes inherits from.
EXTENDED_CLASSES = frozenset(
    """
    AdaBoostClassifier AgglomerativeClustering BaggingClassifier CountVectorizer DecisionTreeClassifier
    DecisionTreeRegressor ElasticNet EmpiricalCovariance Lars LarsCV LassoLars LogisticRegression MinCovDet
    MultiTaskElasticNet Pipeline RFE RandomForestClassifier SMOTE
    """.split()  # noqa: SIM905
)


@register_function("builtins", "isinstance")
def _handle_isinstance(call: LibraryCall) -> Value:
    value, classes = call.get_argument(0), call.get_argument(1)
    if len(call.args) != 2 or classes is UNKNOWN or (isinstance(classes, SequenceValue) and classes.is_open):
        return UNKNOWN
    results = [_is_instance(value, class_value) for class_value in get_items(classes)]
    return True if True in results else UNKNOWN if None in results else False


@register_function("builtins", "type")
def _handle_type(call: LibraryCall) -> Value:
    return get_class(call.get_argument(0)) if len(call.args) == 1 else UNKNOWN


def get_class(value: Value) -> Value:
    """Return an object whose `__name__` is the class name of `value`, or UNKNOWN."""
    name = _get_class_name(value)
    return DictValue({"__name__": name}, is_open=True) if name else UNKNOWN


def _get_class_name(value: Value) -> str | None:
    """Return the class name of an estimator or a splitter that was constructed by that name."""
    if isinstance(value, Splitter):
        return value.class_name
    is_constructed = isinstance(value, Estimator) and value.kind not in (
        EstimatorKind.UNKNOWN,
        EstimatorKind.NETWORK,
    )
    name = value.class_name if isinstance(value, Estimator) and is_constructed else ""
    return name if name[:1].isupper() else None


def _is_instance(value: Value, class_value: Value) -> bool | None:
    """Return the result of `isinstance(value, class_value)`, or None if it is unknown."""
    if isinstance(value, Namespace):
        return value.is_instance_of(class_value)
    if not isinstance(class_value, ExternalName):
        return False if is_constant(value) and isinstance(class_value, Namespace) else None
    name = class_value.simple_name
    scalar_type = _SCALAR_TYPES.get(name) if class_value.package == "builtins" else None
    if value is None or isinstance(value, (str, bool)):
        if scalar_type:
            return isinstance(value, scalar_type)
        return False if name in (*_SEQUENCE_TYPES, *_ARRAY_TYPES, "dict") else None
    is_container_type = name in (*_SEQUENCE_TYPES, *_ARRAY_TYPES, *_PATH_TYPES, "dict")
    if isinstance(value, (int, float)):
        return isinstance(value, scalar_type) if scalar_type else False if is_container_type else None
    if class_name := _get_class_name(value):
        return False if scalar_type or is_container_type else _is_subclass(class_name, class_value)
    is_table = (
        isinstance(value, DataReference)
        and value.data.container_kind is ContainerKind.TABLE
        and not value.may_be_none
    )
    if (
        isinstance(value, DataReference)
        and is_table
        and value.data.rows
        and not value.data.rows.is_single_sample
    ):
        return False if scalar_type or name in (*_SEQUENCE_TYPES, *_PATH_TYPES) else None
    return (
        False
        if isinstance(value, (SequenceValue, DictValue)) and (scalar_type or name in _PATH_TYPES)
        else None
    )


def _is_subclass(class_name: str, base: ExternalName) -> bool | None:
    if class_name == base.simple_name:
        return True
    base_classes = ESTIMATOR_SPECS.get(base.package, {})
    is_listed = base.simple_name in base_classes or (
        base.package == "sklearn" and base.simple_name in SPLITTERS
    )
    is_core_class = class_name in SPLITTERS or any(
        class_name in ESTIMATOR_SPECS[package] for package in _FINAL_CLASS_PACKAGES
    )
    if not is_listed or not is_core_class:
        return None
    if base.package in _FINAL_CLASS_PACKAGES:
        return None if base.simple_name in EXTENDED_CLASSES else False
    return None if class_name in base_classes else False
