"""The HTML report, described in docs/report.md: its writer, view model and templates."""

import re
from typing import TextIO

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mllint.output.escape import escape_control_characters
from mllint.output.html.sections import MAX_FIXES_PER_FILE, build_sections
from mllint.output.text import format_count, format_internal_error
from mllint.rule_registry import RULES
from mllint.version import get_version
lazy from mllint.output.context import OutputContext


def write(context: OutputContext, stream: TextIO) -> None:
    result = context.result
    sections = build_sections(result, context.findings, context.jobs)
    # The command reports these with the run's own errors, and exits with status 2.
    errors = (error for section in sections for error in section.errors)
    result.errors = tuple(dict.fromkeys([*result.errors, *errors]))
    environment = Environment(
        loader=PackageLoader("mllint.output.html"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_escape_template_value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        inline_code=_render_inline_code, format_count=format_count, format_error=format_internal_error
    )
    environment.globals.update(
        rules=RULES,
        max_fixes=MAX_FIXES_PER_FILE,
        anchors={finding: f"finding-{index}" for index, finding in enumerate(context.findings, 1)},
    )
    page = environment.get_template("page.html").render(
        context=context, sections=sections, version=get_version()
    )
    # An ASCII page is valid in any encoding of `stream`.
    stream.write(page.encode("ascii", "xmlcharrefreplace").decode() + "\n")


def _escape_template_value(value: object) -> object:
    return (
        escape_control_characters(value)
        if isinstance(value, str) and not isinstance(value, Markup)
        else value
    )


def _render_inline_code(text: str) -> Markup:
    """Return `text` as HTML, with each span in backticks as a `code` element."""
    parts = re.split(r"`([^`]*)`", escape_control_characters(text))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in enumerate(parts)
    )
