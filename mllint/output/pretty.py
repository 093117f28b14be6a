"""The terminal format: each finding as an annotated code excerpt, then a summary."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from rich.console import Console
from rich.text import Text

from mllint.analysis.coverage_types import COVERAGE_KINDS, Coverage
from mllint.findings import Finding, Location
from mllint.output.excerpt import FRAME_STYLE, LabeledSpan, render_excerpt, wrap_text
from mllint.output.text import format_count, format_location
from mllint.rule_registry import RULES, RuleId
lazy from mllint.output.context import OutputContext

_LEVEL_STYLES = {"error": "red", "warning": "yellow"}
_NOTE_STYLE = "cyan"
_WIDTH_LIMITS = (30, 120)  # the minimum for an excerpt, and the maximum for readable text
_ASCII_FRAME_TRANSLATION = str.maketrans("┌─│┆…", "+-|:~")


def write(context: OutputContext, stream: TextIO) -> None:
    console = Console(file=stream)
    width = get_output_width(console)
    with console.capture() as captured:  # rich would choose the exit status when the pipe closes
        print_rows(
            console, [*render_findings(context, context.findings, width), *_render_summary(context, width)]
        )
    stream.write(captured.get())


def get_output_width(console: Console) -> int:
    return min(max(console.width, _WIDTH_LIMITS[0]), _WIDTH_LIMITS[1])


def print_rows(console: Console, rows: Iterable[Text]) -> None:
    text = Text("\n").join(rows)
    if console.options.ascii_only:
        text.plain = text.plain.translate(_ASCII_FRAME_TRANSLATION)
    console.print(text, soft_wrap=True)


def render_findings(
    context: OutputContext, findings: Iterable[Finding], width: int, session_path: str | None = None
) -> Iterator[Text]:
    """Yield the rows for `findings`. Findings with the same rule and split share an excerpt.

    `session_path` is the path of a live IPython session, whose cells are titled by their prompts.
    """
    groups: dict[tuple[str, Location], list[Finding]] = {}
    for finding in findings:
        splits = (note.location for note in finding.trace if note.kind == "split")
        groups.setdefault((finding.rule, next(splits, finding.location)), []).append(finding)
    for group in groups.values():
        rule = RULES[group[0].rule]
        style = _LEVEL_STYLES[rule.level]
        yield Text.assemble((f"{rule.level} {rule.id}", f"bold {style}"), (f" {rule.name}", "bold"))
        spans = _collect_labeled_spans(group, style)
        margin = max(len(str(span.location.line)) for span in spans) + 1
        previous_path = None
        for excerpt in _group_spans_by_cell(spans):
            heading = next((span for span in excerpt if span.is_primary), excerpt[0])
            title = _format_excerpt_title(heading, previous_path, session_path)
            previous_path = heading.location.path
            yield Text.assemble((f"{'':{margin}} ┌─ ", FRAME_STYLE), title)
            yield from render_excerpt(excerpt, context.get_line_text, margin, width)
        for advice in dict.fromkeys(finding.advice for finding in group):
            for index, row in enumerate(wrap_text(advice, width - margin - 3)):
                yield Text(f"{'':{margin}} {' ' if index else '='} {row}", "green")
        yield Text()


def _format_excerpt_title(heading: LabeledSpan, previous_path: str | None, session_path: str | None) -> str:
    location = heading.location
    if location.path == session_path:
        return f"In [{location.cell}]"
    if location.path == previous_path and not heading.is_primary:
        return f"cell {location.cell}"
    return format_location(location)


def _collect_labeled_spans(group: Sequence[Finding], style: str) -> list[LabeledSpan]:
    """Return one span for each location in `group`, in execution order."""
    primary = {
        finding.location: LabeledSpan(finding.location, finding.message, style, True) for finding in group
    }
    spans: dict[Location, LabeledSpan] = {}
    for finding in group:
        for location, _, label in finding.trace:
            spans.setdefault(
                location, primary.get(location) or LabeledSpan(location, label, _NOTE_STYLE, False)
            )
    return [span for location, span in primary.items() if location not in spans] + list(spans.values())


def _group_spans_by_cell(spans: Sequence[LabeledSpan]) -> list[list[LabeledSpan]]:
    """Group `spans` by file and cell: in source order for one file, and in execution order for several."""
    blocks: dict[tuple[str, int], list[LabeledSpan]] = {}
    for span in spans:
        blocks.setdefault((span.location.path, span.location.cell), []).append(span)
    in_one_file = len({path for path, _ in blocks}) == 1
    return [blocks[key] for key in (sorted(blocks) if in_one_file else blocks)]


def _render_summary(context: OutputContext, width: int) -> Iterator[Text]:
    findings, result = context.findings, context.result
    files = format_count(len(result.files), "file")
    if findings:
        levels = Counter(RULES[finding.rule].level for finding in findings)
        outcome = " and ".join(format_count(count, level) for level, count in sorted(levels.items()))
    else:
        outcome = "no new findings" if context.baselined else "no findings"
    hidden_counts = {
        "suppressed": result.suppressed,
        "in the baseline": context.baselined,
        "not checked, after an internal error": len(result.errors),
    }
    hidden_summary = "; ".join(f"{count:,} {reason}" for reason, count in hidden_counts.items() if count)
    style = "bold" if findings or result.errors else "bold green"
    for row in wrap_text(
        f"Checked {files}: {outcome}{f' ({hidden_summary})' if hidden_summary else ''}.", width
    ):
        yield Text(row, style)
    if coverage_summary := _format_coverage(result.coverage):
        for row in wrap_text(coverage_summary, width):
            yield Text(row, "yellow" if result.coverage.gaps else FRAME_STYLE)
    if findings:
        for row in wrap_text(f"Why it matters and how to fix it: mllint --explain {findings[0].rule}", width):
            yield Text(row, FRAME_STYLE)


def _format_coverage(coverage: Coverage) -> str:
    counts = {kind: coverage.count_items(kind) for kind in COVERAGE_KINDS}
    sentences = []
    for index, label in enumerate(("Followed from source to score", "Not followed")):
        if parts := [format_count(pair[index], kind) for kind, pair in counts.items() if pair[index]]:
            sentences.append(f"{label}: {', '.join(parts)}.")
    if coverage.gaps:
        gap_count = format_count(len(coverage.gaps), "gap")
        sentences.append(f"To list {gap_count}: --extend-select {RuleId.UNTRACKED_DATA}")
    return " ".join(sentences)
