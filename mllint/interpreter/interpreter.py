"""Interprets a program, then its uncalled functions."""

import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

import mllint.libraries  # noqa: F401  it fills the registry
from mllint.domain.calls import LibraryCall
from mllint.domain.events import EventLog
from mllint.domain.execution_context import NO_KEYWORDS
from mllint.domain.sites import Site
from mllint.domain.structs import FrozenStruct
from mllint.domain.user_annotations import UserAnnotations
from mllint.domain.values import SequenceValue, Value
from mllint.interpreter import calls, comprehensions, definitions, imports, statements  # noqa: F401  for handlers
from mllint.interpreter.objects import ControlTransfer, UserClass, UserFunction, UserInstance, UserModule
from mllint.interpreter.reachability import can_reach_operation
from mllint.interpreter.state import InterpreterState
from mllint.project.import_resolution import Project
from mllint.project.program import Program
from mllint.project.resources import Document, ResourceError, find_resource, read_resource
from mllint.semantics.bindings import record_data_escape
from mllint.semantics.coercion import wrap_data
from mllint.semantics.estimators.protocols import NETWORK_METHODS
from mllint.sources.artifact_paths import find_saved_path
from mllint.syntax import nodes as cst
lazy from mllint.project.script_commands import find_script_arguments

_UNCALLED_BRANCH = "uncalled"  # the branch point between the program and each uncalled function
_LIBRARY_CALLBACK_METHODS = (*NETWORK_METHODS, "__getitem__", "__len__", "__repr__", "__str__")
# Called after the top level of the main module, to run what it has declared to a framework.
PROGRAM_FINALIZERS: list[Callable[[Interpreter, UserModule], None]] = []


class UncalledFunctionResult(FrozenStruct, frozen=True):
    """The events of an uncalled function or an unused class."""

    function_key: str
    event_log: EventLog


class _ArtifactSummary(FrozenStruct, frozen=True):
    """The paths that an isolated run of `function` saves, and those that it loads before any save."""

    function: UserFunction
    saved_paths: set[str]
    loaded_paths: set[str]
    callee_count: int


class Interpreter(InterpreterState):
    def __init__(self, project: Project, annotations: UserAnnotations) -> None:
        super().__init__(project, annotations)
        self._script_path = ""  # the running program or artifact writer; data paths are relative to it
        self.pipeline_declarations: list[Value] = []  # the tasks and assets that run after the program
        self._command_lines: dict[str, Sequence[str | None] | None] = {}  # by script path
        self._files_by_writer: dict[str, dict[str, Value]] = {}
        self._running_writers: set[str] = set()
        self._running_stage_nodes: set[object] = set()
        self._artifact_summaries: dict[str, list[_ArtifactSummary]] = {}  # by writer
        self._isolated_runs: list[_ArtifactSummary] = []
        self._isolated_saved_files: dict[str, Value] = {}
        self.is_linked = False  # whether a load received the value that another file or function saved

    @property
    def command_line(self) -> Sequence[str | None] | None:
        if self._script_path not in self._command_lines:
            self._command_lines[self._script_path] = find_script_arguments(self.project, self._script_path)
        return self._command_lines[self._script_path]

    def run_as_main(self, program: Program) -> UserModule:
        name = os.path.splitext(os.path.basename(program.path))[0]
        module = self.modules[program.path] = UserModule(program.path, name)
        module.names["__name__"] = "__main__"
        self._script_path = program.path
        with self.enter_frame(branch_path=((_UNCALLED_BRANCH, 0),)):
            final_call = LibraryCall(self, imports.run_program(self, program, module))
            with self.enter_frame(scope=module, block=final_call.site.block, statement=final_call.site):
                for finalize_program in PROGRAM_FINALIZERS:
                    finalize_program(self, module)
            for variable, value in module.names.items():
                record_data_escape(variable, value, final_call, is_module_variable=True)
        return module

    def run_uncalled_functions(self, path: str) -> list[UncalledFunctionResult]:
        """Interpret the uncalled functions of `path`, last first, since callers usually follow callees."""
        runs: list[tuple[UserFunction, EventLog, set[Hashable]]] = []
        groups: list[list[UserFunction]] = []
        visited_nodes: set[object] = set()
        for function in self._iter_defined_functions(path):
            if (
                function.node in self.entered_functions
                or function.node in visited_nodes
                or function.name in _LIBRARY_CALLBACK_METHODS
            ):
                continue
            group = self._get_uncalled_group(function)
            visited_nodes.update(member.node for member in group)
            if self.uses_shortcuts and not can_reach_operation(self, group, entry_path=path):
                continue
            previously_entered, self.entered_functions = self.entered_functions, {}
            event_log = self._run_isolated_group(group, len(runs) + 1)
            callee_nodes = set(self.entered_functions) - {member.node for member in group}
            runs.append((function, event_log, callee_nodes))
            groups.append(group)
            previously_entered.update(self.entered_functions)
            self.entered_functions = previously_entered
        for index, group in self._link_function_stages(path, groups):
            previously_entered, self.entered_functions = self.entered_functions, {}
            runs[index] = runs[index][0], self._run_isolated_group(group, index + 1), runs[index][2]
            self.entered_functions = previously_entered | self.entered_functions
        self.saved_files |= self._isolated_saved_files
        last_caller_index = {
            node: index for index, (_, _, callee_nodes) in enumerate(runs) for node in callee_nodes
        }
        return [
            UncalledFunctionResult(function.qualified_key, event_log)
            for index, (function, event_log, _) in enumerate(runs)
            if event_log and last_caller_index.get(function.node, -1) < index
        ]

    def _link_function_stages(
        self, path: str, groups: list[list[UserFunction]]
    ) -> list[tuple[int, list[UserFunction]]]:
        """Make `path` the writer of what one of `groups` saves and another loads. Return those readers."""
        summaries = self._isolated_runs
        saved_paths = {
            data_path for summary in summaries for data_path in summary.saved_paths - summary.loaded_paths
        }
        readers = []
        for index, (group, summary) in enumerate(zip(groups, summaries, strict=True)):
            if linked_paths := summary.loaded_paths & saved_paths:
                self.artifact_writers |= dict.fromkeys(linked_paths, path)
                readers.append((index, group))
        return readers

    def _iter_defined_functions(self, path: str) -> Iterator[UserFunction]:
        """Yield the functions of `path` in reverse order, then those defined during the iteration."""
        yielded_count = 0
        while yielded_count < len(self.defined_functions):
            batch, yielded_count = self.defined_functions[yielded_count:], len(self.defined_functions)
            yield from (function for function in reversed(batch) if function.block.path == path)

    def _get_uncalled_group(self, function: UserFunction) -> list[UserFunction]:
        """Return `function`, or all uncalled methods of its class, which run on one shared instance."""
        members = function.owner_class.names.values() if function.owner_class else [function]
        group = [
            member
            for member in members
            if isinstance(member, UserFunction)
            and member.node not in self.entered_functions
            and member.name not in _LIBRARY_CALLBACK_METHODS
        ]
        return group or [function]

    def _run_isolated_group(self, group: list[UserFunction], branch_index: int) -> EventLog:
        """Call the functions of `group`, roll back their heap changes, and return their events."""
        first, event_log = group[0], EventLog()
        site, branch = Site(first.block, first.node, None, None), (_UNCALLED_BRANCH, branch_index)
        saved_files, loaded_paths, files_by_writer = (
            self.saved_files,
            self.loaded_paths,
            self._files_by_writer,
        )
        self.saved_files, self.loaded_paths = dict(saved_files), set()
        self._files_by_writer = {writer: dict(files) for writer, files in files_by_writer.items()}
        self.heap.push_checkpoint()
        try:
            with self.enter_frame(
                scope=first.closure,
                block=first.block,
                statement=site,
                event_log=event_log,
                branch_path=(branch,),
            ):
                instance = first.owner_class and self._get_or_create_instance(first.owner_class, site)
                for index, function in enumerate(group):
                    if function.node not in self.entered_functions:
                        self.frame.branch_path = (branch, (first, index))
                        self._call_entry_point(function, instance, site)
        except RecursionError:
            self.record_exceeded_limit("nesting depth exceeds the recursion limit", site)
        finally:
            self.heap.rollback_checkpoint()
            new_files = {
                path: value for path, value in self.saved_files.items() if value is not saved_files.get(path)
            }
            self._isolated_saved_files |= new_files
            self._isolated_runs.append(
                _ArtifactSummary(first, set(new_files), self.loaded_paths, len(self.entered_functions))
            )
            self.saved_files, self._files_by_writer = saved_files, files_by_writer
            self.loaded_paths = loaded_paths | self.loaded_paths
        return event_log

    def _call_entry_point(self, function: UserFunction, instance: Value, site: Site) -> None:
        is_static = instance is None or "staticmethod" in function.decorators
        receiver = function.owner_class if "classmethod" in function.decorators else instance
        result = calls.call_function(
            self, function, LibraryCall(self, site, "", () if is_static else [receiver])
        )
        record_data_escape(function.name, result, self.create_implicit_call())

    def _get_or_create_instance(self, owner: UserClass, site: Site) -> Value:
        return owner.latest_instance or calls.instantiate_class(self, owner, LibraryCall(self, site))

    def invoke_callable(
        self, callee: Value, args: Sequence[Value], site: Site, kwargs: Mapping[str, Value] = NO_KEYWORDS
    ) -> Value:
        return calls.call_value(
            self, callee, LibraryCall(self, site, "", [wrap_data(arg) for arg in args], kwargs)
        )

    def invoke_method(
        self,
        receiver: Value,
        name: str,
        args: Sequence[Value],
        site: Site,
        kwargs: Mapping[str, Value] = NO_KEYWORDS,
    ) -> Value:
        return calls.call_method(self, receiver, LibraryCall(self, site, name, args, kwargs))

    def get_member_by_name(self, owner: Value, name: str) -> Value:
        return calls.get_member(self, owner, name, None)

    def map_items(self, function: Value, iterable: Value, site: Site) -> Value:
        results: list[Value] = []
        loops = self.frame.loops
        is_unrolled = self.execute_loop(
            iterable, lambda item: results.append(self.invoke_callable(function, [item], site))
        )
        return SequenceValue(tuple(results), not is_unrolled, loops)

    def run_artifact_writer(self, path: str) -> None:
        writer = self.artifact_writers.get(path)
        if writer is None or writer in self._running_writers:
            return
        reader, reader_files = self._script_path, self.saved_files
        is_new = writer not in self._files_by_writer
        saved_files = self._files_by_writer.setdefault(writer, {})
        self._script_path, self.saved_files = writer, saved_files
        if writer != reader:
            self._running_writers.add(writer)
        try:
            # The writer is a separate program, so the load is not the caller of its statements.
            with self.enter_frame(loops=(), statement=Site(self.frame.block, None, None, None), caller=None):
                if is_new and writer != reader and (program := self.project.load_program(writer)):
                    imports.run_program(self, program, UserModule(writer, "__main__"))
                if not find_saved_path(reader, path, writer, saved_files):
                    self._run_saving_function(reader, path)
        finally:
            self._script_path, self.saved_files = reader, reader_files
            self._running_writers.discard(writer)
        if saved_path := find_saved_path(reader, path, writer, saved_files):
            self.saved_files[path] = saved_files[saved_path]
            self.is_linked = True

    def _run_saving_function(self, reader: str, path: str) -> None:
        """Call the outermost function of the running writer that saves what `reader` loads from `path`."""
        writer = self._script_path
        if writer not in self._artifact_summaries:
            self._artifact_summaries[writer] = self._summarize_functions(writer)
        summaries = [
            summary
            for summary in self._artifact_summaries[writer]
            if find_saved_path(reader, path, writer, summary.saved_paths)
            and summary.function.node not in self._running_stage_nodes
        ]
        candidates = [
            summary
            for summary in summaries
            if find_saved_path(reader, path, writer, summary.saved_paths - summary.loaded_paths)
        ]
        if not candidates and writer != reader:
            candidates = summaries  # a stage of another script that overwrites its own input
        if not candidates:
            return
        node = max(candidates, key=lambda summary: summary.callee_count).function.node
        # The summary can hold the function of an execution of the writer that was rolled back.
        function = next(function for function in reversed(self.defined_functions) if function.node is node)
        site = Site(function.block, function.node, None, None)
        self._running_stage_nodes.add(node)
        try:
            with self.enter_frame(
                scope=function.closure, block=function.block, statement=site, call_stack=()
            ):
                owner = function.owner_class
                self._call_entry_point(function, owner and self._get_or_create_instance(owner, site), site)
        finally:
            self._running_stage_nodes.discard(node)

    def _summarize_functions(self, writer: str) -> list[_ArtifactSummary]:
        """Run each function of `writer` in isolation, without links, to find the paths that it saves."""
        functions = {
            function.node: function for function in self.defined_functions if function.block.path == writer
        }
        state = self.artifact_writers, self.entered_functions, self._isolated_runs, self._isolated_saved_files
        self.artifact_writers, self._isolated_runs, self._isolated_saved_files = {}, [], {}
        try:
            for function in reversed(functions.values()):
                self.entered_functions = {}
                if isinstance(function.node, cst.FunctionDef) and (
                    not self.uses_shortcuts or can_reach_operation(self, [function], entry_path=writer)
                ):
                    self._run_isolated_group([function], 0)
            return self._isolated_runs
        finally:
            self.artifact_writers, self.entered_functions, self._isolated_runs, self._isolated_saved_files = (
                state
            )

    def read_configuration(self, path: str, site: Site) -> Document:
        resolved_path = find_resource(self.project, self._script_path, path)
        try:
            return resolved_path and read_resource(self.project, resolved_path)
        except ResourceError as error:
            self.record_gap(site, str(error), "Correct the file, or reduce its size.")
            return None

    def set_parameter_default(self, function: Value, parameter: str | int, value: Value) -> None:
        if isinstance(function, UserFunction):
            names = {index: param.name.value for index, param in enumerate(function.node.params.params)}
            name = parameter if isinstance(parameter, str) else names.get(parameter, "")
            function.defaults = {**function.defaults, name: value}

    def get_library_base(self, value: Value) -> Value:
        return value.library_base or value if isinstance(value, UserInstance) else value

    def is_transformer(self, value: Value) -> bool:
        return calls.is_transformer(value)

    def assign_target(self, target: cst.BaseExpression, value: Value) -> None:
        statements.assign_target(self, target, value)

    def get_member(self, owner: Value, name: str, node: cst.CSTNode) -> Value:
        return calls.get_member(self, owner, name, node)

    def run_script(self, path: Value) -> Value:
        return imports.run_script(self, path)

    def import_module(self, function: UserFunction, name: str, level: int) -> Value:
        with self.enter_frame(scope=function.closure, block=function.block):
            return imports.find_module(self, name, level)

    def load_submodule(self, package: UserModule, name: str) -> Value:
        return imports.load_submodule(self, package, name)

    def execute_loop(
        self,
        iterable: Value,
        body: Callable[[Value], ControlTransfer | None],
        loop: cst.CSTNode | None = None,
    ) -> bool:
        return statements.execute_loop(self, iterable, body, loop)
