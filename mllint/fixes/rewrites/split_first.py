"""Fixes ML101, ML102 and ML104: splits first, fits on the training set, and transforms each partition."""

import ast

from mllint.domain.name_heuristics import PartitionRole, infer_role
from mllint.fixes.analysis.learned_state import require_no_resplit
from mllint.fixes.analysis.program_slicing import ForwardSlice, find_fit_input, find_fit_statements
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    collect_names,
    evaluate_literal,
    get_argument,
    get_base_name,
    get_identifier,
    get_receiver,
    get_target_and_value,
    is_call,
    require_condition,
    require_instance,
)
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.estimators import require_transformer
from mllint.fixes.patterns.fold_loops import SplitterLoop, parse_split
from mllint.fixes.patterns.split_calls import TwoWaySplit, find_later_splits
from mllint.fixes.patterns.three_way_split import ThreeWaySplit, find_second_split
from mllint.fixes.rewrites.per_partition import PerPartitionRewriter

FIX_TITLE = "Split first, and fit the preprocessing on the training set"


def move_fit_after_split(builder: EditBuilder) -> str:
    """Move the preprocessing after the split, if only the split depends on it."""
    rewriter = _ReorderingRewriter(builder)
    require_condition(
        not rewriter.retained_statements and not rewriter.other_dependents,
        "the preprocessed data has uses other than splitting",
    )
    rewriter.sink_preprocessing()
    return FIX_TITLE


def move_split_before_fit(builder: EditBuilder) -> str:
    """Hoist the split above the preprocessing, without moving the statements that depend on the fit."""
    _ReorderingRewriter(builder).hoist_split()
    return FIX_TITLE


def move_fit_and_uses_after_split(builder: EditBuilder) -> str:
    """Move the preprocessing and its dependent statements after the split."""
    _ReorderingRewriter(builder).sink_preprocessing()
    return FIX_TITLE


def fit_without_concatenated_rows(builder: EditBuilder) -> str:
    """Replace `fit(concat([train, test]))` with `fit(train)`."""
    fit = builder.node
    if not is_call(fit, "fit") or len(fit.args) != 1 or fit.keywords:
        raise FixNotApplicableError("the reported node is not a `fit` call with a single argument")
    require_transformer(builder.analysis, get_receiver(fit))
    concat_call = require_instance(fit.args[0], ast.Call, "the argument of `fit` is not a concatenation call")
    if is_call(concat_call, "concat", "concatenate", "vstack") and concat_call.args:
        require_condition(
            evaluate_literal(get_argument(concat_call, 1, "axis")) in (None, 0),
            "the concatenation is not along axis 0",
        )
        tables = getattr(concat_call.args[0], "elts", [])
    else:
        require_condition(
            is_call(concat_call, "append") and len(concat_call.args) == 1,
            "the argument of `fit` is not a concatenation call",
        )
        tables = [get_receiver(concat_call), concat_call.args[0]]
    training = [table for table in tables if infer_role(get_base_name(table)) in (None, PartitionRole.TRAIN)]
    require_condition(
        len(training) == 1 < len(tables), "expected exactly one variable that holds the training set"
    )
    builder.replace_node(concat_call, builder.analysis.get_text(training[0]))
    return "Fit on the training set only"


class _ReorderingRewriter:
    """Rewrites the chain of statements from a fit to a split for each partition."""

    def __init__(self, builder: EditBuilder) -> None:
        self._builder, analysis = builder, builder.analysis
        self._split, self._slice = split, forward_slice = _find_dependent_split(builder)
        affected_indices = [
            input_index
            for input_index, split_input in enumerate(split.inputs)
            if collect_names(split_input) & forward_slice.affected_names
        ]
        require_condition(
            len(affected_indices) == 1, "expected exactly one split input that depends on the fit"
        )
        self._input_index = index = affected_indices[0]
        split_input = split.inputs[index]
        self._input_nodes = {part for node in split.get_input_references(index) for part in ast.walk(node)}
        other_loads = (load for load in split.statement.load_nodes if load not in self._input_nodes)
        require_condition(
            forward_slice.affected_names.isdisjoint(load.id for load in other_loads),
            "an option of the split reads the preprocessed data",
        )

        self._chain = chain = forward_slice.find_chain_to(split_input)
        self._raw_input = forward_slice.find_raw_input(chain)
        other_inputs = [
            (other, split.get_partition_names(input_index)[0])
            for input_index, other in enumerate(split.inputs)
            if input_index != index
        ]
        self._partition_rewriter = rewriter = PerPartitionRewriter(
            builder, self._raw_input, split.get_partition_names(index), other_inputs
        )
        self._unsplit_name = self._generate_unsplit_name()
        rewriter.add_statements(chain)
        rewriter.add_selection(split_input)

        self.other_dependents = [
            statement for statement in forward_slice.dependents if statement not in chain
        ]
        self._intervening_statements = [
            statement for statement in forward_slice.spanned_statements if statement not in chain
        ]
        self.retained_statements = self._find_retained_statements()
        needed = set().union(*(statement.read_names for statement in chain)) - rewriter.data_names
        analysis.require_unchanged(needed - collect_names(self._raw_input), [split.statement])
        for statement in chain:
            later = (other for other in self._intervening_statements if other.index > statement.index)
            analysis.require_unchanged(statement.read_names | analysis.get_modified_names(statement), later)
        self._name_conflicts: set[str] = set()
        for statement in [*self.retained_statements, *self.other_dependents]:
            # `statement` will run after the whole chain, whose later statements must not modify its inputs.
            used = (
                analysis.get_required_names(statement) - rewriter.data_names - collect_names(self._raw_input)
            )
            analysis.require_unchanged(
                used,
                (chain_statement for chain_statement in chain if chain_statement.index > statement.index),
            )
            self._name_conflicts |= split.statement.bound_names & (
                analysis.get_required_names(statement) | statement.bound_names
            )
        require_condition(
            self._name_conflicts <= ({get_identifier(self._raw_input)} if self._unsplit_name else set()),
            "a partition name conflicts with a variable of the reordered statements",
        )

    def _generate_unsplit_name(self) -> str:
        """Return a new name for the unsplit data if the split rebinds its variable, else an empty string."""
        raw_name = get_identifier(self._raw_input)
        nodes = [node for statement in self._slice.dependents for node in ast.walk(statement.node)]
        has_late_binding = any(
            isinstance(node, ast.Lambda | ast.GeneratorExp | ast.FunctionDef) for node in nodes
        )
        is_read_indirectly = any(
            raw_name in self._builder.analysis.get_indirect_reads(statement)
            for statement in self._slice.dependents
        )
        if raw_name not in self._split.statement.bound_names or has_late_binding or is_read_indirectly:
            return ""
        unsplit_name = self._builder.generate_unique_name(f"{raw_name}_all")
        self._partition_rewriter.unsplit_replacements.update(
            {node: unsplit_name for node in nodes if get_identifier(node) == raw_name}
        )
        return unsplit_name

    def _find_retained_statements(self) -> list[Statement]:
        """Return the statements of the chain whose result has a use besides the split."""
        analysis, rewriter = self._builder.analysis, self._partition_rewriter
        retained: list[Statement] = []
        for statement in reversed(self._chain):
            uses = [
                use
                for name in analysis.get_modified_names(statement) & rewriter.data_names
                for use in analysis.find_uses(statement, name)
                if use not in self._input_nodes and not self._is_unaffected_use(use)
            ]
            consumers = [self._get_chain_statement(analysis.get_statement(use)) for use in uses]
            is_repeated = any(
                consumer in self._chain and consumer.index <= statement.index for consumer in consumers
            )
            require_condition(not is_repeated, "the preprocessing reads its result from a previous iteration")
            if any(consumer not in self._chain or consumer in retained for consumer in consumers):
                require_condition(
                    not statement.bodies, "the result of the column loop has uses other than the split"
                )
                require_no_resplit(
                    analysis,
                    (
                        use
                        for use, consumer in zip(uses, consumers, strict=True)
                        if consumer not in self._chain
                    ),
                )
                retained.insert(0, statement)
        return retained

    def _get_chain_statement(self, statement: Statement) -> Statement:
        return statement.parent if statement.parent and statement.parent in self._chain else statement

    def _is_unaffected_use(self, use: ast.Name) -> bool:
        """Return whether `use` reads `columns` or `shape`, and the raw input has the same value for it."""
        attribute = getattr(self._builder.analysis.parents[use], "attr", "")
        is_raw_input = (
            use.id == get_identifier(self._raw_input) and use.id not in self._split.statement.bound_names
        )
        return (
            self._partition_rewriter.has_original_columns
            and is_raw_input
            and attribute in ("columns", "shape")
        )

    def sink_preprocessing(self) -> None:
        builder, analysis, split = self._builder, self._builder.analysis, self._split
        require_condition(
            not any(statement.has_jump for statement in self._slice.spanned_statements),
            "a jump statement may skip the split",
        )
        moved_statements = sorted(
            [*self.retained_statements, *self.other_dependents], key=lambda statement: statement.index
        )
        unmoved_statements = [
            statement for statement in self._intervening_statements if statement not in self.other_dependents
        ]
        for statement in self.other_dependents:
            target, value = get_target_and_value(statement.node)
            require_condition(
                target or is_call(value, "print"), "a dependent statement may have side effects"
            )
            for other in (other for other in unmoved_statements if other.index > statement.index):
                analysis.require_unchanged(
                    statement.read_names | analysis.get_modified_names(statement), [other]
                )
        require_condition(
            split.is_executed_once or not (moved_statements or self._is_learned_state_used_later()),
            "later code needs a single fit, but the splitter loop fits once per fold",
        )
        between_splits = split.statements_through_second_split if isinstance(split, ThreeWaySplit) else []
        self._require_independent_of(between_splits)
        builder.replace_nodes(split.build_raw_input_edits(self._input_index, self._raw_input))
        lines = self._extract_chain(
            [statement for statement in self._chain if statement not in self.retained_statements]
        )
        if self._name_conflicts:
            builder.insert_before(
                split.statement, [f"{self._unsplit_name} = {analysis.get_text(self._raw_input)}"]
            )
        builder.insert_after(split.last_statement, lines)
        moved_lines = [
            line
            for other in moved_statements
            for line in builder.extract_statement(other, self._partition_rewriter.unsplit_replacements)
        ]
        builder.insert_after([split.statement, *between_splits][-1], moved_lines)

    def _require_independent_of(self, between_splits: list[Statement]) -> None:
        """Require that `between_splits` has no data dependency on the statements that move past it."""
        analysis, partition_names = self._builder.analysis, self._split.statement.bound_names
        for statement in self._slice.dependents:
            analysis.require_unchanged(
                (analysis.get_required_names(statement) | analysis.get_modified_names(statement))
                - partition_names,
                between_splits,
            )
        is_needed = any(
            analysis.get_required_names(other) & (self._slice.affected_names - partition_names)
            for other in between_splits
        )
        require_condition(not is_needed, "a statement between the two splits depends on the fit")

    def _is_learned_state_used_later(self) -> bool:
        analysis = self._builder.analysis
        return any(
            analysis.find_uses(self._chain[-1], name) for name in self._partition_rewriter.learned_names
        )

    def hoist_split(self) -> None:
        builder, analysis, first = self._builder, self._builder.analysis, self._chain[0]
        split = require_instance(self._split, TwoWaySplit, "only a two-way split call can be hoisted")
        require_condition(
            not self._name_conflicts, "a partition name conflicts with a variable of the reordered statements"
        )
        for statement in self._chain:
            earlier = [other for other in self._intervening_statements if other.index < statement.index]
            analysis.require_unchanged(statement.read_names, earlier)
            fitted = analysis.get_modified_names(statement) & self._partition_rewriter.learned_names
            require_condition(
                not any(fitted & analysis.get_required_names(other) for other in earlier),
                "an intervening statement reads the transformer before it is fitted",
            )
        lines = split.hoist_above(
            builder, first, split.build_raw_input_edits(self._input_index, self._raw_input), self._chain
        )
        builder.insert_before(
            first, lines + self._extract_chain([s for s in self._chain if s not in self.retained_statements])
        )
        for statement in self.retained_statements:
            own_nodes = set(ast.walk(statement.node))
            builder.replace_nodes(
                {
                    node: text
                    for node, text in self._partition_rewriter.unsplit_replacements.items()
                    if node in own_nodes
                }
            )

    def _extract_chain(self, statements: list[Statement]) -> list[str]:
        comments = [
            line for statement in statements for line in self._builder.remove_and_extract_comments(statement)
        ]
        return comments + self._partition_rewriter.lines


def _find_dependent_split(
    builder: EditBuilder,
) -> tuple[TwoWaySplit | SplitterLoop | ThreeWaySplit, ForwardSlice]:
    last = find_fit_statements(builder, get_base_name(find_fit_input(builder)))[-1]
    for statement in find_later_splits(builder.analysis, last):
        forward_slice = ForwardSlice(builder, statement)
        if statement.read_names & forward_slice.affected_names:
            first = parse_split(builder.analysis, statement)
            second = find_second_split(builder.analysis, first)
            return ThreeWaySplit(builder.analysis, first, second) if second else first, forward_slice
    raise FixNotApplicableError("no split follows the statement in the same block")
