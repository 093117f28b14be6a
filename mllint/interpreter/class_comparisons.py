"""Decides comparisons of an instance's class with a user-defined class, such as `type(self) is Base`."""

from mllint.domain.values import DataReference
from mllint.interpreter.objects import LexicalScope, UserClass, UserInstance
from mllint.interpreter.syntax_queries import get_display_name
from mllint.syntax import nodes as cst


def is_different_class(node: cst.BaseExpression, user_class: UserClass, scope: LexicalScope) -> bool:
    """Return whether `node` is `name.__class__` or `type(name)`, and is provably not `user_class`."""
    if type(node) is cst.Attribute and node.attr.value == "__class__":
        subject = node.value
    elif type(node) is cst.Call and get_display_name(node.func) == "type" and len(node.args) == 1:
        subject = node.args[0].value
    else:
        return False
    if type(subject) is not cst.Name or not (defining_scope := scope.find_defining_scope(subject.value)):
        return False
    instance = defining_scope.names[subject.value]
    if not isinstance(instance, UserInstance):
        return False
    # Reading `__class__` stores a placeholder. Any other value was assigned by the program.
    is_reassigned = not isinstance(instance.names.get("__class__"), DataReference | None)
    # The instance on which uncalled methods run also represents the subclasses of its class.
    return not is_reassigned and instance.user_class not in user_class.mro
