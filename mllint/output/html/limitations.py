"""What the findings do not cover: gaps in the analysis, and questions that code cannot answer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from mllint.checks.diagnostics import Diagnostic
from mllint.domain.events import FitEvent, ModelPurpose
from mllint.domain.sites import Site
from mllint.findings import Location
from mllint.output.html import descriptions
from mllint.output.html.locations import SiteLocator
from mllint.output.html.model_provenance import ModelProvenance
from mllint.output.html.view_model import LocatedText
from mllint.project.import_resolution import Project

_MAX_COLUMNS = 60
_GROUP_QUESTION = (
    "Can one person, device or document have several rows? The split may put them on both sides."
)
_TIME_QUESTION = (
    "Will the model predict later periods than it learns from? A random split does not test that."
)
_EARLIER_RUNS_QUESTION = (
    "Did test scores from earlier runs guide this code? Each was another use of the test set."
)

type Limitation = tuple[str, Site | None]


def list_source_errors(project: Project, locator: SiteLocator) -> tuple[LocatedText, ...]:
    """Return the source errors of `project`. They are findings too, but a run can ignore their rules."""
    return tuple(
        LocatedText(
            f"Not analysed: {cause}.",
            (locator.to_display_location(Location(path, cell, line, column, line, column)),),
        )
        for path, program in project.programs.items()
        for cell, line, column, cause, _ in program.errors
    )


def list_exceeded_limits(limits: Iterable[Diagnostic], locator: SiteLocator) -> tuple[LocatedText, ...]:
    return _group_by_text(
        ((f"{limit.message[:1].upper()}{limit.message[1:]}.", limit.site) for limit in limits), locator
    )


def list_review_questions(
    provenances: Sequence[ModelProvenance], locator: SiteLocator
) -> tuple[LocatedText, ...]:
    return _group_by_text(
        [*_generate_feature_questions(provenances), *_generate_split_questions(provenances)], locator
    )


def _group_by_text(limitations: Iterable[Limitation], locator: SiteLocator) -> tuple[LocatedText, ...]:
    sites: dict[str, list[Site | None]] = defaultdict(list)
    for text, site in limitations:
        sites[text].append(site)
    return tuple(LocatedText(text, locator.locate_sites(text_sites)) for text, text_sites in sites.items())


def _generate_feature_questions(provenances: Sequence[ModelProvenance]) -> Iterator[Limitation]:
    fits = [
        provenance.fit
        for provenance in provenances
        if provenance.fit and provenance.fit.purpose is not ModelPurpose.UNSUPERVISED
    ]
    columns = descriptions.format_name_list(
        (name for fit in fits for name in _get_feature_names(fit)), _MAX_COLUMNS
    )
    for fit in filter(_get_feature_names, fits):
        yield f"Is each of these features known at prediction time: {columns}?", fit.site
    unnamed = [fit for fit in fits if fit.features.columns.known_names is None and fit.features.rows]
    sources = descriptions.format_origins(subset.origin for fit in unnamed for subset in fit.features.rows)
    for fit in unnamed:
        yield (
            f"The code does not name every feature from {sources}. Is each known at prediction time?",
            fit.site,
        )


def _get_feature_names(fit: FitEvent) -> list[str]:
    return [name for name in fit.features.columns.named_lineages if isinstance(name, str)]


def _generate_split_questions(provenances: Sequence[ModelProvenance]) -> Iterator[Limitation]:
    origins = [origin for provenance in provenances for origin in provenance.origins if not origin.is_assumed]
    sources = descriptions.format_origins(origins)
    for origin in origins:
        yield f"Was anything scaled, filled or resampled in {sources} before this code runs?", origin.site
    for holdout in dict.fromkeys(holdout for provenance in provenances for holdout in provenance.holdouts):
        if holdout.has_separate_origins:
            training, held_out = (
                descriptions.format_origins(subset.origin for subset in rows)
                for rows in (holdout.training_rows, holdout.held_out_rows)
            )
            yield (
                f"How were {training} and {held_out} split? Do they share rows, people or periods?",
                holdout.site,
            )
        elif not holdout.is_grouped and not holdout.order.is_sorted_by_time:
            yield _GROUP_QUESTION, holdout.site
        if holdout.is_random:
            yield _TIME_QUESTION, holdout.site
        if holdout.evaluations and not holdout.is_cross_validation:
            yield _EARLIER_RUNS_QUESTION, holdout.evaluations[0].site
