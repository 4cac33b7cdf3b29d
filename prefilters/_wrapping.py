"""Prefilters that do their work in the environment, before observations are batched."""

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._agent import as_batch
from regret._base.errors import InputError, describe
from regret._base.modules import named_tensors
from regret._base.types import Array
from regret._environments.entries import ChangedEntry, as_written, by_entry, layout_of, selected_key
from regret._environments.traits import Env, Wrap
from regret._spaces.layout import Path, reach


class Wrapping(nn.Identity):
    """A Gymnasium wrapper used as a prefilter."""

    def __init__(self, wrapper: Wrap) -> None:
        super().__init__()
        self.wrapper = wrapper

    def wrap(self, env: Env) -> Env:
        return as_written(env, self.wrapper)


class OnEntry(nn.Module):
    """A prefilter for one entry of the observation, whose shape it may change."""

    def __init__(self, key: str, prefilter: nn.Module) -> None:
        super().__init__()
        if hasattr(prefilter, "wrap"):
            raise InputError(
                f"A prefilter that wraps the environment cannot be given the key {key!r}. It "
                "receives the whole observation, so leave the key out."
            )
        self.key, self.prefilter = key, prefilter

    def forward(self, observations: Tensor) -> Tensor:
        return observations

    def wrap(self, env: Env) -> Env:
        if layout := layout_of(env):
            path = layout.entry(self.key).path
            return by_entry(env, lambda unpacked: self._changed(unpacked, path))
        if selected_key(env) == self.key:
            return self._changed(env, ())
        raise InputError(
            f"A prefilter names the key {self.key!r}, but the observation is one array. Leave the "
            "key out, or keep the entries: no --obs-key, and no shift that reshapes them all."
        )

    def _changed(self, env: Env, path: Path) -> Env:
        example = reach(env.reset(seed=0)[0], path)
        try:
            shape = self._filtered(example).shape
        except Exception as error:
            raise InputError(
                f"A prefilter failed on the entry {self.key}, of shape {np.shape(example)} "
                f"({describe(error)}). It maps a float32 tensor to another, both batch first."
            ) from error
        return ChangedEntry(env, path, self._filtered, spaces.Box(-np.inf, np.inf, shape))

    @torch.no_grad()
    def _filtered(self, entry: Array) -> Array:
        device = next((tensor.device for _, tensor in named_tensors(self)), "cpu")
        return np.asarray(self.prefilter(as_batch([entry], device))[0].cpu(), np.float32)
