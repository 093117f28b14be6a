"""The persistent result cache: one file per task, valid while its dependencies are unchanged."""

import os
import sys
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from importlib.machinery import PathFinder

from msgspec import msgpack
lazy from platformdirs import user_cache_dir

from mllint.runner.tasks import FileResult, LintTask
from mllint.sources.files import DirectoryListings, compute_digest, read_bytes

# There are 256 shards. A run evicts entries only from the shards that it wrote to.
_MAX_SHARD_BYTES = 512 << 10
_BLOCK_BYTES = 4096
_NANOSECONDS_PER_SECOND = 10**9

type StatSignature = str | None

# A path or a column name that comes from an option is an instance of a subclass of `str`.
_ENTRY_ENCODER = msgpack.Encoder(enc_hook=str.__str__)
_ENTRY_DECODER = msgpack.Decoder(tuple[str | None, str, FileResult])


class ResultCache:
    """Treats any read or write failure as a miss. Writes are atomic, so concurrent runs are safe."""

    def __init__(self) -> None:
        self._directory = os.environ.get("MLLINT_CACHE_DIR") or user_cache_dir("mllint", appauthor=False)
        self._version = _compute_code_version()
        self._listings = DirectoryListings()
        self._get_signature = cache(partial(read_stat_signature, start_time_ns=time.time_ns()))
        self._digests: dict[str, str | None] = {}
        self._written_shards: set[str] = set()

    def load_result(self, task: LintTask) -> FileResult | None:
        try:
            checksum, _, payload = (read_bytes(self._get_entry_path(task)) or b"").partition(b"\n")
            if checksum.decode() != compute_digest(payload):
                return None
            signature_digest, content_digest, result = _ENTRY_DECODER.decode(zlib.decompress(payload))
        except OSError, ValueError, zlib.error:  # includes `msgspec.DecodeError` and `UnicodeError`
            return None
        dependencies = result.dependencies
        if dependencies is None or not dependencies.has_unchanged_directories(self._listings):
            return None
        # Unchanged stat signatures avoid reading the files; otherwise their digests are compared.
        if signature_digest and signature_digest == self._combine_signatures(dependencies.file_digests):
            return result
        if content_digest != _combine_digests(map(self._get_file_digest, dependencies.file_digests)):
            return None
        self._write_entry(task, result, dependencies.file_digests, content_digest)
        return result

    def store_result(self, task: LintTask, result: FileResult) -> None:
        dependencies = result.dependencies
        if dependencies and (content_digest := _combine_digests(dependencies.file_digests.values())):
            # One combined digest replaces hundreds, which would not compress.
            paths = dict.fromkeys(dependencies.file_digests)
            result = result._replace(dependencies=dependencies._replace(file_digests=paths))
            self._write_entry(task, result, paths, content_digest)

    def _write_entry(
        self, task: LintTask, result: FileResult, paths: Iterable[str], content_digest: str
    ) -> None:
        # MessagePack strings are UTF-8, so a result that contains a lone surrogate is not cached.
        with suppress(OSError, UnicodeEncodeError):
            payload = zlib.compress(
                _ENTRY_ENCODER.encode((self._combine_signatures(paths), content_digest, result)), 1
            )
            path = self._get_entry_path(task)
            shard, temporary_path = os.path.dirname(path), f"{path}.{os.urandom(6).hex()}"
            if shard not in self._written_shards:
                os.makedirs(shard, exist_ok=True)
                self._written_shards.add(shard)
            with open(temporary_path, "wb") as file:
                file.write(compute_digest(payload).encode() + b"\n" + payload)
            os.replace(temporary_path, path)

    def evict_old_entries(self) -> None:
        """Delete the oldest entries of each written shard that exceeds `_MAX_SHARD_BYTES`."""
        for shard in self._written_shards:
            with suppress(OSError), os.scandir(shard) as scan:
                # `MLLINT_CACHE_DIR` may also contain unrelated files.
                entries = [entry for entry in scan if ".mllint" in entry.name]
                total_bytes = 0
                for entry in sorted(entries, key=lambda entry: -entry.stat().st_mtime_ns):
                    total_bytes += max(entry.stat().st_size, _BLOCK_BYTES)
                    if total_bytes > _MAX_SHARD_BYTES:
                        os.remove(entry.path)

    def _get_entry_path(self, task: LintTask) -> str:
        key = [self._version, task.path, task.rules, task.annotations, task.artifact_writers]
        name = compute_digest(msgpack.encode(key, enc_hook=str.__str__, order="deterministic"))
        return os.path.join(self._directory, name[:2], f"{name[2:]}.mllint")

    def _combine_signatures(self, paths: Iterable[str]) -> str | None:
        return _combine_digests(map(self._get_signature, paths))

    def _get_file_digest(self, path: str) -> str | None:
        if path not in self._digests:
            try:
                content = read_bytes(path)
            except OSError:
                content = None
            self._digests[path] = None if content is None else compute_digest(content)
        return self._digests[path]


def _combine_digests(digests: Iterable[str | None]) -> str | None:
    """Return one digest of the sequence `digests`, or None if it contains None."""
    items = list(digests)
    return None if None in items else compute_digest(_ENTRY_ENCODER.encode(items))


def read_stat_signature(path: str, start_time_ns: int) -> StatSignature:
    """Return None if `path` is missing, or changed within the timestamp resolution of `start_time_ns`."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    change_time_ns = max(status.st_mtime_ns, status.st_ctime_ns)
    resolution_ns = (
        _NANOSECONDS_PER_SECOND // 10
        if change_time_ns % _NANOSECONDS_PER_SECOND
        else 2 * _NANOSECONDS_PER_SECOND
    )
    if change_time_ns + resolution_ns > start_time_ns:
        return None
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size} {status.st_ino}"


def _compute_code_version() -> str:
    """Return a digest of mllint's source, the Python version and the installed parsers."""
    parts = [sys.version.encode(), os.environ.get("MLLINT_NO_SHORTCUTS", "").encode()]
    for library in ("libcst", "astroid"):
        spec = PathFinder.find_spec(library)
        if spec and spec.origin:
            parts.append(f"{spec.origin} {os.stat(spec.origin).st_mtime_ns}".encode(errors="replace"))
    for directory, subdirectories, filenames in os.walk(os.path.dirname(os.path.dirname(__file__))):
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__", "pages"})
        for name in sorted(filenames):
            if name.endswith(".py"):
                # Unbuffered, which is faster than `read_bytes`: every run reads all of these files.
                with open(f"{directory}/{name}", "rb", buffering=0) as file:
                    parts.append(file.read())
    return compute_digest(b"\0".join(parts))
