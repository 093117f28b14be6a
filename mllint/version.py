"""The installed version, looked up only on request because reading package metadata is slow."""

lazy from importlib import metadata


def get_version() -> str:
    return metadata.version("mllint-leakage")
