"""The Minigrid task of Figure 3 (appendix C.1)."""

from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from minigrid.core.constants import DIR_TO_VEC
from minigrid.envs.crossing import CrossingEnv

from regret._base.settings import PPO, Network, Preset
from regret._environments.traits import Traits
from regret.envs import _minigrid
from regret.envs._crossing_view import Floor

_HEADINGS = [vector.tolist() for vector in DIR_TO_VEC]  # Plain numbers add faster.
_FEWEST_STEPS = 21.707074830
"""The shortest route to the goal, averaged over all 37,128 layouts by their chances."""

_PAPER = Preset(
    network=Network(encoder="grid"),
    learner=PPO(),
    steps=6_400_000,
    head_steps=6_400_000,
    episodes=1024,
)
_STANDARD = replace(
    _PAPER,
    learner=PPO(
        envs=128,
        rollout=32,
        epochs=3,
        minibatches=4,
        shuffle=True,
        learning_rate=2e-3,
        schedule="linear",
    ),
    steps=800_000,
    head_steps=400_000,
    episodes=256,
)
_PRESETS = {
    "quick": replace(_STANDARD, steps=8_192, head_steps=8_192, episodes=8),
    "standard": _STANDARD,
    "paper": _PAPER,
}


class Crossing(CrossingEnv):
    """`MiniGrid-SimpleCrossingS11N5-v0`: the 7×7×3 view alone, and left, right and forward.

    Its optimum is that of an agent that knows the layout, which one that must look cannot beat.
    """

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(size=11, num_crossings=5, obstacle_type="wall", render_mode=render_mode)
        self.observation_space = spaces.Box(0, 255, (7, 7, 3), np.uint8)
        self.action_space = spaces.Discrete(3)

    @property
    def regret_traits(self) -> Traits:
        optimal = 1 - 0.9 * _FEWEST_STEPS / self.max_steps
        return _minigrid.traits(self, optimal=optimal, worst=0.0, presets=_PRESETS)

    @property
    def front_pos(self) -> tuple[int, int]:
        (x, y), (dx, dy) = self.agent_pos, _HEADINGS[self.agent_dir]
        return x + dx, y + dy

    def gen_obs(self) -> Any:
        x, y = self.agent_pos
        return self._floor.view(x, y, self.agent_dir)

    def _gen_grid(self, width: int, height: int) -> None:
        super()._gen_grid(width, height)  # type: ignore[no-untyped-call]
        x, y = self.agent_pos
        self.agent_pos, self._floor = (int(x), int(y)), Floor(self.grid)
