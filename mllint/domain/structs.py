"""The base class of small immutable objects, which msgspec constructs and compares in C."""

from typing import TYPE_CHECKING, Self

from msgspec import Struct


class FrozenStruct(Struct, frozen=True):
    """An immutable struct that is compared by class and field values."""

    if TYPE_CHECKING:

        def replace(self, **changes: object) -> Self: ...

    else:
        replace = Struct.__replace__
