"""torch's recurrent layers as recognition policies with memory."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from regret._base.errors import InputError
from regret._base.modules import as_module


class Recurrent(nn.Module):
    """An encoder ρ(z, x) made of a GRU, an LSTM or an RNN, or of one of their cells.

    The features are the last layer's output. The state starts each episode at zero.

    Args:
        core: The recurrent layer, with its trained weights.
        embedding: A module or callable applied to the observations first.

    >>> encoder = Recurrent(nn.GRU(32, 64), embedding=nn.Linear(4, 32))
    """

    def __init__(
        self, core: nn.RNNBase | nn.RNNCellBase, embedding: Callable[..., object] | None = None
    ) -> None:
        super().__init__()
        if not isinstance(core, nn.RNNBase | nn.RNNCellBase):
            raise InputError(
                f"Recurrent takes torch's GRU, LSTM or RNN, or one of their cells, but found "
                f"{type(core).__name__}. Other encoders define initial_state themselves."
            )
        if getattr(core, "bidirectional", False):
            raise InputError("A bidirectional layer needs future observations, which no agent has.")
        self.embedding = nn.Identity() if embedding is None else as_module(embedding)
        self.core = core
        # The state is [B, layers, width], with an LSTM's h and c side by side in the width.
        self._widths = [getattr(core, "proj_size", 0) or core.hidden_size]
        if isinstance(core, nn.LSTM | nn.LSTMCell):
            self._widths.append(core.hidden_size)

    def initial_state(self, batch_size: int) -> Tensor:
        return torch.zeros(batch_size, getattr(self.core, "num_layers", 1), sum(self._widths))

    def forward(self, observations: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The features [B, F] and the next state, for one step."""
        inputs = self.embedding(observations).reshape(len(observations), -1)
        parts = [part.contiguous() for part in state.transpose(0, 1).split(self._widths, -1)]
        if isinstance(self.core, nn.RNNCellBase):
            after = self.core(inputs, _packed([part[0] for part in parts]))
            parts = [part[None] for part in _unpacked(after)]
        else:
            _, after = self.core(inputs.unsqueeze(int(self.core.batch_first)), _packed(parts))
            parts = _unpacked(after)
        return parts[0][-1], torch.cat(parts, -1).transpose(0, 1)


def _packed(parts: list[Tensor]) -> Tensor | tuple[Tensor, ...]:
    return parts[0] if len(parts) == 1 else tuple(parts)


def _unpacked(state: Tensor | tuple[Tensor, ...]) -> list[Tensor]:
    return [state] if isinstance(state, Tensor) else list(state)
