"""`%load_ext mllint`: checks the cells of an IPython session in execution order."""

import sys

from rich.console import Console
lazy from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

from mllint.api import lint_cells
from mllint.findings import Location
from mllint.output import pretty
from mllint.output.context import OutputContext
from mllint.output.text import format_internal_error
from mllint.rule_registry import RuleId

# This file is never opened. Its directory determines the configuration and the importable modules.
_SESSION_PATH = "mllint-session.ipynb"
_POST_RUN_EVENT = "post_run_cell"
# IPython reports syntax errors itself, and a `noqa` may be meant for a cell that has yet to run.
_IGNORED_RULES = (RuleId.CANNOT_PARSE, RuleId.UNUSED_SUPPRESSION)

_sessions: dict[InteractiveShell, _IPythonSession] = {}


def load_ipython_extension(shell: InteractiveShell) -> None:
    session = _sessions[shell] = _IPythonSession(_read_cell_history(shell))
    shell.events.register(_POST_RUN_EVENT, session.handle_cell_result)


def unload_ipython_extension(shell: InteractiveShell) -> None:
    shell.events.unregister(_POST_RUN_EVENT, _sessions.pop(shell).handle_cell_result)


def _read_cell_history(shell: InteractiveShell) -> dict[int, str]:
    history = shell.history_manager
    if history is None:
        return {}
    failed = getattr(history, "exceptions", ())  # not recorded by older IPythons
    return {count: text for count, text in enumerate(history.input_hist_raw) if count and count not in failed}


class _IPythonSession:
    def __init__(self, cells: dict[int, str]) -> None:
        self._cells = cells  # by execution count, so that "cell 3" in a message is `In [3]`
        self._reported_findings: set[tuple[str, Location]] = set()
        self._reported_errors: set[str] = set()

    def handle_cell_result(self, execution: ExecutionResult | None) -> None:
        # A cell that failed is usually corrected and run again, and must not count twice.
        if not (execution and execution.info and execution.execution_count and execution.success):
            return
        self._cells[execution.execution_count] = execution.info.raw_cell or ""
        try:
            self._show_new_findings()
        except Exception as error:
            self._report_error_once(f"this session was not checked: {error}")

    def _show_new_findings(self) -> None:
        cells = [self._cells.get(count, "") for count in range(1, max(self._cells) + 1)]
        result = lint_cells(cells, _SESSION_PATH, ignore=_IGNORED_RULES)
        for error in result.errors:
            self._report_error_once(format_internal_error(error))
        new_findings = [
            finding
            for finding in result.findings
            if (finding.rule, finding.location) not in self._reported_findings
        ]
        self._reported_findings.update((finding.rule, finding.location) for finding in new_findings)
        if new_findings:
            console = Console()
            pretty.print_rows(
                console,
                pretty.render_findings(
                    OutputContext(result), new_findings, pretty.get_output_width(console), _SESSION_PATH
                ),
            )

    def _report_error_once(self, message: str) -> None:
        if message not in self._reported_errors:
            self._reported_errors.add(message)
            print(f"mllint: {message}", file=sys.stderr)
