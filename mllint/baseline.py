"""A file of accepted findings, so that only new ones fail."""

import json
import os

from mllint.config import UsageError
from mllint.findings import Finding
from mllint.fingerprints import Fingerprint, compute_fingerprints
lazy from mllint.api import Result

BASELINE_VERSION = 1
_MAX_CODE_LENGTH = 160  # `code` is informational; only the fingerprint is compared


class Baseline:
    def __init__(self, path: str) -> None:
        self._path = path
        self._digests = _read_digests(path)

    def find_accepted_findings(self, result: Result) -> frozenset[Finding]:
        fingerprints = _compute_baseline_fingerprints(result, self._path).items()
        return frozenset(
            finding for finding, fingerprint in fingerprints if fingerprint.digest in self._digests
        )


def render_baseline(result: Result, path: str) -> str:
    """Return the text of a baseline for `result`, to be saved at `path`: one sorted line per finding."""
    entries = [
        json.dumps({"path": file, "rule": rule, "code": code[:_MAX_CODE_LENGTH], "fingerprint": digest})
        for file, rule, code, digest in sorted(_compute_baseline_fingerprints(result, path).values())
    ]
    lines = ",".join(f"\n    {entry}" for entry in entries)
    return f'{{\n  "version": {BASELINE_VERSION},\n  "findings": [{lines}\n  ]\n}}\n'


def is_baseline(content: bytes) -> bool:
    """Return whether `content` is a baseline of any version. A JSON report has further keys."""
    try:
        document = json.loads(content)
        return document.keys() == {"version", "findings"} and all(
            "fingerprint" in entry for entry in document["findings"]
        )
    except ValueError, AttributeError, TypeError, RecursionError:
        return False


def _compute_baseline_fingerprints(result: Result, baseline_path: str) -> dict[Finding, Fingerprint]:
    # Paths are relative to the baseline's directory, so that it matches from any working directory.
    return compute_fingerprints(result, os.path.dirname(os.path.abspath(baseline_path)))


def _read_digests(path: str) -> frozenset[str]:
    try:
        with open(path, "rb") as file:
            document = json.load(file)
        version = document["version"]
        if version == BASELINE_VERSION:
            return frozenset(entry["fingerprint"] for entry in document["findings"])
        cause = f"its version is {version!r} and this mllint reads version {BASELINE_VERSION}"
    except OSError as error:
        cause = error.strerror or str(error)
    except ValueError, KeyError, TypeError, RecursionError:
        cause = "it is not a baseline file"
    raise UsageError(f"cannot read the baseline {path}: {cause}; make one with --write-baseline")
