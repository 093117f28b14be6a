"""The HTML page: self-contained, linked, escaped, and complete after an error in one file."""

import os
import sys
from pathlib import Path

import pytest

from mllint.api import lint_paths, lint_source
from mllint.output.html import file_analysis
from tests.support.commands import (
    CALLER,
    CLEAN,
    HELPER,
    LEAKY,
    LEAKY_NOTEBOOK,
    ROOT,
    SCALE,
    run_command,
    run_mllint,
    write_files,
)
from tests.support.html_report import (
    MARKUP,
    MARKUP_FILE_NAME,
    PROGRAM_WITH_MARKUP,
    Element,
    parse_html,
    render_html,
)


def render_report(directory: Path, files: dict[str, str], *arguments: str) -> Element:
    write_files(directory, files)
    done = run_mllint(directory, "--format", "html", "--exit-zero", *arguments)
    assert done.returncode == 0, done.stderr
    return parse_html(done.stdout)


def get_linked_lines(page: Element) -> list[str]:
    """Return the code lines that the diagram's steps link to."""
    by_id = {f"#{line.attributes['id']}": line.text for line in page.find(style="line")}
    links = (step.find("a")[:1] for step in page.find(style="step"))
    return [by_id[str(link.attributes["href"])] for found in links for link in found]


def test_cli_writes_self_contained_page(tmp_path: Path) -> None:
    done = run_mllint(ROOT / "fixtures" / "demo", "--format", "html", "-o", str(tmp_path / "report.html"))
    assert (done.returncode, done.stdout) == (1, "")
    text = (tmp_path / "report.html").read_text("ascii")
    page = parse_html(text)
    ids = [element.attributes["id"] for element in page.find() if "id" in element.attributes]
    assert len(ids) == len(set(ids))
    assert {link.attributes["href"] for link in page.find("a")} <= {f"#{name}" for name in ids}
    assert not any(reference in text for reference in ("<script", "<link", "src=", "@import", "://"))
    assert len(page.find(style="picture")) == 2
    assert len(page.find(style="finding")) == 3


@pytest.mark.parametrize(("name", "code"), [("train.py", LEAKY), ("train.ipynb", LEAKY_NOTEBOOK)])
def test_each_step_links_to_its_line(tmp_path: Path, name: str, code: str) -> None:
    starts = [line.partition(" ")[0] for line in get_linked_lines(render_report(tmp_path, {name: code}))]
    assert starts == ["df", "X", "X_train,", "model", "print(model.score(X_test,"]


def test_finding_shows_trace_rationale_and_fix() -> None:
    (finding,) = parse_html(render_html(lint_source(LEAKY))).find(style="finding")
    assert len(finding.find("tr")) == 4
    assert "The test set represents unseen data." in finding.text
    assert f"-{SCALE.strip()}" in [line.text for line in finding.find(style="removed")]
    assert any("transform(X_test)" in line.text for line in finding.find(style="added"))


def test_helper_finding_appears_once_in_caller_section(tmp_path: Path) -> None:
    page = render_report(tmp_path, {"prep.py": HELPER, "train.py": CALLER})
    train, prep = page.find("section")
    assert (len(train.find(style="finding")), len(prep.find(style="finding"))) == (1, 0)
    assert "return StandardScaler().fit_transform(X)" in get_linked_lines(train)
    assert "ML101" in prep.text


def test_markup_in_code_and_file_names_is_escaped(tmp_path: Path) -> None:
    page = parse_html(render_html(lint_source(PROGRAM_WITH_MARKUP, tmp_path / MARKUP_FILE_NAME)))
    assert not [element for element in page.find() if element.tag in ("script", "img", "b")]
    assert not [name for element in page.find() for name in element.attributes if name.startswith("on")]
    assert MARKUP_FILE_NAME in page.find("h2")[0].text
    for part in ("trace", "diff", "listing", "picture"):
        assert MARKUP in page.find(style=part)[0].text


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such file names")
def test_control_characters_and_undecodable_names_are_written_as_escapes(tmp_path: Path) -> None:
    code = LEAKY.replace(SCALE, f"{SCALE.rstrip()}  # \x1b[2J \u202e 温度\n")
    page = render_report(tmp_path, {os.fsdecode(b"a\n\xff.py"): code})
    assert page.find("h2")[0].text.startswith("a\\n\\udcff.py")
    assert "# \\x1b[2J \\u202e 温度" in page.find(style="listing")[0].text


def test_every_checked_file_is_listed(tmp_path: Path) -> None:
    files = {"bad.ipynb": "{", "empty.py": "", "old.py": "print 'x'\n", "train.py": CLEAN}
    bad, old, train, others = render_report(tmp_path, files).find("section")
    assert "ML001" in bad.text
    assert "Not analysed" in old.text
    assert train.find(style="picture")
    assert [item.text for item in others.find("li")] == ["empty.py"]


def test_hidden_findings_are_counted(tmp_path: Path) -> None:
    write_files(tmp_path, {"a.py": LEAKY, "b.py": LEAKY.replace(SCALE, f"{SCALE.rstrip()}  # noqa: ML101\n")})
    run_mllint(tmp_path, "--write-baseline", "known.json")
    page = render_report(tmp_path, {}, "--baseline", "known.json")
    assert (
        "No findings in 2 files; 1 suppressed by comments; 1 in the baseline" in page.find("header")[0].text
    )
    assert ["held-out rows included" in summary.text for summary in page.find(style="sheet")] == [True, True]


@pytest.mark.parametrize("part", ["build_overview", "fix_finding"])
def test_internal_error_affects_only_one_part_of_one_section(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, part: str
) -> None:
    working, calls = getattr(file_analysis, part), []

    def fail_first_call(*arguments: object) -> object:
        calls.append(arguments)
        if len(calls) == 1:
            raise KeyError("defect")
        return working(*arguments)

    monkeypatch.delenv("MLLINT_RAISE")
    monkeypatch.setattr(file_analysis, part, fail_first_call)
    write_files(tmp_path, {"a.py": LEAKY, "b.py": LEAKY})
    result = lint_paths(tmp_path)
    first, second = parse_html(render_html(result)).find("section")
    assert "internal error" in first.text
    assert first.find(style="finding")
    assert second.find(style="picture")
    assert second.find(style="diff")
    assert [error.message for error in result.errors] == ["KeyError: 'defect'"]


def test_other_formats_do_not_load_the_report(tmp_path: Path) -> None:
    write_files(tmp_path, {"train.py": LEAKY})
    imports = run_command(tmp_path, sys.executable, "-X", "importtime", "-m", "mllint", "--no-cache").stderr
    assert "mllint.analysis.driver" in imports
    assert "jinja2" not in imports
    assert "mllint.output.html" not in imports
