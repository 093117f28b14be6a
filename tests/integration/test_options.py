"""Paths, columns and branches that come from a configuration file, a command line or the environment."""

import pytest

import mllint

IMPORTS = """\
import argparse, configparser, dataclasses, json, os, tomllib
from pathlib import Path
import click, hydra, typer, yaml
import pandas as pd
from box import ConfigBox
from omegaconf import OmegaConf
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
"""
WRITER = f"""{IMPORTS}
table = pd.read_csv("raw.csv")
table[["age"]] = StandardScaler().fit_transform(table[["age"]])
table.to_csv("data/scaled.csv")
"""
TRAINER = f"""{IMPORTS}
def train(path):
    table = pd.read_csv(path)
    X_train, X_test, y_train, y_test = train_test_split(table[["age"]], table["label"])
    print(SVC().fit(X_train, y_train).score(X_test, y_test))
"""
FILES = {
    "pyproject.toml": "",
    "params.yaml": "table: data/FILE.csv\nscale: false\nmode: plain\nsteps: [impute]\ntarget: label\n",
    "config.json": '{"table": "data/FILE.csv"}',
    "records.json": '{"table": "data/FILE.csv"}',
    "app.toml": 'table = "data/FILE.csv"',
    "app.ini": "[DEFAULT]\nTable = data/FILE.csv\n[paths]\n",
    "conf/main.yaml": "defaults: [_self_, {io: local}]\nroot: data\nio: {table: other.csv}\n",
    "conf/io/local.yaml": "name: FILE\ntable: ${root}/${.name}.csv\n",
    "conf/flat.yaml": "root: data\ntable: ${root}/FILE.csv\n",
}
READERS = [
    'train(yaml.safe_load(open("params.yaml"))["table"])',
    'train(ConfigBox(yaml.safe_load((Path(__file__).parents[1] / "params.yaml").read_text())).table)',
    'train(argparse.Namespace(**json.load(open("config.json"))).table)',
    'train(tomllib.load(open("app.toml", "rb")).get("table"))',
    'ini = configparser.ConfigParser()\nini.read("app.ini")\ntrain(ini.get("paths", "Table"))',
    'train(OmegaConf.load("conf/flat.yaml").table)',
    '@hydra.main(config_path="../conf", config_name="main")\ndef main(cfg):\n    train(cfg.io.table)\nmain()',
    'train(os.environ.get("TABLE", "data/FILE.csv"))',
    'train(os.getenv("TABLE") or "data/FILE.csv")',
    'parser = argparse.ArgumentParser()\nparser.add_argument("-d", "--in-dir", type=Path, default="data")\n'
    'train(vars(parser.parse_args())["in_dir"] / "FILE.csv")',
    '@click.command()\n@click.option("--in-file", default="data/FILE.csv")\n'
    "def main(in_file):\n    train(in_file)\nmain()",
    'app = typer.Typer()\n@app.command()\ndef main(path: str = typer.Option("data/FILE.csv")):\n'
    "    train(path)\napp()",
    '@dataclasses.dataclass\nclass Paths:\n    table: str = dataclasses.field(default="data/FILE.csv")\n'
    "train(Paths().table)",
    "from pydantic import BaseModel\nclass Paths(BaseModel):\n    table: str\n"
    'train(Paths.model_validate(yaml.safe_load(open("params.yaml"))).table)',
]


def lint_project(root, sources, filename="scaled"):
    for name, text in (FILES | sources).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text.replace("FILE", filename))
    return [finding.rule for finding in mllint.lint_paths([root]).findings]


@pytest.mark.parametrize("reader", READERS)
def test_default_path_links_stages(reader, tmp_path):
    sources = {"src/scale.py": WRITER, "src/train.py": TRAINER + reader}
    assert lint_project(tmp_path, sources) == ["ML101"]
    assert lint_project(tmp_path, sources, "unscaled") == []


def test_json_data_file_is_not_read(tmp_path):
    reader = 'train(json.load(open("records.json"))["table"])'
    assert lint_project(tmp_path, {"src/scale.py": WRITER, "src/train.py": TRAINER + reader}) == []


@pytest.mark.parametrize(
    "condition",
    [
        'cfg["scale"]',
        'cfg["mode"].lower() == "scaled"',
        '"scale" in cfg["steps"]',
        'cfg.get("pca", False)',
    ],
)
def test_branch_on_option_is_possible(condition, tmp_path):
    source = f"""{IMPORTS}
cfg = yaml.safe_load(open("params.yaml"))
table = pd.read_csv("raw.csv")
X, y = table[["age"]], table["label"]
if {condition}:
    X = StandardScaler().fit_transform(X)
X_train, X_test, y_train, y_test = train_test_split(X, y)
SVC().fit(X_train, y_train).score(X_test, y_test)
"""
    assert lint_project(tmp_path, {"train.py": source}) == ["ML101"]


@pytest.mark.parametrize(("excluded", "expected"), [('cfg["target"]', []), ('cfg["mode"]', ["ML401"])])
def test_option_names_a_column(excluded, expected, tmp_path):
    source = f"""{IMPORTS}
cfg = yaml.safe_load(open("params.yaml"))
table = pd.read_csv("raw.csv")
X, y = table[[name for name in ["age", "label"] if name != {excluded}]], table[cfg["target"]]
X_train, X_test, y_train, y_test = train_test_split(X, y)
SVC().fit(X_train, y_train).score(X_test, y_test)
"""
    assert lint_project(tmp_path, {"train.py": source}) == expected


def test_hydra_instantiates_target(tmp_path):
    source = f"""{IMPORTS}
cfg = OmegaConf.load("conf/scaler.yaml")
table = pd.read_csv("raw.csv")
X = hydra.utils.instantiate(cfg.scaler).fit_transform(table[["age"]])
X_train, X_test, y_train, y_test = train_test_split(X, table["label"])
SVC().fit(X_train, y_train).score(X_test, y_test)
"""
    sources = {"train.py": source, "conf/scaler.yaml": "scaler: {_target_: sklearn.preprocessing.FILE}"}
    assert lint_project(tmp_path, sources, "MinMaxScaler") == ["ML101"]
    assert lint_project(tmp_path, sources, "Normalizer") == []


def test_malformed_configuration_is_a_gap(tmp_path):
    (tmp_path / "params.yaml").write_text("table: [")
    (tmp_path / "train.py").write_text(TRAINER + READERS[0])
    messages = [finding.message for finding in mllint.lint_paths([tmp_path], select=["ML004"]).findings]
    assert any("`params.yaml` could not be read: invalid YAML" in message for message in messages)


@pytest.mark.parametrize(
    ("library", "arguments"),
    [
        ("argparse.ArgumentParser", "-d other"),
        ("click", "--in-file=other.csv"),
        ("hydra", "io.name=other"),
        ("typer", "--path other.csv"),
    ],
)
def test_pipeline_argument_replaces_default(library, arguments, tmp_path):
    reader = next(reader for reader in READERS if library in reader)
    sources = {"src/scale.py": WRITER, "src/train.py": TRAINER + reader}
    pipeline = "stages:\n  train:\n    cmd: python src/train.py "
    assert lint_project(tmp_path, sources | {"dvc.yaml": pipeline}) == ["ML101"]
    assert lint_project(tmp_path, sources | {"dvc.yaml": pipeline + arguments}) == []
