"""Features with their labels, as the arguments of a fit or a score supply them."""

from itertools import zip_longest

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData
from mllint.domain.values import (
    UNKNOWN,
    HandlerResult,
    SequenceValue,
    Value,
    is_constant,
)
from mllint.semantics.coercion import get_items, to_data, to_data_or_unknown

_VALIDATION_SET_KEYWORDS = ("validation_data", "eval_set", "valid_sets", "evals")


class LabeledDataset(LibraryObject):
    """Features and their labels, such as a dataset, a CatBoost `Pool` or a data loader."""

    def __init__(self, features: AbstractData, labels: AbstractData | None) -> None:
        super().__init__()
        self.features = features
        self.labels = labels

    def to_data(self) -> AbstractData | None:
        return self.features.replace(name=self.name or self.features.name)

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name != "create_valid":  # LightGBM
            return UNKNOWN
        return LabeledDataset(
            *get_features_and_labels(call.get_argument(0, "data"), call.get_argument(1, "label"), call)
        )

    def get_epoch_data(self) -> tuple[AbstractData, AbstractData | None]:
        """Return (features, labels) in the row order of one epoch."""
        features, labels = self.to_data() or self.features, self.labels
        if not features.order.is_reshuffled:
            return features, labels
        order = features.order.replace(token=object())
        return features.replace(order=order), labels and labels.replace(order=order)


def get_features_and_labels(
    features_value: Value, labels_value: Value, call: LibraryCall
) -> tuple[AbstractData, AbstractData | None]:
    if isinstance(features_value, LabeledDataset):
        return features_value.get_epoch_data()
    labels = to_data(labels_value, call) if not is_constant(labels_value) else None
    return to_data_or_unknown(features_value, call), labels


def get_validation_sets(call: LibraryCall) -> list[tuple[AbstractData, AbstractData | None]]:
    """Return the (features, labels) validation sets of `call`, passed as one set or as a sequence."""
    if (features := call.get_argument(None, "eval_X", "X_val")) is not None:
        labels = get_items(call.get_argument(None, "eval_y", "y_val"))
        return [
            get_features_and_labels(pair[0], pair[1], call)
            for pair in zip_longest(get_items(features), labels)
            if to_data(pair[0], call)
        ]
    argument = call.get_argument(None, *_VALIDATION_SET_KEYWORDS)
    members = get_items(argument)
    is_single_pair = (
        isinstance(argument, SequenceValue)
        and members
        and not isinstance(members[0], (SequenceValue, LabeledDataset))
    )
    if is_single_pair or (members and "validation_data" in call.kwargs):
        members = (argument,)
    pairs = [(*get_items(member), None) for member in members if get_items(member)]
    return [get_features_and_labels(pair[0], pair[1], call) for pair in pairs if to_data(pair[0], call)]
