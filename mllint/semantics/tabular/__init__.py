"""Library-independent transfer functions for tables and arrays."""
