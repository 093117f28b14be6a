"""The interpreter state and callbacks that library models can access."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import AnalysisGap, EventLog
from mllint.domain.heap import Heap
from mllint.domain.name_heuristics import PartitionRole
from mllint.domain.rows import OriginKind, RowOrigin, RowSet
from mllint.domain.sites import ControlContext, LoopExecution, Site, sequence_counter
from mllint.domain.structs import FrozenStruct
from mllint.domain.user_annotations import UserAnnotations
from mllint.domain.values import DataReference, OptionInteger, Value

NO_KEYWORDS: Mapping[str, Value] = {}


class EnclosingFit(FrozenStruct, frozen=True):
    """The outermost `fit` call of a pipeline or user-defined transformer, where its steps are reported."""

    site: Site
    name: str
    data_name: str


class ExecutionFrame(Struct, eq=False, kw_only=True):
    """The dynamically scoped state. A nested frame starts as a copy and is discarded on exit."""

    event_log: EventLog
    loops: tuple[LoopExecution, ...] = ()
    branch_path: tuple[tuple[object, int], ...] = ()
    control_dependencies: tuple[AbstractData, ...] = ()  # statistics and scores in enclosing conditions
    enclosing_fit: EnclosingFit | None = None
    is_in_assert: bool = False
    is_in_group_apply: bool = False


class FrameGuard(Struct, eq=False):
    """Makes `inner` the frame of `context` for a `with` block. It is faster than `@contextmanager`."""

    context: ExecutionContext
    outer: ExecutionFrame
    inner: ExecutionFrame

    def __enter__(self) -> None:
        self.context.frame = self.inner

    def __exit__(self, *exception: object) -> None:
        self.context.frame = self.outer


class ExecutionContext(ABC):
    """Only the interpreter accesses `frame`. Models use the read-only properties and the `enter_` methods."""

    __slots__ = (
        "_data_by_key",
        "_global_seed",
        "_interned_tokens",
        "annotations",
        "frame",
        "has_annotations",
        "heap",
        "loaded_paths",
        "saved_files",
    )

    def __init__(self, annotations: UserAnnotations, frame: ExecutionFrame) -> None:
        self.annotations = annotations
        self.has_annotations = any(annotations)
        self.frame = frame
        self.heap = Heap()
        self._global_seed: tuple[Hashable, int] | None = None  # the seed and the number of draws since
        self.saved_files: dict[str, Value] = {}  # by path
        self.loaded_paths: set[str] = set()
        self._interned_tokens: dict[Hashable, object] = {}
        self._data_by_key: dict[Hashable, AbstractData] = {}

    @abstractmethod
    def invoke_callable(
        self, callee: Value, args: Sequence[Value], site: Site, kwargs: Mapping[str, Value] = NO_KEYWORDS
    ) -> Value:
        """Call `callee`, which may be a library value or a user-defined function."""

    @abstractmethod
    def invoke_method(
        self,
        receiver: Value,
        name: str,
        args: Sequence[Value],
        site: Site,
        kwargs: Mapping[str, Value] = NO_KEYWORDS,
    ) -> Value: ...

    @abstractmethod
    def get_member_by_name(self, owner: Value, name: str) -> Value:
        """Evaluate `getattr(owner, name)`."""

    @abstractmethod
    def map_items(self, function: Value, iterable: Value, site: Site) -> Value:
        """Evaluate `[function(item) for item in iterable]`."""

    @abstractmethod
    def run_artifact_writer(self, path: str) -> None:
        """Interpret the project file that saves the data file `path`, if there is one."""

    @abstractmethod
    def read_configuration(self, path: str, site: Site) -> Any:
        """Return the document that `path` names in the running script, or None. An error becomes a gap."""

    @abstractmethod
    def set_parameter_default(self, function: Value, parameter: str | int, value: Value) -> None:
        """Make `value` the default of `parameter`, a name or a position, of the user-defined `function`."""

    @abstractmethod
    def get_library_base(self, value: Value) -> Value:
        """Return the library base object of the user-defined instance `value`, or else `value`."""

    @abstractmethod
    def is_transformer(self, value: Value) -> bool:
        """Return whether `value` is an instance of a user-defined class that fits and has `transform`."""

    @property
    @abstractmethod
    def command_line(self) -> Sequence[str | None] | None:
        """`sys.argv[1:]` of the running script, if a pipeline gives it. Unknown words are None."""

    @property
    def event_log(self) -> EventLog:
        return self.frame.event_log

    @property
    def loops(self) -> tuple[LoopExecution, ...]:
        return self.frame.loops

    @property
    def branch_path(self) -> tuple[tuple[object, int], ...]:
        return self.frame.branch_path

    @property
    def control_dependencies(self) -> tuple[AbstractData, ...]:
        return self.frame.control_dependencies

    @property
    def enclosing_fit(self) -> EnclosingFit | None:
        return self.frame.enclosing_fit

    @property
    def is_in_assert(self) -> bool:
        return self.frame.is_in_assert

    @property
    def is_in_group_apply(self) -> bool:
        return self.frame.is_in_group_apply

    @property
    def control_context(self) -> ControlContext:
        return ControlContext(next(sequence_counter), self.frame.loops, self.frame.branch_path)

    @property
    def has_global_seed(self) -> bool:
        return self._global_seed is not None

    def set_global_seed(self, seed: Hashable) -> None:
        """Seed subsequent random draws with `seed`, and reset the draw count."""
        self._global_seed = seed, 0

    def record_saved_file(self, path: str, value: Value) -> None:
        self.saved_files[path] = value

    def record_loaded_path(self, path: str) -> None:
        self.loaded_paths.add(path)

    def record_gap(self, site: Site, message: str, advice: str) -> None:
        """Record that an input at `site` was not resolved. ML004 reports `message` and `advice`."""
        self.event_log.gaps.append(AnalysisGap(site, self.control_context, message, advice))

    def enter_symbolic_loop(self, loop: LoopExecution) -> FrameGuard:
        """Execute a `with` block as the symbolic iteration of `loop`."""
        return FrameGuard(self, self.frame, replace(self.frame, loops=(*self.frame.loops, loop)))

    def enter_group_apply(self) -> FrameGuard:
        """Execute a `with` block as a function that is applied to each group."""
        return FrameGuard(self, self.frame, replace(self.frame, is_in_group_apply=True))

    def enter_fit(self, site: Site, name: str, data_name: str) -> FrameGuard:
        """Attribute state learned in a `with` block to the fit at `site`, unless another fit encloses it."""
        fit = self.frame.enclosing_fit or EnclosingFit(site, name, data_name)
        return FrameGuard(self, self.frame, replace(self.frame, enclosing_fit=fit))

    def create_data(
        self,
        label: str,
        site: Site | None,
        container_kind: ContainerKind = ContainerKind.UNKNOWN,
        role: PartitionRole | None = None,
        key: Hashable = None,
        kind: OriginKind = OriginKind.EXTERNAL,
    ) -> AbstractData:
        """Return data with a new row origin. Calls with an equal `key` return the same data."""
        data = None if key is None else self._data_by_key.get(key)
        if data is None:
            origin = RowOrigin(
                label,
                site,
                role,
                container_kind is ContainerKind.UNKNOWN,
                self.loops if key is None else (),
                kind,
            )
            data = AbstractData(
                RowSet.from_origin(origin), ColumnMap.create_open(), container_kind, name=label
            )
            if key is not None:
                self._data_by_key[key] = data
        return data

    def intern_token(self, *parts: Hashable) -> object:
        """Return the same object for equal `parts`, so that nested keys compare in constant time."""
        return self._interned_tokens.setdefault(parts, object())

    def create_unknown_reference(self, label: str, site: Site | None) -> DataReference:
        return DataReference(self.create_data(label, site))

    def draw_random_token(self, seed: Value) -> tuple[Hashable, bool]:
        """Return a token that is equal for identical random draws, and whether the draw is seeded."""
        if seed is not None:
            return (
                ("seed", seed)
                if type(seed) in (int, OptionInteger) or isinstance(seed, DataReference)
                else object()
            ), True
        if self._global_seed is None:
            return object(), False
        global_seed, draw_count = self._global_seed
        self._global_seed = global_seed, draw_count + 1
        return (global_seed, draw_count, self.loops), True
