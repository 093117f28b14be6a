"""MLflow's saved, logged and registered models as artifacts. Run IDs and versions are not distinguished."""

import re

from mllint.domain.calls import LibraryCall
from mllint.domain.values import UNKNOWN, DictValue, HandlerResult, Value
from mllint.semantics.python.strings import concatenate_strings, to_normalized_path
from mllint.semantics.registry import register_function
from mllint.semantics.tabular.file_io import handle_read_object, save_artifact

_MODEL_KEYWORDS = ("sk_model", "xgb_model", "lgb_model", "cb_model", "pytorch_model", "model")
_LOGGED_PREFIX = "runs:/any/"
_RUN_PATTERN = re.compile(r"^runs:/[^/]+/")
_VERSION_PATTERN = re.compile(r"^(models:/[^/@]+)[/@].*")


@register_function("mlflow", "save_model")
def _handle_save_model(call: LibraryCall) -> Value:
    save_artifact(call.get_argument(1, "path", default=UNKNOWN), call.get_argument(0, *_MODEL_KEYWORDS), call)
    return None


@register_function("mlflow", "log_model")
def _handle_log_model(call: LibraryCall) -> Value:
    model = call.get_argument(0, *_MODEL_KEYWORDS)
    uri = concatenate_strings(
        [_LOGGED_PREFIX, call.get_argument(1, "artifact_path", "name", default=UNKNOWN)]
    )
    save_artifact(uri, model, call)
    if (name := call.get_argument(None, "registered_model_name")) is not None:
        save_artifact(concatenate_strings(["models:/", name]), model, call)
    return DictValue({"model_uri": uri}, is_open=True)


@register_function("mlflow", "load_model")
def _handle_load_model(call: LibraryCall) -> HandlerResult:
    uri = to_normalized_path(call.get_argument(0, "model_uri", default=UNKNOWN))
    path = _VERSION_PATTERN.sub(r"\1", _RUN_PATTERN.sub(_LOGGED_PREFIX, uri)) if uri else UNKNOWN
    return handle_read_object(call.derive_call(call.name, [path], {}))
