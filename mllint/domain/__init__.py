"""The abstract domain: rows, columns, order, values and events, independent of syntax and libraries."""
