"""Recognises library calls that split a dataset."""

import ast
from collections.abc import Mapping, Sequence

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import IMPORT_NODES, Statement
from mllint.fixes.analysis.syntax_queries import (
    collect_names,
    find_calls,
    get_argument,
    get_target_and_value,
    get_unpacked_names,
    is_call,
    require_condition,
    require_instance,
    require_no_starred_arguments,
)
from mllint.fixes.edit_builder import EditBuilder

CROSS_VALIDATION_FUNCTIONS = ("cross_val_score", "cross_validate", "cross_val_predict")
SEARCH_CLASSES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
_REMOVED_MODULES = frozenset(("cross_validation", "grid_search"))  # their classes had different signatures


def get_library_callee_name(
    analysis: DefUseAnalysis, node: ast.AST | None, packages: Sequence[str] = ("sklearn",)
) -> str:
    """Return the callee name of `node` with import aliases resolved, or "" if it is outside `packages`."""
    parts = analysis.get_qualified_name(node.func).split(".") if isinstance(node, ast.Call) else [""]
    is_current = _REMOVED_MODULES.isdisjoint(parts[1:-1])
    return parts[-1] if len(parts) == 1 or (parts[0] in packages and is_current) else ""


def is_two_way_split(analysis: DefUseAnalysis, node: ast.AST | None) -> bool:
    return get_library_callee_name(analysis, node) == "train_test_split"


class TwoWaySplit:
    """A statement that unpacks the results of `train_test_split` into variables."""

    def __init__(self, analysis: DefUseAnalysis, node: ast.AST) -> None:
        require_condition(is_two_way_split(analysis, node), "the split is not `train_test_split`")
        self.call = require_instance(node, ast.Call, "the split is not a call")
        require_no_starred_arguments(self.call)
        self._analysis = analysis
        self.statement = self.last_statement = analysis.get_statement(node)
        require_condition(
            get_target_and_value(self.statement.node)[1] is node,
            f"the split on line {self.call.lineno} is nested in an expression",
        )
        self.inputs = self.call.args
        self.targets = get_unpacked_names(self.statement.node)
        require_condition(
            len(self.targets) == 2 * len(self.inputs),
            f"expected {2 * len(self.inputs)} targets, found {len(self.targets)}",
        )

    def get_partition_names(self, input_index: int) -> tuple[str, str]:
        """Return the variable names of the training and held-out sets of input `input_index`."""
        train, held_out = (target.id for target in self.targets[2 * input_index : 2 * input_index + 2])
        require_condition(
            [target.id for target in self.targets].count(train) == 1,
            f"`{train}` occurs more than once in the targets",
        )
        return train, held_out

    def get_input_references(self, input_index: int) -> list[ast.expr]:
        return [self.inputs[input_index]]

    def build_raw_input_edits(self, input_index: int, root: ast.expr) -> dict[ast.AST, str]:
        """Return the edits that replace input `input_index` with `root`."""
        return {self.inputs[input_index]: self._analysis.get_text(root)}

    @property
    def is_executed_once(self) -> bool:
        return True

    def has_same_indices_as(self, earlier: TwoWaySplit) -> bool:
        """Return whether this split and `earlier` select the same indices, given equal row counts."""
        analysis, options = self._analysis, self.call.keywords
        is_seeded = type(analysis.evaluate_constant(get_argument(self.call, None, "random_state"))) is int
        option_names = set().union(*map(collect_names, (option.value for option in options)))
        intervening = [earlier.statement, *analysis.get_statements_between(earlier.statement, self.statement)]
        return (
            is_seeded
            and set(map(ast.dump, options)) == set(map(ast.dump, earlier.call.keywords))
            and not any(option_names & analysis.get_modified_names(statement) for statement in intervening)
        )

    def hoist_above(
        self,
        builder: EditBuilder,
        anchor: Statement,
        replacements: Mapping[ast.AST, str],
        rewritten: Sequence[Statement],
    ) -> list[str]:
        """Remove the split, and return it and its imports as lines to insert before `anchor`.

        `rewritten` are the intervening statements that the caller rewrites.
        """
        analysis = builder.analysis
        replaced = {child for node in replacements for child in ast.walk(node)}
        needed = {load.id for load in self.statement.load_nodes if load not in replaced}
        lines = []
        intervening = [anchor, *analysis.get_statements_between(anchor, self.statement)]
        require_no_jump_or_reseed(intervening)
        for statement in intervening:
            if statement not in rewritten:
                require_condition(
                    not self.statement.bound_names
                    & (analysis.get_required_names(statement) | statement.bound_names),
                    f"line {statement.node.lineno} reads or binds a target of the split",
                )
            if isinstance(statement.node, IMPORT_NODES) and statement.bound_names & needed:
                lines += builder.extract_statement(statement)
            else:
                analysis.require_unchanged(needed, [statement])
        return lines + builder.extract_statement(self.statement, replacements)


def require_no_jump_or_reseed(intervening: Sequence[Statement]) -> None:
    """Raise `FixNotApplicableError` if a statement in `intervening` may skip the split or set a seed."""
    for statement in intervening:
        require_condition(
            not statement.has_jump, f"a jump on line {statement.node.lineno} may skip the split"
        )
        require_condition(
            not any(find_calls(statement.node, "seed", "set_random_seed")),
            f"line {statement.node.lineno} sets a random seed before the split",
        )


def find_later_splits(analysis: DefUseAnalysis, statement: Statement) -> list[Statement]:
    """Return the later statements in the suite of `statement` that call `train_test_split` or `split`.

    A `split` call counts only in the iterable of a `for` loop.
    """
    return [
        other
        for other in statement.suite[statement.index + 1 :]
        if is_two_way_split(analysis, get_target_and_value(other.node)[1])
        or (isinstance(other.node, ast.For) and any(find_calls(other.node.iter, "split")))
    ]


def find_search_constructor(analysis: DefUseAnalysis, node: ast.AST | None) -> ast.Call | None:
    """Return the constructor call of the hyperparameter search if `node` is its `fit` call."""
    if is_call(node, "fit") and isinstance(node.func, ast.Attribute):
        constructor = analysis.resolve_name(node.func.value)
        if (
            isinstance(constructor, ast.Call)
            and get_library_callee_name(analysis, constructor) in SEARCH_CLASSES
        ):
            return constructor
    return None
