"""Proving that encoder plus head acts as the original does."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._agent import Agent, Decision
from regret._base.errors import InputError
from regret._base.seeding import seeded
from regret._environments.traits import Env
from regret._readers.draws import Choices, Noise
from regret._readers.mismatches import Check
from regret._readers.policy import Policy
from regret._readers.request import Space, head_width
from regret._spaces.actions import actions_of

_OBSERVATIONS = 64
_TOLERANCE = 1e-4
_NEGLIGIBLE = -15  # Log-probabilities below this differ by rounding alone.


def intent(act: Callable[[Tensor], object], inputs: Tensor) -> Tensor:
    """What a function that samples actions is aiming at: its logits, or its greedy action."""
    with seeded(0, "proof"), Noise(), Choices() as choices:
        result = act(inputs.clone())
    action = torch.as_tensor(result[0] if isinstance(result, tuple) else result)
    switched = choices.switches is not None and bool(((action == 0) | (action == 1)).all())
    drawn = switched or (choices.sampled and not action.is_floating_point())
    logits = choices.scores(action, len(inputs)) if drawn else None
    return action if logits is None else logits


def close(found: Tensor, expected: Tensor) -> bool:
    return found.shape == expected.shape and torch.allclose(
        found.float(), expected.float(), rtol=_TOLERANCE, atol=_TOLERANCE
    )


def same_actions(found: Tensor, expected: Tensor, space: Space | None) -> bool:
    """Whether a head's output [B, A] means what the original's logits or actions do."""
    expected = expected.reshape(len(expected), -1)
    if isinstance(space, spaces.Box):
        low, high = (torch.tensor(end).float().flatten() for end in (space.low, space.high))
        return found.shape == expected.shape and close(
            found.clamp(low, high), expected.float().clamp(low, high)
        )
    if not expected.is_floating_point():
        return torch.equal(
            torch.stack([x.argmax(-1) for x in _parts(found, space)], -1), expected.long()
        )
    return found.shape == expected.shape and close(
        *(torch.cat(_parts(x, space), -1).clamp(min=_NEGLIGIBLE) for x in (found, expected))
    )


def _parts(logits: Tensor, space: Space | None) -> list[Tensor]:
    """The log-probabilities of each part of an action."""
    if space is None or isinstance(space, spaces.Discrete):
        return [logits.log_softmax(-1)]
    actions = actions_of(space)
    return list(actions.parameters(Decision(nn.Identity()), logits).split(actions.choices, -1))


@dataclass(frozen=True)
class Proof:
    """Raises InputError unless an agent runs in an environment and acts as its source does."""

    policy: Policy

    def __call__(self, agent: Agent, env: Env) -> None:
        _prove(self.policy, agent, env)
        self.check(agent, env)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # Copies of the agent share the original.

    @property
    def check(self) -> Check:
        """What still holds once the user has the agent, and may train it on."""
        return Check(self.policy.fit)


def _stepwise(agent: Agent, observations: Tensor) -> Tensor:
    """The outputs over one episode."""
    state, steps = agent.recognition.initial_state(1), []
    for observation in observations.split(1):
        features, state = agent.recognition.step(observation, state)
        steps.append(features if agent.decision is None else agent.decision(features))
    return torch.cat(steps)


@torch.no_grad()
def _prove(policy: Policy, agent: Agent, env: Env) -> None:
    with seeded(0, "proof"):
        observations = policy.observations(env, 2 if agent.decision is None else _OBSERVATIONS)
    try:
        act = partial(_stepwise, agent) if agent.recognition.recurrent else agent
        found = intent(act, observations)
        if agent.decision is None or policy.reference is None:
            return
        expected = intent(policy.reference, observations)
    except Exception as error:
        raise policy.cannot_run(observations, error) from error
    space = env.action_space
    if found.shape[1] != head_width(space):
        raise wrong_width(policy.label, found.shape[1], space)
    if not same_actions(found, expected, space):
        raise InputError(
            f"Cut at {agent._origin.get('cut')}, {policy.label} does not give the original's "
            f"actions on {len(observations)} real observations, so its regrets would be another "
            "agent's. Choose another --cut (regret inspect lists them), or build the two halves "
            "yourself with regret.Agent(encoder, head)."
        )


def wrong_width(label: str, width: int, space: Space | None) -> InputError:
    return InputError(
        f"{label} gives {width} numbers for each observation, but the environment acts in {space}. "
        "Check the environment, or say what it returns with --outputs: one number for two "
        "actions is `probabilities` or `logits`, of action 1. If this is an encoder with no head, "
        "use regret recognition."
    )
