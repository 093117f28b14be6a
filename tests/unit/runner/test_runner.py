"""Artifact linking, result merging, the worker pool and failure isolation."""

import os
import signal
import subprocess
import sys
import time
from itertools import permutations
from pathlib import Path

import pytest

import mllint
import mllint.analysis.driver
from mllint.config import ConfigResolver
from mllint.findings import Diagnosis, Finding, Location
from mllint.runner.artifact_links import ArtifactGraph
from mllint.runner.merging import merge_results
from mllint.runner.tasks import FileResult
from tests.support.sample_projects import (
    ARTIFACT_READER,
    CLEAN,
    HELPER,
    LEAKY,
    OVERSAMPLING_WRITER,
    USES_HELPER,
    format_findings,
    write_files,
)

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="workers must inherit a patched engine")


def create_save_result(*paths: str) -> FileResult:
    return FileResult(saved_paths=frozenset(paths))


@pytest.mark.parametrize(
    ("loaded", "others", "writer"),
    [
        ("x.csv", {"/p/a/w.py": "x.csv"}, "/p/a/w.py"),
        ("../x.csv", {"/p/w.py": "x.csv"}, "/p/w.py"),
        ("/d/x.csv", {"/far/off/w.py": "/d/x.csv"}, "/far/off/w.py"),
        ("d/x.csv", {"/p/b/w.py": "d/x.csv"}, "/p/b/w.py"),
        ("d/x.csv", {"/p/a/c/w.py": "d/x.csv"}, "/p/a/c/w.py"),
        ("../x.csv", {"/p/b/w.py": "../x.csv", "/p/a/w.py": "../x.csv"}, "/p/a/w.py"),
        ("x.csv", {"/p/b/w.py": "x.csv"}, None),
        ("d/x.csv", {"/q/b/w.py": "d/x.csv"}, None),
        ("x.csv", {"/p/a/v.py": "x.csv", "/p/a/w.py": "x.csv"}, None),
    ],
)
def test_link(loaded: str, others: dict[str, str], writer: str | None) -> None:
    results = {path: create_save_result(data) for path, data in others.items()}
    results["/p/a/r.py"] = FileResult(loaded_paths=frozenset([loaded]), saved_paths=frozenset([loaded]))
    assert ArtifactGraph(results).collect_writers("/p/a/r.py") == ({loaded: writer} if writer else {})


def test_links_follow_chains_and_stop_at_cycles() -> None:
    steps = {"/a.py": ("3", "1"), "/b.py": ("1", "2"), "/c.py": ("2", "3")}
    results = {
        path: create_save_result(saved)._replace(loaded_paths=frozenset([loaded]))
        for path, (loaded, saved) in steps.items()
    }
    assert ArtifactGraph(results).collect_writers("/c.py") == {"2": "/b.py", "1": "/a.py"}


def test_merge() -> None:
    def create_diagnosis(line: int, rule: str, message: str = "") -> Diagnosis:
        return Diagnosis(Finding(Location("/h.py", 0, line, 1, line, 2), rule, message))

    results = {
        "/a.py": FileResult(
            (create_diagnosis(1, "ML101"), create_diagnosis(2, "ML104", "b"), create_diagnosis(3, "ML109")),
            called_functions=frozenset(["f"]),
        ),
        "/b.py": FileResult(
            (
                create_diagnosis(1, "ML102"),
                create_diagnosis(2, "ML104", "a"),
                create_diagnosis(2, "ML105"),
                create_diagnosis(2, "ML201"),
            )
        ),
        "/h.py": FileResult(
            findings_if_uncalled=(("f", create_diagnosis(4, "ML101")), ("g", create_diagnosis(5, "ML101")))
        ),
    }
    for order in permutations(results.items()):
        findings, _ = merge_results(dict(order), ConfigResolver())
        assert sorted(findings) == [
            create_diagnosis(1, "ML102"),
            create_diagnosis(2, "ML104", "a"),
            create_diagnosis(2, "ML201"),
            create_diagnosis(5, "ML101"),
        ]


def test_results_do_not_depend_on_order_or_workers(tmp_path: Path) -> None:
    files = {"helper.py": HELPER, "a.py": USES_HELPER, "b.py": "\n" + USES_HELPER}
    files |= {"prepare.py": OVERSAMPLING_WRITER, "train.py": ARTIFACT_READER}
    paths = [write_files(tmp_path, dict(files)) / name for name in files]
    steps: list[tuple[int, int]] = []
    serial = mllint.lint_paths(paths, cache=False, jobs=1, progress=lambda *step: steps.append(step))
    assert [(Path(location.path).name, rule) for location, rule, *_ in serial.findings] == [
        ("helper.py", "ML101"),
        ("prepare.py", "ML103"),
    ]
    assert steps[-1] == (6, 6)
    assert mllint.lint_paths(paths[::-1], cache=False, jobs=3).findings == serial.findings
    assert serial.get_task(str(paths[-1])).artifact_writers == {
        "data/ready.csv": str(tmp_path / "prepare.py")
    }


def patch_check_to_fail(directory: Path, monkeypatch: pytest.MonkeyPatch, failure: object) -> None:
    write_files(
        directory, {"bad.py": CLEAN + "# the largest, so the first" * 9, "a.py": LEAKY, "b.py": LEAKY}
    )
    analyse = mllint.analysis.driver.analyze_program

    def check_or_fail(program, *arguments):
        return failure() if program.path.endswith("bad.py") else analyse(program, *arguments)

    monkeypatch.setattr("mllint.runner.file_check.analyze_program", check_or_fail)


@pytest.mark.parametrize(
    ("jobs", "failure", "message"),
    [
        (1, lambda: 1 / 0, "ZeroDivisionError"),
        pytest.param(2, lambda: 1 / 0, "ZeroDivisionError", marks=needs_fork),
        pytest.param(2, lambda: os.kill(os.getpid(), signal.SIGKILL), "by signal 9", marks=needs_fork),
    ],
)
def test_failure_skips_only_that_file(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, jobs: int, failure: object, message: str
) -> None:
    patch_check_to_fail(tmp_path, monkeypatch, failure)
    with pytest.raises((ZeroDivisionError, RuntimeError)):
        mllint.lint_paths([tmp_path], jobs=jobs, cache=False)
    monkeypatch.delenv("MLLINT_RAISE")
    result = mllint.lint_paths([tmp_path], jobs=jobs)
    assert format_findings(result) == ["a.py:6:5 ML101", "b.py:6:5 ML101"]
    [error] = result.errors
    assert error.path.endswith("bad.py")
    assert message in error.message
    monkeypatch.undo()
    assert not mllint.lint_paths([tmp_path]).errors, "an error must not be cached"


@needs_fork
def test_worker_crash_retries_the_rest_of_the_batch(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    patch_check_to_fail(tmp_path, monkeypatch, lambda: os.kill(os.getpid(), signal.SIGKILL))
    write_files(tmp_path, {f"{i}.py": LEAKY for i in range(150)})
    monkeypatch.delenv("MLLINT_RAISE")
    result = mllint.lint_paths([tmp_path], jobs=2, cache=False)
    assert [Path(error.path).name for error in result.errors] == ["bad.py"]
    assert len(result.findings) == 152


SLOW_RUN = """
import os, sys, time
import mllint, mllint.analysis.driver
mllint.analysis.driver.analyze_program = lambda *_: os.write(1, b"%d\\n" % os.getpid()) and time.sleep(60)
try:
    mllint.lint_paths([sys.argv[1]], jobs=2, cache=False)
except KeyboardInterrupt:
    pass
"""


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@needs_fork
@pytest.mark.parametrize("ending", ["ctrl-c", "parent killed"])
def test_no_worker_outlives_the_run(tmp_path: Path, ending: str) -> None:
    command = [sys.executable, "-c", SLOW_RUN, write_files(tmp_path, {"a.py": LEAKY, "b.py": LEAKY})]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, process_group=0) as run:
        assert run.stdout
        workers = [int(run.stdout.readline()) for _ in range(2)]
        if ending == "ctrl-c":
            os.killpg(run.pid, signal.SIGINT)
        else:
            run.kill()
        assert run.communicate(timeout=20) == (b"", b"")
    deadline = time.monotonic() + 5
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not any(map(is_running, workers))


BUSY_HOST = """
import sys, threading
import mllint
from mllint.sources.limits import run_with_large_stack

holds_lock = threading.Event()
threading.Thread(
    target=run_with_large_stack, args=[lambda: holds_lock.set() or threading.Event().wait()], daemon=True
).start()
holds_lock.wait()
print(len(mllint.lint_paths(sys.argv[1], cache=False, jobs=2).findings))
"""


def test_workers_do_not_wait_for_a_thread_of_their_parent(tmp_path: Path) -> None:
    command = [sys.executable, "-c", BUSY_HOST, write_files(tmp_path, {"a.py": LEAKY, "b.py": LEAKY})]
    assert subprocess.run(command, capture_output=True, text=True, timeout=20).stdout == "2\n"


def test_a_statistic_that_is_applied_by_several_calls_is_always_traced_to_the_first() -> None:
    calls = "".join(f'df["{name}"] = scaled(df["{name}"])\n' for name in "abcdef")
    program = f"""import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
df = pd.read_csv("data.csv")
largest = df["a"].max()
def scaled(column):
    return column / largest
{calls}X_train, X_test, y_train, y_test = train_test_split(df[["a", "b", "c", "d", "e", "f"]], df["label"])
Ridge().fit(X_train, y_train).score(X_test, y_test)
"""
    # Sets order objects by their addresses, which differ from run to run.
    traces = [mllint.lint_source(program).findings[0].trace for _ in range(30)]
    assert {note.location.line for trace in traces for note in trace if note.kind == "call"} == {8}
