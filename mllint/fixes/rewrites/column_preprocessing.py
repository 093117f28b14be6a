"""Fixes ML101, ML102 and ML104 when named columns are preprocessed before the features are selected."""

import ast

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.program_slicing import ForwardSlice, find_fit_input, find_fit_statements
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FIT_METHODS,
    FixNotApplicableError,
    find_calls,
    get_callee_name,
    get_chain_base,
    get_fit_arguments,
    get_identifier,
    get_target_and_value,
    is_in_place,
    require_condition,
    require_instance,
)
from mllint.fixes.analysis.table_inference import (
    find_accessed_columns,
    get_dropped_columns,
    resolve_column_names,
)
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.display_statements import is_metadata_access
from mllint.fixes.patterns.split_calls import TwoWaySplit, find_later_splits
from mllint.fixes.patterns.three_way_split import find_second_split
from mllint.fixes.rewrites.per_partition import PerPartitionRewriter
from mllint.fixes.rewrites.split_first import FIX_TITLE


def preprocess_columns_after_split(builder: EditBuilder) -> str:
    analysis = builder.analysis
    table = require_instance(
        get_chain_base(find_fit_input(builder)), ast.Name, "the fit input is not rooted in a variable"
    )
    last = find_fit_statements(builder, table.id)[-1]
    end = next((later for later in find_later_splits(analysis, last) if not later.bodies), None)
    value = get_target_and_value(end.node)[1] if end else None
    split = TwoWaySplit(
        analysis, require_instance(value, ast.Call, "no split follows the statement in the same block")
    )
    require_condition(not find_second_split(analysis, split), "a second split creates the test set")
    chain, columns = find_column_chain(builder, table.id, split.statement)

    intervening = [
        other for other in analysis.get_statements_between(chain[0], split.statement) if other not in chain
    ]
    require_condition(not any(other.has_jump for other in intervening), "a jump statement may skip the split")
    selections = [
        _find_table_selection(analysis, split_input, table.id, intervening) for split_input in split.inputs
    ]
    feature_indices = [
        index
        for index, selection in enumerate(selections)
        if selection and _has_all_columns(analysis, selection, columns)
    ]
    require_condition(
        len(feature_indices) == 1, "expected exactly one split input with all preprocessed columns"
    )
    features, feature_selection = split.inputs[feature_indices[0]], selections[feature_indices[0]]
    assert feature_selection is not None
    _require_no_other_use(analysis, chain, table.id, columns, feature_selection)
    if features is not feature_selection:
        uses = analysis.find_uses(analysis.get_statement(feature_selection), get_identifier(features))
        require_condition(
            all(use is features or is_metadata_access(analysis, use) for use in uses),
            "the features have uses other than the split",
        )
    for statement in chain:
        later = [other for other in intervening if other.index > statement.index]
        analysis.require_unchanged((statement.read_names | statement.bound_names) - {table.id}, later)
        require_condition(
            not statement.read_names & split.statement.bound_names,
            "the split rebinds a variable that the preprocessing reads",
        )

    are_labels_unchanged = not any(table.id in analysis.get_modified_names(other) for other in intervening)
    other_inputs = [
        (selection, split.get_partition_names(index)[0])
        for index, selection in enumerate(selections)
        if selection and selection is not feature_selection and are_labels_unchanged
    ]
    rewriter = PerPartitionRewriter(
        builder, table, split.get_partition_names(feature_indices[0]), other_inputs
    )
    rewriter.add_statements(chain)
    require_condition(
        not any(analysis.get_required_names(other) & rewriter.learned_names for other in intervening),
        "the learned state is read before the split",
    )
    comments = [line for statement in chain for line in builder.remove_and_extract_comments(statement)]
    builder.insert_after(split.statement, comments + rewriter.lines)
    return FIX_TITLE


def find_column_chain(builder: EditBuilder, table: str, end: Statement) -> tuple[list[Statement], set[str]]:
    """Return the statements from the fit to the write into `table`, and the columns that they overwrite."""
    dependents = ForwardSlice(builder, end).dependents
    write = next((other for other in dependents if table in other.mutated_names), None)
    chain = [other for other in dependents if write and other.index <= write.index]
    require_condition(
        set(find_fit_statements(builder, table)) <= set(chain),
        f"the preprocessing does not write to `{table}`",
    )
    return chain, _find_rewritten_columns(builder.analysis, chain, table)


def _find_rewritten_columns(analysis: DefUseAnalysis, chain: list[Statement], table: str) -> set[str]:
    """Return the columns of `table` that `chain` reads and overwrites, ignoring the labels of a fit."""
    fits = (call for statement in chain for call in find_calls(statement.node, *FIT_METHODS))
    labels = {
        part for call in fits for argument in get_fit_arguments(call)[1:] for part in ast.walk(argument)
    }
    loads = [load for statement in chain for load in statement.load_nodes if load not in labels]
    accessed_columns = find_accessed_columns(analysis, loads, table)
    if accessed_columns is None or any(table in statement.bound_names for statement in chain):
        raise FixNotApplicableError(f"the preprocessed columns of `{table}` are not constant")
    read_columns = find_accessed_columns(
        analysis, (load for load in loads if not _is_store_target(analysis, load)), table
    )
    require_condition(accessed_columns == read_columns, f"the preprocessing adds a column to `{table}`")
    return accessed_columns


def _is_store_target(analysis: DefUseAnalysis, table: ast.Name) -> bool:
    column = analysis.parents[table]
    is_target = isinstance(getattr(column, "ctx", None), ast.Store)
    return is_target and not isinstance(analysis.parents[column], ast.AugAssign)


def _find_table_selection(
    analysis: DefUseAnalysis, split_input: ast.expr, table: str, intervening: list[Statement]
) -> ast.expr | None:
    """Return the expression that selects `split_input` from `table` after the preprocessing, or None."""
    definition = analysis.resolve_name(split_input)
    is_later = definition is split_input or analysis.get_statement(definition) in intervening
    return definition if is_later and get_identifier(get_chain_base(definition)) == table else None


def _has_all_columns(analysis: DefUseAnalysis, selection: ast.expr, columns: set[str]) -> bool:
    """Return whether `selection` is a table that has all of `columns` and preserves the rows."""
    if isinstance(selection, ast.Call) and isinstance(selection.func, ast.Attribute):
        if get_callee_name(selection) == "copy":
            return _has_all_columns(analysis, selection.func.value, columns)
        dropped = resolve_column_names(analysis, get_dropped_columns(analysis, selection))
        is_direct = bool(get_identifier(selection.func.value)) and not is_in_place(selection)
        return is_direct and dropped is not None and dropped.isdisjoint(columns)
    if isinstance(selection, ast.Subscript) and get_identifier(selection.value):
        constant = analysis.evaluate_constant(selection.slice)
        return isinstance(constant, list) and all(column in constant for column in columns)
    return False


def _require_no_other_use(
    analysis: DefUseAnalysis,
    chain: list[Statement],
    table: str,
    columns: set[str],
    feature_selection: ast.expr,
) -> None:
    """Require that only `feature_selection` reads `columns`, because `table` keeps its raw values."""
    own_nodes = set(ast.walk(feature_selection))
    for use in analysis.find_uses(chain[-1], table):
        if use not in own_nodes and not is_metadata_access(analysis, use):
            accessed_columns = find_accessed_columns(analysis, [use], table)
            require_condition(
                accessed_columns is not None and accessed_columns.isdisjoint(columns),
                "the preprocessed columns have uses other than a split",
            )
