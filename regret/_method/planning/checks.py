"""Trying an agent on real observations, so that a mistake shows before any training."""

import torch
from gymnasium import spaces
from torch import Tensor

from regret._agent import Agent, Decision, Recognition, as_batch
from regret._base.errors import InputError, describe
from regret._environments.probe import Probe
from regret._spaces.actions import actions_of

_BATCH = 4


@torch.no_grad()
def filtered(recognition: Recognition, probe: Probe, device: str = "cpu") -> Tensor:
    """The probe's observations after the prefilters."""
    try:
        output = recognition.prefilters(as_batch(probe.observations, device))
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"A prefilter failed on a batch of shape {probe.observations.shape} from "
            f"{probe.label} ({describe(error)}). It receives float32 tensors, batch first."
        ) from error
    if not isinstance(output, Tensor) or output.shape[:1] != probe.observations.shape[:1]:
        raise InputError(
            "A prefilter must return a tensor with one entry for each observation of its batch, "
            f"but returned {tuple(output.shape) if isinstance(output, Tensor) else type(output)}."
        )
    return output.float()


@torch.no_grad()
def checked_width(agent: Agent, probe: Probe, device: str) -> int:
    """The number of features of a frozen agent that is fit to run in this environment."""
    recognition, inputs = agent.recognition, filtered(agent.recognition, probe, device)[-_BATCH:]
    before = recognition.digests()
    try:
        features, alone = (recognition.encode_first(part.clone()) for part in (inputs, inputs[:1]))
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The encoder failed on observations of shape {tuple(inputs.shape[1:])} from "
            f"{probe.label} ({describe(error)}). It receives batches of any size, as unscaled "
            "float32 in the environment's own shape; reshape or resize inside the encoder."
        ) from error
    if len(features) != len(inputs) or alone.shape != (1, features.shape[1]) or not alone.numel():
        raise InputError(
            f"The encoder must return one row of features for each observation, but {len(inputs)} "
            f"observations gave {tuple(features.shape)} and one gave {tuple(alone.shape)}."
        )
    if not features.isfinite().all():
        raise InputError(
            f"The encoder returns NaN or infinity in {probe.label}. Check its weights."
        )
    after = recognition.digests()
    if changed := [name for name in before if after.get(name) != before[name]]:
        raise InputError(
            f"The encoder changes {changed[0]} even in evaluation mode, so it cannot be frozen. "
            "Make it update its state only when `self.training`."
        )
    if agent.decision is not None:
        _check_head(agent.decision, features, probe)
    return int(features.shape[1])


def acts_greedily(
    decision: Decision | None, actions: spaces.Space[object], asked: str | None
) -> bool:
    """The one action mode of every term: sampled, unless the head has nothing to sample from."""
    reason = None
    if decision is not None and decision.q_values:
        reason = "Q-values are not logits, so they cannot be sampled"
    elif decision is not None and not (actions_of(actions).choices or decision.has_spread):
        reason = "This head returns the action itself, so there is nothing to sample"
    if reason and asked == "sample":
        raise InputError(f"{reason}. Leave out --actions: greedy is the default for this agent.")
    return bool(reason) or asked == "greedy"


def _check_head(decision: Decision, features: Tensor, probe: Probe) -> None:
    actions = actions_of(probe.action_space)
    try:
        output = decision(features)
    except Exception as error:
        raise InputError(
            f"The head failed on the encoder's {features.shape[1]} features ({describe(error)}). "
            "It receives them as one flat float32 row for each observation."
        ) from error
    if output.shape[1] != actions.outputs:
        raise InputError(
            f"The head returns {output.shape[1]} numbers but {probe.label} acts in "
            f"{actions.space}, which takes {actions.outputs}: {actions.head_returns}. Check that "
            "the agent belongs to it."
        )
    if output.isnan().any():
        raise InputError(f"The head returns NaN in {probe.label}. Check its weights.")
