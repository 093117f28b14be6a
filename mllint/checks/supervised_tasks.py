"""Pairs of features and labels, which ML401 to ML403 check."""

from collections.abc import Callable, Iterator

from mllint.checks.diagnostics import TraceStep, format_name
from mllint.checks.holdouts import EventIndex
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import (
    UNKNOWN_MODEL_CLASS,
    FitEvent,
    ModelPurpose,
)
from mllint.domain.lineage import (
    ColumnIdentity,
    Lineage,
)
from mllint.domain.rows import RowOperationKind
from mllint.domain.sites import Site
from mllint.domain.structs import FrozenStruct


class SupervisedTask(FrozenStruct, frozen=True):
    """Features and labels that are used together."""

    features: AbstractData
    labels: AbstractData | None
    site: Site

    @property
    def feature_selection_site(self) -> Site:
        return self.features.column_selection_site or self.site

    @property
    def trace_step(self) -> TraceStep:
        return TraceStep(
            self.site, "fit", f"{format_name(self.features, 'the data')} is used as features here"
        )

    @property
    def label_lineages(self) -> list[Lineage]:
        """The lineages of the label columns, if the labels have the same rows as the features."""
        labels = self.labels
        if (
            labels is None
            or labels.rows.normalized != self.features.rows.normalized
            or labels.columns.unnamed_lineage
        ):
            return []
        return (
            [] if _is_reconstruction(self.features, labels) else list(labels.columns.named_lineages.values())
        )


def _is_reconstruction(features: AbstractData, labels: AbstractData) -> bool:
    """Return whether `features` are `labels` or a corrupted copy of them, as an autoencoder's input is."""
    columns, name = features.columns, labels.column_name
    if (
        columns.unnamed_lineage and columns.is_exact
    ) or columns.named_lineages.keys() != labels.columns.named_lineages.keys():
        return False
    if labels.columns.single_lineage:
        return isinstance(name, str) and columns.named_lineages[name].identity != labels.lineage.identity
    return True


def iter_supervised_tasks(index: EventIndex) -> Iterator[SupervisedTask]:
    for fit in index.event_log.fits:
        if fit.purpose in (ModelPurpose.SUPERVISED, ModelPurpose.INFERENCE) or (
            fit.purpose is ModelPurpose.FORECAST and fit.labels
        ):
            features = fit.features
            if _may_select_own_fields(fit):
                features = features.with_columns(features.columns.to_inexact())
            yield SupervisedTask(features, fit.labels, fit.site)
    for holdout in index.holdouts:
        split = holdout.split
        if split and split.labels and not holdout.fits and split.inputs[0].is_features:
            if split.inputs[0].columns is split.labels.columns:
                continue  # a splitter reads only the length of `X`, so the labels can be passed for it
            yield SupervisedTask(split.inputs[0], split.labels, split.site)


def _may_select_own_fields(fit: FitEvent) -> bool:
    """Return whether the input of `fit` may be a batch or graph, of which the model reads some fields."""
    if fit.features.container_kind is not ContainerKind.UNKNOWN or not (
        fit.labels and isinstance(fit.labels.column_name, str)
    ):
        return False
    return fit.model_class == UNKNOWN_MODEL_CLASS or fit.features.rows.has_operation(
        RowOperationKind.BATCHED, RowOperationKind.SINGLE_ROW
    )


def find_feature_columns(
    task: SupervisedTask, index: EventIndex, predicate: Callable[[str], bool]
) -> Iterator[ColumnIdentity]:
    """Yield the referenced columns whose names satisfy `predicate` and that are provably features."""
    columns = task.features.columns
    named = (lineage.identity for lineage in columns.named_lineages.values() if lineage.identity)
    referenced = (reference.column for reference in index.event_log.column_references)
    matching = [
        column for column in (*named, *referenced) if isinstance(column.name, str) and predicate(column.name)
    ]
    return filter(columns.has_column, dict.fromkeys(matching))
