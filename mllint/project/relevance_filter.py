"""Detects files without ML code, which the interpreter does not need to run."""

from collections.abc import Iterable
from functools import cached_property

from mllint.feature_flags import is_fast_path_enabled
from mllint.project.module_index import ImportSpec, ModuleIndex, index_code
from mllint.project.operations import mentions_ml
from mllint.sources.source import Source, is_notebook_path, read_source
lazy from mllint.project.import_effects import ImportEffects, find_import_effects
lazy from mllint.project.import_graph import ImportComponent
lazy from mllint.project.import_resolution import FileSystemCache, Project

_MAX_MODULES = 300  # each file of a package traverses, and depends on, all of these modules


class ImportScan:
    """The imports and index of a file, computed without LibCST and once per `FileSystemCache`."""

    def __init__(self, source: Source, file_system_cache: FileSystemCache) -> None:
        self.path = source.path
        self.digest = source.digest
        self.cells = source.cells
        self.component: ImportComponent | None = None  # set by `get_import_component`
        self._is_readable = not source.errors
        self._resolved_imports: dict[tuple[str, int, str], list[str]] = {}
        self.project = Project(file_system_cache)  # records the dependencies of this scan
        self.project.add_dependency(source.path, source.digest)

    @cached_property
    def imports_without_ml(self) -> list[str] | None:
        """The project modules that it imports; None if it mentions ML or is invalid."""
        if not self._is_readable or any(mentions_ml(cell.code) for cell in self.cells):
            return None
        imports: list[ImportSpec] = []
        for cell in self.cells:
            if (index := index_code(cell.code)) is None:
                return None
            imports += index.imports
        return self.resolve_imports(imports)

    @cached_property
    def import_effects(self) -> ImportEffects:
        return find_import_effects(self)

    @cached_property
    def index(self) -> ModuleIndex | None:
        """Like `build_index`, but keeps the syntax tree in memory."""
        return self.build_index()

    def build_index(self) -> ModuleIndex | None:
        """Return None for a notebook or an invalid file."""
        return (
            index_code(self.cells[0].code) if self._is_readable and not is_notebook_path(self.path) else None
        )

    def resolve_imports(self, imports: Iterable[ImportSpec]) -> list[str]:
        """Return the paths of the project modules that `imports` can load."""
        paths = (
            path for spec in imports for path in self.resolve_import(spec.module, spec.level, spec.member)
        )
        return list(dict.fromkeys(paths))

    def resolve_import(self, module: str, level: int, member: str) -> list[str]:
        """Return the files of `module` and of its submodule `member`, if they are in the project."""
        key = module, level, member
        if key not in self._resolved_imports:
            path = self.project.find_module(self.path, module, level)
            paths = path, path and member and self.project.find_submodule(path, member)
            self._resolved_imports[key] = [path for path in paths if path and path.endswith(".py")]
        return self._resolved_imports[key]


def get_import_scan(source_or_path: Source | str, file_system_cache: FileSystemCache) -> ImportScan:
    if isinstance(source_or_path, Source) and source_or_path.digest is None:
        return ImportScan(source_or_path, file_system_cache)  # unsaved text must not be cached
    path = source_or_path if isinstance(source_or_path, str) else source_or_path.path
    if path not in file_system_cache.import_scans:
        source = read_source(path) if isinstance(source_or_path, str) else source_or_path
        file_system_cache.import_scans[path] = ImportScan(source, file_system_cache)
    return file_system_cache.import_scans[path]


def can_skip_analysis(source: Source, project: Project) -> bool:
    """Return whether `source` and its transitive first-party imports are valid and have no ML code."""
    if not is_fast_path_enabled():
        return False
    paths, seen = list[str](), {source.path}
    scan = get_import_scan(source, project.file_system_cache)
    while True:
        modules = scan.imports_without_ml
        project.merge_dependencies(scan.project)
        if modules is None or len(seen) > _MAX_MODULES:
            return False
        paths += (module for module in modules if module not in seen)
        seen.update(modules)
        if not paths:
            return True
        scan = get_import_scan(paths.pop(), project.file_system_cache)
