"""Collects, for each model, the events between its data source and its evaluations."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property

from mllint.checks.holdouts import EventIndex, Holdout
from mllint.domain.data import AbstractData
from mllint.domain.events import (
    AppliedStateMark,
    Evaluation,
    FitEvent,
    LearnedState,
    LearnedStateKind,
    PredictionEvent,
)
from mllint.domain.relations import is_row_subset
from mllint.domain.rows import RowOperation, RowOperationKind, RowOrigin, RowSet
from mllint.domain.sites import Site
from mllint.output.html.view_model import HoldoutUsage


class ModelProvenance:
    """The events that lead to one model, or to a split that no model uses."""

    def __init__(
        self, fits: Sequence[FitEvent], evaluations: Sequence[Evaluation], holdouts: Sequence[Holdout]
    ) -> None:
        self.fits = fits  # of one training run
        self.fit = fits[0] if fits else None
        self.evaluations = evaluations
        self.holdouts = holdouts  # the outermost first
        self.unscored_predictions: Sequence[PredictionEvent] = ()
        self.test_set_usage: Mapping[Evaluation, Sequence[HoldoutUsage]] = {}
        # An earlier provenance has the same fit call, with the model from another arm of a branch.
        self.is_branch_variant = False
        self.search_provenance: ModelProvenance | None = None  # the cross-validation inside a search

    @cached_property
    def main_holdout(self) -> Holdout | None:
        """The split for the diagram's split stage: the outermost one whose held-out set is evaluated."""
        scored = (holdout for holdout in self.holdouts if holdout.evaluations)
        return next(scored, None) or next(iter(self.holdouts), None)

    @property
    def search_folds(self) -> list[Holdout]:
        """The folds on which a search compares its candidates."""
        inner = self.search_provenance.holdouts if self.search_provenance else ()
        return [holdout for holdout in inner if not is_row_subset(self.training_rows, holdout.training_rows)]

    @property
    def training_rows(self) -> RowSet:
        return self.fit.features.rows if self.fit else self.holdouts[0].training_rows

    @property
    def origins(self) -> list[RowOrigin]:
        rows = (*self.training_rows, *(self.main_holdout.held_out_rows if self.main_holdout else ()))
        return list(dict.fromkeys(subset.origin for subset in rows))

    @cached_property
    def learned_states(self) -> dict[LearnedState, list[Site]]:
        """The learned states that the model's data depends on, each with the sites that apply it."""
        labels = _collect_learned_states([self.fit.labels] if self.fit and self.fit.labels else ())
        # Encoding the label's classes is not preprocessing.
        label_states = {
            step: sites for step, sites in labels.items() if step.kind is not LearnedStateKind.CATEGORIES
        }
        return label_states | _collect_learned_states(self._features)

    @cached_property
    def unscored_learned_states(self) -> dict[LearnedState, list[Site]]:
        """The learned states that only affect rows whose predictions are not evaluated."""
        steps = _collect_learned_states(prediction.features for prediction in self.unscored_predictions)
        return {step: sites for step, sites in steps.items() if step not in self.learned_states}

    @cached_property
    def resamplings(self) -> list[RowOperation]:
        all_rows = (self.training_rows, *(evaluation.rows for evaluation in self.evaluations))
        operations = (operation for rows in all_rows for operation in rows.get_operations())
        kinds = (RowOperationKind.OVERSAMPLED, RowOperationKind.UNDERSAMPLED)
        return list(
            dict.fromkeys(operation for operation in operations if operation.kind in kinds and operation.site)
        )

    @property
    def _features(self) -> list[AbstractData]:
        if not self.fit:
            return list(self.holdouts[0].inputs)
        scored = (
            prediction.features
            for evaluation in self.evaluations
            for prediction in evaluation.predictions
            if prediction.fit in self.fits
        )
        return [self.fit.features, *scored]


def _collect_learned_states(values: Iterable[AbstractData]) -> dict[LearnedState, list[Site]]:
    marks = {mark for data in values for mark in data.iter_marks(AppliedStateMark)}
    steps: dict[LearnedState, list[Site]] = {}
    for mark in sorted(marks, key=lambda mark: mark.learned_state.context.sequence_number):
        steps.setdefault(mark.learned_state, []).append(mark.site)
    return steps


def build_provenances(
    event_index: EventIndex, test_set_usage: Mapping[Evaluation, Sequence[HoldoutUsage]]
) -> list[ModelProvenance]:
    evaluations_by_fit: dict[FitEvent, list[Evaluation]] = defaultdict(list)
    for evaluation in event_index.all_evaluations:
        for fit in evaluation.fits:
            evaluations_by_fit[fit].append(evaluation)
    runs: dict[object, list[FitEvent]] = defaultdict(list)
    for fit in dict.fromkeys(
        [*event_index.event_log.fits, *evaluations_by_fit]
    ):  # the fit of loaded weights is only in `evaluations`
        runs[fit.training_run, fit.features.rows.normalized].append(fit)
    scored = {
        prediction
        for evaluation in event_index.event_log.evaluations
        for prediction in evaluation.predictions
    }
    unscored: dict[FitEvent | None, list[PredictionEvent]] = defaultdict(list)
    for prediction in event_index.event_log.predictions:
        if prediction not in scored:
            unscored[prediction.fit].append(prediction)
    searches = {fit.site for fit in event_index.event_log.fits if fit.is_search}
    holdouts = _HoldoutFinder(event_index)
    provenances = []
    calls: set[tuple[Site, str]] = set()
    search_provenances: dict[Site, ModelProvenance] = {}
    for fits in runs.values():
        evaluations = list(
            dict.fromkeys(evaluation for fit in fits for evaluation in evaluations_by_fit[fit])
        )
        provenance = ModelProvenance(fits, evaluations, holdouts.find_holdouts(fits[0], evaluations))
        provenance.test_set_usage = test_set_usage
        provenance.is_branch_variant = (call := (fits[0].site, fits[0].model_class)) in calls
        calls.add(call)
        provenance.unscored_predictions = [prediction for fit in fits for prediction in unscored[fit]]
        if fits[0].is_per_fold and fits[0].site in searches:
            search_provenances[fits[0].site] = provenance
            calls.discard(call)
        else:
            provenance.search_provenance = search_provenances.get(fits[0].site)
            provenances.append(provenance)
    return provenances + _find_unused_splits(event_index, [*provenances, *search_provenances.values()])


class _HoldoutFinder:
    def __init__(self, event_index: EventIndex) -> None:
        self._get_key = cache(_get_holdout_key)  # an unrolled loop has hundreds of fits and of splits
        self._event_index = event_index

    def find_holdouts(self, fit: FitEvent, evaluations: Iterable[Evaluation]) -> list[Holdout]:
        candidates = dict.fromkeys(
            self._event_index.holdouts_by_training_rows.find_containing(fit.features.rows)
        )
        evaluating: set[Holdout] = set()
        for evaluation in evaluations:
            containing = self._event_index.holdouts_by_held_out_rows.find_containing(evaluation.rows)
            evaluating.update(containing)
            # A model that was fitted on too many rows is on neither side of the split that evaluates it.
            if candidates.keys().isdisjoint(containing):
                candidates.update(dict.fromkeys(containing))
        # Among equivalent splits, the model's own evaluates it, and is the last one before its fit.
        distinct: dict[object, Holdout] = {}
        for holdout in sorted(
            filter(self._is_intended_holdout, candidates), key=lambda holdout: holdout not in evaluating
        ):
            is_earlier = holdout.split and holdout.split.context.sequence_number < fit.context.sequence_number
            if self._get_key(holdout) not in distinct or is_earlier:
                distinct[self._get_key(holdout)] = holdout
        return sorted(distinct.values(), key=_get_nesting_depth)

    def _is_intended_holdout(self, holdout: Holdout) -> bool:
        """Return whether `holdout` is a real held-out set, and not only input such as a literal example."""
        if not holdout.has_separate_origins or holdout.evaluations:
            return True
        is_data = not all(origin.is_assumed for origin in holdout.held_out_rows.origins)
        is_used = is_data or bool(self._event_index.predictions.find_within(holdout.held_out_rows))
        return is_used and self._event_index.find_role(holdout.held_out_rows) is not None


def _get_holdout_key(holdout: Holdout) -> object:
    """Return a key that is equal for splits with the same rows, and for the passes of a walk-forward loop."""
    if not holdout.split and holdout.is_cross_validation:
        return holdout.site.node
    return holdout.training_rows.normalized, holdout.held_out_rows.normalized


def _get_nesting_depth(holdout: Holdout) -> int:
    return len(holdout.held_out_rows[0].narrowing_operations) if holdout.held_out_rows else 0


def _find_unused_splits(
    event_index: EventIndex, provenances: Sequence[ModelProvenance]
) -> list[ModelProvenance]:
    """Return a provenance for each split that no model in `provenances` uses.

    If there are models, only library splits count: an unused manual split is inferred from names alone.
    """
    used = {holdout.training_rows.normalized for provenance in provenances for holdout in provenance.holdouts}
    split_keys = {
        operation.key for provenance in provenances for operation in provenance.training_rows.get_operations()
    }
    return [
        ModelProvenance((), (), [holdout])
        for holdout in event_index.holdouts
        if holdout.training_rows.normalized not in used
        and (holdout.split.key not in split_keys if holdout.split else not provenances)
    ]
