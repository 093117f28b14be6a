"""An adapter for each pipeline framework. Importing this package registers them; each loads on first use."""

from mllint.interpreter.interpreter import PROGRAM_FINALIZERS, Interpreter
from mllint.interpreter.objects import UserClass, UserModule
from mllint.semantics.registry import CONSTRUCTORS, DECORATOR_PACKAGES, PathFunction
lazy from mllint.frameworks import airflow, dagster, kedro, kubeflow, metaflow, prefect, zenml
lazy from mllint.frameworks.executor import run_graphs

# The lambdas delay the import of each adapter.
_HANDLERS: dict[str, PathFunction] = {
    "airflow": lambda source, call: airflow.handle_call(source, call),
    "dagster": lambda source, call: dagster.handle_call(source, call),
    "kedro": lambda source, call: kedro.handle_call(source, call),
    "kfp": lambda source, call: kubeflow.handle_call(source, call),
    "metaflow": lambda source, call: metaflow.handle_call(source, call),
    "prefect": lambda source, call: prefect.handle_call(source, call),
    "zenml": lambda source, call: zenml.handle_call(source, call),
}


def run_pipelines(state: Interpreter, module: UserModule) -> None:
    """Run the pipelines that the main `module` has declared, as its framework would after importing it."""
    if "register_pipelines" in module.names:
        run_graphs(state, kedro.build_graphs(state, module))
    for value in list(module.names.values()):
        if isinstance(value, UserClass) and value.module is module and _is_flow_class(value):
            run_graphs(state, [metaflow.build_graph(value)])
    if state.pipeline_declarations:
        run_graphs(state, [airflow.build_graph(state)])
        run_graphs(state, [dagster.build_graph(state)])


def _is_flow_class(value: UserClass) -> bool:
    return any((base.package, base.simple_name) == ("metaflow", "FlowSpec") for base in value.library_bases)


CONSTRUCTORS.update(_HANDLERS)
DECORATOR_PACKAGES.update(_HANDLERS.keys() - {"kedro", "metaflow"})
PROGRAM_FINALIZERS.append(run_pipelines)
