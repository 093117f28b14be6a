"""Strings and paths, folded where they are constant."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.execution_context import NO_KEYWORDS
from mllint.domain.sites import sequence_counter
from mllint.domain.values import (
    MAX_CONTAINER_ITEMS,
    UNKNOWN,
    HeapObject,
    OptionString,
    SequenceValue,
    SymbolicString,
    UnionValue,
    Value,
    is_constant,
    to_equality_key,
)
from mllint.project.resources import is_configuration_path
from mllint.semantics.registry import register_function

PLACEHOLDER_DELIMITER = "\1"
_MAX_STRING_LENGTH = 2000
_PERCENT_FIELD_PATTERN = re.compile(r"%[sd]")
_BRACE_FIELD_PATTERN = re.compile(r"\{(\w*)\}")
_FOLDABLE_STRING_METHODS = {
    "lower",
    "upper",
    "strip",
    "lstrip",
    "rstrip",
    "title",
    "replace",
    "startswith",
    "endswith",
    "split",
}


class PathValue(LibraryObject):
    is_stream_at_start: bool | None = None  # None unless this is an open file

    def __init__(self, text: str | None) -> None:
        super().__init__()
        self.text = text

    def get_attribute(self, call: LibraryCall) -> Value:
        if call.name == "parent":
            return _get_parent_path(self.text)
        if call.name == "parents" and self.text:
            return SequenceValue(
                tuple(
                    PathValue(posixpath.join(self.text, *[".."] * level_count)) for level_count in range(1, 6)
                )
            )
        return UNKNOWN

    def call_method(self, call: LibraryCall) -> Value:
        if call.name == "open":
            return _open_file(self)
        if call.name in ("read", "read_text") and is_configuration_path(self.text or ""):
            return _open_file(self)  # a parser accepts the text as it does the stream
        if call.name == "seek":
            call.execution_context.heap.set_field(self, "is_stream_at_start", call.get_argument(0) == 0)
        if call.name in ("resolve", "absolute", "expanduser", "as_posix"):
            return self
        return join_path([self, *call.args]) if call.name == "joinpath" else UNKNOWN


def _get_parent_path(path: str | None) -> PathValue:
    """Return the parent of `path`. An unknown part may hold separators, so its parent is unknown too."""
    if path is None:
        return PathValue(None)
    directory, basename = posixpath.split(path)
    is_symbolic = PLACEHOLDER_DELIMITER in basename or basename in (".", "..")
    return PathValue(posixpath.join(path, "..") if is_symbolic else directory)


def to_known_string(value: Value) -> str | None:
    if isinstance(value, PathValue):
        return value.text
    return value if isinstance(value, str) else None


def to_normalized_path(value: Value) -> str | None:
    """Return `value` as a normalized path with a distinct placeholder for each unknown part."""
    text = _to_symbolic_text(value).replace("\\", "/")
    if not text or len(text) >= _MAX_STRING_LENGTH:
        return None
    normalized = posixpath.normpath(text)
    # `..` must not cancel an unknown part.
    return (
        normalized if normalized.count(PLACEHOLDER_DELIMITER) == text.count(PLACEHOLDER_DELIMITER) else text
    )


def _to_symbolic_text(value: Value) -> str:
    if isinstance(value, UnionValue) and len(spellings := set(map(_to_symbolic_text, value.members))) == 1:
        return spellings.pop()
    if isinstance(value, SymbolicString) and isinstance(value.key, str):
        return value.key
    if is_constant(value):
        return str(value)
    text = to_known_string(value)
    # The placeholder contains only digits, so that name heuristics cannot match it.
    return (
        text
        if text is not None
        else f"{PLACEHOLDER_DELIMITER}{_get_placeholder_id(value)}{PLACEHOLDER_DELIMITER}"
    )


def _get_placeholder_id(value: Value) -> int:
    """Return an ID for `value` that is shared only by values that are known to be equal."""
    return (
        value.sequence_number
        if isinstance(value, HeapObject)
        else next(sequence_counter)
        if value is UNKNOWN
        else abs(hash(value))
    )


def join_path(parts: Sequence[Value]) -> PathValue:
    text = posixpath.join(*map(_to_symbolic_text, parts)) if parts else None
    return PathValue(text if text and len(text) < _MAX_STRING_LENGTH else None)


def concatenate_strings(parts: Sequence[Value]) -> Value:
    """Return the string that an f-string or a concatenation of `parts` produces."""
    text = "".join(map(_to_symbolic_text, parts))
    return (
        UNKNOWN
        if len(text) > _MAX_STRING_LENGTH
        else SymbolicString(text)
        if PLACEHOLDER_DELIMITER in text
        else text
    )


def format_string(
    template: str,
    args: Sequence[Value],
    kwargs: Mapping[str, Value] = NO_KEYWORDS,
    is_percent_style: bool = False,
) -> Value:
    pieces = (_PERCENT_FIELD_PATTERN if is_percent_style else _BRACE_FIELD_PATTERN).split(template)
    literals, fields = (pieces, [""] * (len(pieces) - 1)) if is_percent_style else (pieces[::2], pieces[1::2])
    if any(("%" if is_percent_style else "{") in literal for literal in literals):
        return SymbolicString((template, *map(to_equality_key, args)))
    parts: list[Value] = [literals[0]]
    for position, (field, literal) in enumerate(zip(fields, literals[1:], strict=True)):
        index = int(field) if field.isdecimal() else position
        by_position = args[index] if index < len(args) else UNKNOWN
        parts += [kwargs.get(field, by_position), literal]
    return concatenate_strings(parts)


def call_string_method(text: str, call: LibraryCall) -> Value:
    if call.name == "format":
        return format_string(text, call.args, call.kwargs)
    sequence = call.get_argument(0)
    if call.name == "join" and isinstance(sequence, SequenceValue) and not sequence.is_open:
        return concatenate_strings([piece for item in sequence.items for piece in (text, item)][1:])
    if (
        call.name not in _FOLDABLE_STRING_METHODS
        or len(text) > _MAX_STRING_LENGTH
        or not all(isinstance(a, str) for a in call.args)
    ):
        return UNKNOWN
    try:
        result = getattr(text, call.name)(*call.args)
    except TypeError, ValueError:  # the user's own mistake, such as an empty separator
        return UNKNOWN
    if type(text) is OptionString and call.name != "endswith" and not isinstance(result, list):
        return OptionString(result) if isinstance(result, str) else UNKNOWN
    return (
        SequenceValue(tuple(result[:MAX_CONTAINER_ITEMS]), len(result) > MAX_CONTAINER_ITEMS)
        if isinstance(result, list)
        else result
    )


@register_function("pathlib", "Path PurePath PosixPath")
@register_function("os", "join")
def _handle_path_join(call: LibraryCall) -> Value:
    return join_path(call.args or ["."])


@register_function("os", "abspath realpath normpath expanduser fspath")
def _handle_path_passthrough(call: LibraryCall) -> Value:
    return join_path([call.get_argument(0, "file", default=UNKNOWN)])


@register_function("builtins gzip io codecs", "open")
def _handle_open(call: LibraryCall) -> Value:
    return _open_file(call.get_argument(0, "file", default=UNKNOWN))


def _open_file(path: Value) -> Value:
    file = join_path([path])
    file.is_stream_at_start = True
    return file


@register_function("os", "dirname")
def _handle_dirname(call: LibraryCall) -> Value:
    return _get_parent_path(to_known_string(call.get_argument(0)))


@register_function("os pathlib", "getcwd cwd")
def _handle_getcwd(call: LibraryCall) -> Value:
    return PathValue(".")
