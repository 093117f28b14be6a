"""Hydra's defaults lists and overrides, and OmegaConf's interpolation."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from mllint.domain.calls import LibraryCall
from mllint.domain.options import OptionSequence, convert_document
from mllint.domain.values import UNKNOWN, DictValue, HandlerResult, Value
from mllint.libraries.command_lines import ParameterDecorator
from mllint.libraries.configuration import load_document
from mllint.project.resources import MAX_DOCUMENT_NODES, Document
from mllint.semantics.dispatch import to_external_name
from mllint.semantics.python.strings import to_known_string
from mllint.semantics.registry import DECORATOR_PACKAGES, register_function
from mllint.semantics.unknown_calls import handle_unknown_call
from mllint.syntax.blocks import CodeBlock

DECORATOR_PACKAGES.add("hydra")
_MAX_COMPOSED_FILES = 100
_MAX_REFERENCE_DEPTH = 20
_MAX_STRING_LENGTH = 2000
_INTERPOLATION_PATTERN = re.compile(r"\$\{([^${}]*)\}")


def _merge_documents(base: Document, override: Document) -> Document:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: _merge_documents(base.get(key), item) for key, item in override.items()}


def _nest_document(package: str, document: Document) -> Document:
    for key in reversed(re.findall(r"[^./]+", package)):
        document = {key: document}
    return document


def resolve_interpolations(root: Document) -> Document:
    """Return `root` with each `${key}` replaced. A missing, circular or computed value becomes None."""
    remaining_steps = MAX_DOCUMENT_NODES

    def resolve_reference(reference: str, parents: tuple[str, ...], depth: int) -> Document:
        if reference == "hydra:runtime.cwd":
            return "."
        relative_key = reference.lstrip(".")
        level = len(reference) - len(relative_key)
        keys = (*(parents[: len(parents) - level + 1] if level else ()), *relative_key.split("."))
        node = root
        for key in keys:
            node = node.get(key) if isinstance(node, dict) else None
        return resolve_node(node, keys, depth + 1)

    def resolve_node(node: Document, keys: tuple[str, ...], depth: int) -> Document:
        nonlocal remaining_steps
        remaining_steps -= 1
        if remaining_steps < 0 or depth > _MAX_REFERENCE_DEPTH or node == "???":
            return None
        if isinstance(node, dict):
            return {key: resolve_node(item, (*keys, str(key)), depth) for key, item in node.items()}
        if isinstance(node, list):
            return [resolve_node(item, (*keys, str(index)), depth) for index, item in enumerate(node)]
        if not isinstance(node, str) or "${" not in node:
            return node
        pieces = _INTERPOLATION_PATTERN.split(node)
        values = [resolve_reference(reference, keys[:-1], depth) for reference in pieces[1::2]]
        if len(values) == 1 and not any(pieces[::2]):
            return values[0]
        pieces[1::2] = map(str, values)
        text = "".join(pieces)
        is_resolved = all(isinstance(value, (str, int, float)) for value in values) and "${" not in text
        return text if is_resolved and len(text) <= _MAX_STRING_LENGTH else None

    return resolve_node(root, (), 0)


def _compose_configuration(directory: str, name: str, call: LibraryCall) -> Document:
    """Return the configuration `name` in `directory`, with its defaults list and the command line applied."""
    assignments = (
        word.lstrip("+").partition("=") for word in call.execution_context.command_line or () if word
    )
    overrides = {key: text for key, separator, text in assignments if separator}
    remaining_files = _MAX_COMPOSED_FILES

    def compose_file(group: str, filename: str) -> Document:
        nonlocal remaining_files
        remaining_files -= 1
        path = posixpath.join(directory, group, f"{filename.removesuffix('.yaml')}.yaml")
        document = load_document(path, call) if remaining_files >= 0 else None
        if not isinstance(document, dict):
            return {}
        defaults = document.get("defaults")
        entries = defaults if isinstance(defaults, list) else []
        content = _nest_document(group, {key: item for key, item in document.items() if key != "defaults"})
        result: Document = {}
        for entry in entries if "_self_" in entries else [*entries, "_self_"]:
            if entry == "_self_":
                result = _merge_documents(result, content)
            elif isinstance(entry, str):
                result = _merge_documents(
                    result, compose_file(*posixpath.split(posixpath.join(group, entry)))
                )
            for key, choice in entry.items() if isinstance(entry, dict) else ():
                subgroup = posixpath.join(group, str(key).removeprefix("optional ")).lstrip("/")
                if isinstance(choice := overrides.pop(subgroup, choice), str):
                    result = _merge_documents(result, compose_file(subgroup, choice))
        return result

    document = compose_file("", name)
    for key, text in overrides.items():
        is_path_or_name = re.fullmatch(r"[A-Za-z_/][\w./-]*", text) and text.lower() not in (
            "true",
            "false",
            "null",
        )
        document = _merge_documents(document, _nest_document(key, text if is_path_or_name else None))
    return resolve_interpolations(document)


@register_function("hydra", "main")
def _handle_main(call: LibraryCall) -> Value:
    directory = to_known_string(call.get_argument(0, "config_path", default="."))
    name = call.get_argument(1, "config_name")
    if directory is None or not isinstance(name, str) or not isinstance(call.site.block, CodeBlock):
        return UNKNOWN
    module_directory = posixpath.dirname(call.site.block.path.replace("\\", "/"))
    document = _compose_configuration(posixpath.join(module_directory, directory), name, call)
    return ParameterDecorator(0, convert_document(document)) if document else UNKNOWN


@register_function("omegaconf", "load")
def _handle_load(call: LibraryCall) -> HandlerResult:
    document = resolve_interpolations(load_document(call.get_argument(0, "file_"), call))
    return handle_unknown_call(call.name, call) if document is None else convert_document(document)


@register_function("hydra", "to_absolute_path")
@register_function("omegaconf", "to_container to_object")
def _handle_identity(call: LibraryCall) -> Value:
    return call.get_argument(0, "path", "cfg", default=UNKNOWN)


@register_function("hydra", "get_original_cwd")
def _handle_original_cwd(call: LibraryCall) -> Value:
    return "."


@register_function("hydra", "instantiate")
def _handle_instantiate(call: LibraryCall) -> HandlerResult:
    """Call the library class or function that `_target_` names, after instantiating its arguments."""

    def instantiate_node(
        node: Value, args: Sequence[Value], kwargs: Mapping[str, Value], depth: int
    ) -> Value:
        if isinstance(node, OptionSequence) and depth < _MAX_REFERENCE_DEPTH:
            items = tuple(instantiate_node(item, (), {}, depth + 1) for item in node.items)
            return OptionSequence(items, node.is_open)
        if not isinstance(node, DictValue) or "_target_" not in node.entries:
            return node
        target = node.entries["_target_"]
        has_other_mode = not node.entries.keys().isdisjoint(("_partial_", "_recursive_", "_args_"))
        if not isinstance(target, str) or has_other_mode or depth >= _MAX_REFERENCE_DEPTH:
            return call.execution_context.create_unknown_reference(call.name, call.site)
        keywords = {
            key: instantiate_node(item, (), {}, depth + 1)
            for key, item in node.entries.items()
            if isinstance(key, str) and not key.startswith("_")
        }
        callee = to_external_name(str(target))
        return call.execution_context.invoke_callable(callee, args, call.site, {**keywords, **kwargs})

    node = call.get_argument(0)
    if not isinstance(node, DictValue) or "_partial_" in call.kwargs:
        return handle_unknown_call(call.name, call)
    return instantiate_node(node, call.args[1:], call.kwargs, 0)
