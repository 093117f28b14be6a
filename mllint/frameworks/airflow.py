"""Airflow: operators, TaskFlow functions, the dependencies between them, and XCom."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import pairwise

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.values import UNKNOWN, DictValue, ExternalName, HandlerResult, SequenceValue, Value
from mllint.frameworks.graph import ArtifactReference, ArtifactStore, NativeFunction, Stage, StageGraph
from mllint.frameworks.tasks import (
    Task,
    decorate_function,
    get_named_entries,
    get_state,
    list_items,
    list_parameters,
)
from mllint.interpreter.interpreter import Interpreter
from mllint.interpreter.objects import UserFunction
from mllint.semantics.python.iteration import get_known_items

_RETURN_KEY = "return_value"
_TASK_INSTANCE_NAMES = ("ti", "task_instance")


class XComStore(ArtifactStore):
    def __init__(self) -> None:
        super().__init__()
        self.latest_operators: dict[Value, Operator] = {}  # by task ID, which several DAGs can share


class Operator(ArtifactReference):
    """A task of a DAG. As an argument of another task it stands for its return value."""

    def __init__(
        self,
        task_id: Value,
        function: Value,
        args: Sequence[Value],
        kwargs: Mapping[str, Value],
        call: LibraryCall,
    ) -> None:
        super().__init__(self)
        self.task_id = task_id
        self.function = function
        state = get_state(call)
        self.stage = Stage(None, call.site, args, kwargs, {None: self}, branch_path=state.branch_path)
        state.pipeline_declarations.append(self)

    def get_attribute(self, call: LibraryCall) -> Value:
        return self if call.name == "output" else self.task_id if call.name == "task_id" else UNKNOWN

    def get_item(self, key: Value, call: LibraryCall) -> Value:
        return ArtifactReference(self, (key,))

    def call_method(self, call: LibraryCall) -> Value:
        if call.name == "set_downstream":
            _add_dependencies(self, call.get_argument(0))
        elif call.name == "set_upstream":
            _add_dependencies(call.get_argument(0), self)
        return self

    def apply_operator(self, symbol: str, left: Value, right: Value) -> Value:
        if symbol not in (">>", "<<"):
            return None
        _add_dependencies(*((left, right) if symbol == ">>" else (right, left)))
        return right


class TaskInstance(LibraryObject):
    """The `ti` of a running task."""

    def __init__(self, operator: Operator, store: XComStore) -> None:
        super().__init__()
        self._operator = operator
        self._store = store

    def run_callable(self, call: LibraryCall) -> Value:
        """Call the operator's function, with the context entries that its signature accepts."""
        function, kwargs = self._operator.function, dict(call.kwargs)
        self._store.latest_operators[self._operator.task_id] = self._operator
        get_state(call).pipeline_declarations.append(self)  # for `get_current_context`
        if isinstance(function, UserFunction):
            names = list(list_parameters(function))[len(call.args) :]
            has_star = function.node.params.star_kwarg is not None
            kwargs |= {name: self for name in _TASK_INSTANCE_NAMES if has_star or name in names}
            if has_star and not function.defaults:
                kwargs["**"] = UNKNOWN
        result = call.execution_context.invoke_callable(function, call.args, call.site, kwargs)
        for key, value in get_named_entries(result).items():  # as with `multiple_outputs`
            self._push_value(key, value, call)
        return result

    def call_method(self, call: LibraryCall) -> Value:
        if call.name == "xcom_push":
            self._push_value(call.get_argument(0, "key"), call.get_argument(1, "value"), call)
            return None
        if call.name != "xcom_pull":
            return UNKNOWN
        task_ids, key = call.get_argument(0, "task_ids"), call.get_argument(2, "key", default=_RETURN_KEY)
        if isinstance(task_ids, SequenceValue):
            values = (self._pull_value(task_id, key, call) for task_id in task_ids.items)
            return SequenceValue(tuple(values), task_ids.is_open)
        return self._pull_value(task_ids, key, call)

    def _push_value(self, key: Value, value: Value, call: LibraryCall) -> None:
        for owner in (self._operator, None):
            self._store.save_value((owner, key), value, call)

    def _pull_value(self, task_id: Value, key: Value, call: LibraryCall) -> Value:
        """Without a `task_id`, the latest value that any task pushed under `key` is returned."""
        operator = None if task_id is None else self._store.latest_operators.get(task_id, task_id)
        artifact_key: Hashable = (
            operator if key == _RETURN_KEY and isinstance(operator, Operator) else (operator, key)
        )
        return self._store.load_value(artifact_key, call)


class TaskFlowFunction(Task):
    function_attributes = ("function",)
    partial_arguments: Mapping[str, Value] = frozendict()

    def invoke(self, call: LibraryCall) -> Value:
        task_id = self.options.get("task_id", self.function.name)
        return Operator(task_id, self.function, call.args, call.kwargs, call)

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name == "override":
            return TaskFlowFunction(self.function, {**self.options, **call.kwargs})
        if call.name == "partial":
            task = TaskFlowFunction(self.function, self.options)
            task.partial_arguments = call.kwargs
            return task
        if call.name == "expand":
            task_id = self.options.get("task_id", self.function.name)
            function = NativeFunction(lambda inner: self._map_arguments(list(call.kwargs), inner))
            return Operator(task_id, function, (), {**self.partial_arguments, **call.kwargs}, call)
        return super().call_method(call)

    def _map_arguments(self, names: Sequence[str], call: LibraryCall) -> Value:
        """Run the function for each combination of the items of the arguments in `names`."""
        context = call.execution_context
        if not names:
            return SequenceValue((context.invoke_callable(self.function, (), call.site, call.kwargs),))

        def bind_item(inner: LibraryCall) -> Value:
            return self._map_arguments(
                names[1:], call.derive_call("", (), {**call.kwargs, names[0]: inner.args[0]})
            )

        groups = context.map_items(NativeFunction(bind_item), call.kwargs[names[0]], call.site)
        results = tuple(result for group in list_items(groups) for result in list_items(group))
        return SequenceValue(
            results, any(get_known_items(part) is None for part in (groups, *list_items(groups)))
        )


class DagFunction(Task):
    """A function that declares the tasks of a DAG when it is called."""

    def invoke(self, call: LibraryCall) -> Value:
        call.execution_context.invoke_callable(self.function, call.args, call.site, call.kwargs)
        return ExternalName.from_qualified_name("airflow.dag_instance")  # its `task` is a decorator


def _add_dependencies(upstream: Value, downstream: Value) -> None:
    for operator in _iter_operators(downstream):
        operator.stage.dependencies += _iter_operators(upstream)


def _iter_operators(value: Value) -> Iterable[Operator]:
    keys = (item.key for item in list_items(value) if isinstance(item, ArtifactReference))
    return [key for key in keys if isinstance(key, Operator)]


def handle_call(source: ExternalName, call: LibraryCall) -> Value:
    name, *qualifiers = reversed(source.qualified_name.split("."))
    if name in ("task", "setup", "teardown") or qualifiers[:1] == ["task"]:
        return decorate_function(call, TaskFlowFunction)
    if name == "dag":
        return decorate_function(call, DagFunction)
    if name == "DAG":
        return ExternalName.from_qualified_name("airflow.dag_instance")
    if name.endswith(("Operator", "Sensor")):
        function, task_id = call.get_argument(None, "python_callable"), call.get_argument(None, "task_id")
        kwargs = get_named_entries(call.kwargs.get("op_kwargs"))
        if not isinstance(call.kwargs.get("op_kwargs"), DictValue | None):
            kwargs["**"] = UNKNOWN
        return Operator(task_id, function, list_items(call.kwargs.get("op_args")), kwargs, call)
    if name in ("chain", "chain_linear", "cross_downstream"):
        for upstream, downstream in pairwise(call.args):
            _add_dependencies(upstream, downstream)
        return UNKNOWN
    if name == "get_current_context":
        declarations = reversed(get_state(call).pipeline_declarations)
        instance = next((value for value in declarations if isinstance(value, TaskInstance)), UNKNOWN)
        return DictValue(dict.fromkeys(_TASK_INSTANCE_NAMES, instance), is_open=True)
    return None


def build_graph(state: Interpreter) -> StageGraph:
    """Return one graph of all the DAGs that the program has declared, since they can share files."""
    operators = [value for value in state.pipeline_declarations if isinstance(value, Operator)]
    store = XComStore()
    for operator in operators:
        if operator.function is not None:
            operator.stage.function = NativeFunction(TaskInstance(operator, store).run_callable)
    return StageGraph([operator.stage for operator in operators], store)
