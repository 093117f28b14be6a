"""Fixes ML101 when the fit cannot move: computes the split indices first, and fits on the training set.

The statements between the fit and the split are not edited, so they only have to preserve the row order.
"""

import ast
from contextlib import suppress
from typing import NamedTuple

from mllint.domain.name_heuristics import PartitionRole, infer_role
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.escape_analysis import require_no_other_evaluation
from mllint.fixes.analysis.hoisting import ExpressionHoister
from mllint.fixes.analysis.row_alignment import RowAlignmentAnalysis
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    collect_names,
    get_assignments,
    get_chain_base,
    get_fit_arguments,
    get_identifier,
    get_target_and_value,
    get_unpacked_names,
    is_call,
    require_condition,
    require_instance,
)
from mllint.fixes.analysis.table_inference import TableKind, render_row_indexing
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.fold_loops import SplitterLoop, get_indexed_table, parse_split
from mllint.fixes.patterns.split_calls import (
    TwoWaySplit,
    find_later_splits,
    is_two_way_split,
    require_no_jump_or_reseed,
)
from mllint.fixes.patterns.three_way_split import find_second_split
from mllint.fixes.rewrites.positional_split import fit_on_partition, require_unlabeled_fit


class _IndexSplit(NamedTuple):
    """An assignment of train and test indices, and the first statement that selects partitions by them."""

    statement: Statement
    source_table: ast.expr  # the table that the indices refer to
    indexing_statement: Statement
    indexed_table: ast.expr


def fit_on_training_indices(builder: EditBuilder) -> str:
    _IndexSplitRewriter(builder).apply_rewrite()
    return "Compute the split indices first, and fit on the training set"


class _IndexSplitRewriter:
    def __init__(self, builder: EditBuilder) -> None:
        self._builder, self._analysis, self._fit_statement = builder, builder.analysis, builder.statement
        self._fit_call = require_unlabeled_fit(builder)
        self._fit_input = get_fit_arguments(self._fit_call)[0]
        self._row_alignment = RowAlignmentAnalysis(builder.analysis, builder.statement.suite)
        self._rows = self._row_alignment.get_rows(self._fit_input)
        require_condition(
            self._rows.table_kind is not TableKind.UNKNOWN, "the container type of the fit input is unknown"
        )
        self._hoister = ExpressionHoister(builder, builder.statement)
        self._table_kinds: dict[str, TableKind] = {}  # by partition name of the first split
        # Maps the name of each training partition to its source table and index variable.
        self._training_partitions: dict[str, tuple[ast.expr, str]] = {}
        self._repeated_splits: list[Statement] = []  # later splits that reuse the same indices

    def apply_rewrite(self) -> None:
        analysis, step = self._analysis, self._fit_statement
        splits = find_later_splits(analysis, step)
        for later in step.suite[step.index + 1 :]:
            index_split = _match_index_split(analysis, later)
            if index_split and self._has_same_rows(index_split.indexed_table):
                indices, split_statements = (
                    self._reuse_index_split(index_split),
                    _find_index_split_statements(analysis, index_split),
                )
            elif (
                later in splits
                and not _find_index_source_table(analysis, later)
                and self._has_same_input_rows(later)
            ):
                indices = self._generate_training_indices(parse_split(analysis, later))
                split_statements = [later, *self._repeated_splits]
            else:
                continue
            require_no_jump_or_reseed([step, *analysis.get_statements_between(step, later)])
            require_no_other_evaluation(analysis, step, split_statements)
            part = render_row_indexing(analysis.get_text(self._fit_input), self._rows.table_kind, indices)
            fit_on_partition(self._builder, self._fit_call, part, self._hoister.lines)
            return
        raise FixNotApplicableError("no split of the fit input's rows follows in the same block")

    def _has_same_rows(self, table: ast.expr) -> bool:
        """Return whether `table` has the rows of the fit input, or a prefix of them."""
        rows = self._row_alignment.get_rows(table)
        return rows.origin == self._rows.origin and self._rows.slice_end in (None, rows.slice_end)

    def _has_same_input_rows(self, statement: Statement) -> bool:
        return any(map(self._has_same_rows, parse_split(self._analysis, statement).inputs))

    def _render_aligned_table(self, table: ast.expr) -> str:
        """Return an expression that has the rows of `table` and can be evaluated before the fit."""
        base, slice_end = get_chain_base(self._fit_input), self._row_alignment.get_rows(table).slice_end
        is_table = isinstance(base, ast.Name) and self._row_alignment.get_rows(base).is_aligned_with(
            self._rows
        )
        text = self._analysis.get_text(base if is_table else self._fit_input)
        return (
            text
            if slice_end is self._rows.slice_end or slice_end is None
            else f"{text}[:{self._hoister.hoist_expression(slice_end)}]"
        )

    def _reuse_index_split(self, index_split: _IndexSplit) -> str:
        """Return the training index variable of `index_split`, hoisting its definition if necessary.

        An earlier fix may have created `index_split` for a later fit.
        """
        analysis, origin = self._analysis, index_split.statement
        require_condition(
            origin.suite is self._fit_statement.suite, "the split indices are computed in a different block"
        )
        require_condition(
            self._has_same_rows(index_split.source_table),
            "the split indices are not aligned with the fit input",
        )
        train = get_unpacked_names(origin.node)[0].id
        split_statements = _find_index_split_statements(analysis, index_split)
        training_names = {get_assignments(assignment.node)[0][0] for assignment in split_statements[1:]}
        splits = find_later_splits(analysis, index_split.indexing_statement)
        for later in self._fit_statement.suite[index_split.indexing_statement.index + 1 :]:
            is_split = later not in split_statements and (
                later in splits or _match_index_split(analysis, later)
            )
            require_condition(
                not (is_split and later.read_names & {*training_names, train}),
                f"the training set at indices `{train}` is split again",
            )
        if origin.index > self._fit_statement.index:
            for other in (self._fit_statement, *analysis.get_statements_between(self._fit_statement, origin)):
                require_condition(
                    not origin.bound_names & (analysis.get_required_names(other) | other.bound_names),
                    "an index variable is read or bound before its definition",
                )
            replacements: dict[ast.AST, str] = {
                index_split.source_table: self._render_aligned_table(index_split.source_table)
            }
            self._hoister.hoist_expression(
                require_instance(
                    get_target_and_value(origin.node)[1],
                    ast.expr,
                    "the definition of the split indices has no value",
                ),
                replacements,
            )
            self._hoister.lines += self._builder.extract_statement(origin, replacements)
        return train

    def _generate_training_indices(self, first: TwoWaySplit | SplitterLoop) -> str:
        """Return an expression for the training indices after `first` and any second split."""
        table = next(filter(self._has_same_rows, first.inputs))
        self._table_kinds = {
            part: self._row_alignment.get_rows(split_input).table_kind
            for index, split_input in enumerate(first.inputs)
            for part in first.get_partition_names(index)
        }
        train, held_out = self._rewrite_as_index_split(first, table, self._render_aligned_table(table))
        later = find_second_split(self._analysis, first)
        if later is None:
            if isinstance(first, TwoWaySplit):
                self._rewrite_repeated_splits(first, table, (train, held_out))
            return train
        second = parse_split(self._analysis, later)
        intervening = self._analysis.get_statements_between(first.statement, later)
        require_no_jump_or_reseed(intervening)
        self._analysis.require_unchanged(first.statement.bound_names, intervening)
        self._training_partitions = {
            first.get_partition_names(index)[0]: (split_input, train)
            for index, split_input in enumerate(first.inputs)
        }
        require_condition(
            all(get_identifier(split_input) in self._training_partitions for split_input in second.inputs),
            "an input of the second split is not a training partition of the first",
        )
        require_condition(not find_second_split(self._analysis, second), "a third split follows the second")
        features = next(
            (
                split_input
                for split_input in second.inputs
                if self._training_partitions[get_identifier(split_input)][0] is table
            ),
            None,
        )
        features = require_instance(
            features, ast.expr, "the second split does not take the training features"
        )
        return f"{train}[{self._rewrite_as_index_split(second, features, train)[0]}]"

    def _rewrite_as_index_split(
        self, split: TwoWaySplit | SplitterLoop, table: ast.expr, table_text: str
    ) -> tuple[str, str]:
        builder, index = self._builder, split.inputs.index(table)
        role = infer_role(split.get_partition_names(index)[1]) or PartitionRole.TEST
        names = builder.generate_unique_name("train_rows"), builder.generate_unique_name(f"{role.value}_rows")
        if isinstance(split, TwoWaySplit):
            call, assignments = self._render_function_split(split, table_text, names)
        else:
            call, assignments = self._render_splitter_split(split, table_text, names)
        self._hoister.lines.append(f"{', '.join(names)} = {call}")
        builder.replace_statement(split.statement, assignments)
        return names

    def _rewrite_repeated_splits(self, first: TwoWaySplit, table: ast.expr, names: tuple[str, str]) -> None:
        """Reuse the indices `names` for later splits with the seed of `first`, as is common in notebooks."""
        analysis, get_rows = self._analysis, self._row_alignment.get_rows
        for later in find_later_splits(analysis, first.statement):
            with suppress(FixNotApplicableError):
                repeated_split = require_instance(
                    parse_split(analysis, later), TwoWaySplit, "the later split is a splitter loop"
                )
                is_same = any(
                    get_rows(split_input).is_aligned_with(get_rows(table))
                    for split_input in repeated_split.inputs
                )
                if (
                    is_same
                    and repeated_split.has_same_indices_as(first)
                    and not find_second_split(analysis, repeated_split)
                ):
                    self._builder.replace_statement(
                        later, self._render_partition_assignments(repeated_split, names)
                    )
                    self._repeated_splits.append(later)

    def _render_function_split(
        self, split: TwoWaySplit, table_text: str, names: tuple[str, str]
    ) -> tuple[str, list[str]]:
        hoister = self._hoister
        hoister.exclude_node(split.call)
        # A sparse matrix does not support `len`.
        is_sized = self._rows.table_kind is TableKind.PANDAS or self._training_partitions
        size = f"len({table_text})" if is_sized else f"{table_text}.shape[0]"
        index_range = f"{self._builder.ensure_numpy_function('arange', self._fit_statement)}({size})"
        options = [self._hoist_split_expression(option) for option in split.call.keywords]
        return (
            f"{hoister.hoist_expression(split.call.func)}({', '.join([index_range, *options])})",
            self._render_partition_assignments(split, names),
        )

    def _render_partition_assignments(self, split: TwoWaySplit, names: tuple[str, str]) -> list[str]:
        """Return the statements that select the partitions of `split` by the index variables `names`."""
        analysis, assignments = self._analysis, []
        require_condition("#" not in analysis.get_text(split.call), "the code to replace contains a comment")
        for index, split_input in enumerate(split.inputs):
            require_condition(
                not any(isinstance(part, ast.Call) for part in ast.walk(split_input)),
                "an input of the split contains a call",
            )
            later_inputs = set().union(*map(collect_names, split.inputs[index + 1 :]))
            require_condition(
                later_inputs.isdisjoint(split.get_partition_names(index)),
                "a partition name rebinds a later input of the split",
            )
            table_kind = (
                self._table_kinds[get_identifier(split_input)]
                if self._training_partitions
                else self._row_alignment.get_rows(split_input).table_kind
            )
            parts = (
                render_row_indexing(analysis.get_text(split_input), table_kind, indices) for indices in names
            )
            assignments.append(f"{', '.join(split.get_partition_names(index))} = {', '.join(parts)}")
        return assignments

    def _render_splitter_split(
        self, split: SplitterLoop, table_text: str, names: tuple[str, str]
    ) -> tuple[str, list[str]]:
        analysis, loop = (
            self._analysis,
            require_instance(split.statement.node, ast.For, "the split statement is not a `for` statement"),
        )
        body = split.statement.bodies[0]
        require_condition(
            split.is_executed_once and loop.iter is split.call,
            "the splitter loop may have more than one iteration",
        )
        require_condition(
            split.last_statement is split.statement and split.is_partition_assignment(body[0]),
            "the loop body has statements other than partition assignments",
        )
        for inner in body:
            require_condition(
                not any(inner.bound_names & later.read_names for later in body[inner.index + 1 :]),
                "the loop body reads a partition that it assigns",
            )
        require_condition(
            "#" not in analysis.get_text(loop) and split.call.args, "the code to replace contains a comment"
        )
        renamed = dict(zip(map(get_identifier, getattr(loop.target, "elts", ())), names, strict=True))
        require_condition(
            not any(analysis.find_uses(body[-1], name) for name in renamed),
            "the split indices are used after the loop",
        )
        self._hoister.exclude_node(split.call)
        call = self._hoist_split_expression(split.call, {split.call.args[0]: table_text})
        replacements: dict[ast.AST, str] = {
            load: renamed[load.id] for inner in body for load in inner.load_nodes if load.id in renamed
        }
        return f"next({call})", [analysis.get_text(inner.node, replacements) for inner in body]

    def _hoist_split_expression(self, node: ast.AST, replacements: dict[ast.AST, str] | None = None) -> str:
        """Hoist `node` above the fit, inlining training partitions, which are undefined there."""
        replacements = dict(replacements or {})
        replaced = {part for outer in replacements for part in ast.walk(outer)}
        for load in ast.walk(node):
            if get_identifier(load) in self._training_partitions and load not in replaced:
                table, indices = self._training_partitions[get_identifier(load)]
                replacements[load] = render_row_indexing(
                    self._hoister.hoist_expression(table), self._table_kinds[get_identifier(load)], indices
                )
        return self._hoister.hoist_expression(node, replacements)


def _find_index_source_table(analysis: DefUseAnalysis, statement: Statement) -> ast.expr | None:
    """Return `table` in `train_test_split(np.arange(len(table)))` or `next(splitter.split(table))`."""
    value = get_target_and_value(statement.node)[1]
    if not isinstance(value, ast.Call) or len(value.args) != 1:
        return None
    argument = value.args[0]
    if is_call(value, "next") and is_call(argument, "split") and argument.args:
        return argument.args[0]
    if (
        not is_two_way_split(analysis, value)
        or not is_call(argument, "arange", "range")
        or len(argument.args) != 1
    ):
        return None
    size = argument.args[0]
    if is_call(size, "len"):
        return size.args[0]
    shape = size.value if isinstance(size, ast.Subscript) and ast.unparse(size.slice) == "0" else None
    return shape.value if isinstance(shape, ast.Attribute) and shape.attr == "shape" else None


def _match_index_split(analysis: DefUseAnalysis, statement: Statement) -> _IndexSplit | None:
    """Match `X_train, X_test = X[train], X[test]`, and resolve the definition of the indices."""
    subscripts = [value for _, value in get_assignments(statement.node) if isinstance(value, ast.Subscript)]
    keys = [get_identifier(value.slice) for value in subscripts]
    origin = analysis.find_definition(statement, keys[0]) if len(keys) == 2 else None
    source_table = _find_index_source_table(analysis, origin) if origin else None
    if (
        origin is None
        or source_table is None
        or keys != [name.id for name in get_unpacked_names(origin.node)]
    ):
        return None
    analysis.require_unchanged(keys, analysis.get_statements_between(origin, statement))
    return _IndexSplit(origin, source_table, statement, get_indexed_table(subscripts[0]))


def _find_index_split_statements(analysis: DefUseAnalysis, index_split: _IndexSplit) -> list[Statement]:
    """Return the statement that defines the indices of `index_split`, then those that select by them."""
    later = index_split.indexing_statement.suite[index_split.indexing_statement.index :]
    assignments = (
        other
        for other in later
        if (other_split := _match_index_split(analysis, other))
        and other_split.statement is index_split.statement
    )
    return [index_split.statement, *assignments]
