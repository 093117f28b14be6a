"""Keeps a `FileSystemCache` between the checks of unsaved text, which an editor repeats at each edit."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from mllint.project.import_resolution import FileSystemCache
from mllint.runner.cache import StatSignature, read_stat_signature
from mllint.sources.files import DirectoryListings

# At most one entry. A check removes it while using it, so threads never share one.
_idle_caches: list[tuple[FileSystemCache, dict[str, StatSignature]]] = []


@contextmanager
def acquire_file_system_cache() -> Iterator[FileSystemCache]:
    """Yield the previous check's cache if its files and directories are unchanged, or else a new one."""
    start_time_ns = time.time_ns()
    try:
        cache, signatures = _idle_caches.pop()
    except IndexError:
        cache, signatures = FileSystemCache(), {}
    listings = DirectoryListings()
    if any(
        read_stat_signature(path, start_time_ns) != expected for path, expected in signatures.items()
    ) or any(listings[directory] != expected for directory, expected in cache.listings.items()):
        cache, signatures = FileSystemCache(), {}
    yield cache
    for path in (cache.import_scans.keys() | cache.digests.keys()) - signatures.keys():
        signatures[path] = read_stat_signature(path, start_time_ns)
    if all(signatures.values()):
        _idle_caches[:] = [(cache, signatures)]
