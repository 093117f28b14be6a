"""Unit tests of `mllint.domain`."""
