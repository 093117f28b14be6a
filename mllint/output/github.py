"""Workflow commands, which GitHub Actions shows as annotations on a pull request."""

from pathlib import PurePath
from typing import TextIO

from mllint.findings import Finding
from mllint.output.escape import escape_control_characters
from mllint.output.text import add_cell_prefix, format_location, format_message_with_advice
from mllint.rule_registry import RULES
lazy from mllint.output.context import OutputContext


def write(context: OutputContext, stream: TextIO) -> None:
    for finding in context.findings:
        stream.write(_format_annotation(context, finding) + "\n")


def _format_annotation(context: OutputContext, finding: Finding) -> str:
    location, rule = finding.location, RULES[finding.rule]
    properties = {
        "file": PurePath(location.path).as_posix(),
        "line": str(context.get_physical_line(location)),
    }
    if not location.cell:
        properties["endLine"] = str(location.end_line)
        if location.end_line == location.line:  # GitHub rejects columns on a span of several lines
            properties |= {"col": str(location.column), "endColumn": str(location.end_column)}
    properties["title"] = f"{rule.id} {rule.name}"
    lines = [add_cell_prefix(location, format_message_with_advice(finding))]
    lines += [f"{format_location(note.location)}: {note.label}" for note in finding.trace]
    header = ",".join(f"{key}={_escape_property(value)}" for key, value in properties.items())
    return f"::{rule.level} {header}::{'%0A'.join(map(_escape_data, lines))}"


def _escape_data(text: str) -> str:
    return escape_control_characters(text).replace("%", "%25")


def _escape_property(text: str) -> str:
    return _escape_data(text).replace(":", "%3A").replace(",", "%2C")
