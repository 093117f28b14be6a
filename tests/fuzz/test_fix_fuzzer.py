"""A short seeded run of the fixer's fuzzer, and the fixer's invariants on the fixtures."""

from collections import Counter

from tests.fuzz.fix_fuzzer import fix_and_verify, run_seed
from tests.fuzz.linter_fuzzer import FuzzInput
from tests.support.fixture_markers import list_cases


def test_fixed_programs_still_run_and_no_longer_leak() -> None:
    counts = sum((run_seed(f"test-{number}") for number in range(80)), Counter[str]())
    assert counts["run"] >= 10


def test_fixes_of_fixtures_preserve_invariants() -> None:
    files = (case for case in list_cases() if case.is_file() and not case.name.startswith("ok_"))
    assert sum(fix_and_verify(FuzzInput(file.name, file.read_bytes())) is not None for file in files) >= 50
