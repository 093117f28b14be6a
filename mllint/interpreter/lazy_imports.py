"""Defers imports until first use. A module of a package often imports many others but uses few."""

from collections.abc import Callable, Iterable
from itertools import islice

from mllint.domain.values import HeapObject, LazyImport, Value
from mllint.interpreter.frames import InterpreterFrame
from mllint.interpreter.objects import UserModule
from mllint.interpreter.state import InterpreterState
from mllint.project.import_graph import ImportComponent, get_import_component
from mllint.project.relevance_filter import get_import_scan


def has_pending_effects(state: InterpreterState, paths: Iterable[str | None]) -> bool:
    """Return whether importing `paths` would transitively execute an unloaded module with side effects."""
    file_system_cache, modules, effect_free_paths = (
        state.project.file_system_cache,
        state.modules,
        state.effect_free_paths,
    )
    pending = list(paths)
    visited = set()
    while pending:
        path = pending.pop()
        if not path or path in modules or path in effect_free_paths or path in visited:
            continue
        visited.add(path)
        if not path.endswith(".py"):
            continue
        component = get_import_component(path, file_system_cache)
        if component not in state.scanned_components:
            _add_dependencies(state, component)
        if not modules.keys() >= component.effect_paths:
            has_effects, imported_paths = get_import_scan(path, file_system_cache).import_effects
            if has_effects:
                return True
            pending += imported_paths
    effect_free_paths |= visited
    return False


def _add_dependencies(state: InterpreterState, root: ImportComponent) -> None:
    """Make the result depend on the modules of `root` and on all that they import."""
    pending = [root]
    for component in pending:
        if component not in state.scanned_components:
            state.scanned_components.add(component)
            state.project.merge_dependencies(component.project)
            pending += component.imported_components


def bind_lazy_import(
    state: InterpreterState, frame: InterpreterFrame, name: str, load: Callable[[], Value]
) -> None:
    """Bind `name` to a `LazyImport` that calls `load` on first use, in `frame`, a copy of the current one."""
    scope, version = frame.scope, state.rebindings.version

    def resolve_import() -> Value:
        module_count = len(state.modules)
        with state.rebindings.restore_version(version), state.enter_frame(frame):
            binding = scope.names.get(name)  # this import, or its join with another branch
            if is_bound := type(binding) is LazyImport:
                del scope.names[name]  # otherwise `from . import module` would resolve to itself
            try:
                return load()
            finally:
                if is_bound:
                    scope.names[name] = binding
                for module in islice(reversed(state.modules.values()), len(state.modules) - module_count):
                    _backdate_module(module, scope.sequence_number)

    state.heap.bind_name(scope, name, LazyImport(resolve_import))


def _backdate_module(module: UserModule, sequence_number: int) -> None:
    """Lower the sequence numbers in `module`, so that a branch rollback undoes writes to its objects."""
    for value in (module, *module.names.values()):
        if isinstance(value, HeapObject) and value.sequence_number > sequence_number:
            value.sequence_number = sequence_number
