"""Shows a deferred import the module variables as they were when its import statement ran."""

from collections.abc import Iterator
from contextlib import contextmanager

from mllint.domain.values import Value
from mllint.interpreter.objects import UserModule
from mllint.project.import_resolution import FileSystemCache
from mllint.project.relevance_filter import get_import_scan


class RebindingLog:
    """The previous values of variables that were rebound after their module had loaded.

    A version is a length of this log.
    """

    def __init__(self, modules: dict[str, UserModule], file_system_cache: FileSystemCache) -> None:
        self.entries: list[tuple[UserModule, str, Value]] = []
        self.deferred_paths: list[str] = []  # the modules whose import was deferred at the latest version
        self._versions_by_path: dict[str, int] = {}  # of the modules that were deferred at earlier versions
        self._restored_version: int | None = None
        self._modules = modules
        self._file_system_cache = file_system_cache

    @property
    def version(self) -> int:
        return len(self.entries) if self._restored_version is None else self._restored_version

    def record_rebinding(self, module: UserModule, name: str) -> None:
        """Record the value of `name` in `module`, which is about to be replaced."""
        if name not in module.names:
            return
        while self.deferred_paths:
            path = self.deferred_paths.pop()
            if path not in self._versions_by_path and path not in self._modules:
                self._versions_by_path[path] = len(self.entries)
                scan = get_import_scan(path, self._file_system_cache)
                self.deferred_paths += scan.import_effects.imported_paths
        self.entries.append((module, name, module.names[name]))

    def get_import_version(self, path: str) -> int:
        """Return the version at which Python would have run the module at `path`."""
        return self._versions_by_path.get(path, self.version)

    @contextmanager
    def restore_version(self, version: int) -> Iterator[None]:
        """Execute a `with` block with the rebindings since `version` undone."""
        if version >= self.version:
            yield
            return
        undone, outer_version = self.entries[version : self.version], self._restored_version
        current = [(module, name, module.names[name]) for module, name, _ in undone if name in module.names]
        for module, name, value in reversed(undone):
            module.names[name] = value
        self._restored_version = version
        try:
            yield
        finally:
            self._restored_version = outer_version
            for module, name, value in current:
                module.names[name] = value
