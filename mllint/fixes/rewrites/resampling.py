"""Fixes ML103 by resampling only the training set, after the split."""

import ast

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.shapes import require_row_count_independence
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    RESAMPLE_METHODS,
    FixNotApplicableError,
    collect_names,
    evaluate_literal,
    get_argument,
    get_fit_arguments,
    get_identifier,
    get_receiver,
    get_target_and_value,
    get_unpacked_names,
    is_call,
    require_condition,
    require_instance,
)
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.display_statements import is_display_only
from mllint.fixes.patterns.estimators import find_constructor_call, get_estimator_kind
from mllint.fixes.patterns.fold_loops import SplitterLoop, parse_split
from mllint.fixes.patterns.split_calls import TwoWaySplit, find_later_splits
from mllint.semantics.estimators.specifications import EstimatorKind

FIX_TITLE = "Split first, and resample only the training set"


def require_sampler_call(builder: EditBuilder) -> tuple[ast.Call, list[str]]:
    """Return the reported `fit_resample(X, y)` call and the names of its two results."""
    call, analysis = builder.node, builder.analysis
    if not is_call(call, *RESAMPLE_METHODS) or get_target_and_value(builder.statement.node)[1] is not call:
        raise FixNotApplicableError("the statement's value is not a resampling call")
    results = [target.id for target in get_unpacked_names(builder.statement.node)]
    require_condition(
        len(results) == len(get_fit_arguments(call)) == 2,
        "the resampling call does not have two arguments and two results",
    )
    require_condition(
        get_estimator_kind(analysis, get_receiver(call)) is EstimatorKind.OVERSAMPLER,
        "the receiver is not a known oversampler",
    )
    strategy = get_argument(find_constructor_call(analysis, get_receiver(call)), None, "sampling_strategy")
    is_relative = strategy is None or isinstance(
        evaluate_literal(analysis.resolve_name(strategy)), str | float
    )
    require_condition(is_relative, "`sampling_strategy` may hold absolute row counts")
    return call, results


def resample_after_split(builder: EditBuilder) -> str:
    analysis, statement = builder.analysis, builder.statement
    call, results = require_sampler_call(builder)
    end = next(
        (later for later in find_later_splits(analysis, statement) if later.read_names & set(results)), None
    )
    split = parse_split(
        analysis, require_instance(end, Statement, "no split follows the statement in the same block")
    )
    input_names = [get_identifier(data) for data in split.inputs]
    require_condition(
        sorted(input_names) == sorted(results),
        f"split inputs {input_names} are not the sampler's results {results}",
    )
    intervening = analysis.get_statements_between(statement, split.statement)
    analysis.require_unchanged(statement.read_names | statement.bound_names, intervening)
    require_condition(not any(other.has_jump for other in intervening), "a jump statement may skip the split")
    if not split.is_executed_once:
        analysis.require_unchanged(statement.read_names | statement.bound_names, [split.statement])

    require_relative_sizes(analysis, split)

    originals = dict(zip(results, get_fit_arguments(call), strict=True))
    training_names = {name: split.get_partition_names(input_names.index(name))[0] for name in results}
    raw_input_edits: dict[ast.AST, str] = {}
    for name in results:
        raw_input_edits |= split.build_raw_input_edits(input_names.index(name), originals[name])
    split_nodes = {part for node in raw_input_edits for part in ast.walk(node)}
    display_edits: dict[ast.AST, str] = {}
    for use in (
        use for name in results for use in analysis.find_uses(statement, name) if use not in split_nodes
    ):
        consumer = analysis.get_statement(use)
        if consumer is split.statement:
            require_condition(
                _is_stratify_argument(analysis, use),
                f"the split reads `{use.id}` in an option other than `stratify`",
            )
            raw_input_edits[use] = analysis.get_text(originals[use.id])
        elif consumer in intervening:
            require_condition(
                is_display_only(analysis, consumer), f"the resampled `{use.id}` has uses other than the split"
            )
            display_edits[use] = training_names[use.id]
        else:
            require_condition(
                _is_column_metadata_use(analysis, use),
                f"the resampled `{use.id}` has uses other than the split",
            )
            required_names = {use.id, *collect_names(originals[use.id])}
            is_same_name = required_names == {use.id} and get_identifier(originals[use.id])
            analysis.require_unchanged(
                required_names,
                [split.statement] if is_same_name else analysis.get_statements_between(statement, consumer),
            )
            builder.replace_node(use, analysis.get_text(originals[use.id]))

    targets = ", ".join(training_names.values())
    arguments = zip(get_fit_arguments(call), training_names.values(), strict=True)
    line = f"{targets} = {analysis.get_text(call, dict(arguments))}"
    sampler = collect_names(get_receiver(call))
    if display_edits or any(analysis.get_required_names(other) & sampler for other in intervening):
        # Display statements are not moved; they now show the resampled training set.
        consumers = [analysis.get_statement(use) for use in display_edits]
        analysis.require_unchanged(split.statement.bound_names, consumers)
        two_way_split = require_instance(split, TwoWaySplit, "a splitter loop cannot be hoisted")
        hoisted = two_way_split.hoist_above(builder, statement, raw_input_edits, [statement])
        builder.insert_before(statement, [*hoisted, *builder.remove_and_extract_comments(statement), line])
        builder.replace_nodes(display_edits)
    else:
        builder.replace_nodes(raw_input_edits)
        builder.insert_after(split.last_statement, [*builder.remove_and_extract_comments(statement), line])
    return FIX_TITLE


def require_relative_sizes(analysis: DefUseAnalysis, split: TwoWaySplit | SplitterLoop) -> None:
    """Require that neither `split` nor later code depends on the row count of the resampled data."""
    options_call = (
        split.call
        if isinstance(split, TwoWaySplit)
        else find_constructor_call(analysis, get_receiver(split.call))
    )
    for size in filter(
        None, (get_argument(options_call, None, name) for name in ("train_size", "test_size"))
    ):
        require_condition(
            isinstance(analysis.evaluate_constant(size), float),
            f"`{analysis.get_text(size)}` may be a row count",
        )
    statement = split.statement
    if isinstance(split, TwoWaySplit):
        loads = [use for name in sorted(statement.bound_names) for use in analysis.find_uses(statement, name)]
    else:
        require_condition(
            get_argument(split.call, 2, "groups") is None, "`groups` has the row count of the resampled data"
        )
        body = statement.bodies[0]
        assignments = [inner for inner in body if split.is_partition_assignment(inner)]
        loads = [
            use
            for inner in assignments
            for name in sorted(inner.bound_names)
            for use in analysis.find_uses(inner, name)
        ]
        loads += (
            load
            for inner in body
            if inner not in assignments
            for load in inner.load_nodes
            if load.id in split.indices
        )
    require_row_count_independence(analysis, loads)


def _is_stratify_argument(analysis: DefUseAnalysis, use: ast.Name) -> bool:
    return getattr(analysis.parents[use], "arg", "") == "stratify"


def _is_column_metadata_use(analysis: DefUseAnalysis, use: ast.Name, depth: int = 4) -> bool:
    """Return whether `use` reads only column metadata, directly or after up to `depth` `transform` calls."""
    parent, statement = analysis.parents[use], analysis.get_statement(use)
    target, value = get_target_and_value(statement.node)
    if value is parent and is_call(value, "transform") and value.args == [use] and get_identifier(target):
        later = analysis.find_uses(statement, get_identifier(target))
        return depth > 0 and all(_is_column_metadata_use(analysis, other, depth - 1) for other in later)
    attribute = getattr(parent, "attr", "")
    return attribute == "columns" or (
        attribute == "shape" and ast.unparse(analysis.parents[parent]) == f"{use.id}.shape[1]"
    )
