"""One line per finding in flake8's format, and formatting functions that other formats share."""

from typing import TextIO

from mllint.findings import Finding, Location
from mllint.output.escape import escape_control_characters
lazy from mllint.api import InternalError
lazy from mllint.output.context import OutputContext


def write(context: OutputContext, stream: TextIO) -> None:
    for finding in context.findings:
        text = escape_control_characters(format_message_with_advice(finding))
        stream.write(f"{format_location(finding.location)}: {finding.rule} {text}\n")


def format_location(location: Location) -> str:
    # A CI runner would execute a line that starts with `::` as a command.
    prefix = "./" if location.path.lstrip().startswith("::") else ""
    cell = f"cell_{location.cell}:" if location.cell else ""
    return f"{prefix}{escape_control_characters(location.path)}:{cell}{location.line}:{location.column}"


def format_message_with_advice(finding: Finding) -> str:
    """Return the message of `finding`, followed by its advice."""
    if not finding.advice:
        return finding.message
    return f"{finding.message.rstrip('.?')}. {finding.advice}"


def add_cell_prefix(location: Location, text: str) -> str:
    """Return `text` prefixed with the cell of `location`, for formats that point at a notebook's JSON."""
    return f"[cell {location.cell}, line {location.line}] {text}" if location.cell else text


def format_internal_error(error: InternalError) -> str:
    return escape_control_characters(f"internal error, so {error.path} was not checked: {error.message}")


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
