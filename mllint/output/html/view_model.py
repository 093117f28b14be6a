"""The report's view model for one file. In its texts, backticks mark the user's identifiers."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from mllint.findings import Finding, Location


class DiagramStage(Enum):
    """The columns of the diagram, from left to right."""

    SOURCE = "Source"
    PREPROCESSING = "Preprocessing"
    SPLIT = "Split"
    PARTITIONS = "Partitions"
    FIT = "Fit"
    SCORE = "Evaluation"


class StepEntry(NamedTuple):
    """One step of the data flow."""

    title: str
    detail: str
    location: Location | None
    findings: tuple[Finding, ...] = ()


@dataclass(slots=True)
class DiagramNode:
    """The steps of one stage, and the nodes that consume their data."""

    stage: DiagramStage
    entries: tuple[StepEntry, ...]
    children: list[DiagramNode] = field(default_factory=list)
    fit_count: int = 0  # the number of fits that the node represents
    is_held_out: bool = False  # the node is the held-out set of its parent split
    has_held_out_input: bool = False  # the held-out set is an input of the node
    has_held_out_leak: bool = False  # a finding reports that input

    @property
    def has_findings(self) -> bool:
        return any(entry.findings for entry in self.entries)


class LocatedText(NamedTuple):
    text: str
    locations: tuple[Location, ...] = ()
    findings: tuple[Finding, ...] = ()


class HoldoutUsage(NamedTuple):
    """The number of evaluations on a test set, by all models of the file."""

    name: str
    evaluation_count: int
    is_in_loop: bool  # `evaluation_count` is then a lower bound
    findings: tuple[Finding, ...]


class ModelSummary(NamedTuple):
    """The training and evaluation of one model."""

    model: StepEntry
    caller: Location | None  # of the function that fits it
    trained_on: LocatedText
    splits: tuple[LocatedText, ...]
    steps: tuple[LocatedText, ...]
    scored_on: tuple[LocatedText, ...]
    metrics: tuple[str, ...]
    test_sets: tuple[HoldoutUsage, ...]
    findings: tuple[Finding, ...]
    is_repeated: bool = False  # it represents several fits; a long loop is interpreted once


class FileOverview(NamedTuple):
    trees: tuple[DiagramNode, ...] = ()  # a tree for each source
    summaries: tuple[ModelSummary, ...] = ()
    gaps: tuple[LocatedText, ...] = ()
    questions: tuple[LocatedText, ...] = ()
