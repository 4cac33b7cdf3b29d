"""The paper's three-state example (section 3.1 and appendix A), as pictures."""

from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from regret._base.settings import PPO, Network, Preset, check_count, check_number
from regret._base.types import Array, Json
from regret._environments.traits import Traits

SIZE = 20
DIGIT = np.s_[8:18, 3:9]
STAMP = np.s_[1:6, 8:19]

_STAMP_DIGITS = 3
_SUCCESSOR = ((0, 1), (0, 2), (1, 0))  # [state][action]
_FONT = (0x7B6F, 0x2C97, 0x73E7, 0x73CF, 0x5BC9, 0x79CF, 0x79EF, 0x7249, 0x7BEF, 0x7BCF)
_STANDARD = Preset(  # An agent has learned the task after half of this.
    network=Network(encoder="small-cnn", width=256),
    learner=PPO(envs=16, epochs=3, minibatches=4, shuffle=True, learning_rate=5e-4),
    steps=20_000,
    head_steps=20_000,
    episodes=64,
)


def glyph(digit: int) -> NDArray[np.bool_]:
    """A digit, 5 pixels high and 3 wide."""
    return (_FONT[digit] >> np.arange(14, -1, -1) & 1).astype(bool).reshape(5, 3)


class ThreeStates(gym.Env[NDArray[np.uint8], int]):
    """Three states in a ring; being in state 2 pays 1. The paper discounts by 0.9.

    The picture shows the state as a red, green or blue digit, and the time in the top corner.

    Args:
        start: The first state.
        grey: Draw the digit in grey.
        noise: The standard deviation of pixel noise on the digit. Without it values are exact.
        max_steps: The episode's length; 0.9 ** 200 is below 1e-9.
    """

    metadata: ClassVar[Json] = {"render_modes": ["rgb_array"], "render_fps": 2}  # type: ignore[misc]

    def __init__(
        self,
        start: int = 0,
        grey: bool = False,
        noise: float = 0.0,
        max_steps: int = 200,
        render_mode: str | None = None,
    ) -> None:
        check_count("start", start, 0, 2)
        check_count("max_steps", max_steps, 1, 10**_STAMP_DIGITS - 1)
        check_number("noise", noise, 0)
        self.start, self.grey, self.noise, self.max_steps = start, grey, noise, max_steps
        self.render_mode = render_mode
        self.observation_space = spaces.Box(0, 255, (SIZE, SIZE, 3), np.uint8)
        self.action_space = spaces.Discrete(2)  # type: ignore[assignment]
        self.regret_traits = Traits(
            finite=not noise, max_steps=max_steps, worst=0.0, presets={"standard": _STANDARD}
        )
        self.state, self.time = start, 0

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Array, Json]:
        super().reset(seed=seed)
        self.state, self.time = self.start, 0
        return self._observe(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, Json]:
        reward = float(self.state == 2)
        self.state, self.time = _SUCCESSOR[self.state][action], self.time + 1
        return self._observe(), reward, False, self.time >= self.max_steps, {}

    def get_state(self) -> tuple[int, int]:
        return self.state, self.time

    def set_state(self, state: tuple[int, int]) -> None:
        self.state, self.time = state

    def regret_state(self) -> Json:
        return {"state": self.state, "time": self.time}

    def render(self) -> Array:
        picture = np.full((SIZE, SIZE, 3), 255, np.uint8)
        ink = 128 if self.grey else 255 * np.eye(3)[self.state]
        picture[DIGIT][glyph(self.state).repeat(2, 0).repeat(2, 1)] = ink
        for place, digit in enumerate(f"{self.time:0{_STAMP_DIGITS}}"):
            picture[STAMP][:, 4 * place : 4 * place + 3][glyph(int(digit))] = 0
        return picture

    def _observe(self) -> NDArray[np.uint8]:
        picture: NDArray[np.uint8] = self.render()
        if self.noise:
            noise = self.np_random.normal(0, self.noise, (*picture[DIGIT].shape[:2], 1))
            picture[DIGIT] = np.clip(picture[DIGIT] + noise, 0, 255)
        return picture
