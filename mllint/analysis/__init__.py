"""Analyses one program: interprets it, runs the checks and resolves the locations of findings."""
