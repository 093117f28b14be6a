"""The project files whose findings depend on a file: its importers, and those that share data files."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mllint.api import lint_paths
from mllint.config import ConfigResolver, RuleSelection
from mllint.project.discovery import discover_files
from mllint.rule_registry import RuleId
from mllint.runner.runner import LintRunner
from mllint.sources.files import is_project_root
from mllint.sources.source import read_source

_IMPORT_LINE_PATTERN = re.compile(
    r"^[ \t]*(?:from|import|lazy|%run)[ \t](?:.*\([^)]*|.*)|(?:import_module|run_path|run_module)\(.*",
    re.MULTILINE,
)
_FILE_NAME_PATTERN = re.compile(r"(?<![\w-])[\w-]++(?:\.\w++)++(?=[\"'])")


class _References(NamedTuple):
    modules: frozenset[str]
    file_names: frozenset[str]


class RelatedFiles:
    """Searches the project of `path`: its root directory, or else the working directory or its package."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)

    @cached_property
    def _root(self) -> Path:
        parents = self._path.parents
        roots = [parent for parent in parents if is_project_root(parent)]
        roots += [parent for parent in parents[:-1] if parent == Path.cwd()]
        return next(iter(roots), None) or next(
            parent for parent in parents if not (parent / "__init__.py").exists()
        )

    @cached_property
    def _references(self) -> dict[Path, _References]:
        references = {}
        for path in discover_files(str(self._root), lambda *_: False) if self._path.exists() else ():
            with suppress(OSError):
                references[Path(path)] = _read_references(path, os.stat(path).st_mtime_ns)
        return references

    @cached_property
    def importers(self) -> list[Path]:
        """The files that may import this file, directly or indirectly."""
        modules = [self._path]
        for module in modules:
            name = module.parent.name if module.stem == "__init__" else module.stem
            for path, references in self._references.items():
                if name in references.modules and path not in modules:
                    is_shadowed = (
                        path.parent != module.parent and path.with_name(module.name) in self._references
                    )
                    modules += [path] if not is_shadowed or module.parent.name in references.modules else []
        return modules[1:]

    @cached_property
    def paths(self) -> list[Path]:
        """The importers, and the files that load what this file saves or save what it loads."""
        file_references = self._references.get(self._path)
        paths = list(self.importers)
        for path, references in self._references.items():
            if (
                file_references
                and path != self._path
                and path not in paths
                and file_references.file_names & references.file_names
            ):
                (saves, loads), (other_saves, other_loads) = (
                    _find_data_files(str(file_path), file_path.stat().st_mtime_ns)
                    for file_path in (self._path, path)
                )
                paths += [path] if saves & other_loads or loads & other_saves else []
        return paths

    def count_findings(self, texts: Mapping[int, str], encoding: str) -> Counter[tuple[bool, str, str]]:
        """Count the findings of all rules in this file and `paths`, with `texts` as this file's cells.

        Each key is a tuple: whether the finding is in this file, its relative path, and its rule.
        """
        cells = [{"cell_type": "code", "source": text} for text in texts.values()]
        content = texts[0].encode(encoding) if 0 in texts else json.dumps({"cells": cells}).encode()
        relative = self._path.relative_to(self._root)
        with TemporaryDirectory() as directory:
            mirror = Path(directory).resolve()
            for parent in reversed(relative.parents):  # everything else is a symlink to the original
                (mirror / parent).mkdir(exist_ok=True)
                for entry in (self._root / parent).iterdir():
                    if not self._path.is_relative_to(entry):
                        (mirror / parent / entry.name).symlink_to(entry)
            (mirror / relative).write_bytes(content)
            paths = [mirror / path.relative_to(self._root) for path in (self._path, *self.paths)]
            findings = lint_paths(
                paths,
                select=["ALL"],
                ignore=[RuleId.UNUSED_SUPPRESSION, RuleId.UNTRACKED_DATA],
                cache=False,
                jobs=1,
            ).findings
        located = (
            (os.path.relpath(candidate.location.path, mirror), candidate.rule) for candidate in findings
        )
        return Counter((Path(path) == relative, path, rule) for path, rule in located)


@lru_cache(maxsize=16384)
def _read_references(path: str, _modified: int) -> _References:
    text = "\n".join(f"{cell.text}\n{cell.code}" for cell in read_source(path).cells)
    modules = (word for line in _IMPORT_LINE_PATTERN.findall(text) for word in re.findall(r"[\w-]+", line))
    return _References(frozenset(modules), frozenset(_FILE_NAME_PATTERN.findall(text)))


@lru_cache(maxsize=4096)
def _find_data_files(path: str, _modified: int) -> tuple[set[str], set[str]]:
    """Return the base names of the data files that `path` saves, and of those that it loads."""
    runner = LintRunner(ConfigResolver(RuleSelection(None, None, None)), jobs=1)
    runner.check_files([path])
    file_result = runner.file_results[path]
    return set(map(os.path.basename, file_result.saved_paths)), set(
        map(os.path.basename, file_result.loaded_paths)
    )
