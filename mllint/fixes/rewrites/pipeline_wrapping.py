"""Fixes ML102, ML103 and ML105 before cross-validation, by combining step and model in a pipeline."""

import ast

from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FIT_METHODS,
    RESAMPLE_METHODS,
    FixNotApplicableError,
    collect_names,
    evaluate_literal,
    get_argument,
    get_callee_name,
    get_fit_arguments,
    get_identifier,
    get_keyword,
    get_receiver,
    get_target_and_value,
    is_call,
    is_same_expression,
    require_condition,
    require_instance,
    require_no_starred_arguments,
)
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.estimators import (
    find_constructor_call,
    get_estimator_class,
    get_estimator_kind,
    require_transformer,
    suggest_step_name,
)
from mllint.fixes.patterns.split_calls import (
    CROSS_VALIDATION_FUNCTIONS,
    find_search_constructor,
    get_library_callee_name,
)
from mllint.fixes.rewrites.resampling import require_sampler_call
from mllint.fixes.rewrites.search_parameters import MODEL_STEP_NAME, prefix_parameters, rewrite_search_uses
from mllint.semantics.estimators.specifications import EstimatorKind

# Their `fit_transform` takes a single column, or also returns the scores of `y`.
_PIPELINE_INCOMPATIBLE_CLASSES = (
    "LabelEncoder",
    "LabelBinarizer",
    "CCA",
    "PLSCanonical",
    "PLSRegression",
    "PLSSVD",
)
_PREDICTION_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function", "score")
_ESTIMATOR_SPECIFIC_OPTIONS = ("fit_params", "params", "return_estimator")


def wrap_in_pipeline(builder: EditBuilder) -> str:
    _PipelineRewriter(builder).apply_rewrite()
    return "Put the preprocessing in a pipeline with the model"


class _PipelineRewriter:
    def __init__(self, builder: EditBuilder) -> None:
        self._builder, self._analysis = builder, builder.analysis
        self._is_sampler = is_call(builder.node, *RESAMPLE_METHODS)
        self._statements = [builder.statement]
        self._fit_call = fit = require_instance(builder.node, ast.Call, "the reported node is not a fit call")
        require_condition(
            is_call(fit, *FIT_METHODS, *RESAMPLE_METHODS), "the reported node is not a fit call"
        )
        self._step, self._fit_arguments = get_receiver(fit), get_fit_arguments(fit)
        if self._is_sampler:
            self._result_names = require_sampler_call(builder)[1]
        else:
            self._result_names = [self._find_transformed_name()]
        self._last_statement = self._statements[-1]
        self._input_by_result = dict(zip(self._result_names, self._fit_arguments, strict=False))
        self._package = "imblearn" if self._is_sampler else "sklearn"
        self._obsolete_statements: list[Statement] = []

    def _find_transformed_name(self) -> str:
        """Return the variable assigned from `fit_transform`, or from the `transform` that follows a `fit`."""
        analysis, fit, statement = self._analysis, self._fit_call, self._builder.statement
        require_transformer(analysis, self._step)
        is_user_defined = (
            get_estimator_kind(analysis, self._step) is EstimatorKind.UNKNOWN
        )  # `clone` may fail
        require_condition(
            not is_user_defined
            and get_estimator_class(analysis, self._step) not in _PIPELINE_INCOMPATIBLE_CLASSES,
            "the transformer class is unknown or incompatible with `Pipeline`",
        )
        target, value = get_target_and_value(statement.node)
        require_condition(value is fit, "the fit call is nested in a larger expression")
        if get_callee_name(fit) == "fit":
            uses = analysis.find_uses(statement, get_identifier(target) or get_identifier(self._step))
            transform_statement = require_instance(
                analysis.get_statement(uses[0]) if uses else None,
                Statement,
                "the fitted transformer is never used",
            )
            target, value = get_target_and_value(transform_statement.node)
            require_condition(
                is_call(value, "transform")
                and value.args
                and is_same_expression(value.args[0], self._fit_arguments[0]),
                "the first use of the transformer is not `transform` on the fit input",
            )
            require_condition(
                transform_statement.suite is statement.suite, "`fit` and `transform` are in different blocks"
            )
            analysis.require_unchanged(
                statement.read_names, analysis.get_statements_between(statement, transform_statement)
            )
            self._statements.append(transform_statement)
        return require_instance(target, ast.Name, "the transformed data is not assigned to a variable").id

    def apply_rewrite(self) -> None:
        builder, analysis = self._builder, self._analysis
        uses = [use for name in self._result_names for use in analysis.find_uses(self._last_statement, name)]
        calls = [call for call in dict.fromkeys(map(self._find_cross_validation_call, uses)) if call]
        require_condition(calls, "the transformed data is not an argument of a cross-validation call")
        rewritten_uses = {node for call in calls for node in self._pass_raw_training_data(call)}
        searches = {find_search_constructor(analysis, call): call for call in calls}
        for call in calls:
            search = find_search_constructor(analysis, call)
            if search is None:
                self._wrap_model(
                    require_instance(
                        get_argument(call, 0, "estimator"), ast.expr, "the call has no `estimator` argument"
                    ),
                    needs_step_names=False,
                )
            else:
                require_condition(searches[search] is call, "the parameter search is fitted more than once")
                rewritten_uses |= self._wrap_search(search, call, uses)
        variable = self._get_step_variable()
        step_uses = analysis.find_uses(self._statements[0], variable) if variable else []
        removed_statements = [*self._statements, *self._obsolete_statements]
        needs_fit = any(
            use not in rewritten_uses and analysis.get_statement(use) not in removed_statements
            for use in step_uses
        )
        is_needed = needs_fit or not rewritten_uses.issuperset(uses)
        if is_needed:
            overwritten = set(self._result_names) & set().union(*map(collect_names, self._fit_arguments))
            require_condition(
                not overwritten, "the transformed data overwrites the raw input and has other uses"
            )
        for statement in [*self._obsolete_statements, *([] if is_needed else self._statements)]:
            builder.delete_statement(statement)

    def _get_step_variable(self) -> str:
        """Return the variable that holds the fitted transformer, or an empty string."""
        target = get_target_and_value(self._statements[0].node)[0]
        return get_identifier(self._step) or (
            get_identifier(target) if get_callee_name(self._fit_call) == "fit" else ""
        )

    def _find_cross_validation_call(self, use: ast.Name) -> ast.Call | None:
        parent = self._analysis.parents[use]
        call = self._analysis.parents[parent] if isinstance(parent, ast.keyword) else parent
        is_known = get_library_callee_name(
            self._analysis, call
        ) in CROSS_VALIDATION_FUNCTIONS or find_search_constructor(self._analysis, call)
        return call if is_known and isinstance(call, ast.Call) else None

    def _pass_raw_training_data(self, call: ast.Call) -> list[ast.AST]:
        """Pass the raw data to the cross-validation `call`, and return the replaced argument nodes."""
        analysis = self._analysis
        require_no_starred_arguments(call)
        features_index = 0 if get_callee_name(call) == "fit" else 1
        features, labels = (
            get_argument(call, features_index, "X"),
            get_argument(call, features_index + 1, "y"),
        )
        require_condition(
            len(call.args) <= features_index + 2
            and (features_index or len(call.args) + len(call.keywords) <= 2),
            "the call has data arguments besides `X` and `y`",
        )
        require_condition(
            not any(get_keyword(call, name) for name in _ESTIMATOR_SPECIFIC_OPTIONS),
            "the call has `fit_params`, `params` or `return_estimator`",
        )
        self._require_model_free_scoring(find_search_constructor(analysis, call) or call)
        arguments = [features, labels][: len(self._result_names)]
        require_condition(
            list(map(get_identifier, arguments)) == self._result_names,
            f"the cross-validation inputs are not {self._result_names}",
        )
        if self._is_sampler:
            require_condition(
                not get_keyword(call, "groups") and get_callee_name(call) != "cross_val_predict",
                "`groups` or `cross_val_predict` depends on the resampled row count",
            )
        elif len(self._fit_arguments) > 1:
            require_condition(
                is_same_expression(self._fit_arguments[1], labels),
                "the transformer and the cross-validation use different labels",
            )
        self._require_unchanged_until(analysis.get_statement(call))
        nodes = [node for node in arguments if node]
        self._builder.replace_nodes(
            {node: analysis.get_text(self._input_by_result[get_identifier(node)]) for node in nodes}
        )
        return [*nodes]

    def _require_model_free_scoring(self, call: ast.Call) -> None:
        """Reject a callable `scoring` or `refit`: it would get the pipeline, raw data or prefixed names."""
        analysis = self._analysis
        require_condition(
            len(call.args) <= (2 if "Search" in get_callee_name(call) else 3),
            "`scoring` may be passed positionally",
        )
        for argument in filter(None, (get_argument(call, None, name) for name in ("scoring", "refit"))):
            value = analysis.resolve_name(argument)
            require_condition(
                not any(get_identifier(argument) in item.mutated_names for item in analysis.statements),
                "the value of `scoring` or `refit` is mutated",
            )
            for scorer in value.values if isinstance(value, ast.Dict) else getattr(value, "elts", [value]):
                is_metric = get_library_callee_name(analysis, analysis.resolve_name(scorer)) in (
                    "make_scorer",
                    "get_scorer",
                )
                require_condition(
                    is_metric or isinstance(analysis.resolve_name(scorer), ast.Constant),
                    "a callable `scoring` or `refit` may access the estimator",
                )

    def _require_unchanged_until(self, consumer: Statement) -> None:
        required_names = {*self._result_names, *collect_names(self._fit_call)}
        self._analysis.require_unchanged(
            required_names, self._analysis.get_statements_between(self._last_statement, consumer)
        )

    def _wrap_search(self, search: ast.Call, fit: ast.Call, uses: list[ast.Name]) -> set[ast.AST]:
        analysis = self._analysis
        require_no_starred_arguments(search)
        search_statement = analysis.get_statement(search)
        if search_statement.start_position < self._last_statement.start_position:
            for step in (part for part in ast.walk(self._step) if isinstance(part, ast.Name)):
                require_condition(
                    analysis.find_definition(search_statement, step.id)
                    is analysis.find_definition(self._last_statement, step.id),
                    f"`{step.id}` is defined after the parameter search",
                )
        model = require_instance(
            get_argument(search, 0, "estimator"), ast.expr, "the call has no `estimator` argument"
        )
        was_pipeline = self._wrap_model(model, needs_step_names=True)
        if not was_pipeline:
            prefix_parameters(self._builder, search)
        rewritten_uses: set[ast.AST] = set()
        for call in rewrite_search_uses(
            self._builder,
            search,
            fit,
            rename_parameters=not was_pipeline,
            prediction_methods=_PREDICTION_METHODS,
        ):
            if not self._is_sampler:  # a sampler does nothing when a pipeline predicts
                rewritten_uses |= self._pass_raw_prediction_data(call, uses)
        return rewritten_uses

    def _pass_raw_prediction_data(self, call: ast.Call, uses: list[ast.Name]) -> set[ast.AST]:
        """Pass raw data to the prediction `call`, because the pipeline now preprocesses its input."""
        analysis = self._analysis
        rows = require_instance(
            get_argument(call, 0, "X"), ast.expr, "the prediction call has no `X` argument"
        )
        if rows in uses:
            self._require_unchanged_until(analysis.get_statement(call))
            self._builder.replace_node(rows, analysis.get_text(self._fit_arguments[0]))
            return {rows}
        definition = analysis.resolve_name(rows)
        if (
            not is_call(definition, "transform")
            or get_identifier(get_receiver(definition)) != self._get_step_variable()
            or len(definition.args) != 1
        ):
            raise FixNotApplicableError("the prediction input is not a result of the transformer")
        origin = analysis.get_statement(definition)
        self._require_unchanged_until(origin)
        if definition is rows:
            self._builder.replace_node(rows, analysis.get_text(definition.args[0]))
            return {get_receiver(definition)}
        analysis.require_unchanged(
            origin.bound_names | collect_names(definition.args[0]),
            analysis.get_statements_between(origin, analysis.get_statement(call)),
        )
        consumers = (analysis.parents[use] for use in analysis.find_uses(origin, get_identifier(rows)))
        if all(
            is_call(other, *_PREDICTION_METHODS)
            and is_same_expression(get_receiver(other), get_receiver(call))
            for other in consumers
        ):
            self._obsolete_statements += [origin] if origin not in self._obsolete_statements else []
        else:
            require_condition(
                not origin.bound_names & origin.read_names,
                "the result of `transform` overwrites its raw input",
            )
        self._builder.replace_node(rows, analysis.get_text(definition.args[0]))
        return set()

    def _wrap_model(self, model: ast.expr, *, needs_step_names: bool) -> bool:
        """Prepend the step to `model`. Return True if that is a pipeline, whose step names are kept."""
        builder, analysis = self._builder, self._analysis
        step, consumer = analysis.get_text(self._step), analysis.get_statement(model)
        step_name = suggest_step_name(analysis, self._step)
        package = (
            analysis.get_qualified_name(model.func).partition(".")[0] if isinstance(model, ast.Call) else ""
        )
        # A sampler needs imbalanced-learn's pipeline, which rejects a pipeline as an intermediate step.
        can_prepend = package == self._package or (
            package == "imblearn" and get_estimator_kind(analysis, self._step) is not EstimatorKind.PIPELINE
        )
        constructor_name = get_library_callee_name(analysis, model, [package]) if can_prepend else ""
        if isinstance(model, ast.Call) and model.args and constructor_name == "make_pipeline":
            require_condition(
                not needs_step_names
                or get_callee_name(find_constructor_call(analysis, self._step))
                not in analysis.get_text(model),
                "the pipeline already has a step of the same class",
            )
            builder.prepend_text(model.args[0], f"{step}, ")
            return True
        steps = getattr(model.args[0], "elts", []) if isinstance(model, ast.Call) and model.args else []
        if steps and constructor_name == "Pipeline":
            step_names = [
                evaluate_literal(item.elts[0]) for item in steps if isinstance(item, ast.Tuple) and item.elts
            ]
            step_name = f"{step_name}_{len(steps)}" if step_name in step_names else step_name
            builder.prepend_text(steps[0], f'("{step_name}", {step}), ')
            return True
        if needs_step_names:
            name = builder.ensure_import(f"{self._package}.pipeline", "Pipeline", consumer)
            builder.replace_node(
                model, f'{name}([("{step_name}", {step}), ("{MODEL_STEP_NAME}", {analysis.get_text(model)})])'
            )
        else:
            name = builder.ensure_import(f"{self._package}.pipeline", "make_pipeline", consumer)
            builder.replace_node(model, f"{name}({step}, {analysis.get_text(model)})")
        return False
