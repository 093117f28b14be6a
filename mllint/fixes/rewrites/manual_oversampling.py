"""Fixes ML103 for manual oversampling: splits the table first, and oversamples only the training set."""

import ast
from itertools import combinations
from typing import NamedTuple

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.hoisting import ExpressionHoister
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    evaluate_literal,
    get_argument,
    get_callee_name,
    get_identifier,
    get_keyword,
    get_receiver,
    get_target_and_value,
    is_call,
    require_condition,
    require_instance,
    require_no_starred_arguments,
)
from mllint.fixes.analysis.table_inference import get_dropped_columns, is_column_attribute, is_column_selector
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.display_statements import is_display_only
from mllint.fixes.patterns.imputation import ColumnAccess, match_column
from mllint.fixes.patterns.split_calls import TwoWaySplit, find_later_splits, require_no_jump_or_reseed
from mllint.fixes.rewrites.resampling import FIX_TITLE, require_relative_sizes

_SPLIT_OPTIONS = ("test_size", "train_size", "random_state", "stratify")


class _ClassSubset(NamedTuple):
    """The rows of one class, as in `name = table[table[column] == value]`."""

    definition: Statement
    rows: ast.Subscript
    table: str
    column: str
    is_inclusive: bool  # False if the mask excludes `values`
    values: frozenset[object]

    def is_disjoint_from(self, other: _ClassSubset) -> bool:
        if (self.table, self.column) != (other.table, other.column):
            return False
        if self.is_inclusive and other.is_inclusive:
            return self.values.isdisjoint(other.values)
        inclusive, exclusive = (self, other) if self.is_inclusive else (other, self)
        return inclusive.is_inclusive and inclusive.values <= exclusive.values


class _SampleCall(NamedTuple):
    call: ast.Call
    rows: ast.expr
    size: ast.expr | None  # None if the size is relative to the row count


def oversample_after_split(builder: EditBuilder) -> str:
    _OversamplingRewriter(builder).apply_rewrite()
    return FIX_TITLE


class _OversamplingRewriter:
    def __init__(self, builder: EditBuilder) -> None:
        self._builder, self._analysis = builder, analysis = builder, builder.analysis
        reported_call = _match_sample_call(analysis, builder.statement)
        require_condition(
            reported_call and reported_call.call is builder.node,
            "the reported node is not a `sample` or `resample` call",
        )
        consumers = (
            analysis.get_statement(use)
            for name in builder.statement.bound_names
            for use in analysis.find_uses(builder.statement, name)
        )
        self._concat_statement = require_instance(
            next((item for item in consumers if _get_concat_operands(analysis, item)), None),
            Statement,
            "no `concat` call takes the sampled rows",
        )
        require_condition(
            self._concat_statement.suite is builder.statement.suite,
            "the `concat` and sampling calls are in different blocks",
        )
        self._concat_operands = _get_concat_operands(analysis, self._concat_statement)
        self._sample_calls: dict[Statement, _SampleCall] = {}
        self._class_uses: list[ast.expr] = []
        for operand in self._concat_operands:
            origin = require_instance(
                analysis.find_definition(self._concat_statement, get_identifier(operand)),
                Statement,
                "a `concat` operand has no unique definition",
            )
            if sample_call := _match_sample_call(analysis, origin):
                require_condition(
                    origin.suite is self._concat_statement.suite,
                    "a `concat` operand is sampled in a different block",
                )
                self._sample_calls[origin] = sample_call
            self._class_uses.append(sample_call.rows if sample_call else operand)
        self._first_sampling = min(self._sample_calls, key=lambda origin: origin.index)
        self._class_subsets = {get_identifier(use): self._parse_class_subset(use) for use in self._class_uses}
        pairs = list(combinations(self._class_subsets.values(), 2))
        require_condition(
            pairs and all(item.is_disjoint_from(other) for item, other in pairs),
            "expected at least two disjoint class subsets",
        )
        self._require_same_table()
        self._table_name = get_identifier(get_target_and_value(self._concat_statement.node)[0])
        end = next(iter(find_later_splits(analysis, self._concat_statement)), None)
        value = get_target_and_value(end.node)[1] if end else None
        self._split = TwoWaySplit(
            analysis, require_instance(value, ast.Call, "no split follows the statement in the same block")
        )

    def _parse_class_subset(self, use: ast.expr) -> _ClassSubset:
        analysis = self._analysis
        rows = require_instance(
            analysis.resolve_name(use),
            ast.Subscript,
            "the rows are not selected by `==`, `!=` or `isin` on a named column",
        )
        operand, is_inclusive, values = _parse_class_mask(rows.slice)
        column = require_instance(
            match_column(analysis, operand),
            ColumnAccess,
            "the rows are not selected by `==`, `!=` or `isin` on a named column",
        )
        key = require_instance(
            evaluate_literal(column.key),
            str,
            "the rows are not selected by `==`, `!=` or `isin` on a named column",
        )
        require_condition(
            ast.unparse(rows.value) in (column.table, f"{column.table}.loc"),
            f"the class mask of `{column.table}` indexes a different table",
        )
        origin = analysis.get_statement(rows)
        require_condition(
            origin.suite is self._concat_statement.suite, "the class subset is defined in a different block"
        )
        require_condition(
            origin.index < self._first_sampling.index,
            "the class subset is defined after the first sampling call",
        )
        analysis.require_unchanged(
            origin.bound_names, analysis.get_statements_between(origin, self._concat_statement)
        )
        return _ClassSubset(origin, rows, column.table, key, is_inclusive, values)

    def _require_same_table(self) -> None:
        origins = sorted(
            (subset.definition for subset in self._class_subsets.values()), key=lambda origin: origin.index
        )
        table = next(iter(self._class_subsets.values())).table
        self._analysis.require_unchanged(
            [table], self._concat_statement.suite[origins[0].index : origins[-1].index]
        )

    def apply_rewrite(self) -> None:
        builder, analysis, split = self._builder, self._analysis, self._split
        intervening = [
            self._first_sampling,
            *analysis.get_statements_between(self._first_sampling, split.statement),
        ]
        require_no_jump_or_reseed(intervening)
        require_relative_sizes(analysis, split)
        selections = [self._resolve_column_selection(split_input) for split_input in split.inputs]
        strata = get_argument(split.call, None, "stratify")
        self._require_display_only_uses(
            [*selections, *([self._resolve_column_selection(strata)] if strata else [])]
        )
        prefix = next(iter(self._class_subsets.values())).table
        unsplit_name, train, test = (
            builder.generate_unique_name(f"{prefix}_{node}") for node in ("classes", "train", "test")
        )
        training_names = {name: builder.generate_unique_name(f"{name}_train") for name in self._class_subsets}

        hoister = ExpressionHoister(builder, self._first_sampling)
        hoister.exclude_node(split.call)
        concat_call = require_instance(
            get_target_and_value(self._concat_statement.node)[1],
            ast.Call,
            "no `concat` call takes the sampled rows",
        )
        options = [self._render_split_option(option, hoister, unsplit_name) for option in split.call.keywords]
        split_text = f"{hoister.hoist_expression(split.call.func)}({', '.join([unsplit_name, *options])})"
        concat_function = hoister.hoist_expression(concat_call.func)
        lines = [
            f"{unsplit_name} = {concat_function}([{', '.join(self._class_subsets)}])",
            f"{train}, {test} = {split_text}",
        ]
        for name, subset in self._class_subsets.items():
            tables: dict[ast.AST, str] = {
                node: train for node in ast.walk(subset.rows) if get_identifier(node) == subset.table
            }
            lines.append(f"{training_names[name]} = {analysis.get_text(subset.rows, tables)}")
        builder.insert_before(self._first_sampling, [*hoister.lines, *lines])

        builder.replace_nodes({use: training_names[get_identifier(use)] for use in self._class_uses})
        for sample_call in self._sample_calls.values():
            if sample_call.size:
                self._rescale_sample_size(
                    sample_call.size, training_names, f"len({train}) / len({unsplit_name})"
                )
        held_out = [self._render_selection(selection, test) for selection in selections]
        self._replace_split(held_out)

    def _resolve_column_selection(self, split_input: ast.expr) -> ast.expr:
        """Return the column selection of the concatenated table that `split_input` resolves to."""
        analysis = self._analysis
        definition = (
            split_input
            if get_identifier(split_input) == self._table_name
            else analysis.resolve_name(split_input)
        )
        require_condition(
            _is_column_selection(analysis, definition, self._table_name),
            f"a split input is not a column selection of `{self._table_name}`",
        )
        consumer = analysis.get_statement(definition)
        require_condition(
            consumer.suite is self._concat_statement.suite, "the columns are selected in a different block"
        )
        analysis.require_unchanged(
            [self._table_name], analysis.get_statements_between(self._concat_statement, self._split.statement)
        )
        if consumer is not self._split.statement:
            analysis.require_unchanged(
                consumer.read_names | consumer.bound_names,
                analysis.get_statements_between(consumer, self._split.statement),
            )
        return definition

    def _require_display_only_uses(self, selections: list[ast.expr]) -> None:
        """Require that other uses of the oversampled data only display it: it loses the test set."""
        analysis = self._analysis
        own_nodes = {
            part
            for node in (*selections, *self._concat_operands, self._split.call)
            for part in ast.walk(node)
        }
        definitions = {
            *self._sample_calls,
            self._concat_statement,
            *map(analysis.get_statement, selections),
        } - {self._split.statement}
        for definition in definitions:
            for use in (
                use for name in definition.bound_names for use in analysis.find_uses(definition, name)
            ):
                require_condition(
                    use in own_nodes or is_display_only(analysis, analysis.get_statement(use)),
                    f"the oversampled `{use.id}` has non-display uses",
                )

    def _render_split_option(self, option: ast.keyword, hoister: ExpressionHoister, unsplit_name: str) -> str:
        require_condition(option.arg in _SPLIT_OPTIONS, f"the split option `{option.arg}` is not supported")
        if option.arg != "stratify":
            return hoister.hoist_expression(option)
        labels = self._resolve_column_selection(option.value)
        tables: dict[ast.AST, str] = {
            part: unsplit_name for part in ast.walk(labels) if get_identifier(part) == self._table_name
        }
        return f"stratify={hoister.hoist_expression(labels, tables)}"

    def _render_selection(self, selection: ast.expr, table: str) -> str:
        return self._analysis.get_text(
            selection,
            {part: table for part in ast.walk(selection) if get_identifier(part) == self._table_name},
        )

    def _rescale_sample_size(self, size: ast.expr, training_names: dict[str, str], fraction: str) -> None:
        """Rewrite `size` for the training set, so that the class ratios are preserved."""
        builder, analysis = self._builder, self._analysis
        if _is_class_size(size, set(training_names)):
            builder.replace_nodes(
                {
                    part: training_names[get_identifier(part)]
                    for part in ast.walk(size)
                    if get_identifier(part) in training_names
                }
            )
        else:
            text = (
                f"({analysis.get_text(size)})"
                if isinstance(size, ast.BinOp | ast.IfExp)
                else analysis.get_text(size)
            )
            builder.replace_node(size, f"round({text} * {fraction})")

    def _replace_split(self, held_out: list[str]) -> None:
        """Replace the split with a `shuffle` call, because the concatenated rows are ordered by class."""
        builder, analysis, split = self._builder, self._analysis, self._split
        require_condition("#" not in analysis.get_text(split.call), "the code to replace contains a comment")
        seed = get_keyword(split.call, "random_state")
        arguments = [analysis.get_text(node) for node in (*split.inputs, *([seed] if seed else []))]
        training_names, test_names = zip(
            *(split.get_partition_names(index) for index in range(len(held_out))), strict=True
        )
        shuffle = builder.ensure_import("sklearn.utils", "shuffle", self._first_sampling)
        lines = [
            f"{', '.join(training_names)} = {shuffle}({', '.join(arguments)})",
            f"{', '.join(test_names)} = {', '.join(held_out)}",
        ]
        builder.replace_statement(split.statement, lines)


def _parse_class_mask(mask: ast.expr) -> tuple[ast.expr, bool, frozenset[object]]:
    """Return the operand of `mask`, whether it includes or excludes the compared values, and the values."""
    if is_call(mask, "isin") and len(mask.args) == 1:
        operand, is_inclusive, values = get_receiver(mask), True, getattr(mask.args[0], "elts", [])
    elif isinstance(mask, ast.Compare) and [type(op) for op in mask.ops] in ([ast.Eq], [ast.NotEq]):
        operand, is_inclusive, values = mask.left, isinstance(mask.ops[0], ast.Eq), mask.comparators
    else:
        raise FixNotApplicableError("the rows are not selected by `==`, `!=` or `isin` on a named column")
    require_condition(
        values and all(isinstance(evaluate_literal(value), int | str | float) for value in values),
        "the class values are not literals",
    )
    return operand, is_inclusive, frozenset(map(evaluate_literal, values))


def _match_sample_call(analysis: DefUseAnalysis, statement: Statement) -> _SampleCall | None:
    """Match `name = rows.sample(n, replace=True)` or `name = resample(rows, n_samples=n)`."""
    target, call = get_target_and_value(statement.node)
    if not get_identifier(target) or not isinstance(call, ast.Call):
        return None
    if analysis.get_qualified_name(call.func) == "sklearn.utils.resample" and len(call.args) == 1:
        sample_call, options = (
            _SampleCall(call, call.args[0], get_argument(call, None, "n_samples")),
            ["n_samples"],
        )
    elif get_callee_name(call) == "sample" and isinstance(call.func, ast.Attribute) and len(call.args) <= 1:
        sample_call, options = (
            _SampleCall(call, get_receiver(call), get_argument(call, 0, "n")),
            ["n", "frac"],
        )
        require_condition(
            sample_call.size or get_keyword(call, "frac"), "`sample` has neither `n` nor `frac`"
        )
    else:
        return None
    require_no_starred_arguments(call)
    require_condition(
        all(argument.arg in (*options, "replace", "random_state") for argument in call.keywords),
        "the sampling call has an unsupported keyword argument",
    )
    replace_argument = get_argument(call, None, "replace")
    require_condition(
        evaluate_literal(replace_argument) is True
        or (replace_argument is None and get_callee_name(call) != "sample"),
        "the sampling call does not sample with replacement",
    )
    return sample_call


def _get_concat_operands(analysis: DefUseAnalysis, statement: Statement) -> list[ast.expr]:
    """Return the operands if `statement` is `name = pd.concat([...])` along axis 0, else an empty list."""
    target, call = get_target_and_value(statement.node)
    if (
        not get_identifier(target)
        or not isinstance(call, ast.Call)
        or analysis.get_qualified_name(call.func) != "pandas.concat"
    ):
        return []
    has_supported_options = all(
        argument.arg in ("axis", "ignore_index", "sort") for argument in call.keywords
    )
    is_along_rows = len(call.args) == 1 and evaluate_literal(get_argument(call, None, "axis")) in (
        None,
        0,
        "index",
    )
    return list(getattr(call.args[0], "elts", [])) if has_supported_options and is_along_rows else []


def _is_column_selection(analysis: DefUseAnalysis, node: ast.expr, table: str) -> bool:
    if isinstance(node, ast.Attribute):
        is_columns = node.attr in ("values", "iloc", "loc") or is_column_attribute(analysis, node)
        return is_columns and _is_column_selection(analysis, node.value, table)
    if isinstance(node, ast.Subscript):
        return is_column_selector(analysis, node.slice) and _is_column_selection(analysis, node.value, table)
    if isinstance(node, ast.Call):
        is_columns = (
            is_call(node, "copy", "to_numpy", "astype") or get_dropped_columns(analysis, node) is not None
        )
        return is_columns and _is_column_selection(analysis, get_receiver(node), table)
    return get_identifier(node) == table


def _is_class_size(size: ast.expr, classes: set[str]) -> bool:
    """Return whether `size` is the length of one of `classes`, or a sum or difference of such lengths."""
    if isinstance(size, ast.BinOp) and isinstance(size.op, ast.Add | ast.Sub):
        return _is_class_size(size.left, classes) and _is_class_size(size.right, classes)
    return any(ast.unparse(size) in (f"len({name})", f"{name}.shape[0]") for name in classes)
