"""`--fix` and `--diff` on real files: unedited bytes are preserved, and writes are atomic."""

import json
import os
import shutil
import signal
from pathlib import Path
from unittest.mock import Mock

import pytest

from mllint import atomic, cli
from mllint.fixes import Fix, FixNotSavedError, encode_fixed_file, fix_source, save_fix, verification
from mllint.sources.source import create_source_from_bytes, read_source
from tests.support.commands import (
    CALLER,
    CLEAN,
    HELPER,
    IMPORTS,
    LEAKY,
    LEAKY_NOTEBOOK,
    LOAD,
    SCALE,
    SCORE,
    SPLIT,
    create_notebook_json,
    parse_findings,
    run_command,
    run_mllint,
    write_files,
)

APPLY = (
    "scaler = StandardScaler()\nX_train = scaler.fit_transform(X_train)\nX_test = scaler.transform(X_test)\n"
)
FIXED = IMPORTS + LOAD + SPLIT + APPLY + SCORE


def compute_fix(path: Path) -> Fix:
    fix = fix_source(read_source(str(path)), {"ML101"})
    assert fix
    return fix


def apply_fix_to_bytes(content: bytes, name: str) -> bytes:
    fix = fix_source(create_source_from_bytes(content, f"/nowhere/{name}"), {"ML101"})
    assert fix
    return encode_fixed_file(fix)


def test_fix_rewrites_files_advises_rerun_and_is_idempotent(tmp_path: Path) -> None:
    write_files(tmp_path, {"a.py": LEAKY, "b.ipynb": LEAKY_NOTEBOOK, "c.py": CLEAN})
    first = run_mllint(tmp_path, "--fix")
    assert (first.returncode, first.stdout) == (0, "")
    assert "fixed 2 findings in 2 files" in first.stderr and "rerun" in first.stderr
    assert (tmp_path / "a.py").read_text() == FIXED
    assert (tmp_path / "b.ipynb").read_text() == create_notebook_json(IMPORTS, LOAD, SPLIT + APPLY + SCORE)
    modification_times = {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}
    second = run_mllint(tmp_path, "--fix")
    assert (second.returncode, second.stderr) == (0, "")
    assert {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()} == modification_times


def test_unfixable_finding_is_still_reported(tmp_path: Path) -> None:
    write_files(tmp_path, {"a.py": LEAKY, "main.py": CALLER, "prep.py": HELPER})
    result = run_mllint(tmp_path, "--fix")
    assert (result.returncode, parse_findings(result.stdout)) == (1, ["prep.py:5 ML101"])
    assert (tmp_path / "prep.py").read_text() == HELPER
    assert "safe automatic fix" in run_mllint(tmp_path, "--fix").stderr


def test_only_reported_findings_are_fixed(tmp_path: Path) -> None:
    files = {"silenced.py": LEAKY.replace(SCALE, SCALE[:-1] + "  # noqa: ML101\n"), "known.py": LEAKY}
    write_files(tmp_path, files)
    run_mllint(tmp_path, "--write-baseline", "known.json")
    write_files(tmp_path, {"new.py": LEAKY})
    run_mllint(tmp_path, "--fix", "--ignore", "ML101")
    assert (tmp_path / "new.py").read_text() == LEAKY
    assert run_mllint(tmp_path, "--fix", "--baseline", "known.json").returncode == 0
    assert {file.name: file.read_text() for file in tmp_path.glob("*.py")} == files | {"new.py": FIXED}


def test_diff_names_cells_and_does_not_write(tmp_path: Path) -> None:
    write_files(tmp_path, {"b.ipynb": LEAKY_NOTEBOOK})
    result = run_mllint(tmp_path, "--diff")
    assert result.returncode == 1 and "would fix 1 finding" in result.stderr and "rerun" in result.stderr
    assert "--- b.ipynb:cell_2\n" in result.stdout and f"-{SCALE}" in result.stdout
    assert (tmp_path / "b.ipynb").read_text() == LEAKY_NOTEBOOK
    assert f"-{SCALE}" in run_mllint(tmp_path, "--diff", "-", stdin=LEAKY).stdout


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("ending", ["\n", ""])
def test_script_diff_applies_as_patch(tmp_path: Path, ending: str) -> None:
    write_files(tmp_path, {"a.py": LEAKY[:-1] + ending})
    run_mllint(tmp_path, "--diff", "-o", "fix.patch")
    assert run_command(tmp_path, "git", "apply", "-p0", "fix.patch").returncode == 0
    assert (tmp_path / "a.py").read_text() == FIXED[:-1] + ending


@pytest.mark.parametrize(
    "arguments",
    [("--fix", "-"), ("--fix", "--diff"), ("--diff", "--format", "json"), ("--fix", "--write-baseline", "b")],
)
def test_conflicting_options_are_rejected(tmp_path: Path, arguments: tuple[str, ...]) -> None:
    write_files(tmp_path, {"a.py": LEAKY})
    result = run_mllint(tmp_path, *arguments)
    assert result.returncode == 2 and "cannot" in result.stderr
    assert (tmp_path / "a.py").read_text() == LEAKY


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("head", "encoding"),
    [("# é \f \u2028\n", "utf-8"), ("", "utf-8-sig"), ("# coding: latin-1\n# é\n", "latin-1")],
)
def test_fix_preserves_line_endings_and_encoding(newline: str, head: str, encoding: str) -> None:
    def encode_script(text: str) -> bytes:
        return (head + text.replace("X_test", "X_tést") + "%ls  ").replace("\n", newline).encode(encoding)

    assert apply_fix_to_bytes(encode_script(LEAKY), "a.py") == encode_script(FIXED)


def test_fix_preserves_tab_indentation() -> None:
    def wrap_in_function(text: str) -> bytes:
        return b"def main():\n" + "".join(f"\t{line}\n" for line in text.splitlines()).encode()

    assert apply_fix_to_bytes(wrap_in_function(LEAKY), "a.py") == wrap_in_function(FIXED)


@pytest.mark.parametrize("as_list", [True, False])
@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize(
    "style", [{"indent": 1, "ensure_ascii": False}, {"separators": (",", ":")}, {"indent": "\t"}], ids=str
)
def test_fix_preserves_notebook_layout_outputs_and_magics(as_list: bool, version: int, style: dict) -> None:
    def encode_notebook(*texts: str) -> bytes:
        cells = [
            {
                "cell_type": "code",
                "input" if version == 3 else "source": text.splitlines(keepends=True) if as_list else text,
                "outputs": [{"text": [SCALE, "é"], "number": 1.0}],
            }
            for text in texts
        ]
        content = {"worksheets": [{"cells": cells}]} if version == 3 else {"cells": cells}
        # Some editors escape characters that JSON does not require them to.
        return json.dumps(content, **style).replace("<", "\\u003c").replace("\n", "\r\n").encode()

    load = f"%%time\n!echo é\n{LOAD}n = 1 < 2"
    leaky = encode_notebook("%%bash\nls", IMPORTS, load, SCALE[:-1], f"# é <\n{SPLIT[:-1]}", SCORE)
    expected = encode_notebook("%%bash\nls", IMPORTS, load, "", f"# é <\n{SPLIT}{APPLY[:-1]}", SCORE)
    assert apply_fix_to_bytes(leaky, "a.ipynb") == expected


def test_fix_preserves_mode_and_follows_symlink(tmp_path: Path) -> None:
    write_files(tmp_path, {"real/a.py": LEAKY})
    real, link = tmp_path / "real/a.py", tmp_path / "link.py"
    real.chmod(0o750)
    link.symlink_to(real)
    assert run_mllint(tmp_path, "--fix").returncode == 0
    assert link.is_symlink() and real.read_text() == FIXED and real.stat().st_mode & 0o777 == 0o750


def test_concurrently_modified_file_is_not_overwritten(tmp_path: Path) -> None:
    write_files(tmp_path, {"a.py": LEAKY})
    fix = compute_fix(tmp_path / "a.py")
    write_files(tmp_path, {"a.py": LEAKY + "# saved meanwhile\n"})
    with pytest.raises(FixNotSavedError, match="changed since"):
        save_fix(fix)
    assert (tmp_path / "a.py").read_text() == LEAKY + "# saved meanwhile\n"
    (tmp_path / "a.py").unlink()
    with pytest.raises(FixNotSavedError):
        save_fix(fix)
    assert not list(tmp_path.iterdir())


def run_fix_in_process(directory: Path, monkeypatch: pytest.MonkeyPatch) -> object:
    write_files(directory, {"a.py": LEAKY, "b.py": LEAKY})
    monkeypatch.setenv("PYTHONSAFEPATH", "1")  # `cli.main` sets it; restore it afterwards
    with pytest.raises(SystemExit) as exit_info:
        cli.main([str(directory), "--fix", "--jobs", "1"])
    return exit_info.value.code


@pytest.mark.parametrize(
    ("failure", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left on device"), 2)]
)
def test_interrupted_write_is_atomic_per_file(
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
    capsys: pytest.CaptureFixture[str],
    failure: BaseException,
    status: int,
) -> None:
    replace = os.replace

    def fail_on_second_file(temporary: str, target: str) -> None:
        if str(target).endswith("b.py"):
            raise failure
        replace(temporary, target)

    monkeypatch.setattr(os, "replace", fail_on_second_file)
    assert run_fix_in_process(tmp_path, monkeypatch) == status
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.py": FIXED, "b.py": LEAKY}
    assert "fixed 1 finding in 1 file" in capsys.readouterr().err


def test_internal_error_during_fix_skips_only_that_file(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    create_initial_version = verification._create_initial_version
    monkeypatch.setattr(
        verification,
        "_create_initial_version",
        lambda s: 1 / 0 if s.path.endswith("a.py") else create_initial_version(s),
    )
    monkeypatch.delenv("MLLINT_RAISE")
    assert run_fix_in_process(tmp_path, monkeypatch) == 2
    assert [(tmp_path / name).read_text() for name in ("a.py", "b.py")] == [LEAKY, FIXED]
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_fixes_package_is_imported_lazily(tmp_path: Path) -> None:
    write_files(tmp_path, {"a.py": LEAKY})
    assert "mllint.fixes" not in run_mllint(tmp_path, PYTHONPROFILEIMPORTTIME="1").stderr
    assert "mllint.fixes" in run_mllint(tmp_path, "--diff", PYTHONPROFILEIMPORTTIME="1").stderr


def test_read_only_file_is_not_replaced(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    write_files(tmp_path, {"a.py": LEAKY})
    fix = compute_fix(tmp_path / "a.py")
    monkeypatch.setattr(os, "access", lambda *_: False)  # root ignores the file mode
    with pytest.raises(FixNotSavedError, match="denied"):
        save_fix(fix)
    assert (tmp_path / "a.py").read_text() == LEAKY


def test_fix_preserves_hard_links(tmp_path: Path) -> None:
    write_files(tmp_path, {"a.py": LEAKY})
    os.link(tmp_path / "a.py", tmp_path / "b.py")
    result = run_mllint(tmp_path, "--fix")
    assert result.returncode == 0 and "in 1 file" in result.stderr
    assert (tmp_path / "a.py").samefile(tmp_path / "b.py")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.py": FIXED, "b.py": FIXED}


@pytest.mark.skipif(os.geteuid() != 0, reason="`chown` requires root")
@pytest.mark.parametrize("can_chown", [True, False])
def test_fix_preserves_owner(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, can_chown: bool) -> None:
    write_files(tmp_path, {"a.py": LEAKY})
    path = tmp_path / "a.py"
    os.chown(path, 1234, 4321)
    if not can_chown:
        monkeypatch.setattr(os, "chown", Mock(side_effect=PermissionError))
    save_fix(compute_fix(path))
    assert (path.stat().st_uid, path.stat().st_gid, path.read_text()) == (1234, 4321, FIXED)


def test_failed_write_to_hard_link_is_rolled_back(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    write_files(tmp_path, {"a.py": LEAKY})
    os.link(tmp_path / "a.py", tmp_path / "b.py")
    write_inode = atomic._write_inode

    def fail_after_partial_write(path: str, content: bytes) -> None:
        monkeypatch.setattr(atomic, "_write_inode", write_inode)
        write_inode(path, content[:10])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(atomic, "_write_inode", fail_after_partial_write)
    with pytest.raises(FixNotSavedError, match="No space"):
        save_fix(compute_fix(tmp_path / "a.py"))
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.py": LEAKY, "b.py": LEAKY}


def test_interrupt_after_rename_counts_written_file(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    replace = os.replace

    def interrupt_after_rename(temporary: str, target: str) -> None:
        replace(temporary, target)
        if str(target).endswith("a.py"):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(os, "replace", interrupt_after_rename)
    assert run_fix_in_process(tmp_path, monkeypatch) == 130
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.py": FIXED, "b.py": LEAKY}
    assert "fixed 1 finding in 1 file" in capsys.readouterr().err
