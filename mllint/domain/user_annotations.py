"""The roles of columns and callables that the configuration declares."""

from typing import NamedTuple


class UserAnnotations(NamedTuple):
    """Column names, and the qualified names of callables that play a role."""

    group_columns: frozenset[str] = frozenset()
    time_columns: frozenset[str] = frozenset()
    post_outcome_columns: frozenset[str] = frozenset()
    splitters: frozenset[str] = frozenset()
    learning_steps: frozenset[str] = frozenset()
    resamplers: frozenset[str] = frozenset()
    stateless: frozenset[str] = frozenset()
