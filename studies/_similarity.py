"""How far apart an encoder puts the twelve (colour, door) mazes (section 5.1)."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import torch
from minigrid.wrappers import ImgObsWrapper
from numpy.typing import NDArray
from torch import Tensor

from regret import Agent
from regret.envs import KeyDoor

COLOURS = ("red", "green", "blue", "grey")
DOORS = ("north", "center", "south")
MAZES = list(product(COLOURS, DOORS))

LEFT, RIGHT, FORWARD, PICK_UP, OPEN = range(5)
SOLUTIONS = {
    "north": (FORWARD, PICK_UP, FORWARD, RIGHT, OPEN, FORWARD, FORWARD, RIGHT, FORWARD, FORWARD),
    "center": (FORWARD, PICK_UP, RIGHT, OPEN, FORWARD, FORWARD, RIGHT, FORWARD),
    "south": (FORWARD, PICK_UP, RIGHT, RIGHT, FORWARD, LEFT, OPEN, FORWARD, FORWARD),
}
"""A shortest route through each door."""

Matrix = NDArray[np.float64]
Distances = Callable[[Agent], Matrix]


def while_solving(agent: Agent) -> Matrix:
    """The paper's text: from each view on one maze's route to the nearest on the other's."""
    routes = [_features(agent, maze, SOLUTIONS[maze[1]][:-1]) for maze in MAZES]
    nearest = np.array([[_gaps(a, b).amin(1).mean() for b in routes] for a in routes], np.float64)
    return np.asarray((nearest + nearest.T) / 2)


def at_the_start(agent: Agent) -> Matrix:
    """The released code: the first view, and the view after one right turn."""
    views = [_features(agent, maze, [RIGHT]) for maze in MAZES]
    return np.array([[_gaps(a, b).diagonal().mean() for b in views] for a in views], np.float64)


def matrices(agents: Sequence[Agent], distances: Distances) -> dict[str, Matrix]:
    """All mazes, by colour and by door: means over seeds, as shares of the largest entry."""
    every = np.mean([distances(agent) for agent in agents], axis=0)
    every /= every.max() or 1.0
    blocks = every.reshape(len(COLOURS), len(DOORS), len(COLOURS), len(DOORS))
    return {"all": every, "colour": blocks.mean((1, 3)), "door": blocks.mean((0, 2))}


def views(agent: Agent, maze: tuple[str, str], actions: Sequence[int]) -> Tensor:
    """What the agent is shown at the start and after each action."""
    with agent.recognition.wrap(ImgObsWrapper(KeyDoor([maze]))) as env:
        seen = [env.reset(seed=0)[0], *(env.step(action)[0] for action in actions)]
    return torch.as_tensor(np.array(seen), dtype=torch.float32)


@torch.no_grad()
def _features(agent: Agent, maze: tuple[str, str], actions: Sequence[int]) -> Tensor:
    return agent.recognition.forward(views(agent, maze, actions))


def _gaps(first: Tensor, second: Tensor) -> Tensor:
    return (first[:, None] - second[None]).square().sum(-1).sqrt()
