"""Applies candidate rewrites, and accepts those that resolve a finding without adding or hiding another."""

import builtins
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from functools import cached_property, lru_cache

from mllint.api import lint_isolated_source
from mllint.findings import Diagnosis, Finding
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.syntax_queries import FixNotApplicableError, require_condition
from mllint.fixes.batching import batch_independent_rewrites
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.fix import Fix
from mllint.fixes.related_files import RelatedFiles
from mllint.fixes.rewrites.registry import REWRITE_STAGES, REWRITES, RewritesByRule, apply_rewrite
from mllint.rule_registry import PREPROCESSING_PREFIX, RULES, RuleId
from mllint.sources.limits import run_with_large_stack
from mllint.sources.source import Source, create_source_from_cells, create_source_from_text

_CHECKED_RULES = [rule for rule in RULES if rule not in (RuleId.UNUSED_SUPPRESSION, RuleId.UNTRACKED_DATA)]
# The other rules that a rule's fix may resolve. Any other finding that disappears counts as hidden.
_ALSO_RESOLVED: dict[str, set[RuleId]] = {
    RuleId.OVERSAMPLE_BEFORE_SPLIT: {RuleId.RESAMPLED_TEST},
    RuleId.SHUFFLED_TIME_SPLIT: {RuleId.UNSTRATIFIED_SPLIT, RuleId.UNSEEDED_SPLIT},
    RuleId.UNSHUFFLED_SORTED_FOLDS: {RuleId.UNSTRATIFIED_SPLIT, RuleId.UNSEEDED_SPLIT},
    RuleId.SPLIT_UNPACKED_WRONG: {RuleId.TRAIN_TEST_OVERLAP, RuleId.SCORED_ON_TRAIN_ONLY},
}
# A chronological split may then need a gap, and one step may feed both a split and cross-validation.
_MAX_FOLLOW_UP_FIXES = 2

_FindingKey = tuple[str, str]  # (rule, line text), which is stable under edits to other lines


class _SourceVersion:
    """The text and findings of a file after zero or more rewrites."""

    def __init__(self, path: str, cell_texts: dict[int, str], related: RelatedFiles) -> None:
        self.cell_texts, self.related = cell_texts, related
        if 0 in cell_texts:
            source = create_source_from_text(cell_texts[0], path)
        else:
            source = create_source_from_cells(cell_texts.values(), path)
        self._result = lint_isolated_source(source, _CHECKED_RULES)
        self._path = path
        self.source = self._result.source(path)
        self.findings = [finding for finding in self._result.findings if not RULES[finding.rule].is_opt_in]
        self.all_rules = Counter(finding.rule for finding in self._result.findings)
        self.is_analyzed = not self._result.errors
        self.key_counts = Counter(map(self.get_finding_key, self.findings))
        self.rule_counts = Counter(finding.rule for finding in self.findings)

    @cached_property
    def analysis(self) -> DefUseAnalysis:
        return DefUseAnalysis(self.source, self.related)

    @cached_property
    def _unbound_names(self) -> set[str]:
        """The names that a top-level statement reads before any binding."""
        bound: set[str] = set()
        unbound: set[str] = set()
        all_bound = set().union(*(statement.bound_names for statement in self.analysis.top_level_statements))
        for statement in self.analysis.top_level_statements:
            unbound |= statement.read_names - (all_bound if statement.bodies else bound)
            bound |= statement.bound_names
        return unbound - set(dir(builtins))

    @property
    def local_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.location.path in self._result.files]

    def get_diagnosis(self, finding: Finding) -> Diagnosis:
        return Diagnosis(finding, self._result.get_evidence(finding))

    def get_finding_key(self, finding: Finding) -> _FindingKey:
        path, cell, line = finding.location[:3]
        return finding.rule, self._result.source(path).line(cell, line).strip()

    def generate_candidates(
        self, finding: Finding, rewrites: RewritesByRule
    ) -> Iterator[tuple[str, _SourceVersion]]:
        for rewrite in rewrites.get(finding.rule, ()):
            with suppress(FixNotApplicableError):
                builder = EditBuilder(self.analysis, self.get_diagnosis(finding))
                title = apply_rewrite(rewrite, builder)
                yield title, self.apply_edits(builder)

    def apply_edits(self, builder: EditBuilder) -> _SourceVersion:
        after = _SourceVersion(self._path, self.cell_texts | builder.render_cells(), self.related)
        require_condition(
            after.is_analyzed and len(after.analysis.unparsed_cells) <= len(self.analysis.unparsed_cells),
            "the rewritten source does not parse",
        )
        return after

    def has_only_removed(self, before: _SourceVersion, findings: Sequence[Finding]) -> bool:
        """Return whether `findings` are resolved and every remaining finding also occurs in `before`."""
        return (
            self.key_counts + Counter(map(before.get_finding_key, findings)) <= before.key_counts
            and self._unbound_names <= before._unbound_names
            and not self._hides_findings(before, findings)
        )

    def _hides_findings(self, before: _SourceVersion, fixed: Sequence[Finding]) -> bool:
        """Return whether a finding in `before` disappeared that fixing `fixed` does not account for."""
        rules = Counter(finding.rule for finding in fixed)
        if any(
            rule.startswith(PREPROCESSING_PREFIX) for rule in rules
        ):  # moving a step also moves the other steps between it and the split
            lines = {line.strip() for cell in self.source.cells for line in cell.lines}
            steps = (
                candidate
                for candidate in before._result.findings
                if candidate.rule.startswith(PREPROCESSING_PREFIX) and candidate not in fixed
            )
            rules.update(
                candidate.rule
                for candidate in steps
                if candidate.rule != RuleId.RESAMPLED_TEST
                and before.get_finding_key(candidate)[1] not in lines
            )
        resolved = set[str]().union(*(_ALSO_RESOLVED.get(finding.rule, ()) for finding in fixed))
        return not resolved.issuperset(before.all_rules - self.all_rules - rules)

    def is_improvement_over(self, before: _SourceVersion, finding: Finding) -> bool:
        """Return whether `finding` is resolved and all findings not in `before` are on rewritten lines."""
        old_lines = {line.strip() for cell in before.source.cells for line in cell.lines}
        return (
            self.rule_counts + Counter([finding.rule]) <= before.rule_counts
            and old_lines.isdisjoint(line for _, line in self.key_counts - before.key_counts)
            and self._unbound_names <= before._unbound_names
            and not self._hides_findings(before, [finding])
        )


def fix_finding(finding: Finding, source: Source) -> Fix | None:
    """Return a verified fix for `finding` in `source`, or None if no rewrite applies."""
    if finding.rule not in REWRITES or not _is_editable(source):
        return None

    def find_verified_fix() -> Fix | None:
        before = _create_initial_version(source)
        target_key = finding.rule, finding.location[1:4]
        matches = (
            candidate
            for candidate in before.local_findings
            if (candidate.rule, candidate.location[1:4]) == target_key
        )
        fixed = next(
            (fixed for candidate in matches if (fixed := _try_fix_finding(before, candidate, REWRITES))), None
        )
        return _create_fix(source, before, *fixed) if fixed else None

    return run_with_large_stack(find_verified_fix)


def fix_source(source: Source, rules: Set[str], excluded_findings: Iterable[Finding] = ()) -> Fix | None:
    """Apply verified fixes for `rules` to `source` until a fixed point. Return None if none applies."""
    excluded_keys = {
        (finding.rule, source.line(*finding.location[1:3]).strip()) for finding in excluded_findings
    }

    def apply_verified_fixes() -> Fix | None:
        initial = version = _create_initial_version(source)
        stage = 0
        while stage < len(REWRITE_STAGES):
            next_version = _run_fix_pass(
                version, rules & REWRITE_STAGES[stage].keys(), excluded_keys, REWRITE_STAGES[stage]
            )
            version, stage = next_version, stage + 1 if next_version is version else 0
        return (
            None if version is initial else _create_fix(source, initial, "Apply all available fixes", version)
        )

    return (
        run_with_large_stack(apply_verified_fixes)
        if _is_editable(source) and not rules.isdisjoint(REWRITES)
        else None
    )


def _is_editable(source: Source) -> bool:
    """Return whether `source` has cells and none is inlined from `run_cell_magic`, which shifts positions."""
    return bool(source.cells) and not any(cell.source_map for cell in source.cells)


def _run_fix_pass(
    version: _SourceVersion, rules: Set[str], excluded_keys: Set[_FindingKey], rewrites: RewritesByRule
) -> _SourceVersion:
    """Try each finding of `rules` once, in reverse source order so that moved steps keep their order."""
    failure_count, batch_size = 0, len(version.findings)
    while True:
        fixable = [
            candidate
            for candidate in version.local_findings
            if candidate.rule in rules and version.get_finding_key(candidate) not in excluded_keys
        ]
        if failure_count >= len(fixable):
            return version
        pending = fixable[-1 - failure_count :: -1][:batch_size]
        diagnoses = map(version.get_diagnosis, pending if len(pending) > 1 else [])
        builder, batched_findings = batch_independent_rewrites(version.analysis, diagnoses, rewrites)
        if builder and len(batched_findings) > 1:
            # Linting dominates the cost, so verify the batch in one run. Halve `batch_size` on failure.
            batch_size = len(batched_findings) // 2
            with suppress(FixNotApplicableError):
                after = version.apply_edits(builder)
                if version.is_analyzed and after.has_only_removed(version, batched_findings):
                    version, batch_size = after, 2 * len(batched_findings)
        elif fixed := _try_fix_finding(version, pending[0], rewrites):
            version, batch_size = fixed[1], batch_size + 1
        else:
            failure_count += 1


def _try_fix_finding(
    before: _SourceVersion, finding: Finding, rewrites: RewritesByRule
) -> tuple[str, _SourceVersion] | None:
    def apply_follow_ups(version: _SourceVersion, remaining_depth: int) -> _SourceVersion | None:
        if version.is_improvement_over(before, finding):
            return version
        preexisting = before.key_counts - Counter([before.get_finding_key(finding)])
        for remaining in version.local_findings if remaining_depth else ():
            if version.get_finding_key(remaining) not in preexisting:
                completed = (
                    apply_follow_ups(after, remaining_depth - 1)
                    for _, after in version.generate_candidates(remaining, REWRITES)
                )
                return next(filter(None, completed), None)
        return None

    for title, version in before.generate_candidates(finding, rewrites) if before.is_analyzed else ():
        if completed := apply_follow_ups(version, _MAX_FOLLOW_UP_FIXES):
            return title, completed
    return None


@lru_cache(maxsize=1)  # reports and editors request the findings of one file consecutively
def _create_initial_version(source: Source) -> _SourceVersion:
    # A cell in another language has empty `code`; blank its text so that it is not parsed as Python.
    texts = {cell.number: cell.text * bool(cell.code.strip()) for cell in source.cells}
    return _SourceVersion(source.path, texts, RelatedFiles(source.path))


def _create_fix(source: Source, before: _SourceVersion, title: str, after: _SourceVersion) -> Fix | None:
    cells = {number: text for number, text in after.cell_texts.items() if text != before.cell_texts[number]}
    fix = Fix(source, title, cells, len(before.findings) - len(after.findings))
    return fix if not before.related.paths or _preserves_related_findings(fix, before, after) else None


def _preserves_related_findings(fix: Fix, before: _SourceVersion, after: _SourceVersion) -> bool:
    """Return whether linting with the related files shows the same change as linting the file alone."""
    try:
        old, new = (
            before.related.count_findings(version.cell_texts, fix.source.encoding)
            for version in (before, after)
        )
    except OSError, UnicodeError:
        return False
    changes = (
        (old - new, before.all_rules - after.all_rules),
        (new - old, after.all_rules - before.all_rules),
    )
    return (
        all(
            is_fixed_file and count <= expected[rule]
            for actual, expected in changes
            for (is_fixed_file, _, rule), count in actual.items()
        )
        and old != new
    )
