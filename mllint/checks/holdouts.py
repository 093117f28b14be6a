"""Infers holdouts from library splits, and from the usage and names of manual partitions."""

from bisect import bisect
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, permutations

from mllint.checks.diagnostics import RELATED_LOCATION, TraceStep, format_name
from mllint.checks.mini_batches import MiniBatchIndex
from mllint.checks.row_set_index import RowSetIndex
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import Evaluation, EventLog, FitEvent, RoleBinding, SplitEvent
from mllint.domain.name_heuristics import PartitionRole, is_explicit_training_name
from mllint.domain.order import ORIGINAL_ORDER, RowOrder
from mllint.domain.relations import (
    DIFFERENT_ORIGIN,
    DISJOINT,
    OVERLAPS,
    UNKNOWN,
    compare_row_sets,
    find_diverging_operations,
    find_separating_operations,
    has_common_rows,
    is_row_subset,
)
from mllint.domain.rows import ROLE_MASK_KEY, RowOperation, RowOperationKind, RowSet, RowSubkind
from mllint.domain.sites import Site
from mllint.domain.user_annotations import UserAnnotations

_CALL_OPERATION_SUBKINDS = (
    RowSubkind.LIBRARY_SPLIT,
    RowSubkind.SAMPLE_COUNT,
    RowSubkind.SAMPLE_FRACTION,
)  # operations that are reported at their call, not at their statement


class Holdout:
    """A training set and the rows that are held out from it."""

    def __init__(
        self,
        index: EventIndex,
        site: Site,
        training_rows: RowSet,
        held_out_rows: RowSet,
        split: SplitEvent | None,
    ) -> None:
        self.site = site
        self.training_rows = training_rows
        self.held_out_rows = held_out_rows
        self.split = split
        self.is_cross_validation = bool(split and split.is_cross_validation)
        self.separating_operations: tuple[RowOperation, RowOperation] | None = (
            None  # where the partitions of a manual split diverge
        )
        self.partitions: tuple[AbstractData, ...] = ()  # of a manual split
        # False for overlapping random samples, which ML303 reports and ML1xx skips.
        self.is_valid_partition = True
        self._event_index = index

    @cached_property
    def fits(self) -> list[FitEvent]:
        return self._event_index.fits.find_within(self.training_rows)

    @cached_property
    def evaluations(self) -> list[Evaluation]:
        return self._event_index.evaluations.find_within(self.held_out_rows)

    @cached_property
    def inputs(self) -> tuple[AbstractData, ...]:
        """The inputs of a library split, or the partitions and labels of a manual one."""
        return self.split.inputs if self.split else (*self.partitions, *self.labels)

    @cached_property
    def labels(self) -> list[AbstractData]:
        fitted = [fit.labels for fit in self.fits if fit.labels]
        return fitted or ([self.split.labels] if self.split and self.split.labels else [])

    @cached_property
    def held_out_rows_per_input(self) -> list[RowSet]:
        """The held-out rows of each input, since features and labels may have different origins."""
        last_operations = self.held_out_rows[0].operations[-1:]
        others = self.split.inputs[1:] if self.split else ()
        return [self.held_out_rows, *(data.rows.with_operations(*last_operations) for data in others)]

    @property
    def order(self) -> RowOrder:
        """The order of the rows at the time of the split."""
        orders = (
            [data.order for data in self.split.inputs]
            if self.split
            else [operation.order for operation in self.separating_operations or ()]
        )
        if (
            self.separating_operations
            and self.separating_operations[0].kind is RowOperationKind.RANGE
            and len(self.training_rows) == 1
        ):
            orders += [data.order for data in self.labels if data.order.is_sorted]
        return next((order for order in orders if order.is_sorted or order.is_shuffled), ORIGINAL_ORDER)

    @property
    def has_separate_origins(self) -> bool:
        """Whether the training and held-out sets were read from different sources."""
        return self.split is None and self.separating_operations is None

    @property
    def split_location_text(self) -> str:
        return f"({'read' if self.has_separate_origins else 'split'} on {RELATED_LOCATION})"

    @property
    def is_random(self) -> bool:
        return (
            self.split.is_random
            if self.split
            else any(operation.is_random for operation in self.separating_operations or ())
        )

    @property
    def is_grouped(self) -> bool:
        return (
            self.split.is_grouped
            if self.split
            else any(operation.subkind is RowSubkind.GROUPS for operation in self.separating_operations or ())
        )

    @cached_property
    def held_out_description(self) -> str:
        """A noun phrase for the held-out rows, with their variable name if there is one."""
        if self.is_cross_validation:
            return "each fold's held-out rows"
        if self.split and self.split.is_validation_split:
            return "the `validation_split` rows"
        bindings = [
            binding
            for binding in self._event_index.role_bindings.find_within(self.held_out_rows)
            if binding.data.rows == self.held_out_rows
        ]
        names = [
            binding.data.name
            for binding in bindings
            if binding.data.container_kind is not ContainerKind.INDEX
        ]
        names += self.split.result_names[1:2] if self.split else [part.name for part in self.partitions[1:]]
        return next(
            (f"the held-out rows {format_name(name)}" for name in names if name.strip("_")),
            "the held-out rows",
        )

    @property
    def trace_step(self) -> TraceStep:
        if self.is_cross_validation:
            return TraceStep(self.site, "split", "the cross-validation folds are created here")
        verb = "read" if self.has_separate_origins else "split off"
        return TraceStep(self.site, "split", f"{self.held_out_description} are {verb} here")

    def build_trace(self) -> list[TraceStep]:
        """Return trace steps for the split, its first fit and its first explicit evaluation."""
        fit = next((fit for fit in self.fits if not fit.is_per_fold), None)
        evaluation = next((evaluation for evaluation in self.evaluations if not evaluation.is_implicit), None)
        trace_steps = [self.trace_step]
        if fit:
            trace_steps.append(TraceStep(fit.site, "fit", f"{format_name(fit.name)} is trained here"))
        if evaluation:
            trace_steps.append(TraceStep(evaluation.site, "score", "the model is evaluated here"))
        return trace_steps


class EventIndex:
    """The events of `event_log` indexed by rows, with the inferred holdouts."""

    def __init__(self, event_log: EventLog, annotations: UserAnnotations) -> None:
        self.event_log = event_log
        self.annotations = annotations
        selecting_evaluations = {
            evaluation
            for selection in event_log.model_selections
            if selection.is_confirmed or not selection.is_retracted
            for evaluation in selection.evaluations
        }
        self.all_evaluations = [
            evaluation
            for evaluation in event_log.evaluations
            if not evaluation.is_training_loss
            and (evaluation in selecting_evaluations or not evaluation.is_tentative)
        ]
        self.fits = RowSetIndex(event_log.fits, lambda fit: fit.features.rows)
        self.evaluations = RowSetIndex(self.all_evaluations, lambda evaluation: evaluation.rows)
        self.predictions = RowSetIndex(event_log.predictions, lambda prediction: prediction.features.rows)
        self.role_bindings = RowSetIndex(event_log.role_bindings, lambda binding: binding.data.rows)
        self.data_escapes = RowSetIndex(event_log.data_escapes, lambda escape: escape.data.rows)
        self._role_by_partition = {
            operation: binding.role
            for binding in reversed(event_log.role_bindings)
            for operation in binding.data.rows[0].narrowing_operations[-1:]
            if operation.kind is RowOperationKind.PARTITION and binding.role is not PartitionRole.TRAIN
        }
        self._evaluated_holdouts_cache: dict[RowSet, list[Holdout]] = {}
        self.holdouts: list[Holdout] = []
        self.holdouts_by_held_out_rows = RowSetIndex(self.holdouts, lambda holdout: holdout.held_out_rows)
        self.holdouts_by_training_rows = RowSetIndex(self.holdouts, lambda holdout: holdout.training_rows)
        for split in event_log.splits:
            self._add_holdout(self._create_library_holdout(split))
        self._add_manual_holdouts()

    def find_role(self, rows: RowSet, *values: AbstractData | None) -> PartitionRole | None:
        """Return the role of `values`, or else of the first name of `rows` or of their smallest superset."""
        for value in values:
            if value and value.role:
                return value.role
        bindings = [
            binding
            for binding in self.role_bindings.find_containing(rows)
            if binding.role is not PartitionRole.TRAIN
        ]
        if bindings:
            return max(bindings, key=lambda binding: len(binding.data.rows[0].narrowing_operations)).role
        # Labels, IDs or indices from the same partition may have the name.
        last = rows[0].narrowing_operations[-1:] if rows else ()
        if last and last[0] in self._role_by_partition:
            return self._role_by_partition[last[0]]
        origin_role = rows[0].origin.role if rows else None
        return None if origin_role is PartitionRole.TRAIN and rows[0].narrowing_operations else origin_role

    def find_evaluated_holdouts(self, rows: RowSet) -> list[Holdout]:
        """Return evaluated holdouts whose training set overlaps `rows` and whose held-out set does not."""
        if rows not in self._evaluated_holdouts_cache:
            self._evaluated_holdouts_cache[rows] = [
                holdout
                for holdout in self.holdouts_by_training_rows.find_matching(rows, has_common_rows)
                if holdout.evaluations
                and compare_row_sets(rows.rows_without_lookback, holdout.held_out_rows.rows_without_lookback)
                in (DISJOINT, DIFFERENT_ORIGIN)
            ]
        return self._evaluated_holdouts_cache[rows]

    def find_test_holdout(self, rows: RowSet, fit: FitEvent, *values: AbstractData | None) -> Holdout | None:
        """Return the holdout that makes `rows` a test set of `fit`, and not a validation set or fold."""
        training_rows = fit.features.rows
        role = self.find_role(rows, *values)
        if role in (PartitionRole.TRAIN, PartitionRole.VALIDATION) or has_common_rows(training_rows, rows):
            return None
        training_operations = set(training_rows.get_operations())
        operations = chain(rows.get_operations(), *(value.rows.get_operations() for value in values if value))
        if not rows or any(
            operation.is_fold
            and operation.subkind is not RowSubkind.BLOCK
            and operation not in training_operations
            for operation in operations
        ):
            return None
        if role is None and not rows[0].narrowing_operations and rows[0].origin.is_assumed:
            return None
        for holdout in self.holdouts_by_held_out_rows.find_containing(rows):
            if not holdout.is_cross_validation and not has_common_rows(training_rows, holdout.held_out_rows):
                return holdout
        return None

    def _add_holdout(self, holdout: Holdout) -> None:
        if (
            holdout.is_valid_partition
            or holdout.separating_operations is None
            or holdout.separating_operations[1].subkind is not RowSubkind.LIBRARY_SPLIT
        ):
            self.holdouts.append(holdout)
        self.holdouts_by_held_out_rows.add_event(holdout)
        self.holdouts_by_training_rows.add_event(holdout)

    def _create_library_holdout(self, split: SplitEvent) -> Holdout:
        train, held_out = split.partitions[0], RowSet.create_union(split.partitions[1:])
        if (
            not self.fits.find_within(train)
            and self.fits.find_within(held_out)
            and self.predictions.find_within(train)
        ):
            train, held_out = held_out, train
        return Holdout(self, split.site, train, held_out, split)

    def _add_manual_holdouts(self) -> None:
        seen = set()
        by_site: dict[object, list[Holdout]] = {}
        for train, held_out, site in chain(self._pair_partitions_by_usage(), self._pair_partitions_by_name()):
            pair = (
                train.rows.without_kinds(RowOperationKind.BATCHED),
                held_out.rows.without_kinds(RowOperationKind.BATCHED),
            )
            if pair in seen or (
                held_out.rows.is_single_sample and not held_out.rows[0].narrowing_operations[0].is_fold
            ):
                continue
            seen.add(pair)
            if any(
                is_row_subset(train.rows, holdout.training_rows)
                for holdout in self.holdouts_by_held_out_rows.find_containing(held_out.rows)
            ):
                continue
            if holdout := self._create_manual_holdout(train, held_out, site):
                self._add_holdout(holdout)
                if holdout.separating_operations and not holdout.is_random:
                    by_site.setdefault(
                        (holdout.site.node, holdout.site.caller, holdout.separating_operations[0].key), []
                    ).append(holdout)
        for repeated in by_site.values():
            if _are_walk_forward_folds(repeated):
                for holdout in repeated:
                    holdout.is_cross_validation = True

    def _pair_partitions_by_usage(self) -> Iterator[tuple[AbstractData, AbstractData, Site]]:
        mini_batches = MiniBatchIndex(self.event_log.fits)
        for prediction in self.event_log.predictions:
            if prediction.fit and not prediction.fit.is_per_fold and not mini_batches.may_cover(prediction):
                yield prediction.fit.features, prediction.features, prediction.site
        for evaluation in self.all_evaluations:
            if any(operation.key is ROLE_MASK_KEY for operation in evaluation.rows.get_operations()):
                for fit in evaluation.fits:
                    yield (
                        fit.features,
                        evaluation.predicted_data.replace(rows=evaluation.rows),
                        evaluation.site,
                    )
            for prediction in (
                evaluation.predictions
                if evaluation.true_labels and evaluation.true_labels.rows == evaluation.rows
                else ()
            ):
                is_narrower = prediction.features.rows.normalized != evaluation.rows.normalized
                if prediction.fit and is_narrower and not mini_batches.may_cover(prediction):
                    yield (
                        prediction.fit.features,
                        evaluation.true_labels or evaluation.predicted_data,
                        evaluation.site,
                    )

    def _pair_partitions_by_name(self) -> Iterator[tuple[AbstractData, AbstractData, Site]]:
        """Yield training and held-out data that only their names pair, with the site of the binding."""
        training_bindings = [
            binding for binding in self.event_log.role_bindings if binding.role is PartitionRole.TRAIN
        ]
        for binding in self.event_log.role_bindings:
            if binding.role is not PartitionRole.TRAIN and not _is_from_library_split(binding.data.rows):
                for training in _find_nearest_training_bindings(training_bindings, binding):
                    if self._is_named_pair(training.data, binding):
                        yield training.data, binding.data, binding.site

    def _is_named_pair(self, training_data: AbstractData, held_out: RoleBinding) -> bool:
        """Return whether `training_data` and `held_out.data` are separate sources or a manual split."""
        rows = held_out.data.rows
        relation = compare_row_sets(training_data.rows, rows)
        if relation is DIFFERENT_ORIGIN:
            origin = rows[0].origin
            return origin.role is held_out.role or not (origin.is_assumed or rows[0].narrowing_operations)
        if _is_from_library_split(training_data.rows):
            return False
        if relation is UNKNOWN:
            is_unpaired = not self.holdouts_by_held_out_rows.find_containing(rows)
            return is_unpaired and self._is_confirmed_training_data(training_data)
        return relation is DISJOINT

    def _is_confirmed_training_data(self, data: AbstractData) -> bool:
        """Return whether a fit, a read or an unabbreviated name confirms that `data` is a training set."""
        return (
            bool(self.event_log.fits)
            or not data.rows[0].origin.is_assumed
            or is_explicit_training_name(data.name)
        )

    def _create_manual_holdout(
        self, train: AbstractData, held_out: AbstractData, site: Site
    ) -> Holdout | None:
        relation = compare_row_sets(train.rows, held_out.rows)
        first = train.rows[0]
        second = next((subset for subset in held_out.rows if subset.origin is first.origin), None)
        if relation is DIFFERENT_ORIGIN or (second is None and relation is DISJOINT):
            origin = held_out.rows[0].origin
            if origin.role is PartitionRole.TRAIN and not (
                held_out.role or held_out.rows[0].narrowing_operations
            ):
                return None  # another view of the training set
            all_source_rows = RowSet.create_union(
                RowSet.from_origin(subset.origin) for subset in held_out.rows
            )
            training_rows = (
                RowSet.create_union(RowSet.from_origin(subset.origin) for subset in train.rows)
                if relation is DIFFERENT_ORIGIN
                else train.rows
            )
            holdout = Holdout(
                self,
                origin.site or site,
                training_rows,
                all_source_rows if origin.role is PartitionRole.TEST else held_out.rows,
                None,
            )
        elif second is None or relation not in (DISJOINT, UNKNOWN, OVERLAPS):
            return None
        else:
            left, right = find_diverging_operations(first, second)
            if not left or not right:
                return None
            is_named = held_out.role in (PartitionRole.TEST, PartitionRole.VALIDATION)
            if relation is not DISJOINT and not is_named and not _may_be_split(left[0], right[0]):
                return None
            operations = find_separating_operations(left, right) or (left[0], right[0])
            earliest = min(operations, key=lambda operation: operation.sequence_number).site or site
            # Later selections from the training set do not belong to this split.
            training_rows = RowSet(
                [first.replace(operations=first.operations[: first.operations.index(operations[0]) + 1])]
            )
            training_rows = (
                training_rows
                if len(train.rows) == 1 and compare_row_sets(training_rows, held_out.rows) is DISJOINT
                else train.rows
            )
            holdout = Holdout(
                self,
                earliest if operations[1].subkind in _CALL_OPERATION_SUBKINDS else earliest.statement,
                training_rows,
                held_out.rows,
                None,
            )
            holdout.separating_operations = operations
            holdout.is_cross_validation = operations[0].is_fold or operations[1].is_fold
            holdout.is_valid_partition = relation is not OVERLAPS or not (
                operations[0].is_random or operations[1].is_random
            )
        holdout.partitions = train, held_out
        return holdout


def _may_be_split(first: RowOperation, second: RowOperation) -> bool:
    """Return whether `first` and `second`, which are not provably disjoint, may partition one table."""
    are_lookups = first.kind is RowOperationKind.SUBSET and bool(first.loops) and first.loops != second.loops
    return first.kind is second.kind and not are_lookups


def _find_nearest_training_bindings(
    training_bindings: list[RoleBinding], held_out: RoleBinding
) -> list[RoleBinding]:
    """Return the two `training_bindings` before `held_out` and the one after it."""
    after = bisect(
        training_bindings,
        held_out.context.sequence_number,
        key=lambda binding: binding.context.sequence_number,
    )
    return training_bindings[max(after - 2, 0) : after + 1]


def _are_walk_forward_folds(holdouts: list[Holdout]) -> bool:
    """Return whether `holdouts`, which one statement creates, are the folds of a walk-forward loop."""
    if len({holdout.training_rows.normalized for holdout in holdouts}) <= 1:
        return False
    if len({holdout.held_out_rows.normalized for holdout in holdouts}) <= 1:
        return False
    if {PartitionRole.VALIDATION, PartitionRole.TEST} <= {holdout.partitions[1].role for holdout in holdouts}:
        return False
    # A validation set and a test set are both held out from one training set; folds are not.
    starts = {holdout.separating_operations[0] for holdout in holdouts if holdout.separating_operations}
    return len(starts) > 1 or any(
        has_common_rows(first.training_rows, second.held_out_rows)
        for first, second in permutations(holdouts[:8], 2)
    )


def _is_from_library_split(rows: RowSet) -> bool:
    return any(operation.subkind is RowSubkind.LIBRARY_SPLIT for operation in rows.get_operations())
