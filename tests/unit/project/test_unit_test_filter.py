"""Test code gets no finding, and a script that is only named like a test does."""

from textwrap import indent

import pytest

import mllint
from mllint.project.unit_test_filter import remove_test_code
from tests.support.sample_projects import PROGRAM_FOOTER, PROGRAM_HEADER, SCALE, write_files

IMPORTS, _, READ = PROGRAM_HEADER.rpartition("StandardScaler\n")
IMPORTS += "StandardScaler\nimport pytest, unittest\n"
LEAK = READ + SCALE + PROGRAM_FOOTER


def define_function(header, body=LEAK):
    return f"{header}:\n{indent(body, '    ')}"


def define_class(header, method="def test_score(self)"):
    return define_function(header, define_function(method))


def lint_rules(code, path):
    return [finding.rule for finding in mllint.lint_source(IMPORTS + code, path).findings]


HELPER = define_function("def run_experiment()")
TEST_CODE = {
    "function without assert": define_function("def test_score()"),
    "async function": define_function("async def test_score()"),
    "decorated function": define_function(
        '@pytest.mark.parametrize("a", [\n1,\n])\n@(\nmark)\ndef test_score(a)'
    ),
    "conditional function": define_function("if HAS_GPU", define_function("def test_score()")),
    "pytest class": define_class("class TestModel"),
    "unittest class": define_class("class ModelChecks(unittest.TestCase)", "def setUp(self)"),
    "class in a suite": define_class("class Checks(TestBase)") + "suite.addTest(Checks('test_score'))\n",
    "fixture": define_function("@pytest.fixture(scope='module')\ndef X()"),
    "module setup": define_function("def setup_module()"),
    "helper of a helper": f"{HELPER}def check(): run_experiment()\ndef test_score(): check()\n",
    "helper in a case list": f"{HELPER}CASES = [run_experiment]\n@cases(CASES)\ndef test_it(f): f()\n",
    "name in a comment": define_function("def test_score()") + "print('test_score')  # test_score\n",
}
SCRIPTS = {
    "top level": LEAK,
    "top level beside a test": f"{LEAK}def test_shape(): assert len(X_test)\n",
    "called test function": define_function("def test_model()") + "if __name__ == '__main__': test_model()\n",
    "called by an entry point": define_function("def test_model()") + "def main(): test_model()\n",
    "uncalled function": HELPER,
    "helper shared with the script": f"{HELPER}def test_score(): run_experiment()\nrun_experiment()\n",
    "class for the test set": define_class("class TestSetEvaluator(Base)", "def evaluate(self)"),
}


@pytest.mark.parametrize("path", ["test_model.py", "model_test.py", "conftest.py"])
@pytest.mark.parametrize("name", TEST_CODE)
def test_test_code_has_no_finding(name, path):
    assert lint_rules(TEST_CODE[name], path) == []


@pytest.mark.parametrize("path", ["test.py", "model.py"])
@pytest.mark.parametrize("name", TEST_CODE)
def test_other_file_names_are_analysed(name, path):
    assert lint_rules(TEST_CODE[name], path) == ["ML101"]


@pytest.mark.parametrize("name", SCRIPTS)
def test_evaluation_script_is_analysed(name):
    assert lint_rules(SCRIPTS[name], "test_model.py") == ["ML101"]


def test_syntax_error_in_test_code_is_reported():
    assert lint_rules("def test_score():\n    assert 1 +\n", "test_model.py") == ["ML001"]


def test_removal_keeps_line_numbers_and_other_statements():
    code = "A = [1]; run()\nif a:\n    @mark\n    def test_a():\n        A\nb = 1\n"
    assert remove_test_code("test_a.py", code) == "A = [1]; run()\nif a:\n    pass\n\n\nb = 1\n"


CALLING_TEST = "from support import run_experiment\ndef test_score(): run_experiment()\n"


@pytest.mark.parametrize(
    ("files", "expected_rules"),
    [
        ({"tests/test_a.py": CALLING_TEST}, []),
        ({"tests/test_a.py": "import support as s\ndef test_score(): s.run_experiment()\n"}, []),
        ({"conftest.py": "from support import *\n@fixture\ndef model(): run_experiment()\n"}, []),
        (
            {
                "checks.py": "from support import run_experiment as run\ndef check(): call(run)\n",
                "test_a.py": "from checks import check\ndef test_score(): check()\n",
            },
            [],
        ),
        ({"test_a.py": "def test_score(run_experiment): run_experiment()\n"}, ["ML101"]),
        ({"test_a.py": CALLING_TEST, "main.py": "import support\nsupport.run_experiment()\n"}, ["ML101"]),
        (
            {"test_a.py": CALLING_TEST, "cli.py": "import fire, support\nfire.Fire(support.run_experiment)"},
            ["ML101"],
        ),
        ({"test_a.py": CALLING_TEST, "api/__init__.py": "from support import run_experiment\n"}, ["ML101"]),
    ],
)
def test_function_in_another_module(tmp_path, files, expected_rules):
    write_files(tmp_path, {"pyproject.toml": "", "support.py": IMPORTS + HELPER, **files})
    for _ in ("cold cache", "warm cache"):
        assert [finding.rule for finding in mllint.lint_paths(tmp_path).findings] == expected_rules


def test_script_can_import_a_test_function(tmp_path):
    files = {
        "test_model.py": IMPORTS + define_function("def test_model()"),
        "main.py": "from test_model import test_model\ntest_model()\n",
    }
    assert [finding.rule for finding in mllint.lint_paths(write_files(tmp_path, files)).findings] == ["ML101"]


@pytest.mark.parametrize(
    ("script", "is_kept"), [("", False), ("kit.main()", True), ("model.fit(X, y)", True)]
)
def test_import_that_only_tests_use_is_test_code(script, is_kept):
    code = remove_test_code(
        "test_a.py", f"import kit\nimport plugins\ndef test_a():\n    kit.run()\n{script}"
    )
    assert ("import kit" in code) == is_kept
    assert "import plugins" in code
