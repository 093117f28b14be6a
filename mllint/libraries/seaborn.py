"""seaborn's example datasets."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import ContainerKind
from mllint.domain.values import HandlerResult
from mllint.semantics.registry import register_function
from mllint.semantics.tabular.datasets import create_dataset_key


@register_function("seaborn", "load_dataset")
def _handle_seaborn_dataset(call: LibraryCall) -> HandlerResult:
    return call.execution_context.create_data(
        call.name, call.site, ContainerKind.TABLE, key=create_dataset_key(call)
    )
