"""Automatic fixes for findings. Import this package only when a fix is requested."""

from mllint.fixes.execution import generate_fixes
from mllint.fixes.file_writer import FixNotSavedError, encode_fixed_file, save_fix
from mllint.fixes.fix import Edit, Fix
from mllint.fixes.verification import fix_finding, fix_source

__all__ = [
    "Edit",
    "Fix",
    "FixNotSavedError",
    "encode_fixed_file",
    "fix_finding",
    "fix_source",
    "generate_fixes",
    "save_fix",
]
