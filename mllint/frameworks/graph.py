"""The graph of stages that a framework adapter builds, and the store that connects the stages."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.sites import Site
from mllint.domain.values import Value
from mllint.semantics.tabular.file_io import snapshot_value


class ArtifactReference(LibraryObject):
    """A stage argument that stands for the artifact `key`, subscripted by each of `subscripts`."""

    def __init__(self, key: Hashable, subscripts: tuple[Value, ...] = ()) -> None:
        super().__init__()
        self.key = key
        self.subscripts = subscripts


class NativeFunction(LibraryObject):
    """A callable value that an adapter implements."""

    def __init__(self, implementation: Callable[[LibraryCall], Value]) -> None:
        super().__init__()
        self._implementation = implementation

    def invoke(self, call: LibraryCall) -> Value:
        return self._implementation(call)


@dataclass(eq=False)
class Stage:
    """A call of `function`. Its arguments may contain `ArtifactReference`s, which are its inputs."""

    function: Value  # None for a stage that only orders others
    site: Site
    args: Sequence[Value] = ()
    kwargs: Mapping[str, Value] = field(default_factory=dict)
    # The artifact key for each subscript of the result. The subscript None selects the whole result.
    outputs: Mapping[int | str | None, Hashable] = field(default_factory=dict)
    # The keys of artifacts that must be produced first, although they are not arguments.
    dependencies: list[Hashable] = field(default_factory=list)
    branch_path: tuple[tuple[object, int], ...] = ()  # of the declaration, if it is conditional


class ArtifactStore:
    """The artifacts of one pipeline run. Values are copied, since frameworks serialise them."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Value] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def save_value(self, key: Hashable, value: Value, call: LibraryCall) -> None:
        self._values[key] = snapshot_value(value, call)

    def load_value(self, key: Hashable, call: LibraryCall) -> Value:
        """Return the artifact `key`. One that no stage has saved is the same unknown data on each load."""
        if key not in self._values:
            label = key if isinstance(key, str) else "artifact"
            self._values[key] = call.execution_context.create_unknown_reference(label, call.site)
        return snapshot_value(self._values[key], call)


@dataclass(eq=False)
class StageGraph:
    stages: Sequence[Stage]
    store: ArtifactStore = field(default_factory=ArtifactStore)
