"""Decides whether a function can reach a modelled operation, directly or through what it references.

Global names are resolved in the interpreter's current state, so registries and callbacks are followed.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import mllint.libraries  # noqa: F401  it fills the registry
from mllint.domain.calls import LibraryObject
from mllint.domain.name_heuristics import PartitionRole, infer_role, is_explicit_training_name
from mllint.domain.values import (
    DataReference,
    ExternalName,
    HeapObject,
    LazyImport,
    UnionValue,
    Value,
    get_contained_values,
)
from mllint.interpreter.lazy_imports import has_pending_effects
from mllint.interpreter.objects import (
    BoundMethod,
    SuperProxy,
    UserClass,
    UserFunction,
    UserInstance,
    UserModule,
)
from mllint.interpreter.state import InterpreterState
from mllint.project.operations import (
    is_data_function,
    is_data_method,
    is_operation_function,
    is_operation_method,
)
from mllint.semantics.dispatch import to_external_name
from mllint.semantics.registry import ESTIMATOR_SPECS
from mllint.semantics.unknown_calls import has_tracked_data
from mllint.syntax import nodes as cst
from mllint.syntax.node_types import SyntaxNode

# Python and the libraries call these methods implicitly.
_CONSTRUCTORS = {"__init__", "__post_init__"}
_IMPLICIT_METHODS = frozenset(("__call__", "__getitem__", "forward", "call"))
_DATA_FILE = re.compile(r"\.(?:[ct]sv|parquet|feather|xlsx?|np[yz]|pkl|pickle|joblib|h5|hdf5|mat)(?:\.gz)?\Z")
_UNRESOLVED = HeapObject()  # a member of a module that cannot be loaded early; it may reach any operation


class References(NamedTuple):
    """The names that a function body references, including those in nested functions."""

    dotted_names: list[tuple[str, ...]]
    attributes: set[str]  # includes string literals passed to `getattr`
    imports: dict[str, tuple[str, int, str]]  # the module, level and member of each imported name
    data_paths: list[str]  # the string literals that end like the name of a data file
    has_operation: bool  # inferred from method names only
    has_transform: bool  # inferred from method names, or training set names (a manual split)
    can_return: bool  # it has a `return` or a `yield`


def can_reach_operation(
    state: InterpreterState,
    values: Iterable[Value],
    *,
    counts_data: bool = True,
    entry_path: str | None = None,
) -> bool:
    """Return whether calling one of `values`, with the others as arguments, can reach a modelled operation.

    With `counts_data`, a reference to data, a data file or an estimator counts as an operation. `entry_path`
    is the file of which `values` are entry points. If it is given, transforms count too, since a parameter
    can be data, and all methods of a class in that file are visited, since uncalled methods run on its latest
    instance.
    """
    return _ReachabilitySearch(state, counts_data, entry_path).run(values)


def always_raises(function: UserFunction) -> bool:
    """Return whether the body of `function` ends in `raise` and has no `return` or `yield`."""
    if type(function.node) is not cst.FunctionDef:
        return False
    last_line = function.node.body.body[-1]
    return (
        type(last_line) is cst.SimpleStatementLine
        and type(last_line.body[-1]) is cst.Raise
        and not _get_references(function).can_return
    )


class _ReachabilitySearch:
    def __init__(self, state: InterpreterState, counts_data: bool, entry_path: str | None) -> None:
        self._state = state
        self._counts_data = counts_data
        self._entry_path = entry_path
        self._is_target = is_operation_function if entry_path is None else is_data_function
        self._pending: list[Value] = []
        self._visited: set[int] = set()  # of values in `_pending`, which keeps them alive
        self._classes: list[UserClass] = []
        self._attributes = set(_IMPLICIT_METHODS)

    def run(self, roots: Iterable[Value]) -> bool:
        pending = self._pending
        pending += roots
        for value in pending:  # breadth first, so that a nearby operation is found before a module is loaded
            if id(value) not in self._visited:
                self._visited.add(id(value))
                if self._visit(value):
                    return True
        return False

    def _visit(self, value: Value) -> bool:
        pending = self._pending
        if value is _UNRESOLVED:
            return True
        if isinstance(value, UserFunction):
            return self._visit_function(value)
        if isinstance(value, ExternalName):
            is_estimator = self._counts_data and value.simple_name in ESTIMATOR_SPECS.get(value.package, ())
            return (
                is_estimator
                or self._is_target(value.qualified_name.split("."))
                or self._is_declared(value.qualified_name)
            )
        if isinstance(value, str):
            return self._counts_data and bool(_DATA_FILE.search(value))
        if isinstance(value, DataReference | LibraryObject):
            return self._counts_data and has_tracked_data([value])
        if isinstance(value, UserClass):
            self._add_class(value)
            self._add_members(
                value, set(value.names) if value.module.path == self._entry_path else _CONSTRUCTORS
            )
            return self._is_declared(f"{value.module.name}.{value.name}")
        if isinstance(value, UserInstance):
            self._add_class(value.user_class)
            pending += (value.library_base, *value.names.values())
        elif isinstance(value, BoundMethod):
            pending += (value.function, value.receiver)
        elif isinstance(value, SuperProxy):
            pending.append(value.instance)
        elif isinstance(value, UnionValue):
            pending += value.members
        elif isinstance(value, LazyImport):
            pending.append(value.resolve_value())
        else:
            pending += get_contained_values(value)
        return False

    def _visit_function(self, function: UserFunction) -> bool:
        references = _get_references(function)
        if references.has_operation or self._is_declared(f"{function.closure.module.name}.{function.name}"):
            return True
        if references.has_transform and self._entry_path is not None:
            return True
        local_imports = {
            alias: self._resolve_import(function, *imported) for alias, imported in references.imports.items()
        }
        if function.owner_class and self._entry_path is not None:
            self._pending.append(function.owner_class)  # an entry point's instance is constructed first
        elif function.owner_class:
            self._add_class(function.owner_class)
        self._pending += (*references.data_paths, *function.defaults.values())
        if new_attributes := references.attributes - self._attributes:
            self._attributes |= new_attributes
            for known_class in self._classes:
                self._add_members(known_class, new_attributes)
        for parts in references.dotted_names:
            if parts[0] in local_imports:
                self._pending.append(self._resolve_members(local_imports[parts[0]], parts[1:]))
            elif scope := function.closure.find_defining_scope(parts[0]):
                self._pending.append(self._resolve_members(scope.names[parts[0]], parts[1:]))
            elif self._is_target([*function.closure.module.star_imports, *parts]):
                return True
        return False

    def _resolve_members(self, value: Value, names: tuple[str, ...]) -> Value:
        """Follow `names` through modules, so that only the referenced member of a module is visited."""
        if not names:
            return value
        if isinstance(value, LazyImport):
            return LazyImport(lambda: self._resolve_members(value.resolve_value(), names))
        if isinstance(value, ExternalName):
            return to_external_name(".".join((value.qualified_name, *names)))
        if isinstance(value, UserModule):
            if names[0] in value.names:
                return self._resolve_members(value.names[names[0]], names[1:])
            if has_pending_effects(self._state, [self._state.project.find_submodule(value.path, names[0])]):
                return _UNRESOLVED
            return self._resolve_members(self._state.load_submodule(value, names[0]), names[1:])
        return value

    def _add_class(self, owner: UserClass) -> None:
        """Register `owner`, so that its members are visited for all past and future attribute references."""
        if owner not in self._classes:
            self._classes.append(owner)
            self._add_members(owner, self._attributes)

    def _add_members(self, owner: UserClass, names: set[str]) -> None:
        for base in owner.mro:
            self._pending += (base.names[name] for name in sorted(base.names.keys() & names))

    def _is_declared(self, qualified_name: str) -> bool:
        return self._state.has_annotations and any(
            qualified_name in names for names in self._state.annotations
        )

    def _resolve_import(self, function: UserFunction, module: str, level: int, member: str) -> Value:
        """Resolve an import inside `function`, without running a module that has effects."""
        project = self._state.project
        path = project.find_module(function.block.path, module, level)
        if path is None:
            return to_external_name(f"{module}.{member}" if member else module)
        if path not in self._state.modules and has_pending_effects(self._state, [path]):
            return _UNRESOLVED
        imported = LazyImport(lambda: self._state.import_module(function, module, level))
        return self._resolve_members(imported, (member,) if member else ())


def _get_references(function: UserFunction) -> References:
    cache = function.block.references
    if function.node not in cache:
        cache[function.node] = _find_references(function.node)
    references: References = cache[function.node]
    return references


def _find_references(function: cst.FunctionDef | cst.Lambda) -> References:
    dotted_names: set[tuple[str, ...]] = set()
    attributes: set[str] = set()
    imports: dict[str, tuple[str, int, str]] = {}
    data_paths: list[str] = []
    can_return = False
    pending: list[Any] = [function.body]
    for node in pending:
        node_type = type(node)
        if node_type is tuple:
            pending += node
        elif node_type is cst.Name:
            dotted_names.add((node.value,))
        elif node_type is cst.Attribute:
            parts = []
            while type(node) is cst.Attribute:
                parts.append(node.attr.value)
                node = node.value
            attributes.update(parts)
            if type(node) is cst.Name:
                dotted_names.add((node.value, *reversed(parts)))
            else:
                pending.append(node)
        elif node_type is cst.SimpleString or node_type is cst.FormattedStringText:
            if _DATA_FILE.search(text := node.value.rstrip("'\"")):
                data_paths.append(text)
        elif node_type is cst.Arg:
            pending.append(node.value)
        elif node_type is cst.Call:
            pending += (node.func, *node.args)
            if type(node.func) is cst.Name and node.func.value == "getattr":
                strings = (
                    argument.value for argument in node.args if type(argument.value) is cst.SimpleString
                )
                attributes.update(string.value.strip("'\"") for string in strings)
        elif node_type is cst.Import or node_type is cst.ImportFrom:
            imports.update(_list_imports(node))
        elif isinstance(node, SyntaxNode) and node_type is not cst.Raise:
            can_return = can_return or node_type is cst.Return or node_type is cst.Yield
            pending += filter(None, [getattr(node, field) for field in node.fields])
    names = attributes | {parts[0] for parts in dotted_names}
    has_operation = any(map(is_operation_method, attributes))
    has_transform = any(map(is_data_method, attributes)) or any(map(_is_training_data_name, names))
    return References(
        sorted(dotted_names), attributes, imports, data_paths, has_operation, has_transform, can_return
    )


def _is_training_data_name(name: str) -> bool:
    return is_explicit_training_name(name) and infer_role(name) is PartitionRole.TRAIN


def _list_imports(node: cst.Import | cst.ImportFrom) -> Iterator[tuple[str, tuple[str, int, str]]]:
    for alias in () if isinstance(node.names, cst.ImportStar) else node.names:
        name = get_dotted_name(alias.name)
        bound_name = get_dotted_name(alias.asname.name) if alias.asname else name.partition(".")[0]
        if isinstance(node, cst.ImportFrom):
            yield bound_name, (get_dotted_name(node.module), len(node.relative), name)
        else:
            yield bound_name, (name if alias.asname else bound_name, 0, "")


def get_dotted_name(node: cst.BaseExpression | None) -> str:
    if type(node) is cst.Attribute:
        return f"{get_dotted_name(node.value)}.{node.attr.value}"
    return node.value if type(node) is cst.Name else ""
