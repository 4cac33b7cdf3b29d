"""CleanRL's recurrent agents, PPO's and PQN's, which are cut after their LSTM."""

import copy
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from regret._agent import Decision
from regret._base.errors import InputError
from regret._readers.cutting.proof import intent
from regret._readers.policy import Policy

_HEADS = ("actor_mean", "actor", "q_func")


class Memory(nn.Module):
    """The agent's `get_states` as a recurrent encoder, with h and c stacked as [B, 2, L, H]."""

    def __init__(self, agent: nn.Module) -> None:
        super().__init__()
        self.agent: Any = copy.deepcopy(agent)
        for name in (*_HEADS, "critic"):
            setattr(self.agent, name, None)

    def initial_state(self, batch_size: int) -> Tensor:
        return torch.zeros(batch_size, 2, self.agent.lstm.num_layers, self.agent.lstm.hidden_size)

    def forward(self, observations: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        features, after = self.agent.get_states(observations, *_arguments(state))
        return features, torch.stack(after).movedim(2, 0)


def follows(model: nn.Module) -> bool:
    return hasattr(model, "get_states") and isinstance(getattr(model, "lstm", None), nn.LSTM)


def complete(policy: Policy) -> Policy:
    agent = policy.model
    name = next((name for name in _HEADS if hasattr(agent, name)), None)
    if name is None:
        raise InputError(
            f"{policy.label} has an LSTM but no head named {' or '.join(_HEADS)}. Build the two "
            "halves yourself, with regret.Agent(regret.Recurrent(lstm, embedding), head)."
        )
    log_std = getattr(agent, "actor_logstd", None)
    policy.head = Decision(
        agent.get_submodule(name),
        log_std=None if log_std is None else log_std.flatten(),
        q_values=name == "q_func",
    )
    memory = Memory(agent)
    policy.kind, policy.model, policy.opaque = "recurrent module", memory, True
    act = getattr(agent, "get_action_and_value", agent)

    def one_episode(observations: Tensor) -> Tensor:
        states = [_arguments(memory.initial_state(1))[0]]

        def step(observation: Tensor) -> object:
            output, *_, state = act(observation, states[-1], torch.zeros(1))
            states.append(state)
            return output

        steps = map(partial(intent, step), policy.prepare(observations).split(1))
        return torch.cat(list(steps))

    policy.reference = one_episode
    return policy


def _arguments(state: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
    """CleanRL's `lstm_state` and `done`. The state is reset outside, so no episode is done."""
    return state.movedim(0, 2).contiguous().unbind(), state.new_zeros(len(state))
