"""Executes a run: checks files in parallel or loads cached results, then links and merges them."""
