"""The methods that libraries call on user-defined estimators and networks."""

from mllint.domain.calls import LibraryCall
from mllint.domain.values import Namespace, Value

USER_FIT_METHODS = ("fit", "fit_transform", "partial_fit")
FORWARD_METHOD = "forward"
NETWORK_METHODS = (FORWARD_METHOD, "call")  # PyTorch and Keras call these


def has_transformer_methods(instance: Namespace) -> bool:
    return instance.has_member("transform") and any(map(instance.has_member, USER_FIT_METHODS))


def is_inherited_fit_transform(instance: Namespace, call: LibraryCall) -> bool:
    return call.name == "fit_transform" and has_transformer_methods(instance)


def call_inherited_fit_transform(instance: Namespace, call: LibraryCall) -> Value:
    call.execution_context.invoke_method(instance, "fit", call.args, call.site, call.kwargs)
    return call.execution_context.invoke_method(instance, "transform", call.args[:1], call.site)
