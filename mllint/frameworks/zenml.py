"""ZenML. A pipeline function calls its steps in dependency order, so each step runs when it is called."""

from mllint.domain.calls import LibraryCall
from mllint.domain.values import ExternalName, Value
from mllint.frameworks.tasks import Task, decorate_function

_INVOCATION_KEYWORDS = ("id", "after")


class Step(Task):
    function_attributes = ("entrypoint",)
    configuration_methods = ("with_options", "configure", "copy")

    def invoke(self, call: LibraryCall) -> Value:
        kwargs = {name: value for name, value in call.kwargs.items() if name not in _INVOCATION_KEYWORDS}
        return super().invoke(call.derive_call(call.name, call.args, kwargs))


def handle_call(source: ExternalName, call: LibraryCall) -> Value:
    if source.simple_name in ("step", "pipeline"):
        return decorate_function(call, Step)
    return call.get_argument(None, "value") if source.simple_name == "ExternalArtifact" else None
