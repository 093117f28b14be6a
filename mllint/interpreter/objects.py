"""Abstract values for user-defined modules, scopes, functions, classes and instances."""

from collections.abc import Hashable, Sequence
from enum import IntEnum, auto

from mllint.domain.values import ExternalName, HeapObject, Namespace, Value
from mllint.syntax import nodes as cst
from mllint.syntax.blocks import CodeBlock


class LexicalScope(Namespace):
    def __init__(self, parent: LexicalScope | None) -> None:
        Namespace.__init__(self)
        self.parent = parent
        self.module: UserModule = parent.module if parent else self  # type: ignore[assignment]
        self.nonlocal_scopes: dict[str, LexicalScope] = {}  # declared `global` or `nonlocal`

    def find_defining_scope(self, name: str) -> LexicalScope | None:
        scope: LexicalScope | None = self
        while scope is not None and name not in scope.names:
            scope = scope.parent
        return scope


class UserModule(LexicalScope):
    def __init__(self, path: str, name: str, is_imported: bool = False) -> None:
        super().__init__(None)
        self.path = path
        self.name = name
        self.is_imported = is_imported
        self.star_imports: list[str] = []  # the libraries imported with `*`


class UserFunction(Namespace):
    decorators: frozenset[str] = frozenset()
    owner_class: UserClass | None = None
    is_error_helper: bool | None = None  # it always raises and reaches no operation; None until computed
    cached_calls: dict[Hashable, tuple[Value, int]] | None = None  # the result and step count, by inputs

    def __init__(self, node: cst.FunctionDef | cst.Lambda, closure: LexicalScope, block: CodeBlock) -> None:
        Namespace.__init__(self)
        self.node = node
        self.closure = closure
        self.block = block
        self.name = node.name.value if isinstance(node, cst.FunctionDef) else "lambda"
        self.defaults: dict[str, Value] = {}

    @property
    def qualified_key(self) -> str:
        """An identifier that is stable across the analyses of a run."""
        return f"{self.block.path}::{self.owner_class.name if self.owner_class else ''}.{self.name}"


class UserClass(Namespace):
    def __init__(self, name: str, bases: Sequence[Value], module: UserModule) -> None:
        super().__init__()
        self.name = name
        self.module = module
        user_bases = [base for base in bases if isinstance(base, UserClass)]
        self.mro: list[UserClass] = list(
            dict.fromkeys([self, *(ancestor for base in user_bases for ancestor in base.mro)])
        )
        self.library_bases: list[ExternalName] = [base for base in bases if isinstance(base, ExternalName)]
        self.library_bases += [library for base in user_bases for library in base.library_bases]
        self.fields: list[str] = [field for base in user_bases for field in base.fields]
        self.latest_instance: UserInstance | None = None

    def lookup_member(self, name: str, after: UserClass | None = None) -> Value:
        """Return member `name` from the MRO, starting after class `after`, or `MISSING` if there is none."""
        start = self.mro.index(after) + 1 if after in self.mro else 0
        for base in self.mro[start:]:
            if name in base.names:
                return base.names[name]
        return MISSING

    def has_member(self, name: str) -> bool:
        return self.lookup_member(name) is not MISSING


class UserInstance(Namespace):
    def __init__(self, user_class: UserClass) -> None:
        super().__init__()
        self.user_class = user_class
        self.tuple_value: Value = None  # set for a `NamedTuple`
        self.library_base: Value = None  # implements the members inherited from a library class
        self.name = ""

    def has_member(self, name: str) -> bool:
        return name in self.names or self.user_class.has_member(name)

    def is_instance_of(self, class_value: Value) -> bool | None:
        if isinstance(class_value, UserClass):
            is_protocol = any(base.simple_name == "Protocol" for base in class_value.library_bases)
            return class_value in self.user_class.mro or (None if is_protocol else False)
        return True if class_value in self.user_class.library_bases else None


class BoundMethod(Namespace):
    def __init__(self, function: UserFunction, receiver: Value) -> None:
        super().__init__()
        self.function = function
        self.receiver = receiver


class SuperProxy(Namespace):
    def __init__(self, instance: UserInstance, current_class: UserClass) -> None:
        super().__init__()
        self.instance = instance
        self.current_class = current_class


class CallFrame:
    """One active function call."""

    def __init__(self, function: UserFunction, receiver: Value) -> None:
        self.function = function
        self.receiver = receiver
        self.return_values: list[Value] = []
        self.yielded_values: list[Value] = []


class ControlTransfer(IntEnum):
    """How a statement exits when it does not fall through."""

    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()
    RAISE = auto()


MISSING = HeapObject()
