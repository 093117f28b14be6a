"""The adapter for LibCST's parser, its node types, and source positions."""
