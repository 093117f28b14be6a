"""`[tool.mllint]` in `pyproject.toml`, and rule selection."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple
lazy import tomllib
lazy from difflib import SequenceMatcher

from mllint.domain.user_annotations import UserAnnotations
from mllint.project.ignore_patterns import DirectoryPatterns, is_valid_pattern
from mllint.rule_registry import RULE_PREFIX, RULES, RuleId
from mllint.sources.files import read_bytes

_DEFAULT_RULES = frozenset(rule.id for rule in RULES.values() if not rule.is_opt_in)
# `select` does not disable these, so that a file without findings is known to have been analysed.
_SOURCE_ERROR_RULES = frozenset((RuleId.CANNOT_PARSE, RuleId.ANALYSIS_LIMIT))
_ANNOTATION_KEYS = (  # in the order of the fields of `UserAnnotations`
    *("group-columns", "time-columns", "post-outcome-columns"),
    *("splitters", "learning-steps", "resamplers", "stateless"),
)
_CONFIG_KEYS = ("select", "ignore", "extend-select", "exclude", "per-file-ignores", *_ANNOTATION_KEYS)


class UsageError(ValueError):
    """An option, a path or the configuration is invalid. The message is shown to the user."""


class RuleSelection:
    """One layer of `select`, `extend-select` and `ignore`, from the configuration or from the caller."""

    def __init__(
        self,
        select: Iterable[str] | None = None,
        ignore: Iterable[str] | None = None,
        extend_select: Iterable[str] | None = None,
    ) -> None:
        self._is_replacement = select is not None
        self._selected_prefixes = _parse_selectors(select) | _parse_selectors(extend_select)
        self._ignored_prefixes = _parse_selectors(ignore)

    def filter_rules(self, rules: frozenset[str]) -> frozenset[str]:
        """Return `rules` after this layer. The longer prefix takes precedence, and `ignore` on a tie."""
        enabled = set(rules & _SOURCE_ERROR_RULES if self._is_replacement else rules)
        selectors = [(prefix, False) for prefix in self._selected_prefixes] + [
            (prefix, True) for prefix in self._ignored_prefixes
        ]
        for prefix, is_ignore in sorted(selectors, key=lambda selector: (len(selector[0]), selector[1])):
            matched = {rule for rule in RULES if rule.startswith(prefix)}
            enabled = enabled - matched if is_ignore else enabled | matched
        return frozenset(enabled)


def _parse_selectors(selectors: Iterable[str] | None) -> set[str]:
    arguments = [selectors] if isinstance(selectors, str) else selectors or ()
    return {_to_id_prefix(word) for argument in arguments for word in argument.replace(",", " ").split()}


def _to_id_prefix(selector: str) -> str:
    uppercase = selector.upper()
    if uppercase == "ALL":
        return ""
    if uppercase.startswith(RULE_PREFIX) and any(rule.startswith(uppercase) for rule in RULES):
        return uppercase
    ids_by_name = {rule.name: rule.id for rule in RULES.values()}
    if selector in ids_by_name:
        return ids_by_name[selector]
    looks_like_id = any(character.isdigit() for character in selector)
    suggestion = (
        _find_closest_match(uppercase, RULES)
        if looks_like_id
        else _find_closest_match(selector.lower(), [*ids_by_name, "all"])
    )
    raise UsageError(f"unknown rule {selector!r}; did you mean {suggestion!r}?")


def _find_closest_match(word: str, choices: Iterable[str]) -> str:
    def compute_similarity(choice: str) -> tuple[float, int]:
        return SequenceMatcher(None, word, choice).ratio(), sum(map(str.__eq__, word, choice, strict=False))

    return max(choices, key=compute_similarity)


class Config(NamedTuple):
    rules: frozenset[str] = _DEFAULT_RULES
    annotations: UserAnnotations = UserAnnotations()
    exclude: DirectoryPatterns | None = None
    per_file_ignores: tuple[tuple[DirectoryPatterns, RuleSelection], ...] = ()


class ConfigResolver:
    """Resolves each file's nearest configuration, with the caller's rule selection applied on top."""

    def __init__(self, selection: RuleSelection | None = None) -> None:
        self._selection = selection or RuleSelection()
        self._configs: dict[str, Config] = {}

    def get_file_rules(self, path: str) -> frozenset[str]:
        config = self._resolve_config(os.path.dirname(path))
        rules = config.rules
        for patterns, ignores in config.per_file_ignores:
            if patterns.matches(path):
                rules = ignores.filter_rules(rules)
        return rules

    def get_project_rules(self, path: str) -> frozenset[str]:
        """Return the rules for `path` before `per-file-ignores`, since findings may be in its imports."""
        return self._resolve_config(os.path.dirname(path)).rules

    def get_annotations(self, path: str) -> UserAnnotations:
        return self._resolve_config(os.path.dirname(path)).annotations

    def is_excluded(self, path: str, is_directory: bool = False) -> bool:
        exclude = self._resolve_config(os.path.dirname(path)).exclude
        return exclude is not None and exclude.matches(path, is_directory)

    def _resolve_config(self, directory: str) -> Config:
        if directory not in self._configs:
            config, parent = _read_config(directory), os.path.dirname(directory)
            if config is None and parent != directory:
                self._configs[directory] = self._resolve_config(parent)
            else:
                config = config or Config()
                self._configs[directory] = config._replace(rules=self._selection.filter_rules(config.rules))
        return self._configs[directory]


def _read_config(directory: str) -> Config | None:
    path = os.path.join(directory, "pyproject.toml")
    try:
        content = read_bytes(path) or b""
    except PermissionError as error:
        if os.path.exists(path):
            raise UsageError(f"{path}: {error.strerror}") from None
        return None
    except OSError:
        return None
    if b"mllint" not in content:  # avoids importing tomllib, and ignores another tool's invalid file
        return None
    try:
        tools = tomllib.loads(content.decode("utf-8-sig")).get("tool")
        table = tools.get("mllint") if isinstance(tools, dict) else None
        return None if table is None else _parse_config(_validate_table("tool.mllint", table), directory)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def _parse_config(table: dict[str, Any], directory: str) -> Config:
    for key in table:
        if key not in _CONFIG_KEYS:
            suggestion = _find_closest_match(key, _CONFIG_KEYS)
            raise UsageError(f"unknown key {key!r} in [tool.mllint]; did you mean {suggestion!r}?")
    per_file = _validate_table("per-file-ignores", table.get("per-file-ignores", {}))
    lists = {
        key: _validate_string_list(key, value) for key, value in table.items() if key != "per-file-ignores"
    }
    selection = RuleSelection(lists.get("select"), lists.get("ignore"), lists.get("extend-select"))
    return Config(
        selection.filter_rules(_DEFAULT_RULES),
        UserAnnotations(*(frozenset(lists.get(key, ())) for key in _ANNOTATION_KEYS)),
        _compile_patterns(directory, lists["exclude"]) if "exclude" in lists else None,
        tuple(
            (
                _compile_patterns(directory, [pattern]),
                RuleSelection(ignore=_validate_string_list(pattern, ignores)),
            )
            for pattern, ignores in per_file.items()
        ),
    )


def _compile_patterns(directory: str, lines: list[str]) -> DirectoryPatterns:
    for line in lines:
        if not is_valid_pattern(line):
            raise UsageError(f"{line!r} is not a valid pattern")
    return DirectoryPatterns(directory, [line[1:] if line.startswith("./") else line for line in lines])


def _validate_table(key: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UsageError(f"{key!r} must be a table")
    return value


def _validate_string_list(key: str, value: Any) -> list[str]:
    if not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
        raise UsageError(f"{key!r} must be a list of strings")
    return value
