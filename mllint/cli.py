"""The `mllint` command. Most imports are lazy, because start-up dominates a short run."""

import gc
import io
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TextIO
lazy import traceback
lazy from importlib.util import find_spec

import click

from mllint import output
from mllint.config import RuleSelection, UsageError
from mllint.output.context import OutputContext
from mllint.output.escape import escape_control_characters
from mllint.output.text import format_count, format_internal_error
from mllint.rule_registry import RULES
from mllint.runner.tasks import InternalError
from mllint.sources.lexing import normalize_newlines
from mllint.version import get_version
lazy from mllint import baseline
lazy from mllint.api import Result, lint_paths, lint_source
lazy from mllint.atomic import defer_signals, write_atomically
lazy from mllint.fixes import Fix, FixNotSavedError, generate_fixes, save_fix
lazy from mllint.integrations.lsp.server import run_server
lazy from mllint.integrations.nbqa import resolve_notebook_path
lazy from mllint.output import rule_listing, statistics
lazy from mllint.output.progress import display_progress
lazy from mllint.output_paths import validate_baseline_path, validate_report_path

EXIT_CLEAN, EXIT_FINDINGS, EXIT_ERROR, EXIT_INTERRUPTED = 0, 1, 2, 130

_STDIN_DESCRIPTOR = 0
_MAX_LISTED_DIRECTORIES = 3
_RERUN_MESSAGE = "Fixes change scores: rerun the code (notebooks from the top) before you report them."
_NO_FIX_MESSAGE = "none of these findings has a safe automatic fix; follow their advice"
_BUG_REPORT_MESSAGE = (
    "This is a bug in mllint. Please report it on the project's issue tracker with the text above, "
    "the output of `mllint --version` and, if you can share it, the code that was being checked."
)


class CliOptions(NamedTuple):
    paths: tuple[str, ...]
    select: tuple[str, ...]
    extend_select: tuple[str, ...]
    ignore: tuple[str, ...]
    format_name: str | None
    output_file: str | None
    fix: bool
    diff: bool
    statistics: bool
    exit_zero: bool
    baseline: str | None
    write_baseline: str | None
    stdin_filename: str | None
    force_exclude: bool
    jobs: int | None
    no_cache: bool
    explain: str | None
    list_rules: bool
    lsp: bool
    version: bool


_FILE_PATH_TYPE = click.Path(dir_okay=False, readable=False)


@click.command(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 when clean, 1 with findings, 2 after a usage error or an internal error.",
)
@click.argument("paths", nargs=-1)
@click.option("--select", multiple=True, metavar="RULES", help="Run only these rules.")
@click.option("--extend-select", multiple=True, metavar="RULES", help="Run these rules too.")
@click.option("--ignore", multiple=True, metavar="RULES", help="Do not run these rules.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(list(output.FORMATS)),
    help="Default: pretty on a terminal, otherwise text.",
)
@click.option(
    "-o", "--output", "output_file", type=_FILE_PATH_TYPE, help="Write the report here, not to stdout."
)
@click.option("--fix", is_flag=True, help="Apply the fixes that are known to be safe, and report the rest.")
@click.option("--diff", is_flag=True, help="Show what --fix would change, and change nothing.")
@click.option("--statistics", is_flag=True, help="Count the findings by rule instead of showing them.")
@click.option("--exit-zero", is_flag=True, help="Exit with 0 even when there are findings.")
@click.option("--baseline", type=_FILE_PATH_TYPE, help="Report only the findings that are not in this file.")
@click.option("--write-baseline", type=_FILE_PATH_TYPE, help="Record the current findings in this file.")
@click.option("--stdin-filename", metavar="PATH", help="The path of the code that `-` reads.")
@click.option("--force-exclude", is_flag=True, help="Apply the configured `exclude` to named files too.")
@click.option("-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Use at most N processes.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write cached results.")
@click.option("--explain", metavar="RULE", help="Show a rule's page: why it matters and how to fix it.")
@click.option("--list-rules", is_flag=True, help="List every rule.")
@click.option("--lsp", is_flag=True, help="Run the language server on stdin and stdout.")
@click.option("--version", is_flag=True, help="Show the version.")
def main(**arguments: Any) -> None:
    """Find data leakage in Python scripts and notebooks, without running them.

    PATHS are files or directories (default: the current directory), or `-` for stdin.
    RULES are separated by commas: IDs (ML101), prefixes (ML1), names (fit-before-split) or ALL.
    """
    # A spawned worker would otherwise start with the working directory on `sys.path`.
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        status = _run_command(CliOptions(**arguments))
    except UsageError as error:
        _print_to_stderr(escape_control_characters(str(error)))
        status = EXIT_ERROR
    except KeyboardInterrupt:
        status = EXIT_INTERRUPTED
    except Exception as error:
        status = _report_internal_errors([InternalError("the code", repr(error), traceback.format_exc())])
    gc.freeze()  # skips the final garbage collection, which takes a tenth of a short run
    sys.exit(status)


def _run_command(options: CliOptions) -> int:
    if (options.fix or options.diff) and (options.lsp or options.write_baseline):
        raise UsageError("--fix and --diff cannot be used with --lsp or --write-baseline")
    _validate_output_paths(options)
    if options.lsp:
        _run_language_server(options)
    elif options.version or options.list_rules or options.explain is not None:
        _write_information(options)
    elif options.write_baseline:
        return _write_baseline(options, options.write_baseline)
    else:
        return _show_diff(options) if options.diff else _run_check(options)
    return EXIT_CLEAN


def _validate_output_paths(options: CliOptions) -> None:
    if options.write_baseline:
        validate_baseline_path(options.write_baseline)
    if options.output_file:
        paths = filter(None, (*options.paths, options.stdin_filename, options.baseline))
        reads_stdin = "-" in options.paths or options.stdin_filename
        validate_report_path(options.output_file, [*paths, _STDIN_DESCRIPTOR] if reads_stdin else paths)


def _write_information(options: CliOptions) -> None:
    with _open_output(options.output_file) as stream:
        if options.version:
            stream.write(f"mllint {get_version()}\n")
        elif options.list_rules:
            rule_listing.write_rule_list(stream)
        elif selected := RuleSelection(select=options.explain).filter_rules(frozenset()):
            rule_listing.write_rule_pages([rule for rule in RULES if rule in selected], stream)
        else:
            raise UsageError("--explain needs a rule, such as ML101")


def _run_language_server(options: CliOptions) -> None:
    if find_spec("pygls") is None:
        raise UsageError('--lsp needs the `lsp` extra: in a clone of mllint, run `pip install ".[lsp]"`')
    run_server(_get_selection_options(options))


def _run_check(options: CliOptions) -> int:
    if options.statistics and options.format_name not in (None, "text", "pretty"):
        raise UsageError(f"--statistics cannot be used with --format {options.format_name}")
    if options.fix and ("-" in options.paths or options.stdin_filename):
        raise UsageError("--fix cannot write to stdin; use --diff")
    context = _lint_with_baseline(options)
    errors: list[InternalError] = []
    is_all_saved = True
    if options.fix:
        has_changes, is_all_saved = _save_fixes(context, errors)
        context = _lint_with_baseline(options) if has_changes else context
    with _open_output(options.output_file) as stream:
        format_name = options.format_name or ("pretty" if stream.isatty() else "text")
        if options.statistics:
            statistics.write(context, stream)
        else:
            output.write_output(format_name, context, stream)
    status = _resolve_exit_status(options, context, errors)
    return status if is_all_saved else EXIT_ERROR


def _resolve_exit_status(options: CliOptions, context: OutputContext, errors: list[InternalError]) -> int:
    if errors or context.result.errors:
        return _report_internal_errors([*context.result.errors, *errors])
    return EXIT_FINDINGS if context.findings and not options.exit_zero else EXIT_CLEAN


def _generate_fixes(context: OutputContext, errors: list[InternalError]) -> Iterator[tuple[str, Fix]]:
    for path, outcome in generate_fixes(context.result, context.findings, context.jobs):
        if isinstance(outcome, InternalError):
            errors.append(outcome)
        else:
            yield path, outcome


def _save_fixes(context: OutputContext, errors: list[InternalError]) -> tuple[bool, bool]:
    """Write the fixes for `context`. Return whether any was written, and whether all were."""
    saved: list[Fix] = []
    is_all_saved = True
    try:
        for path, fix in _generate_fixes(context, errors):
            try:
                with defer_signals():  # an interrupt between these two calls would omit a written file
                    save_fix(fix)
                    saved.append(fix)
            except FixNotSavedError as reason:
                is_all_saved = False
                _print_to_stderr(f"{escape_control_characters(path)} was not fixed: {reason}")
    finally:  # changed files are reported after Ctrl-C too
        if saved:
            _print_to_stderr(f"fixed {_format_fix_count(saved)}. {_RERUN_MESSAGE}")
    if context.findings and not saved and is_all_saved:
        _print_to_stderr(_NO_FIX_MESSAGE)
    return bool(saved), is_all_saved


def _show_diff(options: CliOptions) -> int:
    if options.fix or options.statistics or options.format_name:
        raise UsageError("--diff cannot be used with --fix, --format or --statistics")
    context = _lint_with_baseline(options)
    errors: list[InternalError] = []
    fixes = dict(_generate_fixes(context, errors))
    with _open_output(options.output_file) as stream:
        for path, fix in fixes.items():
            diff = fix.format_diff(escape_control_characters(path))
            if stream.isatty():  # in a pipe or file, `patch` needs the exact characters
                diff = "".join(
                    escape_control_characters(line.expandtabs()) + "\n"
                    for line in normalize_newlines(diff).split("\n")[:-1]
                )
            stream.write(diff)
    if fixes:
        fixable = _format_fix_count(fixes.values())
        _print_to_stderr(f"--fix would fix {fixable}, of {len(context.findings):,} found. {_RERUN_MESSAGE}")
    elif context.findings:
        _print_to_stderr(_NO_FIX_MESSAGE)
    return _resolve_exit_status(options, context, errors)


def _format_fix_count(fixes: Collection[Fix]) -> str:
    finding_count = sum(fix.fixed_count for fix in fixes)
    return f"{format_count(finding_count, 'finding')} in {format_count(len(fixes), 'file')}"


def _lint_with_baseline(options: CliOptions) -> OutputContext:
    if options.baseline is None:
        return OutputContext(_lint_inputs(options), jobs=options.jobs)
    accepted = baseline.Baseline(options.baseline)  # read first, so that a wrong path fails before a long run
    result = _lint_inputs(options)
    return OutputContext(result, accepted.find_accepted_findings(result), options.jobs)


def _write_baseline(options: CliOptions, path: str) -> int:
    result = _lint_inputs(options)
    if result.errors:
        return _report_internal_errors(result.errors)
    with _open_output(path) as stream:
        stream.write(baseline.render_baseline(result, path))
    _print_to_stderr(
        f"wrote {format_count(len(result.findings), 'finding')} to {escape_control_characters(path)}"
    )
    return EXIT_CLEAN


def _lint_inputs(options: CliOptions) -> Result:
    selection_options = _get_selection_options(options)
    if options.paths == ("-",) or (options.stdin_filename and not options.paths):
        path = options.stdin_filename or "stdin"
        return lint_source(
            sys.stdin.buffer.read(), path, force_exclude=options.force_exclude, **selection_options
        )
    if "-" in options.paths or options.stdin_filename:
        raise UsageError("stdin cannot be checked together with other paths")
    with display_progress() as progress:
        result = lint_paths(
            map(resolve_notebook_path, options.paths or [os.curdir]),
            cache=not options.no_cache,
            jobs=options.jobs,
            force_exclude=options.force_exclude,
            progress=progress,
            **selection_options,
        )
    if result.skipped_directories:
        _print_to_stderr(_format_skipped_directories(result.skipped_directories))
    if not result.files and not options.force_exclude:
        _print_to_stderr("found no Python files or notebooks to check")
    return result


def _format_skipped_directories(directories: Sequence[str]) -> str:
    names = ", ".join(map(escape_control_characters, directories[:_MAX_LISTED_DIRECTORIES]))
    if len(directories) > _MAX_LISTED_DIRECTORIES:
        names += f" and {len(directories) - _MAX_LISTED_DIRECTORIES:,} more"
    return (
        f"skipped tracked files in {names} as installed or generated; "
        "pass a directory to check it, or add it to `exclude` to hide this message"
    )


def _get_selection_options(options: CliOptions) -> dict[str, Any]:
    return {
        "select": options.select or None,
        "ignore": options.ignore,
        "extend_select": options.extend_select,
    }


@contextmanager
def _open_output(path: str | None) -> Iterator[TextIO]:
    """Yield stdout, or a buffer that replaces the file at `path` once it is complete."""
    try:
        if path is None or path == "-":
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(errors="backslashreplace")
            yield sys.stdout
            sys.stdout.flush()
        else:
            buffer = io.StringIO()
            yield buffer
            write_atomically(path, buffer.getvalue().encode())
    except OSError as error:
        # Python flushes stdout again at exit, which would raise the error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise UsageError(f"cannot write {path or 'the report'}: {error.strerror}") from None


def _report_internal_errors(errors: Iterable[InternalError]) -> int:
    for error in errors:
        _print_to_stderr(
            "\n    ".join(
                [format_internal_error(error), *map(escape_control_characters, error.traceback.splitlines())]
            )
        )
    _print_to_stderr(_BUG_REPORT_MESSAGE)
    return EXIT_ERROR


def _print_to_stderr(message: str) -> None:
    print(f"mllint: {message}", file=sys.stderr)
