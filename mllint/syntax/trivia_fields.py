"""The fields for whitespace and punctuation. LibCST's parser passes them, so a node must take them."""

_WHITESPACE_FIELD_PREFIXES = ("before", "after", "between")  # short for `whitespace_before` and so on
_OPERATOR_TRIVIA = "before between after value"
_DEFINITION_TRIVIA = "leading_lines lines_after_decorators after_name before_colon after_type_parameters"
_TRIVIA_BY_NODE_GROUP = {
    "FormattedStringExpression TemplatedStringExpression": "before_expression after_expression equal",
    "ConcatenatedString": "between",
    "Attribute": "dot",
    "Call": "after_func before_args",
    "Arg": "equal comma after_star after_arg",
    "Subscript": "lbracket rbracket after_value",
    "SubscriptElement ParamStar MatchSequenceElement ImportAlias NameItem WithItem": "comma",
    "Index TypeVarTuple ParamSpec": "after_star",
    "Slice": "first_colon second_colon",
    "IfExp": "before_if after_if before_else after_else",
    "NamedExpr": "before_walrus after_walrus",
    "Await": "after_await",
    "Yield": "after_yield",
    "Lambda": "colon after_lambda",
    "List ListComp TypeParameters": "lbracket rbracket",
    "Set Dict SetComp": "lbrace rbrace",
    "StarredElement": "before_value",
    "DictElement MatchMappingElement": "comma before_colon after_colon",
    "DictComp": "lbrace rbrace before_colon after_colon",
    "StarredDictComp": "lbrace rbrace before_value",
    "CompFor": "asynchronous before after_for before_in after_in",
    "CompIf": "before before_test",
    "Parameters": "posonly_ind",
    "Param": "equal comma star after_star after_param",
    "Expr Assign AugAssign Pass Break Continue": "semicolon",
    "StarredDictElement": "comma before_value",
    "AssignTarget": "before_equal after_equal",
    "AnnAssign": "equal semicolon",
    "Annotation": "before_indicator after_indicator",
    "Assert": "comma after_assert semicolon",
    "Del": "after_del semicolon",
    "Return": "after_return semicolon",
    "Raise": "after_raise semicolon",
    "From": "before_from after_from",
    "Global": "after_global semicolon",
    "Nonlocal": "after_nonlocal semicolon",
    "Import": "semicolon after_import",
    "LazyImport": "semicolon after_lazy after_import",
    "ImportFrom": "semicolon after_from before_import after_import",
    "LazyImportFrom": "semicolon after_lazy after_from before_import after_import",
    "AsName MatchAs": "before_as after_as",
    "MatchStar": "comma before_name",
    "TypeAlias": "after_type after_name after_type_parameters after_equals semicolon",
    "TypeParam": "comma equal star after_star",
    "TypeVar": "colon",
    "Module": "header footer encoding default_indent default_newline has_trailing_newline",
    "SimpleStatementLine": "leading_lines trailing_whitespace",
    "Else Finally Try TryStar": "leading_lines before_colon",
    "IndentedBlock": "header indent footer",
    "SimpleStatementSuite": "leading_whitespace trailing_whitespace",
    "If": "leading_lines before_test after_test",
    "While": "leading_lines after_while before_colon",
    "For": "asynchronous leading_lines after_for before_in after_in before_colon",
    "With": "leading_lines after_with before_colon",
    "ExceptHandler": "leading_lines after_except before_colon",
    "ExceptStarHandler": "leading_lines after_except after_star before_colon",
    "FunctionDef": f"{_DEFINITION_TRIVIA} after_def before_params",
    "ClassDef": f"{_DEFINITION_TRIVIA} after_class",
    "Decorator": "leading_lines after_at trailing_whitespace",
    "Match": "leading_lines after_match before_colon after_colon indent footer",
    "MatchCase": "leading_lines after_case before_if after_if before_colon",
    "MatchMapping": "lbrace rbrace before_rest trailing_comma",
    "MatchKeywordElement": "comma before_equal after_equal",
    "MatchClass": "after_cls before_patterns after_kwds",
}
_TRIVIA_BY_NODE_NAME = {
    name: fields for names, fields in _TRIVIA_BY_NODE_GROUP.items() for name in names.split()
}


def get_trivia_fields(node: str, is_operator: bool) -> list[str]:
    fields = _OPERATOR_TRIVIA if is_operator else _TRIVIA_BY_NODE_NAME.get(node, "")
    return [
        f"whitespace_{field}" if field.startswith(_WHITESPACE_FIELD_PREFIXES) else field
        for field in fields.split()
    ]
