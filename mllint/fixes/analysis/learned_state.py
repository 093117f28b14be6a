"""Preconditions shared by all rewrites that fit a step or statistic on fewer rows."""

import ast
import sys
from collections.abc import Iterable
from contextlib import suppress

import mllint.libraries  # noqa: F401  populates the registry
from mllint.domain.name_heuristics import is_label_name
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.program_slicing import find_fit_input
from mllint.fixes.analysis.propagation import Propagation
from mllint.fixes.analysis.row_counts import require_training_rows
from mllint.fixes.analysis.shapes import (
    is_display_expression,
    is_metric,
    require_column_name_independence,
    require_width_independence,
)
from mllint.fixes.analysis.syntax_queries import (
    FIT_METHODS,
    FixNotApplicableError,
    find_calls,
    get_argument,
    get_base_name,
    get_callee_name,
    get_identifier,
    get_keyword,
    get_receiver,
    get_target_and_value,
    is_call,
    require_condition,
)
from mllint.fixes.analysis.table_inference import (
    is_column_attribute,
    is_column_selector,
    resolve_column_names,
)
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.estimators import (
    find_components,
    find_constructor_call,
    get_estimator_kind,
    has_array_output,
)
from mllint.fixes.patterns.imputation import match_imputation
from mllint.fixes.patterns.split_calls import CROSS_VALIDATION_FUNCTIONS
from mllint.fixes.patterns.statistics import STATISTIC_FUNCTIONS, get_aggregated_data
from mllint.rule_registry import RuleId
from mllint.semantics.estimators.specifications import EstimatorKind
from mllint.semantics.registry import ESTIMATOR_SPECS

_MAX_COMPONENTS = 10  # the largest `n_components` that is accepted for data of unknown size
_SELECTORS = (EstimatorKind.FEATURE_FILTER, EstimatorKind.SUPERVISED_SELECTOR)
_DECOMPOSITIONS = ("PCA", "IncrementalPCA", "KernelPCA", "TruncatedSVD", "FastICA", "NMF", "FactorAnalysis")
_VARIABLE_WIDTH = (
    *(
        "Vectorizer",
        "OneHotEncoder",
        "BinaryEncoder",
        "LabelBinarizer",
        "VarianceThreshold",
        "SelectFromModel",
    ),
    *("SelectFpr", "SelectFdr", "SelectFwe", "RFECV", "KBinsDiscretizer", "MissingIndicator", "Features"),
)
_SCALING_FUNCTIONS = ("scale", "minmax_scale", "robust_scale")
_KNOWN_PACKAGES = (
    *(
        "numpy",
        "pandas",
        "scipy",
        "sklearn",
        "imblearn",
        "matplotlib",
        "seaborn",
        "plotly",
        "joblib",
        "pickle",
    ),
    *("torch", "shap", *sys.stdlib_module_names),
)


def require_consistent_state(builder: EditBuilder) -> None:
    """Raise `FixNotApplicableError` if code that `builder` does not edit depends on the old fitted state."""
    _require_no_recomputation(builder)
    if builder.finding.rule != RuleId.REFIT_ON_TEST and is_call(builder.node, *FIT_METHODS):
        _require_stable_width(builder.analysis, builder.node)


def _require_stable_width(analysis: DefUseAnalysis, fit: ast.Call) -> None:
    step, is_variable, is_selector = get_receiver(fit), False, False
    for call in find_components(analysis, step):
        name = analysis.get_qualified_name(call.func).rpartition(".")[2]
        count = get_argument(call, 0 if name in _DECOMPOSITIONS else None, "n_components")
        value = analysis.evaluate_constant(count)
        is_small = isinstance(value, float | str) or (isinstance(value, int) and value <= _MAX_COMPONENTS)
        require_condition(count is None or is_small, "`n_components` may exceed the number of training rows")
        if isinstance(value, int):
            require_training_rows(analysis, fit, value)
        is_selector |= any(
            name in table and table[name].kind in _SELECTORS for table in ESTIMATOR_SPECS.values()
        )
        is_variable |= name.endswith(_VARIABLE_WIDTH) or bool(get_keyword(call, "add_indicator"))
        is_variable |= name in _DECOMPOSITIONS and not isinstance(value, int)
    for member in (child for child in analysis.parents if isinstance(child, ast.Attribute)):
        is_set = member.attr == "set_params" or isinstance(member.ctx, ast.Store)
        require_condition(
            not (is_set and get_base_name(member) == get_base_name(step) != ""),
            f"`{member.attr}` reconfigures the step on line {member.lineno}",
        )
    if not (is_variable or is_selector):
        return
    statement = analysis.get_statement(fit)
    seeds: list[ast.AST] = [fit] if is_call(fit, "fit_transform") else []
    step_name = get_identifier(step) or (
        "" if seeds else get_identifier(get_target_and_value(statement.node)[0])
    )
    loads = [
        *analysis.find_uses(statement, step_name),
        *(load for load in statement.load_nodes if load.id == step_name),
    ]
    members = [analysis.parents[node] for node in (*(loads if step_name else ()), *([] if seeds else [fit]))]
    for member in (
        member for member in members if isinstance(member, ast.Attribute) and member.attr not in FIT_METHODS
    ):
        seeds.append(analysis.parents[member] if member.attr == "transform" else member)
    if is_selector:
        require_column_name_independence(analysis, seeds)
    if not is_variable:
        return
    has_learned_names = any(isinstance(seed, ast.Attribute) for seed in seeds) or not has_array_output(
        analysis, step
    )
    require_width_independence(analysis, seeds, keeps_names=not has_learned_names)


def _require_no_recomputation(builder: EditBuilder) -> None:
    """Raise `FixNotApplicableError` if code that `builder` does not edit recomputes the statistic.

    A recomputed value, used for new rows or to invert a scaling, would differ from the fitted one.
    """
    analysis, statement = builder.analysis, builder.statement
    try:
        data = find_fit_input(builder)
    except FixNotApplicableError:
        return
    tables, columns = _find_source(analysis, data)
    methods = {
        _normalize_method(call)
        for node in builder.edited_statements
        for call in find_calls(node.node, *STATISTIC_FUNCTIONS)
    }
    step_class = ""
    if is_call(builder.node, *FIT_METHODS, *_SCALING_FUNCTIONS):
        is_fit = is_call(builder.node, *FIT_METHODS)
        step_class = get_callee_name(
            find_constructor_call(analysis, get_receiver(builder.node)) if is_fit else builder.node
        )
        is_statistical = not is_fit or get_estimator_kind(analysis, get_receiver(builder.node)) in (
            EstimatorKind.SCALER,
            EstimatorKind.IMPUTER,
        )
        methods = set(STATISTIC_FUNCTIONS) if is_statistical else set()
    exempt = {
        *builder.edited_statements,
        *(other for other in analysis.slice_backward(statement) if not _is_definition(other.node)),
    }
    for call in (child for child in analysis.parents if isinstance(child, ast.Call)):
        consumer = analysis.get_statement(call)
        other = _get_learning_input(analysis, call, methods, step_class)
        if (
            other is None
            or not exempt.isdisjoint((consumer, consumer.parent))
            or _is_only_displayed(analysis, call)
        ):
            continue
        other_tables, other_columns = _find_source(analysis, other)
        is_parameter = False
        if (
            consumer.scope
            and consumer.scope is not statement.scope
            and other_tables & _get_parameters(consumer.scope.node)
        ):
            callers = [
                parent
                for parent in analysis.parents
                if is_call(parent, getattr(consumer.scope.node, "name", ""))
            ]
            arguments = (
                value
                for caller in callers
                for value in (*caller.args, *(keyword.value for keyword in caller.keywords))
            )
            is_indirect = "self" in other_tables or any(
                analysis.get_statement(caller).scope for caller in callers
            )
            is_parameter = (
                not callers
                or is_indirect
                or any(tables & _find_source(analysis, argument)[0] for argument in arguments)
            )
        is_disjoint = columns is not None and other_columns is not None and columns.isdisjoint(other_columns)
        is_label = is_label_name(get_base_name(other)) and not is_label_name(get_base_name(data))
        is_same = (tables & other_tables or is_parameter) and not is_disjoint and not is_label
        if (
            not is_same
            or (builder.finding.rule == RuleId.REFIT_ON_TEST and match_imputation(analysis, consumer))
            or _reaches_split(analysis, call)
        ):
            continue
        raise FixNotApplicableError(
            f"`{get_callee_name(call)}` on line {call.lineno} is computed from the same rows"
        )


def _reaches_split(analysis: DefUseAnalysis, call: ast.Call) -> bool:
    """Return whether `call` preprocesses the data of another evaluation, which has its own finding."""
    is_unassigned_fit = is_call(call, "fit") and get_identifier(get_receiver(call))
    seeds = (
        analysis.find_uses(analysis.get_statement(call), get_identifier(get_receiver(call)))
        if is_unassigned_fit
        else [call]
    )
    edges = Propagation(analysis, seeds, is_metric).edges
    return any(
        is_call(consumer, "train_test_split", "split", *CROSS_VALIDATION_FUNCTIONS) for _, consumer in edges
    )


def _is_definition(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef | ast.ClassDef)


def _get_parameters(function: ast.AST) -> set[str]:
    return {child.arg for child in ast.walk(function) if isinstance(child, ast.arg)}


def _normalize_method(call: ast.Call) -> str:
    return get_callee_name(call).removeprefix("nan").removeprefix("a").replace("var", "std")


def _get_learning_input(
    analysis: DefUseAnalysis, call: ast.Call, methods: set[str], step_class: str
) -> ast.expr | None:
    """Return the data of `call` if it computes one of `methods`, or fits an instance of `step_class`."""
    with suppress(FixNotApplicableError):
        if get_identifier(call.func) in methods and len(call.args) == 1:  # the builtins `min` and `max`
            return call.args[0]
        if methods and is_call(call, "describe", "agg", "aggregate"):
            return get_receiver(call)
        if is_call(call, *FIT_METHODS, *_SCALING_FUNCTIONS) and call.args:
            name = get_callee_name(
                find_constructor_call(analysis, get_receiver(call)) if is_call(call, *FIT_METHODS) else call
            )
            is_scaler = name in _SCALING_FUNCTIONS or name.endswith("Scaler")
            is_repeated = name == step_class or (is_scaler and not methods.isdisjoint(("std", "max")))
            return call.args[0] if is_repeated and (name == step_class or not step_class) else None
    return get_aggregated_data(analysis, call) if _normalize_method(call) in methods else None


def _find_source(analysis: DefUseAnalysis, node: ast.expr) -> tuple[set[str], set[str] | None]:
    """Return the variables that have the rows of `node`, and its columns if they are selected by name."""
    tables: set[str] = set()
    columns = None
    while True:
        if isinstance(node, ast.Name):
            tables.add(node.id)
            if (value := analysis.resolve_name(node)) is node:
                return tables, columns
            node = value
        elif isinstance(node, ast.Subscript) and (
            get_identifier(node.slice) or is_column_selector(analysis, node.slice)
        ):
            columns, node = columns or resolve_column_names(analysis, node.slice), node.value
        elif isinstance(node, ast.Attribute):
            is_column = is_column_attribute(analysis, node) and get_identifier(node.value) != "self"
            columns, node = columns or ({node.attr} if is_column else None), node.value
        elif get_callee_name(node).startswith("read_") and isinstance(node, ast.Call):
            return {*tables, *map(ast.unparse, node.args[:1])}, columns
        elif is_call(node, "array", "asarray", "DataFrame") and node.args:
            node = node.args[0]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            if is_call(
                node, "transform", *FIT_METHODS
            ):  # the result is new data, even if it is assigned to the input variable
                return {str((analysis.get_statement(node).start_position, analysis.get_span(node)))}, columns
            if analysis.is_import(get_identifier(node.func.value)):
                return tables, columns
            node = node.func.value
        else:
            return tables, columns


def _is_only_displayed(analysis: DefUseAnalysis, node: ast.AST) -> bool:
    parent = analysis.parents[node]
    if isinstance(parent, ast.Expr | ast.Assert) or is_display_expression(parent):
        return True
    is_method = (
        isinstance(parent, ast.Call) and parent.func is node and not is_call(parent, "to_csv", "to_json")
    )
    is_passed = isinstance(parent, ast.Attribute | ast.Subscript | ast.Tuple | ast.Compare | ast.BoolOp)
    return (is_method or is_passed or is_call(parent, "round", "abs", "float")) and _is_only_displayed(
        analysis, parent
    )


def require_no_resplit(analysis: DefUseAnalysis, loads: Iterable[ast.AST]) -> None:
    """Raise `FixNotApplicableError` if `loads` may be split again, which would hold out fitted rows."""
    propagation = Propagation(
        analysis,
        loads,
        lambda node: is_display_expression(node) or is_metric(node) or is_call(node, "len", "fit"),
    )
    for node, call in propagation.edges:
        if not isinstance(call, ast.Call) or node is call.func:
            continue
        name = analysis.get_qualified_name(call.func)
        is_unknown = (
            analysis.is_import(get_base_name(call.func)) and name.partition(".")[0] not in _KNOWN_PACKAGES
        )
        is_split = ".model_selection." in name or is_call(call, "split", "random_split")
        constructor = analysis.resolve_name(get_receiver(call)) if is_call(call, *FIT_METHODS) else call
        has_folds = get_callee_name(constructor).endswith("CV") or any(
            get_keyword(invocation, option)
            for invocation in (call, constructor)
            if isinstance(invocation, ast.Call)
            for option in ("cv", "validation_split")
        )
        require_condition(
            not (is_unknown or is_split or has_folds), f"`{get_callee_name(call)}` may split the rows again"
        )
