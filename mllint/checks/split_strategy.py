"""ML3xx: how a split divides the rows."""

from collections.abc import Iterator

from mllint.checks.diagnostics import RELATED_LOCATION, Diagnostic, TraceStep, format_code, format_name
from mllint.checks.holdouts import EventIndex, Holdout
from mllint.checks.temporal import find_time_series_evidence, is_after_random_split
from mllint.domain.data import GroupEvidence
from mllint.domain.events import FitEvent, SplitEvent
from mllint.domain.lineage import ColumnIdentity
from mllint.domain.name_heuristics import (
    PartitionRole,
    find_coordinate_names,
    infer_role,
    is_feature_name,
    is_label_name,
)
from mllint.domain.order import RowOrder
from mllint.domain.rows import RowOperationKind, RowSubkind
from mllint.rule_registry import RuleId


def check_unshuffled_sorted_folds(index: EventIndex) -> Iterator[Diagnostic]:
    for holdout in index.holdouts:
        split, order, series = holdout.split, holdout.order, find_time_series_evidence(holdout)
        site = (split and split.splitter_site) or holdout.site
        rows = f"the rows of {format_name(holdout.inputs[0])}"
        if order.is_shuffled or holdout.is_random:
            continue
        is_k_fold = split is not None and split.is_unshuffled_k_fold
        is_sorted_by_other_key = order.is_sorted and not order.is_sorted_by_time
        if is_k_fold and series and not is_sorted_by_other_key:
            message = (
                f"{rows} are in time order ({series.evidence} on {RELATED_LOCATION}),"
                " so k-fold cross-validation trains on rows later than those it evaluates on"
            )
            trace_step = TraceStep(series.site, "order", f"the rows are {series.evidence} here")
            yield Diagnostic(
                RuleId.UNSHUFFLED_SORTED_FOLDS,
                site,
                message,
                "Use `TimeSeriesSplit`; do not shuffle.",
                series.site,
                (trace_step, *holdout.build_trace()),
                is_time_ordered=True,
            )
        elif is_sorted_by_other_key and _is_biased_by_order(order, holdout):
            key = "class" if order.by_class else format_name(order.sort_key_name, "a column")
            if is_k_fold:
                effect, advice = (
                    "each unshuffled fold holds out",
                    "Pass `KFold(shuffle=True)` with a seed, or `StratifiedKFold` for classes.",
                )
            else:
                effect, advice = (
                    "this split holds out",
                    "Shuffle the rows before the split, and stratify by the label.",
                )
            message = (
                f"{rows} are sorted by {key} ({RELATED_LOCATION}),"
                f" so {effect} rows that are not representative of the training set"
            )
            trace_step = TraceStep(order.site, "order", f"the rows are sorted by {key} here")
            yield Diagnostic(
                RuleId.UNSHUFFLED_SORTED_FOLDS,
                site,
                message,
                advice,
                order.site,
                (trace_step, *holdout.build_trace()),
            )


def _is_biased_by_order(order: RowOrder, holdout: Holdout) -> bool:
    if holdout.split and holdout.split.is_unshuffled_k_fold:
        return not holdout.split.is_stratified
    return _is_sliced_in_order(order, holdout) and _is_sorted_by_label(order, holdout)


def _is_sliced_in_order(order: RowOrder, holdout: Holdout) -> bool:
    """Return whether `holdout` is a single split into contiguous slices of `order`."""
    if holdout.split:
        return holdout.split.is_chronological and not holdout.split.is_cross_validation
    return holdout.separating_operations is not None and all(
        operation.kind is RowOperationKind.RANGE
        and operation.subkind is RowSubkind.NONE
        and (operation.order.token == order.token or order.by_class)
        for operation in holdout.separating_operations
    )


def _is_sorted_by_label(order: RowOrder, holdout: Holdout) -> bool:
    keys = order.sort_key or frozenset()
    return order.is_sorted_by_label or any(
        labels.lineage.identity in keys
        or not keys.isdisjoint(
            (labels.columns.source_table, ColumnIdentity(labels.columns.source_table, None))
        )
        for labels in holdout.labels
    )


def _is_split_by_row(holdout: Holdout) -> bool:
    """Return whether `holdout` is a random or k-fold split that takes no account of groups."""
    is_k_fold = holdout.split is not None and holdout.split.is_unshuffled_k_fold
    return (holdout.is_random or is_k_fold) and not holdout.is_grouped


def check_group_split_by_row(index: EventIndex) -> Iterator[Diagnostic]:
    for holdout in index.holdouts:
        split = holdout.split
        if not _is_split_by_row(holdout):
            continue
        splitter = "`GroupKFold`" if holdout.is_cross_validation else "`GroupShuffleSplit`"
        group_evidence = next((data.group_evidence for data in holdout.inputs if data.group_evidence), None)
        if split and split.is_ignoring_groups:
            message = (
                f"`groups` is passed to {format_code(split.function_name)}, which ignores it,"
                " so rows of one group can be in both the training and held-out sets"
            )
            yield Diagnostic(
                RuleId.GROUP_SPLIT_BY_ROW,
                holdout.site,
                message,
                f"Use {splitter}.",
                None,
                tuple(holdout.build_trace()),
            )
        elif is_after_random_split(holdout):
            continue
        elif group_evidence := group_evidence or _find_annotated_group(holdout, index):
            entity = format_code(group_evidence.column_name)
            yield Diagnostic(
                RuleId.GROUP_SPLIT_BY_ROW,
                holdout.site,
                f"{format_name(holdout.inputs[0])} has several rows for each {entity}"
                f" ({RELATED_LOCATION}) but is split by row,"
                f" so the same {entity} can be in both the training and held-out sets",
                f"Use {splitter} with {entity} as `groups`.",
                group_evidence.site,
                (
                    TraceStep(group_evidence.site, "source", f"rows repeat for each {entity}"),
                    *holdout.build_trace(),
                ),
            )


def _find_annotated_group(holdout: Holdout, index: EventIndex) -> GroupEvidence | None:
    """Return evidence for a column of `group-columns` that the code references in the rows of `holdout`."""
    origins = holdout.held_out_rows.origins
    for reference in index.event_log.column_references:
        if reference.column.name in index.annotations.group_columns and reference.rows.origins & origins:
            return GroupEvidence(reference.site, str(reference.column.name))
    return None


def check_split_unpacking(split: SplitEvent) -> Diagnostic | None:
    names = split.result_names
    roles = [infer_role(name) for name in names]
    if not (_has_swapped_partitions(split, roles) or _has_swapped_inputs(split)):
        return None
    wrong_index = next(
        (i for i, role in enumerate(roles) if role and (role is PartitionRole.TRAIN) == bool(i % 2)), 0
    )
    partition_name = "held-out" if wrong_index % 2 else "training"
    return Diagnostic(
        RuleId.SPLIT_UNPACKED_WRONG,
        split.site,
        f"{format_code(names[wrong_index])} is assigned the {partition_name} set of"
        f" {format_name(split.inputs[wrong_index // 2])}: {format_code(split.function_name)} returns"
        " the training set and then the held-out set of each argument",
        "Reorder the names to match, as in `X_train, X_test, y_train, y_test`.",
        None,
        (TraceStep(split.site, "split", "the results are returned in a different order here"),),
    )


def _has_swapped_partitions(split: SplitEvent, roles: list[PartitionRole | None]) -> bool:
    """Return whether the `roles` of the result names of `split` exchange training and held-out sets."""
    training_roles, held_out_roles = roles[::2], roles[1::2]
    is_swapped = PartitionRole.TRAIN in held_out_roles and any(
        role in (PartitionRole.TEST, PartitionRole.VALIDATION) for role in training_roles
    )
    is_held_out_set_larger = isinstance(split.test_size, float) and split.test_size > 0.5
    is_deliberate = is_held_out_set_larger and PartitionRole.TRAIN not in training_roles
    return is_swapped and not is_deliberate


def _has_swapped_inputs(split: SplitEvent) -> bool:
    """Return whether `split` is passed labels and then features, but is unpacked in the other order."""
    names = split.result_names
    if len(names) != 4 or len(split.inputs) != 2:
        return False
    first, second = split.inputs
    is_passed_labels_first = is_label_name(first.name) and is_feature_name(second.name)
    return is_passed_labels_first and is_feature_name(names[0]) and is_label_name(names[2])


def has_imbalance_evidence(fit: FitEvent) -> bool:
    return fit.has_class_weights or any(
        operation.is_balancing for operation in fit.features.rows.get_operations()
    )


def check_unstratified_split(index: EventIndex) -> Iterator[Diagnostic]:
    for holdout in index.holdouts:
        split = holdout.split
        if split and _is_split_by_row(holdout) and not split.is_stratified:
            fit = next(filter(has_imbalance_evidence, holdout.fits), None)
            if fit and not any(
                operation.is_balancing for operation in holdout.held_out_rows.get_operations()
            ):
                message = (
                    "the classes are imbalanced (they are reweighted or resampled for the fit on"
                    f" {RELATED_LOCATION}) but this split is not stratified"
                )
                advice = (
                    "Use `StratifiedKFold`."
                    if split.is_cross_validation
                    else "Pass the labels as `stratify`."
                )
                yield Diagnostic(
                    RuleId.UNSTRATIFIED_SPLIT,
                    split.site,
                    message,
                    advice,
                    fit.site,
                    tuple(holdout.build_trace()),
                )


def check_unseeded_split(index: EventIndex) -> Iterator[Diagnostic]:
    for holdout in index.holdouts:
        is_seeded = (
            holdout.split.is_seeded
            if holdout.split
            else not holdout.order.is_shuffled or holdout.order.is_seeded
        )
        if holdout.is_random and not is_seeded:
            message = (
                f"{format_name(holdout.inputs[0])} is split at random with no seed,"
                " so each run is evaluated on different rows"
            )
            yield Diagnostic(
                RuleId.UNSEEDED_SPLIT,
                holdout.site,
                message,
                "Pass a fixed `random_state` or seed.",
                None,
                (holdout.trace_step,),
            )


def check_spatial_split_by_row(index: EventIndex) -> Iterator[Diagnostic]:
    for holdout in index.holdouts:
        features = [fit.features for fit in holdout.fits] or holdout.inputs[:1]
        names = [name for data in features for name in data.columns.named_lineages if isinstance(name, str)]
        if holdout.is_random and not holdout.is_grouped and (coordinates := find_coordinate_names(names)):
            message = (
                f"{format_code(coordinates[0])} and {format_code(coordinates[1])} are features and the"
                " rows are split at random,"
                " so neighbouring locations can be in both the training and held-out sets"
            )
            advice = "Hold out whole areas: use `GroupKFold` with a block or region as `groups`."
            yield Diagnostic(
                RuleId.SPATIAL_SPLIT_BY_ROW, holdout.site, message, advice, None, tuple(holdout.build_trace())
            )
