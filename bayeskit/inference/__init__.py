"""Samplers, and the result tree that they all return."""
