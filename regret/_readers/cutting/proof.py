"""Proving that encoder plus head acts as the original does."""

from collections.abc import Callable, Sequence

import torch
from gymnasium import spaces
from torch import Tensor
from torch.overrides import TorchFunctionMode

from regret._agent import Agent
from regret._base.errors import InputError
from regret._base.seeding import seeded
from regret._base.types import Json
from regret._environments.traits import Env
from regret._readers.policy import Policy
from regret._readers.request import Space, head_width

_OBSERVATIONS = 64
_TOLERANCE = 1e-4
_NEGLIGIBLE = -15  # Log-probabilities below this differ by rounding alone.
_STANDARD_NORMAL = (torch.randn, torch.randn_like, Tensor.normal_)


class Noiseless(TorchFunctionMode):
    """Gaussian draws give their mean, and the odds of the last categorical draw are noted."""

    probabilities: Tensor | None = None

    def __torch_function__(
        self,
        func: Callable[..., Tensor],
        types: object,
        args: Sequence[Tensor] = (),
        kwargs: Json | None = None,
    ) -> Tensor:
        result = func(*args, **(kwargs or {}))
        if func in (torch.multinomial, Tensor.multinomial) and args:
            self.probabilities = args[0]
        elif func is torch.normal and args:
            return torch.zeros_like(result) + args[0]
        return result.zero_() if func in _STANDARD_NORMAL else result


def intent(act: Callable[[Tensor], object], inputs: Tensor) -> Tensor:
    """What a function that samples actions is aiming at: its logits, or its greedy action."""
    with seeded(0, "proof"), Noiseless() as draws:
        result = act(inputs.clone())
    action = torch.as_tensor(result[0] if isinstance(result, tuple) else result)
    drawn = draws.probabilities is not None and not action.is_floating_point()
    return draws.probabilities.log() if drawn and draws.probabilities is not None else action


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
        return torch.equal(found.argmax(-1, keepdim=True), expected.long())
    found, expected = (x.log_softmax(-1).clamp(min=_NEGLIGIBLE) for x in (found, expected))
    return close(found, expected)


@torch.no_grad()
def prove(policy: Policy, agent: Agent, env: Env) -> None:
    """Raise InputError unless the agent runs in `env` and, if it has a head, acts as its source."""
    with seeded(0, "proof"):
        observations = policy.observations(env, 2 if agent.decision is None else _OBSERVATIONS)
    try:
        found = intent(agent, observations)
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
        "Check the environment. If this is an encoder with no head, use regret recognition."
    )
