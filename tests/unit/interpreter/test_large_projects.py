"""Analysis cost depends on the used part of a package, and skipping the rest hides no leak."""

from pathlib import Path

import pytest

import mllint
from mllint.analysis.driver import Interpreter
from mllint.domain.user_annotations import UserAnnotations
from mllint.project.import_resolution import Project
from tests.support.sample_projects import (
    HELPER,
    LEAKY,
    PROGRAM_FOOTER,
    PROGRAM_HEADER,
    SCALE,
    USES_HELPER,
    format_findings,
    write_files,
)

SPLIT = (
    PROGRAM_HEADER.rpartition("X, y =")[0]
    + "def split(X, y):\n"
    + "".join(f"    {line}\n" for line in PROGRAM_FOOTER.splitlines())
)


def lint_project(directory: Path, files: dict[str, str]) -> list[str]:
    return format_findings(mllint.lint_paths(write_files(directory, files) / "main.py", cache=False))


def interpret_project(directory: Path, files: dict[str, str]) -> Interpreter:
    project, path = Project(), str(write_files(directory, files) / "main.py")
    interpreter = Interpreter(project, UserAnnotations())
    interpreter.run_as_main(project.load_program(path))
    interpreter.run_uncalled_functions(path)
    return interpreter


def test_only_used_modules_are_parsed(tmp_path: Path) -> None:
    files = {f"kit/m{i}.py": f"from kit import f{(i + 1) % 50}\ndef f{i}(): pass\n" for i in range(50)}
    files["kit/__init__.py"] = "".join(f"from .m{i} import f{i}\n" for i in range(50))
    interpreter = interpret_project(tmp_path, files | {"main.py": "from kit import f7\nf7()"})
    assert {Path(path).stem for path in interpreter.project.programs} == {"main", "__init__", "m7"}


@pytest.mark.parametrize("shortcuts_off", ["", "1"])
@pytest.mark.parametrize(
    "helper",
    [
        "from kit.steps import prepare",
        "from kit import *",
        "import kit.steps\nprepare = kit.steps.prepare",
        "import kit\nprepare = getattr(kit, 'prepare')",
        "import kit as tools\ndef prepare(X):\n    return tools.steps.prepare(X)",
        "if fast:\n    from kit.steps import prepare\nelse:\n    from kit import prepare",
        "try:\n    from kit import prepare\nexcept ImportError:\n    prepare = None",
        "from kit import Base\nclass Own(Base): pass\nprepare = Own().run",
        "from kit import then_prepare\n@then_prepare\ndef prepare(X):\n    return X",
    ],
)
def test_preprocessing_is_found_through_any_import_form(
    tmp_path: Path, helper: str, shortcuts_off: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("MLLINT_NO_SHORTCUTS", shortcuts_off)
    callers = (
        "class Base:\n    def run(self, X):\n        return prepare(X)\n"
        "def then_prepare(function):\n    return lambda X: prepare(function(X))\n"
    )
    package = "from . import steps\nfrom .steps import Base, prepare, then_prepare\n"
    files = {"main.py": USES_HELPER, "helper.py": helper, "kit/__init__.py": package}
    assert lint_project(tmp_path, files | {"kit/steps.py": HELPER + callers}) == ["steps.py:3:12 ML101"]


def test_module_imported_for_side_effects_is_checked(tmp_path: Path) -> None:
    files = {"main.py": "import steps", "steps.py": "import training", "training.py": LEAKY}
    assert lint_project(tmp_path, files) == ["training.py:6:5 ML101"]


def test_module_loaded_in_one_branch_is_unchanged_in_the_other(tmp_path: Path) -> None:
    main = "import helper\nif plot:\n    helper.scale()\nelse:\n    helper.train()\n"
    helper = (
        f"{SPLIT}from data import X, y\n"
        "def scale():\n    X[['a']] = StandardScaler().fit_transform(X[['a']])\n"
        "def train():\n    split(X, y)\n"
    )
    files = {"helper.py": helper, "data.py": PROGRAM_HEADER}
    assert lint_project(tmp_path, files | {"main.py": main}) == []
    sequential = "import helper\nhelper.scale()\nhelper.train()\n"
    assert lint_project(tmp_path, files | {"main.py": sequential}) == ["helper.py:10:16 ML101"]


def generate_call_tree(levels: int) -> str:
    """Return the source of `levels` functions without data, each of which calls the next three times."""
    body = "    text = text.strip()\n" * 10
    calls = "".join(f"def say{i}(text):\n{body}" + f"    say{i + 1}(text[1:])\n" * 3 for i in range(levels))
    return f"{calls}def say{levels}(text):\n{body}"


@pytest.mark.parametrize("start", ["say0(name)", "def greet(name):\n    say0(name)"])
def test_calls_without_data_take_bounded_steps(tmp_path: Path, start: str) -> None:
    files = {"main.py": f"import numpy\nfrom talk import say0\n{start}\n", "talk.py": generate_call_tree(30)}
    assert interpret_project(tmp_path, files).step_count < 30 * 200 * 14  # levels, calls, steps
    assert lint_project(tmp_path, files) == []


@pytest.mark.parametrize("ending", ["", "main()\n"])
def test_data_is_tracked_after_many_calls_without_data(tmp_path: Path, ending: str) -> None:
    chain = "".join(f"def pass{i}(box):\n    return pass{i + 1}(box)\n" for i in range(8))
    code = (
        f"{SPLIT}from talk import say0\n{chain}"
        f"def pass8(box):\n    X = box['X']\n    {SCALE}    return X\n"
        "def main():\n    table = pd.read_csv('x.csv')\n    say0(name)\n    say0(name)\n"
        f"    split(pass0({{'X': table}}), labels)\n{ending}"
    )
    assert lint_project(tmp_path, {"main.py": code, "talk.py": generate_call_tree(30)}) == [
        "main.py:27:9 ML101"
    ]


def test_data_loaded_in_deep_call_chain_is_tracked(tmp_path: Path) -> None:
    chain = "".join(f"def get{i}():\n    return get{i + 1}()\n" for i in range(8))
    last = f"def get8():\n    X = pd.read_csv('x.csv')\n    {SCALE}    return X\n"
    code = f"{SPLIT}from talk import say0\n{chain}{last}"
    files = {"main.py": f"{code}say0(name)\nsplit(get0(), labels)\n", "talk.py": generate_call_tree(30)}
    assert lint_project(tmp_path, files) == ["main.py:27:9 ML101"]


@pytest.mark.parametrize(("no_shortcuts", "is_entered"), [("", False), ("1", True)])
def test_function_without_operations_is_no_entry_point(tmp_path, monkeypatch, no_shortcuts, is_entered):
    monkeypatch.setenv("MLLINT_NO_SHORTCUTS", no_shortcuts)
    interpreter = interpret_project(
        tmp_path, {"main.py": f"{SPLIT}def get_name(path):\n    return path.strip()\n"}
    )
    names = {function.name for function in interpreter.entered_functions.values()}
    assert names == ({"split", "get_name"} if is_entered else {"split"})


@pytest.mark.parametrize(
    ("statement_count", "body", "argument", "expected_rules"),
    [
        (60, "hashlib.md5(pickle.dumps(value)).hexdigest()", "X", []),
        (60, "os.path.join('output', f'{value}.csv')", "'a'", []),
        (60, "pd.read_csv(value) if value == 'last' else None", "'a'", ["ML002"]),
        (60, "value.dropna()", "X", ["ML002"]),
        (5, "value.dropna()", "X", []),
    ],
)
def test_call_limit_is_reported_only_if_the_call_could_hold_a_finding(
    statement_count, body, argument, expected_rules
):
    code = (
        f"import hashlib, os, pickle\n{PROGRAM_HEADER}def convert(value):\n"
        + "    size = 1\n" * statement_count
    )
    code += f"    return {body}\ndef main():\n"
    code += f"    convert({argument})\n" * 250 + "main()\n"
    assert [finding.rule for finding in mllint.lint_source(code).findings] == expected_rules


def test_data_is_tracked_through_many_calls_of_a_short_function(tmp_path):
    code = f"{SPLIT}def convert(value):\n    return value\n"
    code += f"def main():\n    X = pd.read_csv('x.csv')\n    {SCALE}"
    code += "    X = convert(X)\n" * 250 + "    split(X, labels)\nmain()\n"
    assert [finding.split()[1] for finding in lint_project(tmp_path, {"main.py": code})] == ["ML101"]


@pytest.mark.parametrize(
    ("decorator", "call", "is_loaded"),
    [
        ("@trace", "", False),
        ("@trace_as('a')", "", False),
        ("@trace", "run()", True),
        ("@trace_now", "", True),
    ],
)
def test_wrapper_has_import_effects_only_if_it_is_called(tmp_path, decorator, call, is_loaded):
    tracing = (
        "CALLS = []\n"
        "def trace(function):\n    def wrapper():\n        CALLS.append(1)\n    return wrapper\n"
        "def trace_now(function):\n    def wrapper():\n        CALLS.append(1)\n"
        "    wrapper()\n    return wrapper\n"
        "def trace_as(name):\n    def decorate(function):\n        def wrapper():\n"
        "            CALLS.append(name)\n"
        "        return wrapper\n    return decorate\n"
    )
    tasks = f"from tracing import *\n{decorator}\ndef run(): pass\n{call}\n"
    interpreter = interpret_project(
        tmp_path, {"main.py": "import tasks", "tasks.py": tasks, "tracing.py": tracing}
    )
    assert (str(tmp_path / "tasks.py") in interpreter.modules) == is_loaded


def test_cached_result_is_invalid_once_a_deferred_module_gains_an_effect(tmp_path):
    files = {
        "main.py": f"{PROGRAM_HEADER}from kit import STEPS\nX = STEPS['scale'](X)\n{PROGRAM_FOOTER}",
        "kit/__init__.py": "from . import steps\nfrom .registry import STEPS\n",
        "kit/registry.py": "STEPS = {}\n",
        "kit/steps.py": HELPER,
    }
    assert format_findings(mllint.lint_paths(write_files(tmp_path, files) / "main.py")) == []
    write_files(
        tmp_path, {"kit/steps.py": f"{HELPER}from .registry import STEPS\nSTEPS['scale'] = prepare\n"}
    )
    assert format_findings(mllint.lint_paths(tmp_path / "main.py")) == ["steps.py:3:12 ML101"]


def test_function_that_preprocesses_data_of_unknown_origin_is_not_skipped(tmp_path: Path) -> None:
    kit = "def centre(df):\n" + "    df['a'] = df['a'] * 2\n" * 150 + "    return df - df.mean()\n"
    calls = "kit.centre(store.get(1))\n" * 3 + "split(kit.centre(store.get(2)), labels)\n"
    main = f"{SPLIT}import kit, store\n{calls}"
    assert lint_project(tmp_path, {"main.py": main, "kit.py": kit}) == ["kit.py:152:5 ML104"]


@pytest.mark.parametrize(
    ("statement", "is_interpreted"),
    [("print(message)", False), ("if message: return", True), ("pd.read_csv('x.csv')", True)],
)
def test_function_that_only_reports_an_error_is_not_interpreted(tmp_path, statement, is_interpreted):
    body = "    size = 1\n" * 100 + f"    {statement}\n    raise ValueError(message)\n"
    interpreter = interpret_project(
        tmp_path, {"main.py": f"import pandas as pd\ndef fail(message):\n{body}fail('')"}
    )
    assert (interpreter.step_count > 100) == is_interpreted


@pytest.mark.parametrize(
    "code",
    [
        "if is_available:\n    from kit import step\nelse:\n    step = None\ndef run(): step()\n",
        "from kit import step\ndef run(action=step): action()\n",
    ],
)
@pytest.mark.parametrize("is_called", [False, True])
def test_import_stays_deferred_through_a_join_or_a_default(tmp_path, code, is_called):
    main = "import tasks\n" + ("tasks.run()" if is_called else "tasks.run")
    interpreter = interpret_project(
        tmp_path, {"main.py": main, "tasks.py": code, "kit.py": "def step(): pass"}
    )
    assert (str(tmp_path / "kit.py") in interpreter.modules) == is_called
    assert ("step" in {function.name for function in interpreter.entered_functions.values()}) == is_called


def test_call_limit_survives_a_deferred_import_that_resets_the_call_counters(tmp_path):
    tasks = (
        "import kit\ndef step(is_last):\n    if is_last:\n        kit.load()\ndef run():\n"
        + "    step(False)\n" * 201
    )
    kit = (
        "from sklearn.svm import SVC\ndef get_size(): return 3\nSIZE = get_size()\n"
        "def load(): SVC().fit([], [])\n"
    )
    interpreter = interpret_project(
        tmp_path, {"main.py": "import tasks\ntasks.run()", "tasks.py": tasks, "kit.py": kit}
    )
    assert str(tmp_path / "kit.py") in interpreter.modules
