"""The part of an observation that a shift's `key` names."""

import numpy as np
from gymnasium import spaces

from regret._base.errors import InputError, unknown
from regret._base.types import Array
from regret._environments.entries import layout_of, selected_key, with_space, with_value
from regret._environments.traits import Env
from regret._spaces.layout import Layout, Path, Space, dotted, has_entries, leaves, reach


class Part:
    """The whole observation."""

    def __init__(self, space: Space) -> None:
        self.space = space

    def get(self, observation: object) -> Array:
        return np.asarray(observation)

    def put(self, observation: object, value: Array) -> object:
        """A new observation, with `value` for this part."""
        return value

    def declare(self, space: spaces.Box) -> Space:
        """Say what `put` will be given, and get the space of whole observations."""
        return space


class _Entry(Part):
    """An entry of a Dict or a Tuple."""

    def __init__(self, outer: Space, key: str) -> None:
        paths = {dotted(path): path for path, _ in leaves(outer)}
        if key not in paths:
            raise unknown("observation key", key, paths)
        self._outer, self._path = outer, paths[key]
        super().__init__(reach(outer, self._path))

    def get(self, observation: object) -> Array:
        return np.asarray(reach(observation, self._path))

    def put(self, observation: object, value: Array) -> object:
        return with_value(observation, self._path, value)

    def declare(self, space: spaces.Box) -> Space:
        return with_space(self._outer, self._path, space)


class _Span(Part):
    """An entry within the vector that entries are packed into. A Discrete one is one-hot there."""

    def __init__(self, packed: spaces.Box, layout: Layout, key: str) -> None:
        entry = layout.entry(key)
        self._packed, self._span, self._key = packed, entry.span, key
        own = entry.space if isinstance(entry.space, spaces.Box) else None
        shape = own.shape if own else (-1,)
        low, high = (end[entry.span].reshape(shape) for end in (packed.low, packed.high))
        # Pixels are uint8 again, unless an earlier shift has taken them out of their bounds.
        if own and np.array_equal(low, own.low) and np.array_equal(high, own.high):
            low, high = own.low, own.high
        super().__init__(spaces.Box(low, high, dtype=low.dtype.type))

    def get(self, observation: object) -> Array:
        values = np.asarray(observation)[self._span].reshape(self.space.shape)
        declared = values.astype(self.space.dtype)
        return declared if np.array_equal(declared, values) else values

    def put(self, observation: object, value: Array) -> Array:
        whole = np.array(observation, self._packed.dtype)
        whole[self._span] = value.ravel()
        return whole

    def declare(self, space: spaces.Box) -> Space:
        if space.shape != self.space.shape:
            raise InputError(
                f"The shift would change the shape of the entry {self._key}. Observe that entry "
                f"alone, with --obs-key {self._key}."
            )
        dtype = np.result_type(self._packed.low, space.low)
        low, high = self._packed.low.astype(dtype), self._packed.high.astype(dtype)
        low[self._span], high[self._span] = space.low.ravel(), space.high.ravel()
        self._packed = spaces.Box(low, high, dtype=dtype.type)
        return self._packed


def part_of(env: Env, key: object) -> Part:
    space, chosen = env.observation_space, selected_key(env)
    if key is None or str(key) == chosen:
        return Part(space)
    name = str(key).removeprefix(f"{chosen}.")
    if has_entries(space):
        return _Entry(space, name)
    if isinstance(space, spaces.Box) and (layout := layout_of(env)):
        return _Span(space, layout, name)
    shown = f"only the entry {chosen}" if chosen else f"{space}, which has no entries"
    raise InputError(
        f"The shift is to act on the entry {key} of a Dict or Tuple observation, but the agent "
        f"observes {shown}. Leave out key=, or change --obs-key."
    )


def observed_paths(env: Env) -> list[Path]:
    """Of the entries that the agent observes, packed or not."""
    if layout := layout_of(env):
        return [entry.path for entry in layout.entries]
    return [path for path, _ in leaves(env.observation_space) if path]
