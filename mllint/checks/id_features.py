"""ML403: row numbers and record IDs among the features."""

from collections.abc import Iterator

from mllint.checks.diagnostics import Diagnostic, TraceStep, format_code, format_name
from mllint.checks.holdouts import EventIndex
from mllint.checks.supervised_tasks import find_feature_columns, iter_supervised_tasks
from mllint.domain.lineage import (
    RowNumberMark,
)
from mllint.domain.name_heuristics import is_record_id_name
from mllint.rule_registry import RuleId


def check_id_feature(index: EventIndex) -> Iterator[Diagnostic]:
    for task in iter_supervised_tasks(index):
        features = task.features
        columns = features.columns
        # In a time series, a row number is a trend feature.
        is_time_series = features.time_series_evidence or (task.labels and task.labels.time_series_evidence)
        if not columns.is_exact or columns.single_lineage or is_time_series:
            continue
        advice = "Drop it from the features: it identifies a row and does not generalise to new data."
        has_row_numbers = any(features.iter_marks(RowNumberMark)) and features.rows[0].origin.is_loaded
        for name, lineage in columns.named_lineages.items() if has_row_numbers else ():
            for mark in lineage.iter_marks(RowNumberMark):
                column = format_code(name) if isinstance(name, str) else "the column"
                message = (
                    f"{column}, a row number created by {format_code(mark.function_name)},"
                    f" is among the features {format_name(features, '')}"
                ).strip()
                yield Diagnostic(
                    RuleId.ID_FEATURE,
                    mark.site,
                    message,
                    advice,
                    None,
                    (TraceStep(mark.site, "prepare", "the row number is created here"), task.trace_step),
                )
        for id_column in find_feature_columns(task, index, is_record_id_name):
            if id_column.is_raw:
                message = (
                    f"the ID column {format_code(id_column.name)} is among the features"
                    f" {format_name(features, '')}"
                ).strip()
                yield Diagnostic(
                    RuleId.ID_FEATURE, task.feature_selection_site, message, advice, None, (task.trace_step,)
                )
