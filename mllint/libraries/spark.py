"""PySpark: sessions, row numbers, and ML stages that read and add named columns of one table."""

from collections.abc import Mapping

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import AppliedStateMark
from mllint.domain.lineage import Lineage, RowNumberMark
from mllint.domain.marks import AssembledVectorMark
from mllint.domain.values import UNKNOWN, DataReference, ExternalName, HandlerResult, SequenceValue, Value
from mllint.semantics.coercion import get_items, to_data, to_data_or_unknown, wrap_data
from mllint.semantics.estimators.base import Estimator, Transformer
from mllint.semantics.estimators.cross_validation import run_cross_validation
from mllint.semantics.estimators.models import Model
from mllint.semantics.estimators.scoring import record_evaluation
from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorTable, create_estimator_specs
from mllint.semantics.registry import (
    CONSTRUCTORS,
    ESTIMATOR_SPECS,
    register_data_method,
    register_estimators,
    register_function,
)
from mllint.semantics.tabular.column_expressions import ColumnExpression
from mllint.semantics.tabular.column_selection import select_columns
from mllint.semantics.tabular.row_selection import drop_rows

# Modules of other libraries whose models implement PySpark's `Estimator`.
_EXTENSION_MODULES = ("xgboost.spark.", "sparkxgb.", "synapse.ml.", "mmlspark.", "catboost_spark.")
_EXTENSION_KEYWORDS = {
    "features_col": "featuresCol",
    "label_col": "labelCol",
    "prediction_col": "predictionCol",
}

PYSPARK: EstimatorTable = {
    **create_estimator_specs(
        EstimatorKind.STATELESS,
        """
        Binarizer Bucketizer DCT ElementwiseProduct FeatureHasher HashingTF IndexToString Interaction NGram
        Normalizer PolynomialExpansion RegexTokenizer SQLTransformer StopWordsRemover Tokenizer
        VectorAssembler VectorSizeHint VectorSlicer
        """,
    ),
    **create_estimator_specs(
        EstimatorKind.SCALER, "IDF MaxAbsScaler MinMaxScaler QuantileDiscretizer RobustScaler StandardScaler"
    ),
    **create_estimator_specs(EstimatorKind.IMPUTER, "Imputer"),
    # In PySpark, `LDA` is latent Dirichlet allocation.
    **create_estimator_specs(EstimatorKind.PROJECTION, "CountVectorizer LDA PCA Word2Vec"),
    **create_estimator_specs(EstimatorKind.FEATURE_FILTER, "VarianceThresholdSelector"),
    **create_estimator_specs(
        EstimatorKind.CATEGORY_ENCODER,
        "OneHotEncoder OneHotEncoderEstimator RFormula StringIndexer VectorIndexer",
    ),
    **create_estimator_specs(EstimatorKind.SUPERVISED_SELECTOR, "ChiSqSelector UnivariateFeatureSelector"),
    **create_estimator_specs(EstimatorKind.TARGET_ENCODER, "TargetEncoder"),
    **create_estimator_specs(
        EstimatorKind.CLASSIFIER,
        """
        DecisionTreeClassifier FMClassifier GBTClassifier LinearSVC LogisticRegression
        MultilayerPerceptronClassifier NaiveBayes OneVsRest RandomForestClassifier
        """,
    ),
    **create_estimator_specs(
        EstimatorKind.REGRESSOR,
        """
        AFTSurvivalRegression ALS DecisionTreeRegressor FMRegressor GBTRegressor GeneralizedLinearRegression
        IsotonicRegression LinearRegression RandomForestRegressor
        """,
    ),
    **create_estimator_specs(EstimatorKind.CLUSTERER, "BisectingKMeans GaussianMixture KMeans"),
    **create_estimator_specs(EstimatorKind.SEARCH, "CrossValidator TrainValidationSplit"),
    **create_estimator_specs(EstimatorKind.PIPELINE, "Pipeline"),
}


class SparkParams(LibraryObject):
    def __init__(self, params: Mapping[str, Value]) -> None:
        super().__init__()
        self.params = params

    def call_method(self, call: LibraryCall) -> HandlerResult:
        """`setInputCol("x")` sets `inputCol`."""
        if not call.name.startswith("set") or len(call.name) < 4:
            return UNKNOWN
        name = call.name[3].lower() + call.name[4:]
        call.execution_context.heap.set_field(
            self, "params", {**self.params, name: call.get_argument(0), **call.kwargs}
        )
        return self


class SparkStage(SparkParams):
    """A PySpark ML stage. `fit_stage` returns a fitted copy and does not modify the stage."""

    def __init__(self, class_name: str, kind: EstimatorKind, params: Mapping[str, Value]) -> None:
        super().__init__(params)
        self.class_name = class_name
        self.kind = kind
        self.fitted_estimator: Estimator | None = None

    def get_attribute(self, call: LibraryCall) -> Value:
        return self if call.name == "bestModel" else UNKNOWN

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name == "fit":
            return self.fit_stage(to_data_or_unknown(call.get_argument(0, "dataset"), call), call)
        if call.name == "transform":
            return self.transform_table(to_data_or_unknown(call.get_argument(0, "dataset"), call), call)
        if call.name == "evaluate" and isinstance(self.fitted_estimator, Model):
            table = to_data_or_unknown(call.get_argument(0, "dataset"), call)
            labels = select_columns(table, self.params.get("labelCol", "label"), call)
            return self.fitted_estimator.evaluate_model(self._get_input_columns(table, call), labels, call)
        return super().call_method(call)

    def fit_stage(self, table: AbstractData, call: LibraryCall) -> SparkStage:
        result = SparkStage(self.class_name, self.kind, self.params)
        fit_call = call.derive_call("fit", (), {})
        if self.kind is EstimatorKind.PIPELINE:
            stages = []
            for stage in self._get_stages():
                stages.append(stage.fit_stage(table, call))
                table = (
                    stages[-1].transform_table(table, call)
                    if len(stages) < len(self._get_stages())
                    else table
                )
            result.params = {"stages": SequenceValue(tuple(stages))}
        elif self.kind is EstimatorKind.SEARCH:
            inner = self.params.get("estimator")
            run_cross_validation(UNKNOWN, table.widen_data(), None, UNKNOWN, fit_call)
            return inner.fit_stage(table, call) if isinstance(inner, SparkStage) else result
        elif self._is_model:
            result.fitted_estimator = model = Model(self.class_name, self.kind, fit_call)
            model.name = self.name
            model.record_fit(
                self._get_input_columns(table, call),
                select_columns(table, self.params.get("labelCol", "label"), call),
                fit_call,
            )
        else:
            result.fitted_estimator = Transformer(self.class_name, self.kind, fit_call)
            result.fitted_estimator.name = self.name
            result.fitted_estimator.call_method(
                fit_call.derive_call("fit", [DataReference(self._get_input_columns(table, call))])
            )
        return result

    def transform_table(self, table: AbstractData, call: LibraryCall) -> AbstractData:
        if self.kind is EstimatorKind.PIPELINE:
            for stage in self._get_stages():
                table = stage.transform_table(table, call)
            return table
        output = self._get_input_columns(table, call)
        if isinstance(self.fitted_estimator, Model):
            output = self.fitted_estimator.record_prediction(output, call)
        elif self.fitted_estimator and self.class_name != "VectorAssembler":
            output = to_data_or_unknown(
                wrap_data(
                    self.fitted_estimator.invoke(call.derive_call("transform", [DataReference(output)], {}))
                ),
                call,
            )
        elif self.class_name == "VectorAssembler":
            output = output.with_marks(AssembledVectorMark(output.columns, call.site.statement))
        default = "prediction" if self._is_model else None
        columns = table.columns
        for name in get_items(
            self._get_first_parameter("outputCol", "outputCols", "predictionCol") or default
        ):
            columns = columns.with_lineage(name, output.lineage.replace(identity=None))
        return table.with_columns(columns).replace(container_kind=ContainerKind.TABLE)

    @property
    def _is_model(self) -> bool:
        return self.kind in (EstimatorKind.CLASSIFIER, EstimatorKind.REGRESSOR, EstimatorKind.CLUSTERER)

    def _get_stages(self) -> list[SparkStage]:
        return [
            stage
            for stage in get_items(self.params.get("stages"))
            if isinstance(stage, SparkStage) and stage is not self
        ]

    def _get_first_parameter(self, *names: str) -> Value:
        return next((self.params[name] for name in names if name in self.params), None)

    def _get_input_columns(self, table: AbstractData, call: LibraryCall) -> AbstractData:
        selected = select_columns(
            table, self._get_first_parameter("inputCol", "inputCols", "featuresCol") or "features", call
        )
        vector_mark = next(selected.iter_marks(AssembledVectorMark), None) if self._is_model else None
        if vector_mark:
            applied_state_marks = frozenset(selected.iter_marks(AppliedStateMark))
            selected = selected.with_columns(vector_mark.columns.with_marks(applied_state_marks))
            if self.class_name in PYSPARK:
                selected = selected.replace(column_selection_site=vector_mark.site)
        return selected.replace(name=table.name)


def is_extension_model(source: ExternalName) -> bool:
    return source.qualified_name.startswith(_EXTENSION_MODULES) and source.simple_name.endswith(
        ("Classifier", "Regressor", "Ranker")
    )


def create_extension_model(call: LibraryCall, class_name: str) -> SparkStage:
    kind = EstimatorKind.CLASSIFIER if class_name.endswith("Classifier") else EstimatorKind.REGRESSOR
    return SparkStage(
        class_name, kind, {_EXTENSION_KEYWORDS.get(name, name): value for name, value in call.kwargs.items()}
    )


class SparkEvaluator(SparkParams):
    def call_method(self, call: LibraryCall) -> HandlerResult:
        table = to_data(call.get_argument(0, "dataset"), call) if call.name == "evaluate" else None
        if table is None:
            return super().call_method(call)
        labels = select_columns(table, self.params.get("labelCol", "label"), call)
        name = self.params.get("metricName")
        return record_evaluation(call, name if isinstance(name, str) else "evaluate", table, labels)


@register_function(
    "pyspark", "BinaryClassificationEvaluator MulticlassClassificationEvaluator RegressionEvaluator"
)
def _handle_spark_evaluator(call: LibraryCall) -> Value:
    return SparkEvaluator(call.kwargs)


def _construct_stage(source: ExternalName, call: LibraryCall) -> Value:
    if source.package == "pyspark" and (spec := ESTIMATOR_SPECS["pyspark"].get(source.simple_name)):
        return SparkStage(source.simple_name, spec.kind, call.kwargs)
    return create_extension_model(call, source.simple_name) if is_extension_model(source) else None


@register_function("pyspark", "monotonically_increasing_id")
def _handle_increasing_id(call: LibraryCall) -> HandlerResult:
    lineage = Lineage(marks=frozenset({RowNumberMark(call.site.statement, call.name)}))
    return ColumnExpression(
        lambda table, at: table.data.with_columns(ColumnMap.from_single_column(None, lineage))
    )


@register_function("pyspark", "getOrCreate appName master config option options format schema SparkSession")
def _handle_spark_builder(call: LibraryCall) -> Value:
    return ExternalName.from_qualified_name("pyspark.session")


@register_data_method("exceptAll")
def _handle_except_all(data: AbstractData, call: LibraryCall) -> HandlerResult:
    return drop_rows(data, call.get_argument(0, "other"), call)


CONSTRUCTORS["pyspark"] = _construct_stage
CONSTRUCTORS.update({module.partition(".")[0]: _construct_stage for module in _EXTENSION_MODULES})

register_estimators("pyspark", PYSPARK)
