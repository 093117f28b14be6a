"""Unit tests of `mllint.libraries`."""
