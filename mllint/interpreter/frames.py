"""The interpreter state that is local to a call, an import, a loop or a comprehension."""

from mllint.domain.execution_context import ExecutionFrame
from mllint.domain.sites import Site
from mllint.interpreter.objects import CallFrame, LexicalScope
from mllint.syntax.blocks import CodeBlock


class InterpreterFrame(ExecutionFrame, kw_only=True):
    """An `ExecutionFrame` with the fields that library models cannot access."""

    scope: LexicalScope
    block: CodeBlock
    statement: Site
    caller: Site | None = None
    call_stack: tuple[CallFrame, ...] = ()
    unroll_step_limit: int | None = None  # the step count at which the outermost loop stops unrolling
