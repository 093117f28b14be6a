"""Kedro: nodes, pipelines, namespaces and the pipeline registry."""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.sites import Site
from mllint.domain.values import (
    UNKNOWN,
    DictValue,
    ExternalName,
    SequenceValue,
    UnionValue,
    Value,
    get_contained_values,
    resolve_lazy_import,
)
from mllint.frameworks.executor import sort_stages
from mllint.frameworks.graph import ArtifactReference, Stage, StageGraph
from mllint.frameworks.kedro_catalog import PARAMETER_PREFIX, DataCatalog, ProjectConfiguration
from mllint.frameworks.tasks import get_named_entries, get_state, list_items
from mllint.interpreter.imports import load_module
from mllint.interpreter.interpreter import Interpreter
from mllint.interpreter.objects import UserFunction, UserModule
from mllint.syntax.blocks import CodeBlock

_DEFAULT_PIPELINE = "__default__"
_FILTER_METHODS = ("filter", "from_", "to_", "only_nodes")  # prefixes

# Pairs of an argument position, a keyword or a result subscript, and a dataset name. None is unknown.
type DatasetBindings = tuple[tuple[int | str | None, str | None], ...]


@dataclass(frozen=True)
class Node:
    function: Value
    inputs: DatasetBindings
    outputs: DatasetBindings
    site: Site

    @property
    def identity(self) -> Hashable:
        """Equal for the nodes that two calls of one `create_pipeline` return."""
        return self.site.node, self.inputs, self.outputs

    def rename_datasets(self, rename: Callable[[str], str]) -> Node:
        inputs, outputs = (
            tuple((slot, name and rename(name)) for slot, name in bindings)
            for bindings in (self.inputs, self.outputs)
        )
        return replace(self, inputs=inputs, outputs=outputs)


class Pipeline(LibraryObject):
    """A Kedro pipeline, or a single node."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        super().__init__()
        self.nodes = list({node.identity: node for node in nodes}.values())

    def get_attribute(self, call: LibraryCall) -> Value:
        return SequenceValue((self,)) if call.name == "nodes" else UNKNOWN

    def call_method(self, call: LibraryCall) -> Value:
        """A filtered pipeline is run on what the other nodes have saved, so those are kept."""
        return self if call.name == "tag" or call.name.startswith(_FILTER_METHODS) else UNKNOWN

    def apply_operator(self, symbol: str, left: Value, right: Value) -> Value:
        if symbol in ("+", "|"):
            return Pipeline(_collect_nodes([left, right]))
        return left if symbol in ("-", "&") else None


def _collect_nodes(values: Iterable[Value]) -> list[Node]:
    nodes: list[Node] = []
    for value in values:
        items = value.members if isinstance(value, UnionValue) else list_items(value)
        nodes += (node for item in items if isinstance(item, Pipeline) for node in item.nodes)
    return nodes


def _bind_datasets(value: Value, single_slot: int | None) -> DatasetBindings:
    bindings: Iterable[tuple[int | str | None, Value]]
    if isinstance(value, DictValue):
        bindings = get_named_entries(value).items()
    elif isinstance(value, SequenceValue):
        bindings = () if value.is_open else enumerate(value.items)
    else:
        bindings = [(single_slot, value)] if isinstance(value, str) else []
    # A transcoded dataset, `table@pandas`, is the dataset `table` in another format.
    return tuple((slot, name.partition("@")[0] if isinstance(name, str) else None) for slot, name in bindings)


def _create_pipeline(call: LibraryCall) -> Pipeline:
    mapping: dict[str, str] = {}
    for keyword in ("inputs", "outputs", "parameters"):
        value, prefix = call.kwargs.get(keyword), PARAMETER_PREFIX if keyword == "parameters" else ""
        pairs = get_named_entries(value).items() or [(name, name) for name in list_items(value)]
        for old, new in pairs:
            if isinstance(old, str) and isinstance(new, str):
                old_name, new_name = (
                    prefix + name.removeprefix(prefix).partition("@")[0] for name in (old, new)
                )
                mapping[old_name] = new_name
    namespace = call.kwargs.get("namespace")
    if namespace is not None and not isinstance(namespace, str):
        namespace = f"namespace{call.site.sequence_number}"
    is_prefixed = namespace and call.get_boolean_argument("prefix_datasets_with_namespace", True)

    def rename_dataset(name: str) -> str:
        if name in mapping or name == "parameters" or not is_prefixed:
            return mapping.get(name, name)
        prefix = PARAMETER_PREFIX if name.startswith(PARAMETER_PREFIX) else ""
        return f"{prefix}{namespace}.{name.removeprefix(prefix)}"

    nodes = _collect_nodes([call.get_argument(0, "nodes", "pipe")])
    return Pipeline(node.rename_datasets(rename_dataset) for node in nodes)


def _find_pipelines(call: LibraryCall) -> Value:
    """Call `create_pipeline` of the module `pipeline` and of each subpackage of `pipelines`."""
    state, block = get_state(call), call.site.block
    assert isinstance(block, CodeBlock)
    package = os.path.dirname(block.path)
    directory = os.path.join(package, "pipelines")
    paths = {_DEFAULT_PIPELINE: state.project.find_submodule(package, "pipeline")} | {
        entry[:-1]: state.project.find_submodule(directory, entry[:-1])
        for entry in state.project.list_directory(directory)
        if entry.endswith("/")
    }
    pipelines: dict[Value, Value] = {_DEFAULT_PIPELINE: Pipeline(())}
    for name, path in paths.items():
        module = load_module(state, path, f"{os.path.basename(package)}.pipelines.{name}") if path else None
        if module and (factory := resolve_lazy_import(module.names.get("create_pipeline"))):
            pipelines[name] = state.invoke_callable(factory, (), call.site)
    return DictValue(pipelines)


def handle_call(source: ExternalName, call: LibraryCall) -> Value:
    if source.simple_name in ("node", "Node"):
        inputs, outputs = call.get_argument(1, "inputs"), call.get_argument(2, "outputs")
        function = call.get_argument(0, "func", default=UNKNOWN)
        return Pipeline([Node(function, _bind_datasets(inputs, 0), _bind_datasets(outputs, None), call.site)])
    if source.simple_name in ("pipeline", "Pipeline"):
        return _create_pipeline(call)
    return _find_pipelines(call) if source.simple_name == "find_pipelines" else None


def _build_stage(node: Node, configuration: ProjectConfiguration) -> Stage:
    references = {
        slot: ArtifactReference(configuration.get_artifact_key(name)) if name else UNKNOWN
        for slot, name in node.inputs
    }
    return Stage(
        node.function,
        node.site,
        [value for slot, value in references.items() if isinstance(slot, int)],
        {slot: value for slot, value in references.items() if isinstance(slot, str)},
        {slot: configuration.get_artifact_key(name) for slot, name in node.outputs if name},
    )


def _group_stages(pipelines: Sequence[Sequence[Stage]]) -> list[list[Stage]]:
    """Merge `pipelines` into one group. One that redefines an output is an alternative, in its own group."""
    merged: dict[Stage, None] = {}
    alternatives: list[Sequence[Stage]] = []
    for stages in pipelines:
        outputs = {key for stage in merged for key in stage.outputs.values()}
        if all(stage in merged or outputs.isdisjoint(stage.outputs.values()) for stage in stages):
            merged |= dict.fromkeys(stages)
        else:
            alternatives.append(stages)
    groups = [list(merged)]
    for stages in alternatives:
        outputs = {key for stage in stages for key in stage.outputs.values()}
        others = [stage for stage in merged if outputs.isdisjoint(stage.outputs.values())]
        groups.append(sort_stages([*stages, *others], stages))
    return groups


def build_graphs(state: Interpreter, module: UserModule) -> list[StageGraph]:
    """Return the graphs of the pipelines that `register_pipelines` in `module` returns."""
    function = resolve_lazy_import(module.names["register_pipelines"])
    if not isinstance(function, UserFunction):
        return []
    site = Site(function.block, function.node, None, None)
    with state.enter_frame(block=function.block, statement=site):
        registry = state.invoke_callable(function, (), site)
    values = [get_named_entries(registry).get(_DEFAULT_PIPELINE), *get_contained_values(registry)]
    pipelines = [nodes for value in values if (nodes := _collect_nodes([value]))]
    if not pipelines:
        return []
    configuration = ProjectConfiguration(state, module.path, site)
    stages = {node.identity: _build_stage(node, configuration) for nodes in pipelines for node in nodes}
    groups = _group_stages([[stages[node.identity] for node in nodes] for nodes in pipelines])
    return [StageGraph(group, DataCatalog(configuration)) for group in groups]
