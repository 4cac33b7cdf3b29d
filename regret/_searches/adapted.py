"""A head kept as it is, with a small map before or after it."""

import torch
from torch import Tensor, nn

from regret._agent import Decision
from regret._agent.by_hand import Affine
from regret._agent.chain import Chain, wholly_by_hand
from regret._base.modules import private_copy
from regret._spaces.actions import Actions


class Adapted(nn.Module):
    sharpness: Tensor

    def __init__(
        self, kept: Decision, actions: Actions, before: nn.Module, after: nn.Module
    ) -> None:
        super().__init__()
        self.before, self.kept, self.after, self.real = before, kept, after, not actions.choices
        self.register_buffer("sharpness", torch.ones(()))

    def forward(self, features: Tensor) -> Tensor:
        output: Tensor = self.after(self.kept(self.before(features)))
        return output if self.real else output * self.sharpness

    def _by_hand(self) -> Chain | None:
        scale = [] if self.real else [Affine(self.sharpness)]
        return wholly_by_hand(self.before, self.kept, self.after, *scale)

    def sample(self, features: Tensor, noise: Tensor) -> Tensor:
        action: Tensor = self.after(self.kept.sample(self.before(features), noise / self.sharpness))
        return action


def adapted(
    kept: Decision | None,
    actions: Actions,
    *,
    before: nn.Module | None = None,
    after: nn.Module | None = None,
) -> Decision:
    """Around a copy of `kept`."""
    assert kept is not None
    before, after = (nn.Identity() if part is None else part for part in (before, after))
    head = Adapted(private_copy(kept), actions, before, after)
    return Decision(head, q_values=kept.q_values).eval()


class Relabelled(nn.Module):
    """Action a gets the score that the old head gave to action `source[a]`."""

    source: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("source", torch.arange(count))

    def forward(self, scores: Tensor) -> Tensor:
        return scores[:, self.source]


class Mixed(nn.Module):
    """Real actions, clipped as in training, times a matrix. Its last row is an offset."""

    matrix: Tensor
    ends: Tensor

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.register_buffer("matrix", torch.eye(actions.outputs + 1, actions.outputs))
        ends = actions.bounds or (-torch.inf, torch.inf)
        self.register_buffer("ends", torch.stack([torch.as_tensor(end).float() for end in ends]))

    def forward(self, actions: Tensor) -> Tensor:
        return actions.clamp(self.ends[0], self.ends[1]) @ self.matrix[:-1] + self.matrix[-1]
