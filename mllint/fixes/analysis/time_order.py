"""Checks that the input of a split is a single time series in ascending order."""

import ast
from collections import Counter
from collections.abc import Iterator

from mllint.domain.name_heuristics import is_date_name, is_entity_name, is_time_name, split_identifier
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.shapes import is_display_expression, is_metric
from mllint.fixes.analysis.statements import (
    DEFINITION_NODES,
    IMPORT_NODES,
    LOOP_NODES,
    Statement,
    find_bound_names,
)
from mllint.fixes.analysis.syntax_queries import (
    collect_names,
    evaluate_literal,
    find_calls,
    get_argument,
    get_callee_name,
    get_target_and_value,
    is_call,
    require_condition,
)
from mllint.fixes.analysis.table_inference import INTEGER_FUNCTIONS, is_column_selector
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.estimators import accepts_unseen_values
from mllint.fixes.patterns.split_calls import CROSS_VALIDATION_FUNCTIONS
from mllint.fixes.patterns.statistics import STATISTIC_FUNCTIONS

_WINDOWS = ("shift", "rolling", "diff", "pct_change", "ewm", "expanding", "resample", "sliding_window_view")
_SORTS = ("sort_values", "sort_index", "sort")
_ORDER_PRESERVING_CALLS = frozenset(
    (
        *(
            *_WINDOWS,
            *STATISTIC_FUNCTIONS,
            *INTEGER_FUNCTIONS,
            "sum",
            "cumsum",
            "cumprod",
            "agg",
            "first",
            "last",
            "count",
        ),
        *("copy", "astype", "drop", "dropna", "drop_duplicates", "fillna", "ffill", "bfill", "interpolate"),
        *("replace", "rename", "assign", "reset_index", "select_dtypes", "filter", "query", "head", "tail"),
        *("isna", "notna", "isnull", "notnull", "isin", "between", "where", "clip", "abs", "map", "pop"),
        *(
            "DataFrame",
            "Series",
            "get_dummies",
            "to_datetime",
            "to_numeric",
            "date_range",
            "asfreq",
            "to_frame",
        ),
        *("to_numpy", "tolist", "array", "asarray", "reshape", "ravel", "flatten", "squeeze", "expand_dims"),
        *("column_stack", "log", "log1p", "exp", "sqrt", "sin", "cos", "sign", "zeros", "ones", "empty"),
        *("arange", "linspace", "default_rng", "RandomState", "seed", "normal", "randn", "uniform", "random"),
        *("fit", "transform", "fit_transform", "predict", "split", "train_test_split", "append", "Path"),
        *("startswith", "endswith", "lower", "strip", "difference", "remove", "set", "to_list"),
        *("DataReader", "download", "datetime", "date", "today", "now", "timedelta", "strftime", "power"),
        *("range", "enumerate", "zip", "list", "float", "str", "dict", "loadtxt", "genfromtxt"),
    )
)
_SERIES_KEYS = frozenset(
    (
        *("store", "shop", "ticker", "symbol", "sku", "item", "product", "station", "sensor", "site", "city"),
        *("region", "country", "company", "firm", "asset", "machine", "meter", "entity", "series", "group"),
    )
)


def require_single_series(builder: EditBuilder, splits: list[ast.AST]) -> None:
    """Raise `FixNotApplicableError` unless a positional split at each of `splits` is chronological."""
    analysis = builder.analysis
    is_local = all(note.location.path == builder.finding.location.path for note in builder.finding.trace)
    require_condition(is_local, "the row order is determined in another file")
    statements = [other for split in splits for other in find_upstream_statements(analysis, split)]
    is_local = not any(analysis.get_statement(split).scope for split in splits)
    require_condition(is_local or not analysis.is_imported, "another file may pass rows in any order")
    nodes = list(dict.fromkeys(child for statement in statements for child in ast.walk(statement.node)))
    for node in nodes:
        require_condition(not _reverses_order(node), "the rows may be in descending time order")
        require_condition(not _concatenates_series(analysis, node), "several series may be concatenated")
        if isinstance(node, ast.Call):
            require_condition(
                _preserves_order(analysis, node),
                f"`{get_callee_name(node)}` may reorder the rows or mix series",
            )
    require_condition(
        sum(get_callee_name(node).startswith("read_") for node in nodes) < 2,
        "the data is read from more than one source",
    )
    calls = Counter(get_callee_name(node) for node in nodes)
    for function in (node for node in nodes if isinstance(node, ast.FunctionDef) and calls[node.name] > 1):
        builds_rows = any(isinstance(child, ast.For | ast.comprehension) for child in ast.walk(function))
        require_condition(not builds_rows, f"`{function.name}` may build the windows of several series")
    is_reverted = calls["sort_index"] and calls["sort_values"] and not calls["set_index"]
    require_condition(not is_reverted, "`sort_index` may undo the sort by time")
    upstream = set(nodes)
    for node in analysis.parents:
        if isinstance(node, ast.Call) and node not in upstream:
            require_condition(
                accepts_unseen_values(analysis, node),
                f"`{get_callee_name(node)}` may reject a category that occurs only in the held-out period",
            )
        is_key = isinstance(analysis.parents[node], ast.Subscript | ast.List | ast.Dict | ast.Call)
        name = node.value if is_key and isinstance(node, ast.Constant) else None
        require_condition(
            not (isinstance(name, str) and _identifies_series(name)), f"{name!r} may identify a series"
        )
    for split in splits:
        require_condition(_is_chronological(analysis, split), "no statement sorts the rows by time")


def _is_chronological(analysis: DefUseAnalysis, split: ast.AST) -> bool:
    """Return whether a statement orders the data of `split` by time. Its keys pass `_preserves_order`."""
    statements = find_upstream_statements(analysis, split)
    nodes = [child for statement in statements for child in ast.walk(statement.node)]
    calls = [node for node in nodes if isinstance(node, ast.Call) and _defines_rows(analysis, node, split)]
    if any(is_call(call, "sort_values", "sort", "groupby", "resample", "asfreq") for call in calls):
        return True
    if sum(_downloads_prices(analysis, call) for call in calls) == 1:
        return True
    has_direction = any(is_call(node, "sort_index", *_WINDOWS) or type(node) is ast.For for node in nodes)
    return has_direction and any(_creates_time_index(analysis, call) for call in calls)


def _defines_rows(analysis: DefUseAnalysis, call: ast.Call, split: ast.AST) -> bool:
    """Return whether `call` runs whenever `split` does, and yields more than one column's values."""
    statement, shared = analysis.get_statement(call), set(analysis.get_statement(split).ancestors)
    is_conditional = any(
        isinstance(ancestor.node, ast.If) and ancestor not in shared for ancestor in statement.ancestors
    )
    is_column = isinstance(get_target_and_value(statement.node)[0], ast.Subscript)
    return not is_conditional and (not is_column or is_call(call, "date_range"))


def _downloads_prices(analysis: DefUseAnalysis, call: ast.Call) -> bool:
    if is_call(call, "DataReader"):  # some sources, such as `stooq`, list the latest date first
        return analysis.evaluate_constant(get_argument(call, 1, "data_source")) in ("yahoo", "fred")
    return analysis.get_qualified_name(call.func) in ("yfinance.download", "yf.download")


def _creates_time_index(analysis: DefUseAnalysis, call: ast.Call) -> bool:
    if get_callee_name(call).startswith("read_"):
        key = analysis.evaluate_constant(get_argument(call, None, "index_col"))
        return isinstance(key, str) or (type(key) is int and bool(get_argument(call, None, "parse_dates")))
    return is_call(call, "set_index", "date_range")


def find_upstream_statements(analysis: DefUseAnalysis, split: ast.AST) -> list[Statement]:
    """Return the statements that may compute the data of `split`, in its scope and in its callers."""
    statement = analysis.get_statement(split)
    reads = statement.read_names
    if isinstance(split, ast.Call):
        keyword_values = (keyword.value for keyword in split.keywords if keyword.arg in ("X", "y"))
        data = [*split.args[is_call(split, *CROSS_VALIDATION_FUNCTIONS) :], *keyword_values]
        reads = set().union(*map(collect_names, data))
        for call in (child for node in data for child in ast.walk(node) if isinstance(child, ast.Call)):
            require_condition(
                _preserves_order(analysis, call), f"`{get_callee_name(call)}` may reorder the rows"
            )
        require_condition(
            not any(_reverses_order(child) for node in data for child in ast.walk(node)),
            "an argument of the split may reverse the row order",
        )
    upstream = dict.fromkeys(analysis.slice_backward(statement, reads))
    for earlier in _iterate_preceding(statement):  # a call may reorder its argument in place
        names = reads.union(*(other.read_names for other in upstream))
        target, value = get_target_and_value(earlier.node)
        if target is None and is_call(value, "shuffle", "sort", "reverse") and earlier.read_names & names:
            upstream[earlier] = None
    pending = [statement]
    for current in pending:
        scope = current.scope
        if scope and scope.scope:  # any method may set an attribute, and any function a nonlocal variable
            return [
                other for other in analysis.top_level_statements if not isinstance(other.node, IMPORT_NODES)
            ]
        for call in (
            child for child in analysis.parents if scope and is_call(child, getattr(scope.node, "name", ""))
        ):
            if (caller := analysis.get_statement(call)) not in pending:
                pending.append(caller)
                upstream |= dict.fromkeys([*analysis.slice_backward(caller), caller])
    names = reads.union(*(other.read_names for other in upstream))
    upstream |= dict.fromkeys(
        other
        for other in analysis.top_level_statements
        if isinstance(other.node, DEFINITION_NODES) and other.bound_names & names
    )
    for ancestor in statement.ancestors:
        if isinstance(ancestor.node, ast.For) and ancestor.header_bound_names & names:
            require_condition(
                is_call(ancestor.node.iter, "range") or evaluate_literal(ancestor.node.iter),
                f"the data depends on the loop variable on line {ancestor.node.lineno}",
            )
    return [other for other in upstream if other not in statement.ancestors]


def _iterate_preceding(statement: Statement) -> Iterator[Statement]:
    for enclosing in (statement, *statement.ancestors):
        yield from enclosing.suite[: enclosing.index]


def get_sort_keys(analysis: DefUseAnalysis, call: ast.Call) -> list[object]:
    """Return the key columns of a sort, `groupby` or `set_index` call. An unknown key is None."""
    keys = analysis.evaluate_constant(get_argument(call, 0, "by") or get_argument(call, None, "keys"))
    return list(keys) if isinstance(keys, list) and keys else [keys]


def _preserves_order(analysis: DefUseAnalysis, call: ast.Call) -> bool:
    name, statement = get_callee_name(call), analysis.get_statement(call)
    if name in ("sort_values", "sort", "set_index", "groupby"):
        keys = [str(key) for key in get_sort_keys(analysis, call)]
        is_absolute = is_date_name(keys[0]) or not {"time", "year", "period"}.isdisjoint(
            split_identifier(keys[0])
        )
        is_aggregated = not any(find_calls(statement.node, "transform", "rank", "apply", "cumcount"))
        return is_absolute and all(map(is_time_name, keys)) and (name != "groupby" or is_aggregated)
    if name.startswith("read_"):
        index = get_argument(call, None, "index_col")
        key = analysis.evaluate_constant(index)
        return "sql" not in name and (index is None or isinstance(key, int) or is_time_name(str(key)))
    if name in ("concat", "concatenate"):
        return evaluate_literal(get_argument(call, 1, "axis")) in (1, "columns")
    if name == "append":  # only `list.append`, whose result is discarded
        return isinstance(analysis.parents[call], ast.Expr)
    target = get_target_and_value(statement.node)[0]
    key = target.slice if isinstance(target, ast.Subscript) else None
    if (
        key
        and name not in ("tile", "repeat")
        and (isinstance(key, ast.JoinedStr) or is_column_selector(analysis, key))
    ):
        return True  # assigning a column keeps the row order
    is_local = any(
        isinstance(other.node, DEFINITION_NODES) and other.node.name == name for other in analysis.statements
    )
    is_estimator = name[:1].isupper() and analysis.get_qualified_name(call.func).startswith("sklearn.")
    is_known = (
        name in _ORDER_PRESERVING_CALLS
        or name == "sort_index"
        or is_display_expression(call)
        or is_metric(call)
    )
    is_plot = name == "plot" or analysis.get_qualified_name(call.func).startswith(("matplotlib.", "seaborn."))
    return is_known or is_local or is_estimator or is_plot


def _identifies_series(column: str) -> bool:
    parts = [word for word in split_identifier(column) if word not in ("name", "code", "nbr", "no")]
    is_key = len(parts) == 1 and parts[0] in _SERIES_KEYS
    return column.isidentifier() and (
        is_key or (len(parts) == 2 and parts[1] == "id") or is_entity_name(column)
    )


def _concatenates_series(analysis: DefUseAnalysis, node: ast.AST) -> bool:
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        return len(node.generators) > 1
    if isinstance(node, ast.List | ast.Tuple):
        return sum(isinstance(item, ast.Starred) for item in node.elts) > 1
    if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Add):
        operands = (
            analysis.resolve_name(child)
            for child in ast.iter_child_nodes(node)
            if isinstance(child, ast.expr)
        )
        return any(
            isinstance(operand, ast.ListComp) or is_call(operand, "list", "tolist") for operand in operands
        )
    if is_call(node, "append"):
        loops = [
            ancestor.node
            for ancestor in analysis.get_statement(node).ancestors
            if isinstance(ancestor.node, LOOP_NODES)
        ]
        sequences = (analysis.resolve_name(loop.iter) for loop in loops if isinstance(loop, ast.For))
        is_range_loop = all(is_call(sequence, "range") for sequence in sequences)
        siblings = [child for child in analysis.parents if is_call(child, "append") and child is not node]
        is_repeated = any(ast.unparse(sibling.func) == ast.unparse(node.func) for sibling in siblings)
        return len(loops) > 1 or not is_range_loop or is_repeated
    return getattr(node, "attr", "") == "r_"


def _reverses_order(node: ast.AST) -> bool:
    if isinstance(node, ast.While):
        counters = collect_names(node.test)
        steps = (child for child in ast.walk(node) if isinstance(child, ast.Assign | ast.AugAssign))
        return any(
            isinstance(getattr(step, "op", None) or getattr(step.value, "op", None), ast.Sub)
            and counters.intersection(find_bound_names(step))
            for step in steps
        )
    if is_call(node, *_SORTS):
        flags = {keyword.arg: evaluate_literal(keyword.value) for keyword in node.keywords}
        is_custom = bool(flags.keys() & {"reverse", "descending", "key", None}) or len(node.args) > 1
        return flags.get("ascending", True) is not True or is_custom
    step = get_argument(node, 2, "step") if is_call(node, "range", "arange") else getattr(node, "step", None)
    return isinstance(step, ast.UnaryOp)
