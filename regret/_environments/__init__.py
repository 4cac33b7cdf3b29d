"""Naming, building and checking environments."""
