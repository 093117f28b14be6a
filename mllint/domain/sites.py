"""The source sites and control-flow contexts of events."""

from itertools import count
from typing import TYPE_CHECKING

from msgspec import Struct, field

from mllint.domain.structs import FrozenStruct

if TYPE_CHECKING:
    from mllint.domain.data import AbstractData

sequence_counter = count()  # orders events, row operations and object creation


class Site(Struct, eq=False, gc=False):
    """An opaque reference to a syntax node. Only the layer that parsed it can resolve its position."""

    block: object
    node: object
    _statement: Site | None
    caller: Site | None
    sequence_number: int = field(default_factory=sequence_counter.__next__)

    @property
    def statement(self) -> Site:
        return self._statement or self


class LoopExecution:
    """One execution of a loop whose iterations are interpreted together."""

    __slots__ = ("branch_depth", "is_over_folds", "is_single_iteration", "iterated_data")

    def __init__(self) -> None:
        self.branch_depth: int | None = None  # the number of enclosing branch arms
        self.iterated_data: AbstractData | None = None  # the data whose rows it iterates over
        self.is_over_folds = False
        self.is_single_iteration = False


class ControlContext(FrozenStruct, frozen=True):
    """The loops and branch arms that enclose an event, and its sequence number."""

    sequence_number: int
    loops: tuple[LoopExecution, ...]
    branch_path: tuple[tuple[object, int], ...]

    def is_mutually_exclusive(self, other: ControlContext) -> bool:
        """Return whether this context and `other` are in different arms of one branch."""
        arm_by_branch = dict(self.branch_path)
        return any(arm_by_branch.get(branch, arm) != arm for branch, arm in other.branch_path)
