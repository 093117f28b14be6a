import pytest

from mllint.project.import_resolution import Project
from mllint.project.script_commands import find_script_arguments
from tests.support.sample_projects import write_files

AZUREML_PIPELINE = """
type: pipeline
inputs:
  raw: {type: uri_file, path: data/raw.csv}
outputs:
  table:
jobs:
  prepare:
    code: ../src
    command: python prepare.py ${{inputs.source}} ${{outputs.table}}
    inputs:
      source: ${{parent.inputs.raw}}
    outputs:
      table: ${{parent.outputs.table}}
  train:
    component: file:./component.yml
    inputs:
      table: ${{parent.jobs.prepare.outputs.table}}
"""
AZUREML_COMPONENT = """
inputs:
  table: {type: uri_folder}
  seed: {type: integer, default: 7, optional: true}
code: ../src
command: python train.py ${{inputs.table}} $[[--seed ${{inputs.seed}}]]
"""


def find_arguments(directory, files, script="src/train.py"):
    write_files(directory, {"pyproject.toml": "", script: "", **files})
    return find_script_arguments(Project(), str(directory / script))


@pytest.mark.parametrize(
    ("stage", "expected"),
    [
        ("cmd: python src/train.py 'a b.csv' --seed=1", ["a b.csv", "--seed=1"]),
        ("cmd: uv run python -m src.train ${paths.tables[1]} > log.txt", ["second.csv"]),
        ("cmd: cd src && python train.py a.csv && python other.py b.csv", ["a.csv"]),
        ("wdir: src\n    cmd: [mkdir out, python train.py a.csv]", ["a.csv"]),
        ("cmd: python src/train.py ${missing} $HOME/a.csv b.csv", [None, None, "b.csv"]),
        ("foreach: [a, b]\n    do:\n      cmd: python src/train.py ${item}.csv c.csv", [None, "c.csv"]),
        ("cmd: [python src/train.py a.csv c.csv, python src/train.py b.csv c.csv]", [None, "c.csv"]),
        ("cmd: python other/train.py a.csv", None),
        ("cmd: python src/train.py 'unclosed", None),
        ("cmd: [", None),
    ],
)
def test_dvc_stage_binds_arguments(tmp_path, stage, expected):
    files = {
        "dvc.yaml": f"stages:\n  train:\n    {stage}\n",
        "params.yaml": "paths:\n  tables: [first.csv, second.csv]\n",
    }
    assert find_arguments(tmp_path, files) == expected


def test_mlproject_entry_point_binds_parameter_defaults(tmp_path):
    document = """
entry_points:
  main:
    parameters:
      table: {type: path, default: a.csv}
      alpha: float
    command: python src/train.py {table} {alpha}
"""
    assert find_arguments(tmp_path, {"MLproject": document}) == ["a.csv", None]


def test_azureml_jobs_share_the_path_of_a_bound_output(tmp_path):
    files = {"azureml/pipeline.yml": AZUREML_PIPELINE, "azureml/component.yml": AZUREML_COMPONENT}
    source, output_path = find_arguments(tmp_path, files, "src/prepare.py")
    assert source == "data/raw.csv"
    assert output_path.startswith("azureml://")
    assert find_arguments(tmp_path, files) == [output_path, "--seed", "7"]
