"""Finds, from their text, the unnamed files of a project that can affect the findings of a named file."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import islice

from mllint.config import ConfigResolver
from mllint.project.discovery import discover_files
from mllint.sources.files import is_project_root, list_ancestor_directories, read_bytes
lazy from mllint.project.operations import is_data_method, is_operation_function
lazy from mllint.sources.source import Cell, Source, is_notebook_path, read_source

_MAX_SMALL_PROJECT_FILES = 100  # a larger project is only searched for the names of artifacts

_LOAD_CALL = r"\b(?:read\w*|scan_\w+|\w*load\w*|get_object|find)\(|\.read\."
_SAVE_CALL = (
    r"\b(?:to_(?:csv|parquet|pickle|feather|json|excel|hdf|sql)|dump\w*|save\w*|write_\w+|insert_\w+"
    r"|upload\w*|put_object|log_model)\(|\.write\."
)
_LITERAL_FILE_NAME = r"""["'][^"'{}%]*[^\W_]\.[a-z]\w*["']"""


class ProjectSearch:
    """Searches the projects of the named files. A project is listed on first use."""

    def __init__(self, config_resolver: ConfigResolver, checked_directories: Collection[str] = ()) -> None:
        self._config_resolver = config_resolver
        self._checked_directories = frozenset(checked_directories)
        self._projects_by_directory: dict[str, _ProjectFiles | None] = {}

    def find_callers(self, paths: Iterable[str], unsaved_sources: Mapping[str, Source]) -> set[str]:
        """Return the transitive importers of each of `paths` that has a function that can process data."""
        callers: set[str] = set()
        for project, project_paths in self._group_by_project(paths).items():
            if len(project_paths) > _MAX_SMALL_PROJECT_FILES:
                continue
            modules = [
                path
                for path in project_paths
                if not is_notebook_path(path)
                and _has_data_function((unsaved_sources.get(path) or read_source(path)).cells)
            ]
            if modules and project.is_small:
                callers |= project.find_importers(project.paths.intersection(modules))
        return callers

    def find_stages(
        self, loads: Mapping[str, frozenset[str]], saves: Mapping[str, frozenset[str]]
    ) -> set[str]:
        """Return the files that may save a path in `loads` or load one in `saves`. The keys are files."""
        stages: set[str] = set()
        for data_paths, finds_writers in ((loads, True), (saves, False)):
            for project, paths in self._group_by_project(filter(data_paths.get, data_paths)).items():
                names = frozenset(
                    name
                    for path in project.paths.intersection(paths)
                    for data_path in data_paths[path]
                    if (name := re.split(r"[/:]", data_path.rstrip("/"))[-1])
                )
                if names:
                    stages |= project.find_stages(names, finds_writers)
        return stages

    def _group_by_project(self, paths: Iterable[str]) -> dict[_ProjectFiles, list[str]]:
        groups: dict[_ProjectFiles, list[str]] = {}
        for path in paths:
            if project := self._find_project(os.path.dirname(path)):
                groups.setdefault(project, []).append(path)
        return groups

    def _find_project(self, directory: str) -> _ProjectFiles | None:
        """Return None if `directory` has no project root, or if the run checks all of the project."""
        if directory not in self._projects_by_directory:
            project = None
            if is_project_root(directory):
                if self._checked_directories.isdisjoint([directory, *list_ancestor_directories(directory)]):
                    project = _ProjectFiles(discover_files(directory, self._config_resolver.is_excluded))
            elif (parent := os.path.dirname(directory)) != directory:
                project = self._find_project(parent)
            self._projects_by_directory[directory] = project
        return self._projects_by_directory[directory]


class _ProjectFiles:
    def __init__(self, discovered_paths: Iterator[str]) -> None:
        self._remaining_paths = discovered_paths

    @cached_property
    def _first_paths(self) -> list[str]:
        return list(islice(self._remaining_paths, _MAX_SMALL_PROJECT_FILES + 1))

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset([*self._first_paths, *self._remaining_paths])

    @property
    def is_small(self) -> bool:
        return len(self._first_paths) <= _MAX_SMALL_PROJECT_FILES

    @cached_property
    def _texts(self) -> dict[str, _SourceText]:
        return {path: _read_text(path, _read_signature(path)) for path in self.paths}

    def find_stages(self, names: frozenset[str], finds_writers: bool) -> set[str]:
        """Return the candidate writers, or else readers, of the artifacts with the base names `names`."""
        if not self.is_small:
            return {
                path
                for path in self.paths
                if _contains_any(path, signature := _read_signature(path), names)
                and _read_text(path, signature).mentions_artifact(names, finds_writers)
            }
        stages = {
            path
            for path, text in self._texts.items()
            if text.mentions_artifact(names, finds_writers)
            or (text.saves_computed_path if finds_writers else text.loads_computed_path)
        }
        return stages | self.find_importers(stages)

    def find_importers(self, modules: Iterable[str]) -> set[str]:
        pending = list(modules)
        importers: set[str] = set()
        for module in pending:
            directory, filename = os.path.split(module)
            name = os.path.basename(directory) if filename == "__init__.py" else os.path.splitext(filename)[0]
            new_paths = {
                path
                for path, text in self._texts.items()
                if name in text.imported_names
                or (
                    text.discovers_pipelines
                    and module.startswith(os.path.join(os.path.dirname(path), "pipeline"))
                )
            } - importers
            importers |= new_paths
            pending += new_paths
        return importers


class _SourceText:
    def __init__(self, code: str) -> None:
        self._code = code

    @cached_property
    def imported_names(self) -> set[str]:
        statements = re.findall(
            r"(?m)(?:^[ \t]*(?:lazy |from |import )|__mllint_run__)(?:[^\n(]|\([^)]*\))*", self._code
        )
        return set(re.findall(r"\w+", " ".join(statements)))

    @cached_property
    def discovers_pipelines(self) -> bool:
        """Whether Kedro imports the `pipeline` module and the `pipelines` package beside this file."""
        return "find_pipelines(" in self._code

    @cached_property
    def saves_computed_path(self) -> bool:
        return self._has_call_without_literal(_SAVE_CALL)

    @cached_property
    def loads_computed_path(self) -> bool:
        return self._has_call_without_literal(_LOAD_CALL)

    def mentions_artifact(self, names: Iterable[str], finds_writers: bool) -> bool:
        """Return whether a line has one of `names`, and does not only load it (or, for readers, save it)."""
        required, opposite = (_SAVE_CALL, _LOAD_CALL) if finds_writers else (_LOAD_CALL, _SAVE_CALL)
        return any(
            re.search(required, line) or not re.search(opposite, line)
            for name in names
            if name in self._code
            for line in self._code.split("\n")
            if name in line
        )

    def _has_call_without_literal(self, call_pattern: str) -> bool:
        calls = re.findall(rf"(?:{call_pattern}).*", self._code)
        return not all(re.search(_LITERAL_FILE_NAME, call) for call in calls)


def _has_data_function(cells: Iterable[Cell]) -> bool:
    """Return whether an indented line of a module with a function calls a method or function on data."""
    code = "\n".join(cell.code for cell in cells)
    if "def " not in code:
        return False
    calls = set(re.findall(r"(\w+)\(", "\n".join(re.findall(r"(?m)^(?:[ \t]|def ).*", code))))
    return any(is_data_method(name) or is_operation_function([name]) for name in calls)


def _read_signature(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


@lru_cache(maxsize=1024)
def _read_text(path: str, _signature: object) -> _SourceText:
    return _SourceText("\n".join(cell.code for cell in read_source(path).cells))


@lru_cache(maxsize=16384)
def _contains_any(path: str, _signature: object, names: frozenset[str]) -> bool:
    try:
        content = read_bytes(path) or b""
    except OSError:
        return False
    return any(name.encode(errors="replace") in content for name in names)
