"""A comparison of an instance's class skips a branch only if the class is provably different."""

import pytest

import mllint
from tests.support.sample_projects import LEAKY, write_files

CLASSES = "class Base: ...\nclass Child(Base): ...\nclass Other: ...\n"


@pytest.mark.parametrize(
    ("setup", "condition", "is_reachable"),
    [
        ("item = Child()", "item.__class__ is Base", False),
        ("item = Child()", "type(item) == Other", False),
        ("item = Child()", "type(item) is not Base", True),
        ("item = Child()", "type(item) is Child", True),
        ("item = Child()\nitem.__class__ = Other", "item.__class__ is Other", True),
        ("item = Child() if flag else Other()", "type(item) is Other", True),
    ],
)
def test_branch_on_class(tmp_path, setup, condition, is_reachable):
    body = "".join(f"    {line}\n" for line in LEAKY.splitlines())
    write_files(tmp_path, {"main.py": f"{CLASSES}{setup}\nif {condition}:\n{body}"})
    assert bool(mllint.lint_paths(tmp_path / "main.py", cache=False).findings) is is_reachable
