"""What a Git repository tracks, and its ignore rules outside `.gitignore` files.

The index is read here, because Git may be missing and refuses a repository that another user owns, both
of which are usual in containers. The only command run is `git config`, which executes nothing.
"""

import os
import re
import struct
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
lazy import subprocess

from mllint.project.ignore_patterns import PatternList
from mllint.sources.files import list_ancestor_directories, read_bytes

_CONFIG_TIMEOUT_SECONDS = 5
_ENTRY_STAT_BYTES = 40
_EXTENDED_FLAG = 0x4000


class Repository:
    def __init__(self, root: str, git_directory: str) -> None:
        self.root = root
        self._git_directory = git_directory
        # The worktrees of a repository share a directory with its configuration and `info/exclude`.
        shared_path = _read_text(os.path.join(git_directory, "commondir")).strip()
        self._common_directory = os.path.join(git_directory, shared_path)
        self._config = _read_config(root)
        self.ignore_case = self._config.get("core.ignorecase", "").lower() in ("true", "yes", "on", "1")

    def read_exclude_files(self) -> list[PatternList]:
        """Return the patterns of `info/exclude`, then those of `core.excludesFile`."""
        default_path = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "ignore")
        global_path = os.path.expanduser(self._config.get("core.excludesfile", default_path))
        paths = os.path.join(self._common_directory, "info", "exclude"), os.path.join(self.root, global_path)
        return [read_ignore_file(path, self.ignore_case) for path in paths]

    def list_tracked(self, path: str, is_directory: bool) -> list[str] | None:
        """Return the index entries at or below the relative `path`; None if the index cannot be read."""
        paths = self._tracked_paths
        if paths is None:
            return None
        path = path.lower() if self.ignore_case else path
        start = bisect_left(paths, path)
        entries = [entry for entry in paths[start : start + 1] if entry == path]  # a file or a submodule
        if is_directory:
            entries += paths[
                bisect_left(paths, f"{path}/") : bisect_left(paths, f"{path}0")
            ]  # "0" follows "/"
        return entries

    @cached_property
    def _tracked_paths(self) -> list[str] | None:
        config_text = _read_text(os.path.join(self._common_directory, "config"))
        hash_bytes = 32 if re.search(r"(?im)^\s*objectformat\s*=\s*sha256", config_text) else 20
        try:
            paths = list(
                map(os.fsdecode, _read_index(os.path.join(self._git_directory, "index"), hash_bytes))
            )
        except FileNotFoundError:  # nothing has been added yet
            return []
        except OSError, ValueError, IndexError, struct.error:
            return None
        return sorted(map(str.lower, paths) if self.ignore_case else paths)


def open_repository(directory: str) -> Repository | None:
    """Return the repository, worktree or submodule whose root is `directory`, if there is one."""
    git_directory = os.path.join(directory, ".git")
    if (git_file := _read_text(git_directory)).startswith("gitdir: "):
        git_directory = os.path.join(directory, git_file.removeprefix("gitdir: ").rstrip("\r\n"))
    return (
        Repository(directory, git_directory) if os.path.exists(os.path.join(git_directory, "HEAD")) else None
    )


def find_repository(directory: str) -> Repository | None:
    """Return the innermost repository that contains `directory`, which must be a real path."""
    return next(filter(None, map(open_repository, [directory, *list_ancestor_directories(directory)])), None)


def read_ignore_file(path: str, ignore_case: bool) -> PatternList:
    lines = _read_text(path).removeprefix("\ufeff").split("\n")
    return PatternList((line.removesuffix("\r") for line in lines), ignore_case=ignore_case)


def _read_text(path: str) -> str:
    try:
        return os.fsdecode(read_bytes(path) or b"")
    except OSError, ValueError:
        return ""


def _read_config(root: str) -> dict[str, str]:
    """Return `core.excludesfile` and `core.ignorecase`. Without Git, they keep their defaults."""
    command = ["git", "-C", root, "config", "--null", "--get-regexp", r"^core\.(excludesfile|ignorecase)$"]
    try:
        process = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_CONFIG_TIMEOUT_SECONDS,
            check=False,
        )
    except OSError, subprocess.TimeoutExpired:
        return {}
    entries = (entry.partition("\n") for entry in os.fsdecode(process.stdout).split("\0"))
    return {key: value if has_value else "true" for key, has_value, value in entries}


def _read_index(path: str, hash_bytes: int, *, is_shared: bool = False) -> Iterator[bytes]:
    """Yield the paths in an index of version 2, 3 or 4, as specified in `gitformat-index(5)`."""
    content = read_bytes(path) or b""
    signature, version, entry_count = struct.unpack_from(">4sII", content)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError(f"{path} is not a Git index of version 2, 3 or 4")
    offset, name = 12, b""
    for _ in range(entry_count):
        flags_offset = offset + _ENTRY_STAT_BYTES + hash_bytes
        name_offset = flags_offset + (4 if content[flags_offset] << 8 & _EXTENDED_FLAG else 2)
        if version == 4:  # the name replaces the end of the previous one
            removed_count, name_offset = _read_varint(content, name_offset)
            name_end = content.index(0, name_offset)
            name = name[: len(name) - removed_count] + content[name_offset:name_end]
            offset = name_end + 1
        else:
            name_end = content.index(0, name_offset)
            name = content[name_offset:name_end]
            offset += (name_end - offset + 8) // 8 * 8
        yield name
    while not is_shared and offset < len(content) - hash_bytes:
        extension, size = struct.unpack_from(">4sI", content, offset)
        # A split index. Its bitmap of deleted entries is not read, so those still count as tracked.
        if extension == b"link" and any(shared_hash := content[offset + 8 : offset + 8 + hash_bytes]):
            shared_path = os.path.join(os.path.dirname(path), f"sharedindex.{shared_hash.hex()}")
            yield from _read_index(shared_path, hash_bytes, is_shared=True)
        offset += 8 + size


def _read_varint(content: bytes, offset: int) -> tuple[int, int]:
    """Return the value at `offset`, in Git's offset encoding, and the offset after it."""
    value = content[offset] & 0x7F
    while content[offset] & 0x80:
        offset += 1
        value = (value + 1) << 7 | content[offset] & 0x7F
    return value, offset + 1
