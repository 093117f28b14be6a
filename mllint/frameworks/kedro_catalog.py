"""The data catalogue and the parameters of a Kedro project, as its `OmegaConfigLoader` reads them."""

import os
import re
from collections.abc import Hashable, Iterator

from mllint.domain.calls import LibraryCall
from mllint.domain.data import ContainerKind
from mllint.domain.options import OptionMapping, OptionSequence, to_option
from mllint.domain.sites import Site
from mllint.domain.values import UNKNOWN, ExternalName, Value
from mllint.frameworks.graph import ArtifactStore
from mllint.frameworks.tasks import get_named_entries
from mllint.interpreter.interpreter import Interpreter
from mllint.project.resources import Document, ResourceError, Scalar, read_resource
from mllint.semantics.dispatch import call_library_value
from mllint.semantics.tabular.file_io import load_artifact, save_artifact
from mllint.sources.files import list_ancestor_directories

PARAMETER_PREFIX = "params:"
_ENVIRONMENTS = ("base", "local")  # in order of increasing precedence
_MAX_DIRECTORY_DEPTH = 3
_MAX_INTERPOLATION_DEPTH = 3
_INTERPOLATION_PATTERN = re.compile(r"\$\{(globals:)?\s*([\w.]+)\}")
_TABLE_DATASET_PATTERN = re.compile(r"(?:^|\.)(?:pandas|polars|spark|dask|geopandas)\.")

type Mapping = dict[Scalar, Document]


class ProjectConfiguration:
    def __init__(self, state: Interpreter, registry_path: str, site: Site) -> None:
        self._state, self._site = state, site
        # The registry is in `<package>/` or `src/<package>/`.
        candidates = [os.path.join(path, "conf") for path in list_ancestor_directories(registry_path)[:3]]
        self._directory = next(filter(state.project.list_directory, candidates), candidates[0])
        self._globals = self._read_files("globals")
        self._parameters = self._read_files("parameters")
        self._catalog = self._read_files("catalog")
        self.entries_by_path: dict[Hashable, dict[str, Value]] = {}

    def get_artifact_key(self, name: str) -> str:
        """Return the file path of the dataset `name`, which other datasets can share, or else `name`."""
        documents = (entry for key, entry in self._catalog.items() if str(key).partition("@")[0] == name)
        entry = get_named_entries(self._to_value(next(documents, None), self._catalog))
        path = entry.get("filepath")
        if not isinstance(path, str):
            return name
        self.entries_by_path.setdefault(path, entry)
        return path

    def get_parameter(self, name: str) -> Value:
        """Return the value of the input `parameters` or `params:...`."""
        path = name.removeprefix(PARAMETER_PREFIX).split(".") if name != "parameters" else []
        try:
            document = _look_up(self._parameters, path)
        except KeyError:
            return UNKNOWN
        return self._to_value(document, self._parameters) if self._parameters else UNKNOWN

    def _to_value(self, document: Document, root: Mapping) -> Value:
        if isinstance(document, dict):
            return OptionMapping({key: self._to_value(item, root) for key, item in document.items()})
        if isinstance(document, list):
            return OptionSequence(tuple(self._to_value(item, root) for item in document))
        return to_option(self._interpolate(document, root) if isinstance(document, str) else document)

    def _interpolate(self, text: str, root: Mapping) -> Value:
        """Resolve `${key}` and `${globals:key}` in `text`. Any other interpolation is unknown."""

        def look_up_match(match: re.Match[str]) -> Document:
            return _look_up(self._globals if match[1] else root, match[2].split("."))

        try:
            for _ in range(_MAX_INTERPOLATION_DEPTH):
                if match := _INTERPOLATION_PATTERN.fullmatch(text):
                    if not isinstance(target := look_up_match(match), str):
                        return self._to_value(target, {}) if root else UNKNOWN
                    text = target
                elif text.count("${") <= _MAX_INTERPOLATION_DEPTH:
                    text = _INTERPOLATION_PATTERN.sub(lambda part: str(look_up_match(part)), text)
        except KeyError:
            return UNKNOWN
        return UNKNOWN if "${" in text else text

    def _read_files(self, prefix: str) -> Mapping:
        """Merge the top-level keys of the files whose name, or whose directory's, starts with `prefix`."""
        merged: Mapping = {}
        for environment in _ENVIRONMENTS:
            directory = os.path.join(self._directory, environment)
            for path in self._iter_files(directory):
                if not any(
                    part.startswith(prefix) for part in os.path.relpath(path, directory).split(os.sep)
                ):
                    continue
                try:
                    document = read_resource(self._state.project, path)
                except ResourceError as error:
                    self._state.record_gap(self._site, str(error), "Fix the file.")
                else:
                    merged |= document if isinstance(document, dict) else {}
        return merged

    def _iter_files(self, directory: str, depth: int = 0) -> Iterator[str]:
        for entry in self._state.project.list_directory(directory):
            if entry.endswith((".yml", ".yaml", ".json")):
                yield os.path.join(directory, entry)
            elif entry.endswith("/") and not entry.startswith(".") and depth < _MAX_DIRECTORY_DEPTH:
                yield from self._iter_files(os.path.join(directory, entry[:-1]), depth + 1)


def _look_up(document: Document, path: list[str]) -> Document:
    if isinstance(document, dict) and path and (dotted_key := ".".join(path)) in document:
        return document[dotted_key]
    if not path:
        return document
    if not isinstance(document, dict):
        raise KeyError(path[0])
    return _look_up(document[path[0]], path[1:])


class DataCatalog(ArtifactStore):
    """A store that also reads parameters, and reads and writes the files that the catalogue declares."""

    def __init__(self, configuration: ProjectConfiguration) -> None:
        super().__init__()
        self._configuration = configuration

    def save_value(self, key: Hashable, value: Value, call: LibraryCall) -> None:
        super().save_value(key, value, call)
        if isinstance(key, str) and key in self._configuration.entries_by_path:
            save_artifact(key, value, call)

    def load_value(self, key: Hashable, call: LibraryCall) -> Value:
        if isinstance(key, str) and (key == "parameters" or key.startswith(PARAMETER_PREFIX)):
            return self._configuration.get_parameter(key)
        entry = self._configuration.entries_by_path.get(key)
        if key in self or entry is None or not isinstance(key, str):
            return super().load_value(key, call)
        if not _TABLE_DATASET_PATTERN.search(str(entry.get("type"))):
            return load_artifact(key, call.derive_call("load", [key], {}), ContainerKind.UNKNOWN)
        reader = ExternalName.from_qualified_name("pandas.read_csv")
        return call_library_value(
            reader, call.derive_call("", [key], get_named_entries(entry.get("load_args")))
        )
