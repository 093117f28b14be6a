import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest
from msgspec import msgpack

import mllint
from mllint.runner import cache, runner
from mllint.sources.files import compute_digest
from tests.support.sample_projects import (
    ARTIFACT_READER,
    CLEAN,
    HELPER,
    LEAKY,
    OVERSAMPLING_WRITER,
    USES_HELPER,
    create_notebook_json,
    format_findings,
    write_files,
)

HARMLESS_HELPER = "def prepare(X):\n    return X\n"
VERSIONS = {
    "pyproject.toml": [
        "",
        '[tool.mllint]\nignore = ["ML103"]',
        '[tool.mllint]\nstateless = ["helper.prepare"]',
    ],
    "helper.py": [
        HELPER,
        HARMLESS_HELPER,
        HELPER.rstrip() + "  # noqa\n",
        "from deep.er.most import *\n",
        "(",
    ],
    "run/helper.py": [HELPER, HARMLESS_HELPER],
    "src/helper/__init__.py": ["\n" + HELPER],
    "deep/er/most.py": [HELPER],
    "run/a.py": [USES_HELPER, LEAKY, CLEAN, "import helper\n"],
    "run/n.ipynb": [create_notebook_json(USES_HELPER), create_notebook_json("%run a.py"), "{"],
    "prepare.py": [OVERSAMPLING_WRITER, OVERSAMPLING_WRITER.replace("pd.concat", "print")],
    "rival.py": [OVERSAMPLING_WRITER],
    "train.py": [ARTIFACT_READER],
}


@pytest.fixture(autouse=True)
def cache_directory(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Path:
    path = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("MLLINT_CACHE_DIR", str(path))
    return path


@pytest.fixture
def checked_names(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    names: list[str] = []
    check = runner.check_file

    def record_check(task, workspace):
        names.append(Path(task.path).name)
        return check(task, workspace)

    monkeypatch.setattr(runner, "check_file", record_check)
    return names


@pytest.mark.parametrize("seed", range(3))
def test_cached_equals_uncached_after_random_edits(tmp_path: Path, seed: int) -> None:
    generator = random.Random(seed)
    write_files(tmp_path, {name: versions[0] for name, versions in VERSIONS.items()})
    outcomes = set()
    for _ in range(50):
        name = generator.choice(list(VERSIONS))
        if content := generator.choice([*VERSIONS[name], None]):
            write_files(tmp_path, {name: content})
        else:
            (tmp_path / name).unlink(missing_ok=True)
        path = generator.choice([tmp_path, tmp_path / "run"])
        cached, uncached = (mllint.lint_paths([path], cache=cache, jobs=1) for cache in (True, False))
        assert (cached.findings, cached.suppressed) == (uncached.findings, uncached.suppressed)
        outcomes.add(uncached.findings)
    assert len(outcomes) > 5


def test_only_an_edited_file_and_its_dependents_are_checked(tmp_path: Path, checked_names: list[str]) -> None:
    def list_checked_after(edits: dict[str, str | bytes]) -> list[str]:
        checked_names.clear()
        mllint.lint_paths([write_files(tmp_path, edits)], jobs=1)
        return checked_names

    assert len(list_checked_after({"helper.py": HELPER, "a.py": USES_HELPER, "b.py": LEAKY})) == 3
    assert list_checked_after({"b.py": LEAKY}) == []
    assert list_checked_after({"helper.py": HARMLESS_HELPER}) == ["a.py", "helper.py"]
    assert list_checked_after({"new.py": CLEAN}) == ["new.py"]


def test_edit_with_same_size_and_mtime_is_a_miss(tmp_path: Path) -> None:
    path = write_files(tmp_path, {"a.py": LEAKY}) / "a.py"
    time.sleep(0.15)  # exceeds the timestamp resolution
    assert mllint.lint_paths([path]).findings
    before = path.stat()
    path.write_text(LEAKY.replace("X = Standard", "Z = Standard"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not mllint.lint_paths([path]).findings


def test_changed_code_version_is_a_miss(
    tmp_path: Path, checked_names: list[str], monkeypatch: pytest.MonkeyPatch
) -> None:
    mllint.lint_paths([write_files(tmp_path, {"a.py": LEAKY})])
    monkeypatch.setattr(cache, "_compute_code_version", lambda: "another")
    mllint.lint_paths([tmp_path])
    assert checked_names == ["a.py", "a.py"]


@pytest.mark.parametrize(
    "corrupt", [lambda _: b"", lambda b: b[:-9], lambda b: b.replace(b"ML101", b"ML102")]
)
def test_corrupt_entry_is_a_miss(tmp_path: Path, cache_directory: Path, corrupt) -> None:
    mllint.lint_paths([write_files(tmp_path, {"a.py": LEAKY})])
    [entry] = cache_directory.glob("*/*")
    entry.write_bytes(corrupt(entry.read_bytes()))
    assert format_findings(mllint.lint_paths([tmp_path])) == ["a.py:6:5 ML101"]


def test_unusable_cache_directory_is_ignored(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MLLINT_CACHE_DIR", str(write_files(tmp_path, {"a.py": LEAKY}) / "a.py"))
    assert format_findings(mllint.lint_paths([tmp_path])) == ["a.py:6:5 ML101"]


def test_size_is_bounded(tmp_path: Path, cache_directory: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(cache, "_MAX_SHARD_BYTES", 4096)
    mllint.lint_paths([write_files(tmp_path, {f"{number}.py": "" for number in range(300)})], jobs=1)
    assert {len(list(shard.iterdir())) for shard in cache_directory.iterdir()} == {1}


def test_concurrent_runs_then_one_without_heavy_imports(tmp_path: Path) -> None:
    write_files(tmp_path, {"helper.py": HELPER, "a.py": USES_HELPER})
    script = (
        "import sys, mllint; print(len(mllint.lint_paths(sys.argv[1:]).findings),"
        "*sorted({'libcst', 'astroid', 'rich'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, tmp_path]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert [run.communicate()[0][:1] for run in runs] == [b"1"] * 3
    assert subprocess.check_output(command).split() == [b"1"]


@pytest.mark.parametrize(
    ("link", "other_files"),
    [
        ("helper.py", {}),
        ("helper/__init__.py", {}),
        ("helper/__init__.py", {"helper.py": HARMLESS_HELPER}),
        ("helper.py", {"helper/notes.py": ""}),
        ("helper.py", {"src/helper.py": HARMLESS_HELPER}),
    ],
)
def test_creating_or_deleting_a_symlink_target_invalidates_the_entry(tmp_path, link, other_files):
    write_files(tmp_path, {"a.py": USES_HELPER, **other_files})
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path / "target")
    assert not mllint.lint_paths(tmp_path / "a.py").findings
    write_files(tmp_path, {"target": HELPER})
    assert [finding.rule for finding in mllint.lint_paths(tmp_path / "a.py").findings] == ["ML101"]
    (tmp_path / "target").unlink()
    assert not mllint.lint_paths(tmp_path / "a.py").findings


def test_new_package_shadows_a_module(tmp_path):
    write_files(tmp_path, {"a.py": USES_HELPER, "helper.py": HARMLESS_HELPER, "helper/notes.txt": ""})
    assert not mllint.lint_paths(tmp_path / "a.py").findings
    write_files(tmp_path, {"helper/__init__.py": HELPER})
    assert format_findings(mllint.lint_paths(tmp_path / "a.py")) == ["__init__.py:3:12 ML101"]


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\xc1",
        msgpack.encode(None),
        msgpack.encode([{}, [[["not a finding"]]]]),
        msgpack.encode([{}, [[], [], [1], [], [], [], [{}, [], {}, {}]]]),
        msgpack.encode([{}, [[], [], [], [], [], [], [{}, [], [], {}]]]),
    ],
)
def test_invalid_payload_with_valid_checksum_is_a_miss(tmp_path, cache_directory, checked_names, payload):
    mllint.lint_paths([write_files(tmp_path, {"a.py": LEAKY})])
    [entry] = cache_directory.glob("*/*")
    entry.write_bytes(compute_digest(payload).encode() + b"\n" + payload)
    assert [finding.rule for finding in mllint.lint_paths([tmp_path]).findings] == ["ML101"]
    assert checked_names == ["a.py", "a.py"]


@pytest.mark.skipif(sys.platform != "linux", reason="requires a file name that is not UTF-8")
def test_path_with_lone_surrogate_is_analysed(tmp_path):
    write_files(tmp_path, {os.fsdecode(b"\xff.py"): LEAKY})
    for _ in range(2):
        assert [finding.rule for finding in mllint.lint_paths([tmp_path]).findings] == ["ML101"]
