"""Metaflow. Each step inherits the attributes of `self` from the step whose `self.next` names it."""

from collections.abc import Mapping, Sequence
from functools import partial

from mllint.domain.calls import LibraryCall, LibraryObject, LibrarySequence
from mllint.domain.options import to_option
from mllint.domain.sites import Site
from mllint.domain.values import UNKNOWN, DictValue, ExternalName, Namespace, SequenceValue, Value
from mllint.frameworks.graph import ArtifactReference, NativeFunction, Stage, StageGraph
from mllint.frameworks.tasks import get_named_entries, list_items, list_parameters
from mllint.interpreter.objects import UserClass, UserFunction, UserInstance
from mllint.interpreter.syntax_queries import get_display_name, get_simple_name, iter_simple_statements
from mllint.syntax import nodes as cst

_FOREACH_ITEMS = "<foreach>"  # the artifact that holds what the successor iterates over


class FlowBase(LibraryObject):
    """The methods that the flow `instance` inherits from `FlowSpec`."""

    def __init__(self, instance: UserInstance) -> None:
        super().__init__()
        self._instance = instance

    def get_attribute(self, call: LibraryCall) -> Value:
        return UNKNOWN

    def call_method(self, call: LibraryCall) -> Value:
        names, bind_name = (
            self._instance.names,
            partial(call.execution_context.heap.bind_name, self._instance),
        )
        if call.name == "next" and isinstance(attribute := call.kwargs.get("foreach"), str):
            bind_name(_FOREACH_ITEMS, names.get(attribute, UNKNOWN))
        elif call.name == "merge_artifacts":
            excluded = list_items(call.get_argument(1, "exclude"))
            included = list_items(call.get_argument(2, "include"))
            for step in list_items(call.get_argument(0, "inputs")):
                for name, value in step.names.items() if isinstance(step, Namespace) else ():
                    if name not in names and name not in excluded and (not included or name in included):
                        bind_name(name, value)
        return None


def _run_step(flow_class: UserClass, step: UserFunction, call: LibraryCall) -> Value:
    """Run the tasks of `step`, and return a sequence that holds the artifacts of each task.

    `call.kwargs` has such a sequence for each predecessor. Inside a `foreach` a step has several tasks.
    """
    context = call.execution_context
    parents = {name: tasks for name, tasks in call.kwargs.items() if isinstance(tasks, SequenceValue)}

    def run_task(artifacts: dict[str, Value], *args: Value) -> Value:
        instance = UserInstance(flow_class)
        instance.library_base = FlowBase(instance)
        instance.names.update(artifacts)
        context.invoke_callable(step, [instance, *args], call.site)
        return DictValue(dict(instance.names.items()))

    if len(list_parameters(step)) > 1:
        return SequenceValue((run_task({}, _create_join_inputs(parents)),))
    if not parents:
        return SequenceValue((run_task({}),))
    tasks = next(iter(parents.values()))
    inherited = get_named_entries(next(iter(tasks.items), None))
    if _FOREACH_ITEMS in inherited:
        items = inherited.pop(_FOREACH_ITEMS)
        function = NativeFunction(lambda inner: run_task(inherited | {"input": inner.args[0]}))
        return context.map_items(function, items, call.site)
    function = NativeFunction(lambda inner: run_task(get_named_entries(inner.args[0])))
    return context.map_items(function, tasks, call.site)


def _create_join_inputs(parents: Mapping[str, SequenceValue]) -> Value:
    """Return the `inputs` of a join step: the incoming tasks, and an attribute for each incoming step."""
    tasks: list[Value] = []
    tasks_by_step: dict[str, Value] = {}
    for name, parent in parents.items():
        for artifacts in parent.items:
            task = tasks_by_step[name] = Namespace()
            task.names.update(get_named_entries(artifacts))
            tasks.append(task)
    is_open = any(parent.is_open for parent in parents.values())
    return LibrarySequence(SequenceValue(tuple(tasks), is_open), tasks_by_step)


def _list_successors(step: UserFunction) -> Sequence[str]:
    """Return the steps that `self.next` names. Like Metaflow, this reads them from the syntax."""
    targets: list[cst.BaseExpression] = []
    for statement in iter_simple_statements(step.node.body):
        call = statement.value if isinstance(statement, cst.Expr) else None
        if isinstance(call, cst.Call) and get_display_name(call.func) == "self.next":
            targets += [argument.value for argument in call.args if not argument.keyword]
    if len(targets) == 1 and isinstance(switch := targets[0], cst.Dict):
        targets = [element.value for element in switch.elements]
    return [get_simple_name(target) for target in targets]


def handle_call(source: ExternalName, call: LibraryCall) -> Value:
    return to_option(call.get_argument(1, "default")) if source.simple_name == "Parameter" else None


def build_graph(flow_class: UserClass) -> StageGraph:
    members = {name: value for base in reversed(flow_class.mro) for name, value in base.names.items()}
    steps = {
        name: value
        for name, value in members.items()
        if isinstance(value, UserFunction) and "step" in value.decorators
    }
    successors = {name: _list_successors(step) for name, step in steps.items()}
    stages = [
        Stage(
            NativeFunction(partial(_run_step, flow_class, step)),
            Site(step.block, step.node, None, None),
            kwargs={
                parent: ArtifactReference(steps[parent])
                for parent in steps
                if name in successors[parent] and parent != name
            },
            outputs={None: step},
        )
        for name, step in steps.items()
    ]
    return StageGraph(stages)
