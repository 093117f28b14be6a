"""Resolves the constructor, class and capabilities of the receiver of a `fit` call."""

import ast
import re

import mllint.libraries  # noqa: F401  populates the registry
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    evaluate_literal,
    get_argument,
    get_callee_name,
    get_identifier,
    get_receiver,
    is_call,
    require_condition,
)
from mllint.fixes.patterns.split_calls import get_library_callee_name
from mllint.semantics.estimators.specifications import EstimatorKind
from mllint.semantics.registry import ESTIMATOR_SPECS

_SKLEARN_COMPATIBLE_PACKAGES = (
    "sklearn",
    "imblearn",
    "category_encoders",
    "feature_engine",
    "umap",
)  # these implement the scikit-learn estimator API
_CLASS_BY_FACTORY = {
    "make_pipeline": "Pipeline",
    "make_column_transformer": "ColumnTransformer",
    "make_union": "FeatureUnion",
}
_CLASSES_WITHOUT_TRANSFORM = ("TSNE", "MDS", "ClassicalMDS", "SpectralEmbedding")
_SELF_RETURNING_METHODS = ("fit", "set_output", "set_params")
_DATAFRAME_OUTPUT_OPTIONS = ("set_output", "transform_output")
_VARIABLE_NAME_BY_KIND = {
    EstimatorKind.SCALER: "scaler",
    EstimatorKind.IMPUTER: "imputer",
    EstimatorKind.FEATURE_FILTER: "selector",
    EstimatorKind.SUPERVISED_SELECTOR: "selector",
    EstimatorKind.TARGET_ENCODER: "encoder",
    EstimatorKind.CATEGORY_ENCODER: "encoder",
    EstimatorKind.OVERSAMPLER: "sampler",
}
_TRANSFORMER_KINDS = frozenset(
    (
        *(_VARIABLE_NAME_BY_KIND.keys() - {EstimatorKind.OVERSAMPLER}),
        *(EstimatorKind.STATELESS, EstimatorKind.PROJECTION, EstimatorKind.SUPERVISED_PROJECTION),
        *(EstimatorKind.PIPELINE, EstimatorKind.COLUMN_TRANSFORMER, EstimatorKind.FEATURE_UNION),
    )
)


def find_constructor_call(analysis: DefUseAnalysis, step: ast.expr) -> ast.Call:
    """Return the constructor call of `step`, following variables and methods that return `self`."""
    constructor = analysis.resolve_name(step)
    if is_call(constructor, *_SELF_RETURNING_METHODS):
        return find_constructor_call(analysis, get_receiver(constructor))
    if not isinstance(constructor, ast.Call):
        raise FixNotApplicableError(f"the constructor call of the step on line {step.lineno} is unknown")
    return constructor


def get_estimator_class(analysis: DefUseAnalysis, step: ast.expr) -> str:
    name = get_library_callee_name(
        analysis, find_constructor_call(analysis, step), _SKLEARN_COMPATIBLE_PACKAGES
    )
    return _CLASS_BY_FACTORY.get(name, name)


def get_estimator_kind(analysis: DefUseAnalysis, step: ast.expr) -> EstimatorKind:
    name = get_estimator_class(analysis, step)
    tables = (ESTIMATOR_SPECS[package] for package in _SKLEARN_COMPATIBLE_PACKAGES)
    return next((table[name].kind for table in tables if name in table), EstimatorKind.UNKNOWN)


def require_transformer(analysis: DefUseAnalysis, step: ast.expr) -> None:
    """Raise `FixNotApplicableError` unless `step` can `transform` rows that it was not fitted on."""
    constructor = find_constructor_call(analysis, step)
    definition = analysis.find_definition(
        analysis.get_statement(constructor), get_identifier(constructor.func)
    )
    if definition and isinstance(definition.node, ast.ClassDef):
        methods = {getattr(member, "name", "") for member in definition.node.body}
        require_condition(
            {"fit", "transform"} <= methods,
            f"`{definition.node.name}` does not define both `fit` and `transform`",
        )
        require_condition(
            not any(map(_may_look_up_category, ast.walk(definition.node))),
            f"`{definition.node.name}` may reject an unseen category",
        )
        return
    require_condition(
        get_estimator_kind(analysis, step) in _TRANSFORMER_KINDS,
        f"`{get_callee_name(constructor)}` is not a known transformer",
    )
    require_condition(
        get_estimator_class(analysis, step) not in _CLASSES_WITHOUT_TRANSFORM,
        f"`{get_callee_name(constructor)}` has no `transform` method",
    )
    require_condition(
        evaluate_literal(get_argument(constructor, None, "prefit")) is not True, "the step has `prefit=True`"
    )
    for call in find_components(analysis, step):
        name = analysis.get_qualified_name(call.func).rpartition(".")[2]
        require_condition(
            name not in _CLASSES_WITHOUT_TRANSFORM, f"the component `{name}` has no `transform` method"
        )
        require_condition(
            evaluate_literal(get_argument(call, None, "copy")) is not False,
            f"`{name}` has `copy=False`, so it mutates its input",
        )
        require_condition(accepts_unseen_values(analysis, call), f"`{name}` may reject a held-out value")


def find_components(analysis: DefUseAnalysis, step: ast.expr) -> list[ast.Call]:
    """Return the constructor call of `step`, and the calls that may construct a step inside it."""
    constructor = find_constructor_call(analysis, step)
    calls = [constructor, *_find_nested_calls(analysis, constructor)]
    if get_estimator_kind(analysis, step) in (
        EstimatorKind.PIPELINE,
        EstimatorKind.COLUMN_TRANSFORMER,
        EstimatorKind.FEATURE_UNION,
    ):
        # A list of steps may be built by `append`, in a branch or in a function.
        statements = analysis.slice_backward(analysis.get_statement(constructor))
        others = (call for statement in statements for call in statement.calls if call not in calls)
        calls += (call for call in others if analysis.get_qualified_name(call.func).endswith("Encoder"))
        for call in calls:
            package = analysis.get_qualified_name(call.func).partition(".")[0]
            is_known = package in (
                *_SKLEARN_COMPATIBLE_PACKAGES,
                "numpy",
                "pandas",
            ) or not analysis.is_import(get_identifier(call.func))
            require_condition(is_known, f"`{get_callee_name(call)}` is defined in another file")
    return calls


def accepts_unseen_values(analysis: DefUseAnalysis, call: ast.Call) -> bool:
    """Return whether the estimator that `call` constructs accepts categories unseen during `fit`."""
    path = analysis.get_qualified_name(call.func).split(".")
    package, name = path[0], path[-1]
    options = {keyword.arg: analysis.evaluate_constant(keyword.value) for keyword in call.keywords}
    if package == "category_encoders":
        return options.get("handle_unknown", "value") == "value"
    if package == "feature_engine" and name.endswith("Encoder"):
        return name in ("OneHotEncoder", "RareLabelEncoder") or options.get("unseen") == "encode"
    if name == "OneHotEncoder":
        return options.get("handle_unknown") in ("ignore", "infrequent_if_exist", "warn")
    if name == "OrdinalEncoder":
        return isinstance(options.get("unknown_value"), int)
    return name not in ("LabelEncoder", "MissingIndicator") and options.get("extrapolation") != "error"


def _may_look_up_category(node: ast.AST) -> bool:
    is_lookup = (
        isinstance(node, ast.Subscript) and get_identifier(getattr(node.value, "value", None)) == "self"
    )
    return (
        is_lookup
        or get_callee_name(node).endswith("Encoder")
        or is_call(node, "map", "merge", "get_dummies", "index")
    )


def is_transformer(analysis: DefUseAnalysis, step: ast.expr) -> bool:
    try:
        return get_estimator_kind(analysis, step) in _TRANSFORMER_KINDS
    except FixNotApplicableError:
        return False


def has_array_output(analysis: DefUseAnalysis, step: ast.expr) -> bool:
    """Return whether `step` is a scikit-learn transformer that outputs an array or a sparse matrix."""
    constructor = find_constructor_call(analysis, step)
    is_sklearn = analysis.get_qualified_name(constructor.func).startswith("sklearn.") and is_transformer(
        analysis, step
    )
    # The output type of these classes depends on a user function or a nested step.
    may_delegate = get_estimator_class(analysis, step) in ("FunctionTransformer", "Pipeline", "FeatureUnion")
    is_configured = any(
        word in cell.text for cell in analysis.cells.values() for word in _DATAFRAME_OUTPUT_OPTIONS
    )
    return is_sklearn and not may_delegate and not is_configured


def _find_nested_calls(analysis: DefUseAnalysis, constructor: ast.expr) -> list[ast.Call]:
    """Return the calls in the arguments of `constructor`, following variables to their definitions."""
    values = [constructor]
    for value in values:
        resolved = (analysis.resolve_name(child) for child in ast.walk(value) if isinstance(child, ast.Name))
        values += (
            definition
            for definition in resolved
            if not get_identifier(definition) and definition not in values
        )
    return [
        child
        for value in values
        for child in ast.walk(value)
        if isinstance(child, ast.Call) and child is not constructor
    ]


def suggest_step_name(analysis: DefUseAnalysis, step: ast.expr) -> str:
    """Return a conventional variable name for `step`, such as `scaler`, `pca` or `tfidf_vectorizer`."""
    words = re.sub(
        r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])",
        "_",
        get_callee_name(find_constructor_call(analysis, step)),
    )
    return _VARIABLE_NAME_BY_KIND.get(get_estimator_kind(analysis, step), words.lower())
