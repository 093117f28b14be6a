"""The metrics of scikit-learn, and those that imbalanced-learn adds."""

from mllint.domain.calls import LibraryCall
from mllint.domain.events import Evaluation
from mllint.domain.values import UNKNOWN, DataReference, HandlerResult, SequenceValue, Value
from mllint.semantics.coercion import collect_data
from mllint.semantics.estimators.scoring import record_evaluation
from mllint.semantics.registry import register_function


def _create_metric_entries(labels: str, predictions: str, names: str) -> dict[str, tuple[str, str]]:
    return dict.fromkeys(names.split(), (labels, predictions))


# Function name -> the names of its first two parameters: the true labels, then the predictions.
METRIC_PARAMETERS: dict[str, tuple[str, str]] = {
    **_create_metric_entries(
        "y_true",
        "y_pred",
        """
        accuracy_score balanced_accuracy_score class_likelihood_ratios classification_report
        classification_report_imbalanced confusion_matrix d2_absolute_error_score d2_pinball_score
        d2_tweedie_score explained_variance_score f1_score fbeta_score geometric_mean_score hamming_loss
        jaccard_score jaccard_similarity_score macro_averaged_mean_absolute_error matthews_corrcoef
        max_error mean_absolute_error mean_absolute_percentage_error mean_gamma_deviance
        mean_pinball_loss mean_poisson_deviance mean_squared_error mean_squared_log_error
        mean_tweedie_deviance median_absolute_error multilabel_confusion_matrix
        precision_recall_fscore_support precision_score r2_score recall_score root_mean_squared_error
        root_mean_squared_log_error sensitivity_score sensitivity_specificity_support specificity_score
        zero_one_loss
        """,
    ),
    **_create_metric_entries(
        "y_true",
        "y_score",
        """
        average_precision_score confusion_matrix_at_thresholds coverage_error dcg_score det_curve
        label_ranking_average_precision_score label_ranking_loss metric_at_thresholds ndcg_score
        precision_recall_curve roc_auc_score roc_curve top_k_accuracy_score
        """,
    ),
    **_create_metric_entries(
        "y_true", "y_proba", "brier_score_loss d2_brier_score d2_log_loss_score log_loss"
    ),
    **_create_metric_entries(
        "labels_true",
        "labels_pred",
        """
        adjusted_mutual_info_score adjusted_rand_score completeness_score fowlkes_mallows_score
        homogeneity_completeness_v_measure homogeneity_score mutual_info_score
        normalized_mutual_info_score pair_confusion_matrix rand_score v_measure_score
        """,
    ),
    "cohen_kappa_score": ("y1", "y2"),
    "hinge_loss": ("y_true", "pred_decision"),
}


@register_function("sklearn imblearn", " ".join([*METRIC_PARAMETERS, "from_predictions"]))
@register_function("pandas", "crosstab")
def handle_metric(call: LibraryCall) -> HandlerResult:
    labels_keyword, predicted_keyword = METRIC_PARAMETERS.get(call.name, ("y_true", "y_pred"))
    parts = collect_data(
        [call.get_argument(1, predicted_keyword, "y_pred"), call.get_argument(0, labels_keyword)], call
    )
    if not parts:
        return UNKNOWN
    score = record_evaluation(call, call.name, parts[0], parts[1] if len(parts) > 1 else None)
    return SequenceValue((DataReference(score),) * 3) if call.name.endswith("_curve") else score


@register_function("sklearn", "auc")
def _handle_auc(call: LibraryCall) -> Value:
    return call.get_argument(0, "x")


@register_function(
    "sklearn", "plot_confusion_matrix plot_roc_curve plot_precision_recall_curve from_estimator"
)
def _handle_metric_plot(call: LibraryCall) -> Value:
    arguments = [call.get_argument(1, "X"), call.get_argument(2, "y", "y_true")]
    score = call.execution_context.invoke_method(
        call.get_argument(0, "estimator"), "score", arguments, call.site
    )
    for evaluation in score.data.iter_marks(Evaluation) if isinstance(score, DataReference) else ():
        evaluation.is_plot = True
    return UNKNOWN


@register_function("sklearn", "permutation_importance")
def _handle_permutation_importance(call: LibraryCall) -> Value:
    call.execution_context.invoke_method(
        call.get_argument(0, "estimator"), "predict", [call.get_argument(1, "X")], call.site
    )
    return UNKNOWN


@register_function("sklearn", "silhouette_score davies_bouldin_score calinski_harabasz_score")
def _handle_clustering_metric(call: LibraryCall) -> Value:
    return UNKNOWN
