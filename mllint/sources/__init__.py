"""Reads scripts and notebooks as cells of Python text, within the input limits."""
