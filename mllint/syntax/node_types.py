"""LibCST's node types as structs, which are fast to import and to construct."""

from typing import ClassVar, cast

from msgspec import Struct, defstruct

from mllint.syntax.trivia_fields import get_trivia_fields

_BINARY_OPERATOR_SYMBOLS = {
    "Add": "+",
    "Subtract": "-",
    "Multiply": "*",
    "Divide": "/",
    "FloorDivide": "//",
    "Modulo": "%",
    "Power": "**",
    "MatrixMultiply": "@",
    "BitAnd": "&",
    "BitOr": "|",
    "BitXor": "^",
    "LeftShift": "<<",
    "RightShift": ">>",
}
_SYMBOL_BY_OPERATOR_NAME = {
    **_BINARY_OPERATOR_SYMBOLS,
    "Equal": "==",
    "NotEqual": "!=",
    "LessThan": "<",
    "LessThanEqual": "<=",
    "GreaterThan": ">",
    "GreaterThanEqual": ">=",
    "In": "in",
    "NotIn": "not in",
    "Is": "is",
    "IsNot": "is not",
    "Minus": "-",
    "Plus": "+",
    "BitInvert": "~",
    "Not": "not",
    "And": "and",
    "Or": "or",
    **{f"{name}Assign": symbol for name, symbol in _BINARY_OPERATOR_SYMBOLS.items()},
}
# The fields of each node in source order. Quoted text is given where it starts or ends a node, or could be
# taken for the start of the next.
_NODE_SHAPES = {
    "Name Integer Float Imaginary SimpleString FormattedStringText TemplatedStringText": "value",
    "FormattedString TemplatedString": "start parts end",
    "FormattedStringExpression TemplatedStringExpression": "'{' expression conversion format_spec '}'",
    "ConcatenatedString": "left right",
    "Ellipsis": "'...'",
    "Attribute": "value attr",
    "Call": "func '(' args ')'",
    "Arg": "star keyword value",
    "Subscript": "value '[' slice ']'",
    "SubscriptElement": "slice",
    "Index": "star value",
    "Slice": "lower upper step",
    "BinaryOperation BooleanOperation": "left operator right",
    "UnaryOperation": "operator expression",
    "Comparison": "left comparisons",
    "ComparisonTarget": "operator comparator",
    "IfExp": "body test orelse",
    "NamedExpr": "target value",
    "Await": "'await' expression",
    "Yield": "'yield' value",
    "Lambda": "'lambda' params body",
    "Tuple": "elements",
    "List": "'[' elements ']'",
    "Set Dict": "'{' elements '}'",
    "Element": "value comma",
    "StarredElement": "lpar '*' value rpar comma",
    "DictElement": "key value",
    "GeneratorExp": "elt for_in",
    "ListComp": "'[' elt for_in ']'",
    "SetComp": "'{' elt for_in '}'",
    "DictComp": "'{' key value for_in '}'",
    "StarredDictComp": "'{' value for_in '}'",
    "CompFor": "target iter ifs inner_for_in",
    "CompIf": "test",
    "Parameters": "posonly_params params star_arg kwonly_params star_kwarg",
    "Param": "name annotation default",
    "ParamStar ImportStar": "'*'",
    "Expr StarredDictElement MatchValue MatchSingleton MatchSequenceElement": "value",
    "Assign": "targets value",
    "AssignTarget": "target",
    "AnnAssign": "target annotation value",
    "Annotation": "annotation",
    "AugAssign": "target operator value",
    "Assert": "'assert' test msg",
    "Del": "'del' target",
    "Return": "'return' value",
    "Raise": "'raise' exc cause",
    "From": "item",
    "Pass": "'pass'",
    "Break": "'break'",
    "Continue": "'continue'",
    "Global": "'global' names",
    "Nonlocal": "'nonlocal' names",
    "Import LazyImport": "'import' names",
    "ImportFrom LazyImportFrom": "'from' relative module lpar names rpar",
    "ImportAlias": "name asname",
    "AsName NameItem MatchStar TypeVarTuple ParamSpec": "name",
    "TypeAlias": "'type' name type_parameters value",
    "TypeParameters": "'[' params",
    "TypeParam": "param default",
    "TypeVar": "name bound",
    "Module SimpleStatementLine Else Finally": "body",
    "IndentedBlock SimpleStatementSuite": "':' body",
    "If While": "test body orelse",
    "For": "target iter body orelse",
    "With": "asynchronous 'with' lpar items rpar body",
    "WithItem": "item asname",
    "Try TryStar": "'try' body handlers orelse finalbody",
    "ExceptHandler ExceptStarHandler": "type name body",
    "FunctionDef": "decorators asynchronous 'def' name type_parameters '(' params returns body",
    "ClassDef": "decorators 'class' name type_parameters lpar bases keywords rpar body",
    "Decorator": "decorator",
    "Match": "'match' subject cases",
    "MatchCase": "'case' pattern guard body",
    "MatchAs": "pattern name",
    "MatchOr MatchTuple": "patterns",
    "MatchOrElement": "pattern separator",
    "MatchList": "lbracket patterns rbracket",
    "MatchMapping": "'{' elements rest '}'",
    "MatchMappingElement MatchKeywordElement": "key pattern",
    "MatchClass": "cls '(' patterns kwds ')'",
    **{name: " ".join(map(repr, symbol.split())) for name, symbol in _SYMBOL_BY_OPERATOR_NAME.items()},
}
# These tokens are most of a tree and are never inspected, so each is represented by its text.
TOKEN_TEXTS = {
    **dict.fromkeys(("SimpleWhitespace", "ParenthesizedWhitespace", "TrailingWhitespace", "Newline"), ""),
    **dict.fromkeys(("EmptyLine", "Comment", "Colon", "Semicolon", "AssignEqual", "ParamSlash"), ""),
    **dict.fromkeys(("LeftCurlyBrace", "RightCurlyBrace"), ""),
    "LeftParen": "(",
    "RightParen": ")",
    "LeftSquareBracket": "[",
    "RightSquareBracket": "]",
    "Comma": ",",
    "Dot": ".",
    "Asynchronous": "async",
}


class SyntaxNode(Struct, eq=False, gc=False):
    """The base class of nodes. Trees have no reference cycles, so garbage collection is disabled."""

    shape: ClassVar[tuple[str, ...]]
    fields: ClassVar[tuple[str, ...]]


def _create_node_type(name: str, shape: list[str]) -> type[SyntaxNode]:
    fields = tuple(dict.fromkeys([*filter(str.isidentifier, shape), "lpar", "rpar"]))
    field_specs = [
        (field, object, None)
        for field in (*fields, *get_trivia_fields(name, name in _SYMBOL_BY_OPERATOR_NAME))
    ]
    node_type = defstruct(
        name, field_specs, bases=(SyntaxNode,), namespace={"shape": tuple(shape), "fields": fields}
    )
    return cast(type[SyntaxNode], node_type)


NODE_TYPES = {
    name: _create_node_type(name, parts.split())
    for names, parts in _NODE_SHAPES.items()
    for name in names.split()
}
OPERATOR_SYMBOLS: dict[type, str] = {
    NODE_TYPES[name]: symbol for name, symbol in _SYMBOL_BY_OPERATOR_NAME.items()
}
