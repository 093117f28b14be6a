"""The environment variable that disables all speed shortcuts."""

import os


def is_fast_path_enabled() -> bool:
    return not os.environ.get("MLLINT_NO_SHORTCUTS")
