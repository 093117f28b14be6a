"""Options: values from a command line, a configuration file or the environment.

An option is its default wherever a path, a column or a number is needed. A condition on it is unknown.
"""

from mllint.domain.calls import LibraryCall
from mllint.domain.values import (
    MAX_CONTAINER_ITEMS,
    UNKNOWN,
    DataReference,
    DictValue,
    OptionFloat,
    OptionInteger,
    OptionString,
    SequenceValue,
    Value,
)

_MAX_NUMBER = 10**15


class OptionSequence(SequenceValue):
    """A list of options."""


class OptionMapping(DictValue):
    """A configuration section or parsed command line. Its entries are also its attributes."""


class UnsetOption(DataReference):
    """An option without a default. A fallback that the code assigns becomes its default."""


OPTION_TYPES = frozenset((OptionString, OptionInteger, OptionFloat, OptionSequence, OptionMapping))


def to_option(default: Value) -> Value:
    """Return the option that has the value `default`. A Boolean only selects branches, so it is unknown."""
    if default is None or isinstance(default, bool):
        return UNKNOWN
    if isinstance(default, str):
        return OptionString(default)
    if isinstance(default, (int, float)):
        option_type = OptionInteger if isinstance(default, int) else OptionFloat
        return option_type(default) if abs(default) < _MAX_NUMBER else UNKNOWN
    if type(default) is SequenceValue:
        return OptionSequence(tuple(map(_to_scalar_option, default.items)), default.is_open)
    return default


def create_option(name: str, default: Value, call: LibraryCall) -> Value:
    """Return the option `name`, which is unset if `default` is None or unknown."""
    if default is None or default is UNKNOWN:
        return UnsetOption(call.execution_context.create_data(name, call.site))
    return to_option(default)


def _to_scalar_option(default: Value) -> Value:
    return default if isinstance(default, SequenceValue) else to_option(default)


def convert_document(document: object) -> Value:
    """Return a new abstract value for a result of `read_resource`, whose leaves are options."""
    if isinstance(document, dict):
        items = list(document.items())[:MAX_CONTAINER_ITEMS]
        return OptionMapping({key: convert_document(item) for key, item in items}, len(document) > len(items))
    if isinstance(document, list):
        members = tuple(map(convert_document, document[:MAX_CONTAINER_ITEMS]))
        return OptionSequence(members, len(document) > len(members))
    return to_option(document) if isinstance(document, (str, int, float)) else UNKNOWN
