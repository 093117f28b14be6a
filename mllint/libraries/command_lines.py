"""argparse, click and typer. An argument is the word that a pipeline passes, or else its default."""

import re
from collections.abc import Sequence

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.options import OptionMapping, create_option, to_option
from mllint.domain.values import UNKNOWN, DictValue, ExternalName, SequenceValue, Value
from mllint.semantics.coercion import get_known_keywords
from mllint.semantics.python.strings import join_path
from mllint.semantics.registry import DECORATOR_PACKAGES, register_function

type CommandLine = Sequence[str | None]

DECORATOR_PACKAGES.add("click")
_FLAG_PATTERN = re.compile(r"--?[A-Za-z]")


def _find_flag_value(words: CommandLine, flags: Sequence[str], default: Value) -> Value:
    """Return the word that follows the last of `flags` in `words`, or else `default`."""
    value = default
    for word, following in zip(words, [*words[1:], None], strict=False):
        flag, separator, attached = (word or "").partition("=")
        if flag in flags:
            value = attached if separator else following
    return value


def _find_positional_value(words: CommandLine, index: int, default: Value) -> Value:
    """Return positional argument `index`. It is unknown if it follows a flag, which may consume it."""
    if any(_FLAG_PATTERN.match(word or "") for word in words[: index + 1]):
        return None
    return words[index] if index < len(words) else default


def _convert_argument(name: str, value: Value, call: LibraryCall) -> Value:
    """Return the option `name`, after applying the `type` keyword of `call` to a string `value`."""
    converter = call.kwargs.get("type")
    type_name = converter.qualified_name if isinstance(converter, ExternalName) else ""
    if isinstance(value, str) and type_name == "pathlib.Path":
        return join_path([value])
    if isinstance(value, str) and type_name in ("builtins.int", "builtins.float"):
        value = (
            (int if type_name == "builtins.int" else float)(value)
            if re.fullmatch(r"-?[0-9]{1,15}", value)
            else None
        )
    elif isinstance(value, str) and converter is not None and type_name != "builtins.str":
        value = value if call.name != "add_argument" else None  # click's types validate the string
    return create_option(name, value, call)


def _get_destination(declarations: Sequence[str]) -> str:
    long_flags = [flag for flag in declarations if flag.startswith("--")]
    return (long_flags or declarations)[0].lstrip("-").replace("-", "_")


class ArgumentParser(LibraryObject):
    """A parser, which also stands for its argument groups. A subcommand's arguments are unknown."""

    def __init__(self) -> None:
        super().__init__()
        self.arguments = DictValue({})
        self.positional_count = 0

    def call_method(self, call: LibraryCall) -> Value:
        heap, entries = call.execution_context.heap, self.arguments.entries
        if call.name == "add_argument":
            self._add_argument(call)
        elif call.name == "set_defaults":
            defaults = {name: to_option(value) for name, value in get_known_keywords(call).items()}
            if call.execution_context.command_line:
                defaults = dict.fromkeys(defaults, UNKNOWN)
            heap.set_field(self.arguments, "entries", {**entries, **defaults})
        elif call.name in ("add_argument_group", "add_mutually_exclusive_group"):
            return self
        elif call.name in ("parse_args", "parse_known_args"):
            words = call.get_argument(0, "args")
            if isinstance(words, SequenceValue) and words.items:
                return call.execution_context.create_unknown_reference(call.name, call.site)
            namespace = OptionMapping(entries, is_open=True)
            return namespace if call.name == "parse_args" else SequenceValue((namespace, UNKNOWN))
        return UNKNOWN

    def _add_argument(self, call: LibraryCall) -> None:
        flags = [flag for flag in call.args if isinstance(flag, str) and flag]
        if not flags:
            return
        name, words = call.kwargs.get("dest", _get_destination(flags)), call.execution_context.command_line
        value = call.kwargs.get("default")
        if words and (call.kwargs.get("action", "store") != "store" or "nargs" in call.kwargs):
            value = None if flags[0][0] != "-" else _find_flag_value(words, flags, value)
            value = value if value is call.kwargs.get("default") else None
        elif words and flags[0][0] == "-":
            value = _find_flag_value(words, flags, value)
        elif words:
            value = _find_positional_value(words, self.positional_count, value)
        self.positional_count += flags[0][0] != "-"
        entries = {**self.arguments.entries, name: _convert_argument(str(name), value, call)}
        call.execution_context.heap.set_field(self.arguments, "entries", entries)


@register_function("argparse", "ArgumentParser")
def _handle_argument_parser(call: LibraryCall) -> Value:
    return ArgumentParser()


@register_function("builtins", "vars")
def _handle_vars(call: LibraryCall) -> Value:
    namespace = call.get_argument(0)
    return namespace if isinstance(namespace, OptionMapping) else UNKNOWN


class ParameterDecorator(LibraryObject):
    """A decorator that supplies `value` for `parameter`, a name or a position."""

    def __init__(self, parameter: str | int, value: Value) -> None:
        super().__init__()
        self.parameter, self.value = parameter, value

    def invoke(self, call: LibraryCall) -> Value:
        function = call.get_argument(0)
        call.execution_context.set_parameter_default(function, self.parameter, self.value)
        return function


@register_function("click", "option")
def _handle_click_option(call: LibraryCall) -> Value:
    flags = [flag.partition("/")[0] for flag in call.args if isinstance(flag, str)]
    if not flags:
        return UNKNOWN
    name = next((flag for flag in flags if flag.isidentifier()), _get_destination(flags).lower())
    value = _find_flag_value(call.execution_context.command_line or (), flags, call.kwargs.get("default"))
    is_single_word = call.kwargs.keys().isdisjoint(("is_flag", "multiple", "nargs", "count", "callback"))
    return ParameterDecorator(name, _convert_argument(name, value if is_single_word else None, call))


@register_function("typer", "Option Argument")
def _handle_typer_parameter(call: LibraryCall) -> Value:
    """Return the default, unless a pipeline passes arguments or `Annotated` style puts a flag first."""
    default = call.get_argument(0, "default")
    is_flag = isinstance(default, str) and _FLAG_PATTERN.match(default)
    is_unknown = is_flag or call.execution_context.command_line
    return create_option(call.name, None if is_unknown else default, call)
