"""Unit tests of `mllint.syntax`."""
