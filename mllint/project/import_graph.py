"""The strongly connected components of the top-level imports, computed once per `FileSystemCache`."""

from mllint.project.import_resolution import FileSystemCache, Project
from mllint.project.relevance_filter import ImportScan, get_import_scan


class ImportComponent:
    """Modules that import each other, directly or not."""

    def __init__(self, scans: list[ImportScan], file_system_cache: FileSystemCache) -> None:
        self.project = Project(file_system_cache)  # records the dependencies of `scans`
        imported_paths = {path: None for scan in scans for path in scan.import_effects.imported_paths}
        components = (get_import_scan(path, file_system_cache).component for path in imported_paths)
        self.imported_components = list(dict.fromkeys(filter(None, components)))
        self.effect_paths: frozenset[str] = frozenset(
            scan.path for scan in scans if scan.import_effects.has_effects
        ).union(*(component.effect_paths for component in self.imported_components))  # transitively
        for scan in scans:
            self.project.merge_dependencies(scan.project)
            scan.component = self


def get_import_component(path: str, file_system_cache: FileSystemCache) -> ImportComponent:
    """Return the component of the module at `path`. Missing components are built by Tarjan's algorithm."""
    root = get_import_scan(path, file_system_cache)
    if root.component:
        return root.component
    stack: list[ImportScan] = []
    stack_indexes: dict[ImportScan, int] = {}

    def visit_scan(scan: ImportScan) -> int:
        """Return the lowest stack index that `scan` reaches."""
        index = lowest_index = stack_indexes[scan] = len(stack)
        stack.append(scan)
        for imported_path in scan.import_effects.imported_paths:
            imported = get_import_scan(imported_path, file_system_cache)
            if imported.component is None:
                reached_index = stack_indexes[imported] if imported in stack_indexes else visit_scan(imported)
                lowest_index = min(lowest_index, reached_index)
        if lowest_index == index:
            ImportComponent(stack[index:], file_system_cache)
            del stack[index:]
        return lowest_index

    visit_scan(root)
    return get_import_component(path, file_system_cache)
