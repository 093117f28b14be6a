from pathlib import Path

import pytest

import mllint
from tests.support.sample_projects import (
    CLEAN,
    HELPER,
    LEAKY,
    PROGRAM_FOOTER,
    PROGRAM_HEADER,
    SCALE,
    USES_HELPER,
    format_findings,
    write_files,
)

FIT = SCALE.rstrip()


@pytest.mark.parametrize(
    ("code", "is_suppressed"),
    [
        (f"{FIT}  # noqa", True),
        (f"{FIT}  # NOQA:ML101", True),
        (f"{FIT}  # noqa: E501,ML101 on purpose", True),
        (f"{FIT}  # noqa: E501 ML1", True),
        (f"{FIT}  # noqa: fit-before-split", True),
        (f"{FIT}  # noqa: test-set-reused", False),
        (f"{FIT}  # noqa :  test-set-reused", False),
        (f"{FIT}  # noqa: test-set-reused, ML101", True),
        (f"{FIT}  # noqa: E501 fit-before-split on purpose", True),
        (f"{FIT}  # noqa: line-too-long,fit-before-split", True),
        (f"{FIT}  # noqa: fit-before-splitt", False),
        (f"{FIT}  # noqa: fit_before_split", False),
        (f"{FIT}  # noqa: ML101-intended", True),
        (f"{FIT}  # noqa: on purpose", True),
        (f"{FIT}  # noqa: ML102", False),
        (f"{FIT}  # noqa: ml101", False),
        (f"{FIT}  #noqa", False),
        (f"{FIT[:-2]}\n    X)  # noqa", False),
        (f"{FIT[:-2]}\\\n    X)  # noqa", True),
        (f'{FIT}; """\n"""  # noqa: ML101', True),
        (f"{FIT}\n# mllint: noqa", True),
        (f"{FIT}\n# mllint: noqa: ML201, ML101", True),
        (f"{FIT}\n# mllint: noqa: fit-before-split", True),
        (f"{FIT}\n# mllint: noqa: ML201", False),
        (f"{FIT}\n# mllint: noqa: typo", False),
        (f'{FIT}\n"""\n# mllint: noqa\n"""', False),
    ],
)
def test_comments(code: str, is_suppressed: bool) -> None:
    result = mllint.lint_source(f"{PROGRAM_HEADER}{code}\n{PROGRAM_FOOTER}")
    assert (len(result.findings), result.suppressed) == ((0, 1) if is_suppressed else (1, 0))


def test_line_suppression_applies_only_to_its_cell() -> None:
    assert len(mllint.lint_cells(["z = 1  # noqa", PROGRAM_HEADER, SCALE, PROGRAM_FOOTER]).findings) == 1
    assert not mllint.lint_cells(["# mllint: noqa", PROGRAM_HEADER, SCALE, PROGRAM_FOOTER]).findings


def test_comment_in_an_imported_module(tmp_path: Path) -> None:
    write_files(tmp_path, {"helper.py": HELPER.rstrip() + "  # noqa: ML101\n", "train.py": USES_HELPER})
    for path in (tmp_path, tmp_path / "train.py"):
        result = mllint.lint_paths([path], extend_select=["ML003"])
        assert (result.findings, result.suppressed) == ((), 1)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (CLEAN + "z = 1  # noqa: ML101", ["a.py:8:8 ML003"]),
        (CLEAN + "z = 1  # noqa: ML999", ["a.py:8:8 ML003"]),
        (CLEAN + "# mllint: noqa", ["a.py:8:1 ML003"]),
        (LEAKY.replace(FIT, f"{FIT}  # noqa: ML101, ML201"), ["a.py:6:40 ML003"]),
        (LEAKY.replace(FIT, f"{FIT}  # noqa: ML101, E501"), []),
        (CLEAN + "z = 1  # noqa: test-set-reused", ["a.py:8:8 ML003"]),
        (CLEAN + "z = 1  # noqa: test-set-resued", ["a.py:8:8 ML003"]),
        (CLEAN + "z = 1  # noqa: unused-import", []),
        (CLEAN + "z = 1  # noqa: test-set-reused, unused-suppression", []),
        (LEAKY.replace(FIT, f"{FIT}  # noqa: fit-before-split"), []),
        (CLEAN + "z = 1  # noqa", []),
        (CLEAN + "z = 1  # noqa: ML108", []),
        (CLEAN + "z = 1  # noqa: ML101, ML003", []),
        (CLEAN + "z = (  # noqa: ML101", ["a.py:8:5 ML001"]),
    ],
)
def test_unused(code: str, expected: list[str]) -> None:
    assert format_findings(mllint.lint_source(code, "a.py", extend_select=["ML003"])) == expected
