"""Unit tests of `mllint.sources`."""
