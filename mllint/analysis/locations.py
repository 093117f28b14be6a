"""Resolves the sites of a diagnostic to source ranges. Positions are computed only for findings."""

import os
from collections.abc import Iterable, Iterator

from mllint.checks.diagnostics import RELATED_LOCATION, Diagnostic, TraceStep
from mllint.domain.sites import Site
from mllint.findings import Diagnosis, Evidence, Finding, Location, Note
from mllint.syntax import nodes as cst
from mllint.syntax.blocks import CodeBlock

_MAX_CALLERS = 4


def resolve_location(site: Site) -> Location:
    block, node = site.block, site.node
    assert isinstance(block, CodeBlock)
    assert isinstance(node, cst.CSTNode)
    # A compound statement is located at its header.
    if isinstance(node, (cst.If, cst.While)):
        node = node.test
    elif isinstance(node, cst.For):
        node = node.iter
    elif isinstance(node, (cst.FunctionDef, cst.Param)):
        node = node.name
    line, column, end_line, end_column = block.locate_node(node, site.statement.node)
    if end_line > line and isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute):
        # In a multi-line method chain, a call is located at its method name.
        name_line, name_column, _, _ = block.locate_node(node.func.attr)
        line, column = (name_line, name_column) if name_line > line else (line, column)
    return Location(block.path, block.cell, line, column, end_line, end_column)


def build_diagnosis(diagnostic: Diagnostic) -> Diagnosis:
    location = resolve_location(diagnostic.site)
    message = diagnostic.message
    if diagnostic.related_site:
        message = message.replace(
            RELATED_LOCATION, _format_relative_location(resolve_location(diagnostic.related_site), location)
        )
    callers = _resolve_trace_steps(_trace_callers(diagnostic))
    trace = tuple(dict.fromkeys([*callers, *_resolve_trace_steps(diagnostic.trace)]))
    finding = Finding(
        location, diagnostic.rule.value, message[0].upper() + message[1:], diagnostic.advice, trace
    )
    evidence = Evidence(
        step=resolve_location(diagnostic.step) if diagnostic.step else None,
        split=resolve_location(diagnostic.split) if diagnostic.split else None,
        label_column=diagnostic.label_column
        and str(diagnostic.label_column),  # the cache cannot encode a subclass
        call_chain=tuple(note.location for note in callers),
        is_time_ordered=diagnostic.is_time_ordered,
    )
    return Diagnosis(finding, evidence)


def _resolve_trace_steps(steps: Iterable[TraceStep]) -> list[Note]:
    return [Note(resolve_location(step.site), step.kind, step.label) for step in steps if step.site]


def _trace_callers(diagnostic: Diagnostic) -> Iterator[TraceStep]:
    """Yield the call sites that lead to `diagnostic`, outermost first."""
    chain = []
    caller = diagnostic.site.caller
    while caller:
        if not isinstance(caller.node, cst.FunctionDef):  # the synthetic call site of an uncalled function
            chain.append(caller)
        caller = caller.caller
    for site in [*chain[: _MAX_CALLERS - 1], *chain[_MAX_CALLERS - 1 :][-1:]][::-1]:
        is_import = isinstance(site.node, cst.Import | cst.ImportFrom | cst.LazyImport | cst.LazyImportFrom)
        yield TraceStep(site, "call", "imported here" if is_import else "called from here")


def _format_relative_location(location: Location, base_location: Location) -> str:
    is_other_file = location.path != base_location.path
    text = f"line {location.line}"
    if location.cell and (is_other_file or location.cell != base_location.cell):
        text = f"{text} of cell {location.cell}"
    return f"{text} in {os.path.basename(location.path)}" if is_other_file else text
