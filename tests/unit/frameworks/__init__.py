"""Unit tests of `mllint.runner`."""
