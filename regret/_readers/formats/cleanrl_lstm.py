"""CleanRL's recurrent agents, which are cut after their LSTM."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from regret._agent import Decision
from regret._readers.policy import Policy


class Memory(nn.Module):
    """The agent's `get_states` as a recurrent encoder, with h and c stacked as [B, 2, L, H]."""

    def __init__(self, agent: Any) -> None:
        super().__init__()
        self.agent: Any = copy.deepcopy(agent)
        self.agent.actor = self.agent.actor_mean = self.agent.critic = None

    def initial_state(self, batch_size: int) -> Tensor:
        return torch.zeros(batch_size, 2, self.agent.lstm.num_layers, self.agent.lstm.hidden_size)

    def forward(self, observations: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        features, after = self.agent.get_states(observations, *_arguments(state))
        return features, torch.stack(after).movedim(2, 0)


def complete(policy: Policy) -> Policy:
    agent: Any = policy.model
    memory = Memory(agent)
    log_std = getattr(agent, "actor_logstd", None)
    policy.head = Decision(
        agent.actor if log_std is None else agent.actor_mean,
        log_std=None if log_std is None else log_std.flatten(),
    )
    policy.kind, policy.model, policy.opaque = "recurrent module", memory, True
    policy.reference = lambda observations: agent.get_action_and_value(
        policy.prepare(observations), *_arguments(memory.initial_state(len(observations)))
    )
    return policy


def _arguments(state: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
    """CleanRL's `lstm_state` and `done`. The state is reset outside, so no episode is done."""
    return state.movedim(0, 2).contiguous().unbind(), state.new_zeros(len(state))
