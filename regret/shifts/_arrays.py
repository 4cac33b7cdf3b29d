"""What the built-in shifts of observations share."""

from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, DTypeLike

from regret._base.errors import InputError
from regret._base.types import Array, Floats, Json
from regret._environments.entries import selected_key
from regret._environments.shift import ObservationShift, Step
from regret._environments.traits import Env
from regret._spaces.images import is_picture
from regret.shifts._checked import CheckedShift
from regret.shifts._parts import observed_paths, part_of
from regret.shifts._ranges import real_space
from regret.shifts._screen import SCREEN, Screen, above_the_screen, is_rgb
from regret.shifts._trial import random_play, undisturbed

_SPREAD_STEPS, _PICTURE_STEPS = 512, 16


class ArrayShift(CheckedShift, ObservationShift):
    """Changes one array: the observation, the entry of it that `key` names, or the screen."""

    _needs_colour = False
    """If so, it acts on the screen by itself where the wrappers show no RGB."""

    def __init__(self, env: Env, severity: float | None, key: str | int | None) -> None:
        super().__init__(env, severity)
        self.key, self._screen = key, None
        on_screen = (
            key == SCREEN and (SCREEN,) not in observed_paths(env) and selected_key(env) != key
        )
        above = above_the_screen(env)
        if on_screen and above is None:
            raise InputError(
                f"The shift {self._name} is to act on the screen, but found no RGB picture beneath "
                f"the observations {env.observation_space}. Leave out key=screen."
            )
        greyed = not all(is_rgb(layer.observation_space) for layer in above or ())
        if above and (on_screen or (key is None and self._needs_colour and greyed)):
            self._screen = Screen(env, above[0])
        self._part = part_of(self._screen or env, None if on_screen else key)

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        with self._on_the_screen():
            return super().reset(seed=seed, options=options)

    def step(self, action: object) -> Step:
        if self._screen is None:
            return super().step(action)
        with self._on_the_screen():
            return super().step(action)

    def observation(self, observation: object) -> object:
        if not self.changes or self._screen is not None:
            return observation
        return self._part.put(observation, self._shifted(self._part.get(observation)))

    def _on_the_screen(self) -> AbstractContextManager[None]:
        def shifted(screen: Array) -> Array:
            self.clean_observation = np.array(screen)
            return self._shifted(screen) if self.changes else screen

        return self._screen.showing(shifted) if self._screen else nullcontext()

    def _shown(self, observation: object) -> object:
        return observation if self._screen else super()._shown(observation)

    def _shifted(self, clean: Array) -> Array:
        raise NotImplementedError

    def _seen(self, steps: int, *, until_varied: bool = False, **how: int) -> Array:
        """What arrives at this shift in random play, [N, ...]."""
        seen = list[Array]()

        def note(values: Array) -> Array:
            seen.append(np.array(values))
            return values

        with undisturbed(self.env), self._screen.showing(note) if self._screen else nullcontext():
            for shown, *_ in random_play(self.env, steps, **how):
                if self._screen is None:
                    note(self._part.get(shown))
                if until_varied and seen[-1].min() != seen[-1].max():
                    break
        return np.array(seen)

    @cached_property
    def _box(self) -> spaces.Box:
        """The space of what really arrives. Vectors of floats are never rounded or clipped."""
        space: object = self._part.space
        if isinstance(space, spaces.Box):
            if len(space.shape) < 2 and space.low.dtype.kind == "f":
                return space
            return real_space(space, self._seen(_PICTURE_STEPS, until_varied=True))
        nested = isinstance(space, spaces.Dict | spaces.Tuple)
        advice = "Name an entry with key=." if nested else "For Discrete observations, use permute."
        raise InputError(
            f"The shift {self._name} needs Box observations but found {space}. {advice}"
        )

    @property
    def _is_picture(self) -> bool:
        """Grey pixels stay a picture when a wrapper has made floats of them."""
        return any(
            isinstance(s, spaces.Box) and is_picture(s) for s in (self._box, self._part.space)
        )

    def _declare(self, low: ArrayLike, high: ArrayLike, dtype: DTypeLike) -> None:
        """Say what the shifted array lies in."""
        shape = self._box.shape
        with np.errstate(over="ignore"):
            ends = [np.broadcast_to(end, shape).astype(dtype) for end in (low, high)]
        self._declared = spaces.Box(ends[0], ends[1], dtype=ends[0].dtype.type)
        if self._screen is not None and self._declared.dtype != self._box.dtype:
            raise InputError(
                f"The shift {self._name} would turn the screen's {self._box.dtype} into fractions, "
                "which the wrappers above it may round. Leave out key=screen, or use brightness, "
                "contrast or noise of std=1 or more."
            )
        if self.changes and self._screen is None:
            self.observation_space = self._part.declare(self._declared)

    def _cast(self, values: Array, clean: Array) -> Array:
        """In the declared type, and between black and white unless `clean` lay beyond them."""
        space = self._declared
        low, high = min(space.low.flat[0], clean.min()), max(space.high.flat[0], clean.max())
        rounded = values if space.low.dtype.kind == "f" else np.rint(values)
        return np.asarray(rounded.clip(low, high), space.dtype)

    def _in_spreads(self, key: str, value: object, low: float = -np.inf) -> Floats:
        """`value` times each entry's standard deviation in random play, or a whole picture's."""
        multiples = self._numbers(key, value, self._box.shape, low)
        if not multiples.any():
            return multiples
        steps, over = (_PICTURE_STEPS, None) if self._is_picture else (_SPREAD_STEPS, 0)
        seen = self._seen(steps)
        spread: Floats = seen.std(over, np.float64) * (seen.min(over) != seen.max(over))
        if not spread.any():
            raise InputError(
                f"The shift {self._name} is measured against the observations' spread, but they "
                f"did not vary in {steps} random steps. Give its strength in their own units: "
                "noise:std=X or affine:offset=X."
            )
        return multiples * spread


def floating(space: spaces.Box) -> DTypeLike:
    return np.float64 if space.dtype == np.float64 else np.float32
