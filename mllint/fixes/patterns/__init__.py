"""Recognisers of the code patterns that rewrites apply to."""
