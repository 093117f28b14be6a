"""Fixes ML202, ML203 and ML301 by replacing the splitter or changing its arguments."""

import ast

from mllint.domain.name_heuristics import PartitionRole, infer_role, is_time_name
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.propagation import CONTAINER_METHODS, Propagation
from mllint.fixes.analysis.shapes import is_display_expression, is_metric, require_row_count_independence
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    collect_names,
    evaluate_literal,
    find_calls,
    get_argument,
    get_base_name,
    get_callee_name,
    get_identifier,
    get_keyword,
    get_receiver,
    get_target_and_value,
    is_call,
    is_same_expression,
    require_condition,
    require_instance,
    require_no_starred_arguments,
)
from mllint.fixes.analysis.time_order import find_upstream_statements, get_sort_keys, require_single_series
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.split_calls import (
    CROSS_VALIDATION_FUNCTIONS,
    SEARCH_CLASSES,
    TwoWaySplit,
    find_search_constructor,
    get_library_callee_name,
    is_two_way_split,
)
from mllint.fixes.patterns.statistics import STATISTIC_FUNCTIONS

_MODEL_SELECTION_MODULE = "sklearn.model_selection"
_K_FOLD_SPLITTERS = ("KFold", "StratifiedKFold")
_ROW_WISE_SPLITTERS = (
    *_K_FOLD_SPLITTERS,
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "ShuffleSplit",
    "StratifiedShuffleSplit",
)
_SCORING_FUNCTIONS = ("cross_val_score", "cross_validate", "validation_curve")
_DEFAULT_SEED = "0"


def split_by_time(builder: EditBuilder) -> str:
    analysis = builder.analysis
    require_single_series(builder, _find_splits(builder))
    call = require_instance(builder.node, ast.Call, "the split is not a library call")
    require_no_starred_arguments(call)
    if is_two_way_split(analysis, call):
        builder.set_arguments(call, random_state=None, stratify=None, shuffle="False")
        return "Split by time, with `shuffle=False`"
    cv_call, splitter = _resolve_cv_splitter(analysis, call)
    for consumer in _find_splitter_calls(analysis, splitter) if splitter else [call]:
        _require_no_out_of_fold_predictions(analysis, consumer)
    name = builder.ensure_import(
        _MODEL_SELECTION_MODULE, "TimeSeriesSplit", analysis.get_statement(splitter or cv_call)
    )
    if splitter is None:
        builder.set_arguments(cv_call, cv=f"{name}({_render_n_splits(analysis, cv_call)})")
    else:
        require_condition(
            get_library_callee_name(analysis, splitter) in _ROW_WISE_SPLITTERS,
            "the splitter is not a k-fold or shuffle splitter",
        )
        n_splits = get_argument(splitter, 0, "n_splits")
        require_condition(
            analysis.evaluate_constant(n_splits) != 1,
            "`n_splits` is 1, but `TimeSeriesSplit` requires at least 2",
        )
        require_condition("#" not in analysis.get_text(splitter), "the code to replace contains a comment")
        builder.replace_node(
            splitter, f"{name}({f'n_splits={analysis.get_text(n_splits)}' if n_splits else ''})"
        )
    return "Use `TimeSeriesSplit`"


def _find_splits(builder: EditBuilder) -> list[ast.AST]:
    """Return the nodes that receive the data of the reported split or splitter."""
    analysis, node = builder.analysis, builder.node
    splitter = (
        _resolve_cv_splitter(analysis, node)[1]
        if isinstance(node, ast.Call) and not is_two_way_split(analysis, node)
        else None
    )
    if splitter is None:
        return [node]
    consumers = _find_splitter_calls(analysis, splitter)
    fits = (call for call in analysis.parents if find_search_constructor(analysis, call) in consumers)
    return [
        *(
            consumer
            for consumer in consumers
            if get_library_callee_name(analysis, consumer) not in SEARCH_CLASSES
        ),
        *fits,
    ]


def fix_fold_order(builder: EditBuilder) -> str:
    """Use `TimeSeriesSplit` for time-ordered rows, and shuffle any others."""
    if builder.evidence.is_time_ordered:
        return split_by_time(builder)
    analysis = builder.analysis
    call = require_instance(builder.node, ast.Call, "the split is not a library call")
    require_no_starred_arguments(call)
    upstream = (
        statement
        for split in _find_splits(builder)
        for statement in find_upstream_statements(analysis, split)
    )
    sorts = (sort for statement in upstream for sort in find_calls(statement.node, "sort_values", "sort"))
    keys = (key for sort in sorts for key in get_sort_keys(analysis, sort))
    require_condition(
        not any(is_time_name(str(key)) for key in keys),
        "the rows are sorted by a time column and must not be shuffled",
    )
    cv_call, splitter = (
        (call, call) if is_two_way_split(analysis, call) else _resolve_cv_splitter(analysis, call)
    )
    if splitter is None:
        name = builder.ensure_import(_MODEL_SELECTION_MODULE, "KFold", analysis.get_statement(cv_call))
        arguments = filter(
            None, (_render_n_splits(analysis, cv_call), "shuffle=True", f"random_state={_DEFAULT_SEED}")
        )
        builder.set_arguments(cv_call, cv=f"{name}({', '.join(arguments)})")
        return "Use `KFold` with `shuffle=True`"
    if is_two_way_split(analysis, splitter):
        partition_names = sorted(builder.statement.bound_names)
        require_row_count_independence(
            analysis, (use for name in partition_names for use in analysis.find_uses(builder.statement, name))
        )
    else:
        require_condition(
            get_library_callee_name(analysis, splitter) in _K_FOLD_SPLITTERS and len(splitter.args) < 2,
            "the splitter is not a k-fold splitter, or `shuffle` is positional",
        )
        for consumer in _find_splitter_calls(analysis, splitter):
            if is_call(consumer, "split"):
                _require_only_fold_scores(analysis, consumer, allows_indexed_stores=True)
    seed = get_argument(splitter, None, "random_state")
    has_seed = seed is not None and analysis.get_text(seed) != "None"
    builder.set_arguments(splitter, shuffle="True", **({} if has_seed else {"random_state": _DEFAULT_SEED}))
    return "Split with `shuffle=True`"


def insert_gap(builder: EditBuilder) -> str:
    analysis = builder.analysis
    require_single_series(builder, _find_splits(builder))
    gap = _compute_gap(builder)
    if is_two_way_split(analysis, builder.node):
        split = TwoWaySplit(analysis, builder.node)
        training_names = [split.get_partition_names(index)[0] for index in range(len(split.inputs))]
        _require_resizable(analysis, [split.statement], set(training_names))
        trimmed = ", ".join(f"{name}[:-{gap}]" for name in training_names)
        builder.insert_after(split.statement, [f"{', '.join(training_names)} = {trimmed}"])
    elif isinstance(builder.node, ast.Call):
        splitter = require_instance(
            _resolve_cv_splitter(analysis, builder.node)[1], ast.Call, "`cv` is not a splitter object"
        )
        require_condition(
            get_library_callee_name(analysis, splitter) == "TimeSeriesSplit",
            "`gap` requires `TimeSeriesSplit`",
        )
        for consumer in _find_splitter_calls(analysis, splitter):
            if is_call(consumer, "split"):
                _require_resizable_folds(analysis, consumer)
        builder.set_arguments(splitter, gap=str(gap))
    else:
        _shorten_training_slices(builder, gap)
        names = (name for statement in builder.edited_statements for name in statement.bound_names)
        _require_resizable(
            analysis,
            builder.edited_statements,
            {name for name in names if infer_role(name) is PartitionRole.TRAIN},
        )
    return f"Leave a {gap}-row gap between the training set and the held-out set"


def _require_resizable(
    analysis: DefUseAnalysis, statements: list[Statement], training_names: set[str]
) -> None:
    """Require that no later code depends on the row count of `training_names`, bound by `statements`."""
    loads = [
        use
        for statement in statements
        for name in sorted(statement.bound_names)
        for use in analysis.find_uses(statement, name)
    ]
    require_row_count_independence(
        analysis,
        (load for load in loads if load.id in training_names),
        (load for load in loads if load.id not in training_names),
    )


def _require_resizable_folds(analysis: DefUseAnalysis, call: ast.Call) -> None:
    """Require that the training indices from `call` are used only to select rows."""
    loop = require_instance(
        analysis.get_statement(call).node, ast.For, "the folds are not iterated by a `for` statement"
    )
    pair = loop.target if loop.iter is call else getattr(loop.target, "elts", [loop.target])[-1]
    train = get_identifier(require_instance(pair, ast.Tuple, "the indices are not unpacked").elts[0])
    loads = [load for load in analysis.get_statement(call).load_nodes if load.id == train]
    selections = [analysis.parents[load] for load in loads]
    require_row_count_independence(
        analysis,
        (
            selection if isinstance(selection, ast.Subscript) else load
            for load, selection in zip(loads, selections, strict=True)
        ),
    )


def _compute_gap(builder: EditBuilder) -> int:
    """Return the gap in rows: the forecast horizon of the label, minus 1."""
    horizons = []
    label = require_instance(builder.find_step(), ast.AST, "the label is computed in another file")
    for call in find_calls(label, "shift", "diff", "pct_change"):
        require_condition(not get_keyword(call, "freq"), "the horizon is a duration, not a row count")
        periods = get_argument(call, 0, "periods")
        if isinstance(periods, ast.UnaryOp) and isinstance(periods.op, ast.USub):
            horizons.append(
                require_instance(
                    builder.analysis.evaluate_constant(periods.operand),
                    int,
                    "`periods` is not a constant integer",
                )
            )
    require_condition(horizons and max(horizons) > 1, "the label has no constant horizon greater than 1")
    return max(horizons) - 1


def _shorten_training_slices(builder: EditBuilder, gap: int) -> None:
    analysis = builder.analysis
    first = next(iter(_find_prefix_slice_bounds(builder.statement.node)), None)
    bound = require_instance(first, ast.expr, "the training set is not a prefix slice")
    definition = analysis.resolve_name(bound)
    is_integer = isinstance(evaluate_literal(definition), int) or any(
        find_calls(definition, "int", "len", "round")
    )
    require_condition(
        is_integer and isinstance(bound, ast.Name | ast.Constant | ast.UnaryOp),
        "the slice bound is not an integer index",
    )
    for statement in builder.statement.suite[builder.statement.index :]:
        if statement.bound_names & collect_names(bound):
            break
        for upper_bound in _find_prefix_slice_bounds(statement.node):
            if is_same_expression(upper_bound, bound):
                require_condition(
                    PartitionRole.TRAIN in map(infer_role, statement.bound_names),
                    "the slice bound is also used outside the training set",
                )
                builder.replace_node(upper_bound, f"{analysis.get_text(upper_bound)} - {gap}")


def _find_prefix_slice_bounds(node: ast.AST) -> list[ast.expr]:
    """Return the upper bound of each slice `[:bound]` in `node`."""
    slices = (part for part in ast.walk(node) if isinstance(part, ast.Slice))
    return [
        part.upper
        for part in slices
        if part.upper and not evaluate_literal(part.lower) and not get_identifier(part.lower)
    ]


def _resolve_cv_splitter(analysis: DefUseAnalysis, call: ast.Call) -> tuple[ast.Call, ast.Call | None]:
    """Return the call that takes `cv`, and the splitter's constructor (None for an integer or no `cv`)."""
    if get_library_callee_name(analysis, call) in _ROW_WISE_SPLITTERS:
        return call, call
    if get_callee_name(call) == "split":
        return call, require_instance(
            analysis.resolve_name(get_receiver(call)),
            ast.Call,
            "the splitter does not resolve to a constructor call",
        )
    cv_call = (
        call
        if get_library_callee_name(analysis, call) in CROSS_VALIDATION_FUNCTIONS
        else find_search_constructor(analysis, call)
    )
    if cv_call is None:
        raise FixNotApplicableError("the call is not a known cross-validation function or search")
    require_no_starred_arguments(cv_call)
    require_condition(len(cv_call.args) <= 3, "`cv` may be passed positionally")
    argument = get_argument(cv_call, None, "cv")
    if argument is None or isinstance(analysis.evaluate_constant(argument), int):
        return cv_call, None
    return cv_call, require_instance(
        analysis.resolve_name(argument), ast.Call, "the splitter does not resolve to a constructor call"
    )


def _render_n_splits(analysis: DefUseAnalysis, cv_call: ast.Call) -> str:
    argument = get_keyword(cv_call, "cv")
    return f"n_splits={analysis.get_text(argument.value)}" if argument else ""


def _find_splitter_calls(analysis: DefUseAnalysis, splitter: ast.Call) -> list[ast.AST]:
    """Return the calls that have `splitter` as a keyword argument or as their receiver."""
    statement = analysis.get_statement(splitter)
    target, value = get_target_and_value(statement.node)
    uses: list[ast.AST] = [splitter]
    if value is splitter:
        uses = [
            *analysis.find_uses(
                statement, require_instance(target, ast.Name, "the splitter is not assigned to a variable").id
            )
        ]
    parents = [analysis.parents[use] for use in uses]
    require_condition(
        all(isinstance(parent, ast.keyword | ast.Attribute) for parent in parents),
        "the splitter is used other than as a keyword argument or by attribute access",
    )
    return [analysis.parents[parent] for parent in parents if getattr(parent, "attr", "") != "n_splits"]


def _require_no_out_of_fold_predictions(analysis: DefUseAnalysis, consumer: ast.AST) -> None:
    """Require that `consumer` does not predict every row: `TimeSeriesSplit` never tests the first rows."""
    if is_call(consumer, "split"):
        _require_only_fold_scores(analysis, consumer, allows_indexed_stores=False)
    else:
        require_condition(
            not get_keyword(
                require_instance(consumer, ast.Call, "the consumer of the splitter is not a call"),
                "return_indices",
            ),
            "`return_indices` exposes the fold indices",
        )
        is_scored = get_library_callee_name(analysis, consumer) in (
            *_SCORING_FUNCTIONS,
            *SEARCH_CLASSES,
        ) or find_search_constructor(analysis, consumer)
        require_condition(
            is_scored or is_call(consumer, "get_n_splits"),
            f"`{get_callee_name(consumer)}` may require every row to be in a test fold",
        )


def _require_only_fold_scores(
    analysis: DefUseAnalysis, call: ast.Call, *, allows_indexed_stores: bool
) -> None:
    """Require that the loop over `call` accumulates no value per held-out row."""

    def is_fold_summary(node: ast.AST) -> bool:
        return is_metric(node) or is_display_expression(node) or is_call(node, *STATISTIC_FUNCTIONS, "fit")

    statement = analysis.get_statement(call)
    loop = require_instance(statement.node, ast.For, "the folds are not iterated by a `for` statement")
    is_enumerated = is_call(loop.iter, "enumerate") and isinstance(loop.target, ast.Tuple)
    indices = collect_names(getattr(loop.target, "elts", [])[-1] if is_enumerated else loop.target)
    propagation = Propagation(
        analysis, (load for load in statement.load_nodes if load.id in indices), is_fold_summary
    )
    for _, consumer in propagation.edges:
        consumer_statement = analysis.get_statement(consumer)
        target = (
            getattr(consumer_statement.node, "target", None)
            if isinstance(consumer_statement.node, ast.AugAssign)
            else None
        )
        is_stored = isinstance(consumer, ast.Subscript) and isinstance(consumer.ctx, ast.Store)
        if is_stored and isinstance(consumer, ast.Subscript):
            is_indexed = allows_indexed_stores and consumer.slice in propagation.nodes
            origin = analysis.find_definition(consumer_statement, get_base_name(consumer))
            is_local = origin is not None and statement in origin.ancestors
            require_condition(is_indexed or is_local, "out-of-fold values are stored")
        is_concatenated = is_call(consumer, "concat", "concatenate", "hstack", "vstack", *CONTAINER_METHODS)
        is_accumulated = (
            is_concatenated or (consumer is target and not is_stored) or isinstance(consumer, ast.Yield)
        )
        if (
            get_identifier(consumer) in consumer_statement.read_names
            and statement in consumer_statement.ancestors
        ):
            origin = analysis.find_definition(consumer_statement, get_identifier(consumer))
            is_accumulated = origin is None or statement not in origin.ancestors
        require_condition(not is_accumulated, "out-of-fold values are accumulated")
