"""Wrappers between `Dict` or `Tuple` observations and the one array that agents receive."""

from collections.abc import Callable, Sequence

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces, wrappers

from regret._base.errors import InputError, unknown
from regret._base.types import Array
from regret._environments.traits import Env, Wrap, layers, traits_of
from regret._spaces.layout import (
    Batch,
    Layout,
    Path,
    Space,
    dotted,
    has_entries,
    is_text,
    leaves,
    nodes,
    reach,
)

_MASKS = ("action_mask", "action_masks")


class _View(gym.ObservationWrapper[object, object, object]):
    memoryless = True


class Packed(_View):
    """Observe all the numeric entries as one vector."""

    def __init__(self, env: Env, layout: Layout) -> None:
        super().__init__(env)
        self.layout, self.observation_space = layout, layout.box

    def observation(self, observation: object) -> Array:
        return self.layout.pack(observation)


class Unpacked(_View):
    """The reverse, less the text."""

    def __init__(self, env: Env, layout: Layout) -> None:
        super().__init__(env)
        self._layout, self.observation_space = layout, _without_text(layout.space)

    def observation(self, observation: object) -> object:
        batch = self._layout.unpack(torch.from_numpy(np.array([observation])))
        return _first(batch, self.observation_space)


class SelectKey(_View):
    """Observe one entry, which may have entries of its own."""

    def __init__(self, env: Env, path: Path) -> None:
        super().__init__(env)
        self.path, self.observation_space = path, reach(env.observation_space, path)

    def observation(self, observation: object) -> object:
        return reach(observation, self.path)


class SelectKeys(_View):
    """Observe several entries, under their dotted names and in the order given."""

    def __init__(self, env: Env, paths: Sequence[Path]) -> None:
        super().__init__(env)
        self.paths = paths
        parts = [(dotted(path), reach(env.observation_space, path)) for path in paths]
        self.observation_space = spaces.Dict(parts)

    def observation(self, observation: object) -> object:
        return {dotted(path): reach(observation, path) for path in self.paths}


class ChangedEntry(_View):
    """Observe one entry through a function, and the others as they are."""

    def __init__(
        self, env: Env, path: Path, change: Callable[[Array], Array], space: Space
    ) -> None:
        super().__init__(env)
        self._path, self._change = path, change
        self.observation_space = with_space(env.observation_space, path, space)

    def observation(self, observation: object) -> object:
        return with_value(observation, self._path, self._change(reach(observation, self._path)))


class MaskFromEntry(_View):
    """Offers a mask that is an entry as `action_masks()`, whatever becomes of the observation."""

    def __init__(self, env: Env, path: Path) -> None:
        super().__init__(env)
        self._path = path

    def observation(self, observation: object) -> object:
        self._mask = np.array(reach(observation, self._path))
        return observation

    def action_masks(self) -> Array:
        return self._mask


def as_array(env: Env, key: str | None, label: str) -> Env:
    """With `Box` or `Discrete` observations: the entries that `key` names, or else the default."""
    space = env.observation_space
    if not has_entries(space):
        return _packed(env, flat=True)
    masks = [path for path, _ in leaves(space) if path[-1] in _MASKS]
    if masks and not env.has_wrapper_attr("action_masks"):
        env = MaskFromEntry(env, masks[0])
    paths = {dotted(path): path for path, _ in nodes(space) if path}
    if key is None and isinstance(space, spaces.Dict):
        key = traits_of(env).observation_key
    if key is None:
        return _packed(env, flat=isinstance(space, spaces.Tuple))
    if key == "all" and key not in paths:
        if {type(leaf) for _, leaf in leaves(space) if is_text(leaf)} == {spaces.Text}:
            return wrappers.FlattenObservation(env)  # It numbers the letters.
        return _packed(env, flat=True)
    names = [key] if key in paths else [name.strip() for name in key.split(",")]
    for name in names:
        if name not in paths:
            raise unknown(f"observation key of {label},", name, paths)
    if len(names) > 1:
        return _packed(SelectKeys(env, [paths[name] for name in names]), flat=False)
    env = SelectKey(env, paths[key])
    return _packed(env, flat=not isinstance(env.observation_space, spaces.Dict))


def layout_of(env: Env) -> Layout | None:
    """How its observations are packed, unless they are not or a wrapper has reshaped them."""
    for layer in layers(env):
        if layer.observation_space.shape != env.observation_space.shape:
            break
        if isinstance(layer, Packed):
            return layer.layout
    return None


def by_entry(env: Env, wrap: Wrap) -> Env:
    """Apply a wrapper that expects entries to a packed environment, and pack the result."""
    layout = layout_of(env)
    assert layout is not None
    return _packed(wrap(_unpacked(env, layout)), flat=layout.flat)


def as_written(env: Env, wrap: Wrap) -> Env:
    """Apply a user's wrapper, which is written for the dictionary unless they flattened that."""
    layout = layout_of(env)
    return wrap(env) if layout is None or layout.flat else by_entry(env, wrap)


def arranged(env: Env, wanted: Layout) -> Env:
    """Packed for an agent that was made for `wanted`: its entries, matched by name."""
    layout = layout_of(env)
    if layout is not None and layout.outline == wanted.outline:
        return env
    shown = {} if layout is None else {entry.path: entry.space for entry in layout.entries}
    fits = all(
        entry.path in shown
        and shown[entry.path].shape == entry.space.shape
        and spaces.flatdim(shown[entry.path]) == entry.stop - entry.start
        for entry in wanted.entries
    )
    if layout is None or not fits:
        found = f"one array of shape {env.observation_space.shape}" if layout is None else None
        raise InputError(
            f"The agent observes the entries {wanted.outline}, but the environment shows "
            f"{layout.outline if layout else found}. Check its wrappers, or try --obs-key all."
        )
    return Packed(_unpacked(env, layout), wanted)


def selected_key(env: Env) -> str | None:
    """The one entry that is observed, if one was chosen."""
    return next((dotted(each.path) for each in layers(env) if isinstance(each, SelectKey)), None)


def _packed(env: Env, *, flat: bool) -> Env:
    space = env.observation_space
    if isinstance(space, spaces.Box | spaces.Discrete):
        return env
    if has_entries(space):
        return Packed(env, Layout.of(space, flat=flat))
    try:
        return wrappers.FlattenObservation(env)
    except NotImplementedError as error:
        raise InputError(
            f"The observation {space} is not an array of numbers. Convert it with a "
            "gymnasium.ObservationWrapper, or choose another entry with --obs-key KEY."
        ) from error


def _unpacked(env: Env, layout: Layout) -> Env:
    return env.env if isinstance(env, Packed) else Unpacked(env, layout)


def _without_text(space: Space) -> Space:
    """A tuple keeps its text's place, so that its other entries keep their numbers."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(k, _without_text(s)) for k, s in space.items() if not is_text(s)])
    return spaces.Tuple(map(_without_text, space)) if isinstance(space, spaces.Tuple) else space


def _first(batch: "Batch | None", space: Space) -> object:
    if isinstance(batch, dict):
        return {key: _first(part, reach(space, (key,))) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(_first(part, reach(space, (index,))) for index, part in enumerate(batch))
    return "" if batch is None else batch.numpy().astype(space.dtype)[0]


def with_space(space: Space, path: Path, new: Space) -> Space:
    if not path:
        return new
    inner = with_space(reach(space, path[:1]), path[1:], new)
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(k, inner if k == path[0] else part) for k, part in space.items()])
    assert isinstance(space, spaces.Tuple)
    return spaces.Tuple(inner if i == path[0] else part for i, part in enumerate(space))


def with_value(observation: object, path: Path, new: Array) -> object:
    if not path:
        return new
    inner = with_value(reach(observation, path[:1]), path[1:], new)
    if isinstance(observation, tuple | list):
        return tuple(inner if i == path[0] else part for i, part in enumerate(observation))
    assert isinstance(observation, dict)
    return {**observation, path[0]: inner}
