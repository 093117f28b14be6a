"""S3 objects as artifacts, under the `s3://bucket/key` URLs that pandas accepts too."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import ContainerKind
from mllint.domain.values import UNKNOWN, DictValue, HandlerResult, Value
from mllint.semantics.python.strings import PathValue, join_path, to_normalized_path
from mllint.semantics.registry import register_function
from mllint.semantics.tabular.file_io import load_artifact, save_artifact


class S3Client(LibraryObject):
    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name == "upload_file":
            _copy_artifact(call.get_argument(0, "Filename"), _get_object_url(call, 1), call)
        elif call.name == "put_object":
            _copy_artifact(call.get_argument(None, "Body"), _get_object_url(call, 0), call)
        elif call.name == "download_file":
            _copy_artifact(_get_object_url(call, 0), call.get_argument(2, "Filename"), call)
        elif call.name == "get_object":
            return DictValue({"Body": _get_object_url(call, 0)}, is_open=True)
        return UNKNOWN


def _get_object_url(call: LibraryCall, bucket_index: int) -> PathValue:
    bucket = call.get_argument(bucket_index, "Bucket", default=UNKNOWN)
    return join_path(["s3:", bucket, call.get_argument(bucket_index + 1, "Key", default=UNKNOWN)])


def _copy_artifact(source: Value, destination: Value, call: LibraryCall) -> None:
    value = load_artifact(source, call.derive_call(call.name, (), {}), ContainerKind.UNKNOWN)
    if to_normalized_path(source) in call.execution_context.saved_files:
        save_artifact(destination, value, call)


@register_function("boto3", "client")
def _handle_client(call: LibraryCall) -> Value:
    return S3Client() if call.get_argument(0, "service_name") == "s3" else UNKNOWN
