"""File discovery, compared with `git ls-files`."""

import os
import random
import subprocess

import pytest

import mllint
from mllint.project.discovery import discover_files
from tests.support.commands import run_mllint as run_mllint
from tests.support.sample_projects import write_files

SOURCES = ["a.py", "src/train.py", "src/data/load.py", "data/keep.py", "data/x/7.py", "models/m/n.py", "é.py"]


@pytest.fixture(autouse=True)
def home_directory(tmp_path_factory, monkeypatch):
    """Isolate Git from the user's configuration."""
    directory = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith("GIT_") or name == "XDG_CONFIG_HOME"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(directory))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return write_files(directory, {".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n"})


def run_git(directory, *arguments):
    return subprocess.run(
        ["git", *arguments], cwd=directory, check=True, capture_output=True, timeout=60
    ).stdout


def create_repository(directory, gitignore="", paths=SOURCES, init_options=()):
    write_files(directory, dict.fromkeys(paths, "") | {".gitignore": gitignore})
    run_git(directory, "init", *init_options)
    return directory


def list_with_git(directory):
    """List the sources that Git lists, in nested repositories and submodules too."""
    paths = []
    for path in os.fsdecode(run_git(directory, "ls-files", "-zco", "--exclude-standard")).split("\0"):
        if path and (directory / path).is_dir():
            paths += (os.path.join(path, nested) for nested in list_with_git(directory / path))
        elif path.endswith(".py") and (directory / path).exists():
            paths.append(path)
    return sorted(paths)


def list_discovered_files(directory):
    return sorted(
        os.path.relpath(path, directory) for path in discover_files(str(directory), lambda *_: False)
    )


@pytest.mark.parametrize(
    "gitignore",
    [
        "*\n!*/\n!*.py",
        "data/**\n!data/keep.py",
        "data/\n!data/keep.py",
        "models/**\n!models/**/",
        "data/**/",
        "[[:digit:]].py",
        "[[:nonsense:]]*\n[a\na.py\\\n!\n/",
        "\ufeffa.py  \r\n#src\r\n/data\r\n",
        "?.py",
    ],
)
def test_patterns(tmp_path, gitignore):
    expected = list_with_git(create_repository(tmp_path, gitignore))
    assert list_discovered_files(tmp_path) == expected
    (tmp_path / ".git").rename(tmp_path / ".hg")
    assert list_discovered_files(tmp_path) == expected


def test_many_wildcards_do_not_backtrack(tmp_path):
    name = "a" * 200 + ".py"
    assert list_discovered_files(write_files(tmp_path, {".gitignore": "*a" * 20 + "*b*.py", name: ""})) == [
        name
    ]


NAMES = ["a", "b", "ab", "A", "7", "é", "a b", "[a]", "!a", "#a", "a*", "-", "]", "a\\", ".a"]
GLOBS = [
    "*",
    "*",
    "**",
    "**",
    "***",
    "?",
    "??",
    "*.py",
    "a*",
    "*b*",
    "?.py",
    "*a*.p*",
    "[ab]",
    "[!a]*",
    "[^a-b]*",
]
GLOBS += ["[]-a]*", "[b-a]*", "[a-]*", "[[:upper:][:digit:]]*", "[[:punct:]]*", "[[:a]*", "[\\]]*", "[é]*"]
GLOBS += ["\\[a]*", "\\!a*", "\\#a*", "a\\*", "a\\ b", "a\\\\", "a[/]b", "*[", "a.py", "b.py", "a.py\\ "]


def generate_pattern(generator):
    components = generator.choices(GLOBS + NAMES, k=generator.choice([1, 1, 1, 2, 2, 3]))
    prefix, suffix = generator.choice(["", "", "/", "!", "!", "!/"]), generator.choice(["", "", "", "/", " "])
    return prefix + "/".join(components) + suffix


@pytest.mark.parametrize("seed", range(6))
def test_generated_trees_and_patterns(tmp_path, seed):
    generator = random.Random(seed)
    names = ["a", "b", *generator.sample(NAMES, 5)]
    paths = ["/".join(generator.choices(names, k=generator.randint(1, 4))) + ".py" for _ in range(80)]
    create_repository(tmp_path, paths=paths)
    run_git(tmp_path, "--literal-pathspecs", "add", "--", *generator.sample(paths, 5))
    directories = sorted({os.path.dirname(path) for path in paths} - {""})
    ignore_files = [".gitignore", ".git/info/exclude"]
    ignore_files += (f"{directory}/.gitignore" for directory in generator.sample(directories, 6))
    outcomes = set()
    for _ in range(60):
        contents = {
            path: "\n".join(generate_pattern(generator) for _ in range(generator.randint(0, 5)))
            for path in ignore_files
        }
        expected = list_with_git(write_files(tmp_path, contents))
        assert list_discovered_files(tmp_path) == expected, contents
        outcomes.add(tuple(expected))
    assert len(outcomes) > 20


@pytest.mark.parametrize(
    ("init_options", "command"),
    [
        ((), ("status",)),
        ((), ("add", "--force", "--intent-to-add", "data/x/7.py")),
        ((), ("update-index", "--index-version=4")),
        ((), ("update-index", "--split-index")),
        ((), ("sparse-checkout", "set", "--sparse-index", "src")),
        (("--object-format=sha256",), ("status",)),
    ],
)
def test_tracked_files_are_never_ignored(tmp_path, init_options, command):
    long_path = f"data/{'x' * 200}.py"
    create_repository(tmp_path, "data/\n", [*SOURCES, long_path, "data-2/data/a.py"], init_options)
    run_git(tmp_path, "add", "--force", "src", "models", long_path)
    run_git(tmp_path, "commit", "--message=Test")
    run_git(tmp_path, *command)
    write_files(tmp_path, {"src/data/untracked.py": ""})
    assert list_discovered_files(tmp_path) == list_with_git(tmp_path)
    assert list_discovered_files(tmp_path / "src") == ["data/load.py", "train.py"]


def test_nested_repository_submodule_and_worktree(tmp_path):
    library = create_repository(tmp_path / "library", "a.py\n")
    run_git(library, "add", ".")
    run_git(library, "commit", "--message=Test")
    root = create_repository(tmp_path / "root", "data/\nvendor/\n")
    run_git(
        root, "-c", "protocol.file.allow=always", "submodule", "add", "--force", library, "vendor/library"
    )
    create_repository(root / "nested", "src/\n")
    create_repository(root / "vendor/ignored")
    write_files(root, {"vendor/library/a.py": "", "fake/.git/notes": "", "fake/data/a.py": ""})
    assert {"nested/data/keep.py", "vendor/library/data/keep.py"} < set(list_with_git(root))
    assert list_discovered_files(root) == list_with_git(root)

    run_git(library, "worktree", "add", tmp_path / "worktree")
    write_files(tmp_path, {"library/.git/info/exclude": "data/\n", "worktree/data/new.py": ""})
    assert "data/keep.py" in list_with_git(tmp_path / "worktree")
    assert list_discovered_files(tmp_path / "worktree") == list_with_git(tmp_path / "worktree")


def test_global_excludes_and_ignore_case(tmp_path, home_directory):
    create_repository(tmp_path, "!keep.py\nMODELS/\n")
    write_files(home_directory, {".config/git/ignore": "a.py\nkeep.py\n", "custom": "src/\n"})
    outcomes = set()
    for setting in (("core.abbrev", "8"), ("core.excludesFile", "~/custom"), ("core.ignoreCase", "true")):
        run_git(tmp_path, "config", *setting)
        assert list_discovered_files(tmp_path) == list_with_git(tmp_path)
        outcomes.add(tuple(list_discovered_files(tmp_path)))
    assert len(outcomes) == 3


def test_linked_gitignore_and_linked_top_directory(tmp_path):
    root = create_repository(tmp_path / "root", "/src/data/\n")
    write_files(root, {"patterns": "*.py\n"})
    (root / "models/.gitignore").symlink_to("../patterns")
    (tmp_path / "link").symlink_to(root / "src")
    assert list_discovered_files(root) == list_with_git(root)
    assert list_discovered_files(tmp_path / "link") == list_with_git(tmp_path / "link") == ["train.py"]


def test_named_directory_overrides_the_rules_that_ignore_it(tmp_path):
    create_repository(tmp_path, "*\n")
    assert list_discovered_files(tmp_path / "data") == ["keep.py", "x/7.py"]
    assert list_discovered_files(tmp_path / "data/x") == ["7.py"]


def test_git_is_not_required(tmp_path, monkeypatch):
    run_git(create_repository(tmp_path, "data/\n"), "add", "--force", "src")
    expected = list_with_git(tmp_path)
    monkeypatch.setenv("PATH", "")
    assert list_discovered_files(tmp_path) == expected


def test_repository_configuration_executes_nothing(tmp_path):
    run_git(create_repository(tmp_path, "data/\n"), "add", ".")
    for key in ("core.pager", "pager.config", "core.fsmonitor"):
        run_git(tmp_path, "config", key, "touch executed; false")
    assert list_discovered_files(tmp_path)
    assert not (tmp_path / "executed").exists()
    list_with_git(tmp_path)
    assert (tmp_path / "executed").exists()


@pytest.mark.parametrize("content", [b"", b"DIRC\0\0\0\x09\0\0\0\0", b"DIRC\0\0\0\x02\0\0\0\x01truncated"])
def test_unreadable_index_skips_nothing(tmp_path, content):
    write_files(create_repository(tmp_path, "data/\n"), {".git/index": content})
    assert list_discovered_files(tmp_path) == sorted(SOURCES)


def test_tracked_files_in_skipped_directories_are_checked_or_reported(tmp_path):
    installed = ["app/lib/site-packages/x.py", "web/node_modules/y.py"]
    run_git(create_repository(tmp_path, paths=["app/pyvenv.cfg", "app/src/train.py", *installed]), "add", ".")
    write_files(tmp_path, dict.fromkeys(["app/untracked.py", "other/node_modules/z.py"], ""))
    assert list_discovered_files(tmp_path) == ["app/src/train.py"]
    assert "skipped tracked files in app/lib, web/node_modules " in run_mllint(tmp_path).stderr
    write_files(tmp_path, {"pyproject.toml": '[tool.mllint]\nexclude = ["lib/"]'})
    assert run_mllint(tmp_path, ".", "web/node_modules").stderr == ""


def test_configured_exclude_has_the_same_syntax(tmp_path, monkeypatch):
    configuration = '[tool.mllint]\nexclude = ["*", "!*/", "!*a*.py", "data/**"]'
    monkeypatch.chdir(write_files(tmp_path, dict.fromkeys(SOURCES, "") | {"pyproject.toml": configuration}))
    assert mllint.lint_paths(".").files == ("a.py", "src/data/load.py", "src/train.py")
