"""Runs a graph of stages in dependency order. The events of all stages go to one log."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import partial

from mllint.domain.calls import LibraryCall
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    DictValue,
    SequenceValue,
    Value,
    get_contained_values,
)
from mllint.frameworks.graph import ArtifactReference, ArtifactStore, Stage, StageGraph
from mllint.interpreter.interpreter import Interpreter
from mllint.interpreter.objects import UserInstance
from mllint.semantics.bindings import record_data_escape
from mllint.semantics.dispatch import get_subscript

_MAX_ARGUMENT_DEPTH = 3  # of the containers that are searched for references; a list can contain itself


def run_graphs(state: Interpreter, graphs: Sequence[StageGraph]) -> None:
    """Run each of `graphs`. Several graphs are alternatives, so their events are never paired."""
    if len(graphs) == 1:
        _run_graph(state, graphs[0])
    elif graphs:
        state.execute_branches([partial(_run_graph, state, graph) for graph in graphs])


def list_input_keys(stage: Stage) -> list[Hashable]:
    return [*_iter_reference_keys([*stage.args, *stage.kwargs.values()]), *stage.dependencies]


def sort_stages(stages: Sequence[Stage], roots: Iterable[Stage]) -> list[Stage]:
    """Return `roots` and their ancestors among `stages`, producers first. A cycle is cut where it closes."""
    producers: dict[Hashable, list[Stage]] = {}
    for stage in stages:
        for key in stage.outputs.values():
            producers.setdefault(key, []).append(stage)
    visited: set[Stage] = set()
    ordered: list[Stage] = []
    pending = [(stage, False) for stage in roots][::-1]
    while pending:
        stage, is_expanded = pending.pop()
        if is_expanded:
            ordered.append(stage)
        elif stage not in visited:
            visited.add(stage)
            parents = [parent for key in list_input_keys(stage) for parent in producers.get(key, ())]
            pending += [(stage, True), *((parent, False) for parent in reversed(parents))]
    return ordered


def _run_graph(state: Interpreter, graph: StageGraph) -> None:
    consumed_keys = {key for stage in graph.stages for key in list_input_keys(stage)}
    for stage in sort_stages(graph.stages, graph.stages):
        if stage.function is None:
            continue
        branch_path = stage.branch_path or state.branch_path
        with state.enter_frame(block=stage.site.block, statement=stage.site, branch_path=branch_path):
            _run_stage(state, stage, graph.store, consumed_keys)


def _run_stage(state: Interpreter, stage: Stage, store: ArtifactStore, consumed_keys: set[Hashable]) -> None:
    call = LibraryCall(state, stage.site)
    args = [_resolve_argument(value, store, call) for value in stage.args]
    kwargs = {name: _resolve_argument(value, store, call) for name, value in stage.kwargs.items()}
    if stage.function is UNKNOWN or isinstance(stage.function, DataReference):
        state.record_gap(
            stage.site,
            "the function of this pipeline stage could not be resolved",
            "Define the function in the project, and import it by name.",
        )
    result = state.invoke_callable(stage.function, args, stage.site, kwargs)
    for subscript, key in stage.outputs.items():
        value = result if subscript is None else _select_item(result, subscript, key, call)
        if key not in consumed_keys and isinstance(key, str):
            record_data_escape(key, value, call)
        store.save_value(key, value, call)


def _select_item(result: Value, subscript: Value, key: Hashable, call: LibraryCall) -> Value:
    container = result.tuple_value if isinstance(result, UserInstance) else result
    if isinstance(container, SequenceValue | DictValue):
        return get_subscript(container, subscript, call)
    return call.execution_context.create_unknown_reference(key if isinstance(key, str) else "", call.site)


def _iter_reference_keys(values: Iterable[Value], depth: int = 0) -> Iterator[Hashable]:
    for value in values:
        if isinstance(value, ArtifactReference):
            yield value.key
        elif isinstance(value, SequenceValue | DictValue) and depth < _MAX_ARGUMENT_DEPTH:
            yield from _iter_reference_keys(get_contained_values(value), depth + 1)


def _resolve_argument(value: Value, store: ArtifactStore, call: LibraryCall, depth: int = 0) -> Value:
    if isinstance(value, ArtifactReference):
        if value.subscripts and (value.key, value.subscripts[0]) in store:  # an output of its own
            value = ArtifactReference((value.key, value.subscripts[0]), value.subscripts[1:])
        artifact = store.load_value(value.key, call)
        for subscript in value.subscripts:
            artifact = _select_item(artifact, subscript, subscript, call)
        return artifact
    if not list(_iter_reference_keys([value], depth)):
        return value
    resolve = partial(_resolve_argument, store=store, call=call, depth=depth + 1)
    if isinstance(value, DictValue):
        return DictValue({key: resolve(item) for key, item in value.entries.items()}, value.is_open)
    assert isinstance(value, SequenceValue)
    return SequenceValue(tuple(map(resolve, value.items)), value.is_open)
