"""Unit tests of `mllint.project`."""
