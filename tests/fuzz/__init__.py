"""The fuzzers of the linter and the fixer, and their short seeded runs."""
