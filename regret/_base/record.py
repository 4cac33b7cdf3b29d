"""Anything that is stored: plain facts and named tensors, never a pickle."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch import Tensor, nn

Tensors = dict[str, Tensor]


@dataclass
class Record:
    facts: dict[str, Any] = field(default_factory=dict)
    """JSON values."""
    tensors: Tensors = field(default_factory=dict)

    def to_record(self) -> "Record":
        return self

    @classmethod
    def from_record(cls, record: "Record") -> Self:
        return cls(record.facts, record.tensors)

    def put(self, name: str, tensors: Mapping[str, Tensor]) -> None:
        """Keep copies of a group of tensors."""
        for key, tensor in tensors.items():
            self.tensors[f"{name}/{key}"] = tensor.detach().to("cpu", copy=True).contiguous()

    def group(self, name: str) -> Tensors:
        prefix = f"{name}/"
        return {k.removeprefix(prefix): v for k, v in self.tensors.items() if k.startswith(prefix)}

    def put_optimizer(self, name: str, optimizer: torch.optim.Optimizer) -> None:
        for index, state in optimizer.state_dict()["state"].items():
            self.put(f"{name}/{index}", state)
        self.facts[f"{name}/rates"] = [float(group["lr"]) for group in optimizer.param_groups]

    def restore_optimizer(self, name: str, optimizer: torch.optim.Optimizer) -> None:
        saved = optimizer.state_dict()
        for key, tensor in self.group(name).items():
            index, entry = key.split("/")
            saved["state"].setdefault(int(index), {})[entry] = tensor.clone()
        for group, rate in zip(saved["param_groups"], self.facts[f"{name}/rates"], strict=True):
            group["lr"] = rate
        optimizer.load_state_dict(saved)


def weights_of(module: nn.Module) -> Tensors:
    """A copy of the parameters and buffers."""
    return {key: tensor.detach().clone() for key, tensor in module.state_dict().items()}
