"""Baseline benchmark: parses every script and notebook cell under a path with LibCST, on all cores."""

import json
import re
import sys
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import libcst


def parse_file(path: Path) -> None:
    text = path.read_text("utf-8", "replace")
    for code in read_code_cells(text) if path.suffix == ".ipynb" else [text]:
        with suppress(libcst.ParserSyntaxError, libcst.CSTValidationError):
            libcst.parse_module(re.sub(r"(?m)^(\s*)[%!]", r"\1pass  # ", code))


def read_code_cells(notebook: str) -> list[str]:
    with suppress(ValueError, KeyError):
        cells = json.loads(notebook)["cells"]
        return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    return []


if __name__ == "__main__":
    target = Path(sys.argv[1])
    if target.is_file():
        parse_file(target)
    else:
        with get_context("fork").Pool() as pool:  # as mllint does, so that LibCST is imported once
            pool.map(parse_file, [*target.rglob("*.py"), *target.rglob("*.ipynb")], chunksize=1)
