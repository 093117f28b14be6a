"""The input of the output formats: a run's result without the findings that a baseline accepts."""

from collections.abc import Set

from mllint.findings import Finding, Location
lazy from mllint.api import Result


class OutputContext:
    def __init__(self, result: Result, accepted: Set[Finding] = frozenset(), jobs: int | None = None) -> None:
        self.jobs = jobs  # for the work that follows the run: fixes, and the HTML report's sections
        self.result = result
        self.findings = [finding for finding in result.findings if finding not in accepted]
        self.baselined = len(result.findings) - len(self.findings)

    def get_line_text(self, location: Location) -> str:
        """Return the text of the line on which `location` starts."""
        return self.result.source(location.path).line(location.cell, location.line)

    def get_physical_line(self, location: Location) -> int:
        """Return the line number of `location` in the file, which for a notebook is a line of its JSON."""
        if not location.cell:
            return location.line
        return self.result.source(location.path).physical_line(location.cell, location.line)
