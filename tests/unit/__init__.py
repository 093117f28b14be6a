"""Unit tests, in packages that mirror those of `mllint`."""
