"""Whether an environment is the one that a Stable-Baselines3 agent was made for."""

from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from regret._base.errors import InputError
from regret._environments.traits import Env
from regret._readers.formats.sb3.wrappers import Wrapper
from regret._readers.request import Space


@dataclass(frozen=True)
class Expected:
    """A `Fit`."""

    label: str
    seen: Space
    acted: Space | None
    """None where only the encoder is used."""
    is_image: bool
    wrappers: tuple[Wrapper, ...]
    """Those that the environment must bring."""

    def __call__(self, env: Env) -> None:
        self._check_observations(env.observation_space)
        self._check_actions(env.action_space)

    def _check_observations(self, shown: Space) -> None:
        seen, shape = self.seen, self.seen.shape or ()
        if isinstance(seen, spaces.Discrete):
            fits = shown == seen
        else:
            fits = shown.shape == shape or (self.is_image and shown.shape == (*shape[1:], shape[0]))
        if not fits:
            names = ", ".join(each.path for each in self.wrappers)
            raise InputError(
                f"{self.label} was trained to observe {_brief(seen)}, but the environment shows "
                f"{_brief(shown)}. Use the environment and the wrappers that it was trained with"
                f"{': ' if names else ''}{names}. Your own function can build them, named as "
                "file.py:factory."
            )

    def _check_actions(self, acts: Space) -> None:
        acted = self.acted
        if acted is None:
            return
        said = f"{self.label} acts in {acted} but the environment acts in {acts}."
        if type(acts) is not type(acted) or _sizes(acts) != _sizes(acted):
            raise InputError(f"{said} Use the environment that it was trained in.")
        if isinstance(acts, spaces.Box) and isinstance(acted, spaces.Box):
            if not np.allclose([acts.low, acts.high], [acted.low, acted.high], rtol=1e-4):
                raise InputError(
                    f"{said} Its actions would mean something else within those bounds. If it was "
                    "trained behind gymnasium.wrappers.RescaleAction or the like, build the "
                    "environment with that, in a function named as file.py:factory."
                )
        elif np.any(getattr(acted, "start", 0)):
            raise InputError(
                f"{self.label} was trained in {acted}, but Stable-Baselines3 ignores that start "
                "and sends actions from 0. Give the environment an action space that starts at 0."
            )


def _sizes(space: Space) -> object:
    return space.shape, np.ravel(getattr(space, "nvec", getattr(space, "n", 0))).tolist()


def _brief(space: Space) -> str:
    return f"Box{space.shape}" if isinstance(space, spaces.Box) else str(space)
