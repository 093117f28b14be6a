"""Calls: argument binding, user-defined functions and classes, and dispatch to library models."""

from collections.abc import Mapping, Sequence

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.joins import join_all_values
from mllint.domain.sites import Site
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    DictValue,
    ExternalName,
    Namespace,
    SequenceValue,
    UnionValue,
    Value,
    resolve_lazy_import,
)
from mllint.interpreter.call_policy import enter_function
from mllint.interpreter.expressions import create_placeholder, register_expression
from mllint.interpreter.objects import (
    MISSING,
    BoundMethod,
    CallFrame,
    LexicalScope,
    SuperProxy,
    UserClass,
    UserFunction,
    UserInstance,
    UserModule,
)
from mllint.interpreter.state import EXPRESSION_HANDLERS, InterpreterState
from mllint.semantics import dispatch
from mllint.semantics.coercion import wrap_data
from mllint.semantics.estimators import protocols
from mllint.semantics.estimators.construction import construct_library_object
from mllint.semantics.estimators.scoring import evaluate_unknown_metric, is_metric_name
from mllint.semantics.python.iteration import get_known_items
from mllint.syntax import nodes as cst


@register_expression(cst.Call)
def _evaluate_call(state: InterpreterState, node: cst.Call) -> Value:
    func = node.func
    receiver_node = func.value if type(func) is cst.Attribute else func
    receiver = EXPRESSION_HANDLERS[type(receiver_node)](state, receiver_node)  # inlined: this is a hot path
    args: list[Value] = []
    kwargs: dict[str, Value] = {}
    for argument in node.args:
        expression = argument.value
        value = EXPRESSION_HANDLERS[type(expression)](state, expression)
        if argument.keyword:
            kwargs[argument.keyword.value] = value
        elif not argument.star:
            args.append(value)
        elif argument.star == "*":
            items = get_known_items(value)
            args += [value] if items is None else items
        else:
            _unpack_keyword_arguments(value, kwargs)
    frame = state.frame
    site = Site(frame.block, node, frame.statement, frame.caller)
    if type(func) is cst.Attribute:
        call = LibraryCall(state, site, func.attr.value, args, kwargs)
        if type(receiver) is DataReference or type(receiver) is ExternalName:
            return dispatch.call_library_method(receiver, call)
        return call_method(state, receiver, call)
    if type(receiver) is ExternalName and receiver != _SUPER_BUILTIN and receiver != _RUN_MAGIC:
        return dispatch.call_external(receiver, LibraryCall(state, site, receiver.simple_name, args, kwargs))
    return call_value(state, receiver, LibraryCall(state, site, "", args, kwargs))


def _unpack_keyword_arguments(value: Value, kwargs: dict[str, Value]) -> None:
    if isinstance(value, DictValue):
        kwargs.update({key: item for key, item in value.entries.items() if isinstance(key, str)})
    if not isinstance(value, DictValue) or value.is_open:
        kwargs["**"] = value


def call_value(state: InterpreterState, callee: Value, call: LibraryCall) -> Value:
    if state.has_annotations and isinstance(callee, (UserFunction, UserClass)):
        module = callee.closure.module if isinstance(callee, UserFunction) else callee.module
        if (
            annotated_result := dispatch.call_annotated_callable(f"{module.name}.{callee.name}", call)
        ) is not None:
            return annotated_result
    if isinstance(callee, UserFunction):
        return call_function(state, callee, call)
    if isinstance(callee, BoundMethod):
        return _call_bound_method(state, callee, call)
    if isinstance(callee, UserClass):
        return instantiate_class(state, callee, call)
    if isinstance(callee, UserInstance):
        if callee.has_member("__call__"):
            return call_method(state, callee, call.derive_call("__call__", call.args))
        class_name = callee.user_class.name
        is_loss_module = is_metric_name(class_name) or callee.name.endswith(("criterion", "loss_fn"))
        if is_loss_module and (score := evaluate_unknown_metric(class_name, call)):
            return wrap_data(score)
        return dispatch.call_library_value(callee.library_base or UNKNOWN, call)
    if isinstance(callee, UnionValue):
        return state.map_alternatives(callee.members, lambda member: call_value(state, member, call))
    if callee == _SUPER_BUILTIN:
        active_call = state.frame.call_stack[-1] if state.frame.call_stack else None
        owner = active_call and active_call.function.owner_class
        return (
            SuperProxy(active_call.receiver, owner)
            if active_call and owner and isinstance(active_call.receiver, UserInstance)
            else UNKNOWN
        )
    if callee == _RUN_MAGIC:
        return state.run_script(call.get_argument(0))
    return dispatch.call_library_value(callee, call)


_PYDANTIC_CONSTRUCTORS = ("model_validate", "parse_obj")
_SUPER_BUILTIN = ExternalName.from_qualified_name("builtins.super")
_RUN_MAGIC = ExternalName.from_qualified_name("mllint.run")


def call_method(state: InterpreterState, receiver: Value, call: LibraryCall) -> Value:
    if type(receiver) is UnionValue:
        return state.map_alternatives(receiver.members, lambda member: call_method(state, member, call))
    if not isinstance(receiver, Namespace):
        return dispatch.call_library_method(receiver, call)
    if (
        type(receiver) is UserClass
        and call.name in _PYDANTIC_CONSTRUCTORS
        and not receiver.has_member(call.name)
    ):
        fields: dict[str, Value] = {}
        _unpack_keyword_arguments(call.get_argument(0, "obj"), fields)
        return instantiate_class(state, receiver, call.derive_call("", (), fields))
    instance = receiver.instance if isinstance(receiver, SuperProxy) else receiver
    if not isinstance(instance, UserInstance):
        return call_value(state, get_member(state, receiver, call.name, None), call)
    is_user_defined = (
        instance.user_class.lookup_member(call.name, receiver.current_class) is not MISSING
        if isinstance(receiver, SuperProxy)
        else instance.has_member(call.name)
    )
    is_network_call = call.name == protocols.FORWARD_METHOD and instance.library_base is not None
    if is_user_defined and not is_network_call:
        return call_value(state, get_member(state, receiver, call.name, None), call)
    if protocols.is_inherited_fit_transform(instance, call):
        return protocols.call_inherited_fit_transform(instance, call)
    if call.name == "__deepcopy__":
        duplicate = UserInstance(instance.user_class)
        duplicate.names.update(instance.names)
        duplicate.library_base = instance.library_base and dispatch.call_library_method(
            instance.library_base, call
        )
        return duplicate
    if instance.library_base is None:
        return UNKNOWN if call.name == "__init__" else dispatch.call_library_value(UNKNOWN, call)
    if isinstance(instance.library_base, (LibraryObject, DataReference)):
        instance.library_base.name = instance.name
    result = dispatch.call_library_method(instance.library_base, call)
    return instance if result is instance.library_base else result


def get_member(state: InterpreterState, owner: Value, name: str, node: cst.CSTNode | None) -> Value:
    if type(owner) is UnionValue:
        return join_all_values(get_member(state, member, name, node) for member in owner.members)
    if not isinstance(owner, Namespace):
        return dispatch.get_library_attribute(
            owner, LibraryCall(state, state.create_site(node) if node else state.frame.statement, name)
        )
    if name in owner.names and not isinstance(owner, UserClass):
        return resolve_lazy_import(owner.names[name])
    if isinstance(owner, UserModule):
        return state.load_submodule(owner, name)
    if isinstance(owner, UserClass):
        member = owner.lookup_member(name)
        is_bound = isinstance(member, UserFunction) and "classmethod" in member.decorators
        return (
            BoundMethod(member, owner)
            if is_bound and isinstance(member, UserFunction)
            else UNKNOWN
            if member is MISSING
            else member
        )
    if isinstance(owner, SuperProxy):
        return _get_instance_member(state, owner.instance, name, owner.current_class)
    return _get_instance_member(state, owner, name, None) if isinstance(owner, UserInstance) else UNKNOWN


def _get_instance_member(
    state: InterpreterState, instance: UserInstance, name: str, after: UserClass | None
) -> Value:
    member = instance.user_class.lookup_member(name, after)
    if member is MISSING:
        if (
            instance.library_base is not None
            and (inherited := get_member(state, instance.library_base, name, None)) is not UNKNOWN
        ):
            return inherited
        instance.names[name] = create_placeholder(state, name, instance, state.frame.statement)
        return instance.names[name]
    if not isinstance(member, UserFunction) or "staticmethod" in member.decorators:
        return member
    if not member.decorators.isdisjoint(("property", "cached_property")):
        return call_function(state, member, LibraryCall(state, state.frame.statement, name, [instance]))
    return BoundMethod(member, instance.user_class if "classmethod" in member.decorators else instance)


def is_transformer(value: Value) -> bool:
    return isinstance(value, UserInstance) and protocols.has_transformer_methods(value)


def _call_bound_method(state: InterpreterState, bound: BoundMethod, call: LibraryCall) -> Value:
    """Call `bound`. State that a user-defined transformer learns is attributed to its `fit` call."""
    function, receiver = bound.function, bound.receiver
    method_call = call.derive_call(call.name, [receiver, *call.args])
    if (
        state.frame.enclosing_fit
        or function.name not in protocols.USER_FIT_METHODS
        or not is_transformer(receiver)
    ):
        return call_function(state, function, method_call)
    assert isinstance(receiver, UserInstance)
    features = call.get_argument(0, "X")
    data_name = features.get_named_data().name if isinstance(features, DataReference) else ""
    with state.enter_fit(call.site, receiver.name or receiver.user_class.name, data_name):
        return call_function(state, function, method_call)


def instantiate_class(state: InterpreterState, user_class: UserClass, call: LibraryCall) -> Value:
    instance = user_class.latest_instance = UserInstance(user_class)
    inherited_arguments = call if not user_class.has_member("__init__") else call.derive_call("", (), {})
    bases = (construct_library_object(base, inherited_arguments) for base in user_class.library_bases)
    instance.library_base = next((base for base in bases if base is not None), None)
    if user_class.has_member("__init__"):
        call_method(state, instance, call.derive_call("__init__", call.args))
    elif user_class.fields:
        instance.names.update({**dict(zip(user_class.fields, call.args, strict=False)), **call.kwargs})
        if any(base.simple_name == "NamedTuple" for base in user_class.library_bases):
            instance.tuple_value = SequenceValue(
                tuple(get_member(state, instance, field, None) for field in user_class.fields)
            )
        if user_class.has_member("__post_init__"):
            call_method(state, instance, call.derive_call("__post_init__", (), {}))
    return instance


def call_function(state: InterpreterState, function: UserFunction, call: LibraryCall) -> Value:
    return enter_function(state, function, call, _execute_function)


def _execute_function(state: InterpreterState, function: UserFunction, call: LibraryCall) -> Value:
    state.entered_functions[function.node] = function
    scope = LexicalScope(function.closure)
    _bind_parameters(state, function, scope, call.args, call.kwargs)
    call_frame = CallFrame(function, call.args[0] if function.owner_class and call.args else None)
    with state.enter_frame(
        scope=scope, block=function.block, call_stack=(*state.frame.call_stack, call_frame)
    ):
        if isinstance(function.node, cst.Lambda):
            state.step_count += 1
            return state.evaluate_expression(function.node.body)
        state.frame.caller = call.site
        state.execute_statements(function.node.body.body)
    if call_frame.yielded_values:
        return SequenceValue(tuple(call_frame.yielded_values), is_open=True, loops=state.frame.loops)
    return join_all_values(call_frame.return_values) if call_frame.return_values else None


def _bind_parameters(
    state: InterpreterState,
    function: UserFunction,
    scope: LexicalScope,
    args: Sequence[Value],
    kwargs: Mapping[str, Value],
) -> None:
    params, names = function.node.params, scope.names
    positional = [*params.posonly_params, *params.params]
    names.update(zip([param.name.value for param in positional], args, strict=False))
    remaining_kwargs = dict(kwargs)
    for param in (*positional[len(args) :], *params.kwonly_params):
        name = param.name.value
        if name in remaining_kwargs:
            names[name] = remaining_kwargs.pop(name)
        elif name in function.defaults and "**" not in kwargs:
            names[name] = function.defaults[name]
        else:
            site = Site(function.block, param, state.frame.statement, state.frame.caller)
            names[name] = create_placeholder(state, name, scope, site)
    if type(params.star_arg) is cst.Param:
        names[params.star_arg.name.value] = SequenceValue(tuple(args[len(positional) :]))
    if params.star_kwarg:
        is_open = remaining_kwargs.pop("**", MISSING) is not MISSING
        names[params.star_kwarg.name.value] = DictValue(dict(remaining_kwargs.items()), is_open)
