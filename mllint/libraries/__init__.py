"""Handlers and tables, in one module per library. Importing this package populates the registry."""

# ruff: noqa: F401
from mllint.libraries import (
    bayes_opt,
    catboost,
    category_encoders,
    command_lines,
    configuration,
    feature_engine,
    forecasting,
    gensim,
    huggingface_datasets,
    hydra,
    imblearn,
    keras,
    keras_tuner,
    lightgbm,
    lightning,
    market_data,
    numpy,
    optuna,
    pandas,
    polars,
    pytorch,
    scipy,
    seaborn,
    sklearn_compatible,
    spark,
    spark_windows,
    statsmodels,
    tensorflow,
    transformers,
    xgboost,
)
from mllint.libraries.sklearn import datasets, estimators, metrics, model_selection, preprocessing
from mllint.semantics.estimators import boosting, networks, splitting, tuning
from mllint.semantics.python import builtins, operators, standard_library, strings, type_tests
from mllint.semantics.tabular import (
    aggregation,
    array_construction,
    column_expressions,
    concatenation,
    file_io,
    function_application,
    methods,
    ordering,
    row_filters,
    time_series,
)
