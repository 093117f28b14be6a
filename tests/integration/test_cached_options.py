"""Results that contain a path or a column from an option are cached."""

import mllint
from tests.support.commands import ROOT


def test_cached_run_of_configured_stages_has_same_findings(tmp_path, monkeypatch):
    monkeypatch.setenv("MLLINT_CACHE_DIR", str(tmp_path))
    project = ROOT / "fixtures" / "ML104" / "stage_paths_from_params_yaml"
    first, second = (mllint.lint_paths(project, jobs=1) for _ in range(2))
    assert [finding.rule for finding in first.findings] == ["ML104"]
    assert (second.findings, second.errors) == (first.findings, ())
