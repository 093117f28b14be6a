"""The data types of findings, which every interface and output format shares."""

from collections.abc import Callable
from typing import Literal, NamedTuple

type TraceKind = Literal["source", "prepare", "apply", "order", "split", "fit", "score", "select", "call"]


class Location(NamedTuple):
    """A span of code. Lines and columns count from 1, in code points; `end_column` is exclusive."""

    path: str
    cell: int  # counted from 1 among a notebook's code cells; 0 in a script
    line: int
    column: int
    end_line: int
    end_column: int


class Note(NamedTuple):
    """One labelled step of a finding's trace."""

    location: Location
    kind: TraceKind
    label: str


class Finding(NamedTuple):
    """One defect, at the location to change. Findings sort by location."""

    location: Location
    rule: str
    message: str
    advice: str = ""
    trace: tuple[Note, ...] = ()  # in execution order


class Evidence(NamedTuple):
    """The facts behind a finding, for code that acts on it. A check sets those that its rule needs."""

    step: Location | None = None  # the fit, statistic, resampling or look-ahead that causes the leak
    split: Location | None = None  # where the test set is split off
    label_column: str | None = None
    call_chain: tuple[Location, ...] = ()  # outermost first; a long chain is shortened as in the trace
    is_time_ordered: bool = False

    def map_locations(self, convert: Callable[[Location], Location]) -> Evidence:
        return self._replace(
            step=convert(self.step) if self.step else None,
            split=convert(self.split) if self.split else None,
            call_chain=tuple(map(convert, self.call_chain)),
        )


class Diagnosis(NamedTuple):
    """A finding with its evidence."""

    finding: Finding
    evidence: Evidence = Evidence()


class LinkedVerdict(NamedTuple):
    """The outcome of one execution that includes earlier stages, for the rules that it can refute."""

    program_paths: frozenset[str]
    event_locations: frozenset[Location]  # of each fit and evaluation
    findings: frozenset[tuple[str, Location]]  # each with its rule ID
