"""Observation shifts, as ordinary Gymnasium wrappers."""

from typing import Any

SHIFTS: dict[str, Any] = {}
