"""Recognises modelled operations by name, without importing the engine.

An operation reads, splits, fits, predicts, scores or saves. A transform, such as a statistic, a sort or a
shift in time, changes the data that it is given.
"""

import re
from collections.abc import Mapping, Sequence

from mllint.project import operation_names
from mllint.sources.lexing import strip_comments_and_strings
from mllint.sources.magics import RUN_FUNCTION_NAME

_METHODS = frozenset(operation_names.METHODS.split())
_TRANSFORM_METHODS = frozenset(operation_names.TRANSFORM_METHODS.split())
_UNBOUND_FUNCTIONS = frozenset([*operation_names.UNBOUND_FUNCTIONS.split(), RUN_FUNCTION_NAME])
_FUNCTIONS, _TRANSFORM_FUNCTIONS = (
    {package: frozenset(names.split()) for package, names in table.items()}
    for table in (operation_names.FUNCTIONS_BY_PACKAGE, operation_names.TRANSFORM_FUNCTIONS_BY_PACKAGE)
)
_PACKAGES = frozenset(operation_names.PACKAGES.split())
# These functions of Kedro and Dagster import project modules that no import statement names.
_DISCOVERY_FUNCTIONS = ("find_pipelines", "load_assets_from_package_module")


def is_operation_method(name: str) -> bool:
    return name in _METHODS or name.startswith("predict_")


def is_data_method(name: str) -> bool:
    """Whether `name` is an operation or a transform."""
    return name in _TRANSFORM_METHODS or is_operation_method(name)


def is_operation_function(dotted_name: Sequence[str]) -> bool:
    """`dotted_name` holds the parts of a library function's qualified name, or of an unbound name."""
    is_foreign = len(dotted_name) > 1 and _get_package(dotted_name[0]) not in _PACKAGES
    return (not is_foreign and dotted_name[-1] in _UNBOUND_FUNCTIONS) or _is_listed(dotted_name, _FUNCTIONS)


def is_data_function(dotted_name: Sequence[str]) -> bool:
    """Whether `dotted_name` is an operation or a transform."""
    return is_operation_function(dotted_name) or _is_listed(dotted_name, _TRANSFORM_FUNCTIONS)


def _is_listed(dotted_name: Sequence[str], names_by_package: Mapping[str, frozenset[str]]) -> bool:
    *qualifiers, name = dotted_name
    return any(name in names_by_package.get(_get_package(part), ()) for part in qualifiers)


def _get_package(name: str) -> str:
    return operation_names.PACKAGES_BY_ALIAS.get(name, name)


def mentions_ml(code: str) -> bool:
    """Whether an identifier in `code` names a data library, an operation or training data."""
    if re.search(r"\n(?:import pandas|import numpy|from sklearn)", f"\n{code}"):
        return True  # a fast path for most ML code
    code = strip_comments_and_strings(code)
    identifiers = set(re.findall(r"\w+", code))
    return (
        not identifiers.isdisjoint(_PACKAGES)
        or not identifiers.isdisjoint(_DISCOVERY_FUNCTIONS)
        or not identifiers.isdisjoint(_UNBOUND_FUNCTIONS)
        or any(map(is_data_method, set(re.findall(r"\.[\s\\]*+(\w+)", code))))
        or any(
            re.search(rf"\b{alias}\s*\.", code)
            for alias in identifiers & operation_names.PACKAGES_BY_ALIAS.keys()
        )
        or "train" in " ".join(identifiers).lower().replace("constrain", "")
    )
