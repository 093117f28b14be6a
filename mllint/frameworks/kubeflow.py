"""Kubeflow Pipelines. A pipeline function calls its components in dependency order, so each runs at once."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.sites import sequence_counter
from mllint.domain.values import UNKNOWN, DictValue, ExternalName, Namespace, SequenceValue, Value
from mllint.frameworks.tasks import Task, decorate_function, list_parameters
from mllint.interpreter.objects import UserFunction
from mllint.interpreter.syntax_queries import get_simple_name
from mllint.semantics.python.strings import PLACEHOLDER_DELIMITER
from mllint.syntax import nodes as cst

_COMPONENT_FACTORIES = ("component", "create_component_from_func", "func_to_container_op")
_ARTIFACT_CLASSES = ("Artifact", "Dataset", "Model")
_RETURN_OUTPUT = "Output"


class PipelineTask(LibraryObject):
    """A call of a component. Its methods configure it and return it."""

    def __init__(self, outputs: dict[Value, Value]) -> None:
        super().__init__()
        self._outputs = outputs

    def get_attribute(self, call: LibraryCall) -> Value:
        if call.name == "outputs":
            return DictValue(self._outputs, is_open=True)
        is_single_output = call.name == "output" and len(self._outputs) == 1
        return next(iter(self._outputs.values())) if is_single_output else UNKNOWN

    def call_method(self, call: LibraryCall) -> Value:
        return self


class Component(Task):
    function_attributes = ("python_func",)

    def invoke(self, call: LibraryCall) -> Value:
        parameters = list_parameters(self.function)
        markers = {name: _get_annotation_name(parameter) for name, parameter in parameters.items()}
        output_names = [name for name, marker in markers.items() if marker in ("Output", "OutputPath")]
        input_names = [name for name in parameters if name not in output_names]
        kwargs = {**dict(zip(input_names, call.args, strict=False)), **call.kwargs}
        outputs: dict[Value, Value] = {}
        for name, marker in markers.items():
            # Version 1 of the SDK exposes the parameter `table_path` as `table`.
            short_name = name.removesuffix("_path").removesuffix("_file")
            if name in output_names:
                artifact = outputs[name] = _create_artifact(_create_unique_path())
                kwargs[name] = artifact if marker == "Output" else artifact.names["path"]
            elif marker == "InputPath" and isinstance(
                source := kwargs.pop(short_name, kwargs.get(name)), Namespace
            ):
                kwargs[name] = source.names.get("path", UNKNOWN)
        result = super().invoke(call.derive_call("", (), kwargs))
        if result is not None:
            outputs |= _name_results(self.function, result)
        return PipelineTask(outputs)


class SubPipeline(Task):
    function_attributes = ("pipeline_func",)

    def invoke(self, call: LibraryCall) -> Value:
        return PipelineTask(_name_results(self.function, super().invoke(call)))


def _get_annotation_name(parameter: cst.Param) -> str:
    if parameter.annotation is None:
        return ""
    annotation = parameter.annotation.annotation
    return get_simple_name(annotation.value if isinstance(annotation, cst.Subscript) else annotation)


def _name_results(function: UserFunction, result: Value) -> dict[Value, Value]:
    """Name the items of `result` by the fields of a `NamedTuple(...)` return annotation, if there is one."""
    returns = function.node.returns if isinstance(function.node, cst.FunctionDef) else None
    annotation = returns.annotation if returns else None
    if not (isinstance(annotation, cst.Call) and isinstance(result, SequenceValue)):
        return {_RETURN_OUTPUT: result}
    names: list[Value] = []
    for argument in annotation.args[1:]:
        if argument.keyword:
            names.append(argument.keyword.value)
        elif isinstance(argument.value, cst.List | cst.Tuple):
            pairs = [element.value for element in argument.value.elements]
            labels = [
                pair.elements[0].value for pair in pairs if isinstance(pair, cst.Tuple) and pair.elements
            ]
            names += [label.value.strip("'\"") for label in labels if isinstance(label, cst.SimpleString)]
    return dict(zip(names, result.items, strict=False))


def _create_unique_path() -> str:
    """Return a path that only the backend knows, and that differs from all others."""
    return f"{PLACEHOLDER_DELIMITER}kfp{next(sequence_counter)}{PLACEHOLDER_DELIMITER}"


def _create_artifact(path: Value) -> Namespace:
    artifact = Namespace()
    artifact.names.update(path=path, uri=path, metadata=DictValue({}, is_open=True))
    return artifact


def handle_call(source: ExternalName, call: LibraryCall) -> Value:
    name = source.simple_name
    if name in _COMPONENT_FACTORIES:
        return decorate_function(call, Component)
    if name == "pipeline":
        return decorate_function(call, SubPipeline)
    if name in _ARTIFACT_CLASSES:
        return _create_artifact(call.get_argument(1, "uri", default=UNKNOWN))
    if name == "importer":
        return PipelineTask({"artifact": _create_artifact(call.get_argument(0, "artifact_uri"))})
    return _create_unique_path() if name == "get_uri" else None
