"""Computes the coverage of one program from its event log."""

from collections.abc import Iterable, Iterator

from mllint.analysis.coverage_types import CandidateGap, CandidateItem, CoverageKind, ProgramCoverage
from mllint.analysis.gaps import Gap, GapFinder, get_artifact_name
from mllint.analysis.locations import build_diagnosis, resolve_location
from mllint.checks.diagnostics import Diagnostic
from mllint.checks.holdouts import EventIndex
from mllint.domain.events import ArtifactAccess, Evaluation, EventLog, MetricKind
from mllint.domain.sites import Site
from mllint.domain.values import DataReference
from mllint.findings import Finding
from mllint.rule_registry import RuleId
from mllint.semantics.estimators.base import Estimator
from mllint.semantics.estimators.specifications import EstimatorKind
from mllint.semantics.tabular.file_io import has_relevant_provenance

type _Occurrence = tuple[CoverageKind, Site, bool, Iterable[Gap]]  # the flag is `CandidateItem.is_evaluated`


def compute_coverage(index: EventIndex, own_events: EventLog, function_key: str = "") -> ProgramCoverage:
    """Return the coverage of `own_events`, which are all or the last of the events in `index`."""
    finder = GapFinder(index)
    findings: dict[tuple[object, str], Finding] = {}

    def resolve_gap(gap: Gap) -> Finding:
        key = gap.site.node, gap.message
        if key not in findings:
            diagnostic = Diagnostic(RuleId.UNTRACKED_DATA, gap.site, gap.message, gap.advice)
            findings[key] = build_diagnosis(diagnostic).finding
        return findings[key]

    # A statement that runs several times is one item.
    items: dict[tuple[CoverageKind, object], CandidateItem] = {}
    for kind, site, is_evaluated, gaps in _iter_occurrences(index, own_events, finder):
        item = items.get((kind, site.node)) or CandidateItem(resolve_location(site), kind, False, ())
        candidates = {CandidateGap(resolve_gap(gap), gap.is_downstream, gap.artifact_name) for gap in gaps}
        items[kind, site.node] = CandidateItem(
            item.location, kind, item.is_evaluated or is_evaluated, tuple(sorted(candidates.union(item.gaps)))
        )
    split_origins = {origin for split in index.event_log.splits for origin in split.partitions[0].origins}
    writes = [
        write for write in own_events.artifact_writes if has_relevant_provenance(write.value, split_origins)
    ]
    other_gaps = [
        *(Gap(gap.site, gap.message, gap.advice) for gap in own_events.gaps),
        *finder.find_unnamed_writes(writes),
    ]
    return ProgramCoverage(
        function_key,
        tuple(items.values()),
        tuple(dict.fromkeys(map(resolve_gap, other_gaps))),
        frozenset(get_artifact_name(write) for write in writes if not _has_source_name(write)) - {""},
    )


def _iter_occurrences(index: EventIndex, own_events: EventLog, finder: GapFinder) -> Iterator[_Occurrence]:
    own_splits, own_fits = set(own_events.splits), set(own_events.fits)
    for holdout in index.holdouts:
        is_own = holdout.split in own_splits if holdout.split else not own_fits.isdisjoint(holdout.fits)
        if is_own or own_events is index.event_log:
            yield "split", holdout.site, bool(holdout.evaluations), finder.find_split_gaps(holdout)
    for fit in own_events.fits:
        yield "model", fit.site, fit.training_run in finder.evaluated_runs, finder.find_model_gaps(fit)
    for evaluation in own_events.evaluations:
        is_auxiliary = evaluation.is_training_loss or evaluation.is_intermediate or evaluation.is_in_assert
        if (
            not (is_auxiliary or _is_step_loss(evaluation))
            and evaluation.metric.kind is not MetricKind.ASSOCIATION
        ):
            yield "evaluation", evaluation.site, True, finder.find_evaluation_gaps(evaluation)


def _is_step_loss(evaluation: Evaluation) -> bool:
    """Return whether `evaluation` is an untrained network's loss on a parameter, as in `training_step`."""
    models = [prediction.model for prediction in evaluation.predictions]
    return (
        not evaluation.fits
        and evaluation.metric.is_higher_better is False
        and all(origin.is_assumed for origin in evaluation.rows.origins)
        and all(isinstance(model, Estimator) and model.kind is EstimatorKind.NETWORK for model in models)
    )


def _has_source_name(write: ArtifactAccess) -> bool:
    """Return whether `write` saves data under the base name of the file that it was read from."""
    return isinstance(write.value, DataReference) and any(
        origin.label == get_artifact_name(write) for origin in write.value.data.rows.origins
    )
