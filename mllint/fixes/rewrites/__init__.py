"""One module for each rewrite, their shared code generators, and the registry that orders them."""
