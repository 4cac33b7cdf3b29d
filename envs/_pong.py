"""One-point Pong with a frame counter and distractions (section 5.2)."""

from collections.abc import Sequence
from dataclasses import replace

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from regret._base.errors import InputError
from regret._base.settings import PPO, Network, Preset, check_choice, check_count
from regret._base.types import Array, Json
from regret._environments.traits import Traits
from regret.envs._pong_distractions import basis_images, distraction
from regret.envs._pong_emulator import ACTIONS, COORDINATES, shared_emulator
from regret.envs._pong_geometry import BAR_ROWS, GEOMETRIES, MAX_STEPS, draw

MAX_NULL_ACTIONS = 21

PAPER = Preset(
    network=Network(encoder="nature", width=512, head=(64, 64)),
    learner=PPO(schedule="kl"),
    steps=3_200_000,
    head_steps=3_200_000,
    episodes=256,
)
LEARNER = PPO(
    envs=32,
    epochs=3,
    minibatches=8,
    shuffle=True,
    learning_rate=7e-4,
    schedule="linear",
    entropy_scale=0.003,
)
STANDARD = Preset(
    network=Network(encoder="small-cnn", width=256, head=(64, 64)),
    learner=LEARNER,
    steps=250_000,
    head_steps=150_000,
    episodes=128,
)
QUICK = replace(
    STANDARD,
    learner=replace(LEARNER, envs=8, minibatches=2),
    steps=2_048,
    head_steps=1_024,
    episodes=8,
)
_PRESETS = {
    "quick": QUICK,
    "standard": STANDARD,
    "paper": replace(PAPER, arguments={"size": "paper"}),
}


class OnePointPong(gym.Env[NDArray[np.uint8], int | np.int64]):
    """Deterministic Pong that ends at the first point (±1), or with 0 once the counter is full.

    Args:
        size: `small` shows two frames in 4×42×42, the panel and the distraction as alternate
            channels. `paper` shows four frames in 4×164×82, the distraction below the panel.
        null_actions: The least and most null actions taken before the counter starts.
        distractions: The numbers of the generators; each episode draws one.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012
    regret_traits = Traits(
        optimal=1.0, worst=-1.0, max_steps=MAX_STEPS, presets=_PRESETS, draw=draw
    )

    def __init__(
        self,
        size: str = "small",
        null_actions: Sequence[int] = (0, 0),
        distractions: Sequence[int] = (0, 1),
        render_mode: str | None = None,
    ) -> None:
        check_choice("size of Pong", size, GEOMETRIES)
        if np.shape(null_actions) != (2,):
            raise InputError(f"null_actions must be a range like [1, 21], not {null_actions!r}.")
        check_count("The least of null_actions", null_actions[0], 0, MAX_NULL_ACTIONS)
        check_count("The most of null_actions", null_actions[1], null_actions[0], MAX_NULL_ACTIONS)
        if np.ndim(distractions) != 1 or not len(distractions):
            raise InputError(f"distractions must be a list like [0, 1], not {distractions!r}.")
        for index in distractions:
            check_count("Each of distractions", index, 0)
        self.geometry, self.render_mode = GEOMETRIES[size], render_mode
        self.null_actions, self.distractions = tuple(null_actions), tuple(map(int, distractions))
        self.observation_space = spaces.Box(0, 255, self.geometry.shape, np.uint8)
        self.action_space = spaces.Discrete(ACTIONS)
        self._run_seed = 0
        self._frames = np.zeros(self.geometry.squares, np.uint8)

    def seed_run(self, run_seed: int) -> None:
        """Choose the generators' weights, from the next reset on."""
        self._run_seed = run_seed

    def reset(
        self, *, seed: int | None = None, options: Json | None = None
    ) -> tuple[NDArray[np.uint8], Json]:
        super().reset(seed=seed)
        index = self.distractions[self.np_random.integers(len(self.distractions))]
        self._basis = basis_images(self._run_seed, index, self.geometry)
        emulator = shared_emulator(self.geometry.field_side)
        self._moment, self._steps = emulator.start, 0
        least, most = self.null_actions
        for _ in range(self.np_random.integers(least, most + 1)):
            self._moment = emulator.step(self._moment.state, 0)
        self._paint_newest()
        self._frames[:-1] = self._frames[-1]
        return self._observation(), {}

    def step(self, action: int | np.int64) -> tuple[NDArray[np.uint8], float, bool, bool, Json]:
        if not 0 <= action < ACTIONS:
            raise InputError(f"Pong's actions are 0 to {ACTIONS - 1}, not {action}.")
        emulator = shared_emulator(self.geometry.field_side)
        self._moment = emulator.step(self._moment.state, int(action))
        self._steps = min(self._steps + 1, MAX_STEPS)
        self._frames[:-1] = self._frames[1:]
        self._paint_newest()
        scored = self._moment.reward != 0
        cut_off = self._steps == MAX_STEPS and not scored
        return self._observation(), self._moment.reward, scored, cut_off, {}

    def render(self) -> Array | None:
        return draw(self._observation()) if self.render_mode == "rgb_array" else None

    def regret_state(self) -> Json:
        return dict(zip(COORDINATES, self._moment.coordinates, strict=True), time=self._steps)

    def _paint_newest(self) -> None:
        panel, beside = self._frames[-1, 0], self._frames[-1, 1]
        panel[:] = self.geometry.empty_panels[self._steps]
        panel[BAR_ROWS:, 1:-1] = shared_emulator(self.geometry.field_side).field(self._moment)
        beside[:] = distraction(self._basis, self._moment.coordinates).reshape(beside.shape)

    def _observation(self) -> NDArray[np.uint8]:
        return self._frames.reshape(self.geometry.shape).copy()
