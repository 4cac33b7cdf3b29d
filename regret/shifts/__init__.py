"""Observation shifts, as ordinary Gymnasium wrappers.

Each keeps the observation's shape, and leaves rewards and transitions alone.

>>> import gymnasium as gym
>>> env = Affine(gym.make("CartPole-v1"), scale=-1)
"""

from regret.shifts._colours import Color, Grayscale
from regret.shifts._entries import Affine, Mask, Permute
from regret.shifts._noise import Noise

__all__ = ["Affine", "Color", "Grayscale", "Mask", "Noise", "Permute"]
