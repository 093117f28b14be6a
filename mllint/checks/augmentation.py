"""ML110: a held-out set that is evaluated through the random transform of the training set."""

from collections.abc import Iterator

from mllint.checks.diagnostics import RELATED_LOCATION, Diagnostic, TraceStep, format_name
from mllint.checks.holdouts import EventIndex
from mllint.domain.events import Evaluation
from mllint.domain.marks import AugmentationMark
from mllint.domain.rows import RowOperationKind
from mllint.rule_registry import RuleId


def check_augmented_test_set(index: EventIndex) -> Iterator[Diagnostic]:
    for evaluation in index.all_evaluations:
        prediction = evaluation.predictions[0]
        augmentation = next(prediction.features.iter_marks(AugmentationMark), None)
        if (
            augmentation is None
            or augmentation.is_replaced
            or prediction.fit is None
            or augmentation not in prediction.fit.features.lineage.marks
            or _may_average_augmentations(evaluation)
        ):
            continue
        for holdout in index.holdouts_by_held_out_rows.find_containing(evaluation.rows):
            if not holdout.has_separate_origins:
                yield Diagnostic(
                    RuleId.AUGMENTED_TEST,
                    holdout.site,
                    f"{holdout.held_out_description} share the random transform"
                    f" {format_name(augmentation.class_name)} ({RELATED_LOCATION}) with the training set,"
                    " so the model is evaluated on randomly distorted samples",
                    "Create the dataset a second time with a deterministic transform, and take the"
                    " held-out indices from that one.",
                    augmentation.site,
                    (
                        TraceStep(augmentation.site, "prepare", "the random transform is created here"),
                        *holdout.build_trace(),
                    ),
                )


def _may_average_augmentations(evaluation: Evaluation) -> bool:
    """Return whether `evaluation` may combine several predictions per sample (test-time augmentation)."""
    if len(evaluation.predictions) > 1:
        return True
    inner_loops = set(evaluation.predictions[0].context.loops).difference(evaluation.context.loops)
    batch_loop_count = 0 if evaluation.predicted_data.rows.has_operation(RowOperationKind.BATCHED) else 1
    return len(inner_loops) > batch_loop_count
