"""Finds the scripts and notebooks in a directory: those that `git ls-files -co --exclude-standard` lists."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mllint.project.git import Repository, find_repository, open_repository, read_ignore_file
from mllint.project.ignore_patterns import PatternList, list_parents
from mllint.sources.files import is_directory_entry

SOURCE_SUFFIXES = (".py", ".ipynb")
INSTALL_DIRECTORIES = frozenset(("site-packages", "dist-packages"))
_VCS_DIRECTORIES = frozenset((".git", ".hg"))
_GENERATED_DIRECTORIES = INSTALL_DIRECTORIES | {".ipynb_checkpoints", "__pycache__", "node_modules"}
_ENVIRONMENT_MARKERS = frozenset(("pyvenv.cfg", "conda-meta"))
_ENVIRONMENT_DIRECTORIES = frozenset(("bin", "Scripts", "lib", "lib64", "Lib", "Library", "share", "pkgs"))


class _Directory(NamedTuple):
    path: str
    prefix: str  # its path from the repository's root or else the top directory: empty, or ending in "/"
    repository: Repository | None
    ignore_files: tuple[tuple[str, PatternList], ...]  # by precedence, each with its directory's prefix
    is_ignored: bool = False  # only tracked files are listed below it

    def ignores(self, relative_path: str, is_directory: bool) -> bool:
        for prefix, patterns in self.ignore_files:
            if (is_ignored := patterns.match_path(relative_path[len(prefix) :], is_directory)) is not None:
                return is_ignored
        return False

    def add_gitignore(self) -> _Directory:
        path = os.path.join(self.path, ".gitignore")
        if self.is_ignored or os.path.islink(path):  # Git does not follow a link here
            return self
        patterns = read_ignore_file(path, self.repository is not None and self.repository.ignore_case)
        return self._replace(ignore_files=((self.prefix, patterns), *self.ignore_files))

    def list_tracked(self, name: str, is_directory: bool) -> list[str] | None:
        return self.repository.list_tracked(self.prefix + name, is_directory) if self.repository else []


def discover_files(
    top: str, is_excluded: Callable[[str, bool], bool], skipped_directories: set[str] | None = None
) -> Iterator[str]:
    """Yield the source files below the absolute path `top`, and any directory that cannot be listed.

    Adds to `skipped_directories` each directory of installed or generated files that has tracked sources.
    """
    pending = [_enter_top_directory(top)]
    while pending:
        directory = pending.pop()
        try:
            with os.scandir(directory.path) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError:
            yield directory.path
            continue
        is_top = directory.path == top
        if not is_top and ".git" in entries and (repository := open_repository(directory.path)):
            directory = _enter_repository(repository)
        is_environment = not is_top and not _ENVIRONMENT_MARKERS.isdisjoint(entries)
        if is_environment:
            directory = directory._replace(is_ignored=True)
        if ".gitignore" in entries:
            directory = directory.add_gitignore()
        for name, entry in entries.items():
            is_directory = is_directory_entry(entry)
            if is_directory:
                is_candidate = name not in _VCS_DIRECTORIES and not entry.is_symlink()
            else:
                is_candidate = has_source_suffix(name)
            if not is_candidate or is_excluded(entry.path, is_directory):
                continue
            if name in _GENERATED_DIRECTORIES or (is_environment and name in _ENVIRONMENT_DIRECTORIES):
                tracked_paths = directory.list_tracked(name, True) or ()
                if skipped_directories is not None and any(map(has_source_suffix, tracked_paths)):
                    skipped_directories.add(entry.path)
                continue
            is_ignored = directory.is_ignored or directory.ignores(directory.prefix + name, is_directory)
            # If the index is unreadable, any file may be tracked.
            if is_ignored and directory.list_tracked(name, is_directory) == []:
                continue
            if is_directory:
                prefix = f"{directory.prefix}{name}/"
                pending.append(directory._replace(path=entry.path, prefix=prefix, is_ignored=is_ignored))
            else:
                yield entry.path


def has_source_suffix(path: str) -> bool:
    return path.lower().endswith(SOURCE_SUFFIXES)


def _enter_repository(repository: Repository) -> _Directory:
    ignore_files = tuple(("", patterns) for patterns in repository.read_exclude_files())
    return _Directory(repository.root, "", repository, ignore_files)


def _enter_top_directory(top: str) -> _Directory:
    """Collect the ignore files above `top`. Naming `top` overrides those that ignore `top` itself."""
    real_path = os.path.realpath(top)
    repository = find_repository(real_path)
    if repository is None:
        return _Directory(top, "", None, ())
    directory = _enter_repository(repository)
    prefix = os.path.join(real_path, "").removeprefix(os.path.join(repository.root, "")).replace(os.sep, "/")
    for parent in list_parents(prefix):
        directory = directory.add_gitignore()
        ignore_files = directory.ignore_files
        if directory.ignores(parent, True):
            ignore_files = tuple(
                (base, patterns)
                for base, patterns in ignore_files
                if not patterns.match_path(parent[len(base) :], True)
            )
        directory = _Directory(os.path.join(repository.root, parent), f"{parent}/", repository, ignore_files)
    return directory._replace(path=top)
