"""Recognises a loop over a splitter's indices whose body begins by assigning the partitions."""

import ast

import mllint.libraries  # noqa: F401  populates the registry
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    get_assignments,
    get_callee_name,
    get_identifier,
    get_receiver,
    get_target_and_value,
    is_call,
    is_same_expression,
    require_condition,
    require_instance,
)
from mllint.fixes.analysis.table_inference import TableKind, infer_table_kind
from mllint.fixes.patterns.split_calls import TwoWaySplit, get_library_callee_name
from mllint.semantics.registry import SPLITTERS


class SplitterLoop:
    """`for train, test in splitter.split(X, y):` followed by `X_train, X_test = X[train], X[test]`."""

    def __init__(self, analysis: DefUseAnalysis, statement: Statement) -> None:
        self._analysis = analysis
        self.statement = self.last_statement = statement
        loop = require_instance(statement.node, ast.For, f"line {statement.node.lineno} is not a `for` loop")
        call, target = loop.iter, loop.target
        if is_call(call, "enumerate") and call.args and isinstance(target, ast.Tuple):
            call, target = call.args[0], target.elts[-1]
        if not is_call(call, "split") or loop.orelse or len(getattr(target, "elts", ())) != 2:
            raise FixNotApplicableError(
                f"the loop on line {loop.lineno} does not iterate over the index pairs of `split`"
            )
        self.call = call
        splitter = require_instance(
            analysis.resolve_name(get_receiver(call)),
            ast.Call,
            "the constructor call of the splitter is unknown",
        )
        require_condition(
            get_library_callee_name(analysis, splitter) in SPLITTERS,
            f"`{get_callee_name(splitter)}` is not a known splitter",
        )
        self.is_executed_once = analysis.is_single_iteration_loop(statement)

        self.indices = indices = list(map(get_identifier, getattr(target, "elts", ())))
        partitions_by_table: dict[str, dict[int, tuple[str, ast.Subscript]]] = {}
        for inner in statement.bodies[0]:
            if self.is_partition_assignment(inner):
                self.last_statement = inner
                for name, value in get_assignments(inner.node):
                    assert isinstance(value, ast.Subscript)
                    partitions = partitions_by_table.setdefault(get_identifier(get_indexed_table(value)), {})
                    require_condition(
                        indices.index(get_identifier(value.slice)) not in partitions,
                        f"`{name}` duplicates another partition",
                    )
                    partitions[indices.index(get_identifier(value.slice))] = name, value
            elif partitions_by_table or inner.bound_names & set(indices):
                break
        if self.is_executed_once and self.last_statement is statement.bodies[0][-1]:
            # Insert after the loop rather than inside it, so that a second split can follow.
            self.last_statement = statement
        self._partitions = [
            partitions for table, partitions in partitions_by_table.items() if table and len(partitions) == 2
        ]
        self.inputs = [get_indexed_table(partitions[0][1]) for partitions in self._partitions]
        require_condition(
            self.inputs, f"the loop on line {loop.lineno} does not begin by assigning the partitions"
        )
        require_condition(
            self.is_executed_once or statement.bound_names.isdisjoint(partitions_by_table),
            f"the loop on line {loop.lineno} rebinds a table that it splits",
        )

    def is_partition_assignment(self, inner: Statement) -> bool:
        keys = [get_identifier(getattr(value, "slice", None)) for _, value in get_assignments(inner.node)]
        return bool(keys) and all(key in self.indices for key in keys)

    def get_partition_names(self, input_index: int) -> tuple[str, str]:
        return self._partitions[input_index][0][0], self._partitions[input_index][1][0]

    def get_input_references(self, input_index: int) -> list[ast.expr]:
        references: list[ast.expr] = [value.value for _, value in self._partitions[input_index].values()]
        return references + [
            argument
            for argument in self.call.args[:2]
            if is_same_expression(argument, self.inputs[input_index])
        ]

    def build_raw_input_edits(self, input_index: int, root: ast.expr, name: str = "") -> dict[ast.AST, str]:
        """Return edits that split `root`, or its partition `name`, instead of input `input_index`.

        The replacement may be a pandas table even if the original input is an array.
        """
        table_kind = infer_table_kind(self._analysis, root)
        require_condition(
            table_kind is not TableKind.UNKNOWN,
            f"cannot index the rows of the data on line {root.lineno}: its type is unknown",
        )
        text = name or self._analysis.get_text(root)
        rows = f"{text}.iloc" if table_kind is TableKind.PANDAS else text
        return {
            node: text if node in self.call.args else rows for node in self.get_input_references(input_index)
        }


def parse_split(analysis: DefUseAnalysis, statement: Statement) -> TwoWaySplit | SplitterLoop:
    value = get_target_and_value(statement.node)[1]
    return TwoWaySplit(analysis, value) if value else SplitterLoop(analysis, statement)


def get_indexed_table(subscript: ast.Subscript) -> ast.expr:
    return (
        subscript.value.value
        if isinstance(subscript.value, ast.Attribute) and subscript.value.attr == "iloc"
        else subscript.value
    )
