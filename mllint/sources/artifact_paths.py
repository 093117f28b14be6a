"""Decides whether a path that one script loads is a path that another script saves."""

import os
from collections.abc import Iterable, Iterator

_MAX_ANCESTOR_LEVELS = 2  # between a script and the working directory that it is started from

type PathKey = tuple[str, str]


def get_exact_key(script: str, data_path: str) -> PathKey:
    """Return the key of the file that `data_path` names if `script` is started from its own directory."""
    return "resolved", _resolve_path(script, data_path)


def get_save_keys(writer: str, saved_path: str) -> Iterator[PathKey]:
    """Yield the keys under which to index `saved_path`, as written in the script at `writer`."""
    yield get_exact_key(writer, saved_path)
    if "/" in saved_path:
        # Scripts in neighbouring directories are usually started from one working directory.
        yield from ((saved_path, directory) for directory in _get_nearby_directories(writer))
    yield from (("from parent", path) for path in _resolve_from_parents(writer, saved_path))


def get_load_keys(reader: str, loaded_path: str) -> list[list[PathKey]]:
    """Return the keys to look up for `loaded_path` in the script at `reader`, in groups by priority."""
    # A path that is built from `__file__` matches one that is relative to a directory above the script.
    if os.path.isabs(loaded_path):
        from_parents = [("from parent", os.path.normpath(loaded_path))]
    else:
        from_parents = [("resolved", path) for path in _resolve_from_parents(reader, loaded_path)]
    return [
        [get_exact_key(reader, loaded_path)],
        [(loaded_path, directory) for directory in _get_nearby_directories(reader)],
        from_parents,
    ]


def find_saved_path(reader: str, loaded_path: str, writer: str, saved_paths: Iterable[str]) -> str | None:
    """Return the one of `saved_paths`, in order of saving, that `loaded_path` refers to."""
    paths_by_key = {key: path for path in saved_paths for key in get_save_keys(writer, path)}
    keys = (key for group in get_load_keys(reader, loaded_path) for key in group)
    return next((paths_by_key[key] for key in keys if key in paths_by_key), None)


def _resolve_path(script: str, data_path: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(script), data_path))


def _resolve_from_parents(script: str, data_path: str) -> list[str]:
    if os.path.isabs(data_path) or "/" not in data_path or data_path.startswith("../"):
        return []
    return [
        _resolve_path(script, "../" * levels + data_path) for levels in range(1, _MAX_ANCESTOR_LEVELS + 1)
    ]


def _get_nearby_directories(script: str) -> tuple[str, str]:
    directory = os.path.dirname(script)
    return directory, os.path.dirname(directory)
