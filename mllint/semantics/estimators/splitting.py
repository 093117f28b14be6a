"""Library splits: hold-out splits, cross-validation splitters and their folds."""

from collections.abc import Hashable, Sequence

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import SplitEvent
from mllint.domain.lineage import Lineage
from mllint.domain.linear_expressions import LinearExpression
from mllint.domain.order import RowOrder
from mllint.domain.rows import RowOperation, RowOperationKind, RowSubkind
from mllint.domain.sites import LoopExecution
from mllint.domain.values import UNKNOWN, DataReference, SequenceValue, Value, to_equality_key
from mllint.semantics.coercion import to_data, to_data_or_unknown, to_numeric_value, to_reference_sequence
from mllint.semantics.estimators.specifications import SplitterSpec
from mllint.semantics.registry import register_data_method, register_function
from mllint.semantics.tabular.array_construction import create_row_indices
from mllint.semantics.tabular.row_evidence import select_primary_operand

type FeaturesAndLabels = tuple[AbstractData, AbstractData | None]


def record_split(
    call: LibraryCall,
    splitter_name: str,
    inputs: Sequence[AbstractData],
    settings: Hashable,
    is_shuffled: bool | None,
    seed: Value,
    is_cross_validation: bool = False,
    partition_count: int = 2,
) -> tuple[SplitEvent, list[list[AbstractData]]]:
    """Record a split of `inputs`, and return the event and the partitions of each input.

    Splits of the same rows with equal `settings` and `seed` produce the same partitions.
    """
    context = call.execution_context
    source = select_primary_operand(list(inputs[:1]))
    token, is_seeded = context.draw_random_token(seed) if is_shuffled is not False else (None, True)
    key = context.intern_token(
        splitter_name,
        settings,
        token,
        source.rows.without_kinds(RowOperationKind.UNKNOWN_TRANSFORM),
        source.order.token,
    )
    order = (
        RowOrder(key, call.site, is_shuffled=True, is_seeded=is_seeded)
        if is_shuffled and not is_cross_validation
        else None
    )
    is_reproducible = is_shuffled is False or isinstance(seed, int)
    operations = [
        RowOperation(
            RowOperationKind.PARTITION,
            key,
            partition_index,
            site=call.site,
            is_random=bool(is_shuffled),
            is_fold=is_cross_validation,
            order=order or source.order,
            subkind=RowSubkind.LIBRARY_SPLIT,
            loops=() if is_reproducible else context.loops,
        )
        for partition_index in range(partition_count)
    ]
    parts = [
        [
            data.replace(
                rows=data.rows.with_operations(operation),
                order=order or data.order,
                role=None,
                is_features=True,
                mask_operations=(),
            )
            for operation in operations
        ]
        for data in inputs
    ]
    split = SplitEvent(
        call.site,
        context.control_context,
        splitter_name,
        tuple(inputs),
        key,
        tuple(part.rows for part in parts[0]),
    )
    split.labels = inputs[1] if len(inputs) > 1 else None
    split.is_cross_validation, split.is_random, split.is_seeded = (
        is_cross_validation,
        bool(is_shuffled),
        is_seeded,
    )
    split.is_chronological = is_shuffled is False and not is_cross_validation
    context.event_log.splits.append(split)
    return split, parts


@register_function("sklearn dask_ml cuml sktime", "train_test_split temporal_train_test_split")
def handle_train_test_split(call: LibraryCall) -> Value:
    if not call.args:
        return UNKNOWN
    inputs = [to_data_or_unknown(value, call) for value in call.args]
    is_stratified = call.get_argument(None, "stratify") is not None
    settings = (
        tuple(to_equality_key(call.get_argument(None, name)) for name in ("test_size", "train_size")),
        is_stratified,
    )
    is_shuffled = call.get_boolean_argument("shuffle", call.name != "temporal_train_test_split")
    seed = call.get_argument(None, "random_state", default=UNKNOWN if "**" in call.kwargs else None)
    split, parts = record_split(call, call.name, inputs, settings, is_shuffled, seed)
    split.is_stratified, split.test_size = is_stratified, call.get_argument(None, "test_size")
    results = to_reference_sequence(*(part for pair in parts for part in pair))
    split.results = results.items
    return results


def handle_annotated_splitter(call: LibraryCall) -> Value:
    """Model a splitter declared in the configuration, for which only the result order is known."""
    inputs = [value for value in call.args if to_data(value, call)]
    return handle_train_test_split(
        call.derive_call(call.name, inputs, {"shuffle": UNKNOWN, "random_state": UNKNOWN})
    )


def apply_validation_split(
    features: AbstractData, labels: AbstractData | None, call: LibraryCall
) -> tuple[FeaturesAndLabels, FeaturesAndLabels]:
    """Return the (training, validation) sets of Keras's `validation_split`, which takes the last rows."""
    inputs = [features, labels] if labels else [features]
    split, parts = record_split(
        call,
        "validation_split",
        inputs,
        to_equality_key(call.get_argument(None, "validation_split")),
        False,
        None,
    )
    split.is_validation_split = True
    train, held_out = (
        (parts[0][partition_index], parts[1][partition_index] if labels else None)
        for partition_index in (0, 1)
    )
    return train, held_out


@register_data_method("randomSplit random_split")
def handle_random_split(data: AbstractData, call: LibraryCall) -> Value:
    sizes = call.get_argument(0, "weights", "lengths")
    partition_count = len(sizes.items) if isinstance(sizes, SequenceValue) and not sizes.is_open else 2
    seed = call.get_argument(1, "seed", "generator")
    _, (parts,) = record_split(
        call, call.name, [data], to_equality_key(sizes), True, seed, partition_count=max(partition_count, 2)
    )
    return to_reference_sequence(*parts)


class Splitter(LibraryObject):
    def __init__(
        self, class_name: str, spec: SplitterSpec, call: LibraryCall, is_implicit: bool = False
    ) -> None:
        super().__init__()
        self.class_name = class_name
        self.spec = spec
        self.site = None if is_implicit else call.site
        position = 1 if class_name in ("KFold", "StratifiedKFold", "StratifiedGroupKFold") else None
        self.is_shuffled = (
            call.get_boolean_argument("shuffle", spec.is_shuffled_by_default, position)
            if spec.has_shuffle_parameter
            else spec.is_shuffled_by_default
        )
        self.seed = call.get_argument(None, "random_state")
        self.split_count = call.get_argument(0, "n_splits", default=spec.default_split_count)
        self.legacy_input = call.get_argument(
            0, "y", "n"
        )  # the splitters of `sklearn.cross_validation` took the labels
        if isinstance(self.legacy_input, (DataReference, LinearExpression)) and "n_splits" not in call.kwargs:
            self.split_count = call.get_argument(None, "n_folds", "n_iter", default=spec.default_split_count)
        self.gap = to_numeric_value(call.get_argument(None, "gap", default=0))
        self.settings_key = (
            to_equality_key(self.split_count),
            to_equality_key(call.get_argument(None, "test_size")),
        )

    def call_method(self, call: LibraryCall) -> Value:
        if call.name != "split":
            return UNKNOWN
        labels = to_data(call.get_argument(1, "y"), call)
        split, parts = self.split_data(
            to_data_or_unknown(call.get_argument(0, "X"), call), labels, call.get_argument(2, "groups"), call
        )
        indices = [
            part.with_columns(ColumnMap.from_single_column(None, Lineage())).replace(
                container_kind=ContainerKind.INDEX
            )
            for part in parts[0]
        ]
        return FoldIterator(to_reference_sequence(*indices), split.is_cross_validation)

    def get_loop_element(self, loop: LoopExecution, call: LibraryCall) -> Value:
        rows = (
            self.legacy_input
            if isinstance(self.legacy_input, DataReference)
            else DataReference(create_row_indices(self.legacy_input, call))
        )
        folds = self.call_method(LibraryCall(call.execution_context, self.site or call.site, "split", [rows]))
        return folds.get_loop_element(loop, call) if isinstance(folds, FoldIterator) else UNKNOWN

    def split_data(
        self, features: AbstractData, labels: AbstractData | None, groups: Value, call: LibraryCall
    ) -> tuple[SplitEvent, list[list[AbstractData]]]:
        inputs = [features, labels] if labels and labels.rows else [features]
        split, parts = record_split(
            call,
            self.class_name,
            inputs,
            self.settings_key,
            self.is_shuffled,
            self.seed,
            self.split_count != 1,
        )
        spec = self.spec
        split.is_stratified, split.is_grouped, split.is_chronological = (
            spec.is_stratified,
            spec.is_grouped,
            spec.is_chronological,
        )
        split.is_unshuffled_k_fold = spec.is_k_fold and self.is_shuffled is False
        split.gap, split.splitter_site = self.gap, self.site
        has_groups = isinstance(groups, (DataReference, SequenceValue)) and not (
            isinstance(groups, DataReference) and groups.may_be_none
        )
        split.is_ignoring_groups = (
            has_groups and not spec.is_grouped and (spec.is_k_fold or spec.is_shuffled_by_default)
        )
        return split, parts


class FoldIterator(LibraryObject):
    """The result of a splitter's `split`. `indices` is the (training, test) pair of an arbitrary fold."""

    def __init__(self, indices: SequenceValue, has_multiple_folds: bool) -> None:
        super().__init__()
        self.indices = indices
        self.has_multiple_folds = has_multiple_folds

    def get_loop_element(self, loop: LoopExecution, call: LibraryCall) -> Value:
        loop.is_over_folds = self.has_multiple_folds
        loop.is_single_iteration = not self.has_multiple_folds
        return self.get_item(UNKNOWN, call)

    def get_item(self, key: Value, call: LibraryCall) -> Value:
        return to_reference_sequence(
            *(index.data for index in self.indices.items if isinstance(index, DataReference))
        )
