"""The hand-built agents of the paper's worked examples. They read the three-state pictures."""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from regret import Agent
from regret.envs import ThreeStates

BEST_ACTIONS = (1, 1, 0)
DIGIT, STAMP = np.s_[8:18, 3:9], np.s_[1:6, 8:19]
"""Where the picture shows the state, at twice the size, and the time."""


class Recogniser(nn.Module, ABC):
    """ρ(z | x) over the three states, as a one-hot vector. Listing its outcomes keeps it exact."""

    @abstractmethod
    def chances(self, pictures: Tensor) -> Tensor:
        """[B, 3]"""

    def outcomes(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        return torch.eye(3, device=pictures.device), self.chances(pictures)

    def forward(self, pictures: Tensor) -> Tensor:
        outputs, chances = self.outcomes(pictures)
        return outputs[torch.multinomial(chances, 1)[:, 0]]


class Shape(Recogniser):
    """Reads the digit, but with probability δ guesses instead."""

    def __init__(self, delta: float) -> None:
        super().__init__()
        self.delta = delta

    def chances(self, pictures: Tensor) -> Tensor:
        digit = _read(pictures[:, *DIGIT][:, ::2, ::2])[:, :3]
        return (1 - self.delta) * digit + self.delta / 3


class Colour(Recogniser):
    """Looks for red, green or blue, and guesses if there is none."""

    def chances(self, pictures: Tensor) -> Tensor:
        found = ((pictures == 255) & (pictures.sum(-1, keepdim=True) == 255)).flatten(1, 2).any(1)
        return torch.where(found.any(-1, keepdim=True), found.double(), 1 / 3)


class Timestamp(Recogniser):
    """Reports the state that the best policy is in at this time in training: 0, 1, 2, 1, 2, ..."""

    def chances(self, pictures: Tensor) -> Tensor:
        time = pictures.new_zeros(len(pictures), dtype=torch.long)
        for digit in pictures[:, *STAMP].split(4, dim=2):
            time = 10 * time + _read(digit[:, :, :3]).argmax(-1)
        return nn.functional.one_hot(torch.where(time == 0, 0, 2 - time % 2), 3).double()


def agent(recogniser: Recogniser, delta: float = 0.0) -> Agent:
    """With the head that is best in training, which acts at random with probability δ."""
    chances = (1 - delta) * torch.eye(2)[list(BEST_ACTIONS)] + delta / 2
    logits = chances.log().clamp(min=-50)
    head = nn.utils.skip_init(nn.Linear, 3, 2, bias=False)
    head.weight = nn.Parameter(logits.T.contiguous())
    return Agent(recogniser, head)


def _read(patches: Tensor) -> Tensor:
    """The digit in each patch [B, 5, 3, RGB], as a one-hot vector [B, 10]."""
    inked = (patches < 255).any(-1)
    return (inked[:, None] == _font().to(patches.device)).flatten(2).all(-1).double()


@cache
def _font() -> Tensor:
    """The ink of each digit [10, 5, 3], as the clock shows it."""
    env, glyphs = ThreeStates(), []
    for time in range(10):
        env.set_state((0, time))
        glyphs.append((env.render()[STAMP][:, -3:] < 255).any(-1))
    return torch.as_tensor(np.stack(glyphs))
