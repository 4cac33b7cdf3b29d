"""Errors, names, settings, seeds, records and intervals. It knows nothing else of regret."""
