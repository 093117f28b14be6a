"""The native interfaces of XGBoost, LightGBM and CatBoost."""

from functools import partial

from mllint.domain.calls import LibraryCall
from mllint.domain.values import UNKNOWN, HandlerResult, Value
from mllint.semantics.coercion import to_data, to_data_or_unknown
from mllint.semantics.estimators.cross_validation import run_cross_validation
from mllint.semantics.estimators.labeled_data import LabeledDataset, get_features_and_labels
from mllint.semantics.estimators.models import Model, TrainingCallback
from mllint.semantics.estimators.specifications import EstimatorKind
from mllint.semantics.estimators.splitting import Splitter
from mllint.semantics.registry import SPLITTERS, register_function

_BOOSTER_PACKAGES = "xgboost lightgbm catboost"


@register_function(_BOOSTER_PACKAGES, "DMatrix QuantileDMatrix Dataset Pool")
def _handle_booster_dataset(call: LibraryCall) -> Value:
    return LabeledDataset(
        to_data_or_unknown(call.get_argument(0, "data"), call), to_data(call.get_argument(1, "label"), call)
    )


@register_function(_BOOSTER_PACKAGES, "early_stopping EarlyStopping")
def _handle_booster_early_stopping(call: LibraryCall) -> Value:
    callback = TrainingCallback(is_validation_driven=True)
    if call.name == "EarlyStopping":
        callback.validation_set_name = call.get_argument(2, "data_name")
    return callback


def _get_booster_training_set(call: LibraryCall) -> Value:
    """Return the training set: the first argument in CatBoost, the second in XGBoost and LightGBM."""
    return (
        call.get_argument(0)
        if isinstance(call.get_argument(0), LabeledDataset)
        else call.get_argument(1, "dtrain", "train_set", "pool")
    )


def _handle_booster_train(package: str, call: LibraryCall) -> Value:
    booster = Model("booster", EstimatorKind.UNKNOWN, call.derive_call(call.name, (), {}))
    booster.package = package
    validation_sets = call.get_argument(3, "valid_sets", "evals", "eval_set")
    training_call = call.derive_call(call.name, call.args, {**call.kwargs, "valid_sets": validation_sets})
    booster.train_model(*get_features_and_labels(_get_booster_training_set(call), None, call), training_call)
    return booster


for _package in _BOOSTER_PACKAGES.split():
    register_function(_package, "train")(partial(_handle_booster_train, _package))


@register_function(_BOOSTER_PACKAGES, "cv")
def _handle_booster_cv(call: LibraryCall) -> HandlerResult:
    features, labels = get_features_and_labels(_get_booster_training_set(call), None, call)
    folds = call.get_argument(None, "folds", default=UNKNOWN)
    # Without `folds` or CatBoost's `type`, the rows are shuffled by default, with a fixed seed.
    if call.kwargs.keys().isdisjoint(("folds", "type")) and call.get_boolean_argument("shuffle", True):
        is_stratified = call.get_boolean_argument("stratified", True) is not False
        name = "StratifiedKFold" if is_stratified else "KFold"
        options = {"shuffle": True, "random_state": 0}
        folds = Splitter(name, SPLITTERS[name], call.derive_call(name, [UNKNOWN], options), is_implicit=True)
    return run_cross_validation(UNKNOWN, features, labels, folds, call)[1]
