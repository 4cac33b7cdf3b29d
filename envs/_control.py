"""DeepMind Control tasks, from states or from pixels."""

import copy
import ctypes.util
import logging
import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from types import ModuleType
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from regret._base.errors import InputError, describe, import_extra, unknown
from regret._base.settings import check_count, check_switch
from regret._base.types import Array, Json
from regret._environments.traits import Env, Traits
from regret.envs._control_presets import presets
from regret.envs._control_shortcuts import advance_of
from regret.envs._control_sketch import Sketch

PREFIX, PIXELS = "dmc/", "-pixels"
CONTROL_STEPS = 1000
"""The length of an episode, before any action repeat."""

_UNBOUNDED = 1e10  # MuJoCo's stand-in for no limit.
_NO_RENDERER = "off"
_INSTALL_OSMESA = (
    "Rendering DeepMind Control needs OSMesa. On Debian or Ubuntu, run: sudo apt-get install "
    "libosmesa6. With a GPU or a display, set MUJOCO_GL=egl or MUJOCO_GL=glfw instead."
)


def find(name: str) -> Callable[..., Env] | None:
    """The factory for `dmc/DOMAIN-TASK` or `dmc/DOMAIN-TASK-pixels`; None for other names."""
    if not name.lower().startswith(PREFIX):
        return None
    short = name.lower().removeprefix(PREFIX)
    domain, _, task = short.removesuffix(PIXELS).partition("-")
    return partial(Control, *_known(domain, task), pixels=short.endswith(PIXELS))


def _known(domain: str, task: str) -> tuple[str, str]:
    """The suite's own spelling."""
    tasks: dict[str, tuple[str, str]] = {
        f"{PREFIX}{pair[0]}-{pair[1]}".lower(): pair for pair in _suite().ALL_TASKS
    }
    if (name := f"{PREFIX}{domain}-{task}".lower()) not in tasks:
        raise unknown("environment", name, tasks, f"Add {PIXELS} to observe pictures.")
    return tasks[name]


@cache
def _suite() -> ModuleType:
    # dm_control picks its renderer once, on import; on Linux its own choice needs a display.
    if sys.platform == "linux" and "MUJOCO_GL" not in os.environ:
        os.environ["MUJOCO_GL"] = "osmesa" if ctypes.util.find_library("OSMesa") else _NO_RENDERER
    # Its rendering threads can deadlock the garbage collector, and print tracebacks on exit.
    os.environ.setdefault("DISABLE_RENDER_THREAD_OFFLOADING", "1")
    with _quiet():
        return import_extra("dm_control.suite", "dmc", "DeepMind Control")


@lru_cache(maxsize=2)
def _compiled(domain: str, task: str) -> Any:
    """Only ever copied, which is many times faster than compiling the model again."""
    with _quiet():
        # Some tasks draw their model as they load, which must not differ between processes.
        return _suite().load(domain, task, task_kwargs={"random": 0})


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide MuJoCo's notes on the suite's own models, and stop absl configuring the root logger."""
    handler, level = logging.NullHandler(), logging.root.manager.disable
    logging.root.addHandler(handler)
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(level)
        logging.root.removeHandler(handler)


class Control(gym.Env[Array, Array]):
    """A task of the DeepMind Control suite. The reset seed fixes the episode.

    Args:
        pixels: Observe the last `frames` pictures, [frames, size, size, 3] of uint8, and not the
            task's flattened state.
        action_repeat: The control steps that each action lasts; their rewards add up. By default
            1 from states and 8 from pixels.
        sketch: Draw no shadows or reflections, and coarser shapes. On a CPU that is many times
            faster, but an agent that was trained on full pictures may not know these.
    """

    metadata: ClassVar[Json] = {"render_modes": ["rgb_array"], "render_fps": 25}  # type: ignore[misc]

    def __init__(
        self,
        domain: str,
        task: str,
        *,
        pixels: bool = False,
        action_repeat: int | None = None,
        size: int = 84,
        frames: int = 3,
        camera: int = 0,
        sketch: bool = False,
        render_mode: str | None = None,
    ) -> None:
        self.action_repeat = (8 if pixels else 1) if action_repeat is None else action_repeat
        check_count("action_repeat", self.action_repeat, 1, CONTROL_STEPS)
        check_count("size", size, 1, 480)
        check_count("frames", frames)
        check_switch("sketch", sketch)
        domain, task = _known(domain, task)
        self._env = copy.deepcopy(_compiled(domain, task))
        check_count("camera", camera, -1, self._env.physics.model.ncam - 1)
        self.pixels, self.size, self.camera, self.render_mode = pixels, size, camera, render_mode
        self._frames: deque[NDArray[np.uint8]] = deque(maxlen=frames)
        self._control_steps, self._closed = 0, False
        self._names, self.sketch = (domain, task), sketch
        self._bind()

        bounds = self._env.action_spec()
        low, high = (
            np.where(abs(end) < _UNBOUNDED, end, np.copysign(np.inf, end)).astype(np.float32)
            for end in (bounds.minimum, bounds.maximum)
        )
        self.action_space = spaces.Box(low, high, bounds.shape)
        if pixels:
            self.observation_space = spaces.Box(0, 255, (frames, size, size, 3), np.uint8)
        else:
            width = sum(math.prod(spec.shape) for spec in self._env.observation_spec().values())
            self.observation_space = spaces.Box(-np.inf, np.inf, (width,))
        self.regret_traits = Traits(
            worst=None if domain == "lqr" else 0.0,  # Its quadratic cost has no floor.
            max_steps=math.ceil(CONTROL_STEPS / self.action_repeat),
            presets=presets(pixels=pixels),
            draw=_newest_frame if pixels else None,
        )

    @property
    def physics(self) -> Any:
        """The suite's simulator."""
        return self._env.physics

    def _bind(self) -> None:
        self._advance = advance_of(self._env)
        self._sketch: Sketch | None = None

    def __getstate__(self) -> dict[str, object]:
        """The shortcuts hold this copy's arrays."""
        return vars(self) | {"_advance": None, "_sketch": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._bind()

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Array, Json]:
        super().reset(seed=seed)
        self._env.task.random.seed(self.np_random.integers(2**32))
        self._control_steps = 0
        self._frames.clear()
        self._env.reset()
        return self._observe(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, Json]:
        # The suite's own step would also build an observation for every repeat.
        task, physics, reward = self._env.task, self._env.physics, 0.0
        with physics.check_invalid_state():
            for _ in range(self.action_repeat):
                self._advance(action)
                reward += float(task.get_reward(physics))
                self._control_steps += 1
                terminated = task.get_termination(physics) is not None
                if ended := terminated or self._control_steps >= CONTROL_STEPS:
                    break
        return self._observe(), reward, terminated, ended and not terminated, {}

    def render(self) -> Array:
        if os.environ.get("MUJOCO_GL") == _NO_RENDERER:
            raise InputError(_INSTALL_OSMESA)
        try:
            return self._picture()
        except Exception as error:
            raise InputError(f"Could not render ({describe(error)}). {_INSTALL_OSMESA}") from error

    def close(self) -> None:
        if not self._closed:
            self._env.physics.free()
        self._closed = True

    def _picture(self) -> Array:
        physics = self._env.physics
        if not self.sketch:
            return np.array(physics.render(self.size, self.size, self.camera), order="C")
        if self._sketch is None:
            self._sketch = Sketch(physics, _compiled(*self._names).physics, self.size, self.camera)
        return self._sketch()

    def _observe(self) -> Array:
        if not self.pixels:
            parts = self._env.task.get_observation(self._env.physics).values()
            return np.concatenate([np.ravel(part) for part in parts], dtype=np.float32)
        copies = 1 if self._frames else self._frames.maxlen or 1
        self._frames.extend([self.render()] * copies)
        return np.stack(self._frames)


def _newest_frame(observation: Array) -> Array | None:
    is_stack = observation.ndim == 4 and observation.shape[-1] == 3
    return observation[-1].clip(0, 255).astype(np.uint8) if is_stack else None
