"""Raters, or test kits, that each have their own error rates."""
