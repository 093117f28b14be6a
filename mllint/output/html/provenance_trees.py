"""Merges the provenances of a file into trees, in which models share their common steps."""

from collections.abc import Iterable, Sequence

from mllint.checks.diagnostics import format_name
from mllint.checks.holdouts import Holdout
from mllint.domain.events import FitEvent
from mllint.domain.relations import is_row_subset
from mllint.domain.rows import RowOrigin
from mllint.output.html import descriptions, diagram_entries
from mllint.output.html.diagram_entries import EvaluationGroup, PartitionScope, PreprocessingEntry
from mllint.output.html.locations import SiteLocator
from mllint.output.html.model_provenance import ModelProvenance
from mllint.output.html.view_model import DiagramNode, DiagramStage, StepEntry

_MAX_ENTRIES_PER_NODE = 5  # the model summaries list all entries


def build_data_flow_trees(
    provenances: Sequence[ModelProvenance], locator: SiteLocator
) -> tuple[DiagramNode, ...]:
    trees = _DataFlowTreeBuilder(provenances, locator)
    for provenance in provenances:
        trees.add_provenance(provenance)
    return tuple(_truncate_entries(tree) for tree in _merge_equivalent_trees(trees.roots))


class _DataFlowTreeBuilder:
    def __init__(self, provenances: Sequence[ModelProvenance], locator: SiteLocator) -> None:
        self.roots: list[DiagramNode] = []
        self._locator = locator
        self._node_by_key: dict[tuple[int, DiagramStage, tuple[StepEntry, ...]], DiagramNode] = {}
        self._split_entries: dict[object, StepEntry] = {}
        for holdout in dict.fromkeys(
            holdout for provenance in provenances for holdout in provenance.holdouts
        ):
            entry = diagram_entries.build_split_entry(holdout, locator)
            first = self._split_entries.get(_get_split_key(holdout), entry)
            findings = tuple(sorted({*first.findings, *entry.findings}))
            self._split_entries[_get_split_key(holdout)] = first._replace(findings=findings)

    def add_provenance(self, provenance: ModelProvenance) -> None:
        main = provenance.main_holdout
        steps = sorted(
            [
                *diagram_entries.build_preprocessing_entries(provenance, self._locator),
                *self._build_secondary_split_entries(provenance),
            ],
            key=_get_sequence_number,
        )
        node = self._add_source_node(provenance.origins)
        if shared_steps := _filter_by_scope(PartitionScope.BOTH, steps):
            node = self._get_or_create_node(node, DiagramStage.PREPROCESSING, shared_steps)
        held_out_steps = _filter_by_scope(PartitionScope.HELD_OUT, steps)
        if main:
            node = self._get_or_create_node(
                node, DiagramStage.SPLIT, [self._split_entries[_get_split_key(main)]]
            )
            _add_held_out_node(node, main, held_out_steps)
            node = self._get_or_create_node(
                node,
                DiagramStage.PARTITIONS,
                [_build_training_entry(provenance, main), *_filter_by_scope(PartitionScope.TRAINING, steps)],
            )
        if provenance.fit:
            self._add_model(node, provenance, provenance.fit, any(step.findings for step in held_out_steps))
        if flagged_steps := [
            step for step in _filter_by_scope(PartitionScope.UNSCORED, steps) if step.findings
        ]:
            self._add_unscored_rows(provenance, flagged_steps)

    def _build_secondary_split_entries(self, provenance: ModelProvenance) -> Iterable[PreprocessingEntry]:
        """Yield the splits around and inside the main one, which are drawn as preprocessing steps."""
        main = provenance.main_holdout
        for holdout in provenance.holdouts:
            if main and holdout is not main and not holdout.has_separate_origins:
                scope = (
                    PartitionScope.TRAINING
                    if is_row_subset(holdout.held_out_rows, main.training_rows)
                    else PartitionScope.BOTH
                )
                sequence_number = (
                    holdout.split.context.sequence_number
                    if holdout.split
                    else holdout.separating_operations and holdout.separating_operations[0].sequence_number
                )
                yield PreprocessingEntry(
                    sequence_number or 0, scope, self._split_entries[_get_split_key(holdout)]
                )

    def _add_model(
        self, parent: DiagramNode, provenance: ModelProvenance, fit: FitEvent, has_held_out_finding: bool
    ) -> None:
        main = provenance.main_holdout
        entry = diagram_entries.build_fit_entry(provenance, fit, self._locator)
        model = self._get_or_create_node(
            parent, DiagramStage.FIT, [self._add_search_details(entry, provenance)]
        )
        model.fit_count += not provenance.is_branch_variant
        model.has_held_out_input = model.has_held_out_leak = bool(main and entry.findings)
        groups = diagram_entries.group_evaluations(provenance, fit, self._locator)
        for group in groups:
            is_held_out = bool(main and is_row_subset(group.rows, main.held_out_rows))
            # A training-set evaluation is omitted from the diagram if there is a held-out one.
            if (
                group is groups[0]
                or is_held_out
                or group.findings
                or not is_row_subset(group.rows, fit.features.rows)
            ):
                node = self._get_or_create_node(
                    model, DiagramStage.SCORE, [self._build_evaluation_entry(group)]
                )
                node.has_held_out_input = is_held_out
                node.has_held_out_leak = is_held_out and (has_held_out_finding or bool(group.reuse_findings))
        unscored = diagram_entries.build_unscored_entries(provenance, self._locator)
        if (
            visible_entries := [entry for entry in unscored if entry.findings]
            or unscored[: 0 if groups else 1]
        ):
            node = self._get_or_create_node(model, DiagramStage.SCORE, visible_entries)
            held_out = (
                main and is_row_subset(item.features.rows, main.held_out_rows)
                for item in provenance.unscored_predictions[:1]
            )
            node.has_held_out_input = not groups and any(held_out)
            node.has_held_out_leak = node.has_held_out_input and has_held_out_finding

    def _add_unscored_rows(self, provenance: ModelProvenance, steps: list[StepEntry]) -> None:
        """Add a separate path for rows outside the main split, such as a competition's test file."""
        source = self._add_source_node(
            subset.origin for step in provenance.unscored_learned_states for subset in step.rows
        )
        prepared = self._get_or_create_node(source, DiagramStage.PREPROCESSING, steps)
        if not prepared.children:
            self._get_or_create_node(
                prepared,
                DiagramStage.SCORE,
                diagram_entries.build_unscored_entries(provenance, self._locator)[-1:],
            )

    def _add_source_node(self, origins: Iterable[RowOrigin]) -> DiagramNode:
        entries = [
            StepEntry(
                format_name(item.label),
                "of unknown origin" * item.is_assumed,
                self._locator.locate_site(item.site) if item.site else None,
            )
            for item in origins
        ]
        return self._get_or_create_node(
            None, DiagramStage.SOURCE, entries or [StepEntry("unknown rows", "", None)]
        )

    def _add_search_details(self, entry: StepEntry, provenance: ModelProvenance) -> StepEntry:
        if not provenance.search_folds:
            return entry
        folds = diagram_entries.build_split_entry(provenance.search_folds[-1], self._locator)
        detail = ", ".join(filter(None, (entry.detail, f"tuned by {folds.title}")))
        return entry._replace(detail=detail, findings=(*entry.findings, *folds.findings))

    def _build_evaluation_entry(self, group: EvaluationGroup) -> StepEntry:
        first, *others = diagram_entries.list_metrics(group.evaluations)
        title = f"{first} +{len(others)}" if others else first
        rows = _extract_quoted_name(group.rows_name) or group.rows_name.replace(
            "each fold's held-out rows", "each fold"
        )
        return StepEntry(
            title, f"on {rows}", self._locator.locate_site(group.evaluations[0].site), group.findings
        )

    def _get_or_create_node(
        self, parent: DiagramNode | None, stage: DiagramStage, steps: Iterable[StepEntry]
    ) -> DiagramNode:
        key = id(parent), stage, tuple(dict.fromkeys(steps))
        if key not in self._node_by_key:
            self._node_by_key[key] = DiagramNode(stage, key[2])
            (parent.children if parent else self.roots).append(self._node_by_key[key])
        return self._node_by_key[key]


def _get_split_key(holdout: Holdout) -> object:
    """Return a key that is equal for cross-validation calls that create equivalent folds."""
    split = holdout.split
    if not (split and split.is_cross_validation):
        return holdout
    return split.function_name, descriptions.describe_split(holdout), split.inputs[0].rows.normalized


def _get_sequence_number(step: PreprocessingEntry) -> int:
    return step.sequence_number


def _filter_by_scope(scope: PartitionScope, steps: Iterable[PreprocessingEntry]) -> list[StepEntry]:
    return [step.entry for step in steps if step.scope is scope]


def _add_held_out_node(split: DiagramNode, holdout: Holdout, steps: list[StepEntry]) -> None:
    """Add `steps` to the first child of `split`: the held-out node that all its models share."""
    if not split.children:
        name = (
            "of each fold"
            if holdout.is_cross_validation
            else _extract_quoted_name(holdout.held_out_description)
        )
        split.children.append(
            DiagramNode(DiagramStage.PARTITIONS, (StepEntry("held-out rows", name, None),), is_held_out=True)
        )
    held_out = split.children[0]
    held_out.entries = tuple(dict.fromkeys([*held_out.entries, *steps]))


def _build_training_entry(provenance: ModelProvenance, main: Holdout) -> StepEntry:
    if not is_row_subset(provenance.training_rows, main.training_rows):
        return StepEntry(descriptions.describe_rows(provenance.training_rows, [main]), "", None)
    return StepEntry("training rows", "of each fold" if main.is_cross_validation else "", None)


def _extract_quoted_name(phrase: str) -> str:
    return phrase.partition("`")[2].removesuffix("`")


def _merge_equivalent_trees(roots: Sequence[DiagramNode]) -> Iterable[DiagramNode]:
    """Yield `roots`, with the trees of one experiment on several files merged into one."""
    groups: list[list[DiagramNode]] = []
    for root in roots:
        equivalent = (group for group in groups if group[0].children == root.children)
        if len(root.entries) == 1 and (group := next(equivalent, None)) and len(group[0].entries) == 1:
            group.append(root)
        else:
            groups.append([root])
    for first, *others in groups:
        if others:
            first.entries = (
                StepEntry("one run for each", "", None),
                *(root.entries[0] for root in (first, *others)),
            )
        yield first


def _truncate_entries(node: DiagramNode) -> DiagramNode:
    """Limit the entries of `node` and its descendants: keep those with findings, and count the rest."""
    if len(node.entries) > _MAX_ENTRIES_PER_NODE:
        ranked = sorted(node.entries, key=lambda entry: (entry.location is not None, not entry.findings))
        kept, rest = ranked[: _MAX_ENTRIES_PER_NODE - 1], ranked[_MAX_ENTRIES_PER_NODE - 1 :]
        findings = tuple(finding for entry in rest for finding in entry.findings)
        overflow = StepEntry(f"and {len(rest)} more", "", rest[0].location, findings)
        node.entries = (*(entry for entry in node.entries if entry in kept), overflow)
    for child in node.children:
        _truncate_entries(child)
    return node
