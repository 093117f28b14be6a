"""Tests of the command, the integrations and the fixtures, across all packages."""
