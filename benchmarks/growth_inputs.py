"""Generates projects that grow along one dimension, such as columns, splits or modules."""

import json
from collections.abc import Callable
from functools import partial
from textwrap import indent
from typing import NamedTuple

HEADER = """import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.preprocessing import StandardScaler
"""
LOAD = 'df = pd.read_csv("data.csv")\n'
FEATURES = 'X, y = df.drop(columns="label"), df["label"]\n'
SCALE = "X = StandardScaler().fit_transform(X)\n"
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
SCORE = "model = LogisticRegression().fit(X_train, y_train)\nprint(model.score(X_test, y_test))\n"
PIPELINE = FEATURES + SCALE + SPLIT + SCORE
FILL = 'df["c{i}"] = df["c{i}"].fillna(df["c{i}"].mean())\n'


class InputGenerator(NamedTuple):
    generate_files: Callable[[int], dict[str, str]]  # from a size to the text of each path
    base_size: int = 100


def generate_script(prefix: str, template: str, suffix: str, size: int) -> dict[str, str]:
    """Repeat `template` `size` times. `{i}` is the repetition's index, and `{j}` the next index."""
    body = "".join(template.format(i=index, j=index + 1) for index in range(size))
    return {"main.py": HEADER + prefix + body + suffix}


def create_script_generator(template: str, prefix: str = LOAD, suffix: str = PIPELINE) -> InputGenerator:
    return InputGenerator(partial(generate_script, prefix, template, suffix))


def generate_notebook(cell_count: int) -> dict[str, str]:
    sources = [HEADER, LOAD, *(f'df["c{index}"].value_counts()' for index in range(cell_count)), PIPELINE]
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": source} for source in sources]
    return {"main.ipynb": json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})}


def generate_nested_loops(depth: int) -> dict[str, str]:
    loops = "".join(f"{'    ' * level}for p{level} in [1, 2, 3]:\n" for level in range(depth))
    return {"main.py": HEADER + LOAD + loops + indent(PIPELINE, "    " * depth)}


def generate_grid_search(value_count: int) -> dict[str, str]:
    values = list(range(value_count))
    loops = "".join(f"{'    ' * level}for p{level} in {values}:\n" for level in range(5))
    return {"main.py": HEADER + LOAD + loops + indent(PIPELINE.replace("state=0", "state=p0"), "    " * 5)}


def generate_modules(module_count: int) -> dict[str, str]:
    files = {"package/__init__.py": ""}
    for index in range(module_count):
        names = [f"m{(index + offset) % module_count}" for offset in (1, 2, 7)]
        body = f"{LOAD}df = {names[0]}.clean({names[1]}.clean(df))\n{PIPELINE}"
        files[f"package/m{index}.py"] = (
            f"{HEADER}from package import {', '.join(names)}\n"
            f"def clean(df):\n    df['c{index}'] = df['c{index}'].fillna(0)\n    return df\n"
            f"def run():\n{indent(body, '    ')}"
        )
    return files


def generate_star_imports(module_count: int) -> dict[str, str]:
    return {"package/__init__.py": ""} | {
        f"package/m{index}.py": f"{HEADER}from package.m{(index + 1) % module_count} import *\n"
        f"def run_{index}():\n{indent(LOAD + PIPELINE, '    ')}"
        for index in range(module_count)
    }


def generate_saved_chain(stage_count: int) -> dict[str, str]:
    stage = HEADER + 'df = pd.read_csv("data/d{i}.csv")\n' + FILL + 'df.to_csv("data/d{j}.csv")\n'
    files = {f"stage{index}.py": stage.format(i=index, j=index + 1) for index in range(stage_count)}
    load = LOAD.replace("data.csv", f"data/d{stage_count}.csv")
    return files | {"train.py": HEADER + load + FEATURES + SPLIT + SCORE}


GENERATORS = {
    "cells": InputGenerator(generate_notebook),
    "columns": create_script_generator('df["f{i}"] = df["a{i}"] * df["b{i}"]\n'),
    "column_chain": create_script_generator('df["f{j}"] = df["f{i}"] * df["b{i}"]\n'),
    "fills": create_script_generator(FILL, suffix=FEATURES + SPLIT + SCORE),
    "test_fills": create_script_generator(
        FILL.replace("df", "train") + FILL.replace("df", "test"),
        'train = pd.read_csv("train.csv")\ntest = pd.read_csv("test.csv")\n',
        'model = LogisticRegression().fit(train.drop(columns="label"), train["label"])\n'
        'print(model.score(test.drop(columns="label"), test["label"]))\n',
    ),
    "models": create_script_generator(
        SCORE.replace("model", "model_{i}").replace("()", "(C={j})"), LOAD + FEATURES + SCALE + SPLIT, ""
    ),
    "splits": create_script_generator(SPLIT.replace("=0", "={i}") + SCORE, LOAD + FEATURES + SCALE, ""),
    "findings": create_script_generator(LOAD.replace("data", "data{i}") + PIPELINE, "", ""),
    "findings_one_table": create_script_generator(
        'X, y = df[["a{i}", "b{i}"]], df["label"]\n' + SCALE + SPLIT + SCORE, suffix=""
    ),
    "cross_validations": create_script_generator(
        "print(cross_val_score(LogisticRegression(C={j}), X, y).mean())\n", LOAD + FEATURES + SCALE, ""
    ),
    "loop_nest": InputGenerator(generate_nested_loops, 2),
    "grid_search": InputGenerator(generate_grid_search, 3),
    "filters": create_script_generator('df = df[df["c{i}"] < df["c{i}"].quantile(0.99)]\n'),
    "branches": create_script_generator(
        "if options.use_{i}:\n    " + FILL + 'else:\n    df = df[df["c{i}"] > 0]\n', "import options\n" + LOAD
    ),
    "concats": create_script_generator('df = pd.concat([df, pd.read_csv("part{i}.csv")])\n'),
    "self_concats": create_script_generator('df = pd.concat([df[df["c{i}"] == 0], df[df["c{i}"] == 1]])\n'),
    "merges": create_script_generator(
        'df = df.merge(df.groupby("k{i}")["v{i}"].mean().reset_index(), on="k{i}", how="left")\n'
    ),
    "modules": InputGenerator(generate_modules, 20),
    "star_modules": InputGenerator(generate_star_imports, 20),
    "saved_chain": InputGenerator(generate_saved_chain, 20),
    "large_code": create_script_generator("value_{i} = [1, 2, 3, 4]\n"),
    "deep_expression": create_script_generator(' + df["c{i}"]', LOAD + 'df["sum"] = 0', "\n" + PIPELINE),
}
