import pytest

import mllint
from tests.support.fixture_markers import FIXTURES, copy_case
from tests.support.sample_projects import write_files

STAGES = """
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

def load():
    return pd.read_csv("ferries.csv")

def scale(table):
    table[["wind"]] = StandardScaler().fit_transform(table[["wind"]])
    return table

def train(table):
    X_train, X_test, y_train, y_test = train_test_split(table[["wind"]], table["delay"], random_state=0)
    return Ridge().fit(X_train, y_train).score(X_test, y_test)
"""
KEDRO_REGISTRY = """
from kedro.pipeline import Node, Pipeline
from stages import load, scale, train

def register_pipelines():
    loading = Pipeline([Node(load, None, "raw")])
    scaling = Pipeline([Node(scale, "raw", "table")])
    filling = Pipeline([Node(lambda table: table.fillna(0), "raw", "table")])
    training = Pipeline([Node(train, "table", "score")])
    return {pipelines}
"""


def list_rules(directory, files, **options):
    write_files(directory, {"pyproject.toml": "", "stages.py": STAGES, **files})
    result = mllint.lint_paths([str(directory)], **options)
    assert not result.errors
    return [finding.rule for finding in result.findings]


@pytest.mark.parametrize(
    ("pipelines", "expected"),
    [
        ('{"train": training, "scale": scaling, "load": loading}', ["ML101"]),
        ('{"__default__": loading + filling + training}', []),
        ('{"__default__": loading + filling + training, "scaled": scaling + training}', ["ML101"]),
        ('{"__default__": Pipeline(loading.nodes + scaling.nodes + training.nodes).tag("all")}', ["ML101"]),
        ('{"__default__": loading + scaling + Pipeline(training, namespace="other")}', []),
        ('{"__default__": Pipeline([Node(scale, "table", "raw")]) + scaling}', []),
    ],
)
def test_kedro_links_registered_pipelines_by_dataset_name(tmp_path, pipelines, expected):
    files = {"pipeline_registry.py": KEDRO_REGISTRY.format(pipelines=pipelines)}
    assert list_rules(tmp_path, files) == expected


def test_named_file_is_checked_with_the_registry_that_discovers_it(tmp_path):
    copy_case(FIXTURES / "ML101/kedro_discovered_pipelines_with_namespace", tmp_path)
    result = mllint.lint_paths([str(tmp_path / "src/harbour/pipelines/scaling/pipeline.py")])
    assert [finding.rule for finding in result.findings] == ["ML101"]


def test_new_kedro_catalog_file_invalidates_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pipelines = '{"__default__": loading + scaling + Pipeline(training, inputs={"table": "alias"})}'
    files = {"pipeline_registry.py": KEDRO_REGISTRY.format(pipelines=pipelines), "conf/base/catalog.yml": ""}
    assert list_rules(tmp_path, files, cache=True) == []
    catalog = "table: {filepath: table.csv}\nalias: {filepath: table.csv}\n"
    assert list_rules(tmp_path, {"conf/base/catalog_tables.yml": catalog}, cache=True) == ["ML101"]


@pytest.mark.parametrize(
    "body",
    [
        "task(train)(task(scale)(task(load)()))",
        "task(train).expand(table=task(lambda table: [scale(table)])(task(load)()))",
        """
first = PythonOperator(task_id="scale", python_callable=lambda ti: ti.xcom_push("table", scale(load())))
PythonOperator(task_id="train", python_callable=train, op_args=[first.output["table"]])
""",
        """
def pull_table():
    return train(get_current_context()["ti"].xcom_pull(key="table"))
last = PythonOperator(task_id="train", python_callable=pull_table)
first = PythonOperator(task_id="scale", python_callable=lambda ti: ti.xcom_push("table", scale(load())))
chain(first, EmptyOperator(task_id="wait"), last)
""",
    ],
)
def test_airflow_passes_data_between_tasks(tmp_path, body):
    header = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import chain, get_current_context, task
from stages import load, scale, train
"""
    # The directory `airflow` must not shadow the library.
    assert list_rules(tmp_path, {"airflow/dags/training.py": header + body}) == ["ML101"]


def test_dagster_loads_assets_from_package(tmp_path):
    header = "from dagster import asset\nimport stages\n@asset\n"
    files = {
        "assets/__init__.py": "",
        "assets/first.py": header + "def score(scaled):\n    return stages.train(scaled)\n",
        "assets/second.py": header + "def scaled():\n    return stages.scale(stages.load())\n",
        "definitions.py": "import assets, dagster\ndagster.load_assets_from_package_module(assets)\n",
    }
    assert list_rules(tmp_path, files) == ["ML101"]


def test_metaflow_foreach_passes_each_item_as_input(tmp_path):
    flow = """
from metaflow import FlowSpec, step
import stages

class Flow(FlowSpec):
    @step
    def start(self):
        self.tables = [stages.scale(stages.load())]
        self.next(self.fit, foreach="tables")

    @step
    def fit(self):
        self.score = stages.train(self.input)
        self.next(self.end)

    @step
    def end(self, inputs):
        print([branch.score for branch in inputs])
"""
    assert list_rules(tmp_path, {"flow.py": flow}) == ["ML101"]
