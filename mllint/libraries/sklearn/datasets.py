"""The datasets that scikit-learn bundles, downloads or generates."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.name_heuristics import infer_role
from mllint.domain.order import RowOrder
from mllint.domain.rows import OriginKind
from mllint.domain.values import UNKNOWN, HandlerResult, Value
from mllint.semantics.coercion import to_reference_sequence
from mllint.semantics.registry import register_function
from mllint.semantics.tabular.datasets import create_dataset_key, create_dataset_pair

CLASS_SORTED_LOADERS = ("load_iris", "load_wine")
CLASS_SORTED_GENERATORS = (
    "make_blobs",
    "make_moons",
    "make_circles",
    "make_gaussian_quantiles",
    "make_classification",
)
_DATASET_LOADERS = (
    "load_iris load_wine load_digits load_diabetes load_breast_cancer load_boston load_linnerud load_files"
    " fetch_california_housing fetch_openml fetch_20newsgroups fetch_20newsgroups_vectorized fetch_covtype"
    " fetch_olivetti_faces fetch_lfw_people fetch_kddcup99 fetch_rcv1"
)
_DATASET_GENERATORS = (
    f"{' '.join(CLASS_SORTED_GENERATORS)} make_regression make_friedman1"
    " make_multilabel_classification make_hastie_10_2"
)


class Bunch(LibraryObject):
    def __init__(self, features: AbstractData, labels: AbstractData) -> None:
        super().__init__()
        self.data_by_key = {
            "data": features,
            "images": features,
            "target": labels,
            "frame": features.replace(container_kind=ContainerKind.TABLE),
        }

    def get_attribute(self, call: LibraryCall) -> HandlerResult:
        part = self.data_by_key.get(call.name)
        return part.replace(name=f"{self.name}.{call.name}") if part and self.name else part or UNKNOWN

    def get_item(self, key: Value, call: LibraryCall) -> HandlerResult:
        return self.data_by_key.get(key, UNKNOWN) if isinstance(key, str) else UNKNOWN


@register_function("sklearn", f"{_DATASET_LOADERS} {_DATASET_GENERATORS}")
def _handle_sklearn_dataset(call: LibraryCall) -> Value:
    is_generated = call.name.startswith("make_")
    subset = call.get_argument(None, "subset")
    role = infer_role(subset) if isinstance(subset, str) else None
    is_repeatable = not is_generated or call.get_argument(None, "random_state") is not None
    data = call.execution_context.create_data(
        call.name,
        call.site,
        ContainerKind.ARRAY,
        role,
        create_dataset_key(call) if is_repeatable else None,
        OriginKind.SYNTHETIC if is_generated else OriginKind.EXTERNAL,
    )
    if call.name in CLASS_SORTED_LOADERS or (
        call.name in CLASS_SORTED_GENERATORS and call.get_boolean_argument("shuffle", True) is False
    ):
        data = data.replace(
            order=RowOrder(call.name, call.site, sort_key=frozenset(), by_class=True, is_sorted_by_label=True)
        )
    if call.get_boolean_argument("as_frame", False):
        data = data.replace(container_kind=ContainerKind.TABLE)
    parts = create_dataset_pair(data)
    return (
        to_reference_sequence(*parts)
        if is_generated or call.get_boolean_argument("return_X_y", False)
        else Bunch(*parts)
    )
