"""Infers row counts from literal data, generated data and truncated tables."""

import ast

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.syntax_queries import get_argument, get_callee_name, is_call, require_condition

_SAFETY_FACTOR = 10  # a training set has at least a tenth of the rows, also after nested splits
_SIZE_ARGUMENT_CALLS = (
    *("rand", "randn", "random", "random_sample", "standard_normal"),
    *("zeros", "ones", "empty", "eye", "head", "tail", "sample"),
)
_COUNT_KEYWORDS = ("size", "shape", "n_samples", "nrows", "periods", "n")


def require_training_rows(analysis: DefUseAnalysis, fit: ast.Call, minimum: int) -> None:
    """Raise `FixNotApplicableError` if the training set of `fit` may have fewer than `minimum` rows."""
    statement = analysis.get_statement(fit)
    # In a function, the data may come from any caller.
    upstream = (
        analysis.top_level_statements if statement.scope else [statement, *analysis.slice_backward(statement)]
    )
    for node in (child for other in upstream for child in ast.walk(other.node)):
        row_count = _get_row_count(analysis, node)
        require_condition(
            row_count is None or row_count >= minimum * _SAFETY_FACTOR,
            f"the row count {row_count} is below {minimum * _SAFETY_FACTOR}",
        )
    for option in (child for child in analysis.parents if isinstance(child, ast.keyword)):
        size = analysis.evaluate_constant(option.value) if option.arg == "train_size" else None
        require_condition(
            not isinstance(size, int) or size >= minimum,
            f"`train_size={size}` is below `n_components={minimum}`",
        )


def _get_row_count(analysis: DefUseAnalysis, node: ast.AST) -> int | None:
    if isinstance(node, ast.Subscript):
        rows = node.slice.elts[0] if isinstance(node.slice, ast.Tuple) and node.slice.elts else node.slice
        stop = _get_first_dimension(analysis, rows.upper) if isinstance(rows, ast.Slice) else None
        return stop if stop and stop > 0 else None
    if not isinstance(node, ast.Call):
        return None
    if is_call(node, "array", "asarray", "DataFrame", "fit", "fit_transform") and node.args:
        data = analysis.resolve_name(node.args[0])
        data = analysis.resolve_name(data.values[0]) if isinstance(data, ast.Dict) and data.values else data
        return len(data.elts) if isinstance(data, ast.List | ast.Tuple) else None
    if is_call(node, "normal", "uniform", "randint", "integers"):
        return _get_first_dimension(analysis, get_argument(node, 2, "size"))
    counts = [keyword.value for keyword in node.keywords if keyword.arg in _COUNT_KEYWORDS]
    if is_call(node, *_SIZE_ARGUMENT_CALLS) or get_callee_name(node).startswith("make_"):
        counts += node.args[:1]
    return _get_first_dimension(analysis, counts[0]) if counts else None


def _get_first_dimension(analysis: DefUseAnalysis, shape: ast.expr | None) -> int | None:
    shape = analysis.resolve_name(shape) if shape else None
    size = analysis.evaluate_constant(
        shape.elts[0] if isinstance(shape, ast.Tuple | ast.List) and shape.elts else shape
    )
    return size if isinstance(size, int) else None
