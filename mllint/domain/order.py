"""The order in which a value holds its rows."""

from collections.abc import Hashable

from mllint.domain.sites import Site
from mllint.domain.structs import FrozenStruct


class RowOrder(FrozenStruct, frozen=True):
    """A row order, unknown by default. Values with an equal `token` have the same order."""

    token: Hashable = None
    site: Site | None = None
    is_shuffled: bool = False
    is_seeded: bool = False
    is_reshuffled: bool = False  # in every epoch, as by a data loader
    sort_key: frozenset[Hashable] | None = None  # the columns that the rows are sorted by
    sort_key_name: str = ""
    by_class: bool = False  # the key is a class that has no column name
    is_sorted_by_label: bool = False
    is_sorted_by_time: bool = False
    has_known_direction: bool = False  # sorted by the program, so `is_descending` is known
    is_descending: bool = False

    @property
    def is_sorted(self) -> bool:
        return self.sort_key is not None

    @property
    def after_unknown_permutation(self) -> RowOrder:
        """The order after an operation that may reorder the rows. Evidence of time order is kept."""
        return RowOrder(self.token) if self.is_sorted and not self.is_sorted_by_time else self


ORIGINAL_ORDER = RowOrder()
