"""Recognises two consecutive splits that hold out a validation set and then a test set."""

import ast

from mllint.domain.name_heuristics import PartitionRole, infer_role
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import get_identifier, is_call, require_condition
from mllint.fixes.patterns.fold_loops import SplitterLoop, parse_split
from mllint.fixes.patterns.split_calls import TwoWaySplit, find_later_splits


def find_second_split(analysis: DefUseAnalysis, first: TwoWaySplit | SplitterLoop) -> Statement | None:
    """Return the split that holds out the test set from the training set of `first`, or None.

    The checks accept a step that is fitted before only an inner split, so verification would not
    reject a fix that moves the step past `first` alone.
    """
    partitions = [first.get_partition_names(index) for index in range(len(first.inputs))]
    training = {train for train, _ in partitions}
    is_validation = any(infer_role(held_out) is PartitionRole.VALIDATION for _, held_out in partitions)
    for later in find_later_splits(analysis, first.statement) if first.is_executed_once else ():
        is_single = not later.bodies or analysis.is_single_iteration_loop(later)
        if is_single and later.read_names & training:
            return (
                later if is_validation or PartitionRole.TEST in map(infer_role, later.bound_names) else None
            )
        training -= later.bound_names
    return None


class ThreeWaySplit:
    """Combines `first` and `later` behind the interface of one split, with three partitions per input."""

    is_executed_once = True

    def __init__(self, analysis: DefUseAnalysis, first: TwoWaySplit | SplitterLoop, later: Statement) -> None:
        self._analysis, self._first_split = analysis, first
        self._second_split = second = parse_split(analysis, later)
        self.statement, self.last_statement, self.inputs = (
            first.statement,
            second.last_statement,
            first.inputs,
        )
        self.get_input_references = first.get_input_references
        intervening = analysis.get_statements_between(first.statement, later)
        self.statements_through_second_split = [*intervening, later]
        require_condition(
            first.last_statement is first.statement and second.last_statement is later,
            "a splitter loop has statements other than partition assignments",
        )
        require_condition(
            not any(other.has_jump for other in intervening), "a jump may skip the second split"
        )
        analysis.require_unchanged(first.statement.bound_names, intervening)
        self._second_input_names = list(map(get_identifier, second.inputs))
        training_names = [first.get_partition_names(index)[0] for index in range(len(first.inputs))]
        require_condition(
            sorted(training_names) == sorted(self._second_input_names),
            "the inputs of the second split are not the training sets of the first",
        )

    def get_partition_names(self, input_index: int) -> tuple[str, ...]:
        train, held_out = self._first_split.get_partition_names(input_index)
        return *self._second_split.get_partition_names(self._second_input_names.index(train)), held_out

    def build_raw_input_edits(self, input_index: int, root: ast.expr) -> dict[ast.AST, str]:
        analysis = self._analysis
        train, held_out = self._first_split.get_partition_names(input_index)
        index = self._second_input_names.index(train)
        split_nodes = {
            child for node in self._second_split.get_input_references(index) for child in ast.walk(node)
        }
        early_loads = (
            load
            for other in self.statements_through_second_split
            for load in other.load_nodes
            if load.id == held_out
        )
        for use in [*analysis.find_uses(self.statement, train), *early_loads]:
            require_condition(
                use in split_nodes or is_call(analysis.parents[use], "len"),
                f"`{use.id}` is read on line {use.lineno}, before the moved step",
            )
        is_read_indirectly = any(
            held_out in analysis.get_indirect_reads(other) for other in self.statements_through_second_split
        )
        require_condition(
            not is_read_indirectly and held_out not in self.last_statement.bound_names,
            f"`{held_out}` is read by a function or rebound before the moved step",
        )
        edits = self._first_split.build_raw_input_edits(input_index, root)
        if isinstance(self._second_split, SplitterLoop):
            edits |= self._second_split.build_raw_input_edits(index, root, train)
        return edits
