"""Finds data leakage in machine-learning code without running it."""

# `python -m mllint` runs this file with the working directory on `sys.path`, so all imports are lazy.
lazy from mllint.api import InternalError, Result, lint_cells, lint_paths, lint_source
lazy from mllint.config import UsageError
lazy from mllint.findings import Finding, Location, Note
lazy from mllint.integrations.jupyter import load_ipython_extension, unload_ipython_extension

__all__ = [
    "Finding",
    "InternalError",
    "Location",
    "Note",
    "Result",
    "UsageError",
    "lint_cells",
    "lint_paths",
    "lint_source",
    "load_ipython_extension",
    "unload_ipython_extension",
]
