"""The rules, as queries on the event log. This package depends on neither syntax nor library models."""
