"""The page's content: a section for each file, with its overview, its findings and its code."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from mllint.findings import Finding, Location
from mllint.fixes.rewrites.registry import REWRITES
from mllint.output.html.code_listing import CodeListing
from mllint.output.html.diagram_layout import Diagram
from mllint.output.html.file_analysis import FixPreview, SectionAnalysis, SectionAnalyzer, SectionTask
from mllint.output.html.view_model import FileOverview, LocatedText
from mllint.output.text import format_message_with_advice
from mllint.rule_registry import read_rule_page
from mllint.runner.pool import execute_tasks
from mllint.runner.tasks import InternalError
lazy from mllint.api import Result

MAX_FIXES_PER_FILE = 20  # verifying each fix lints the file again


class FindingDetails(NamedTuple):
    finding: Finding
    rationale: tuple[str, ...]  # paragraphs of the rule's page
    fix: FixPreview | None


class FileSection(NamedTuple):
    anchor: str
    path: str
    overview: FileOverview
    diagram: Diagram
    details: tuple[FindingDetails, ...]
    cross_references: tuple[Finding, ...]  # located in this file, and described in a caller's section
    listing: CodeListing
    errors: tuple[InternalError, ...]

    @property
    def findings(self) -> list[Finding]:
        return [*(detail.finding for detail in self.details), *self.cross_references]

    @property
    def has_own_content(self) -> bool:
        return bool(self.overview.trees or self.overview.gaps or self.details or self.errors)

    @property
    def is_empty(self) -> bool:
        return not (self.has_own_content or self.cross_references)


def build_sections(result: Result, findings: Sequence[Finding], jobs: int | None = None) -> list[FileSection]:
    """Return the sections sorted by path, with the files that have no content of their own last."""
    builder = _SectionBuilder(result, findings)
    tasks = [builder.create_task(path) for path in builder.paths]
    analyses = execute_tasks(SectionAnalyzer(findings), tasks, jobs, lambda task: len(task.fixable_findings))
    sections = [
        builder.build_section(path, f"file-{number}", analysis)
        for number, (path, analysis) in enumerate(analyses.items(), 1)
    ]
    return sorted(sections, key=lambda section: not section.has_own_content)


class _SectionBuilder:
    def __init__(self, result: Result, findings: Sequence[Finding]) -> None:
        self._result = result
        self._files = set(result.files)
        self._error_by_path = {error.path: error for error in result.errors}
        self._findings_by_section: dict[str, list[Finding]] = defaultdict(list)
        self._cross_referenced_findings: dict[str, list[Finding]] = defaultdict(list)
        for finding in findings:
            # A finding in a helper is described in its caller's section, whose diagram shows it.
            callers = (location.path for location in result.get_evidence(finding).call_chain)
            section_path = next((path for path in callers if path in self._files), finding.location.path)
            self._findings_by_section[section_path].append(finding)
            if section_path != finding.location.path:
                self._cross_referenced_findings[finding.location.path].append(finding)
        self._gap_locations: dict[str, dict[str, list[Location]]] = defaultdict(dict)  # by path and text
        for gap in result.coverage.gaps:
            locations_by_text = self._gap_locations[gap.location.path]
            locations_by_text.setdefault(format_message_with_advice(gap), []).append(gap.location)
        self.paths = sorted(self._files | self._findings_by_section.keys() | self._gap_locations.keys())

    def create_task(self, path: str) -> SectionTask:
        # A file that crashed its worker would crash this process too, if it runs without workers.
        task = (
            self._result.get_task(path) if path in self._files and path not in self._error_by_path else None
        )
        findings = self._findings_by_section[path]
        fixable = [
            (finding, self._result.source(finding.location.path))
            for finding in findings[:MAX_FIXES_PER_FILE]
            if finding.rule in REWRITES and finding.location.path not in self._error_by_path
        ]
        return SectionTask(path, task, bool(findings), fixable)

    def build_section(self, path: str, anchor: str, analysis: SectionAnalysis | InternalError) -> FileSection:
        overview, fixes, errors = (
            SectionAnalysis(FileOverview(), {}, [analysis])
            if isinstance(analysis, InternalError)
            else analysis
        )
        gaps = (LocatedText(text, tuple(locations)) for text, locations in self._gap_locations[path].items())
        overview = overview._replace(gaps=(*overview.gaps, *gaps))
        errors = [self._error_by_path[path], *errors] if path in self._error_by_path else errors
        details = tuple(
            FindingDetails(finding, _read_rule_rationale(finding.rule), fixes.get(finding))
            for finding in self._findings_by_section[path]
        )
        return FileSection(
            anchor,
            path,
            overview,
            Diagram(overview.trees),
            details,
            tuple(self._cross_referenced_findings[path]),
            CodeListing(path, anchor, self._result.source),
            tuple(dict.fromkeys(errors)),
        )


@cache
def _read_rule_rationale(rule: str) -> tuple[str, ...]:
    section = re.search(r"^## Why .*?\n(.*?)(?=^## |\Z)", read_rule_page(rule), re.MULTILINE | re.DOTALL)
    paragraphs = section[1].strip().split("\n\n") if section else []
    return tuple(" ".join(paragraph.split()) for paragraph in paragraphs)
