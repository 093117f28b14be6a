"""Finds where the data of a split, a fit or an evaluation was lost, and words each gap."""

import posixpath
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from mllint.checks.diagnostics import format_code, format_name
from mllint.checks.holdouts import EventIndex, Holdout
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import (
    ArtifactAccess,
    Evaluation,
    FitEvent,
    ModelPurpose,
    PredictionEvent,
    UnmodeledCall,
)
from mllint.domain.relations import is_row_subset
from mllint.domain.rows import OriginKind, RowOrigin
from mllint.domain.sites import Site
from mllint.domain.values import DataReference
from mllint.semantics.estimators.models import Model
from mllint.semantics.python.strings import PLACEHOLDER_DELIMITER

_ROLE_ADVICE = (
    "Include its source in the project, or declare it under `learning-steps`, `resamplers`, `splitters`"
    " or `stateless` in `[tool.mllint]`."
)
_NAME_ADVICE = "Use a constant, a configuration value or an option with a default for the name."
_STAGE_ADVICE = "Check the stage that evaluates it in the same run, and use one artifact name in both stages."


class Gap(NamedTuple):
    """A `CandidateGap` whose site is not yet resolved."""

    site: Site
    message: str
    advice: str
    is_downstream: bool = False
    artifact_name: str = ""


def get_artifact_name(access: ArtifactAccess) -> str:
    """Return the last component of the path of `access`, or "" if that is unknown."""
    name = posixpath.basename(access.path or "")
    return "" if PLACEHOLDER_DELIMITER in name else name


def _has_unknown_path(access: ArtifactAccess) -> bool:
    return access.path is None or PLACEHOLDER_DELIMITER in access.path


class GapFinder:
    def __init__(self, index: EventIndex) -> None:
        self._index = index
        self._event_log = index.event_log
        self._unlinked_reads = {
            origin: read
            for read in index.event_log.artifact_reads
            if not read.is_linked and isinstance(read.value, DataReference)
            for origin in read.value.data.rows.origins
        }

    @cached_property
    def evaluated_runs(self) -> set[object]:
        """The training runs that some evaluation scores."""
        return {fit.training_run for evaluation in self._event_log.evaluations for fit in evaluation.fits}

    @cached_property
    def _recorded_fits(self) -> set[FitEvent]:
        return set(self._event_log.fits)

    @cached_property
    def _saved_fits(self) -> set[FitEvent | None]:
        return {
            write.value.fit for write in self._event_log.artifact_writes if isinstance(write.value, Model)
        }

    @cached_property
    def _forecast_origins(self) -> set[RowOrigin]:
        """The origins of the future rows that forecasters create."""
        return {
            origin
            for prediction in self._event_log.predictions
            if prediction.fit and prediction.fit.purpose is ModelPurpose.FORECAST
            for origin in prediction.features.rows.origins
            if origin.site is prediction.site
        }

    def find_split_gaps(self, holdout: Holdout) -> Iterator[Gap]:
        yield from self._find_upstream_gaps(holdout.inputs)
        yield from self._find_unreferenced_split_columns(holdout)
        if holdout.evaluations or (
            holdout.fits and self._index.predictions.find_within(holdout.held_out_rows)
        ):
            return
        consumers = [
            call
            for call in self._event_log.unmodeled_calls
            if is_row_subset(call.rows, holdout.held_out_rows)
            or (not holdout.fits and is_row_subset(call.rows, holdout.training_rows))
        ]
        escapes = self._index.data_escapes.find_within(holdout.held_out_rows)
        if consumers:
            yield _describe_unmodeled_call(consumers[0])._replace(is_downstream=True)
        elif escape := next((escape for escape in escapes if not escape.is_module_variable), None):
            message = (
                f"{holdout.held_out_description} leave the analysed code, and no evaluation of them was found"
            )
            yield Gap(escape.site, message, _STAGE_ADVICE, is_downstream=True)

    def find_model_gaps(self, fit: FitEvent) -> Iterator[Gap]:
        yield from self._find_upstream_gaps((fit.features, fit.labels))
        yield from self._find_unreferenced_feature_columns(fit)
        # Beside an evaluation, a model that is only saved is a final refit.
        if not self._index.all_evaluations and (fit.has_escaped or fit in self._saved_fits):
            message = (
                f"{format_name(fit.name, 'the model')} is saved or passed to code that was not analysed,"
                " and no evaluation of it was found"
            )
            yield Gap(fit.site, message, _STAGE_ADVICE, is_downstream=True)

    def find_evaluation_gaps(self, evaluation: Evaluation) -> Iterator[Gap]:
        for prediction in evaluation.predictions:
            yield from self._find_upstream_gaps((prediction.features,))
            if prediction.fit and prediction.fit in self._recorded_fits:
                yield from self._find_upstream_gaps((prediction.fit.features, prediction.fit.labels))
            else:
                yield Gap(
                    prediction.site,
                    "the training of the model that predicts here was not found",
                    "Check the stage that trains it in the same run, and use one artifact name in both.",
                )

    def find_unnamed_writes(self, writes: Iterable[ArtifactAccess]) -> Iterator[Gap]:
        """Yield a gap for each of `writes` that saves model inputs under a name that no reader can match."""
        linked_paths = {read.path for read in self._event_log.artifact_reads if read.is_linked}
        for write in writes:
            if (
                _has_unknown_path(write)
                and write.path not in linked_paths
                and isinstance(write.value, DataReference)
                and not any(write.value.data.iter_marks(PredictionEvent))
            ):
                message = (
                    f"{format_name(write.value.data)} is saved under a name that is unknown,"
                    " so it is not followed into later stages"
                )
                yield Gap(write.site, message, _NAME_ADVICE)

    def _find_upstream_gaps(self, inputs: Iterable[AbstractData | None]) -> Iterator[Gap]:
        for data in filter(None, inputs):
            for subset in data.rows:
                if gap := self._find_origin_gap(subset.origin):
                    yield gap
            yield from map(_describe_unmodeled_call, data.iter_marks(UnmodeledCall))

    def _find_origin_gap(self, origin: RowOrigin) -> Gap | None:
        if read := self._unlinked_reads.get(origin):
            if _has_unknown_path(read):
                message = "the name of the artifact that is read here is unknown, so its writer is too"
                return Gap(read.site, message, _NAME_ADVICE)
            name = get_artifact_name(read)
            return Gap(
                read.site,
                f"another file saves {format_code(name)}, but it was not linked to this read",
                "Save and read it under the same path, and save it in only one stage.",
                artifact_name=name,
            )
        if origin in self._forecast_origins:
            return None
        if origin.is_assumed and origin.kind is OriginKind.EXTERNAL and origin.site:
            return Gap(
                origin.site,
                f"the source of {format_name(origin.label)} is unknown, and so is any earlier preprocessing",
                "Check the code that loads or passes this data in the same run.",
            )
        return None

    def _find_unreferenced_split_columns(self, holdout: Holdout) -> Iterator[Gap]:
        annotations = self._index.annotations
        if (
            not holdout.is_random
            or not holdout.inputs
            or holdout.inputs[0].container_kind is ContainerKind.LIST
        ):
            return
        data = holdout.inputs[0]
        if not holdout.is_grouped and not data.group_evidence:
            yield from self._report_unreferenced_columns(
                annotations.group_columns, "group-columns", data, holdout.site
            )
        if not data.time_series_evidence:
            names = annotations.time_columns - {*data.columns.named_lineages, *data.columns.dropped_names}
            yield from self._report_unreferenced_columns(names, "time-columns", data, holdout.site)

    def _find_unreferenced_feature_columns(self, fit: FitEvent) -> Iterator[Gap]:
        columns = fit.features.columns
        names = [
            name
            for name in self._index.annotations.post_outcome_columns
            if columns.can_contain(name) and name not in columns.named_lineages
        ]
        site = fit.features.column_selection_site or fit.site
        return self._report_unreferenced_columns(names, "post-outcome-columns", fit.features, site)

    def _report_unreferenced_columns(
        self, names: Iterable[str], key: str, data: AbstractData, site: Site
    ) -> Iterator[Gap]:
        """Yield one gap for the `names` that the code never references in the table of `data`."""
        origins = data.rows.origins
        unreferenced = set(names)
        if not unreferenced or not any(origin.kind is OriginKind.EXTERNAL for origin in origins):
            return
        unreferenced -= {
            reference.column.name
            for reference in self._event_log.column_references
            if reference.rows.origins & origins
        }
        if unreferenced:
            listing = ", ".join(map(format_code, sorted(unreferenced)))
            yield Gap(
                site,
                f"`{key}` declares {listing}, but the code does not show whether that is in the data",
                "Name the table's columns in the code, as with `usecols=`.",
            )


def _describe_unmodeled_call(call: UnmodeledCall) -> Gap:
    callee = format_code(call.callee) if call.callee else "this call"
    return Gap(call.site, f"what {callee} does with {format_name(call.data_name)} is unknown", _ROLE_ADVICE)
