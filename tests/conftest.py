import signal
from collections.abc import Iterator

import pytest

# A shell starts background jobs with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def configure_test_environment(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Set `MLLINT_RAISE` and a temporary `MLLINT_CACHE_DIR` for this process and its children."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLLINT_RAISE", "1")
        patch.setenv("MLLINT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
