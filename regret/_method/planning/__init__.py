"""From the user's options to a checked `Plan`. Nothing is trained."""
