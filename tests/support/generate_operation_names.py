"""Generates `mllint/project/operation_names.py` from the library registry. Run it after changing a model."""

import sys
import textwrap
from pathlib import Path

from mllint.libraries import numpy, pandas, polars, scipy, spark, statsmodels
from mllint.libraries.sklearn import preprocessing
from mllint.semantics import dispatch
from mllint.semantics.estimators import base, models
from mllint.semantics.registry import (
    DATA_METHOD_HANDLERS,
    ESTIMATOR_SPECS,
    FUNCTION_HANDLERS,
    REFERENCE_METHOD_HANDLERS,
    SPLITTERS,
)

OUTPUT_PATH = Path(__file__).parents[2] / "mllint/project/operation_names.py"

# These modules and handlers only rearrange values. Those in any other module count as operations.
STRUCTURAL_MODULES = {
    "array_construction",
    "builtins",
    "column_expressions",
    "column_methods",
    "command_lines",
    "concatenation",
    "configuration",
    "hydra",
    "function_application",
    "methods",
    "operators",
    "predicates",
    "recoding",
    "row_filters",
    "row_iteration",
    "standard_library",
    "strings",
}
STRUCTURAL_HANDLERS = {
    numpy._handle_arange,
    numpy._handle_array,
    numpy._handle_constant_array,
    numpy._handle_linspace,
    numpy._handle_setdiff1d,
    numpy._handle_random_generator,
    numpy._handle_random_numbers,
    numpy._handle_vectorize,
    numpy._handle_where_function,
    pandas._handle_get_dummies,
    pandas._handle_factorize,
    pandas._handle_dataframe,
    polars._handle_exclude,
    polars._handle_col,
    polars._handle_column_function,
    spark._handle_except_all,
    spark._handle_increasing_id,
    statsmodels._handle_add_constant,
}
# These modules and handlers transform data. That leads to a finding only together with an operation.
TRANSFORM_MODULES = {"aggregation", "ordering", "time_series"}
TRANSFORM_HANDLERS = {
    numpy._handle_choice,
    numpy._handle_permutation,
    pandas._handle_date_range,
    pandas._handle_forward_window_indexer,
    pandas._handle_qcut,
    pandas._handle_to_datetime,
    scipy._handle_correlation,
    scipy._handle_correlation_test,
    preprocessing._handle_sklearn_resample,
    preprocessing._handle_feature_scoring,
}
OTHER_TRANSFORMS = {"fillna", "fill_null", "iloc", "merge_asof", "join_asof"}
# Exceptions in those modules, and the methods that library objects dispatch by name outside the registry.
OTHER_OPERATIONS = {
    *("optimize", "sample"),
    *("fit_transform", "fit_predict", "fit_resample", "fit_sample"),
}
# These handlers are in a module of operations, but only convert a value.
CONVERSIONS = {"dumps", "loads", "date", "datetime"}
BUILTIN_METHODS = {name for builtin_type in (str, list, dict, set) for name in dir(builtin_type)}


def is_listed(handler, module_names, handlers):
    return handler in handlers or handler.__module__.rpartition(".")[2] in module_names


def format_words(words, indent):
    lines = textwrap.wrap(" ".join(sorted(words)), 100 - indent)
    return f'"""\n{"".join(f"{' ' * indent}{line}\n" for line in lines)}{" " * indent}"""'


def format_table(names_by_package):
    entries = (
        f'    "{package}": {format_words(names, 8)},\n' for package, names in sorted(names_by_package.items())
    )
    return f"{{\n{''.join(entries)}}}"


def generate_source():
    functions, transform_functions = {}, {}
    for (package, name), handler in FUNCTION_HANDLERS.items():
        if (
            not is_listed(handler, STRUCTURAL_MODULES, STRUCTURAL_HANDLERS)
            and name not in CONVERSIONS
            and package != "builtins"
        ):
            is_transform = is_listed(handler, TRANSFORM_MODULES, TRANSFORM_HANDLERS)
            (transform_functions if is_transform else functions).setdefault(package, set()).add(name)
    method_handlers = DATA_METHOD_HANDLERS | REFERENCE_METHOD_HANDLERS
    transforms = {
        name
        for name, handler in method_handlers.items()
        if is_listed(handler, TRANSFORM_MODULES, TRANSFORM_HANDLERS)
    } | OTHER_TRANSFORMS
    methods = {
        name
        for name, handler in method_handlers.items()
        if not is_listed(handler, STRUCTURAL_MODULES, STRUCTURAL_HANDLERS)
    } - transforms
    methods |= {
        *models.FIT_METHODS,
        *models.PREDICT_METHODS,
        *models.SCORE_METHODS,
        *base._TRANSFORMER_FIT_METHODS,
        *OTHER_OPERATIONS,
    }
    serializers = {package for package, names in functions.items() if "dump" in names}
    packages = {*functions, *transform_functions, *ESTIMATOR_SPECS} - (sys.stdlib_module_names - serializers)
    candidates = {
        name for names in (*functions.values(), *transform_functions.values()) for name in names
    } | SPLITTERS.keys()
    unbound_names = {
        name
        for name in candidates
        if (guess := dispatch.infer_unbound_name(name, [])) is not None and guess.package != "builtins"
    }
    aliases = {
        alias: target.partition(".")[0] for alias, target in dispatch._CONVENTIONAL_IMPORT_ALIASES.items()
    }
    aliases = {alias: package for alias, package in sorted(aliases.items()) if package in packages}
    alias_entries = "".join(f'    "{alias}": "{package}",\n' for alias, package in aliases.items())
    return (
        '"""Generated by `python -m tests.support.generate_operation_names`. Do not edit."""\n\n'
        "# fmt: off\n"
        f"PACKAGES = {format_words(packages, 4)}\n"
        f"UNBOUND_FUNCTIONS = {format_words(unbound_names | SPLITTERS.keys(), 4)}\n"
        f"METHODS = {format_words(methods - BUILTIN_METHODS, 4)}\n"
        f"TRANSFORM_METHODS = {format_words(transforms - methods - BUILTIN_METHODS, 4)}\n"
        f"FUNCTIONS_BY_PACKAGE = {format_table(functions)}\n"
        f"TRANSFORM_FUNCTIONS_BY_PACKAGE = {format_table(transform_functions)}\n"
        f"PACKAGES_BY_ALIAS = {{\n{alias_entries}}}\n"
    )


if __name__ == "__main__":
    OUTPUT_PATH.write_text(generate_source(), "utf-8")
