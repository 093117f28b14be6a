"""Finds which file of a run saves the data that another one loads."""

import os
from collections.abc import Iterable, Mapping, Set

from mllint.runner.tasks import FileResult
from mllint.sources.artifact_paths import PathKey, get_exact_key, get_load_keys, get_save_keys


class ArtifactGraph:
    """The links from readers to writers, computed from the results of unlinked analyses."""

    def __init__(self, results: Mapping[str, FileResult]) -> None:
        self._results = dict(results)
        self._direct_writers: dict[str, dict[str, str]] = {}
        if any(result.saved_paths for result in results.values()):
            # A file that copies or filters another file's artifact passes its provenance on.
            self._direct_writers = self._link_readers(self._link_readers(results.keys()).keys())

    def collect_writers(self, reader: str) -> dict[str, str]:
        """Return `{data path: writer path}` for `reader`, including transitive writers."""
        writers: dict[str, str] = {}
        chain, visited = [reader], {reader}
        for path in chain:
            for data_path, writer in self._direct_writers.get(path, {}).items():
                if writer != reader and data_path not in writers:
                    writers[data_path] = writer
                    if writer not in visited:
                        visited.add(writer)
                        chain.append(writer)
        return writers

    def find_connected_files(self, paths: Iterable[str]) -> set[str]:
        """Return `paths`, their transitive readers, and the transitive writers of both."""
        readers: dict[str, list[str]] = {}
        for reader, writers in self._direct_writers.items():
            for writer in writers.values():
                readers.setdefault(writer, []).append(reader)
        writers_by_reader = {reader: writers.values() for reader, writers in self._direct_writers.items()}
        # Another reader of a writer can refute a finding, so repeat until a fixed point.
        connected, previous_count = set(paths), 0
        while len(connected) > previous_count:
            previous_count = len(connected)
            connected = _find_reachable(_find_reachable(connected, readers), writers_by_reader)
        return connected

    def select_readers(self, paths: Set[str]) -> list[str]:
        """Return the files in `paths` to analyse again with their writers.

        A file that only transforms data is left to the analysis of its reader, so a chain takes linear time.
        """
        readers = self._direct_writers.keys() & paths
        writers_by_reader = {reader: self._direct_writers[reader].values() for reader in readers}
        writers = {writer for values in writers_by_reader.values() for writer in values}
        selected = {path for path in readers if path not in writers or self._results[path].has_model_events}
        return sorted(selected | (readers - _find_reachable(selected, writers_by_reader)))

    def _link_readers(self, forwarding_paths: Set[str]) -> dict[str, dict[str, str]]:
        """Link each load. Of the saves without provenance, only those in `forwarding_paths` count."""
        writers_by_key: dict[PathKey, set[str]] = {}
        for path, result in self._results.items():
            unprocessed_paths = result.unprocessed_saved_paths
            for data_path in result.saved_paths.union(unprocessed_paths if path in forwarding_paths else ()):
                for key in get_save_keys(path, data_path):
                    writers_by_key.setdefault(key, set()).add(path)
            for data_path in unprocessed_paths:  # it needs no link, but shadows any less exact match
                writers_by_key.setdefault(get_exact_key(path, data_path), set())
        links: dict[str, dict[str, str]] = {}
        for path, result in self._results.items():
            for data_path in sorted(result.loaded_paths):
                if writer := self._find_writer(path, data_path, writers_by_key):
                    links.setdefault(path, {})[data_path] = writer
        return links

    def _find_writer(
        self, reader: str, loaded_path: str, writers_by_key: Mapping[PathKey, set[str]]
    ) -> str | None:
        directory = os.path.dirname(reader)
        for keys in get_load_keys(reader, loaded_path):
            if candidates := {path for key in keys for path in writers_by_key.get(key, ())} - {reader}:
                nearest = {path for path in candidates if os.path.dirname(path) == directory} or candidates
                return nearest.pop() if len(nearest) == 1 else self._resolve_shared_writer(nearest)
            if any(writers_by_key.get(key) == set() for key in keys):
                break
        return None

    def _resolve_shared_writer(self, candidates: Set[str]) -> str | None:
        """Return the candidate that imports all others, or else the one that all others import.

        A module that saves in a function and each script that calls the function are all candidates.
        """
        imports = {
            path: candidates & dependencies.file_digests.keys()
            for path in candidates
            if (dependencies := self._results[path].dependencies)
        }
        callers = [path for path, imported in imports.items() if imported == candidates]
        matches = callers or [path for path in imports if all(path in other for other in imports.values())]
        return matches[0] if len(matches) == 1 else None


def _find_reachable(roots: Iterable[str], edges: Mapping[str, Iterable[str]]) -> set[str]:
    pending = list(roots)
    reachable = set(pending)
    for path in pending:
        new_paths = set(edges.get(path, ())) - reachable
        reachable |= new_paths
        pending += new_paths
    return reachable
