"""Identifies a finding across edits: by its file, rule and code, never its line, cell or message."""

import hashlib
import os
from collections import Counter
from typing import NamedTuple

from mllint.findings import Finding, Location
lazy from mllint.api import Result


class Fingerprint(NamedTuple):
    path: str
    rule: str
    code: str
    digest: str


def compute_fingerprints(result: Result, root: str = os.curdir) -> dict[Finding, Fingerprint]:
    """Fingerprint each finding, with paths relative to `root`. Duplicates in a file are numbered."""
    occurrences: Counter[tuple[str, str, str]] = Counter()
    fingerprints = {}
    for finding in result.findings:
        path = os.path.relpath(finding.location.path, root).replace(os.sep, "/")
        code = _extract_normalized_code(result, finding.location)
        key = (path, finding.rule, code.replace(" ", ""))
        occurrences[key] += 1
        identity = "\0".join([*key, str(occurrences[key])]).encode(errors="backslashreplace")
        fingerprints[finding] = Fingerprint(
            path, finding.rule, code, hashlib.sha256(identity).hexdigest()[:16]
        )
    return fingerprints


def _extract_normalized_code(result: Result, location: Location) -> str:
    """Return the lines of `location` joined into one, without a trailing comment."""
    source = result.source(location.path)
    lines = [source.line(location.cell, number) for number in range(location.line, location.end_line)]
    last, end = source.line(location.cell, location.end_line), location.end_column - 1
    return " ".join(" ".join([*lines, last[:end] + last[end:].partition("#")[0]]).split())
