"""Finds the functions that only test code uses, across the files of a run. Test code is not interpreted."""

from collections.abc import Collection, Iterator

from mllint.project.import_resolution import FileSystemCache
from mllint.project.module_index import IndexedStatement
from mllint.project.relevance_filter import ImportScan, get_import_scan
from mllint.project.unit_test_filter import find_test_code, is_test_file

type Symbol = tuple[str, str]  # the path of a module, and a top-level name in it


class CallerIndex:
    def __init__(self, paths: Collection[str]) -> None:
        self._paths = paths
        self._test_paths = list(filter(is_test_file, paths))
        self._file_system_cache = FileSystemCache()
        self._test_code: dict[str, set[IndexedStatement]] = {}

    def is_used_only_by_tests(self, symbol: Symbol) -> bool:
        """Whether test code uses `symbol`, and every chain of its users starts in test code."""
        if not self._test_paths:
            return False
        pending, seen = [symbol], {symbol}
        is_tested = False
        while pending:
            has_user = False
            for path, statement in self._find_users(*pending.pop()):
                has_user = True
                if statement in self._test_code[path]:
                    is_tested = True
                elif statement is None or not statement.is_definition:
                    return False
                elif (user := (path, statement.bound_names[0])) not in seen:
                    seen.add(user)
                    pending.append(user)
            if not has_user:
                return False
        return is_tested

    def _find_users(self, defining_path: str, name: str) -> Iterator[tuple[str, IndexedStatement | None]]:
        """Yield each statement that references `name`; None for a notebook or a re-export."""
        for path in dict.fromkeys([defining_path, *self._paths]):
            scan = get_import_scan(path, self._file_system_cache)
            if not any(name in cell.code for cell in scan.cells):
                continue
            if (index := scan.index) is None:
                self._test_code[path] = set()
                yield path, None
                continue
            if path not in self._test_code:
                self._test_code[path] = find_test_code(path, index)
            is_defining_module = path == defining_path
            aliases = {name} if is_defining_module else self._find_aliases(scan, defining_path, name)
            for statement in index.statements if aliases else ():
                if statement.is_import or (
                    is_defining_module and statement in index.definitions.get(name, ())
                ):
                    if is_defining_module and statement.is_registered:
                        yield path, None
                elif not aliases.isdisjoint(statement.identifiers):
                    yield path, statement
            if aliases and not is_defining_module and path.endswith("__init__.py"):
                yield path, None

    def _find_aliases(self, scan: ImportScan, defining_path: str, name: str) -> set[str]:
        """Return the identifiers by which `scan`'s module can refer to `name` of `defining_path`."""
        imports = scan.index.imports if scan.index else ()
        aliases = set()
        for spec in imports:
            module_path = scan.project.find_module(scan.path, spec.module, spec.level)
            if module_path == defining_path and spec.member in (name, "*", ""):
                aliases.add(spec.alias if spec.member == name else name)
            elif module_path != defining_path and defining_path in scan.resolve_imports([spec]):
                aliases.add(name)
        return aliases
