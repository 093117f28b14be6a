"""Keys that identify the hyperparameters of an estimator."""

from collections.abc import Hashable, Mapping

from mllint.domain.linear_expressions import LinearExpression
from mllint.domain.values import (
    DataReference,
    DictValue,
    SequenceValue,
    SymbolicString,
    Value,
    is_constant,
)
from mllint.semantics.estimators.base import Estimator

_SEED_KEYWORDS = ("random_state", "seed", "random_seed")
_MAX_CONFIGURATION_DEPTH = 4


def get_configuration(value: Value, depth: int = 0) -> Hashable:
    """Return a key for the constructor argument `value` without seeds, or None if it may vary in a loop."""
    if depth > _MAX_CONFIGURATION_DEPTH:
        return ()
    if isinstance(value, (LinearExpression, SymbolicString)) or (
        isinstance(value, DataReference) and value.data.rows.is_single_sample
    ):
        return None
    if isinstance(value, Estimator):
        members = [value.class_name, *value.arguments, *_flatten_without_seeds(value.params)]
    elif isinstance(value, DictValue):
        members = _flatten_without_seeds(value.entries)
    elif isinstance(value, SequenceValue):
        members = list(value.items)
    else:
        return (value,) if is_constant(value) else ()
    keys = tuple(get_configuration(member, depth + 1) for member in members)
    return None if None in keys else keys


def _flatten_without_seeds[K: Value](arguments: Mapping[K, Value]) -> list[Value]:
    return [part for pair in arguments.items() if pair[0] not in _SEED_KEYWORDS for part in pair]
