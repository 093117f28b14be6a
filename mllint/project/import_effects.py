"""Decides whether importing a module has effects, that is, whether it matters when its top level runs.

An effect is a modelled operation, a write to another module's state, or any use of a mutable object that
another module owns, in the top-level code or in the project functions that it calls.
"""

import ast
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from mllint.project.module_index import DEFINITION_TYPES, ModuleIndex, find_imports
from mllint.project.operations import is_data_function, is_data_method
from mllint.project.relevance_filter import ImportScan, get_import_scan

_CONTAINER_NODES = (ast.Dict, ast.List, ast.Set, ast.DictComp, ast.ListComp, ast.SetComp)
_CONTAINER_TYPES = {
    "dict",
    "list",
    "set",
    "defaultdict",
    "OrderedDict",
    "deque",
    "SimpleNamespace",
    "Namespace",
}
_MUTABLE_PACKAGES = {"numpy", "pandas", "polars", "sklearn", "torch", "keras", "tensorflow"}
_IMPLICIT_METHODS = ("__new__", "__init__", "__post_init__", "__call__")

type _Function = ast.FunctionDef | ast.AsyncFunctionDef


class ImportEffects(NamedTuple):
    has_effects: bool
    imported_paths: list[str]  # of the project modules that the top level imports


class _Reference(NamedTuple):
    parts: tuple[
        str, ...
    ]  # of a dotted name; the first is empty if the expression does not start with a name
    is_call: bool = False
    is_write: bool = False  # to an attribute or an item of the named object
    decorator_calls: int = 0  # of a decorator: 1 for `@name`, and 2 for `@name(...)`, whose result is called


def find_import_effects(scan: ImportScan) -> ImportEffects:
    """An invalid module counts as having effects, so that its ML001 is reported."""
    index = _get_recent_index(scan)
    if index is None:
        return ImportEffects(True, [])
    imported_paths = scan.resolve_imports(find_imports(index.tree.body, enter_functions=False))
    search = _EffectSearch(scan, index)
    return ImportEffects(search.has_effects(scan, index.tree.body, is_top_level=True), imported_paths)


@lru_cache(maxsize=64)  # a syntax tree takes many times the memory of its code
def _get_recent_index(scan: ImportScan) -> ModuleIndex | None:
    return scan.build_index()


class _EffectSearch:
    def __init__(self, root: ImportScan, root_index: ModuleIndex) -> None:
        self._root = root
        self._root_index = root_index
        self._visited: set[tuple[object, ...]] = set()

    def has_effects(
        self, scan: ImportScan, nodes: Iterable[ast.AST], owner: str = "", *, is_top_level: bool = False
    ) -> bool:
        """`owner` names the class that `self` and `cls` refer to in `nodes`."""
        for reference in dict.fromkeys(_find_references(nodes, is_top_level)):
            root, *members = reference.parts
            if reference.is_call and members and is_data_method(members[-1]):
                return True
            if root == "global" and scan is not self._root:
                return True
            if owner and root in ("self", "cls"):
                reference = _Reference(
                    (owner, *members), reference.is_call, reference.is_write and root == "cls"
                )
            if root and self._is_effect(scan, reference):
                return True
        return False

    def _is_effect(self, scan: ImportScan, reference: _Reference) -> bool:
        """Resolve `reference` among the global names of `scan`'s module."""
        if (key := (scan.path, reference)) in self._visited:
            return False
        self._visited.add(key)
        if (index := self._get_index(scan)) is None:
            return True
        name, *members = reference.parts
        definitions, imports = index.definitions.get(name, ()), index.imports_by_alias.get(name, ())
        if any(self._is_effect_of_definition(scan, item.node, reference) for item in definitions):
            return True
        if not (definitions or imports):
            if reference.is_call and is_data_function(reference.parts):
                return True
            if submodule := self._root.project.find_submodule(scan.path, name):
                return self._is_effect_in_module(submodule, reference._replace(parts=tuple(members)))
            imports = index.imports_by_alias.get("*", ())
        for module, level, member, _ in imports:
            parts = (name, *members) if member == "*" else (member, *members) if member else tuple(members)
            if path := self._root.project.find_module(scan.path, module, level):
                if self._is_effect_in_module(path, reference._replace(parts=parts)):
                    return True
            elif reference.is_call and is_data_function([*module.split("."), *parts]):
                return True
        return False

    def _is_effect_in_module(self, path: str, reference: _Reference) -> bool:
        if not reference.parts:
            return reference.is_write
        if path.endswith(".py"):
            return self._is_effect(get_import_scan(path, self._root.project.file_system_cache), reference)
        submodule = self._root.project.find_submodule(path, reference.parts[0])  # of a namespace package
        return bool(
            submodule and self._is_effect_in_module(submodule, reference._replace(parts=reference.parts[1:]))
        )

    def _is_effect_of_definition(self, scan: ImportScan, node: ast.stmt, reference: _Reference) -> bool:
        is_other_module = scan is not self._root
        if reference.is_write and is_other_module:
            return True
        if isinstance(node, ast.ClassDef):
            return self._is_effect_of_class(scan, node, reference)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            return reference.is_call and self.has_effects(scan, _list_called_code(node, reference))
        return is_other_module and self._is_effect_of_variable(scan, node, reference)

    def _is_effect_of_variable(self, scan: ImportScan, node: ast.stmt, reference: _Reference) -> bool:
        value = node.value if isinstance(node, ast.Assign | ast.AnnAssign) else node
        if isinstance(value, _CONTAINER_NODES):
            return True
        if isinstance(value, ast.Name | ast.Attribute):  # an alias
            parts = (*_get_dotted_name(value), *reference.parts[1:])
            return self._is_effect(scan, reference._replace(parts=parts))
        if isinstance(value, ast.Call) and self._returns_mutable(scan, _get_dotted_name(value.func)):
            return True
        return self.has_effects(scan, [node], is_top_level=not reference.is_call)

    def _returns_mutable(self, scan: ImportScan, callee: tuple[str, ...]) -> bool:
        index = self._get_index(scan)
        if index is None or callee[-1] in _CONTAINER_TYPES or callee[0] in index.definitions:
            return True
        return any(
            module.partition(".")[0] in _MUTABLE_PACKAGES
            or self._root.project.find_module(scan.path, module, level)
            for module, level, _, _ in index.imports_by_alias.get(callee[0], ())
        )

    def _is_effect_of_class(self, scan: ImportScan, node: ast.ClassDef, reference: _Reference) -> bool:
        members = reference.parts[1:]
        if not (members or reference.is_call):
            return False
        names = members[:1] or _IMPLICIT_METHODS
        for member in node.body:
            if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
                if (
                    reference.is_call
                    and member.name in names
                    and self.has_effects(scan, _list_called_code(member, reference), node.name)
                ):
                    return True
            elif isinstance(member, ast.Assign | ast.AnnAssign) and isinstance(
                member.value, _CONTAINER_NODES
            ):
                target = member.targets[0] if isinstance(member, ast.Assign) else member.target
                if scan is not self._root and _get_dotted_name(target)[0] in names:
                    return True
        inherited = (reference._replace(parts=(*_get_dotted_name(base), *members[:1])) for base in node.bases)
        return any(self._is_effect(scan, item) for item in inherited if item.parts[0])

    def _get_index(self, scan: ImportScan) -> ModuleIndex | None:
        if scan is self._root:
            return self._root_index
        self._root.project.add_dependency(scan.path, scan.digest)
        return _get_recent_index(scan)


def _find_references(nodes: Iterable[ast.AST], is_top_level: bool) -> Iterator[_Reference]:
    """At the top level, function bodies and the `__main__` block do not run, so they are excluded."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and type(node.ctx) is not ast.Load:
            if not isinstance(node, ast.Name):
                yield _Reference(_get_dotted_name(node.value), is_write=True)
                pending += ast.iter_child_nodes(node)
        elif isinstance(node, ast.Name | ast.Attribute):
            yield _Reference(_get_dotted_name(node))
            pending += _list_receiver(node)
        elif isinstance(node, ast.Call):
            yield _Reference(_get_dotted_name(node.func), is_call=True)
            pending += (*_list_receiver(node.func), *node.args, *node.keywords)
        elif isinstance(node, ast.Global):
            yield _Reference(("global",))
        elif isinstance(node, DEFINITION_TYPES):
            for decorator in node.decorator_list:
                callee = decorator.func if isinstance(decorator, ast.Call) else decorator
                call_count = (1 if callee is decorator else 2) if is_top_level else 0
                yield _Reference(_get_dotted_name(callee), is_call=True, decorator_calls=call_count)
                pending += _list_receiver(callee)
                if isinstance(decorator, ast.Call):
                    pending += (*decorator.args, *decorator.keywords)
            if isinstance(node, ast.ClassDef):
                pending += node.body
            else:
                pending += (*node.args.defaults, *filter(None, node.args.kw_defaults))
                pending += () if is_top_level else node.body
        elif isinstance(node, ast.If) and is_top_level and _is_main_guard(node.test):
            pending += node.orelse
        elif not isinstance(node, ast.Constant | ast.Import | ast.ImportFrom):
            pending += ast.iter_child_nodes(node)


def _list_called_code(function: _Function, reference: _Reference) -> list[ast.AST]:
    """Return the code that the call `reference` can run, which includes the wrappers of its decorators."""
    decorator_calls = [ast.Call(getattr(item, "func", item)) for item in function.decorator_list]
    return [*decorator_calls, *_omit_returned_wrappers(function, reference.decorator_calls)]


def _omit_returned_wrappers(function: _Function, call_count: int) -> Iterator[ast.AST]:
    """Yield the body of a decorator, without that of a function which its `call_count` calls only return."""
    for statement in function.body:
        if (
            call_count
            and isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef)
            and _is_only_returned(statement.name, function)
        ):
            yield from (ast.Call(item) for item in statement.decorator_list)
            yield statement.args
            if call_count > 1:
                yield from _omit_returned_wrappers(statement, call_count - 1)
        else:
            yield statement


def _is_only_returned(name: str, function: _Function) -> bool:
    return not any(
        isinstance(child, ast.Name) and child.id == name
        for parent in ast.walk(function)
        if not isinstance(parent, ast.Return)
        for child in ast.iter_child_nodes(parent)
    )


def _get_dotted_name(node: ast.expr) -> tuple[str, ...]:
    if isinstance(node, ast.Attribute):
        return *_get_dotted_name(node.value), node.attr
    return (node.id if isinstance(node, ast.Name) else "",)


def _list_receiver(node: ast.expr) -> list[ast.expr]:
    """Return the expression at the start of an attribute chain, unless it is a plain name."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return [] if isinstance(node, ast.Name) else [node]


def _is_main_guard(test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
    return False
