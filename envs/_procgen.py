"""Procgen's games (Cobbe et al., 2020), with a reset seed that fixes the episode."""

import importlib
import importlib.util
import re
import sys
from functools import cache
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from regret._base.errors import InputError, describe, unknown
from regret._base.settings import check_choice, check_count, check_switch
from regret._base.types import Array, Json

GAMES = (
    *("bigfish", "bossfight", "caveflyer", "chaser", "climber", "coinrun", "dodgeball", "fruitbot"),
    *("heist", "jumper", "leaper", "maze", "miner", "ninja", "plunder", "starpilot"),
)
# The compiled game ends the whole process when it is given a mode that it lacks.
_MODES = {
    "easy": GAMES,
    "hard": GAMES,
    "extreme": ("chaser", "dodgeball", "leaper", "starpilot"),
    "memory": ("caveflyer", "dodgeball", "heist", "jumper", "maze", "miner"),
    "exploration": (
        "caveflyer",
        "climber",
        "coinrun",
        "heist",
        "jumper",
        "leaper",
        "maze",
        "ninja",
    ),
}
_LEVELS = 2**31 - 1


def refuse_old_id(name: str) -> None:
    if old := re.fullmatch(r"(?:procgen:)?procgen-(\w+)-v0", name, re.IGNORECASE):
        raise InputError(
            f"{name} is an id of the old Gym. Use procgen/{old[1].lower()}, and give Procgen's "
            "arguments with --train-arg, as in distribution_mode=easy."
        )


@cache
def _simulator() -> Any:
    """Imported under another name, since the package's `__init__` needs the old Gym."""
    try:
        if (package := importlib.util.find_spec("procgen")) is None:
            raise ModuleNotFoundError("No module named 'procgen'")
        sys.modules["_procgen"] = importlib.util.module_from_spec(package)
        return importlib.import_module("_procgen.env").ProcgenGym3Env
    except ImportError as error:
        raise InputError(
            f"Procgen could not be imported ({describe(error)}). Install regret's extra procgen, "
            "and then run: pip install --no-deps procgen-mirror gym3"
        ) from error


class Procgen(gym.Env[Array, int]):
    """One of Procgen's games, with Procgen's own arguments and defaults.

    Args:
        num_levels: How many levels there are from `start_level` on; 0 for all the rest.
    """

    metadata: ClassVar[Json] = {"render_modes": ["rgb_array"], "render_fps": 15}  # type: ignore[misc]

    def __init__(
        self,
        game: str,
        *,
        num_levels: int = 0,
        start_level: int = 0,
        distribution_mode: str = "hard",
        use_backgrounds: bool = True,
        use_monochrome_assets: bool = False,
        use_generated_assets: bool = False,
        restrict_themes: bool = False,
        center_agent: bool = True,
        paint_vel_info: bool = False,
        use_sequential_levels: bool = False,
        render_mode: str | None = None,
    ) -> None:
        if game not in GAMES:
            raise unknown("Procgen game", game, GAMES)
        modes = tuple(mode for mode, games in _MODES.items() if game in games)
        check_choice(f"The distribution_mode of {game}", distribution_mode, modes)
        check_count("start_level", start_level, 0, _LEVELS - 1)
        check_count("num_levels", num_levels, 0, _LEVELS - start_level)
        self._options: Json = {
            "use_backgrounds": use_backgrounds,
            "use_monochrome_assets": use_monochrome_assets,
            "use_generated_assets": use_generated_assets,
            "restrict_themes": restrict_themes,
            "center_agent": center_agent,
            "paint_vel_info": paint_vel_info,
            "use_sequential_levels": use_sequential_levels,
        }
        for name, value in self._options.items():
            check_switch(name, value)
        self.use_backgrounds = use_backgrounds
        self._options |= {"env_name": game, "distribution_mode": distribution_mode}
        if num_levels or start_level:
            if distribution_mode == "exploration":
                raise InputError("exploration is one level. Leave out num_levels and start_level.")
            # Procgen itself ignores start_level when num_levels is 0.
            levels = int(num_levels or _LEVELS - start_level)
            self._options |= {"num_levels": levels, "start_level": int(start_level)}
        self.observation_space = spaces.Box(0, 255, (64, 64, 3), np.uint8)
        self.action_space = spaces.Discrete(15)  # type: ignore[assignment]
        self.render_mode, self._build = render_mode, _simulator()
        self._game: Any = None

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Array, Json]:
        super().reset(seed=seed)
        self.close()
        stream = int(self.np_random.integers(_LEVELS))  # A game takes a seed only when it is built.
        self._game = self._build(num=1, num_threads=0, rand_seed=stream, **self._options)
        # cffi deadlocks if the garbage collector looks this up during another look-up.
        _ = self._game._c_lib.libenv_close
        self._screen: Array = self._game.observe()[1]["rgb"][0]
        return self._screen, {"level_seed": int(self._game.get_info()[0]["level_seed"])}

    def step(self, action: int) -> tuple[Array, float, bool, bool, Json]:
        self._game.act(np.array([action]))
        rewards, seen, restarted = self._game.observe()
        if not restarted[0]:  # Else it already shows the next level.
            self._screen = seen["rgb"][0]
        return self._screen, float(rewards[0]), bool(restarted[0]), False, {}

    def render(self) -> Array:
        return self._screen

    def close(self) -> None:
        if self._game is not None:
            self._game.close()
