"""The output formats. Each module has `write(context, stream)`, and is imported on first use."""

from importlib import import_module
from typing import TextIO

lazy from mllint.output.context import OutputContext

# Each value of `--format`, with its module.
FORMATS = {
    "text": "mllint.output.text",
    "pretty": "mllint.output.pretty",
    "json": "mllint.output.json",
    "sarif": "mllint.output.sarif",
    "github": "mllint.output.github",
    "html": "mllint.output.html",
}


def write_output(format_name: str, context: OutputContext, stream: TextIO) -> None:
    import_module(FORMATS[format_name]).write(context, stream)
