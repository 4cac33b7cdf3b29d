"""Stable-Baselines3 and the RL Zoo."""
