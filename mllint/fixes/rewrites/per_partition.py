"""Rewrites preprocessing of a whole dataset to fit on the training set and transform each partition.

The result is equivalent only if every operation is row-wise. Any other raises `FixNotApplicableError`.
"""

import ast
from collections.abc import Sequence
from enum import Enum, auto

from mllint.fixes.analysis.aliasing import require_no_alias
from mllint.fixes.analysis.propagation import find_later_loads
from mllint.fixes.analysis.row_alignment import RowAlignmentAnalysis
from mllint.fixes.analysis.shapes import require_index_independence
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FIT_METHODS,
    FixNotApplicableError,
    collect_names,
    evaluate_literal,
    find_calls,
    get_argument,
    get_base_name,
    get_callee_name,
    get_fit_arguments,
    get_identifier,
    get_keyword,
    get_receiver,
    get_target_and_value,
    is_call,
    is_in_place,
    is_same_expression,
    require_condition,
    require_instance,
    require_no_starred_arguments,
)
from mllint.fixes.analysis.table_inference import (
    TableKind,
    get_dropped_columns,
    infer_table_kind,
    is_column_attribute,
    is_column_selector,
)
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.estimators import require_transformer, suggest_step_name
from mllint.fixes.patterns.statistics import (
    STATISTIC_FUNCTIONS,
    get_aggregated_data,
    is_numpy_call,
    suggest_statistic_name,
)

_ROW_WISE_METHODS = ("toarray", "todense", "to_numpy", "astype", "copy", "ravel", "flatten", "tolist", "abs")
_ROW_WISE_METHODS_WITH_OPERANDS = ("fillna", "clip", "round", "replace")
_ROW_WISE_FUNCTIONS = ("array", "asarray", "log", "log1p", "sqrt", "abs", "nan_to_num", "float32")
_SCALER_CLASS_BY_FUNCTION = {
    "scale": "StandardScaler",
    "minmax_scale": "MinMaxScaler",
    "robust_scale": "RobustScaler",
}


class _ExpressionKind(Enum):
    ROW_INDEPENDENT = auto()  # has the same value for every partition
    ROW_WISE = auto()
    LEARNED = auto()


class PerPartitionRewriter:
    """Generates per-partition code. Call `add_statements` in execution order, then read `lines`."""

    def __init__(
        self,
        builder: EditBuilder,
        raw_input: ast.expr,
        partition_names: Sequence[str],
        other_inputs: Sequence[tuple[ast.expr, str]] = (),
    ) -> None:
        """`other_inputs` pairs each split input besides `raw_input` with its training partition's name."""
        self.lines: list[str] = []
        self.learned_names: set[str] = set()
        self.data_names: set[str] = set()  # variables that hold intermediate data
        # Edits that make the original statements apply the learned state to the unsplit data.
        self.unsplit_replacements: dict[ast.AST, str] = {}
        self.has_original_columns = False
        self._builder, self._analysis = builder, builder.analysis
        self._raw_input, self._partition_names, self._other_inputs = raw_input, partition_names, other_inputs
        self._current_data: ast.expr = raw_input
        self._statements: list[Statement] = []
        # A variable and its per-partition text, to be inlined in the next statement's `DataFrame` call.
        self._pending_frame_value: tuple[str, list[str]] | None = None
        self._start_statement()

    def _start_statement(self) -> None:
        # One mapping per partition. Index 0 is the training set.
        self._replacements: list[dict[ast.AST, str]] = [{} for _ in self._partition_names]
        self._name_by_expression: dict[str, str] = {}

    def add_statements(self, statements: Sequence[Statement]) -> None:
        self._statements += statements
        for statement, following in zip(statements, [*statements[1:], None], strict=True):
            self._start_statement()
            self._add_statement(statement, following)

    def add_selection(self, node: ast.expr) -> None:
        """Apply `node`, the input expression of the split, to each partition as the last operation."""
        self._start_statement()
        self._require_row_wise(node)
        if not is_same_expression(node, self._current_data):
            self._assign_partitions(self._render_per_partition(node))

    def _add_statement(self, statement: Statement, following: Statement | None) -> None:
        node = statement.node
        target, value = get_target_and_value(node)
        if isinstance(node, ast.For):
            self._add_loop(statement, node)
        elif isinstance(node, ast.AugAssign):
            require_condition(
                self._classify_expression(node.target) is _ExpressionKind.ROW_WISE,
                "the target of the augmented assignment is not row-wise",
            )
            self._classify_operand(node.value)
            self._add_mutation(node, node.target)
        elif value is None:
            raise FixNotApplicableError("the statement is neither an assignment nor an expression")
        elif is_in_place(value) and target is None:
            self._require_row_wise(value)
            self._add_mutation(node, value)
        elif isinstance(target, ast.Subscript | ast.Attribute):
            self._require_row_wise(target)
            self._classify_operand(value)
            self._add_mutation(node, target)
        elif (kind := self._classify_expression(value, is_whole_value=True)) is _ExpressionKind.LEARNED:
            self.lines.append(self._render_per_partition(node)[0])
            self.learned_names |= statement.bound_names | statement.mutated_names
        else:
            require_condition(
                kind is _ExpressionKind.ROW_WISE, "the assigned value does not depend on the data"
            )
            self._add_assignment(
                require_instance(target, ast.Name, "the result is not assigned to a variable"),
                value,
                following,
            )

    def _add_assignment(self, target: ast.Name, value: ast.expr, following: Statement | None) -> None:
        self.data_names.add(target.id)
        self.has_original_columns = is_call(value, "DataFrame") and self._is_root_columns(
            get_argument(value, None, "columns")
        )
        wrapper = get_target_and_value(following.node)[1] if following else None
        if is_call(wrapper, "DataFrame") and wrapper.args and is_same_expression(wrapper.args[0], target):
            # Merge both statements, so that `DataFrame` can still read the partition's columns and index.
            require_condition(
                not is_same_expression(target, self._current_data),
                f"`{target.id}` is rebound before `DataFrame` can read its index",
            )
            self._pending_frame_value = target.id, self._render_per_partition(value)
        else:
            self._assign_partitions(self._render_per_partition(value))
            self._current_data, self._pending_frame_value = target, None

    def _is_root_columns(self, node: ast.expr | None) -> bool:
        return (
            isinstance(node, ast.Attribute)
            and node.attr == "columns"
            and is_same_expression(node.value, self._raw_input)
        )

    def _assign_partitions(self, values: list[str]) -> None:
        pairs = zip(self._partition_names, values, strict=True)
        self.lines += (f"{part} = {value}" for part, value in pairs if part != value)

    def _add_mutation(self, node: ast.stmt, target: ast.expr) -> None:
        require_condition(
            get_base_name(target) == get_identifier(self._current_data),
            "the mutated variable is not the input of the split",
        )
        require_no_alias(self._analysis, get_base_name(target), self._analysis.get_statement(node))
        self.data_names.add(get_base_name(target))
        self.has_original_columns = False
        self.lines += self._render_per_partition(node)

    def _add_loop(self, statement: Statement, loop: ast.For) -> None:
        """Rewrite `loop`, which must iterate over columns and preprocess each in place."""
        require_condition(
            not loop.orelse and is_column_selector(self._analysis, loop.iter),
            "the loop has an `else` clause or does not iterate over columns",
        )
        iterable_replacements = {
            load: self._partition_names[0]
            for load in ast.walk(loop.iter)
            if is_same_expression(load, self._current_data)
        }
        iterable = self._analysis.get_text(loop.iter, iterable_replacements)
        self.lines.append(f"for {self._analysis.get_text(loop.target)} in {iterable}:")
        start, data_before_loop = len(self.lines), self._current_data
        self.add_statements(statement.bodies[0])
        require_condition(
            self._current_data is data_before_loop, "the loop body assigns the data to a variable"
        )
        first = statement.bodies[0][0].node
        indentation = statement.cell.lines[first.lineno - 1][loop.col_offset : first.col_offset]
        require_condition(
            first.lineno > loop.lineno and "#" not in self._analysis.get_text(loop),
            "the loop is on one line or contains a comment",
        )
        self.lines[start:] = [indentation + line for line in self.lines[start:]]
        self.learned_names |= statement.bound_names

    def _render_per_partition(self, node: ast.AST) -> list[str]:
        return [self._analysis.get_text(node, texts) for texts in self._replacements]

    def _set_replacements(self, node: ast.AST, *texts: str) -> None:
        for part, text in zip(self._replacements, texts, strict=True):
            part[node] = text

    def _require_row_wise(self, node: ast.expr) -> None:
        require_condition(
            self._classify_expression(node) is _ExpressionKind.ROW_WISE, "the operation is not row-wise"
        )

    def _classify_operand(self, node: ast.expr) -> _ExpressionKind:
        """Classify `node`, and require that it is row-wise data, learned state or a constant."""
        if (kind := self._classify_expression(node)) is _ExpressionKind.ROW_INDEPENDENT:
            replaced_nodes = {
                inner for part in ast.walk(node) if part in self._replacements[0] for inner in ast.walk(part)
            }
            for name in (
                part for part in ast.walk(node) if isinstance(part, ast.Name) and part not in replaced_nodes
            ):
                is_known = name.id in self.learned_names or self._analysis.get_qualified_name(name) in (
                    "numpy",
                    "np",
                )
                is_known = is_known or isinstance(self._analysis.evaluate_constant(name), int | float | str)
                require_condition(is_known, f"`{name.id}` may have a value for each row")
        return kind

    def _classify_expression(self, node: ast.expr, *, is_whole_value: bool = False) -> _ExpressionKind:
        """Classify `node`, and record the per-partition replacements of its subexpressions."""
        if is_same_expression(node, self._current_data):
            self._set_replacements(node, *self._partition_names)
            return _ExpressionKind.ROW_WISE
        if self._pending_frame_value and get_identifier(node) == self._pending_frame_value[0]:
            self._set_replacements(node, *self._pending_frame_value[1])
            return _ExpressionKind.ROW_WISE
        if collect_names(node).isdisjoint({*self.data_names, get_base_name(self._raw_input)}):
            return _ExpressionKind.ROW_INDEPENDENT
        if isinstance(node, ast.Attribute) and node.attr == "columns":
            if is_same_expression(node.value, self._current_data):
                self._set_replacements(node.value, *self._partition_names)
            else:
                require_condition(
                    get_identifier(node.value) not in self.data_names,
                    "`columns` is read from an intermediate table",
                )
            return _ExpressionKind.ROW_INDEPENDENT
        if self._try_rewrite_learned_value(node, is_whole_value):
            return _ExpressionKind.LEARNED if is_whole_value else _ExpressionKind.ROW_INDEPENDENT
        if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.MatMult):
            kinds = self._classify_operand(node.left), self._classify_operand(node.right)
            return (
                _ExpressionKind.ROW_WISE
                if _ExpressionKind.ROW_WISE in kinds
                else _ExpressionKind.ROW_INDEPENDENT
            )
        if isinstance(node, ast.Attribute):
            require_condition(
                node.attr in ("values", "iloc", "loc") or is_column_attribute(self._analysis, node),
                f"attribute `{node.attr}` is not row-wise",
            )
            self._require_row_wise(node.value)
        elif isinstance(node, ast.Subscript):
            require_condition(is_column_selector(self._analysis, node.slice), "the subscript may select rows")
            require_condition(
                self._classify_expression(node.slice) is _ExpressionKind.ROW_INDEPENDENT,
                "the subscript may select rows",
            )
            self._require_row_wise(node.value)
        else:
            self._rewrite_call(require_instance(node, ast.Call, "the operation is not row-wise"))
        return _ExpressionKind.ROW_WISE

    def _try_rewrite_learned_value(self, node: ast.expr, is_whole_value: bool) -> bool:
        """Rewrite `node` if it is a fit or a statistic, and return whether it is.

        Unless `is_whole_value`, it is first assigned to a new variable.
        """
        analysis = self._analysis
        if is_whole_value and isinstance(node, ast.BinOp):
            return _is_arithmetic_of_statistics(node) and all(
                self._try_rewrite_learned_value(call, True) for call in find_calls(node, *STATISTIC_FUNCTIONS)
            )
        call = node
        while isinstance(call, ast.Subscript | ast.Attribute):  # `.mode()[0]`, `.mean().values`
            call = call.value
        if is_call(call, "fit") and call is node:
            self._rewrite_fit(call)
            preferred_name = suggest_step_name(analysis, node)
        elif isinstance(call, ast.Call) and (data := get_aggregated_data(analysis, call)):
            self._require_row_wise(data)
            preferred_name = suggest_statistic_name(analysis, call)
        else:
            return False
        if not is_whole_value:
            self.unsplit_replacements[node] = name = self._bind_to_name(
                preferred_name, self._render_per_partition(node)[0]
            )
            self._set_replacements(node, *(name for _ in self._partition_names))
        return True

    def _bind_to_name(self, preferred_name: str, value: str) -> str:
        if value not in self._name_by_expression:
            name = self._name_by_expression[value] = self._builder.generate_unique_name(preferred_name)
            self.lines.append(f"{name} = {value}")
        return self._name_by_expression[value]

    def _rewrite_call(self, call: ast.Call) -> None:
        analysis, name = self._analysis, get_callee_name(call)
        require_no_starred_arguments(call)
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        if name == "fit_transform":
            return self._rewrite_fit_transform(call)
        if (
            name in _SCALER_CLASS_BY_FUNCTION
            and analysis.get_qualified_name(call.func) == f"sklearn.preprocessing.{name}"
        ):
            return self._rewrite_scaling_function(call)
        if name == "DataFrame":
            return self._rewrite_dataframe_call(call)
        if name == "transform":
            require_transformer(analysis, get_receiver(call))
            require_condition(
                self._classify_expression(get_receiver(call)) is _ExpressionKind.ROW_INDEPENDENT
                and len(arguments) == 1,
                "`transform` needs a row-independent receiver and exactly one argument",
            )
            return self._require_row_wise(arguments[0])
        if name in _ROW_WISE_FUNCTIONS and is_numpy_call(analysis, call) and call.args:
            self._require_row_wise(arguments.pop(0))
        else:
            preserves_rows = (
                name == "reshape" and bool(arguments) and ast.unparse(arguments[0]).lstrip("(")[:2] == "-1"
            )
            preserves_rows = preserves_rows or get_dropped_columns(analysis, call) is not None
            require_condition(
                preserves_rows or name in _ROW_WISE_METHODS + _ROW_WISE_METHODS_WITH_OPERANDS,
                "the operation is not row-wise",
            )
            require_condition(
                not get_keyword(call, "method") and not get_keyword(call, "limit"),
                f"`method` or `limit` makes `{name}` depend on other rows",
            )
            self._require_row_wise(get_receiver(call))
        for argument in arguments:
            if name in _ROW_WISE_METHODS_WITH_OPERANDS:
                self._classify_operand(argument)
            else:
                require_condition(
                    self._classify_expression(argument) is _ExpressionKind.ROW_INDEPENDENT,
                    "an argument of the call depends on the data",
                )
        return None

    def _rewrite_fit(self, call: ast.Call) -> None:
        require_transformer(self._analysis, get_receiver(call))
        rows, *label_arguments = get_fit_arguments(call)
        self._require_row_wise(rows)
        for label_argument in label_arguments:
            pairs = (
                (part, name)
                for split_input, name in self._other_inputs
                for part in ast.walk(label_argument)
                if is_same_expression(part, split_input)
            )
            labels, name = next(pairs, (None, ""))
            if labels is None or collect_names(label_argument) != collect_names(labels):
                raise FixNotApplicableError("the labels of the fit are not an input of the split")
            self._replacements[0][labels] = name

    def _rewrite_fit_transform(self, call: ast.Call) -> None:
        analysis, step = self._analysis, get_receiver(call)
        self._rewrite_fit(call)
        name = get_identifier(step)
        if not name:
            require_condition(
                get_callee_name(step) not in FIT_METHODS,
                "the receiver of `fit_transform` is itself a fit call",
            )
            name = self._bind_to_name(suggest_step_name(analysis, step), analysis.get_text(step))
            self._name_by_expression.clear()  # identical constructor calls create distinct transformers
            self._replacements[0][step] = name
        self.learned_names.add(name)
        self._record_transform(call, name, self._render_per_partition(call)[0])

    def _rewrite_scaling_function(self, call: ast.Call) -> None:
        """Replace a stateless `call` such as `scale(X)` with the equivalent transformer class."""
        require_condition(
            len(call.args) == 1 and not call.keywords, "the scaling function has arguments besides the data"
        )
        require_condition(
            self._other_inputs and get_identifier(call.args[0]),
            "the input of the scaling function may be one-dimensional",
        )
        self._require_row_wise(call.args[0])
        statement = self._analysis.get_statement(call)
        class_name = self._builder.ensure_import(
            "sklearn.preprocessing", _SCALER_CLASS_BY_FUNCTION[get_callee_name(call)], statement
        )
        name = self._bind_to_name("scaler", f"{class_name}()")
        self._record_transform(
            call, name, f"{name}.fit_transform({self._render_per_partition(call.args[0])[0]})"
        )

    def _record_transform(self, call: ast.Call, step: str, training_text: str) -> None:
        rows = get_fit_arguments(call)[0]
        self._set_replacements(
            call,
            training_text,
            *(f"{step}.transform({held_out})" for held_out in self._render_per_partition(rows)[1:]),
        )
        self.unsplit_replacements[call] = (
            f"{step}.transform({self._analysis.get_text(rows, self.unsplit_replacements)})"
        )

    def _rewrite_dataframe_call(self, call: ast.Call) -> None:
        """Rewrite `call` so that each partition keeps its index and stays aligned with its labels."""
        analysis = self._analysis
        require_condition(len(call.args) == 1, "`DataFrame` does not have exactly one positional argument")
        self._require_row_wise(call.args[0])
        for keyword in call.keywords:
            if keyword.arg != "index":
                require_condition(
                    self._classify_expression(keyword.value) is _ExpressionKind.ROW_INDEPENDENT,
                    "an argument of the call depends on the data",
                )
        if index := get_argument(call, None, "index"):
            table = require_instance(
                index, ast.Attribute, "the `index` argument is not the index of the input table"
            )
            is_same_table = is_same_expression(table.value, self._current_data) or (
                self._current_data is self._raw_input
                and get_identifier(table.value) == get_base_name(self._raw_input)
            )
            require_condition(
                table.attr == "index" and is_same_table,
                "the `index` argument is not the index of the input table",
            )
            require_condition(
                is_same_expression(table.value, self._current_data)
                or infer_table_kind(analysis, self._raw_input) is TableKind.PANDAS,
                "the raw input may not be a pandas object with an `index`",
            )
            self._set_replacements(table.value, *self._partition_names)
            return
        data_references = (
            part
            for part in ast.walk(call)
            if isinstance(part, ast.expr) and is_same_expression(part, self._current_data)
        )
        evidence = [*data_references, *([self._raw_input] if self._current_data is self._raw_input else [])]
        require_condition(
            any(infer_table_kind(analysis, part) is TableKind.PANDAS for part in evidence),
            "the partitions may not be pandas objects with an `index`",
        )
        statement = analysis.get_statement(self._raw_input)
        if not RowAlignmentAnalysis(analysis, statement.suite).get_rows(self._raw_input).has_range_index:
            # The original `DataFrame` had a `RangeIndex`, from which a partition's index may differ.
            require_index_independence(analysis, self._find_part_loads(statement))
        texts = [
            text.removesuffix(")").rstrip().removesuffix(",") for text in self._render_per_partition(call)
        ]
        require_condition(not any("#" in text for text in texts), "the `DataFrame` call contains a comment")
        self._set_replacements(
            call,
            *(
                f"{text}, index={part}.index)"
                for text, part in zip(texts, self._partition_names, strict=True)
            ),
        )

    def _find_part_loads(self, statement: Statement) -> list[ast.Name]:
        loads = find_later_loads(self._analysis, statement, set(self._partition_names))
        return [load for load in loads if self._analysis.get_statement(load) not in self._statements]


def _is_arithmetic_of_statistics(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_arithmetic_of_statistics(node.left) and _is_arithmetic_of_statistics(node.right)
    return is_call(node, *STATISTIC_FUNCTIONS) or evaluate_literal(node) is not None
