"""Preconditions on later code for a rewrite that changes a value's row count, column count or index."""

import ast
from collections.abc import Container, Iterable

from mllint.domain.name_heuristics import infer_role
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.propagation import CONTAINER_METHODS, Propagation
from mllint.fixes.analysis.statements import DEFINITION_NODES
from mllint.fixes.analysis.syntax_queries import (
    FIT_METHODS,
    RESAMPLE_METHODS,
    evaluate_literal,
    get_argument,
    get_callee_name,
    get_chain_base,
    get_identifier,
    get_receiver,
    is_call,
    require_condition,
    require_instance,
)
from mllint.fixes.analysis.table_inference import is_column_attribute
from mllint.fixes.patterns.estimators import is_transformer
from mllint.fixes.patterns.split_calls import CROSS_VALIDATION_FUNCTIONS
from mllint.fixes.patterns.statistics import STATISTIC_FUNCTIONS

PREDICTION_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")
OUTPUT_CALLS = ("print", "display", "info", "debug", "format")
ARRAY_CONVERSIONS = ("to_numpy", "array", "asarray", "tolist", "tensor")
_ESTIMATOR_METHODS = (
    *FIT_METHODS,
    *RESAMPLE_METHODS,
    *PREDICTION_METHODS,
    "transform",
    "inverse_transform",
    "score",
    "evaluate",
)
_METRIC_SUFFIXES = (
    "score",
    "_error",
    "_loss",
    "_report",
    "_curve",
    "confusion_matrix",
    "evaluate",
    "cross_validate",
)
_DATA_KEYWORDS = ("X", "x", "y", "data", "label", "index", "groups", "hue", "c", "base_margin", "exog", None)
_COLUMN_KEYWORDS = ("columns", "labels", "tick_label", "feature_names", "feature_name")
_NAME_KEYWORDS = (*_COLUMN_KEYWORDS, "index", "by", "subset", "items", "x", "y")
_NAME_METHODS = ("drop", "pop", "get", "filter", "groupby", "sort_values", "set_index", "query", "eval")
_FEATURE_CONSUMERS = (*PREDICTION_METHODS, "score", "evaluate", "transform", *FIT_METHODS)
_MODEL_PROPERTIES = ("best_params_", "best_score_", "cv_results_", "history", "classes_")
_CONCATENATIONS = ("concat", "concatenate", "hstack", "column_stack", "merge", "join")
_WIDTH_KEYWORDS = (
    *("input_dim", "input_shape", "input_size", "in_features", "shape", "n_features", "n_components", "k"),
    *("max_features", "n_features_to_select", "feature_names", "monotone_constraints", "monotonic_cst"),
    *("categorical_features", "cat_features", "categorical_feature"),
)
_POSITIONAL_WIDTH = ("Linear", "Input", "InputLayer", "PCA", "TruncatedSVD", "NMF", "FastICA", "KernelPCA")


def is_metric(node: ast.AST | None) -> bool:
    return get_callee_name(node).endswith(_METRIC_SUFFIXES)


def is_display_expression(node: ast.AST) -> bool:
    is_formatted = isinstance(node, ast.BinOp) and isinstance(evaluate_literal(node.left), str)
    return is_formatted or isinstance(node, ast.FormattedValue) or is_call(node, *OUTPUT_CALLS)


def _reads_shape(node: ast.AST, *keys: str) -> bool:
    is_shape = isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") == "shape"
    return is_shape and ast.unparse(getattr(node, "slice", node)) in keys


def _is_row_aggregate(node: ast.AST) -> bool:
    """Return whether the shape of `node` is independent of the row count of its operands."""
    is_statistic = is_call(node, *STATISTIC_FUNCTIONS) and evaluate_literal(
        get_argument(node, None, "axis")
    ) in (None, 0)
    is_summary = is_call(node, "fit", "value_counts", "unique", "Counter", "bincount", "compute_class_weight")
    is_layout = getattr(node, "attr", "") in ("columns", "dtypes") or _reads_shape(node, "1", "2", "-1", "1:")
    return is_statistic or is_summary or is_layout or is_metric(node) or is_display_expression(node)


def require_row_count_independence(
    analysis: DefUseAnalysis, resized: Iterable[ast.AST], held_out_loads: Iterable[ast.AST] = ()
) -> None:
    """Raise `FixNotApplicableError` if `resized` may be combined with a value of the old row count.

    `held_out_loads` read held-out sets, which keep their rows and may share a container with `resized`.
    """
    resized = list(resized)
    # A maximum may be the last training date, from which later code selects the other rows.
    propagation = Propagation(
        analysis, resized, lambda node: _is_row_aggregate(node) and not is_call(node, "max")
    )
    aligned = propagation.nodes
    held_out_nodes = Propagation(
        analysis, held_out_loads, lambda node: _is_row_aggregate(node) or _is_size(node)
    ).nodes
    for node, consumer in propagation.edges:
        statement = analysis.get_statement(consumer).node
        is_stored = isinstance(getattr(consumer, "ctx", None), ast.Store) or consumer is statement
        if is_stored and (isinstance(consumer, ast.Subscript) or isinstance(statement, ast.AugAssign)):
            # The target depends on `resized` from here on, so its definition shows its row count.
            base = get_chain_base(getattr(statement, "target", consumer))
            target = analysis.resolve_name(base) if isinstance(base, ast.Name) else base
            is_resized = (
                (target is not base and target in aligned) or base in resized or type(target) is ast.Dict
            )
            value = require_instance(
                getattr(statement, "value", None), ast.expr, "the statement is not an assignment"
            )
            require_condition(
                is_resized and (value in aligned or _is_row_count_independent(analysis, value)),
                f"the assignment on line {statement.lineno} may require the old row count",
            )
        elif is_stored:
            continue
        elif is_call(consumer, "reshape", "view"):
            sizes = [item for argument in consumer.args for item in getattr(argument, "elts", [argument])]
            require_condition(
                not sizes or sizes[0] in aligned or evaluate_literal(sizes[0]) == -1,
                "`reshape` has a fixed size",
            )
        elif isinstance(consumer, ast.Compare) and _is_size(node):
            operands = (consumer.left, *consumer.comparators)
            require_condition(
                all(operand in aligned or evaluate_literal(operand) == 0 for operand in operands),
                f"line {consumer.lineno} compares a row count that the fix changes",
            )
        elif isinstance(consumer, ast.Subscript) and getattr(node, "attr", "") == "index":
            require_condition(
                getattr(consumer.value, "attr", "") == "loc" or node is consumer.value,
                f"line {consumer.lineno} uses index labels without `loc`",
            )
        elif not (isinstance(consumer, ast.Subscript) and node is consumer.value):
            for operand in _find_operands(analysis, consumer, _DATA_KEYWORDS):
                is_grouped = operand in held_out_nodes and isinstance(
                    consumer, ast.List | ast.Tuple | ast.Dict
                )
                is_aligned = operand in aligned or is_grouped or _is_row_count_independent(analysis, operand)
                require_condition(is_aligned, f"`{ast.unparse(operand)}` may keep the old row count")


def _is_size(node: ast.AST) -> bool:
    return is_call(node, "len") or getattr(node, "attr", "") in ("shape", "size") or _reads_shape(node, "0")


def _find_operands(
    analysis: DefUseAnalysis, consumer: ast.AST, keywords: Container[str | None]
) -> list[ast.expr]:
    """Return the operands of `consumer` whose shapes may have to agree."""
    if is_display_expression(consumer) or (
        is_display_expression(analysis.parents.get(consumer, consumer)) and type(consumer) is ast.Tuple
    ):
        return []
    if isinstance(consumer, ast.Call):
        data_keywords = (
            keyword
            for keyword in consumer.keywords
            if keyword.arg in keywords or _is_weight(keyword.arg or "")
        )
        operands = [
            *consumer.args[is_call(consumer, *CROSS_VALIDATION_FUNCTIONS) :],
            *(keyword.value for keyword in data_keywords),
        ]
        is_opaque = is_call(consumer, *_ESTIMATOR_METHODS, *CONTAINER_METHODS, "split", "plot", "scatter")
        if isinstance(consumer.func, ast.Attribute) and not is_opaque:
            operands.append(consumer.func.value)
        return operands
    if isinstance(consumer, ast.Subscript):
        return [consumer.value]
    if isinstance(consumer, ast.BinOp | ast.Compare | ast.List | ast.Tuple | ast.Dict | ast.Slice):
        return [child for child in ast.iter_child_nodes(consumer) if isinstance(child, ast.expr)]
    return []


def _is_weight(keyword: str) -> bool:
    return "weight" in keyword and keyword != "class_weight"


def _is_row_count_independent(analysis: DefUseAnalysis, node: ast.expr) -> bool:
    """Return whether `node` cannot have one item for each row."""
    if isinstance(node, ast.List | ast.Tuple | ast.Slice | ast.BinOp | ast.UnaryOp):
        children = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        is_repeated = isinstance(node, ast.BinOp) and any(isinstance(child, ast.List) for child in children)
        return not is_repeated and all(_is_row_count_independent(analysis, child) for child in children)
    return (
        _is_row_aggregate(node)
        or _is_scalar(analysis, node)
        or isinstance(analysis.evaluate_constant(node), list)
    )


def _is_scalar(analysis: DefUseAnalysis, node: ast.expr) -> bool:
    """Return whether `node` is a number, a string, a callable, a module or an estimator."""
    value = analysis.resolve_name(node)
    if value is not node:
        return _is_scalar(analysis, value) or is_call(value, *STATISTIC_FUNCTIONS)
    if isinstance(node, ast.Call):
        return get_callee_name(node)[:1].isupper() and not is_call(node, "DataFrame", "Series")
    definition = (
        analysis.find_definition(analysis.get_statement(node), get_identifier(node))
        if get_identifier(node)
        else None
    )
    is_callable = isinstance(node, ast.Lambda) or (
        definition and isinstance(definition.node, DEFINITION_NODES)
    )
    is_imported = analysis.get_qualified_name(node).partition(".")[0] in (
        "numpy",
        "pandas",
        "torch",
        "matplotlib",
        "seaborn",
    )
    is_literal = isinstance(node, ast.Constant | ast.JoinedStr) or isinstance(
        evaluate_literal(node), int | float
    )
    return bool(is_callable or is_imported or is_literal or get_identifier(node) in ("float", "int", "str"))


def _is_column_aggregate(node: ast.AST) -> bool:
    is_row_count = is_call(node, "len") and getattr(node.args[0], "attr", "") != "columns"
    is_row_property = is_row_count or _reads_shape(node, "0") or getattr(node, "attr", "") == "index"
    is_result = is_call(node, *PREDICTION_METHODS, "cross_val_predict") or is_metric(node)
    is_model_property = getattr(node, "attr", "") in _MODEL_PROPERTIES
    return is_row_property or is_result or is_model_property or is_display_expression(node)


def require_width_independence(
    analysis: DefUseAnalysis, seeds: Iterable[ast.AST], *, keeps_names: bool
) -> None:
    """Raise `FixNotApplicableError` if later code may depend on the column count or order of `seeds`.

    `keeps_names` is true if every column that later code selects by name still exists.
    """
    seeds = list(seeds)
    propagation = Propagation(analysis, seeds, _is_column_aggregate, (*CONTAINER_METHODS, *FIT_METHODS))
    for node, consumer in propagation.edges:
        if is_call(consumer, *_FEATURE_CONSUMERS):
            _require_new_columns(consumer, propagation, seeds)
        elif is_call(consumer, "reshape", "view"):
            sizes = (
                analysis.evaluate_constant(child)
                for child in ast.walk(consumer)
                if isinstance(child, ast.expr)
            )
            require_condition(
                not any(type(size) is int and size > 1 for size in sizes), "`reshape` has a fixed size"
            )
        elif isinstance(consumer, ast.Subscript) and node is consumer.value:
            key = consumer.slice.elts[-1] if isinstance(consumer.slice, ast.Tuple) else consumer.slice
            is_rows = key is consumer.slice and _selects_rows(node, key)
            is_named = keeps_names and isinstance(analysis.evaluate_constant(key), str)
            is_all = ast.unparse(key) in (":", "::-1")
            require_condition(
                is_rows or is_named or is_all or key in propagation.nodes,
                f"the column selected on line {consumer.lineno} may be missing or shifted",
            )
        elif isinstance(consumer, ast.Tuple | ast.List) and isinstance(consumer.ctx, ast.Store):
            require_condition(
                getattr(node, "attr", "") == "shape" or is_call(node, *RESAMPLE_METHODS),
                f"line {consumer.lineno} unpacks a fixed number of columns",
            )
        elif not _accepts_any_width(analysis, consumer):
            for operand in _find_operands(analysis, consumer, (*_COLUMN_KEYWORDS, "index", "x", "y", None)):
                is_free = (
                    _is_scalar(analysis, operand)
                    or _is_column_aggregate(operand)
                    or type(operand) is ast.Slice
                )
                is_free = is_free and not (isinstance(consumer, ast.Compare) and evaluate_literal(operand))
                require_condition(
                    operand in propagation.nodes or is_free,
                    f"`{ast.unparse(operand)}` may have the old width",
                )
    _require_derived_sizes(analysis, propagation)


def require_column_name_independence(analysis: DefUseAnalysis, seeds: list[ast.AST]) -> None:
    """Raise `FixNotApplicableError` if later code assumes which columns the selector output `seeds` has."""
    propagation = Propagation(analysis, seeds, _is_column_aggregate, (*CONTAINER_METHODS, *FIT_METHODS))
    for _, consumer in propagation.edges:
        if is_call(consumer, *_FEATURE_CONSUMERS):
            _require_new_columns(consumer, propagation, seeds)
        elif not _is_column_aggregate(consumer):
            require_condition(
                not _names_columns(analysis, consumer),
                "the selector may drop a column that later code accesses by name",
            )


def _require_new_columns(call: ast.Call, propagation: Propagation, seeds: list[ast.AST]) -> None:
    features = get_argument(call, 0, "X")
    require_condition(
        features in propagation.nodes or call in seeds,
        f"`{get_callee_name(call)}` receives features with the old columns",
    )


def _names_columns(analysis: DefUseAnalysis, consumer: ast.AST) -> bool:
    """Return whether `consumer` selects or labels columns with literal names."""
    if isinstance(consumer, ast.Attribute):
        is_renamed = consumer.attr == "columns" and isinstance(consumer.ctx, ast.Store)
        return is_renamed or (not consumer.attr.endswith("_") and is_column_attribute(analysis, consumer))
    if isinstance(consumer, ast.Subscript):
        keys = consumer.slice.elts if isinstance(consumer.slice, ast.Tuple) else [consumer.slice]
        is_read = isinstance(consumer.ctx, ast.Load | ast.Del)
        return is_read and any(_contains_string(analysis, key) for key in keys)
    if not isinstance(consumer, ast.Call):
        return False
    values = [
        *consumer.args,
        *(keyword.value for keyword in consumer.keywords if keyword.arg in _NAME_KEYWORDS),
    ]
    takes_names = is_call(consumer, *_NAME_METHODS)
    return any(
        _contains_string(analysis, value)
        and (takes_names or not isinstance(analysis.evaluate_constant(value), str))
        for value in values
    )


def _contains_string(analysis: DefUseAnalysis, node: ast.expr) -> bool:
    value = analysis.evaluate_constant(node)
    items = value if isinstance(value, list | tuple | set | dict) else [value]
    return any(isinstance(item, str) for item in items)


def _selects_rows(table: ast.AST, key: ast.expr) -> bool:
    is_indexer = getattr(table, "attr", "") in ("iloc", "loc") or infer_role(get_identifier(key)) is not None
    return (
        is_indexer
        or isinstance(key, ast.Slice)
        or evaluate_literal(key) == 0
        or getattr(table, "attr", "") == "shape"
    )


def _accepts_any_width(analysis: DefUseAnalysis, consumer: ast.AST) -> bool:
    if isinstance(consumer, ast.List | ast.Tuple):
        return not is_call(analysis.parents[consumer], "vstack", "DataFrame")
    return is_call(
        consumer,
        *_CONCATENATIONS,
        *CROSS_VALIDATION_FUNCTIONS,
        *RESAMPLE_METHODS,
        "train_test_split",
        "split",
    )


def _require_derived_sizes(analysis: DefUseAnalysis, propagation: Propagation) -> None:
    """Raise `FixNotApplicableError` if an estimator that `propagation` may reach has a fixed width."""
    fits = [
        child
        for child in analysis.parents
        if is_call(child, *FIT_METHODS) and isinstance(child.func, ast.Attribute)
    ]
    # A transformer that is fitted on other data, or that produces the seeds, is not affected.
    unaffected = {
        analysis.resolve_name(get_receiver(fit))
        for fit in fits
        if is_transformer(analysis, get_receiver(fit))
    }
    unaffected -= {
        analysis.resolve_name(get_receiver(fit)) for fit in fits if not propagation.nodes.isdisjoint(fit.args)
    }
    is_first_layer = True
    for call in (
        child for child in analysis.parents if isinstance(child, ast.Call) and child not in unaffected
    ):
        if get_callee_name(call).endswith("Vectorizer"):
            continue
        sizes = [keyword.value for keyword in call.keywords if keyword.arg in _WIDTH_KEYWORDS]
        if is_call(call, *_POSITIONAL_WIDTH) and (is_first_layer or not is_call(call, "Linear")):
            sizes += call.args[:1]
            is_first_layer = is_first_layer and not is_call(call, "Linear")
        for size in sizes:
            is_relative = (
                isinstance(analysis.evaluate_constant(size), float | str) or ast.unparse(size) == "None"
            )
            require_condition(
                size in propagation.nodes or is_relative, f"`{get_callee_name(call)}` has a fixed width"
            )


def require_index_independence(analysis: DefUseAnalysis, seeds: Iterable[ast.AST]) -> None:
    """Raise `FixNotApplicableError` unless all consumers of the tables in `seeds` ignore their index."""

    def ignores_index(node: ast.AST) -> bool:
        is_array = is_call(node, *_ESTIMATOR_METHODS, *CROSS_VALIDATION_FUNCTIONS, *ARRAY_CONVERSIONS, "len")
        is_array = is_array or is_call(node, "split", "DMatrix", "Pool", "Dataset")
        return is_array or _is_row_aggregate(node) or getattr(node, "attr", "") in ("values", "shape")

    propagation = Propagation(analysis, seeds, ignores_index)
    for node, consumer in propagation.edges:
        is_selection = isinstance(consumer, ast.Subscript) and isinstance(
            analysis.evaluate_constant(consumer.slice), str | list
        )
        is_method = getattr(consumer, "attr", "") in (
            *ARRAY_CONVERSIONS,
            *STATISTIC_FUNCTIONS,
            "head",
            "copy",
            "describe",
        )
        is_passed = isinstance(consumer, ast.Name | ast.Expr | ast.Tuple | ast.List) or node is getattr(
            consumer, "func", None
        )
        is_positional = "iloc" in (getattr(consumer, "attr", ""), getattr(node, "attr", ""))
        is_passed = is_passed or is_call(consumer, "train_test_split")
        is_read = (is_selection or is_positional) and isinstance(getattr(consumer, "ctx", None), ast.Load)
        require_condition(
            ignores_index(consumer) or is_read or is_method or is_passed, "later code may read the index"
        )
