"""Static analyses that decide whether a rewrite is sound: def-use, aliasing, row alignment."""
