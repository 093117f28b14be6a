"""Groups evaluations by test set, and reports test sets that evaluate several models (ML501)."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import chain

from mllint.checks.diagnostics import Diagnostic, TraceStep, format_name
from mllint.checks.holdouts import EventIndex, Holdout
from mllint.checks.row_set_index import get_partitions
from mllint.domain.events import Evaluation, FitEvent, ModelPurpose, ScoreAverage
from mllint.domain.name_heuristics import PartitionRole
from mllint.domain.relations import DIFFERENT_ORIGIN, DISJOINT, compare_row_sets, has_common_rows
from mllint.domain.rows import RowOrigin, RowSet, RowSubkind
from mllint.rule_registry import RuleId

_MAX_LISTED_MODELS = 6
type _OriginKey = tuple[object, str]


class EvaluatedTestSet:
    """The rows of a test set, with every evaluation on them."""

    def __init__(self, rows: RowSet, holdout: Holdout, label_name: object) -> None:
        self.rows = rows
        self.holdout = holdout
        self.label_name = label_name
        self.evaluations: list[Evaluation] = []

    @property
    def description(self) -> str:
        inputs = [
            data
            for evaluation in self.evaluations
            for data in (evaluation.predictions[0].features, evaluation.true_labels)
            if data
        ]
        name = next((data.name for data in inputs if data.role), self.evaluations[0].data_name)
        return f"the test set {format_name(name, '')}".strip()


def get_evaluated_models(evaluation: Evaluation) -> list[FitEvent]:
    return [
        fit
        for fit in evaluation.fits
        if fit.purpose not in (ModelPurpose.BASELINE, ModelPurpose.UNSUPERVISED)
    ]


def find_test_sets(index: EventIndex) -> list[EvaluatedTestSet]:
    test_sets_by_rows: dict[RowSet, list[EvaluatedTestSet]] = {}
    for evaluation in index.all_evaluations:
        models = get_evaluated_models(evaluation)
        holdout = (
            models
            and not evaluation.is_in_assert
            and index.find_test_holdout(
                evaluation.rows, models[0], evaluation.predicted_data, evaluation.true_labels
            )
        )
        if holdout:
            rows = RowSet(
                subset.replace(
                    operations=tuple(
                        operation
                        for operation in subset.narrowing_operations
                        if operation.subkind is not RowSubkind.BLOCK
                    )
                )
                for subset in evaluation.rows
            )
            label = evaluation.true_labels.column_name if evaluation.true_labels else None
            same_rows = test_sets_by_rows.setdefault(rows, [])
            test_set = next(
                (
                    candidate
                    for candidate in same_rows
                    if None in (label, candidate.label_name) or label == candidate.label_name
                ),
                None,
            )
            if test_set is None:
                same_rows.append(test_set := EvaluatedTestSet(rows, holdout, label))
            test_set.evaluations.append(evaluation)
    return list(chain.from_iterable(test_sets_by_rows.values()))


def find_seed_averages(index: EventIndex) -> dict[Evaluation, ScoreAverage]:
    """Map each evaluation of a run that is averaged with repetitions of its configuration to that average."""
    ranked = {
        evaluation for selection in index.event_log.model_selections for evaluation in selection.evaluations
    }
    averages = {}
    for average in index.event_log.averages:
        if ranked.isdisjoint(average.evaluations) and _is_seed_average(average):
            averages.update(dict.fromkeys(average.evaluations, average))
    # Other metrics of the same runs belong to the same evaluation.
    by_run = {
        fit.training_run: average
        for evaluation, average in averages.items()
        for fit in get_evaluated_models(evaluation)
    }
    return {
        evaluation: by_run[fits[0].training_run]
        for evaluation in (index.all_evaluations if by_run else ())
        if (fits := get_evaluated_models(evaluation)) and all(fit.training_run in by_run for fit in fits)
    }


def _is_seed_average(average: ScoreAverage) -> bool:
    """Return whether `average` is over repeated training runs of one configuration, and not over folds."""
    fits = [fit for evaluation in average.evaluations for fit in get_evaluated_models(evaluation)]
    configurations = {(fit.site.node, fit.configuration) for fit in fits}
    is_per_fold = any(
        operation.is_fold and operation.subkind is RowSubkind.LIBRARY_SPLIT
        for fit in fits
        for operation in fit.features.rows.get_operations()
    )
    is_repeated = len({fit.training_run for fit in fits}) > 1 or any(
        loop not in average.outer_loops for fit in fits for loop in fit.training_run_loops
    )
    is_one_configuration = len(configurations) == 1 and fits[0].configuration is not None
    return is_repeated and is_one_configuration and not is_per_fold


class FinalEvaluationIndex:
    """The explicit evaluations of `index`, grouped by their model's dataset and by their rows."""

    def __init__(self, index: EventIndex) -> None:
        self._event_index = index
        # The inner key is the origin of the evaluated rows, or None for a union of subsets.
        self._by_dataset: dict[_OriginKey, dict[RowOrigin | None, list[Evaluation]]] = {}
        self._by_split: dict[Hashable, list[Evaluation]] = {}
        for evaluation in index.all_evaluations if len(index.holdouts) > 1 else ():
            models = get_evaluated_models(evaluation)
            if evaluation.is_implicit or not models or models[0].is_per_fold:
                continue
            rows = evaluation.rows.rows_without_lookback
            origin = rows[0].origin if len(rows) == 1 else None
            for key in _get_origin_keys(models[0].features.rows):
                self._by_dataset.setdefault(key, {}).setdefault(origin, []).append(evaluation)
            for partition in get_partitions(rows):
                self._by_split.setdefault(partition.key, []).append(evaluation)

    def has_later_independent_evaluation(self, rows: RowSet, uses: Sequence[Evaluation | FitEvent]) -> bool:
        """Return whether an unused held-out set is evaluated after the `uses` of the test `rows`."""
        index, first, last = self._event_index, uses[0], uses[-1]
        training_rows = (last.fits[0] if isinstance(last, Evaluation) else last).features.rows
        dataset_keys = _get_origin_keys(training_rows)
        for evaluation in self._iter_candidates(rows, dataset_keys):
            if not _can_follow(evaluation, last):
                continue
            final_rows = evaluation.rows.rows_without_lookback
            if compare_row_sets(final_rows, rows) not in (DISJOINT, DIFFERENT_ORIGIN):
                continue
            fit = get_evaluated_models(evaluation)[0]
            is_same_dataset = not _get_origin_keys(fit.features.rows).isdisjoint(dataset_keys)
            if not is_same_dataset or not index.holdouts_by_held_out_rows.find_containing(final_rows):
                continue
            is_trained_on = has_common_rows(fit.features.rows, final_rows) or has_common_rows(
                training_rows, final_rows
            )
            if not is_trained_on and not _is_evaluated_earlier_or_searched(final_rows, first, index):
                return True
        return False

    def _iter_candidates(self, rows: RowSet, dataset_keys: set[_OriginKey]) -> Iterator[Evaluation]:
        """Yield at least the evaluations for `dataset_keys` whose rows are provably separate from `rows`."""
        partitions = get_partitions(rows)
        # Within one origin, only a partition of the same split is provably disjoint from a partition.
        has_only_partitions = len(rows) == 1 and len(partitions) == len(rows[0].narrowing_operations)
        for partition in partitions if has_only_partitions else ():
            yield from self._by_split.get(partition.key, ())
        for key in dataset_keys:
            for origin, evaluations in self._by_dataset.get(key, {}).items():
                if not has_only_partitions or origin is not rows[0].origin:
                    yield from evaluations


def _can_follow(evaluation: Evaluation, use: Evaluation | FitEvent) -> bool:
    """Return whether `evaluation` runs after `use` on some execution path."""
    context = evaluation.context
    return context.sequence_number >= use.context.sequence_number and not context.is_mutually_exclusive(
        use.context
    )


def _is_evaluated_earlier_or_searched(rows: RowSet, use: Evaluation | FitEvent, index: EventIndex) -> bool:
    """Return whether some of `rows` are evaluated before `use`, or are in any hyperparameter search."""
    return any(
        evaluation.context.sequence_number < use.context.sequence_number
        for evaluation in index.evaluations.find_matching(rows, has_common_rows)
    ) or any(fit.is_search for fit in index.fits.find_matching(rows, has_common_rows))


def _get_origin_keys(rows: RowSet) -> set[_OriginKey]:
    """Return keys for the origins of `rows`. Two reads by one statement may be the same file."""
    return {(origin.site.node if origin.site else origin, origin.label) for origin in rows.origins}


def check_repeated_evaluation(
    test_set: EvaluatedTestSet, averages: dict[Evaluation, ScoreAverage]
) -> Iterator[Diagnostic]:
    explicit = [evaluation for evaluation in test_set.evaluations if not evaluation.is_implicit]
    if all(evaluation.is_plot for evaluation in explicit):
        return
    evaluated_models = {prediction.model for evaluation in explicit for prediction in evaluation.predictions}
    # Rows that a fit only monitors are a validation set, unless they are named as a test set.
    monitored = [
        evaluation
        for evaluation in test_set.evaluations
        if evaluation.is_implicit and evaluation.predicted_data.role is PartitionRole.TEST
    ]
    evaluations = sorted(
        [
            *explicit,
            *(
                evaluation
                for evaluation in monitored
                if evaluation.predictions[0].model not in evaluated_models
            ),
        ],
        key=lambda evaluation: evaluation.context.sequence_number,
    )
    first_by_model: dict[frozenset[object], Evaluation] = {}
    second = None
    for evaluation in evaluations:
        identity = frozenset(
            [averages[evaluation]]
            if evaluation in averages
            else [fit.training_run for fit in get_evaluated_models(evaluation)]
        )
        if second is None:
            is_second = any(
                other != identity and not first.context.is_mutually_exclusive(evaluation.context)
                for other, first in first_by_model.items()
            )
            second = (
                evaluation
                if is_second or is_in_refitting_loop(evaluation, test_set, averages.get(evaluation))
                else None
            )
        first_by_model.setdefault(identity, evaluation)
    if second is None:
        return
    sites = list({evaluation.site.node: evaluation for evaluation in first_by_model.values()}.values())
    if any(
        is_in_refitting_loop(evaluation, test_set, averages.get(evaluation)) for evaluation in evaluations
    ):
        count = "a new model in each loop iteration"
    else:
        is_counted = not any(
            evaluation in averages or fit.training_run_loops
            for evaluation in evaluations
            for fit in evaluation.fits
        )
        count = f"{len(first_by_model) if is_counted else 'several'} models"
    names = list(
        dict.fromkeys(
            format_name(fit.name)
            for evaluation in first_by_model.values()
            for fit in get_evaluated_models(evaluation)
        )
    )
    listed_names = [*names[:_MAX_LISTED_MODELS], *(["..."] if len(names) > _MAX_LISTED_MODELS else [])]
    name_list = f" ({', '.join(listed_names)})" if len(names) == len(first_by_model) > 1 else ""
    trace_steps = [
        TraceStep(
            evaluation.site,
            "score",
            f"{format_name(get_evaluated_models(evaluation)[0].name)} is evaluated here",
        )
        for evaluation in sites[:_MAX_LISTED_MODELS]
    ]
    yield Diagnostic(
        RuleId.TEST_SET_REUSED,
        second.site,
        f"{test_set.description} {test_set.holdout.split_location_text} is used to evaluate"
        f" {count}{name_list}; the risk lies in choosing among them,"
        " which makes the chosen model's test score optimistic",
        "Compare models on a validation set or by cross-validation,"
        " and evaluate only the chosen one on the test set.",
        test_set.holdout.site,
        (test_set.holdout.trace_step, *trace_steps),
        split=test_set.holdout.site,
    )


def is_in_refitting_loop(
    evaluation: Evaluation, test_set: EvaluatedTestSet, average: ScoreAverage | None = None
) -> bool:
    varying_loops = {loop for operation in test_set.rows.get_operations() for loop in operation.loops}
    varying_loops |= set(evaluation.context.loops).difference(average.outer_loops) if average else set()
    varying_loops |= {loop for origin in test_set.rows.origins for loop in origin.loops}
    sources = evaluation.true_labels.lineage.dependencies if evaluation.true_labels else ()
    if any(
        not isinstance(name, (str, int, type(None)))
        for name in (test_set.label_name, *(source.column.name for source in sources))
    ):
        return False  # each iteration may predict a different label
    return any(
        loop in evaluation.context.loops and loop not in varying_loops
        for fit in get_evaluated_models(evaluation)
        for loop in fit.training_run_loops
    )
