"""Shifts of observations, actions and dynamics, as ordinary Gymnasium wrappers.

Each takes `severity`, from 0 (no shift) to 1, in place of the arguments that set its strength;
`at(severity)` gives those arguments. Each shift of observations takes `key`, which names one entry
of a Dict or Tuple observation, nested as `a.b`. `key="screen"` names the RGB picture beneath the
environment's own greying, resizing and stacking.

>>> import gymnasium as gym
>>> env = Delay(Noise(gym.make("CartPole-v1"), severity=0.25), steps=2)
"""

from regret.shifts._colours import Color, Grayscale
from regret.shifts._dynamics import Dynamics
from regret.shifts._entries import Affine, Mask, Permute
from regret.shifts._motors import ActionNoise, DeadMotor, Gain
from regret.shifts._noise import Noise
from regret.shifts._pictures import Blur, Brightness, Contrast, Occlusion, Translation
from regret.shifts._rewire import Rewire
from regret.shifts._timing import Delay, Sticky

__all__ = [
    "ActionNoise",
    "Affine",
    "Blur",
    "Brightness",
    "Color",
    "Contrast",
    "DeadMotor",
    "Delay",
    "Dynamics",
    "Gain",
    "Grayscale",
    "Mask",
    "Noise",
    "Occlusion",
    "Permute",
    "Rewire",
    "Sticky",
    "Translation",
]
