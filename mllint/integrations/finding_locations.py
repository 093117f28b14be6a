"""Locates a finding in the one file that an editor or flake8 is checking."""

from mllint.findings import Finding, Location
from mllint.output.escape import escape_control_characters
from mllint.output.text import format_location, format_message_with_advice


def anchor_finding(finding: Finding, path: str) -> tuple[Location, str]:
    """Return the location in `path` at which to show `finding`, and its text.

    A finding in an imported module is shown at the call that leads to it.
    """
    text = escape_control_characters(format_message_with_advice(finding))
    if finding.location.path == path:
        return finding.location, text
    notes = [note for note in finding.trace if note.location.path == path]
    calls = [note for note in notes if note.kind == "call"]
    location = (calls or notes)[0].location if notes else Location(path, 0, 1, 1, 1, 1)
    return location, f"In {format_location(finding.location)}: {text}"
