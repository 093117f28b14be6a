"""ML2xx: look-ahead features and splits of time series."""

from collections.abc import Iterator

from mllint.checks.diagnostics import RELATED_LOCATION, Diagnostic, TraceStep, format_code, format_name
from mllint.checks.holdouts import EventIndex, Holdout
from mllint.domain.data import AbstractData, ContainerKind, TimeEvidence, TimeSeriesEvidence
from mllint.domain.events import FitEvent, ModelPurpose
from mllint.domain.lineage import UNBOUNDED_OFFSET, Lineage, LookAheadMark
from mllint.domain.linear_expressions import NumericValue
from mllint.domain.name_heuristics import is_feature_name, is_future_label_name, is_label_name
from mllint.domain.relations import compute_range_gap, has_common_rows
from mllint.domain.rows import RowOperationKind, RowSubkind
from mllint.domain.sites import Site
from mllint.rule_registry import RuleId


def check_future_feature(index: EventIndex) -> Iterator[Diagnostic]:
    used_marks: set[object] = set()
    for features, labels, site, fit in _iter_feature_uses(index):
        used_marks.update(features.lineage.marks, labels.lineage.marks if labels else ())
        for name, lineage, mark in _iter_look_ahead_marks(features):
            if labels and _may_be_label(lineage, mark, features, labels):
                continue
            if _is_look_ahead_harmful(mark, features, labels, fit):
                trace_step = TraceStep(site, "fit", f"{format_name(features, 'it')} is used as features here")
                yield _create_look_ahead_diagnostic(mark, name, features, trace_step)
    if not index.event_log.fits:
        yield from _check_escaping_features(index, used_marks)


def _iter_feature_uses(
    index: EventIndex,
) -> Iterator[tuple[AbstractData, AbstractData | None, Site, FitEvent | None]]:
    """Yield the features, labels, site and fit of each fit, prediction, and split that no fit uses."""
    for fit in index.event_log.fits:
        if fit.purpose is not ModelPurpose.FORECAST or fit.labels:
            yield fit.features, fit.labels, fit.site, fit
    for prediction in index.event_log.predictions:
        if prediction.fit:
            yield prediction.features, prediction.fit.labels, prediction.site, prediction.fit
    for holdout in index.holdouts:
        if holdout.split and holdout.split.labels and not holdout.fits:
            yield holdout.split.inputs[0], holdout.split.labels, holdout.site, None


def _may_be_label(column: Lineage, mark: LookAheadMark, features: AbstractData, labels: AbstractData) -> bool:
    """Return whether `column` of `features` is the label (ML401), or may have `mark` only as the label."""
    if column.identity and column.identity == labels.lineage.identity:
        return True
    return mark in labels.lineage.marks and not features.columns.is_exact and not mark.is_time_order_required


def _check_escaping_features(index: EventIndex, used_marks: set[object]) -> Iterator[Diagnostic]:
    """Report look-ahead marks, other than `used_marks`, on data that is only named as features."""
    for escape in index.event_log.data_escapes:
        data = escape.data
        if (is_feature_name(escape.name) or is_feature_name(data.name)) and not is_label_name(data.name):
            for name, _, mark in _iter_look_ahead_marks(data):
                is_label = (
                    is_future_label_name(name) if isinstance(name, str) else not is_feature_name(data.name)
                )
                if mark not in used_marks and not is_label and _is_look_ahead_harmful(mark, data, None, None):
                    yield _create_look_ahead_diagnostic(mark, name, data, TraceStep(None, "fit", ""))


def _iter_look_ahead_marks(data: AbstractData) -> Iterator[tuple[object, Lineage, LookAheadMark]]:
    if next(data.iter_marks(LookAheadMark), None):
        columns = data.columns
        for name, lineage in [
            *columns.named_lineages.items(),
            *([(None, columns.unnamed_lineage)] if columns.unnamed_lineage else []),
        ]:
            yield from ((name, lineage, mark) for mark in lineage.iter_marks(LookAheadMark))


def _is_look_ahead_harmful(
    mark: LookAheadMark, features: AbstractData, labels: AbstractData | None, fit: FitEvent | None
) -> bool:
    if not (mark.is_forecast_required or mark.is_time_order_required):
        return True
    if fit and fit.purpose is ModelPurpose.UNSUPERVISED:
        return False
    series = features.time_series_evidence or (labels.time_series_evidence if labels else None)
    return _is_forecast(features, labels, fit, series) if mark.is_forecast_required else series is not None


def _is_forecast(
    features: AbstractData,
    labels: AbstractData | None,
    fit: FitEvent | None,
    series: TimeSeriesEvidence | None,
) -> bool:
    """Return whether `features` are used to forecast, as opposed to classifying a recorded signal."""
    is_time_ordered = series is not None and series.evidence is not TimeEvidence.ROLLING_WINDOWS
    if not labels:
        return is_time_ordered or features.container_kind is ContainerKind.TABLE
    label_column = labels.lineage.identity
    if labels.lineage.max_look_ahead > 0 or (
        label_column and features.lineage.has_same_row_dependency(label_column)
    ):
        return True
    return is_time_ordered and not (fit and fit.is_classifier)


def _create_look_ahead_diagnostic(
    mark: LookAheadMark, column: object, features: AbstractData, trace_step: TraceStep
) -> Diagnostic:
    target = (
        f"the feature {format_code(column)}"
        if isinstance(column, str)
        else f"the features {format_name(features, '')}".strip()
    )
    cause, advice = _describe_look_ahead(mark)
    message = f"{cause} brings values from later rows into {target}; they are not known at prediction time"
    return Diagnostic(
        RuleId.FUTURE_FEATURE,
        mark.site,
        message,
        advice,
        None,
        (TraceStep(mark.site, "prepare", "later rows are read here"), trace_step),
    )


def _describe_look_ahead(mark: LookAheadMark) -> tuple[str, str]:
    """Return the call and argument that cause `mark`, and advice on what to change."""
    name = mark.function_name
    function = format_code(name)
    if mark.is_time_order_required:
        return function, "Fill from earlier rows only, as `ffill` does."
    if mark.is_join:
        parameter = "strategy" if name == "join_asof" else "direction"
        cause = f'{function} with `{parameter}="forward"` or `"nearest"`'
        return cause, f'Pass `{parameter}="backward"`, so that each row gets the latest earlier match.'
    if mark.is_forecast_required:
        if name == "rolling":
            return (
                f"{function} with `center=True`",
                "Remove `center=True`, so that each window ends at the current row.",
            )
        cause = f'{function} with `mode="same"`' if name == "convolve" else function
        return cause, "Use a causal filter or a trailing window, which ends at the current row."
    if name in ("shift", "diff", "pct_change"):
        # The sign is only an example: on rows in descending time order, a positive offset looks ahead.
        cause = f"{function} with a look-ahead offset, such as `{name}(-1)`,"
        return (
            cause,
            f"Pass a positive offset, such as `{name}(1)`, on rows in ascending time order,"
            " or use this column only as the label.",
        )
    if name in ("resample", "group_by_dynamic"):
        return (
            f"{function} with periods labelled by their start",
            'Pass `label="right"`, so that an aggregate is used only after its period ends.',
        )
    return (
        function,
        "Use earlier rows only (a lag or a trailing window), or use this column only as the label.",
    )


def find_time_series_evidence(holdout: Holdout) -> TimeSeriesEvidence | None:
    data = _find_time_ordered_input(holdout)
    return data.time_series_evidence if data else None


def _find_time_ordered_input(holdout: Holdout) -> AbstractData | None:
    """Return the time series that `holdout` divides, directly or through an array of its row indices."""
    for data in holdout.inputs:
        if data.time_series_evidence:
            return data
    split = holdout.split
    # An array that is created from the row count has no order of its own: the data that it indexes has.
    if split and (
        split.inputs[0].container_kind is ContainerKind.INDEX
        or split.inputs[0].lineage.constant_value is not None
    ):
        for data in (*(fit.features for fit in holdout.fits), *holdout.labels):
            if (
                data.time_series_evidence
                and data.time_series_evidence.site.sequence_number < split.site.sequence_number
            ):
                return data
    return None


def is_after_random_split(holdout: Holdout) -> bool:
    """Return whether an earlier random split produced the input of `holdout`. That split is reported."""
    input_rows = holdout.split.inputs[0].rows if holdout.split else holdout.held_out_rows
    return any(
        operation.is_random
        and operation.subkind is RowSubkind.LIBRARY_SPLIT
        and operation not in (holdout.separating_operations or ())
        for operation in input_rows.get_operations()
    )


def check_shuffled_time_split(index: EventIndex) -> Iterator[Diagnostic]:
    reported_shuffles: set[object] = set()  # several slices of one permutation are one split
    for holdout in sorted(index.holdouts, key=_get_separation_order):
        series = find_time_series_evidence(holdout)
        if (
            series
            and _is_split_at_random(holdout)
            and not holdout.is_grouped
            and not is_after_random_split(holdout)
        ):
            is_manual_shuffle = holdout.separating_operations and holdout.order.is_shuffled
            if is_manual_shuffle and holdout.order.token in reported_shuffles:
                continue
            reported_shuffles.add(holdout.order.token)
            advice = (
                "Use `TimeSeriesSplit` on the unshuffled rows."
                if holdout.is_cross_validation
                else (
                    "Split chronologically (`shuffle=False`):"
                    " train on the earlier rows and test on the later ones."
                )
            )
            subject = format_name(holdout.inputs[0], format_name(_find_time_ordered_input(holdout)))
            yield Diagnostic(
                RuleId.SHUFFLED_TIME_SPLIT,
                holdout.site,
                f"{subject} is a time series ({series.evidence} on {RELATED_LOCATION}) but is split"
                " at random, so the model is trained on rows later than those it is evaluated on",
                advice,
                series.site,
                (
                    TraceStep(series.site, "order", f"the rows are {series.evidence} here"),
                    *holdout.build_trace(),
                ),
            )


def _get_separation_order(holdout: Holdout) -> int:
    """Return the sequence number of the first operation of a manual split, or 0 for any other `holdout`."""
    return min((operation.sequence_number for operation in holdout.separating_operations or ()), default=0)


def _is_split_at_random(holdout: Holdout) -> bool:
    """Return whether `holdout` assigns rows at random, by itself or because its input was shuffled."""
    split = holdout.split
    if split is None or split.is_random:
        return holdout.is_random
    if split.inputs[0].rows.has_operation(RowOperationKind.RANGE):
        return False  # the training set of a chronological split may be shuffled
    return holdout.order.is_shuffled and not holdout.order.is_reshuffled


def check_missing_gap(index: EventIndex) -> Iterator[Diagnostic]:
    for holdout in index.holdouts:
        gap = _compute_split_gap(holdout)
        if not isinstance(gap, (int, float)) or gap < 0 or not _is_confirmed_split(holdout):
            continue
        for labels in holdout.labels:
            horizon = labels.lineage.max_look_ahead
            marks = [
                mark
                for mark in labels.iter_marks(LookAheadMark)
                if has_common_rows(mark.rows, holdout.held_out_rows) and not mark.is_time_order_required
            ]
            is_gap_too_small = gap < horizon - 1 < UNBOUNDED_OFFSET // 2
            if marks and is_gap_too_small and not _is_training_set_trimmed(labels, holdout):
                label = f"the label {format_name(labels, '')}".strip()
                site = marks[0].site if len(marks) == 1 else labels.lineage.creation_site or marks[0].site
                advice = (
                    f"Pass `gap={horizon - 1}` to the splitter."
                    if holdout.split and holdout.is_cross_validation
                    else f"Drop the last {horizon - 1} rows of the training set."
                )
                yield Diagnostic(
                    RuleId.MISSING_GAP,
                    holdout.site,
                    f"{label} is computed from {horizon} rows ahead ({RELATED_LOCATION}) but the"
                    f" split leaves {f'a gap of {gap:g}' if gap else 'no gap'},"
                    " so the last training labels come from the held-out period",
                    advice,
                    site,
                    (TraceStep(site, "prepare", "the label reads later rows here"), *holdout.build_trace()),
                    step=site,
                )


def _is_confirmed_split(holdout: Holdout) -> bool:
    """Return whether `holdout` is a library split, is evaluated, or has a name with a partition role."""
    return bool(holdout.split or holdout.evaluations or holdout.partitions[1].role)


def _compute_split_gap(holdout: Holdout) -> NumericValue | None:
    if holdout.order.is_shuffled or holdout.is_random:
        return None
    if holdout.split:
        return holdout.split.gap if holdout.split.is_chronological else None
    return compute_range_gap(*holdout.separating_operations) if holdout.separating_operations else None


def _is_training_set_trimmed(labels: AbstractData, holdout: Holdout) -> bool:
    """Return whether `labels` were sliced again after the split of `holdout`, which may create a gap."""
    last = (
        holdout.separating_operations[0]
        if holdout.separating_operations
        else holdout.training_rows[0].operations[-1]
    )
    operations = labels.rows[0].operations
    return last in operations and any(
        operation.kind is RowOperationKind.RANGE for operation in operations[operations.index(last) + 1 :]
    )
