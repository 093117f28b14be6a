"""Configuration files are read as plain documents, within limits."""

import pytest

from mllint.project.import_resolution import Project
from mllint.project.resources import MAX_RESOURCE_BYTES, ResourceError, find_resource, read_resource

MERGE_BOMB = "k0: &k0 {a: 1}\n" + "".join(f"k{n + 1}: &k{n + 1} {{<<: [*k{n}, *k{n}]}}\n" for n in range(60))
INVALID_FILES = {
    "malformed.yaml": ("a: [1", "invalid YAML"),
    "aliases.yaml": (MERGE_BOMB, "expands to more than"),
    "circular.yaml": ("&a [*a]", "depth"),
    "deep.yaml": ("- " * 100_000, "depth"),
    "large.yaml": ("#" * (MAX_RESOURCE_BYTES + 1), "size"),
    "config.json": ("{", "Expecting"),
    "app.ini": ("key = 1", "no section headers"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_file_raises_resource_error(name, tmp_path):
    text, reason = INVALID_FILES[name]
    (tmp_path / name).write_text(text)
    with pytest.raises(ResourceError, match=reason):
        read_resource(Project(), str(tmp_path / name))


def test_tagged_node_is_not_constructed(tmp_path):
    (tmp_path / "params.yaml").write_text("a: !!python/object/apply:builtins.len [[1]]\nb: 2020-01-02")
    assert read_resource(Project(), str(tmp_path / "params.yaml")) == {"a": None, "b": "2020-01-02"}


def test_file_outside_project_is_not_found(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/pyproject.toml").touch()
    (tmp_path / "params.yaml").touch()
    assert find_resource(Project(), str(tmp_path / "app/train.py"), "../params.yaml") is None
