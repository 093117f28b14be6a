"""A nested frame does not change the enclosing frame or leak state to subsequent code."""

import pytest
from msgspec.structs import astuple

from mllint.domain.sites import LoopExecution, Site
from mllint.domain.user_annotations import UserAnnotations
from mllint.interpreter.interpreter import Interpreter
from mllint.project.import_resolution import Project


@pytest.fixture
def interpreter():
    return Interpreter(Project(), UserAnnotations())


def test_exception_restores_every_frame_field(interpreter):
    expected = astuple(interpreter.frame)

    def overwrite_fields_and_raise():
        with interpreter.enter_frame():
            for field in interpreter.frame.__struct_fields__:
                setattr(interpreter.frame, field, object())
            raise RecursionError

    with pytest.raises(RecursionError):
        overwrite_fields_and_raise()
    assert astuple(interpreter.frame) == expected


def test_nested_frame_inherits_enclosing_state(interpreter):
    loop = LoopExecution()
    with interpreter.enter_symbolic_loop(loop), interpreter.enter_group_apply():
        assert (interpreter.loops, interpreter.is_in_group_apply) == ((loop,), True)
    assert (interpreter.loops, interpreter.is_in_group_apply) == ((), False)


def test_outermost_fit_takes_precedence(interpreter):
    site = Site(None, None, None, None)
    with interpreter.enter_fit(site, "pipeline", "X"), interpreter.enter_fit(site, "scaler", "X"):
        assert interpreter.enclosing_fit.name == "pipeline"
    assert interpreter.enclosing_fit is None
