"""Finds the training-set counterpart of a statement that processes the held-out set."""

import ast
from collections.abc import Iterator

from mllint.domain.name_heuristics import PartitionRole, infer_role, split_identifier
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import get_identifier, get_target_and_value
from mllint.fixes.patterns.split_calls import is_two_way_split


def iter_dominating_statements(statement: Statement) -> Iterator[Statement]:
    """Yield `statement`, then the simple statements that dominate it, in reverse source order."""
    yield statement
    for enclosing in (statement, *statement.ancestors):
        if enclosing.scope is statement.scope:
            yield from (other for other in reversed(enclosing.suite[: enclosing.index]) if not other.bodies)


def find_training_names(
    analysis: DefUseAnalysis, statement: Statement, held_out: str, candidates: set[str]
) -> list[str]:
    """Return the names in `candidates` that denote the training set paired with `held_out`."""
    pairs = set()
    for other in iter_dominating_statements(statement):
        target, value = get_target_and_value(other.node)
        if is_two_way_split(analysis, value):
            names = list(map(get_identifier, getattr(target, "elts", [])))
            pairs |= set(zip(names[::2], names[1::2], strict=False))
    return sorted(
        name
        for name in candidates
        if (name, held_out) in pairs
        or (
            infer_role(name) is PartitionRole.TRAIN
            and name != held_out
            and _strip_role_words(name) == _strip_role_words(held_out)
        )
    )


def _strip_role_words(name: str) -> tuple[str, ...]:
    """Return the words of `name` without its partition role: `x` for both `X_train` and `Xtest`."""
    words = (word for word in split_identifier(name) if not infer_role(word) or word[0] in "xy")
    return (*(word[0] if infer_role(word) else word for word in words), *filter(str.isdigit, name))


def is_same_after_renaming(training: ast.AST, train: str, other: ast.AST, held_out: str) -> bool:
    return ast.dump(training).replace(f"id={train!r}", f"id={held_out!r}") == ast.dump(other)
