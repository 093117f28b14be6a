"""Reads the YAML, JSON, TOML and INI files of a project as plain documents, without constructing objects."""

import os
import re
from collections.abc import Callable
from functools import lru_cache
lazy import configparser
lazy import json
lazy import tomllib

from mllint.project.import_resolution import Project
from mllint.sources.files import compute_digest, read_bytes
lazy from mllint.project.yaml_documents import parse_yaml

type Scalar = str | int | float | bool | None
type Document = Scalar | list[Document] | dict[Scalar, Document]

MAX_RESOURCE_BYTES = 512 << 10
MAX_DOCUMENT_NODES = 50_000
MAX_DOCUMENT_DEPTH = 50

_CONFIGURATION_NAME_PATTERN = re.compile(
    r"config|param(eter)?s|settings|(?<![a-z])(conf|cfg|options|schema)(?![a-z])", re.IGNORECASE
)


class ResourceError(Exception):
    """The file at `path` is unreadable, malformed or exceeds a limit. `reason` says which."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"`{os.path.basename(path)}` could not be read: {reason}")
        self.path, self.reason = path, reason


def is_configuration_path(path: str) -> bool:
    """Return whether `path` names a configuration file. The file is not opened.

    JSON is also a data format, so the name of the file or of its directory must denote configuration.
    """
    suffix = os.path.splitext(path)[1].lower()
    if suffix == ".json":
        return any(map(_CONFIGURATION_NAME_PATTERN.search, path.replace(os.sep, "/").split("/")[-2:]))
    return suffix in _PARSERS


def find_resource(project: Project, script_path: str, path: str) -> str | None:
    """Return the project file that `path` names in the script at `script_path`, or None.

    A relative `path` is resolved against the script's directory, then each ancestor up to the project root.
    """
    directories = project.list_working_directories(script_path)
    for directory in directories:
        candidate = os.path.normpath(os.path.join(directory, path))
        if candidate.startswith(os.path.join(directories[-1], "")) and project.has_file(candidate):
            return candidate
    return None


def read_resource(project: Project, path: str) -> Document:
    """Return the document at the absolute `path`, and record the file as a dependency of `project`.

    The suffix selects the format, and the default is YAML. Callers share the result and must not mutate it.
    """
    project.add_dependency(path, None)
    try:
        content = read_bytes(path) if os.path.getsize(path) <= MAX_RESOURCE_BYTES else None
    except OSError as error:
        raise ResourceError(path, error.strerror or "I/O error") from error
    if content is None:
        raise ResourceError(path, f"its size exceeds the limit of {MAX_RESOURCE_BYTES >> 10} KiB")
    project.add_dependency(path, compute_digest(content))
    try:
        return _parse_document(os.path.splitext(path)[1].lower(), content)
    except RecursionError as error:
        raise ResourceError(path, f"its depth exceeds the limit of {MAX_DOCUMENT_DEPTH}") from error
    except ValueError as error:
        raise ResourceError(path, str(error).partition("\n")[0]) from error


@lru_cache(maxsize=64)
def _parse_document(suffix: str, content: bytes) -> Document:
    node_count = 0

    def to_document(node: object, depth: int) -> Document:
        """Copy `node`, which expands its aliases, until a limit is exceeded."""
        nonlocal node_count
        node_count += 1
        if node_count > MAX_DOCUMENT_NODES:
            raise ValueError(f"it expands to more than {MAX_DOCUMENT_NODES:,} nodes")
        if depth > MAX_DOCUMENT_DEPTH:
            raise RecursionError
        if isinstance(node, dict):
            return {_to_scalar(key): to_document(item, depth + 1) for key, item in node.items()}
        if isinstance(node, (list, tuple)):
            return [to_document(item, depth + 1) for item in node]
        return _to_scalar(node)

    return to_document(_PARSERS.get(suffix, _parse_yaml)(content.decode("utf-8-sig")), 0)


def _to_scalar(node: object) -> Scalar:
    """Return `node`, or its text if it is a date or another type that `Scalar` does not include."""
    return node if node is None or isinstance(node, (str, int, float)) else str(node)


def _parse_yaml(text: str) -> object:
    return parse_yaml(text, MAX_DOCUMENT_NODES, MAX_DOCUMENT_DEPTH)


def _parse_ini(text: str) -> object:
    """Return the options of each section, including inherited defaults, without interpolation."""
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(text, "INI")
    except configparser.Error as error:
        raise ValueError(error.message) from error
    if len(parser) * len(parser.defaults()) > MAX_DOCUMENT_NODES:
        raise ValueError(f"it expands to more than {MAX_DOCUMENT_NODES:,} nodes")
    return {name: dict(section) for name, section in parser.items()}


_PARSERS: dict[str, Callable[[str], object]] = {
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
    ".json": lambda text: json.loads(text),
    ".toml": lambda text: tomllib.loads(text),
    ".ini": _parse_ini,
    ".cfg": _parse_ini,
    ".conf": _parse_ini,
}
