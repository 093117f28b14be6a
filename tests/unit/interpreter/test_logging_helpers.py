"""A helper that logs a message is memoised, even if it inspects its caller."""

from tests.unit.interpreter.test_large_projects import interpret_project

HELPER = """import logging, sys
def log_message(message):
    logging.getLogger(sys._getframe(1).f_globals.get("__name__")).error(message)
"""


def test_repeated_calls_share_one_result(tmp_path):
    interpreter = interpret_project(tmp_path, {"main.py": HELPER + 'log_message("x")\n' * 5})
    (function,) = interpreter.entered_functions.values()
    assert len(function.cached_calls) == 1
