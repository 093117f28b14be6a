"""Lints in a child process with CPU time and memory limits, and reports a hang as an `Outcome`."""

import os
import pickle
import resource
import select
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import mllint
from mllint.rule_registry import RULES

MEMORY_LIMIT_BYTES = 2 << 30
WALL_TIMEOUT_FACTOR = 10  # wall-clock timeout as a multiple of the CPU limit, to allow for load


class Outcome(NamedTuple):
    findings: tuple[tuple[str, int, str], ...] = ()  # file, line, rule
    failure: str = ""  # error type and location; equal for crashes with the same cause
    details: str = ""


class Sandbox:
    """Reuses one child process, and restarts it after it exits. `seconds` is the CPU limit."""

    def __init__(self, seconds: float = 5) -> None:
        self.seconds = seconds
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_child()

    def lint(self, files: Mapping[str, bytes], *, enable_opt_in_rules: bool = False) -> Outcome:
        self._child = child = self._child or subprocess.Popen(
            [sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "MLLINT_RAISE": "1", "PYTHONHASHSEED": "0"},
        )
        assert child.stdin and child.stdout
        with tempfile.TemporaryDirectory() as directory:
            for name, content in files.items():
                Path(directory, name).write_bytes(content)
            pickle.dump((directory, enable_opt_in_rules, self.seconds), child.stdin)
            child.stdin.flush()
            if not select.select([child.stdout], [], [], self.seconds * WALL_TIMEOUT_FACTOR)[0]:
                self._stop_child()
                return Outcome(failure="hang", details="wall-clock timeout before the CPU limit")
            try:
                return Outcome(*pickle.load(child.stdout))
            except EOFError:
                status = child.wait()
                self._stop_child()
        if status == -signal.SIGPROF:
            return Outcome(failure="hang", details=f"over {self.seconds} s of CPU time")
        return Outcome(failure=f"child process exited with status {status}")

    def _stop_child(self) -> None:
        if self._child:
            with self._child:
                self._child.kill()
            self._child = None


def _lint_directory(directory: str, enable_opt_in_rules: bool) -> Outcome:
    os.chdir(directory)
    opt_in_rules = [name for name, rule in RULES.items() if rule.is_opt_in and enable_opt_in_rules]
    try:
        result = mllint.lint_paths(".", extend_select=opt_in_rules, cache=False, jobs=1)
    except Exception as error:
        package = os.path.dirname(mllint.__file__)
        package_frames = [
            entry for entry in traceback.extract_tb(error.__traceback__) if entry.filename.startswith(package)
        ]
        frame = package_frames[-1]
        crash_site = f"{os.path.relpath(frame.filename, package)}:{frame.lineno} in {frame.name}"
        return Outcome(
            failure=f"{type(error).__name__} at {crash_site}", details=traceback.format_exc(limit=-6)
        )
    if result.errors:
        return Outcome(failure="internal error", details=str(result.errors))
    return Outcome(tuple((location.path, location.line, rule) for location, rule, *_ in result.findings))


def _serve_requests() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    while sys.stdin.buffer.peek(1):
        directory, enable_opt_in_rules, seconds = pickle.load(sys.stdin.buffer)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # SIGPROF terminates the process, even in C code
        pickle.dump(tuple(_lint_directory(directory, enable_opt_in_rules)), sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    _serve_requests()
