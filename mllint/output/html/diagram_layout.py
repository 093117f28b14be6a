"""Lays out a file's trees as an SVG diagram: a column for each stage, and a row for each branch."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from mllint.output.html.view_model import DiagramNode, DiagramStage, StepEntry

_PAGE_WIDTH = 1160  # the available width, in pixels
_MAX_BOX_WIDTH = 250
_COLUMN_GAP, _RIGHT_MARGIN, _HEADING_HEIGHT = 32, 22, 26
_ROW_GAP, _TREE_GAP = 10, 26
_PADDING, _LINE_HEIGHT = 7, 15
_PORT_OFFSET = 15  # edges attach to a node this far below its top, so that a branch's first edge is straight
# Average character widths in DejaVu, the widest of the common fonts.
_TITLE_CHARACTER_WIDTH, _DETAIL_CHARACTER_WIDTH = 7.3, 6.6
_BADGE_WIDTH = 48  # the width of a rule ID beside a link
_MAX_TITLE_LINES, _MAX_DETAIL_LINES = 2, 3


class DiagramTextLine(NamedTuple):
    y: int
    style: Literal["title", "detail"]
    text: str


class EntryLayout(NamedTuple):
    """The rectangle of an entry. The positions of `lines` are relative to it."""

    entry: StepEntry
    y: int
    height: int
    lines: tuple[DiagramTextLine, ...]
    link_baseline: int


class NodeLayout(NamedTuple):
    node: DiagramNode
    x: int
    y: int
    height: int
    entry_layouts: tuple[EntryLayout, ...]


class DiagramEdge(NamedTuple):
    path: str
    is_leak: bool
    is_held_out: bool


class Diagram:
    padding, badge = _PADDING, _BADGE_WIDTH

    def __init__(self, trees: Sequence[DiagramNode]) -> None:
        used = {node.stage for tree in trees for node in _walk_nodes(tree)}
        stages = [stage for stage in DiagramStage if stage in used]
        available_width = _PAGE_WIDTH - _RIGHT_MARGIN + _COLUMN_GAP
        self.box_width = min(available_width // max(len(stages), 1) - _COLUMN_GAP, _MAX_BOX_WIDTH)
        column_stride = self.box_width + _COLUMN_GAP
        self.columns = {stage: 1 + index * column_stride for index, stage in enumerate(stages)}
        self.width = len(stages) * column_stride - _COLUMN_GAP + _RIGHT_MARGIN
        self.node_layouts: list[NodeLayout] = []
        self.edges: list[DiagramEdge] = []
        bottom = _HEADING_HEIGHT - _TREE_GAP
        for tree in trees:
            bottom = self._lay_out_subtree(tree, bottom + _TREE_GAP, None)[1]
        self.height = bottom + 2
        self.edges.sort(key=lambda edge: edge.is_leak)  # where edges overlap, the leak is drawn on top

    def format_link_text(self, label: str, entry: StepEntry) -> str:
        """Return `label`, truncated at its start if it is too wide, so that the line number remains."""
        available_width = self.box_width - _PADDING - (_BADGE_WIDTH if entry.findings else _PADDING)
        max_length = int(available_width / _DETAIL_CHARACTER_WIDTH)
        return label if len(label) <= max_length or ":" not in label else f"…{label[1 - max_length :]}"

    def _lay_out_subtree(
        self, node: DiagramNode, top: int, held_out: NodeLayout | None
    ) -> tuple[NodeLayout, int]:
        """Return the layout of `node`, and the bottom coordinate of its subtree."""
        layout = self._lay_out_node(node, top)
        self.node_layouts.append(layout)
        if held_out and node.has_held_out_input:
            self._add_held_out_edge(held_out, layout)
        bottom, next_top = top + layout.height, top
        for child in node.children:
            child_layout, end = self._lay_out_subtree(child, next_top, held_out)
            self._add_edge(layout, child_layout)
            held_out = child_layout if child.is_held_out else held_out
            bottom, next_top = max(bottom, end), end + _ROW_GAP
        return layout, bottom

    def _lay_out_node(self, node: DiagramNode, top: int) -> NodeLayout:
        entry_layouts = []
        y = top
        available_width = self.box_width - 2 * _PADDING
        for entry in node.entries:
            detail = ", ".join(filter(None, (entry.detail, "several fits" if node.fit_count > 1 else "")))
            titles = _wrap_label(entry.title, int(available_width / _TITLE_CHARACTER_WIDTH), _MAX_TITLE_LINES)
            details = _wrap_label(detail, int(available_width / _DETAIL_CHARACTER_WIDTH), _MAX_DETAIL_LINES)
            lines = tuple(
                DiagramTextLine(_compute_baseline(index), "title" if index < len(titles) else "detail", text)
                for index, text in enumerate([*titles, *details])
            )
            height = (len(lines) + bool(entry.location)) * _LINE_HEIGHT + 2 * _PADDING
            entry_layouts.append(EntryLayout(entry, y, height, lines, _compute_baseline(len(lines))))
            y += height
        return NodeLayout(node, self.columns[node.stage], top, y - top, tuple(entry_layouts))

    def _add_edge(self, parent: NodeLayout, child: NodeLayout) -> None:
        start = parent.x + self.box_width
        turn = start + _COLUMN_GAP // 3
        path = f"M{start} {parent.y + _PORT_OFFSET}H{turn}V{child.y + _PORT_OFFSET}H{child.x - 1}"
        # A finding marks the edges that leave its step. An evaluation has none, so its input is marked.
        is_wrong_score = child.node.stage is DiagramStage.SCORE and child.node.has_findings
        is_leak = parent.node.has_findings or (is_wrong_score and not child.node.has_held_out_leak)
        self.edges.append(DiagramEdge(path, is_leak, child.node.is_held_out))

    def _add_held_out_edge(self, held_out: NodeLayout, target: NodeLayout) -> None:
        """Add an edge that passes above the models, and enters an evaluation from the right."""
        if target.node.stage is DiagramStage.SCORE:
            end = target.x + self.box_width + 1
            turn, y = end + _RIGHT_MARGIN - 5, target.y + _PORT_OFFSET
        else:
            end = target.x - 1
            turn, y = end - _COLUMN_GAP // 2 + 2, target.y + 2 * _PORT_OFFSET
        path = f"M{held_out.x + self.box_width} {held_out.y + _PORT_OFFSET}H{turn}V{y}H{end}"
        self.edges.append(DiagramEdge(path, target.node.has_held_out_leak, True))


def _walk_nodes(node: DiagramNode) -> Iterator[DiagramNode]:
    yield node
    for child in node.children:
        yield from _walk_nodes(child)


def _compute_baseline(line: int) -> int:
    return _PADDING + (line + 1) * _LINE_HEIGHT - 4


def _wrap_label(text: str, max_length: int, max_lines: int) -> list[str]:
    """Wrap `text` between words or, in a name longer than `max_length`, between the name's parts."""
    lines: list[str] = []
    for word in text.replace("`", "").split():
        parts = (
            [word]
            if len(word) <= max_length
            else re.findall(rf".(?:(?<![_/])[^A-Z]){{,{max_length - 1}}}", word)
        )
        for index, part in enumerate(parts):
            joined = f"{lines[-1]}{'' if index else ' '}{part}" if lines else ""
            if 0 < len(joined) <= max_length:
                lines[-1] = joined
            else:
                lines.append(part)
    if len(lines) > max_lines:
        lines[max_lines - 1 :] = [lines[max_lines - 1][: max_length - 1] + "…"]
    return lines
