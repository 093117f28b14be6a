"""Transfer functions that no single library owns, and the registry that libraries fill."""
