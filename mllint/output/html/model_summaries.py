"""A summary of each model: its training data, its evaluations, and how often its test set was used."""

from collections import Counter
from collections.abc import Iterator, Sequence

from mllint.checks.diagnostics import format_name
from mllint.domain.events import FitEvent
from mllint.output.html import descriptions, diagram_entries
from mllint.output.html.locations import SiteLocator
from mllint.output.html.model_provenance import ModelProvenance
from mllint.output.html.view_model import HoldoutUsage, LocatedText, ModelSummary, StepEntry


def build_model_summaries(
    provenances: Sequence[ModelProvenance], locator: SiteLocator
) -> tuple[ModelSummary, ...]:
    summaries: Counter[ModelSummary] = Counter()
    for provenance in provenances:
        if provenance.fit:
            summaries[
                _build_model_summary(provenance, provenance.fit, locator)
            ] += not provenance.is_branch_variant
    return tuple(summary._replace(is_repeated=count > 1) for summary, count in summaries.items())


def _build_model_summary(provenance: ModelProvenance, fit: FitEvent, locator: SiteLocator) -> ModelSummary:
    model = diagram_entries.build_fit_entry(provenance, fit, locator)
    groups = diagram_entries.group_evaluations(provenance, fit, locator)
    splits = tuple(dict.fromkeys(_describe_splits(provenance, locator)))
    steps = tuple(dict.fromkeys(_describe_preprocessing(provenance, fit, locator)))
    scored_on = tuple(
        LocatedText(
            group.rows_name,
            locator.locate_sites(evaluation.site for evaluation in group.evaluations),
            group.findings,
        )
        for group in groups
    )
    flagged = (
        entry for entry in diagram_entries.build_unscored_entries(provenance, locator) if entry.findings
    )
    scored_on += tuple(_to_located_text(entry, f"{entry.title}: {entry.detail}") for entry in flagged)
    test_sets = tuple(
        dict.fromkeys(
            usage
            for evaluation in provenance.evaluations
            for usage in provenance.test_set_usage.get(evaluation, ())
        )
    )
    parts: tuple[StepEntry | LocatedText | HoldoutUsage, ...] = (
        model,
        *splits,
        *steps,
        *scored_on,
        *test_sets,
    )
    return ModelSummary(
        model,
        locator.locate_outermost_caller(fit.site),
        _describe_training_data(provenance, fit, model, locator),
        splits,
        steps,
        scored_on,
        diagram_entries.list_metrics(evaluation for group in groups for evaluation in group.evaluations),
        test_sets,
        tuple(sorted({finding for part in parts for finding in part.findings})),
    )


def _describe_training_data(
    provenance: ModelProvenance, fit: FitEvent, model: StepEntry, locator: SiteLocator
) -> LocatedText:
    rows = fit.features.rows
    text = descriptions.describe_rows(rows, provenance.holdouts)
    if fit.features.name and not fit.is_per_fold:
        text = f"{format_name(fit.features)}: {text}"
    if rows:
        text += f", from {descriptions.format_origins(subset.origin for subset in rows)}"
    if fit.early_stopping_data:
        stopping_rows = fit.early_stopping_data[0].rows
        text += f"; early stopping on {descriptions.describe_rows(stopping_rows, provenance.holdouts)}"
    return LocatedText(
        text, locator.locate_sites(run_fit.site for run_fit in provenance.fits), model.findings
    )


def _describe_splits(provenance: ModelProvenance, locator: SiteLocator) -> Iterator[LocatedText]:
    for holdout in (*provenance.holdouts, *provenance.search_folds):
        entry = diagram_entries.build_split_entry(holdout, locator)
        purpose = "" if holdout in provenance.holdouts else ", for the search"
        yield _to_located_text(entry, f"{entry.title}: {entry.detail}{purpose}")


def _describe_preprocessing(
    provenance: ModelProvenance, fit: FitEvent, locator: SiteLocator
) -> Iterator[LocatedText]:
    for _, _, entry in diagram_entries.build_preprocessing_entries(provenance, locator):
        yield _to_located_text(entry, f"{entry.title} {entry.detail}")
    if fit.has_preprocessing or "pipeline" in fit.model_class.lower():
        yield LocatedText("the pipeline's own steps learn from the rows that it is trained on")


def _to_located_text(entry: StepEntry, text: str) -> LocatedText:
    return LocatedText(text, (entry.location,) if entry.location else (), entry.findings)
