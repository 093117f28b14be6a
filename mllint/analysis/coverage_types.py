"""The data types of coverage: which splits, models and evaluations were tracked from source to score."""

from typing import Literal, NamedTuple

from mllint.findings import Finding, Location

type CoverageKind = Literal["split", "model", "evaluation"]

COVERAGE_KINDS: tuple[CoverageKind, ...] = ("split", "model", "evaluation")


class CoverageItem(NamedTuple):
    """A split, a model's fit or an evaluation. Its data was followed if it has no `gaps`."""

    location: Location
    kind: CoverageKind
    gaps: tuple[Finding, ...] = ()


class Coverage(NamedTuple):
    """The coverage of a run. Each gap is an ML004 finding, whether or not that rule is selected."""

    items: tuple[CoverageItem, ...] = ()
    gaps: tuple[Finding, ...] = ()  # includes the gaps that belong to no item

    def count_items(self, kind: CoverageKind) -> tuple[int, int]:
        """Return how many items of `kind` were followed, and how many were not."""
        gaps_by_item = [item.gaps for item in self.items if item.kind == kind]
        followed_count = gaps_by_item.count(())
        return followed_count, len(gaps_by_item) - followed_count


class CandidateGap(NamedTuple):
    """A gap in one program, which the other programs of the run can confirm or clear."""

    finding: Finding
    is_downstream: bool = False  # cleared if any program evaluates the item
    artifact_name: str = ""  # if set, the gap applies only if a nearby program saves an artifact of this name


class CandidateItem(NamedTuple):
    location: Location
    kind: CoverageKind
    is_evaluated: bool
    gaps: tuple[CandidateGap, ...]


class ProgramCoverage(NamedTuple):
    """The coverage of a file's top level, or of the function `function_key` if no file calls it."""

    function_key: str
    items: tuple[CandidateItem, ...]
    gaps: tuple[Finding, ...]  # those that belong to no item
    saved_names: frozenset[str]  # the base names of the artifacts that it saves with provenance
