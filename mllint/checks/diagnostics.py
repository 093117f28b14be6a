"""Diagnostics: findings whose sites are not yet resolved to source locations."""

from mllint.domain.data import AbstractData
from mllint.domain.sites import Site
from mllint.domain.structs import FrozenStruct
from mllint.findings import TraceKind
from mllint.rule_registry import RuleId

RELATED_LOCATION = "\0"  # placeholder in a message for the location of `Diagnostic.related_site`
_MAX_NAME_LENGTH = 60


class TraceStep(FrozenStruct, frozen=True):
    site: Site | None
    kind: TraceKind
    label: str


class Diagnostic(FrozenStruct, frozen=True):
    rule: RuleId
    site: Site
    message: str
    advice: str
    related_site: Site | None = None
    trace: tuple[TraceStep, ...] = ()
    # These become the fields of the same name in `Evidence`.
    step: Site | None = None
    split: Site | None = None
    label_column: str | None = None
    is_time_ordered: bool = False


def format_code(name: object) -> str:
    text = " ".join(str(name).split())
    return f"`{text if len(text) <= _MAX_NAME_LENGTH else text[:_MAX_NAME_LENGTH] + '...'}`"


def format_name(subject: AbstractData | str | None, default: str = "the data") -> str:
    name = subject.name if isinstance(subject, AbstractData) else subject
    if name and name.startswith("the "):
        # `name` is a description. An empty `default` means that it would follow a noun, so it is omitted.
        return name if default else ""
    return format_code(name) if name else default
