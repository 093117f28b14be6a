"""Patterns in the syntax of `.gitignore`, matched as Git matches them: bytewise, one path at a time."""

import os
import re
from collections.abc import Iterable
from functools import cached_property

_CHARACTER_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}
_BRACKET_ITEM = r"(?s)\[:([^\]]*):\]|(\\.|[^\\])(?:-(\\.|[^\\\]]))?"
_NO_MATCH = "(?!)"


class _Pattern:
    def __init__(self, line: str) -> None:
        self.is_negated = line.startswith("!")
        glob = line.removeprefix("!")
        self.is_directory_only = glob.endswith("/")
        glob = glob.removesuffix("/")
        self.is_anchored = "/" in glob
        self._glob = glob.removeprefix("/")
        # The literal ends reject most paths, so few patterns are ever compiled.
        literals = re.split(r"\*+/?|[?\[\]\\]", self._glob)
        self.prefix, self.suffix = literals[0], literals[-1]

    def matches(self, path: str) -> bool:
        return path == self._glob if self.prefix == self._glob else bool(self._regex.fullmatch(path))

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        return re.compile(_translate_glob(self._glob), re.DOTALL)


class PatternList:
    """The lines of one ignore file."""

    def __init__(self, lines: Iterable[str], *, ignore_case: bool = False) -> None:
        self._ignore_case = ignore_case
        stripped = (_strip_trailing_spaces(self._encode(line)) for line in lines if not line.startswith("#"))
        self._patterns = [_Pattern(line) for line in stripped if line][::-1]

    def match_path(self, path: str, is_directory: bool) -> bool | None:
        """Return True if the last pattern that matches excludes `path`, False if it is negated, else None.

        `path` is relative, with `/` as its separator. Its parent directories are not matched.
        """
        path = self._encode(path)
        basename = path.rpartition("/")[2]
        for pattern in self._patterns:
            text = path if pattern.is_anchored else basename
            if (
                text.startswith(pattern.prefix)
                and text.endswith(pattern.suffix)
                and (is_directory or not pattern.is_directory_only)
                and pattern.matches(text)
            ):
                return not pattern.is_negated
        return None

    def _encode(self, text: str) -> str:
        """Return `text` with one character for each of its bytes."""
        encoded = os.fsencode(text)
        return (encoded.lower() if self._ignore_case else encoded).decode("latin-1")


class DirectoryPatterns:
    """Patterns that are relative to `directory`."""

    def __init__(self, directory: str, lines: Iterable[str]) -> None:
        self._prefix = os.path.join(directory, "")
        self._patterns = PatternList(lines)

    def matches(self, path: str, is_directory: bool = False) -> bool:
        """Return whether the patterns exclude the absolute `path` or one of its parent directories."""
        if not path.startswith(self._prefix):
            return False
        relative_path = path.removeprefix(self._prefix).replace(os.sep, "/")
        return any(self._patterns.match_path(parent, True) for parent in list_parents(relative_path)) or bool(
            self._patterns.match_path(relative_path, is_directory)
        )


def list_parents(relative_path: str) -> list[str]:
    """Return `["a", "a/b"]` for `"a/b/c"`."""
    return [relative_path[:index] for index, character in enumerate(relative_path) if character == "/"]


def is_valid_pattern(line: str) -> bool:
    """Return False for a lone `!`, a trailing backslash, and an unclosed or unknown character class."""
    return line.strip() != "!" and (line.startswith("#") or _translate_glob(line) != _NO_MATCH)


def _strip_trailing_spaces(line: str) -> str:
    stripped = line.rstrip(" ")
    backslash_count = len(stripped) - len(stripped.rstrip("\\"))
    return line[: len(stripped) + backslash_count % 2]


def _translate_glob(glob: str) -> str:
    """Return a regular expression for `glob`. An invalid `glob` matches nothing, as in Git."""
    tokens: list[str] = []
    index = 0
    while index < len(glob):
        start, character = index, glob[index]
        index += 1
        if character == "*":
            index = len(glob) - len(glob[index:].lstrip("*"))
            is_globstar = index - start > 1 and (start == 0 or glob[start - 1] == "/")
            if is_globstar and glob.startswith("/", index):
                token, index = "(?:.*/)?", index + 1
                if tokens[-1:] == [token]:
                    continue
            elif is_globstar and (index == len(glob) or glob.startswith("\\/", index)):
                token = ".*"
            else:
                token = "[^/]*"
        elif character == "?":
            token = "[^/]"
        elif character == "[":
            token, index = _translate_bracket(glob, index)
        elif character == "\\":
            token, index = re.escape(glob[index : index + 1]) or _NO_MATCH, index + 1
        else:
            token = re.escape(character)
        if token == _NO_MATCH:
            return token
        tokens.append(token)
    # Between two `*` in one path component the first match is as good as any, which avoids backtracking.
    star_index = None
    for index, token in enumerate(tokens):
        if token == "[^/]*":
            if star_index is not None:
                tokens[star_index], tokens[index] = tokens[star_index][:-5] + "(?>[^/]*?", f"){token}"
            star_index = index
        elif token == "/":
            star_index = None
    return "".join(tokens)


def _translate_bracket(glob: str, index: int) -> tuple[str, int]:
    """Translate the bracket expression whose `[` precedes `index`, and return the index after its `]`."""
    is_negated = glob.startswith(("!", "^"), index)
    index += is_negated
    members = ""
    while not (members and glob.startswith("]", index)):
        item = re.compile(_BRACKET_ITEM).match(glob, index)
        if item is None or (item[1] is not None and item[1] not in _CHARACTER_CLASSES):
            return _NO_MATCH, index
        class_name, first, last = item.groups()
        members += _CHARACTER_CLASSES[class_name] if class_name else re.escape(first[-1])
        if last and first[-1] <= last[-1]:
            members += f"-{re.escape(last[-1])}"
        index = item.end()
    return f"(?!/)[{'^' * is_negated}{members}]", index + 1
