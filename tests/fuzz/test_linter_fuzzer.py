"""A short seeded run of the linter's fuzzer: no input causes an internal error or a hang."""

import json
from collections.abc import Callable, Iterator
from random import Random

import pytest

from tests.fuzz.linter_fuzzer import (
    INPUT_GENERATORS,
    FuzzInput,
    create_notebook,
    generate_mutated_program,
    generate_program,
    lint_input,
    reduce_input,
    try_parse,
)
from tests.support.sandbox import Sandbox


@pytest.fixture(scope="module")
def sandbox() -> Iterator[Sandbox]:
    with Sandbox() as instance:
        yield instance


@pytest.mark.parametrize("generate_input", INPUT_GENERATORS, ids=lambda function: function.__name__)
def test_no_crash_and_no_hang(sandbox: Sandbox, generate_input: Callable[[Random], FuzzInput]) -> None:
    failures, analysed_count = {}, 0
    for seed in range(60):
        fuzz_input = generate_input(Random(seed))
        outcome = lint_input(sandbox, fuzz_input)
        if outcome.failure:
            failures[outcome.failure] = f"{outcome.details}\n{fuzz_input.content.decode(errors='replace')}"
        analysed_count += any(not rule.startswith("ML0") for _, _, rule in outcome.findings)
    assert not failures, "\n".join(f"{failure}\n{details}" for failure, details in failures.items())
    assert analysed_count, "no input produced a leakage finding"


REGRESSION_INPUTS = {
    "no statement runs": FuzzInput(
        "program.ipynb",
        json.dumps(create_notebook(["# a comment", "model.fit(pd.read_csv("], Random(0))).encode(),
    ),
    "a statistic is scored": FuzzInput(
        "program.py",
        b"""\
class Scorecard:
    def learn(self, X, y):
        self.model.fit(self.encoder.fit_transform(X, y), y)
        return self.model.score(self.encoder.transform(X), y)
X_train, X_test, y_train, y_test = X.mean()
print(Scorecard().learn(X_train, y_train).grade(X_test, y_test))
""",
    ),
}


@pytest.mark.parametrize("fuzz_input", REGRESSION_INPUTS.values(), ids=REGRESSION_INPUTS)
def test_regression_input_does_not_crash(sandbox: Sandbox, fuzz_input: FuzzInput) -> None:
    outcome = lint_input(sandbox, fuzz_input)
    assert not outcome.failure, outcome.details


@pytest.mark.parametrize(
    "generate_input",
    [generate_program, generate_mutated_program],
    ids=lambda function: function.__name__,
)
def test_programs_are_valid_python(generate_input: Callable[[Random], FuzzInput]) -> None:
    for seed in range(60):
        text = generate_input(Random(seed)).content.decode()
        assert try_parse(text), text


def test_reduction_keeps_only_lines_required_for_failure() -> None:
    fuzz_input = FuzzInput("program.py", b"\n".join(b"<%d>" % number for number in range(50)))
    reduced_input = reduce_input(
        fuzz_input, lambda candidate: b"<7>" in candidate.content and b"<31>" in candidate.content
    )
    assert reduced_input.content == b"<7>\n<31>"


def test_sandbox_reports_hang_and_restarts_child() -> None:
    fuzz_input = generate_program(Random(0))
    with Sandbox(seconds=0.001) as sandbox:
        assert lint_input(sandbox, fuzz_input).failure == "hang"
        sandbox.seconds = 5
        assert lint_input(sandbox, FuzzInput("broken.py", b"def (")).findings == (("broken.py", 1, "ML001"),)
