"""Adapters for the tools that users already run. Each goes through `mllint.api`."""
