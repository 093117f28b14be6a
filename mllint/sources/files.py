"""Reads files and lists directories without blocking on special files."""

import errno
import os
import stat
from typing import NamedTuple

from xxhash import xxh3_128_hexdigest

from mllint.sources.limits import MAX_FILE_BYTES

ROOT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
PYTHON_FILES_MARKER = "*.py/*"  # an entry that no real name can equal


def read_bytes(path: str) -> bytes | None:
    """Return a regular file's content, or None if it is too large. Anything else raises `OSError`."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        if stat.S_ISDIR(status.st_mode):
            os.listdir(path)  # raises the error that prevented traversal
        raise OSError(errno.EINVAL, "not a regular file")
    if status.st_size > MAX_FILE_BYTES:
        return None
    with open(path, "rb") as file:
        return file.read()


def compute_digest(content: bytes) -> str:
    return xxh3_128_hexdigest(content)


def list_ancestor_directories(path: str) -> list[str]:
    """Return the ancestors of the absolute `path`, nearest first."""
    directories = []
    while (parent := os.path.dirname(path)) != path:
        directories.append(path := parent)
    return directories


def is_project_root(directory: str | os.PathLike[str]) -> bool:
    return any(os.path.exists(os.path.join(directory, marker)) for marker in ROOT_MARKERS)


class DirectoryListings(dict[str, frozenset[str]]):
    """The regular files and directories in each directory, read once. Make a new one for each run.

    A directory's name ends in `/`. Links are followed, and a dangling link is left out.
    """

    def __missing__(self, directory: str) -> frozenset[str]:
        try:
            with os.scandir(directory) as entries:
                names = [name for entry in entries if (name := _get_listed_name(entry))]
        except OSError, ValueError:
            names = []
        if any(name.endswith(".py") for name in names):
            names.append(PYTHON_FILES_MARKER)
        listing = self[directory] = frozenset(names)
        return listing

    def list_importable_subdirectories(self, directory: str) -> list[str]:
        return sorted(name[:-1] for name in self[directory] if name[-1] == "/" and name[:-1].isidentifier())


class FileSystemDependencies(NamedTuple):
    """The file contents and directory entries that a result depends on."""

    file_digests: dict[str, str | None]  # by path; None for an unreadable file
    queried_names: list[str]  # the names that were looked up in directories
    directory_entries: dict[str, list[str]]  # the `queried_names` present in each directory
    subdirectories: dict[str, list[str]]  # of each directory that was searched for Python files
    listings: dict[str, list[str]]  # of each directory whose entries were all read

    def has_unchanged_directories(self, listings: DirectoryListings) -> bool:
        if any(listings[directory] != set(entries) for directory, entries in self.listings.items()):
            return False
        names = frozenset(self.queried_names)
        return all(
            names & listings[directory] == set(expected_names)
            for directory, expected_names in self.directory_entries.items()
        ) and all(
            listings.list_importable_subdirectories(directory) == expected_names
            for directory, expected_names in self.subdirectories.items()
        )


def _get_listed_name(entry: os.DirEntry[str]) -> str | None:
    try:
        return f"{entry.name}/" if entry.is_dir() else entry.name if entry.is_file() else None
    except OSError:  # a symlink loop
        return None


def is_directory_entry(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a symlink loop
        return False
