"""The ways to look for a better head on a frozen encoder (equation 11)."""
