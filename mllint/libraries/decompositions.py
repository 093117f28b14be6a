"""Decompositions of a whole series, in which each output row depends on later rows."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.lineage import UNBOUNDED_OFFSET
from mllint.domain.values import UNKNOWN, HandlerResult, Value
from mllint.semantics.coercion import to_data, to_reference_sequence
from mllint.semantics.registry import register_function
from mllint.semantics.tabular.time_series import apply_row_offsets
from mllint.semantics.unknown_calls import handle_unknown_call


def _create_component(series: AbstractData, call: LibraryCall, is_causal: bool = False) -> AbstractData:
    max_offset = 0 if is_causal else UNBOUNDED_OFFSET
    return apply_row_offsets(series, -UNBOUNDED_OFFSET, max_offset, call, None, needs_forecast=True)


class SeasonalDecomposition(LibraryObject):
    """An `STL` model or a `DecomposeResult`. `component` represents the trend, season and residual."""

    def __init__(self, component: AbstractData) -> None:
        super().__init__()
        self.component = component

    def get_attribute(self, call: LibraryCall) -> HandlerResult:
        return self.component if call.name in ("trend", "seasonal", "resid") else UNKNOWN

    def call_method(self, call: LibraryCall) -> HandlerResult:
        return self if call.name == "fit" else UNKNOWN


@register_function("statsmodels", "seasonal_decompose STL MSTL hpfilter")
def _handle_seasonal_decomposition(call: LibraryCall) -> Value:
    series = to_data(call.get_argument(0, "x", "endog"), call)
    if series is None:
        return UNKNOWN
    is_causal = (
        call.name == "seasonal_decompose"
        and call.get_boolean_argument("two_sided", True, position=4) is not True
    )
    component = _create_component(series, call, is_causal)
    if call.name == "hpfilter":
        return to_reference_sequence(component, component)  # the cycle and the trend
    return SeasonalDecomposition(component)


class ModeDecomposition(LibraryObject):
    """An empirical mode decomposition of PyEMD, which returns its modes along a new first axis."""

    def __init__(self, class_name: str) -> None:
        super().__init__()
        self.class_name = class_name

    def invoke(self, call: LibraryCall) -> HandlerResult:
        series = to_data(call.get_argument(0, "S"), call)
        if series is None:
            return UNKNOWN
        mode = _create_component(series, call.derive_call(self.class_name, call.args))
        return mode.replace(container_kind=ContainerKind.PREDICTION_STACK)

    def call_method(self, call: LibraryCall) -> HandlerResult:
        return self.invoke(call) if call.name == self.class_name.lower() else UNKNOWN


@register_function("PyEMD", "EMD EEMD CEEMDAN")
def _handle_mode_decomposition(call: LibraryCall) -> Value:
    return ModeDecomposition(call.name)


@register_function("numpy scipy", "fft rfft")
def _handle_fourier_transform(call: LibraryCall) -> HandlerResult:
    """Mark the transform of a single column. On a matrix, the default axis is within each row."""
    series = to_data(call.get_argument(0, "a", "x"), call)
    is_series = series and series.columns.single_lineage and series.lineage.identity
    if series and is_series and call.get_argument(2, "axis") is None:
        return _create_component(series, call)
    return handle_unknown_call(call.name, call)
