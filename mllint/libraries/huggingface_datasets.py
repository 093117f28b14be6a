"""Hugging Face Datasets: `load_dataset` and `Dataset.train_test_split`."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.name_heuristics import infer_role
from mllint.domain.values import DataReference, DictValue, HandlerResult, Value, to_equality_key
from mllint.semantics.estimators.splitting import record_split
from mllint.semantics.registry import register_data_method, register_function
from mllint.semantics.tabular.datasets import create_dataset_key


@register_function("datasets", "load_dataset")
def _handle_hugging_face_dataset(call: LibraryCall) -> HandlerResult:
    split = call.get_argument(None, "split")
    role = infer_role(split) if isinstance(split, str) and "data_files" not in call.kwargs else None
    container_kind = (
        ContainerKind.TABLE if split is not None else ContainerKind.ARRAY
    )  # without `split`, the result is a `DatasetDict`
    data = call.execution_context.create_data(
        call.name, call.site, container_kind, role, create_dataset_key(call)
    )
    data.rows[0].origin.is_hugging_face = True
    return data


@register_data_method("train_test_split")
def _handle_dataset_train_test_split(data: AbstractData, call: LibraryCall) -> Value:
    settings = to_equality_key(call.get_argument(0, "test_size"))
    # Ray Data has a method of this name that does not shuffle by default.
    is_hugging_face = data.container_kind is not ContainerKind.UNKNOWN or any(
        origin.is_hugging_face for origin in data.rows.origins
    )
    has_known_default = is_hugging_face or "shuffle" in call.kwargs
    split, (parts,) = record_split(
        call,
        call.name,
        [data],
        settings,
        call.get_boolean_argument("shuffle", True) if has_known_default else None,
        call.get_argument(None, "seed"),
    )
    split.is_stratified = "stratify_by_column" in call.kwargs
    return DictValue({"train": DataReference(parts[0]), "test": DataReference(parts[1])})
