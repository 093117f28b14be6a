"""Tests of `--fix` and `--diff`."""
