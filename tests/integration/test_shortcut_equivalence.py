"""Generated multi-module programs have the same findings with and without the shortcuts."""

import random
from textwrap import indent

import pytest

import mllint
from tests.support.sample_projects import write_files

IMPORTS = """\
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
"""
BUSY_LOOP = "for index in range(40):\n" + "    text = str(index)\n" * 20

STEP_BODIES = [
    "return StandardScaler().fit_transform(X)",
    "return (X - X.mean()) / X.std()",
    "return X.fillna(X.median())",
    "return create_scaler().fit_transform(X)",
    "return X",
]
# Each is the end of `steps.py`, the body of `kit/__init__.py`, and an expression that applies the step.
STEP_EXPORTS = [
    ("", "from .steps import apply_step", "kit.apply_step(X)"),
    ("", "from .steps import *", "kit.apply_step(X)"),
    ("", "from . import steps", "kit.steps.apply_step(X)"),
    ("STEPS['a'] = apply_step", "from . import steps", "kit.STEPS['a'](X)"),
    ("table = STEPS\ntable['a'] = apply_step", "import kit.steps as _steps", "kit.STEPS['a'](X)"),
    ("STEPS.update(a=apply_step)", "from . import plugins", "kit.STEPS['a'](X)"),
    ("@register('a')\ndef step(X):\n    return apply_step(X)", "from . import plugins", "kit.STEPS['a'](X)"),
    ("CATALOG.add(apply_step)", "from .steps import create_scaler", "kit.CATALOG.step(X)"),
    ("Catalog.set_default(apply_step)", "from . import steps", "kit.Catalog.default(X)"),
    ("from . import registry\nregistry.ACTIVE = apply_step", "from . import steps", "kit.registry.ACTIVE(X)"),
    ("activate(apply_step)", "from . import plugins", "kit.registry.ACTIVE(X)"),
]
REGISTRY = """\
STEPS = {}
ACTIVE = None
def register(name):
    def add_step(step):
        STEPS[name] = step
        return step
    return add_step
def activate(step):
    global ACTIVE
    ACTIVE = step
class Catalog:
    def add(self, step):
        self.step = step
    @classmethod
    def set_default(cls, step):
        cls.default = step
CATALOG = Catalog()
"""
READ = "pd.read_csv('data.csv')"
# Each is the body of `loading.get_data(name)`, which is first called repeatedly with `name='setup'`.
LOADER_BODIES = [
    f"return {READ}",
    f"if name == 'setup':\n    return None\nreturn {READ}",
    "if name == 'setup':\n    return None\nreturn read_table()",
    "if name == 'setup':\n    return None\nreturn READERS[name]()",
    "if name == 'setup':\n    return None\nreturn Reader().get_table()",
    "if name == 'setup':\n    return None\nfrom readers import read_rows\nreturn read_rows()",
    "if name == 'setup':\n    return None\nreturn TABLE",
    "return pd.read_csv(get_path(name))",
]
LOADER_HELPERS = f"""\
def read_table():
    return {READ}
def get_path(name):
{indent(BUSY_LOOP, "    ")}    return None if name == 'setup' else 'data.csv'
class Reader:
    def get_table(self):
        return read_table()
READERS = {{'table': read_table}}
TABLE = {READ}
"""
PRINTS = ["print(model.score(X_test, y_test))", "print (model.score (X_train, y_train))", "print(len(X))"]


def define_function(header, body):
    return f"def {header}:\n{indent(body, '    ')}\n"


def generate_project(generator):
    registration, package_body, application = generator.choice(STEP_EXPORTS)
    body = (
        "loading.get_data('setup')\nloading.log_progress()\n" * generator.randint(0, 5)
        + "X = loading.get_data('table')\ny = X.pop('label')\n"
        + f"X = {application}\n"
        + "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
        + f"model = Ridge().fit(X_train, y_train)\n{generator.choice(PRINTS)}\n"
    )
    for depth in range(generator.randint(0, 5)):
        body = define_function(f"run_{depth}()", body) + f"run_{depth}()\n"
    if generator.random() < 0.5:
        body = define_function("main()", body)  # an entry point that nothing calls
    return {
        "pyproject.toml": "",
        "main.py": f"{IMPORTS}import kit, loading\n{body}",
        "loading.py": IMPORTS
        + LOADER_HELPERS
        + define_function("log_progress()", BUSY_LOOP)
        + define_function("get_data(name)", BUSY_LOOP + generator.choice(LOADER_BODIES)),
        "readers.py": IMPORTS + define_function("read_rows()", f"return {READ}"),
        "kit/__init__.py": f"from .registry import STEPS, CATALOG, Catalog\n{package_body}\n",
        "kit/registry.py": REGISTRY,
        "kit/plugins.py": "from . import steps\n",
        "kit/steps.py": f"{IMPORTS}from .registry import *\n"
        + define_function("create_scaler()", f"{BUSY_LOOP}return StandardScaler()")
        + define_function("apply_step(X)", "create_scaler()\n" * 3 + generator.choice(STEP_BODIES))
        + f"{registration}\n",
    }


@pytest.mark.parametrize("seed", range(4))
def test_findings_are_equal_without_shortcuts(tmp_path, monkeypatch, seed):
    generator = random.Random(seed)
    project_count = 15
    for index in range(project_count):
        write_files(tmp_path / f"project_{index}", generate_project(generator))
    monkeypatch.delenv("MLLINT_NO_SHORTCUTS", raising=False)
    findings = mllint.lint_paths(tmp_path, select=["ALL"], cache=False, jobs=1).findings
    monkeypatch.setenv("MLLINT_NO_SHORTCUTS", "1")
    expected = mllint.lint_paths(tmp_path, select=["ALL"], cache=False, jobs=1).findings
    assert findings == expected
    assert sum(finding.location.path.endswith("steps.py") for finding in expected) > project_count // 2


def lint_both_ways(directory, monkeypatch, files):
    """Return the rules that `main.py` violates, after asserting that the shortcuts change no finding."""
    path = write_files(directory, files) / "main.py"
    monkeypatch.delenv("MLLINT_NO_SHORTCUTS", raising=False)
    findings = mllint.lint_paths(path, cache=False).findings
    monkeypatch.setenv("MLLINT_NO_SHORTCUTS", "1")
    assert findings == mllint.lint_paths(path, cache=False).findings
    return [finding.rule for finding in findings]


def generate_script(setup, application):
    return (
        f"{IMPORTS}{setup}\nX = {READ}\ny = X.pop('label')\nX = {application}\n"
        "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
        "Ridge().fit(X_train, y_train).score(X_test, y_test)\n"
    )


@pytest.mark.parametrize(
    "rebinding", ["settings.SCALES = {}", "settings.set_scales({})", "setattr(settings, 'SCALES', {})"]
)
@pytest.mark.parametrize(
    "binding",
    ["from settings import SCALES", "import settings\nSCALES = settings.SCALES", "from copied import *"],
)
@pytest.mark.parametrize("is_rebound_first", [False, True])
@pytest.mark.parametrize("initial_value", [False, True])
def test_deferred_import_sees_constants_as_at_its_statement(
    tmp_path, monkeypatch, rebinding, binding, is_rebound_first, initial_value
):
    setup = ["import steps", f"import settings\n{rebinding.format(not initial_value)}"]
    files = {
        "main.py": generate_script("\n".join(setup[:: -1 if is_rebound_first else 1]), "steps.apply_step(X)"),
        "settings.py": f"SCALES = {initial_value}\n"
        + define_function("set_scales(value)", "global SCALES\nSCALES = value"),
        "copied.py": "from settings import SCALES",
        "steps.py": f"{IMPORTS}{binding}\n"
        + define_function("apply_step(X)", "return StandardScaler().fit_transform(X) if SCALES else X"),
    }
    expected_rules = ["ML101"] if initial_value != is_rebound_first else []
    assert lint_both_ways(tmp_path, monkeypatch, files) == expected_rules


def test_late_call_without_data_still_writes_its_setting(tmp_path, monkeypatch):
    setup = (
        "SCALES = False\n"
        + define_function("configure(value)", f"global SCALES\n{BUSY_LOOP}SCALES = value")
        + "configure(False)\n" * 5
        + "configure(True)"
    )
    script = generate_script(setup, "StandardScaler().fit_transform(X) if SCALES else X")
    assert lint_both_ways(tmp_path, monkeypatch, {"main.py": script}) == ["ML101"]


@pytest.mark.parametrize(
    ("calls", "expected_rules"),
    [
        ("get_mode(True)", ["ML101"]),
        ("get_mode(False)", []),
        ("configure('raw') or get_mode(True)", []),
    ],
)
def test_memoised_call_depends_on_arguments_and_globals(tmp_path, monkeypatch, calls, expected_rules):
    setup = (
        "MODE = 'scale'\n"
        + define_function("configure(mode)", "global MODE\nMODE = mode")
        + define_function("get_mode(is_enabled)", "return MODE if is_enabled else 'raw'")
        + "get_mode(True)\n" * 3
        + f"mode = {calls}"
    )
    script = generate_script(setup, "StandardScaler().fit_transform(X) if mode == 'scale' else X")
    assert lint_both_ways(tmp_path, monkeypatch, {"main.py": script}) == expected_rules


def test_conditionally_imported_submodule_is_resolved(tmp_path, monkeypatch):
    files = {
        "main.py": generate_script("import kit", "kit.steps.apply_step(X)"),
        "kit/__init__.py": "if is_available:\n    from . import steps\nelse:\n    steps = None\n",
        "kit/steps.py": IMPORTS + define_function("apply_step(X)", STEP_BODIES[0]),
    }
    assert lint_both_ways(tmp_path, monkeypatch, files) == ["ML101"]
