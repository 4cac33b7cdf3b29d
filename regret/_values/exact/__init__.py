"""Finite environments: their tables, and values computed from them without sampling."""
