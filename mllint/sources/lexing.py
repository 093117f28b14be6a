"""Lexical patterns and scans for Python text that may be syntactically invalid."""

import re

# Unterminated strings match too, so that no scan backtracks. Compile with DOTALL.
STRING_PATTERN = "|".join(
    (
        r"'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?",
        r'"""(?:[^"\\]++|\\.|"(?!""))*+(?:""")?',
        r"'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+'?",
        r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"?',
    )
)
COMMENT_PATTERN = r"\#[^\n]*+"


def build_bracket_pattern(string: str, depth: int) -> str:
    """Return a DOTALL pattern for brackets that contain `string` and up to `depth` nested brackets."""
    inner = f"|{build_bracket_pattern(string, depth - 1)}" if depth else ""
    plain = r"""[^'"\#()\[\]{}]*+"""
    return rf"[(\[{{]{plain}(?:(?:{string}|{COMMENT_PATTERN}{inner}){plain})*+[)\]}}]"


def build_logical_line_pattern(depth: int) -> str:
    """Return a DOTALL pattern for a logical line.

    It fails on unclosed brackets and on those nested beyond `depth`. Each level is slow to compile.
    """
    brackets = build_bracket_pattern(STRING_PATTERN, depth)
    return rf"""(?:[^'"\#\\()\[\]{{}}\n]++|{STRING_PATTERN}|{COMMENT_PATTERN}|\\.|{brackets})*+\n"""


def _build_simple_f_string_pattern(quote: str, other_quote: str) -> str:
    """Return a pattern for an f-string that does not nest `quote`, as Python 3.12 and later allow."""
    field = rf"""\{{(?:[^'"{{}}\#\n]++|{other_quote}[^'"\\\n]*+{other_quote})*+\}}"""
    return rf"{quote}(?!{quote})(?:[^{quote}\\{{\n]++|\\[^{{]|{field})*+{quote}"


_SIMPLE_STRING_PATTERN = "|".join(
    (
        rf"(?<![fFtT])(?<![fFtT][rR])(?:{STRING_PATTERN})",
        _build_simple_f_string_pattern("'", '"'),
        _build_simple_f_string_pattern('"', "'"),
    )
)
# A logical line, if it is easy to delimit. Compile with DOTALL.
SIMPLE_LINE_PATTERN = (
    rf"""(?:[^'"\#\\()\[\]{{}}\n]++|{_SIMPLE_STRING_PATTERN}|"""
    rf"{build_bracket_pattern(_SIMPLE_STRING_PATTERN, 3)})++(?=[\n\#]|\Z)"
)

_NOT_CODE = rf"(?s){COMMENT_PATTERN}|{STRING_PATTERN}"
_NEXT_DELIMITER_PATTERN = (
    rf"""(?s)(?:[^'"\#\\()\[\]{{}}\n]++|{STRING_PATTERN}|{COMMENT_PATTERN}|\\.?)*+(.?)"""
)


def normalize_newlines(text: str) -> str:
    """End lines with LF. Unlike `str.splitlines`, Python ends no line at a form feed or U+2028."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def find_statement_end(code: str, start: int) -> int:
    """Return the offset of the newline that ends the logical line at `start`, or else `len(code)`."""
    depth = 0
    for match in re.compile(_NEXT_DELIMITER_PATTERN).finditer(code, start):
        delimiter = match[1]
        if delimiter == "\n":
            if depth <= 0:
                return match.start(1)
        elif delimiter:
            depth += 1 if delimiter in "([{" else -1
    return len(code)


def strip_comments_and_strings(code: str) -> str:
    """A string with a `{` is kept, because the fields of an f-string hold code."""
    return re.sub(_NOT_CODE, lambda token: token[0] if token[0][0] != "#" and "{" in token[0] else " ", code)


def find_identifiers(code: str) -> set[str]:
    return set(re.findall(r"\w+", strip_comments_and_strings(code)))


def to_line_and_column(code: str, offset: int) -> tuple[int, int]:
    """Return the 1-based line and column of `offset` in `code`."""
    return code.count("\n", 0, offset) + 1, offset - code.rfind("\n", 0, offset)
