"""Configuration readers, attribute wrappers, field defaults and environment variables."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.options import OptionMapping, convert_document, create_option
from mllint.domain.values import UNKNOWN, DictValue, HandlerResult, Value
from mllint.project.resources import Document, is_configuration_path
from mllint.semantics.coercion import get_known_keywords
from mllint.semantics.python.strings import PLACEHOLDER_DELIMITER, to_normalized_path
from mllint.semantics.registry import register_function
from mllint.semantics.unknown_calls import handle_unknown_call


def load_document(path_value: Value, call: LibraryCall) -> Document:
    """Return the configuration at `path_value`, or None if it is missing, unreadable or may be data."""
    path, context = to_normalized_path(path_value), call.execution_context
    if not path or PLACEHOLDER_DELIMITER in path or path in context.saved_files:
        return None
    document: Document = context.read_configuration(path, call.site) if is_configuration_path(path) else None
    return document


@register_function("yaml", "load safe_load full_load unsafe_load")
@register_function("json tomllib tomli toml", "load loads")
@register_function("box", "from_yaml")
def _handle_load(call: LibraryCall) -> HandlerResult:
    stream = call.get_argument(0, "stream", "fp", "f", "filename")
    document = load_document(stream, call) if call.name != "loads" or not isinstance(stream, str) else None
    return handle_unknown_call(call.name, call) if document is None else convert_document(document)


@register_function("dvc", "params_show")
def _handle_params_show(call: LibraryCall) -> HandlerResult:
    document = load_document(call.get_argument(0, default="params.yaml"), call)
    return handle_unknown_call(call.name, call) if document is None else convert_document(document)


@register_function("box", "Box ConfigBox")
@register_function("munch", "Munch munchify")
@register_function("easydict", "EasyDict")
@register_function("addict", "Dict")
def _handle_attribute_wrapper(call: LibraryCall) -> HandlerResult:
    source = call.get_argument(0, default=DictValue({}))
    if not isinstance(source, DictValue):
        return handle_unknown_call(call.name, call)
    mapping_type = OptionMapping if isinstance(source, OptionMapping) else DictValue
    return mapping_type({**source.entries, **get_known_keywords(call)}, source.is_open)


class IniParser(LibraryObject):
    """`configparser.ConfigParser`. A value that uses interpolation is unknown."""

    def __init__(self) -> None:
        super().__init__()
        self.sections: Value = UNKNOWN

    def get_item(self, key: Value, call: LibraryCall) -> Value:
        return self.sections.entries.get(key, UNKNOWN) if isinstance(self.sections, DictValue) else UNKNOWN

    def call_method(self, call: LibraryCall) -> Value:
        if call.name in ("read", "read_file"):
            document = load_document(call.get_argument(0, "filenames", "f"), call)
            sections = {
                name: {key: None if "%" in str(text) or "${" in str(text) else text for key, text in items}
                for name, section in (document.items() if isinstance(document, dict) else ())
                for items in [section.items() if isinstance(section, dict) else ()]
            }
            call.execution_context.heap.set_field(self, "sections", convert_document(sections))
        elif call.name == "get":
            section = self.get_item(call.get_argument(0, "section"), call)
            option = call.get_argument(1, "option")
            if isinstance(section, DictValue) and isinstance(option, str):
                return section.entries.get(option.lower(), UNKNOWN)
        return UNKNOWN


@register_function("configparser", "ConfigParser RawConfigParser")
def _handle_ini_parser(call: LibraryCall) -> Value:
    return IniParser()


@register_function("dataclasses", "field")
@register_function("pydantic", "Field")
def _handle_field(call: LibraryCall) -> HandlerResult:
    """Return the default of a field. Instances must not share the result of a `default_factory`."""
    default = call.get_argument(0, "default", default=UNKNOWN)
    return handle_unknown_call(call.name, call) if default is UNKNOWN else default


@register_function("os", "getenv get")
def _handle_getenv(call: LibraryCall) -> Value:
    """Model `os.getenv` and `os.environ.get`."""
    name = call.get_argument(0, "key")
    return create_option(name if isinstance(name, str) else call.name, call.get_argument(1, "default"), call)
