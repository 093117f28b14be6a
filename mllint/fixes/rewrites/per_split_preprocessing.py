"""Fixes ML101, ML104 and ML105 for data with several splits, by repeating the preprocessing after each."""

import ast
from collections.abc import Sequence

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.program_slicing import ForwardSlice, find_fit_input, find_fit_statements
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    collect_names,
    evaluate_literal,
    get_argument,
    get_assignments,
    get_base_name,
    get_callee_name,
    get_chain_base,
    get_identifier,
    get_keyword,
    get_receiver,
    is_call,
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
from mllint.fixes.patterns.display_statements import is_display_only, is_metadata_access
from mllint.fixes.patterns.fold_loops import SplitterLoop, parse_split
from mllint.fixes.patterns.split_calls import TwoWaySplit, find_later_splits
from mllint.fixes.patterns.three_way_split import find_second_split
from mllint.fixes.rewrites.column_preprocessing import find_column_chain
from mllint.fixes.rewrites.per_partition import PerPartitionRewriter

FIX_TITLE = "Fit the preprocessing on the training set of each split"

_SplitStatement = TwoWaySplit | SplitterLoop


def fit_after_each_split(builder: EditBuilder) -> str:
    """Repeat preprocessing whose entire result is an input of each split."""
    analysis = builder.analysis
    first = _find_first_split(builder)
    forward_slice = ForwardSlice(builder, first)
    affected_inputs = [
        data
        for data in parse_split(analysis, first).inputs
        if get_identifier(data) in forward_slice.affected_names
    ]
    require_condition(
        len(affected_inputs) == 1, "expected exactly one split input that holds the preprocessed data"
    )
    chain, result = forward_slice.find_chain_to(affected_inputs[0]), get_identifier(affected_inputs[0])
    raw_input = forward_slice.find_raw_input(chain)
    preceding = (
        other
        for other in forward_slice.spanned_statements
        if other.index < chain[-1].index and other not in chain
    )
    analysis.require_unchanged(_get_chain_names(analysis, chain), preceding)

    consumers: dict[Statement, tuple[_SplitStatement, int]] = {}
    for statement in chain:
        for use in (
            use
            for name in analysis.get_modified_names(statement)
            for use in analysis.find_uses(statement, name)
        ):
            is_result = use.id == result and statement is chain[-1]
            is_length_use = (
                is_result and result == get_identifier(raw_input) and is_call(analysis.parents[use], "len")
            )
            if is_length_use or _is_later_in_chain(analysis, use, chain, after=statement):
                continue
            split_input = _find_consuming_split(analysis, use, statement) if is_result else None
            if split_input is None:
                raise FixNotApplicableError("the preprocessed data has uses other than splitting")
            consumers[split_input[0].statement] = split_input
    require_condition(len(consumers) > 1, f"`{result}` is the input of fewer than two splits")

    comments = _remove_and_extract_comments(builder, chain)
    for split, index in consumers.values():
        _require_unchanged_until_split(
            analysis, chain, split, _get_chain_names(analysis, chain), collect_names(raw_input) | {result}
        )
        other_inputs = [
            (data, split.get_partition_names(other_index)[0])
            for other_index, data in enumerate(split.inputs)
            if other_index != index
        ]
        rewriter = PerPartitionRewriter(builder, raw_input, split.get_partition_names(index), other_inputs)
        rewriter.add_statements(chain)
        rewriter.add_selection(affected_inputs[0])
        builder.replace_nodes(split.build_raw_input_edits(index, raw_input))
        _insert_after_split(builder, split, comments, rewriter)
    return FIX_TITLE


def preprocess_columns_after_each_split(builder: EditBuilder) -> str:
    """Repeat preprocessing of named columns, which may reach each split through row selections."""
    analysis = builder.analysis
    table = require_instance(
        get_chain_base(find_fit_input(builder)), ast.Name, "the fit input is not rooted in a variable"
    )
    chain, columns = find_column_chain(builder, table.id, _find_first_split(builder))
    require_condition(
        chain[-1].index - chain[0].index < len(chain), "the preprocessing statements are not consecutive"
    )
    for statement in chain:
        learned = analysis.get_modified_names(statement) - {table.id}
        uses = (use for name in learned for use in analysis.find_uses(statement, name))
        require_condition(
            all(_is_later_in_chain(analysis, use, chain, after=statement) for use in uses),
            "the learned state is used outside the preprocessing statements",
        )
    consumers = _ColumnTracker(analysis, columns).find_reached_splits(chain[-1], table.id)
    require_condition(consumers, f"the preprocessed columns of `{table.id}` reach no split")

    comments = _remove_and_extract_comments(builder, chain)
    for split, index in consumers:
        _require_unchanged_until_split(
            analysis, chain, split, _get_chain_names(analysis, chain) - {table.id}, set()
        )
        rewriter = PerPartitionRewriter(builder, table, split.get_partition_names(index))
        rewriter.add_statements(chain)
        _insert_after_split(builder, split, comments, rewriter)
    return FIX_TITLE


class _ColumnTracker:
    """Tracks named columns through derived tables."""

    def __init__(self, analysis: DefUseAnalysis, columns: set[str]) -> None:
        self._analysis, self._columns = analysis, columns

    def find_reached_splits(self, step: Statement, table: str) -> list[tuple[_SplitStatement, int]]:
        """Return each split that the columns of `table` reach after `step`, with the input's index.

        Any other use that could observe the raw values raises `FixNotApplicableError`.
        """
        analysis = self._analysis
        split_inputs: dict[Statement, tuple[_SplitStatement, int]] = {}
        worklist = [(step, table)]
        tracked_uses: set[ast.AST] = set()
        assigned_values: list[ast.expr] = []
        for origin, name in worklist:
            for use in analysis.find_uses(origin, name):
                consumer = analysis.get_statement(use)
                if self._is_unaffected_use(use) or (
                    not consumer.bodies and is_display_only(analysis, consumer)
                ):
                    continue
                if split_input := _find_consuming_split(analysis, use, origin):
                    previous = split_inputs.setdefault(split_input[0].statement, split_input)
                    require_condition(
                        previous[1] == split_input[1], "the columns reach two inputs of one split"
                    )
                    continue
                assignments = (pair for pair in get_assignments(consumer.node) if use in ast.walk(pair[1]))
                variable, value = next(assignments, ("", use))
                require_condition(
                    variable and consumer.suite is step.suite,
                    "the preprocessed columns have uses other than a split",
                )
                require_condition(
                    not any(
                        name in other.bound_names
                        for other in analysis.get_statements_between(origin, consumer)
                    ),
                    f"`{use.id}` is rebound between its definition and this use",
                )
                tracked_uses.add(use)
                if (consumer, variable) not in worklist:
                    worklist.append((consumer, variable))
                    assigned_values.append(value)
        reached = [use for value in assigned_values for use in self._find_source_tables(value)]
        require_condition(
            set(reached) == tracked_uses, "the preprocessed columns have uses other than a split"
        )
        return sorted(split_inputs.values(), key=lambda split_input: split_input[0].statement.index)

    def _is_unaffected_use(self, use: ast.Name) -> bool:
        accessed_columns = find_accessed_columns(self._analysis, [use], use.id)
        is_looped_over = isinstance(self._analysis.get_statement(use).node, ast.For) and (
            self._analysis.parents[use] is self._analysis.get_statement(use).node
        )
        is_disjoint = accessed_columns is not None and accessed_columns.isdisjoint(self._columns)
        return is_disjoint or is_looped_over or is_metadata_access(self._analysis, use)

    def _find_source_tables(self, value: ast.expr) -> list[ast.Name]:
        """Return the tables whose tracked columns `value` propagates with unchanged names and values."""
        analysis = self._analysis
        if isinstance(value, ast.Name):
            return [value]
        if isinstance(value, ast.Subscript):
            constant = analysis.evaluate_constant(value.slice)
            is_listed = isinstance(constant, list) and all(column in constant for column in self._columns)
            require_condition(
                is_listed or isinstance(value.slice, ast.Compare),
                "the subscript may omit a preprocessed column",
            )
            return self._find_source_tables(value.value)
        call = require_instance(value, ast.Call, "the preprocessed columns have uses other than a split")
        if (
            get_callee_name(call) == "concat"
            and analysis.get_qualified_name(call.func) == "pandas.concat"
            and call.args
        ):
            require_condition(
                evaluate_literal(get_argument(call, None, "axis")) in (None, 0, "index"),
                "the concatenation is not along axis 0",
            )
            tables = require_instance(
                call.args[0], ast.List, "the argument of `concat` is not a list literal"
            ).elts
            return [source for table in tables for source in self._find_source_tables(table)]
        dropped = resolve_column_names(analysis, get_dropped_columns(analysis, call))
        is_sampled = get_callee_name(call) == "sample" and not (
            get_keyword(call, "weights") or get_keyword(call, "axis")
        )
        preserves_columns = dropped is not None and dropped.isdisjoint(self._columns)
        require_condition(
            preserves_columns or is_sampled or is_call(call, "copy", "reset_index"),
            "the preprocessed columns have uses other than a split",
        )
        require_condition(not is_in_place(call), "the call mutates the table in place")
        return self._find_source_tables(get_receiver(call))


def _find_first_split(builder: EditBuilder) -> Statement:
    last = find_fit_statements(builder, get_base_name(find_fit_input(builder)))[-1]
    first = next(iter(find_later_splits(builder.analysis, last)), None)
    return require_instance(first, Statement, "no split follows the statement in the same block")


def _find_consuming_split(
    analysis: DefUseAnalysis, use: ast.Name, origin: Statement
) -> tuple[_SplitStatement, int] | None:
    """Return the split after `origin` that has `use` as an input, and the input's index, or None."""
    consumer = analysis.get_statement(use)
    later = next(
        (item for item in find_later_splits(analysis, origin) if item in (consumer, consumer.parent)), None
    )
    if later is None:
        return None
    split = parse_split(analysis, later)
    for index, split_input in enumerate(split.inputs):
        references = (part for node in split.get_input_references(index) for part in ast.walk(node))
        if get_identifier(split_input) == use.id and use in references:
            require_condition(
                not any(
                    use.id in other.bound_names for other in analysis.get_statements_between(origin, later)
                ),
                f"`{use.id}` is rebound between its definition and this use",
            )
            require_condition(not find_second_split(analysis, split), "a second split creates the test set")
            return split, index
    raise FixNotApplicableError("an option of the split reads the preprocessed data")


def _is_later_in_chain(
    analysis: DefUseAnalysis, use: ast.Name, chain: Sequence[Statement], after: Statement
) -> bool:
    consumer = analysis.get_statement(use)
    return any(
        chain_statement in (consumer, consumer.parent)
        for chain_statement in chain
        if chain_statement.index > after.index
    )


def _get_chain_names(analysis: DefUseAnalysis, chain: Sequence[Statement]) -> set[str]:
    return set().union(
        *(statement.read_names | analysis.get_modified_names(statement) for statement in chain)
    )


def _require_unchanged_until_split(
    analysis: DefUseAnalysis,
    chain: list[Statement],
    split: _SplitStatement,
    names: set[str],
    input_names: set[str],
) -> None:
    """Require that `names` are unchanged from `chain` through `split`, which may rebind `input_names`."""
    analysis.require_unchanged(names, analysis.get_statements_between(chain[-1], split.statement))
    analysis.require_unchanged(names - input_names if split.is_executed_once else names, [split.statement])


def _remove_and_extract_comments(builder: EditBuilder, chain: Sequence[Statement]) -> list[str]:
    return [line for statement in chain for line in builder.remove_and_extract_comments(statement)]


def _insert_after_split(
    builder: EditBuilder, split: _SplitStatement, comments: list[str], rewriter: PerPartitionRewriter
) -> None:
    """Insert `rewriter.lines` after `split`. Clears `comments`, so only the first copy has them."""
    builder.insert_after(split.last_statement, [*comments, *rewriter.lines])
    comments.clear()
