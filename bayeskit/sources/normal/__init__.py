"""The two-level normal family."""
