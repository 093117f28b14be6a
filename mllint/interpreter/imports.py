"""Import statements. First-party modules are interpreted; any other module becomes an `ExternalName`."""

import os
from functools import partial

from msgspec.structs import replace

from mllint.domain.sites import Site
from mllint.domain.values import UNKNOWN, ExternalName, SequenceValue, Value, resolve_lazy_import
from mllint.interpreter.call_policy import apply_import_budget
from mllint.interpreter.lazy_imports import bind_lazy_import, has_pending_effects
from mllint.interpreter.objects import UserModule
from mllint.interpreter.reachability import get_dotted_name
from mllint.interpreter.state import InterpreterState
from mllint.interpreter.statements import register_statement
from mllint.project.import_resolution import can_be_first_party
from mllint.project.program import Program
from mllint.project.relevance_filter import ImportScan, get_import_scan
from mllint.semantics.dispatch import to_external_name
from mllint.syntax import nodes as cst


def run_program(state: InterpreterState, program: Program, module: UserModule) -> Site:
    """Execute `program` in `module`, and return the site of the last executed statement.

    As in a notebook, execution continues after a statement that raises.
    """
    module.names.update(
        {
            "__file__": program.path.replace(os.sep, "/"),
            "__mllint_run__": ExternalName.from_qualified_name("mllint.run"),
        }
    )
    module.names.setdefault("__name__", module.name)
    statement, outer_path = state.frame.statement, state.frame.branch_path
    with state.enter_frame(scope=module, caller=statement if statement.node else None, call_stack=()):
        frame = state.frame
        for block in program.importable_blocks if module.is_imported else program.blocks:
            for node in block.statements:
                frame.block, frame.branch_path = block, outer_path
                try:
                    state.execute_statements([node])
                except RecursionError:
                    state.record_exceeded_limit("nesting depth exceeds the recursion limit", frame.statement)
    return frame.statement


def load_module(state: InterpreterState, path: str, name: str) -> UserModule:
    module = state.modules.get(path)
    if module is None:
        module = state.modules[path] = UserModule(path, name, is_imported=True)
        if program := state.project.load_program(path):
            version = state.rebindings.get_import_version(path)
            with apply_import_budget(state), state.rebindings.restore_version(version):
                run_program(state, program, module)
            state.heap.bind_listeners[module] = partial(state.rebindings.record_rebinding, module)
            if import_scan := state.project.file_system_cache.import_scans.get(path):
                state.project.merge_dependencies(import_scan.project)  # it resolved the deferred imports
    return module


def load_submodule(state: InterpreterState, package: UserModule, name: str) -> Value:
    path = state.project.find_submodule(package.path, name)
    if path:
        return load_module(state, path, f"{package.name}.{name}")
    for library in package.star_imports:
        return to_external_name(f"{library}.{name}") if len(package.star_imports) == 1 else UNKNOWN
    return state.create_unknown_reference(name, state.frame.statement)


def run_script(state: InterpreterState, relative_path: Value) -> Value:
    """Execute the script at `relative_path` in the notebook's namespace, as `%run` does."""
    path = (
        state.project.find_script(state.frame.block.path, relative_path)
        if isinstance(relative_path, str)
        else None
    )
    if path and path not in state.modules and (program := state.project.load_program(path)):
        module = state.modules[path] = state.frame.scope.module
        original_file = module.names["__file__"]
        run_program(state, program, module)
        module.names["__file__"] = original_file
    return None


def find_module(state: InterpreterState, name: str, level: int = 0) -> Value:
    path = state.project.find_module(state.frame.block.path, name, level)
    if path is None:
        return to_external_name(name if not level else f"_unresolved.{name}")
    if level:
        name = ".".join(filter(None, [*state.frame.scope.module.name.split(".")[:-level], name]))
    return load_module(state, path, name)


def _get_deferral_scan(state: InterpreterState, name: str, level: int = 0) -> ImportScan | None:
    """Return the scan of the current module, unless its import of `name` cannot be deferred."""
    if type(state.frame.scope) is UserModule and state.uses_shortcuts and can_be_first_party(name, level):
        return get_import_scan(state.frame.block.path, state.project.file_system_cache)
    return None


def _try_defer(state: InterpreterState, paths: list[str]) -> bool:
    """Return whether the modules at `paths` are loaded on first use, which requires an unloaded one."""
    for path in paths:
        if path not in state.modules:
            if not state.effect_free_paths.issuperset(paths) and has_pending_effects(state, paths):
                return False
            state.rebindings.deferred_paths += paths
            return True
    return False


def _import_top_level_package(state: InterpreterState, name: str) -> Value:
    module = find_module(state, name)
    return find_module(state, name.partition(".")[0]) if "." in name else module


def _import_member(state: InterpreterState, name: str, level: int, alias: cst.ImportAlias) -> Value:
    return state.get_member(find_module(state, name, level), get_dotted_name(alias.name), alias)


@register_statement(cst.Import, cst.LazyImport)
def _execute_import(state: InterpreterState, node: cst.Import | cst.LazyImport) -> None:
    for alias in node.names:
        name = get_dotted_name(alias.name)
        bound_name = get_dotted_name(alias.asname.name) if alias.asname else name.partition(".")[0]
        load = partial(find_module if alias.asname else _import_top_level_package, state, name)
        scan = _get_deferral_scan(state, name)
        module_names = [name] if alias.asname else [name, bound_name]
        if scan and _try_defer(
            state, [path for module_name in module_names for path in scan.resolve_import(module_name, 0, "")]
        ):
            bind_lazy_import(state, replace(state.frame), bound_name, load)
        else:
            state.heap.bind_name(state.frame.scope, bound_name, load())


@register_statement(cst.ImportFrom, cst.LazyImportFrom)
def _execute_import_from(state: InterpreterState, node: cst.ImportFrom | cst.LazyImportFrom) -> None:
    name, level, scope = get_dotted_name(node.module), len(node.relative), state.frame.scope
    if isinstance(node.names, cst.ImportStar):
        _import_all_names(state, find_module(state, name, level))
        return
    scan, frame = _get_deferral_scan(state, name, level), replace(state.frame)
    source = (
        None
        if scan and _try_defer(state, scan.resolve_import(name, level, ""))
        else find_module(state, name, level)
    )
    for alias in node.names:
        member = get_dotted_name(alias.name)
        bound_name = get_dotted_name(alias.asname.name) if alias.asname else member
        if type(source) is ExternalName:
            value: Value = to_external_name(f"{source.qualified_name}.{member}")
        elif scan and type(source) is UserModule and member in source.names:
            value = source.names[member]  # a `LazyImport` stays unresolved
        elif scan and _try_defer(state, scan.resolve_import(name, level, member)):
            bind_lazy_import(state, frame, bound_name, partial(_import_member, state, name, level, alias))
            continue
        else:
            source = source or find_module(state, name, level)
            value = state.get_member(source, member, alias)
        state.heap.bind_name(scope, bound_name, value)


def _import_all_names(state: InterpreterState, source: Value) -> None:
    scope = state.frame.scope
    if isinstance(source, ExternalName):
        scope.module.star_imports.insert(0, source.qualified_name)
    elif isinstance(source, UserModule):
        all_value = resolve_lazy_import(source.names.get("__all__"))
        exported_names = (
            set(all_value.items) if isinstance(all_value, SequenceValue) and not all_value.is_open else None
        )
        exported = {
            name: value
            for name, value in source.names.items()
            if (name[:1] != "_" if exported_names is None else name in exported_names)
        }
        state.heap.bind_names(scope, exported)
        scope.module.star_imports += [
            name for name in source.star_imports if name not in scope.module.star_imports
        ]
