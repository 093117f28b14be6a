"""Prevents file names and code from being interpreted by the terminal or log that shows them."""

import re

# Control characters, line separators, direction overrides, and the surrogates of undecodable file names.
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str) -> str:
    """Return `text` on one line, with each control character replaced by its Python escape."""
    return _CONTROL_CHARACTER_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text)
