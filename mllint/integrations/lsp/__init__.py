"""The language server behind `mllint --lsp`."""
