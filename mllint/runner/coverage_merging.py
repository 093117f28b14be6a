"""Merges the coverage of all programs of a run, in which one stage can confirm or clear another's gap."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set

from mllint.analysis.coverage_types import CandidateGap, Coverage, CoverageItem, CoverageKind, ProgramCoverage
from mllint.findings import Finding, Location


def merge_coverage(programs: Iterable[tuple[str, ProgramCoverage]]) -> Coverage:
    """Merge `programs`, which pairs the path of each checked file with a coverage that it produced."""
    writers_by_name: dict[str, set[str]] = defaultdict(set)
    candidates: dict[tuple[Location, CoverageKind], list[tuple[str, CandidateGap]]] = defaultdict(list)
    evaluated: set[tuple[Location, CoverageKind]] = set()
    other_gaps: list[Finding] = []
    for path, program in programs:
        other_gaps += program.gaps
        for name in program.saved_names:
            writers_by_name[name].add(path)
        for item in program.items:
            candidates[item.location, item.kind] += ((path, gap) for gap in item.gaps)
            if item.is_evaluated:
                evaluated.add((item.location, item.kind))
    gaps_by_item = {
        key: [
            gap.finding
            for path, gap in gaps
            if not (gap.is_downstream and key in evaluated)
            and (not gap.artifact_name or _has_nearby_writer(path, gap.artifact_name, writers_by_name))
        ]
        for key, gaps in candidates.items()
    }
    # Programs that share a helper reach one gap by different traces. The shortest is kept.
    distinct: dict[tuple[Location, str], Finding] = {}
    all_gaps = {*other_gaps, *(gap for gaps in gaps_by_item.values() for gap in gaps)}
    for gap in sorted(all_gaps, key=lambda gap: (len(gap.trace), gap)):
        distinct.setdefault((gap.location, gap.message), gap)
    items = (
        CoverageItem(*key, tuple(sorted({distinct[gap.location, gap.message] for gap in gaps})))
        for key, gaps in gaps_by_item.items()
    )
    return Coverage(tuple(sorted(items)), tuple(sorted(distinct.values())))


def _has_nearby_writer(reader: str, name: str, writers_by_name: Mapping[str, Set[str]]) -> bool:
    """Return whether another file saves `name`, and it or `reader` is below the other's parent directory."""
    return any(
        writer != reader
        and (writer.startswith(_get_grandparent(reader)) or reader.startswith(_get_grandparent(writer)))
        for writer in writers_by_name.get(name, ())
    )


def _get_grandparent(script: str) -> str:
    return os.path.join(os.path.dirname(os.path.dirname(script)), "")
