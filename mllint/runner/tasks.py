"""The input and output of checking one file: serializable data for worker pipes and the cache."""

import os
from collections.abc import Mapping
from typing import NamedTuple
lazy from traceback import format_exception

from mllint.analysis.coverage_types import ProgramCoverage
from mllint.domain.user_annotations import UserAnnotations
from mllint.findings import Diagnosis, LinkedVerdict, Location
from mllint.sources.files import FileSystemDependencies
lazy from mllint.sources.source import Source

# `NamedTuple` evaluates annotations but not type aliases, so this keeps the import of `Source` lazy.
type _OptionalSource = Source | None
type _Sources = tuple[Source, ...]


class LintTask(NamedTuple):
    path: str
    rules: frozenset[str]
    annotations: UserAnnotations
    artifact_writers: Mapping[str, str]  # the writer's path for each data path that `path` loads
    unsaved_source: _OptionalSource = None  # replaces the content of `path` on disk
    unsaved_dependencies: _Sources = ()  # replace the content of its imports and writers

    @property
    def is_cacheable(self) -> bool:
        return self.unsaved_source is None and not self.unsaved_dependencies


class Suppression(NamedTuple):
    """A `noqa` comment."""

    location: Location
    codes: tuple[str, ...]  # prefixes of rule IDs; empty for all rules
    line_range: tuple[int, int] | None  # inclusive; None for the whole file
    columns: tuple[int, int] | None = None  # on the first and last line; None for whole lines


class InternalError(NamedTuple):
    """An exception or crash in mllint that prevented checking `path`."""

    path: str
    message: str
    traceback: str = ""


class FileResult(NamedTuple):
    findings: tuple[Diagnosis, ...] = ()
    findings_if_uncalled: tuple[tuple[str, Diagnosis], ...] = ()  # dropped if any file calls the function
    called_functions: frozenset[str] = frozenset()
    saved_paths: frozenset[str] = frozenset()
    loaded_paths: frozenset[str] = frozenset()
    suppressions: tuple[Suppression, ...] = ()  # of this file and of each file with a finding
    dependencies: FileSystemDependencies | None = None
    error: InternalError | None = None
    unprocessed_saved_paths: frozenset[str] = frozenset()  # paths saved without lineage; not in `saved_paths`
    has_model_events: bool = False  # whether it splits, fits or predicts
    linked_verdicts: tuple[LinkedVerdict, ...] = ()
    coverage: tuple[ProgramCoverage, ...] = ()


def create_internal_error(path: str, error: Exception, prefix: str = "") -> InternalError:
    """Convert `error` to an `InternalError`, or re-raise it if `MLLINT_RAISE` is set."""
    if is_reraise_enabled():
        raise error
    traceback = "".join(format_exception(error, limit=-30))
    return InternalError(path, f"{prefix}{type(error).__name__}: {error}", traceback)


def is_reraise_enabled() -> bool:
    """Return whether `MLLINT_RAISE` is set, as in the test suite, where internal errors must raise."""
    return bool(os.environ.get("MLLINT_RAISE"))
