"""Which actions an environment allows now."""

from collections.abc import Mapping

import gymnasium as gym
import numpy as np

from regret._base.errors import RunError
from regret._base.types import Flags
from regret._environments.traits import Env
from regret._spaces.actions import Actions

MASK_METHOD, MASK_KEY = "action_masks", "action_mask"


class Unmasked(gym.Wrapper[object, object, object, object]):
    """Allows every action, for an agent that was trained without the mask."""

    changes = frozenset[str]()
    memoryless = True

    def action_masks(self) -> None:
        return None


class MaskReader:
    """Reads `action_masks()`, or else `info["action_mask"]`: a flag for each choice of each part.

    The info of Gymnasium's own environments is passed over. Taxi's mask is advice: every action
    is legal there, and its agents and its published returns know no mask.
    """

    def __init__(self, env: Env, actions: Actions, label: str) -> None:
        self._env, self._label, self._choices = env, label, actions.choices
        self._starts = np.cumsum((0, *self._choices[:-1]))
        self.by_method = bool(self._choices) and env.has_wrapper_attr(MASK_METHOD)
        modules = (kind.__module__ for kind in type(env.unwrapped).__mro__)
        advises = any(name.startswith("gymnasium.envs.") for name in modules)
        self.by_info = bool(self._choices) and not advises

    def read(self, info: Mapping[str, object], *, ended: bool = False) -> Flags | None:
        """None where everything is allowed. At an episode's end, nothing need be."""
        if self.by_method:
            given = self._env.get_wrapper_attr(MASK_METHOD)
            given = given() if callable(given) else given
        elif self.by_info and info:
            given = info.get(MASK_KEY)
        else:
            return None
        if given is None:
            return None
        mask = self._checked(given)
        if np.logical_or.reduceat(mask, self._starts).all():
            return mask
        if ended:
            return None
        raise RunError(
            f"The action mask of {self._label} allows no action, though the episode goes on. End "
            "the episode there, or allow one that does nothing."
        )

    def _checked(self, given: object) -> Flags:
        pieces = [given]
        if isinstance(given, list | tuple) and len(given) == len(self._choices):  # One a part.
            pieces = list(given)
        flags = np.concatenate([np.asarray(piece).ravel() for piece in pieces])
        mask = flags.astype(bool)
        if len(flags) != sum(self._choices) or (mask != flags).any():
            shown = np.array2string(flags, threshold=12)
            raise RunError(
                f"The action mask of {self._label} is {shown}, but should be "
                f"{sum(self._choices)} flags: 1 for each allowed choice and 0 for the others. To "
                f"mend it, wrap the environment and define {MASK_METHOD}(); None allows everything."
            )
        return mask
