"""Pins every documented name with literal expectations. Imports nothing from mllint but its public API."""

import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

import mllint

ROOT = next(parent for parent in Path(__file__).resolve().parents if (parent / "rules").is_dir())
FIXTURES = ROOT / "fixtures"
# `baseline.json` in this project was written by mllint 0.1.0. Never regenerate it.
BASELINE_PROJECT = ROOT / "tests" / "data" / "baseline_v1"

OPTIONS = {
    *("--select", "--extend-select", "--ignore", "--format", "-o", "--output", "--fix", "--diff"),
    *("--statistics", "--exit-zero", "--baseline", "--write-baseline", "--stdin-filename"),
    *("--force-exclude", "-j", "--jobs", "--no-cache", "--explain", "--list-rules", "--lsp"),
    *("--version", "-h", "--help"),
}
FORMAT_MARKERS = {
    "text": "duplicates.py:8:5: ML102 ",
    "pretty": "X = SelectKBest(k=5).fit_transform(X, y)",
    "json": '"rule": "ML102"',
    "sarif": '"ruleId": "ML102"',
    "github": "::error file=duplicates.py,",
    "html": "</html>",
}
CONFIGURATION = {
    "select": '["ML1"]',
    "extend-select": '["ML307"]',
    "ignore": '["ML501"]',
    "exclude": '["archive/"]',
    "per-file-ignores": '{"*.ipynb" = ["ML101"]}',
    "group-columns": '["hospital"]',
    "time-columns": '["visit"]',
    "post-outcome-columns": '["discharge_code"]',
    "splitters": '["lab.split"]',
    "learning-steps": '["lab.Whitener"]',
    "resamplers": '["lab.Balancer"]',
    "stateless": '["lab.Tokenizer"]',
}
RULE_TABLE = """\
ML001 cannot-parse error
ML002 analysis-limit warning
ML003 unused-suppression opt-in
ML004 untracked-data opt-in
ML101 fit-before-split warning
ML102 labels-before-split error
ML103 oversample-before-split error
ML104 statistic-before-split warning
ML105 fit-outside-cv warning
ML106 refit-on-test error
ML107 resampled-test warning
ML108 encode-before-split opt-in
ML109 fit-before-inner-split opt-in
ML110 augmented-test warning
ML111 in-sample-target-encoding opt-in
ML201 future-feature error
ML202 shuffled-time-split error
ML203 missing-gap warning
ML301 unshuffled-sorted-folds warning
ML302 group-split-by-row warning
ML303 train-test-overlap error
ML304 scored-on-train-only warning
ML305 split-unpacked-wrong error
ML306 unstratified-split opt-in
ML307 unseeded-split opt-in
ML308 spatial-split-by-row opt-in
ML309 misaligned-scoring error
ML401 target-in-features error
ML402 target-derived-feature error
ML403 id-feature warning
ML404 feature-mismatch error
ML405 transform-mismatch error
ML501 test-set-reused warning
ML502 selected-on-test error
ML503 early-stopping-on-test error
ML504 search-score-as-result opt-in
ML505 accuracy-on-imbalanced opt-in
ML506 no-baseline opt-in
ML507 selected-on-reported-fold opt-in
"""
TRACE_KINDS = {"source", "prepare", "apply", "order", "split", "fit", "score", "select", "call"}
LOCATION_FIELDS = ("path", "cell", "line", "column", "end_line", "end_column")
SELECTION_KEYWORDS = "select=None, ignore=None, extend_select=None"
SIGNATURES = {
    "lint_paths": (
        f"(paths, *, {SELECTION_KEYWORDS}, cache=True, jobs=None, force_exclude=False, progress=None)"
    ),
    "lint_source": f"(text, path='untitled.py', *, {SELECTION_KEYWORDS}, force_exclude=False)",
    "lint_cells": f"(cell_texts, path='untitled.ipynb', *, {SELECTION_KEYWORDS}, force_exclude=False)",
}


def run_mllint(*arguments, directory=BASELINE_PROJECT):
    return subprocess.run(
        [sys.executable, "-m", "mllint", *arguments],
        cwd=directory,
        env=os.environ | {"PYTHONPATH": str(Path(mllint.__file__).parents[1]), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )


def format_signature(function):
    """Return the signature of `function` without annotations."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters]))


def test_help_lists_options_and_format_values():
    output = run_mllint("--help").stdout
    declarations = re.findall(r"^  (?:(-\w), )?(--[\w-]+)", output, re.MULTILINE)
    assert {option for pair in declarations for option in pair if option} == OPTIONS
    assert "--format [text|pretty|json|sarif|github|html]" in output


@pytest.mark.parametrize("format_name", FORMAT_MARKERS)
def test_format_value_selects_its_output(format_name):
    process = run_mllint("duplicates.py", "--format", format_name)
    assert process.returncode == 1, process.stderr
    assert FORMAT_MARKERS[format_name] in process.stdout


@pytest.mark.parametrize("key", CONFIGURATION)
def test_configuration_key_is_accepted_and_misspelling_is_rejected(key, tmp_path):
    configuration_path = tmp_path / "pyproject.toml"
    configuration_path.write_text(f"[tool.mllint]\n{key} = {CONFIGURATION[key]}\n")
    assert mllint.lint_source("", tmp_path / "empty.py").findings == ()
    configuration_path.write_text(f"[tool.mllint]\n{key}x = {CONFIGURATION[key]}\n")
    with pytest.raises(mllint.UsageError, match=f"'{key}'"):
        mllint.lint_source("", tmp_path / "empty.py")


def test_rule_list_has_ids_names_and_levels():
    rows = [line.split()[:3] for line in run_mllint("--list-rules").stdout.splitlines()]
    assert rows == [line.split() for line in RULE_TABLE.splitlines()]


def test_package_exports_documented_names():
    assert set(mllint.__all__) == {
        *("Finding", "InternalError", "Location", "Note", "Result", "UsageError"),
        *("lint_cells", "lint_paths", "lint_source", "load_ipython_extension", "unload_ipython_extension"),
    }
    for name in mllint.__all__:
        assert getattr(mllint, name).__name__ == name
    assert issubclass(mllint.UsageError, ValueError)


@pytest.mark.parametrize("name", SIGNATURES)
def test_function_has_documented_signature(name):
    assert format_signature(getattr(mllint, name)) == SIGNATURES[name]


def test_named_tuples_have_documented_fields():
    assert mllint.Finding._fields == ("location", "rule", "message", "advice", "trace")
    assert mllint.Note._fields == ("location", "kind", "label")
    assert mllint.Location._fields == LOCATION_FIELDS
    assert mllint.InternalError._fields == ("path", "message", "traceback")


def test_result_has_documented_members(monkeypatch):
    monkeypatch.chdir(BASELINE_PROJECT)
    progress_calls = []
    result = mllint.lint_paths(
        ["oversampling.ipynb"], cache=False, jobs=1, progress=lambda *counts: progress_calls.append(counts)
    )
    assert isinstance(result, mllint.Result)
    assert (result.files, result.suppressed, result.errors) == (("oversampling.ipynb",), 0, ())
    assert progress_calls[-1] == (1, 1)
    assert result.coverage._fields == ("items", "gaps")
    assert result.coverage.items[0]._fields == ("location", "kind", "gaps")
    (finding,) = result.findings
    assert (finding.rule, finding.location) == ("ML103", ("oversampling.ipynb", 2, 3, 8, 3, 48))
    source = result.source(path="oversampling.ipynb")
    expected_line = "X, y = SMOTE(random_state=0).fit_resample(X, y)"
    assert source.line(2, 3) == expected_line
    physical_lines = Path("oversampling.ipynb").read_text().splitlines()
    assert expected_line in physical_lines[source.physical_line(2, 3) - 1]


def test_traces_use_exactly_the_documented_kinds():
    result = mllint.lint_paths([FIXTURES], select=["ALL"], cache=False, jobs=1)
    assert {note.kind for finding in result.findings for note in finding.trace} == TRACE_KINDS


def test_json_has_documented_keys():
    document = json.loads(run_mllint("duplicates.py", "--format", "json").stdout)
    finding = document.pop("findings")[0]
    coverage = document.pop("coverage")
    assert set(coverage) == {"splits", "models", "evaluations", "items", "gaps"}
    assert set(coverage["splits"]) == {"followed", "not_followed"}
    assert set(coverage["items"][0]) == {"kind", "location", "gaps"}
    assert document == {"version": 1, "files": 1, "suppressed": 0, "baselined": 0, "errors": []}
    assert set(finding) == {"rule", "name", "level", "message", "advice", "location", "trace", "fingerprint"}
    assert (finding["rule"], finding["name"], finding["level"]) == ("ML102", "labels-before-split", "error")
    assert finding["location"] == dict(
        zip(LOCATION_FIELDS, ("duplicates.py", None, 8, 5, 8, 41), strict=True)
    )
    assert set(finding["trace"][0]) == {"kind", "label", "location"}
    assert tuple(finding["trace"][0]["location"]) == LOCATION_FIELDS


def test_sarif_has_documented_keys():
    document = json.loads(run_mllint("duplicates.py", "--format", "sarif").stdout)
    assert set(document) == {"$schema", "version", "runs"}
    assert document["version"] == "2.1.0"
    (run,) = document["runs"]
    assert set(run) == {"tool", "invocations", "columnKind", "results"}
    assert run["invocations"] == [{"executionSuccessful": True, "toolExecutionNotifications": []}]
    driver = run["tool"]["driver"]
    assert set(driver) == {"name", "version", "rules"}
    assert driver["name"] == "mllint"
    assert set(driver["rules"][0]) == {
        *("id", "name", "shortDescription", "fullDescription", "help", "defaultConfiguration"),
    }
    result = run["results"][0]
    assert set(result) == {
        *("ruleId", "ruleIndex", "level", "message", "locations", "partialFingerprints", "codeFlows"),
    }
    assert result["partialFingerprints"] == {"mllint/v1": "b3aa0f2f3e54cbe8"}
    region = {"startLine": 8, "startColumn": 5, "endLine": 8, "endColumn": 41}
    assert result["locations"] == [
        {"physicalLocation": {"artifactLocation": {"uri": "duplicates.py"}, "region": region}}
    ]
    step = result["codeFlows"][0]["threadFlows"][0]["locations"][0]
    assert set(step) == {"location", "kinds"}
    assert set(step["location"]) == {"physicalLocation", "message"}


@pytest.mark.parametrize(("group", "name"), [("console_scripts", "mllint"), ("flake8.extension", "ML")])
def test_entry_point_loads(group, name):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    targets = {"console_scripts": project["scripts"], **project["entry-points"]}[group]
    assert list(targets) == [name]
    assert callable(EntryPoint(name, targets[name], group).load())


def test_pre_commit_hook_has_documented_id():
    lines = (ROOT / ".pre-commit-hooks.yaml").read_text().splitlines()
    assert {"- id: mllint", "  entry: mllint --force-exclude"} <= set(lines)


def test_version_1_baseline_matches_all_findings():
    process = run_mllint("--baseline", "baseline.json", "--format", "json")
    document = json.loads(process.stdout)
    assert (process.returncode, document["findings"], document["baselined"]) == (0, [], 5)


def test_written_baseline_equals_version_1_baseline(tmp_path):
    project = shutil.copytree(BASELINE_PROJECT, tmp_path / "project")
    assert run_mllint("--write-baseline", "new.json", directory=project).returncode == 0
    assert (project / "new.json").read_text() == (project / "baseline.json").read_text()
