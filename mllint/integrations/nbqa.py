"""Under nbqa, checks the notebook itself and not nbqa's copy of it.

The copy lacks the code in magics and the cell numbers, and its line numbers can differ.
"""

import os
import re


def resolve_notebook_path(path: str) -> str:
    """Return the notebook that `path` is a temporary copy of, or else `path`."""
    copy = re.fullmatch(r"(.+)[a-z0-9_]{8}_nbqa_ipynb\.py", path, re.DOTALL)
    return f"{copy[1]}.ipynb" if copy and os.path.isfile(f"{copy[1]}.ipynb") else path
