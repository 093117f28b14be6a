"""The whole result as one JSON document, described in docs/usage.md."""

import json
from typing import TextIO

from mllint.analysis.coverage_types import COVERAGE_KINDS, Coverage
from mllint.findings import Finding, Location
from mllint.fingerprints import compute_fingerprints
from mllint.rule_registry import RULES
lazy from mllint.output.context import OutputContext

SCHEMA_VERSION = 1


def write(context: OutputContext, stream: TextIO) -> None:
    fingerprints = compute_fingerprints(context.result)
    document = {
        "version": SCHEMA_VERSION,
        "findings": [
            _serialize_finding(finding, fingerprints[finding].digest) for finding in context.findings
        ],
        "files": len(context.result.files),
        "suppressed": context.result.suppressed,
        "baselined": context.baselined,
        "errors": [{"path": error.path, "message": error.message} for error in context.result.errors],
        "coverage": _serialize_coverage(context.result.coverage),
    }
    stream.write(json.dumps(document, indent=2) + "\n")


def _serialize_coverage(coverage: Coverage) -> dict[str, object]:
    gap_indices = {gap: index for index, gap in enumerate(coverage.gaps)}
    return {
        **{
            f"{kind}s": dict(zip(("followed", "not_followed"), coverage.count_items(kind), strict=True))
            for kind in COVERAGE_KINDS
        },
        "items": [
            {
                "kind": item.kind,
                "location": _serialize_location(item.location),
                "gaps": [gap_indices[gap] for gap in item.gaps],
            }
            for item in coverage.items
        ],
        "gaps": [
            {"message": gap.message, "advice": gap.advice, "location": _serialize_location(gap.location)}
            for gap in coverage.gaps
        ],
    }


def _serialize_finding(finding: Finding, fingerprint: str) -> dict[str, object]:
    rule = RULES[finding.rule]
    return {
        "rule": rule.id,
        "name": rule.name,
        "level": rule.level,
        "message": finding.message,
        "advice": finding.advice,
        "location": _serialize_location(finding.location),
        "trace": [
            {"kind": note.kind, "label": note.label, "location": _serialize_location(note.location)}
            for note in finding.trace
        ],
        "fingerprint": fingerprint,
    }


def _serialize_location(location: Location) -> dict[str, object]:
    return {
        "path": location.path,
        "cell": location.cell or None,
        "line": location.line,
        "column": location.column,
        "end_line": location.end_line,
        "end_column": location.end_column,
    }
