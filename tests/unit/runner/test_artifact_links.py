"""A load is linked to the save of the same file, and to no other."""

import pytest

import mllint
from tests.support.sample_projects import PROGRAM_FOOTER, PROGRAM_HEADER, write_files

IMPORTS = "import os\nfrom pathlib import Path\nimport pandas as pd\n"
RAW = 'df = pd.read_csv("source.csv")\ndf["ratio"] = df.a / df.b\n'
OVERSAMPLE = "df = pd.concat([df, df[df.label == 1].sample(100, replace=True)])\n"


def create_writer(raw_path, oversampled_path):
    return f"{IMPORTS}{RAW}df.to_csv({raw_path})\n{OVERSAMPLE}df.to_csv({oversampled_path})\n"


def create_reader(path, setup=""):
    load = f'df = pd.read_csv({path})\nX, y = df.drop(columns="label"), df["label"]\n'
    return IMPORTS + PROGRAM_HEADER + setup + load + PROGRAM_FOOTER


def get_rules(directory, files):
    return [finding.rule for finding in mllint.lint_paths(write_files(directory, files)).findings]


@pytest.mark.parametrize(
    "template", ['"../{}/table.csv"', '"{}/table.csv"', 'Path(__file__).parent.parent / "{}" / "table.csv"']
)
def test_files_with_one_basename_are_distinct(tmp_path, template):
    files = {"prepare.py": create_writer('"raw/table.csv"', '"balanced/table.csv"')}
    assert get_rules(tmp_path, files | {"run/train.py": create_reader(template.format("raw"))}) == []
    assert get_rules(tmp_path, {"run/train.py": create_reader(template.format("balanced"))}) == ["ML103"]


def test_earlier_save_with_the_same_basename_is_linked(tmp_path):
    writer = f'{IMPORTS}{RAW}raw = df.copy()\n{OVERSAMPLE}df.to_csv("a/t.csv")\nraw.to_csv("b/t.csv")\n'
    files = {"prepare.py": writer, "run/train.py": create_reader('"../a/t.csv"')}
    assert get_rules(tmp_path, files) == ["ML103"]


def test_save_in_an_unknown_directory_is_not_linked(tmp_path):
    writer = create_writer('"raw/t.csv"', 'os.path.join(os.environ["OUT"], "t.csv")')
    assert get_rules(tmp_path, {"prepare.py": writer, "run/train.py": create_reader('"../raw/t.csv"')}) == []


def test_relative_paths_of_the_writer_are_not_those_of_the_reader(tmp_path):
    reader = create_reader('"table.csv"', setup='lookup = pd.read_csv("../shared.csv")\n')
    files = {"a/prepare.py": create_writer('"../shared.csv"', '"table.csv"'), "b/train.py": reader}
    assert get_rules(tmp_path, files) == []


def test_exact_writer_without_lineage_shadows_a_sibling_directory(tmp_path):
    files = {"a/prepare.py": create_writer('"raw.csv"', '"data/t.csv"')}
    assert get_rules(tmp_path, files | {"b/train.py": create_reader('"data/t.csv"')}) == ["ML103"]
    plain_writer = f'{IMPORTS}pd.read_csv("source.csv").to_csv("data/t.csv")\n'
    assert get_rules(tmp_path, {"b/prepare.py": plain_writer}) == []
    assert get_rules(tmp_path, {}) == []  # from the cache


@pytest.mark.parametrize(
    "directory",
    [
        'Path(os.environ["OUT"]).parent',
        'os.path.dirname(os.path.abspath(os.environ["OUT"]))',
        'os.environ["OUT"] + "/.."',
        "Path.cwd().parent",
        "os.path.dirname(os.getcwd())",
    ],
)
def test_parent_of_another_directory_is_not_the_working_directory(tmp_path, directory):
    writer = create_writer('"raw.csv"', f'os.path.join({directory}, "t.csv")')
    assert get_rules(tmp_path, {"run/prepare.py": writer, "run/train.py": create_reader('"t.csv"')}) == []


def test_parent_of_the_working_directory_is_linked(tmp_path):
    writer = create_writer('"raw.csv"', 'Path.cwd().parent / "t.csv"')
    assert get_rules(tmp_path, {"run/prepare.py": writer, "train.py": create_reader('"t.csv"')}) == ["ML103"]
