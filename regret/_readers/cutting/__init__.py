"""Cutting a network into an encoder and a head, and proving the cut."""
