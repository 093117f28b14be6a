"""Batches independent rewrites, so that a single lint run verifies all of them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from mllint.findings import Diagnosis, Finding
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import LOOP_NODES, Statement
from mllint.fixes.analysis.syntax_queries import FixNotApplicableError
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.rewrites.registry import RewritesByRule, apply_rewrite


def batch_independent_rewrites(
    analysis: DefUseAnalysis, diagnoses: Iterable[Diagnosis], rewrites: RewritesByRule
) -> tuple[EditBuilder | None, list[Finding]]:
    """Merge the rewrites of the longest independent prefix of `diagnoses`; return them and their findings.

    `diagnoses` must be in reverse source order.
    """
    batch: EditBuilder | None = None
    batched_findings: list[Finding] = []
    for diagnosis in diagnoses:
        builder = _try_rewrites(analysis, diagnosis, batch, rewrites)
        if builder is None or (
            batch and not _is_independent(analysis, builder.edited_statements, batch.edited_statements)
        ):
            break
        if batch:
            builder.merge_edits(batch)
        batch = builder
        batched_findings.append(diagnosis.finding)
    return batch, batched_findings


def _try_rewrites(
    analysis: DefUseAnalysis, diagnosis: Diagnosis, batch: EditBuilder | None, rewrites: RewritesByRule
) -> EditBuilder | None:
    for rewrite in rewrites.get(diagnosis.finding.rule, ()):
        with suppress(FixNotApplicableError):
            builder = EditBuilder(analysis, diagnosis, batch)
            apply_rewrite(rewrite, builder)
            return builder
    return None


def _is_independent(
    analysis: DefUseAnalysis, earlier: Sequence[Statement], later: Sequence[Statement]
) -> bool:
    """Return whether all of `earlier` precede all of `later`, with no data flow between them."""
    paths = [[*reversed([*other.ancestors]), other] for other in (*earlier, *later)]
    depth = 0
    while all(len(path) > depth + 1 and path[depth + 1].suite is paths[0][depth + 1].suite for path in paths):
        if isinstance(paths[0][depth].node, LOOP_NODES):
            return False
        depth += 1
    indices = [path[depth].index for path in paths]
    earlier_indices, later_indices = indices[: len(earlier)], indices[len(earlier) :]
    if max(earlier_indices) >= min(later_indices):
        return False
    suite = paths[0][depth].suite
    dependents, _ = analysis.slice_forward(
        set(suite[min(earlier_indices) : max(earlier_indices) + 1]),
        suite[min(earlier_indices) : max(later_indices) + 1],
    )
    return dependents[-1].index < min(later_indices)
