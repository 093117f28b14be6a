"""Data keeps its provenance through SQL tables, S3 objects and MLflow's stores."""

import pytest

import mllint

IMPORTS = """\
import boto3, mlflow, sqlite3
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC
s3, connection = boto3.client("s3"), sqlite3.connect("bank.db")
"""
PREPARE = 'table = pd.read_csv("raw.csv")\ntable = table.fillna(table.mean())\n'
TRAIN = """
a, b, c, d = train_test_split(table.drop(columns="default"), table["default"])
print(SVC().fit(a, c).score(b, d))
"""
TO_SQL = 'table.to_sql("loans", connection)'


def find_rules(directory, writer, reader):
    (directory / "writer.py").write_text(IMPORTS + writer)
    (directory / "reader.py").write_text(IMPORTS + reader)
    result = mllint.lint_paths(directory, cache=False, jobs=1)
    assert not result.errors
    return [finding.rule for finding in result.findings]


@pytest.mark.parametrize(
    ("save", "load", "expected"),
    [
        (TO_SQL, 'table = pd.read_sql("SELECT * FROM loans;", connection)', ["ML104"]),
        (TO_SQL, 'table = pd.read_sql_table("loans", connection)', ["ML104"]),
        (TO_SQL, 'table = pd.read_sql("SELECT * FROM clients", connection)', []),
        (
            's3.put_object(Bucket="bank", Key="loans.csv", Body=table.to_csv())',
            'table = pd.read_csv(s3.get_object(Bucket="bank", Key="loans.csv")["Body"])',
            ["ML104"],
        ),
        (
            'table.to_csv("upload.csv")\ns3.upload_file("upload.csv", "bank", "loans.csv")',
            's3.download_file("bank", "loans.csv", "local.csv")\ntable = pd.read_csv("local.csv")',
            ["ML104"],
        ),
        ('table.to_csv("s3://bank/loans.csv")', 'table = pd.read_csv("s3://archive/loans.csv")', []),
    ],
)
def test_table_is_linked_by_its_name(save, load, expected, tmp_path):
    assert find_rules(tmp_path, PREPARE + save, load + TRAIN) == expected


@pytest.mark.parametrize(
    ("uri", "expected"), [("runs:/1f/svc", ["ML303"]), ("models:/risk/2", ["ML303"]), ("models:/churn/2", [])]
)
def test_logged_model_is_linked_by_its_uri(uri, expected, tmp_path):
    writer = """\
table = pd.read_csv("raw.csv")
train_test_split(table)[1].to_csv("test.csv")
model = SVC().fit(table[["age"]], table["default"])
mlflow.sklearn.log_model(model, name="svc", registered_model_name="risk")
"""
    reader = f"""\
test = pd.read_csv("test.csv")
print(mlflow.sklearn.load_model("{uri}").score(test[["age"]], test["default"]))
"""
    assert find_rules(tmp_path, writer, reader) == expected
