"""Unknown numbers as linear forms, so that `n` and `n + gap` can be compared without knowing `n`."""

from collections.abc import Hashable

from mllint.domain.sites import LoopExecution
from mllint.domain.structs import FrozenStruct


class InductionVariable(FrozenStruct, frozen=True):
    """The symbol for a loop's index."""

    loop: LoopExecution
    step: Hashable = 1
    discriminator: Hashable = None  # distinguishes two induction variables of one loop
    bounds: tuple[NumericValue | None, NumericValue | None] = (None, None)  # of the range that it runs over


class LinearExpression(FrozenStruct, frozen=True):
    """`constant` plus a weighted sum of symbols. Symbols stand for sizes, so they count as positive."""

    terms: frozenset[tuple[Hashable, float]]
    constant: float = 0


type NumericValue = LinearExpression | float


def create_symbol(key: Hashable) -> LinearExpression:
    return LinearExpression(frozenset({(key, 1)}))


def add_linear(left: NumericValue, right: NumericValue, factor: float = 1) -> NumericValue:
    """`left + factor * right`."""
    constant = _get_constant_term(left) + factor * _get_constant_term(right)
    if not isinstance(right, LinearExpression):
        return LinearExpression(left.terms, constant) if isinstance(left, LinearExpression) else constant
    weights = dict(left.terms) if isinstance(left, LinearExpression) else {}
    for key, weight in right.terms:
        weights[key] = round(weights.get(key, 0) + factor * weight, 9)
    terms = frozenset([term for term in weights.items() if term[1]])
    return LinearExpression(terms, constant) if terms else constant


def multiply_linear(left: NumericValue, right: NumericValue) -> NumericValue:
    if not isinstance(right, LinearExpression):
        return add_linear(0, left, right)
    if not isinstance(left, LinearExpression):
        return add_linear(0, right, left)
    return create_nonlinear_symbol("*", left, right)


def create_nonlinear_symbol(operator: str, left: NumericValue, right: NumericValue) -> LinearExpression:
    """Return a symbol for a nonlinear result.

    It is an induction variable if `left` or `right` contains one.
    """
    key = (operator, _hash_numeric_value(left), _hash_numeric_value(right))
    variable = find_induction_variable(left) or find_induction_variable(right)
    return create_symbol(InductionVariable(variable.loop, key, key) if variable else key)


def get_sign(value: NumericValue) -> int | None:
    """Return the sign of `value` as -1, 0 or 1, or None if it depends on the symbols."""
    if not isinstance(value, LinearExpression):
        return (value > 0) - (value < 0)
    signs = {1 if weight > 0 else -1 for _, weight in value.terms}
    if len(signs) > 1:
        return None
    (sign,) = signs
    return sign if value.constant * sign >= 0 else None


def find_induction_variable(value: object) -> InductionVariable | None:
    if isinstance(value, LinearExpression):
        for key, _ in value.terms:
            if isinstance(key, InductionVariable):
                return key
    return None


def substitute_symbol(value: NumericValue, old: Hashable, new: NumericValue) -> NumericValue:
    weight = dict(value.terms).get(old) if isinstance(value, LinearExpression) else None
    return (
        value if weight is None else add_linear(add_linear(value, create_symbol(old), -weight), new, weight)
    )


def _hash_numeric_value(value: NumericValue) -> int:
    """Hash `value` with its numbers as strings, because `hash(-1) == hash(-2)`."""
    terms = value.terms if isinstance(value, LinearExpression) else ()
    return hash(
        (
            frozenset((key, str(float(weight))) for key, weight in terms),
            str(float(_get_constant_term(value))),
        )
    )


def _get_constant_term(value: NumericValue) -> float:
    return value.constant if isinstance(value, LinearExpression) else value
