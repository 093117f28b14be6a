"""Converts IPython syntax to plain Python, preserving line numbers."""

import re

from mllint.sources.lexing import build_logical_line_pattern, find_statement_end

RUN_FUNCTION_NAME = "__mllint_run__"
UNKNOWN_NAME = "__mllint_unknown__"

PYTHON_CELL_MAGICS = frozenset(
    ("time", "timeit", "capture", "prun", "memit", "debug", "python", "python3", "pypy", "px", "pyspark")
)
_DATABRICKS_LANGUAGES = frozenset(("md", "sql", "sh", "scala", "r", "fs"))
_FIRST_MAGIC_PATTERN = re.compile(r"(?:[ \t]*+(?:#.*+)?\n)*+[ \t]*(%%?)(\w+)[ \t]*(.*)")

# IPython accepts these without `%`. The lookahead keeps `run = 1` and `time - start` as Python.
_AUTOMAGIC_PATTERN = (
    r"(?:pip3?|conda|mamba|cd|ls|cat|mkdir|rm|cp|mv|run|time|timeit|matplotlib|pylab|(?:re)?load_ext)[ \t]+"
    r"""(?!(?:in|is|if|and|or|not|for)\b)(?=[\w"'~$]|\.[./]|\.$|/\w|--?[a-zA-Z])"""
)
_ASSIGNMENT_TARGETS_PATTERN = r"[\w.]++(?:[ \t]*,[ \t]*[\w.]++)*+[ \t]*=[ \t]*"
_HELP_PATTERN = r"[\w.*]++\?\??[ \t]*$"
_MAGIC_PATTERN = rf"[%!?]|{_AUTOMAGIC_PATTERN}|{_HELP_PATTERN}"
_MAGIC_LINE_PATTERN = re.compile(
    rf"^([ \t]*+)(?:({_ASSIGNMENT_TARGETS_PATTERN})(?=[%!])|(?={_MAGIC_PATTERN}))((?:.*\\\n)*.*)",
    re.MULTILINE,
)
# Every magic matches one of these. Each starts with a literal, which makes the search fast.
_PREFILTER_PATTERNS = [
    re.compile(pattern)
    for pattern in (rf"\n[ \t]*+(?:[%!?]|{_AUTOMAGIC_PATTERN})", r"=[ \t]*+[%!]", r"\?[ \t]*+(?![^\n])")
]
_PYTHON_LINES_PATTERN = (
    rf"(?m)(?:(?![ \t]*+(?:{_ASSIGNMENT_TARGETS_PATTERN}[%!]|{_MAGIC_PATTERN}))"
    rf"(?s:{build_logical_line_pattern(4)}))*+"
)
_BULK_SKIP_MIN_CHARACTERS = 20_000  # for shorter text, compiling the pattern costs more than it saves
_TIMING_MAGIC_PATTERN = (
    r"%?(?:time|timeit|prun|memit)(?:[ \t]+(?:-[nrpsl][ \t]*\w+|-[oqtc]\b))*[ \t]+(?=[^\s#])"
)
_COMPOUND_STATEMENT_PATTERN = r"(?:for|while|if|with|try|async)\b"
_RUN_MAGIC_PATTERN = r"""%?run(?:[ \t]+-[a-zA-Z]\w*)*[ \t]+(?:"([^"\n]+)"|'([^'\n]+)'|([^\s\\]+))"""


def is_python_cell(text: str) -> bool:
    """Return False if `text` starts with a non-Python magic such as `%%bash` or `%%writefile`."""
    magic = _FIRST_MAGIC_PATTERN.match(text)
    if magic is None:
        return True
    if magic[1] == "%%":
        return magic[2] in PYTHON_CELL_MAGICS
    return magic[2] not in _DATABRICKS_LANGUAGES or bool(magic[3])


def strip_cell_indent(text: str, column_shifts: dict[int, int]) -> str:
    """Remove the first line's indentation from each line, as IPython does, updating `column_shifts`."""
    indent_match = re.match(r"(?:[ \t]*+(?:#.*+|%%.*+)?\n)*+([ \t]*)", text)
    if indent_match is None or not (indent := indent_match[1]):
        return text
    lines = text.split("\n")
    column_shifts.update(
        (line_number, len(indent)) for line_number, line in enumerate(lines, 1) if line.startswith(indent)
    )
    return "\n".join(line.removeprefix(indent) for line in lines)


def replace_magics(text: str, column_shifts: dict[int, int]) -> str:
    """Replace each magic in `text` with its Python code, if any, updating `column_shifts`."""
    if not any(pattern.search(f"\n{text}") for pattern in _PREFILTER_PATTERNS):
        return text
    segments: list[str] = []
    copied_offset = 0
    scanned_offset = (
        python_lines.end()
        if len(text) > _BULK_SKIP_MIN_CHARACTERS and (python_lines := re.match(_PYTHON_LINES_PATTERN, text))
        else 0
    )
    while magic := _MAGIC_LINE_PATTERN.search(text, scanned_offset):
        while scanned_offset < magic.start():
            scanned_offset = find_statement_end(text, scanned_offset) + 1
        if scanned_offset > magic.start():
            continue  # inside a string or brackets, where `%` and `!=` are Python
        indent, targets, command = magic.groups("")
        start = magic.start(3)
        segments.append(text[copied_offset:start])
        if timing_match := re.match(_TIMING_MAGIC_PATTERN, command):
            copied_offset = start + timing_match.end()
            if targets:
                segments.append(" " * timing_match.end())
            elif re.match(_COMPOUND_STATEMENT_PATTERN, command[timing_match.end() :]):
                line = text.count("\n", 0, start) + 1
                column_shifts[line] = column_shifts.get(line, 0) + timing_match.end()
            elif command[timing_match.end()] in "!%":
                segments.append("pass #")
            else:
                segments.append("pass;".ljust(timing_match.end()))
            scanned_offset = (
                magic.end() + 1 if segments[-1] == "pass #" else find_statement_end(text, copied_offset) + 1
            )
            continue
        if targets:
            replacement = UNKNOWN_NAME
        elif run_match := re.match(_RUN_MAGIC_PATTERN, command):
            script = run_match[run_match.lastindex or 0].replace("\\", "/").replace('"', "")
            replacement = f'{RUN_FUNCTION_NAME}("{script}")'
        else:
            replacement = "pass" if indent else ""
        segments.append(replacement + "\n" * command.count("\n"))
        copied_offset = magic.end()
        scanned_offset = copied_offset + 1
        if scanned_offset > len(text):
            break
    return "".join(segments) + text[copied_offset:]
