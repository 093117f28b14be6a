"""Unit tests of `mllint.interpreter`."""
