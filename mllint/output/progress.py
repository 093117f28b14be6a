"""A progress bar on stderr, shown in runs that take longer than `_INITIAL_DELAY_SECONDS`."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn
lazy from rich.table import Column

from mllint.output.escape import escape_control_characters

_INITIAL_DELAY_SECONDS = 0.5
_UPDATE_INTERVAL_SECONDS = 0.1
_SLOW_FILE_SECONDS = 2.0


class ProgressBar:
    """A `progress` callback for the API. It has no refresh thread, which would make `fork` unsafe."""

    def __init__(self) -> None:
        self._next_update_time = time.monotonic() + _INITIAL_DELAY_SECONDS
        self._completed_count = self._total_count = 0
        self._slow_file_status = ""
        self._display: Progress | None = None

    def __call__(self, done: int, total: int) -> None:
        self._completed_count, self._total_count, self._slow_file_status = done, total, ""
        self._refresh_display()

    def report_running_file(self, path: str, elapsed_seconds: float) -> None:
        """Name `path` beside the bar if `elapsed_seconds` is at least `_SLOW_FILE_SECONDS`."""
        if elapsed_seconds >= _SLOW_FILE_SECONDS:
            display_path = escape_control_characters(path.removeprefix(os.path.join(os.getcwd(), "")))
            self._slow_file_status = f"{elapsed_seconds:.0f} s in {display_path}"
        self._refresh_display()

    def close(self) -> None:
        if self._display and self._display.live.is_started:
            self._display.stop()

    def _refresh_display(self) -> None:
        if time.monotonic() < self._next_update_time:
            return
        self._display = display = self._display or _create_display()
        display.update(
            display.task_ids[0],
            completed=self._completed_count,
            total=self._total_count,
            description=self._slow_file_status,
        )
        if display.live.is_started:
            display.refresh()
        elif display.console.is_interactive:
            display.start()
        self._next_update_time = time.monotonic() + _UPDATE_INTERVAL_SECONDS


@contextmanager
def display_progress() -> Iterator[ProgressBar | None]:
    """Yield a `progress` callback for the API, or None if stderr is no terminal. Erase the bar on exit."""
    if not sys.stderr.isatty():
        yield None
        return
    progress_bar = ProgressBar()
    try:
        yield progress_bar
    finally:
        progress_bar.close()


def _create_display() -> Progress:
    display = Progress(
        BarColumn(20),
        TextColumn("Checked {task.completed:,} of {task.total:,} files"),
        TextColumn("{task.description}", "dim", markup=False, table_column=Column(overflow="fold")),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    display.add_task("")
    return display
