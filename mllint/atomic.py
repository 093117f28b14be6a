"""Writes a file so that an interrupted run leaves either the old or the new content."""

import os
import signal
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def defer_signals() -> Iterator[None]:
    """Deliver SIGINT and SIGTERM only after the block has finished. Requires the main thread."""
    received: list[int] = []
    try:
        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM):
                handler = signal.signal(number, lambda pending, _: received.append(pending))
                stack.callback(signal.signal, number, handler)
            yield
    finally:
        for pending in received:
            signal.raise_signal(pending)


def write_atomically(path: str, content: bytes) -> None:
    """Write `content` to `path` or its symlink target, and keep the owner, mode and hard links."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        status = None
    if status and not stat.S_ISREG(status.st_mode):  # a device or a pipe must not be replaced
        with open(path, "wb") as stream:
            stream.write(content)
        return
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".mllint-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            is_replaceable = status is None or _copy_owner_and_mode(status, temporary)
            file.write(content)
        if is_replaceable:
            os.replace(temporary, target)
        else:  # if the process is killed during this write, `temporary` has the complete content
            _overwrite_file(target, content)
    finally:
        with suppress(OSError):
            os.remove(temporary)


def _copy_owner_and_mode(status: os.stat_result, temporary: str) -> bool:
    """Return whether renaming `temporary` over the file of `status` keeps its owner and hard links."""
    created = os.stat(temporary)
    is_replaceable = status.st_nlink <= 1
    if (created.st_uid, created.st_gid) != (status.st_uid, status.st_gid):
        try:
            os.chown(temporary, status.st_uid, status.st_gid)
        except OSError:
            is_replaceable = False
    os.chmod(temporary, stat.S_IMODE(status.st_mode))
    return is_replaceable


def _overwrite_file(path: str, content: bytes) -> None:
    """Write `content` to the existing inode of `path`, and restore the old content on any exception."""
    with open(path, "rb") as file:
        original = file.read()
    try:
        _write_inode(path, content)
    except BaseException:
        _write_inode(path, original)
        raise


def _write_inode(path: str, content: bytes) -> None:
    with open(path, "r+b") as file:  # truncating first would release the blocks that a rollback needs
        file.write(content)
        file.truncate()
