"""The interpreter's state, node dispatch, and the execution and joining of branches."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, cast

from msgspec.structs import replace

from mllint.domain.calls import LibraryCall
from mllint.domain.events import Evaluation, EventLog, LearnedState
from mllint.domain.execution_context import ExecutionContext, FrameGuard
from mllint.domain.heap import ABSENT, FieldValue, HeapChanges, is_value
from mllint.domain.joins import join_all_values, join_field, join_values
from mllint.domain.sites import Site
from mllint.domain.user_annotations import UserAnnotations
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    DictValue,
    LazyImport,
    Namespace,
    SequenceValue,
    Value,
    resolve_lazy_import,
)
from mllint.feature_flags import is_fast_path_enabled
from mllint.interpreter.frames import InterpreterFrame
from mllint.interpreter.objects import ControlTransfer, LexicalScope, UserFunction, UserModule
from mllint.interpreter.rebindings import RebindingLog
from mllint.project.import_graph import ImportComponent
from mllint.project.import_resolution import Project
from mllint.syntax import nodes as cst
from mllint.syntax.blocks import CodeBlock
from mllint.syntax.node_types import NODE_TYPES

MAX_STEPS = 400_000  # beyond this, functions are not entered again and loops are not unrolled

type BranchBody = Callable[[], ControlTransfer | None]
# Handlers by node type. A dictionary lookup is much faster than LibCST's visitor dispatch.
EXPRESSION_HANDLERS: dict[type, Callable[[Any, Any], Value]] = dict.fromkeys(
    NODE_TYPES.values(), lambda *_: UNKNOWN
)
STATEMENT_HANDLERS: dict[type[cst.CSTNode], Callable[[Any, Any], ControlTransfer | None]] = {}


def register_node_handler(
    table: dict[type[cst.CSTNode], Any], *node_types: type[cst.CSTNode]
) -> Callable[[Any], Any]:
    def register(handler: Any) -> Any:
        table.update(dict.fromkeys(node_types, handler))
        return handler

    return register


def _join_bindings(first: Value, second: Value) -> Value:
    """Join two values of one name. A deferred import stays deferred, unless a container may be copied."""
    if type(first) is not LazyImport and type(second) is not LazyImport:
        return join_values(first, second)
    join = LazyImport(lambda: join_values(resolve_lazy_import(first), resolve_lazy_import(second)))
    other = second if type(first) is LazyImport else first
    return (
        join.resolve_value()
        if isinstance(other, LazyImport | DataReference | SequenceValue | DictValue)
        else join
    )


class InterpreterState(ExecutionContext):
    __slots__ = (
        "artifact_writers",
        "call_counts",
        "data_functions",
        "defined_functions",
        "effect_free_paths",
        "entered_functions",
        "exceeded_limits",
        "function_steps",
        "modules",
        "project",
        "rebindings",
        "scanned_components",
        "step_count",
        "uses_shortcuts",
    )

    frame: InterpreterFrame

    def __init__(self, project: Project, annotations: UserAnnotations) -> None:
        root_frame = InterpreterFrame(
            event_log=EventLog(),
            scope=cast("LexicalScope", None),  # no code executes in the root frame
            block=cast("CodeBlock", None),
            statement=Site(None, None, None, None),
        )
        super().__init__(annotations, root_frame)
        self.project = project
        self.modules: dict[str, UserModule] = {}
        self.scanned_components: set[ImportComponent] = set()  # the result depends on their modules
        self.effect_free_paths: set[str] = set()  # the modules whose import can be deferred
        self.rebindings = RebindingLog(self.modules, project.file_system_cache)
        self.artifact_writers: dict[str, str] = {}  # the source file that saves each data path
        self.defined_functions: list[UserFunction] = []  # in execution order
        self.entered_functions: dict[Hashable, UserFunction] = {}
        self.call_counts: dict[Hashable, int] = {}  # within the current outermost call
        self.function_steps: dict[Hashable, int] = {}  # of those calls, including their callees
        self.uses_shortcuts = is_fast_path_enabled()
        self.data_functions: set[cst.CSTNode] = set()  # have returned tracked data
        self.step_count = 0  # executed statements and loop iterations
        self.exceeded_limits: dict[str, Site] = {}  # the first site that exceeded each limit

    def enter_frame(self, base: InterpreterFrame | None = None, /, **changes: object) -> FrameGuard:
        """Execute a `with` block in a copy of `base`, by default the current frame, with `changes` applied.

        Every field of the current frame is restored on exit, also if the block raises.
        """
        return FrameGuard(self, self.frame, replace(base or self.frame, **changes))

    def evaluate_expression(self, node: cst.BaseExpression) -> Value:
        return EXPRESSION_HANDLERS[type(node)](self, node)

    def execute_statements(self, statements: Iterable[cst.CSTNode]) -> ControlTransfer | None:
        frame = self.frame
        for line in statements:
            for node in line.body if type(line) is cst.SimpleStatementLine else (line,):
                handler = STATEMENT_HANDLERS.get(type(node))
                if handler:
                    self.step_count += 1
                    frame.statement = Site(frame.block, node, None, frame.caller)
                    if transfer := handler(self, node):
                        return transfer
        return None

    def create_site(self, node: cst.CSTNode) -> Site:
        frame = self.frame
        return Site(frame.block, node, frame.statement, frame.caller)

    def create_implicit_call(self, name: str = "") -> LibraryCall:
        """Return a `LibraryCall` at the current statement, for an operation without call syntax."""
        return LibraryCall(self, self.frame.statement, name)

    def add_control_dependency(self, condition: Value) -> None:
        """Append `condition` to the control dependencies if it tests a statistic or a score."""
        data = condition.data if isinstance(condition, DataReference) else None
        if (
            data
            and not data.rows
            and any(isinstance(mark, (Evaluation, LearnedState)) for mark in data.lineage.marks)
        ):
            self.frame.control_dependencies = (*self.frame.control_dependencies, data)

    def record_exceeded_limit(self, description: str, site: Site) -> None:
        self.exceeded_limits.setdefault(description, site)

    def execute_branches(self, branches: Sequence[BranchBody]) -> ControlTransfer | None:
        """Execute each of `branches` from the current state, then join the resulting states."""
        frame, branch_point = self.frame, object()
        outer_path, statement, conditions = frame.branch_path, frame.statement, frame.control_dependencies
        outcomes, transfers, continuing_paths = [], [], []
        for index, branch in enumerate(branches):
            frame.branch_path, frame.control_dependencies = (*outer_path, (branch_point, index)), conditions
            self.heap.push_checkpoint()
            try:
                transfer = branch()
            finally:
                changes = self.heap.rollback_checkpoint()
            if transfer is None:
                continuing_paths.append(frame.branch_path)
            else:
                transfers.append(transfer)
            if transfer is not ControlTransfer.RAISE:
                outcomes.append((transfer, changes))
        frame.statement, frame.control_dependencies = statement, conditions
        # If only one branch falls through, the subsequent statements belong to that branch.
        frame.branch_path = continuing_paths[0] if len(continuing_paths) == 1 < len(branches) else outer_path
        self._join_branch_states(outcomes)
        return None if continuing_paths else min(transfers)

    def map_alternatives[T](self, alternatives: Sequence[T], action: Callable[[T], Value]) -> Value:
        """Apply `action` to each of `alternatives` in a separate branch, and join the results."""
        results: list[Value] = []
        self.execute_branches(
            [
                lambda alternative=alternative: results.append(action(alternative))
                for alternative in alternatives
            ]
        )
        return join_all_values(results)

    def _join_branch_states(self, outcomes: Sequence[tuple[ControlTransfer | None, HeapChanges]]) -> None:
        changed = {location: change for _, changes in outcomes for location, change in changes.items()}
        for location, (owner, store, key, _) in changed.items():
            is_name = isinstance(owner, Namespace) and store is owner.names
            value: FieldValue | ABSENT = ABSENT
            for transfer, changes in outcomes:
                if transfer is ControlTransfer.RETURN and owner is self.frame.scope:
                    continue
                other = changes[location][-1] if location in changes else store.get(key, ABSENT)
                if value is ABSENT or other is ABSENT:
                    value = other if value is ABSENT else value
                elif other is not value:
                    value = (
                        _join_bindings(value, other)
                        if is_name and is_value(value) and is_value(other)
                        else join_field(key, value, other)
                    )
            if value is not ABSENT:
                self.heap.write_entry(owner, store, key, value)

    @abstractmethod
    def assign_target(self, target: cst.BaseExpression, value: Value) -> None: ...

    @abstractmethod
    def get_member(self, owner: Value, name: str, node: cst.CSTNode) -> Value: ...

    @abstractmethod
    def run_script(self, path: Value) -> Value: ...

    @abstractmethod
    def import_module(self, function: UserFunction, name: str, level: int) -> Value:
        """Import module `name` as an import statement inside `function` would."""

    @abstractmethod
    def load_submodule(self, package: UserModule, name: str) -> Value: ...

    @abstractmethod
    def execute_loop(
        self,
        iterable: Value,
        body: Callable[[Value], ControlTransfer | None],
        loop: cst.CSTNode | None = None,
    ) -> bool:
        """Execute `body` for the items of `iterable`. Return whether the loop was fully unrolled."""
