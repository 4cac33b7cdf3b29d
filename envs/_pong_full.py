"""The whole game of Pong, as Figure 3 sees it (appendix C.1)."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
from ale_py.env import AtariEnv
from gymnasium import spaces
from numpy.typing import NDArray

from regret._base.types import Array, Json
from regret._environments.traits import Traits
from regret.envs import _atari_reload
from regret.envs._pong import LEARNER, PAPER, QUICK, STANDARD
from regret.envs._pong_emulator import COORDINATES, FRAME_SKIP
from regret.envs._pong_geometry import draw, grey_field

_SIDE, _FRAMES = 80, 4
_MAX_EMULATOR_FRAMES = 108_000

_PRESETS = {
    "quick": replace(
        QUICK,
        learner=replace(LEARNER, envs=2, minibatches=2),
        steps=512,
        head_steps=512,
        episodes=2,
    ),
    "standard": replace(
        STANDARD,
        network=PAPER.network,
        learner=replace(LEARNER, envs=16, rollout=128, minibatches=8),
        steps=2_000_000,
        head_steps=1_000_000,
        episodes=16,
    ),
    "paper": replace(PAPER, steps=6_400_000, head_steps=6_400_000),
}


class FullPong(gym.Env[NDArray[np.uint8], int]):
    """`ALE/Pong-v5` to 21 points, showing the last four frames of the field in 80×80 grey.

    Args:
        repeat_action_probability: The chance that an emulator frame repeats the previous action.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012
    regret_traits = Traits(
        optimal=21.0,
        worst=-21.0,
        max_steps=_MAX_EMULATOR_FRAMES // FRAME_SKIP,
        presets=_PRESETS,
        draw=draw,
    )

    def __init__(
        self, repeat_action_probability: float = 0.25, render_mode: str | None = None
    ) -> None:
        self._game = AtariEnv(
            "pong",
            frameskip=FRAME_SKIP,
            repeat_action_probability=repeat_action_probability,
            max_num_frames_per_episode=_MAX_EMULATOR_FRAMES,
        )
        _atari_reload.adapt(self._game)
        self.render_mode = render_mode
        self.observation_space = spaces.Box(0, 255, (_FRAMES, _SIDE, _SIDE), np.uint8)
        self.action_space = self._game.action_space
        self._frames = np.zeros((_FRAMES, _SIDE, _SIDE), np.uint8)

    def reset(
        self, *, seed: int | None = None, options: Json | None = None
    ) -> tuple[NDArray[np.uint8], Json]:
        super().reset(seed=seed)
        self._frames[:] = grey_field(self._game.reset(seed=seed)[0], _SIDE)
        return self._frames.copy(), {}

    def step(self, action: int) -> tuple[NDArray[np.uint8], float, bool, bool, Json]:
        screen, reward, terminated, truncated, info = self._game.step(action)
        self._frames[:-1] = self._frames[1:]
        self._frames[-1] = grey_field(screen, _SIDE)
        return self._frames.copy(), float(reward), terminated, truncated, dict(info)

    def regret_state(self) -> Json:
        ram = self._game.ale.getRAM()
        return {name: ram[address] for name, address in COORDINATES.items()}

    def render(self) -> Array | None:
        return self._game.ale.getScreenRGB() if self.render_mode == "rgb_array" else None
