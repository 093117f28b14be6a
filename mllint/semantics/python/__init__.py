"""Transfer functions of Python's operators, containers, strings and built-in functions."""
