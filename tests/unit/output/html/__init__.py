"""Unit tests of `mllint.output.html`."""
