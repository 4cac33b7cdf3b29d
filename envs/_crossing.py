"""The Minigrid task of Figure 3 (appendix C.1)."""

from gymnasium import spaces
from minigrid.envs import CrossingEnv

from regret._environments.traits import Traits
from regret.envs import _minigrid

FEWEST_STEPS = 20.0
"""The shortest route to the goal, averaged exactly over the layouts."""


class Crossing(CrossingEnv):
    """`MiniGrid-SimpleCrossingS11N5-v0` with only the actions left, right and forward."""

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(size=11, num_crossings=5, obstacle_type="wall", render_mode=render_mode)
        self.action_space = spaces.Discrete(3)

    @property
    def regret_traits(self) -> Traits:
        optimal = 1 - 0.9 * FEWEST_STEPS / self.max_steps
        return _minigrid.traits(self, optimal=optimal, worst=0.0)
