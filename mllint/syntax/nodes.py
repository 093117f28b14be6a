"""The names of `libcst` that the parser and the visitor use. They are type-checked as the real ones."""

from typing import TYPE_CHECKING

from mllint.syntax.node_types import NODE_TYPES, TOKEN_TEXTS, SyntaxNode

if TYPE_CHECKING:
    from libcst import *  # noqa: F403
else:
    globals().update(NODE_TYPES)
    # `str.format` is the fastest callable that accepts any keywords and returns a constant.
    globals().update({name: text.format for name, text in TOKEN_TEXTS.items()})
    CSTNode = SyntaxNode

    class ParserSyntaxError(Exception):
        def __init__(self, message, *, raw_line, **_):
            self.message, self.raw_line = message, raw_line
