"""Input size, nesting and time limits, and the stack size that input within them requires."""

import os
import re
import sys
import threading
from collections.abc import Callable
lazy import ctypes

from mllint.sources.lexing import COMMENT_PATTERN, STRING_PATTERN, build_logical_line_pattern

MAX_FILE_BYTES = 500_000_000  # a notebook with its outputs
MAX_CODE_CHARACTERS = 2_000_000
MAX_NESTING_DEPTH = 5_000
FILE_TIMEOUT_SECONDS = 120.0
POLL_INTERVAL_SECONDS = 0.25

_STACK_BYTES = 255 << 20  # the maximum on Windows; LibCST uses up to 5 KB per level
_RECURSION_LIMIT = 20 * MAX_NESTING_DEPTH
_INTERRUPT_RETRY_SECONDS = 5.0  # Python discards an exception that is raised in a finalizer

_OPERATOR_CHARACTERS = ".+-*/%&|^~@"
_NESTING_KEYWORDS = ("and", "or", "not", "if", "for", "lambda", "await", "yield")
_NON_NESTING_BYTES = bytes(byte for byte in range(256) if chr(byte) not in f"([{{<>{_OPERATOR_CHARACTERS}")
_TOKEN_PATTERN = rf"""(?xs)
    (?P<string>(?:\b[rR]?[fFtT][rR]?)?(?:{STRING_PATTERN})) | {COMMENT_PATTERN} | \\\n
  | [0-9][0-9_]*\.?[0-9_]*
  | (?P<open>[(\[{{]) | (?P<close>[)\]}}]) | (?P<comma>,) | (?P<colon>:) | (?P<end>\n)
  | ^(?P<indent>[ \t]*)(?P<keyword>if|elif)\b
  | (?P<link>[{re.escape(_OPERATOR_CHARACTERS)}]|<<|>>|\b(?:{"|".join(_NESTING_KEYWORDS)})\b)
"""


def find_excessive_nesting(code: str) -> int | None:
    """Return the offset at which `code` nests deeper than `MAX_NESTING_DEPTH`, if it does.

    This works on the text, because LibCST's parser would overflow the native stack.
    """
    if (
        len(code) <= MAX_NESTING_DEPTH
        or _count_nesting_tokens(code) <= MAX_NESTING_DEPTH
        or _has_only_short_lines(code)
    ):
        return None
    groups = [_BracketDepth()]  # the statement, then each open bracket
    elif_counts: dict[str, int] = {}  # the length of the open `elif` chain at each indentation
    for token in re.finditer(_TOKEN_PATTERN, code, re.MULTILINE):
        kind, group = token.lastgroup, groups[-1]
        if kind == "link":
            group.chain_length += 1
            group.open_lambda_count += token[0] == "lambda"
        elif kind == "open":
            group.chain_length += 1
            groups.append(_BracketDepth())
        elif kind == "close" and len(groups) > 1:
            groups.pop()
            groups[-1].inner_depth = max(groups[-1].inner_depth, group.max_item_depth, group.depth)
        elif kind == "comma" and not group.open_lambda_count:
            groups[-1] = _BracketDepth(max(group.max_item_depth, group.depth))
        elif kind == "colon":
            group.open_lambda_count = max(group.open_lambda_count - 1, 0)
        elif kind == "end" and len(groups) == 1:
            groups[0] = _BracketDepth()
        elif kind == "keyword":
            indent = token["indent"]
            elif_counts[indent] = elif_counts.get(indent, 0) + 1 if token["keyword"] == "elif" else 0
            group.chain_length += 1 + elif_counts[indent]
        elif kind == "string" and token[0][0] not in "'\"":
            group.inner_depth = max(group.inner_depth, _estimate_f_string_depth(token[0]))
        if groups[-1].depth + len(groups) - 1 > MAX_NESTING_DEPTH:
            return token.start()
    return None


def _has_only_short_lines(code: str) -> bool:
    """Return whether no logical line of `code` can exceed the limit. Much faster than tokenizing."""
    remaining_depth = MAX_NESTING_DEPTH - code.count("elif")
    lines = re.findall(rf"(?s){build_logical_line_pattern(6)}|.+", f"{code}\n")
    return all(
        _count_nesting_tokens(line) <= remaining_depth for line in lines if len(line) > remaining_depth
    )


class _BracketDepth:
    """The depth of an open bracket's current item: its operator chain plus its deepest inner bracket."""

    def __init__(self, max_item_depth: int = 0) -> None:
        self.max_item_depth = max_item_depth  # of the preceding items
        self.chain_length = self.inner_depth = self.open_lambda_count = 0

    @property
    def depth(self) -> int:
        return self.chain_length + self.inner_depth


def _estimate_f_string_depth(f_string: str) -> int:
    max_depth = token_count = brace_depth = 0
    for segment in re.split(r"([{}])", f_string):
        brace_depth = max(brace_depth + (segment == "{") - (segment == "}"), 0)
        token_count = token_count + _count_nesting_tokens(segment) if brace_depth else 0
        max_depth = max(max_depth, token_count)
    return max_depth


def _count_nesting_tokens(code: str) -> int:
    """Return an upper bound on the depth of `code`: each level requires at least one counted token."""
    return len(code.encode().translate(None, _NON_NESTING_BYTES)) + sum(map(code.count, _NESTING_KEYWORDS))


class AnalysisTimeoutError(Exception):
    """The function passed to `run_with_timeout` ran for longer than `FILE_TIMEOUT_SECONDS`."""


class _TimeoutInterrupt(BaseException):
    """Raised asynchronously in a `_LargeStackThread`. It passes through `except Exception`."""


class _LargeStackThread(threading.Thread):
    """A thread with a large stack. The thread that joins it enforces its timeout."""

    def __init__(self, target: Callable[[], None]) -> None:
        super().__init__(target=target, name="mllint", daemon=True)  # Ctrl-C need not wait for a daemon
        self.timeout_lock = threading.Lock()
        self.remaining_seconds: float | None = None  # None outside `run_with_timeout`
        self.has_timed_out = False

    def advance_timer(self) -> None:
        """Subtract one poll interval, rather than read a clock that runs while the process is suspended."""
        with self.timeout_lock:
            if self.remaining_seconds is None:
                return
            self.remaining_seconds -= POLL_INTERVAL_SECONDS
            if self.remaining_seconds < 0:
                self.remaining_seconds, self.has_timed_out = _INTERRUPT_RETRY_SECONDS, True
                self._set_pending_exception(ctypes.py_object(_TimeoutInterrupt))

    def stop_timer(self) -> None:
        with self.timeout_lock:
            self.remaining_seconds = None
            if self.has_timed_out:
                self._set_pending_exception(None)

    def _set_pending_exception(self, exception: object) -> None:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self.ident or 0), exception)


_large_stack_lock = threading.Lock()  # the recursion limit and the stack size belong to the whole process


def _reset_lock_after_fork() -> None:
    """Replace the lock, which another thread may have held at the fork and would never release."""
    global _large_stack_lock
    _large_stack_lock = threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_lock_after_fork)


def run_with_timeout[T](function: Callable[[], T]) -> T:
    """Like `run_with_large_stack`, but raise `AnalysisTimeoutError` after `FILE_TIMEOUT_SECONDS`."""
    thread = threading.current_thread()
    if not isinstance(thread, _LargeStackThread):
        return run_with_large_stack(lambda: run_with_timeout(function))
    if thread.remaining_seconds is not None:  # the timeout of the enclosing call applies
        return function()
    thread.has_timed_out, thread.remaining_seconds = False, FILE_TIMEOUT_SECONDS
    try:
        try:
            return function()
        finally:
            thread.stop_timer()
    except BaseException:  # native code can convert the interrupt to another exception
        thread.stop_timer()  # the interrupt can arrive in the first call
        if thread.has_timed_out:
            raise AnalysisTimeoutError(f"timeout after {FILE_TIMEOUT_SECONDS:g} seconds") from None
        raise


def run_with_large_stack[T](function: Callable[[], T], on_poll: Callable[[], None] | None = None) -> T:
    """Call `function` with enough stack to recurse over any tree within `MAX_NESTING_DEPTH`.

    Until it returns, the calling thread calls `on_poll` every `POLL_INTERVAL_SECONDS`.
    """
    if isinstance(threading.current_thread(), _LargeStackThread):
        return function()
    results: list[T] = []
    errors: list[BaseException] = []

    def call_function() -> None:
        with _large_stack_lock:
            recursion_limit = sys.getrecursionlimit()
            sys.setrecursionlimit(_RECURSION_LIMIT)
            try:
                results.append(function())
            except BaseException as error:
                errors.append(error)
            finally:
                sys.setrecursionlimit(recursion_limit)

    thread = _LargeStackThread(call_function)
    with _large_stack_lock:
        stack_bytes = threading.stack_size(_STACK_BYTES)
        try:
            thread.start()
        finally:
            threading.stack_size(stack_bytes)
    thread.join(POLL_INTERVAL_SECONDS)
    while thread.is_alive():
        thread.advance_timer()
        if on_poll:
            on_poll()
        thread.join(POLL_INTERVAL_SECONDS)
    if errors:
        raise errors.pop()
    return results[0]
