"""Dagster. Assets form a graph by their keys. A job calls its ops in dependency order, as plain calls."""

import os
from collections.abc import Mapping

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.values import UNKNOWN, ExternalName, SequenceValue, Value, resolve_lazy_import
from mllint.frameworks.graph import ArtifactReference, NativeFunction, Stage, StageGraph
from mllint.frameworks.tasks import (
    Task,
    decorate_function,
    get_named_entries,
    get_state,
    list_items,
    list_parameters,
)
from mllint.interpreter.interpreter import Interpreter
from mllint.interpreter.objects import UserFunction, UserInstance, UserModule

_CONTEXT_NAMES = ("context", "_context", "context_", "_")
_ASSET_DECORATORS = ("asset", "multi_asset", "graph_asset", "graph_multi_asset")
# The position and the keywords of the argument that holds the asset key.
_KEY_ARGUMENTS = {
    "AssetKey": (0, "path"),
    "AssetIn": (0, "key"),
    "AssetOut": (1, "key"),
    "AssetSpec": (0, "key"),
    "AssetDep": (0, "asset"),
    "SourceAsset": (0, "key"),
}


class Output(LibraryObject):
    """An `Output` or a `MaterializeResult`."""

    def __init__(self, value: Value, output_name: Value) -> None:
        super().__init__()
        self.value = value
        self.output_name = output_name


class Op(Task):
    configuration_methods = ("alias", "configured", "tag", "with_hooks", "with_retry_policy")

    def invoke(self, call: LibraryCall) -> Value:
        """Run the op on the inputs in `call`, and return its output, or a tuple of its declared outputs."""
        names = self.list_input_names()
        kwargs = {**dict(zip(names, call.args, strict=False)), **call.kwargs}
        result = super().invoke(call.derive_call("", (), kwargs))
        items = list_items(result)
        named = {item.output_name: item.value for item in items if isinstance(item, Output)}
        output_names = self.list_output_names()
        if len(output_names) <= 1:
            return next(iter(named.values())) if len(named) == len(items) == 1 else result
        if not named.keys().isdisjoint(output_names):
            return SequenceValue(tuple(named.get(name, UNKNOWN) for name in output_names))
        if not isinstance(result, SequenceValue):
            return result
        return SequenceValue(tuple(item.value if isinstance(item, Output) else item for item in items))

    def list_input_names(self) -> list[str]:
        names = list(list_parameters(self.function))
        return [
            name
            for index, name in enumerate(names)
            if name != "config" and (index or name not in _CONTEXT_NAMES)
        ]

    def list_output_names(self) -> list[str]:
        return list(get_named_entries(self.options.get("out")))


class Asset(Op):
    """An asset is identified by the last component of its key."""

    def __init__(self, function: UserFunction, options: Mapping[str, Value], call: LibraryCall) -> None:
        super().__init__(function, options)
        self.site = call.site
        get_state(call).pipeline_declarations.append(self)

    def list_output_names(self) -> list[str]:
        return list(self.get_output_keys())

    def get_output_keys(self) -> dict[str, str]:
        """Return the asset key of each output name."""
        if outs := get_named_entries(self.options.get("outs")):
            return {name: _to_asset_key(out) or name for name, out in outs.items()}
        declared = list_items(self.options.get("specs")) or [
            self.options.get("key", self.options.get("name"))
        ]
        keys = [_to_asset_key(value) or self.function.name for value in declared]
        return {key: key for key in keys}

    def build_stage(self, known_keys: set[str]) -> Stage:
        """A parameter that names no asset in `known_keys` is a resource or an external input."""
        ins = get_named_entries(self.options.get("ins"))
        input_keys = {name: _to_asset_key(ins.get(name)) or name for name in self.list_input_names()}
        kwargs = {name: ArtifactReference(key) for name, key in input_keys.items() if key in known_keys}
        keys = list(self.get_output_keys().values())
        deps = list_items(self.options.get("deps", self.options.get("non_argument_deps")))
        return Stage(
            NativeFunction(self.invoke),
            self.site,
            kwargs=kwargs,
            outputs={None: keys[0]} if len(keys) == 1 else dict(enumerate(keys)),
            dependencies=[key for dependency in deps for key in _list_asset_keys(dependency)],
        )


def _list_asset_keys(value: Value) -> list[str]:
    if isinstance(value, UserInstance) and isinstance(value.library_base, Asset):
        return list(value.library_base.get_output_keys().values())
    last_component = value.items[-1] if isinstance(value, SequenceValue) and value.items else value
    return [last_component.rpartition("/")[2]] if isinstance(last_component, str) else []


def _to_asset_key(value: Value) -> str | None:
    return next(iter(_list_asset_keys(value)), None)


def _load_asset_modules(call: LibraryCall) -> None:
    """Import all that the modules in `call` re-export, and for a package also all its submodules."""
    state = get_state(call)
    modules = list(list_items(call.get_argument(0, "modules", "package_module")))
    for module in modules:
        if not isinstance(module, UserModule):
            continue
        for value in list(module.names.values()):
            resolve_lazy_import(value)
        directory = module.path.removesuffix(f"{os.sep}__init__.py")
        for entry in state.project.list_directory(directory) if "package" in call.name else ():
            name = entry.removesuffix("/").removesuffix(".py")
            if name.isidentifier() and name not in (entry, "__init__"):
                modules.append(state.load_submodule(module, name))


def handle_call(source: ExternalName, call: LibraryCall) -> Value:
    name = source.simple_name
    if name in _ASSET_DECORATORS:
        return decorate_function(call, lambda function, options: Asset(function, options, call))
    if name in ("op", "graph"):
        return decorate_function(call, Op)
    if name in _KEY_ARGUMENTS:
        return _to_asset_key(call.get_argument(*_KEY_ARGUMENTS[name])) or UNKNOWN
    if name == "Output":
        return Output(call.get_argument(0, "value"), call.get_argument(1, "output_name"))
    if name == "MaterializeResult":
        return Output(call.get_argument(None, "value"), _to_asset_key(call.get_argument(None, "asset_key")))
    if name.startswith("load_assets_from_"):
        _load_asset_modules(call)
    is_declaration = name == "Definitions" or "Metadata" in source.qualified_name or name.startswith("Table")
    return UNKNOWN if is_declaration else None


def build_graph(state: Interpreter) -> StageGraph:
    assets = [value for value in state.pipeline_declarations if isinstance(value, Asset)]
    known_keys = {key for asset in assets for key in asset.get_output_keys().values()}
    return StageGraph([asset.build_stage(known_keys) for asset in assets])
