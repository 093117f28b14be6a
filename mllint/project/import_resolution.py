"""Resolves first-party imports to files and loads their parsed programs."""

import os
import sys
from functools import cache, lru_cache

lazy from astroid import modutils  # type: ignore[import-untyped]
lazy from astroid.interpreter._import.spec import ImportlibFinder, ModuleType  # type: ignore[import-untyped]

from mllint.project.discovery import INSTALL_DIRECTORIES
from mllint.project.parse_cache import ParseCache
from mllint.sources.files import (
    PYTHON_FILES_MARKER,
    ROOT_MARKERS,
    DirectoryListings,
    FileSystemDependencies,
    list_ancestor_directories,
)
from mllint.sources.source import Source, read_source
lazy from mllint.project.program import Program
lazy from mllint.project.relevance_filter import ImportScan

_MAX_LEVELS_WITHOUT_ROOT = 3  # the usual reach of `sys.path.append("../..")` and similar calls
_PACKAGE_FILE = "__init__.py"
_ROOT_ENTRIES = (*ROOT_MARKERS, ".git/")  # a listed directory ends in `/`

# A `keras/` directory or an `xgboost.py` script usually uses that library and does not shadow it.
_EXTERNAL_PACKAGES = sys.stdlib_module_names | {
    *("catboost", "category_encoders", "feature_engine", "gensim", "hyperopt", "imblearn", "joblib", "keras"),
    *("lightgbm", "lightning", "matplotlib", "numpy", "optuna", "pandas", "polars", "pyspark"),
    *("pytorch_lightning", "scipy", "seaborn", "sklearn", "statsmodels", "tensorflow", "torch"),
    *("torchvision", "transformers", "xgboost"),
    *("airflow", "dagster", "kedro", "kfp", "metaflow", "prefect", "zenml"),
}

_parse_cache = ParseCache()
_last_unsaved_program: Program | None = None  # reused for the unchanged cells of an edited notebook


class FileSystemCache:
    """File system queries that are cached across the analyses of one run in one process."""

    def __init__(self) -> None:
        self.listings = DirectoryListings()
        self.import_scans: dict[str, ImportScan] = {}
        self.digests: dict[str, str | None] = {}
        self.resolve_module_file = cache(_resolve_module_file)


class Project:
    """Resolves imports and loads programs for one analysis, recording its file system dependencies."""

    def __init__(self, file_system_cache: FileSystemCache | None = None) -> None:
        self.programs: dict[str, Program] = {}
        self.file_system_cache = file_system_cache or FileSystemCache()
        self._listings = self.file_system_cache.listings
        self._digests: dict[str, str | None] = {}
        self._queried_directories: set[str] = set()
        self._queried_names: set[str] = set()
        self._subdirectories: dict[str, list[str]] = {}
        self._listed_entries: dict[str, list[str]] = {}
        self._search_paths: dict[str, list[str]] = {}

    def load_program(self, source_or_path: Source | str) -> Program | None:
        """Return the cached or newly parsed program; None for an unreadable file or a directory."""
        if isinstance(source_or_path, Source):
            path = source_or_path.path
            self.programs[path] = _parse_with_cache(source_or_path)
            self.add_dependency(path, source_or_path.digest)
        elif (path := os.path.abspath(source_or_path)) not in self.programs:
            if os.path.isdir(path):
                return None
            self._load_module(path)
        program = self.programs[path]
        return None if program.errors and not program.cells else program

    def find_module(self, importer: str, name: str, level: int) -> str | None:
        """Return the `.py` file or namespace directory of module `name`; None if it is not first-party."""
        parts = name.split(".") if name else []
        if level:
            directories = list_ancestor_directories(importer)[level - 1 : level]
            if directories and not parts:
                is_package = self._has_entry(directories[0], _PACKAGE_FILE)
                return os.path.join(directories[0], _PACKAGE_FILE) if is_package else directories[0]
        elif not can_be_first_party(name, level):
            return None
        else:
            directories = self._get_search_path(os.path.dirname(importer))
        namespace = None
        for directory in directories:
            module_path = self._find_in_directory(directory, parts[0])
            for part in parts[1:]:
                module_path = module_path and self.find_submodule(module_path, part)
            if module_path is None or module_path == importer:
                continue
            if module_path.endswith(".py"):
                return module_path
            namespace = namespace or module_path  # as in Python, a later module takes precedence
        return namespace

    def find_submodule(self, package_path: str, name: str) -> str | None:
        """Return the path of submodule `name` of `package_path`, a result of `find_module`, or None."""
        directory, filename = os.path.split(package_path)
        if filename == _PACKAGE_FILE:
            return self._find_in_directory(directory, name)
        return None if filename.endswith(".py") else self._find_in_directory(package_path, name)

    def find_script(self, importer: str, relative_path: str) -> str | None:
        """Return the file that `%run relative_path` executes. As in IPython, the suffix is optional."""
        directory, name = os.path.split(
            os.path.abspath(os.path.join(os.path.dirname(importer), relative_path))
        )
        for filename in (name, f"{name}.py", f"{name}.ipynb"):
            if (
                self._has_entry(directory, filename)
                and (path := os.path.join(directory, filename)) != importer
            ):
                return path
        return None

    def has_file(self, path: str) -> bool:
        """Return whether the absolute `path` is a regular file, and record the query as a dependency."""
        return self._has_entry(*os.path.split(path))

    def list_working_directories(self, script_path: str) -> list[str]:
        """Return the directory of `script_path` and its ancestors up to the project root."""
        ancestors = list_ancestor_directories(script_path)
        search_path = self._get_search_path(ancestors[0])
        return [directory for directory in ancestors if directory in search_path] or ancestors[:1]

    def list_directory(self, directory: str) -> list[str]:
        """Return the entries of `directory`, and record them as a dependency. A subdirectory ends in `/`."""
        entries = self._listed_entries[directory] = sorted(self._listings[directory])
        return [entry for entry in entries if entry != PYTHON_FILES_MARKER]

    def add_dependency(self, path: str, digest: str | None) -> None:
        self._digests[path] = digest

    def merge_dependencies(self, other: Project) -> None:
        self._digests |= other._digests
        self._queried_directories |= other._queried_directories
        self._queried_names |= other._queried_names
        self._subdirectories |= other._subdirectories
        self._listed_entries |= other._listed_entries

    def get_dependencies(self) -> FileSystemDependencies:
        directories = {
            directory: sorted(self._queried_names & self._listings[directory])
            for directory in self._queried_directories
        }
        return FileSystemDependencies(
            self._digests,
            sorted(self._queried_names),
            directories,
            self._subdirectories,
            self._listed_entries,
        )

    def _load_module(self, path: str) -> None:
        digest = self.file_system_cache.digests.get(path)
        if (program := _parse_cache.get_program(path, digest)) is None:
            source = read_source(path)
            digest = self.file_system_cache.digests[path] = source.digest
            program = _parse_with_cache(source)
        self.programs[path] = program
        self.add_dependency(path, digest)
        if digest:
            _parse_cache.store_program(program, digest)  # imported modules tend to be imported again

    def _has_entry(self, directory: str, *names: str) -> bool:
        """Return whether `directory` contains any of `names`, and record the query as a dependency."""
        self._queried_directories.add(directory)
        self._queried_names.update(names)
        return not self._listings[directory].isdisjoint(names)

    def _get_search_path(self, directory: str) -> list[str]:
        """Return `directory` and its ancestors up to the project root, each followed by its `src/`."""
        if directory not in self._search_paths:
            chain = [directory, *list_ancestor_directories(directory)]
            package_depth = next(
                (
                    index
                    for index, ancestor in enumerate(chain)
                    if not self._has_entry(ancestor, _PACKAGE_FILE)
                ),
                len(chain),
            )
            root_indexes = (
                index for index, ancestor in enumerate(chain) if self._has_entry(ancestor, *_ROOT_ENTRIES)
            )
            last_index = max(next(root_indexes, _MAX_LEVELS_WITHOUT_ROOT), package_depth)
            path = self._search_paths[directory] = []
            for ancestor in chain[: last_index + 1]:
                if os.path.basename(ancestor) in INSTALL_DIRECTORIES:
                    break
                path.append(ancestor)
                if self._has_entry(ancestor, "src/"):
                    path.append(os.path.join(ancestor, "src"))
        return self._search_paths[directory]

    def _find_in_directory(self, directory: str, name: str) -> str | None:
        """Every probe goes through `_has_entry`, which records it as a dependency of the cached result."""
        is_module = self._has_entry(directory, f"{name}.py")
        if not self._has_entry(directory, f"{name}/"):
            return os.path.join(directory, f"{name}.py") if is_module else None
        subdirectory = os.path.join(directory, name)
        if self._has_entry(subdirectory, _PACKAGE_FILE):
            return (
                self.file_system_cache.resolve_module_file(directory, name)
                if is_module
                else os.path.join(subdirectory, _PACKAGE_FILE)
            )
        if is_module:
            return os.path.join(directory, f"{name}.py")
        return subdirectory if self._has_python_files(subdirectory) else None

    def _has_python_files(self, directory: str) -> bool:
        """Return whether `directory` or a direct subdirectory, as in `src/package/`, contains a module."""
        if self._has_entry(directory, PYTHON_FILES_MARKER):
            return True
        subdirectories = self._subdirectories[directory] = self._listings.list_importable_subdirectories(
            directory
        )
        return any(
            self._has_entry(os.path.join(directory, name), PYTHON_FILES_MARKER) for name in subdirectories
        )


@lru_cache(maxsize=4096)
def can_be_first_party(name: str, level: int) -> bool:
    """Return whether an import of `name` at relative `level` can resolve to first-party code."""
    return bool(level or (name and name.partition(".")[0] not in _EXTERNAL_PACKAGES))


def _parse_with_cache(source: Source) -> Program:
    global _last_unsaved_program
    if source.digest is None and source.is_notebook:
        program = _last_unsaved_program = Program(source, _last_unsaved_program)
        return program
    program = _parse_cache.get_program(source.path, source.digest) or Program(source)
    if source.digest:
        _parse_cache.store_if_below_threshold(program, source.digest)  # for a later import or pass
    return program


def _resolve_module_file(directory: str, name: str) -> str:
    """Use astroid to choose between the package and the module called `name` in `directory`."""
    # astroid caches file system queries per process, which become stale in the language server.
    for function in (ImportlibFinder.find_module, *vars(modutils).values()):
        if hasattr(function, "cache_clear"):
            function.cache_clear()
    # Given a directory and a parent outside the standard library, this finder only looks at file names.
    # astroid's other finders, and its module builder, can import the user's code.
    spec = ImportlibFinder.find_module(name, (name,), ("<project>",), (directory,))
    if spec is not None and spec.type is ModuleType.PKG_DIRECTORY:
        return os.path.join(directory, name, _PACKAGE_FILE)
    return os.path.join(directory, f"{name}.py")  # even if a compiled module has the same name
