"""Unit tests of `mllint.output`."""
