"""Signs, from behaviour, that an agent is not meeting what it met in training."""

from dataclasses import dataclass

import torch
from torch import Tensor

from regret._agent import Agent, Recognition
from regret._base.seeding import seeded
from regret._base.types import Json
from regret._environments.traits import Env
from regret._readers.layers import FixedScaler
from regret._readers.policy import Fit
from regret._readers.request import observe

_OBSERVATIONS = 32
_FAR = 5  # Standard deviations.
_SHARE = 0.25  # A few entries may rightly be far off, such as speeds that random play never has.
_SHORTFALL = 0.3  # Of the recorded return. Environments' versions and action modes differ by less.


@dataclass(frozen=True)
class Check:
    """Refuses an environment that does not fit, and adds any warning to the agent's origin."""

    fit: Fit | None

    def __call__(self, agent: Agent, env: Env) -> None:
        found = [*agent._origin.get("warnings", ()), *mismatches(agent.recognition, self.fit, env)]
        agent._origin = {**agent._origin, "warnings": list(dict.fromkeys(found))}


@torch.no_grad()
def mismatches(recognition: Recognition, fit: Fit | None, env: Env) -> list[str]:
    scalers = [part for part in recognition.scaler.modules() if isinstance(part, FixedScaler)]
    if fit is None and not scalers:
        return []
    env = recognition.wrap(env)
    if fit is not None:
        fit(env)
    if not scalers:
        return []
    with seeded(0, "proof"):
        observations = observe(env, _OBSERVATIONS).to(scalers[0].mean.device)
        far = _always_far(recognition, scalers, observations)
    if far.float().mean() < _SHARE:
        return []
    return [
        f"In {int(far.sum())} of {len(far)} entries, every observation met here lies over "
        f"{_FAR} standard deviations from the mean in the agent's statistics. Check that the "
        "statistics, the environment and its wrappers are those of the training run."
    ]


def _always_far(recognition: Recognition, scalers: list[FixedScaler], seen: Tensor) -> Tensor:
    far: list[Tensor] = []

    def record(scaler: FixedScaler, inputs: tuple[Tensor, ...]) -> None:
        far.append((((inputs[0] - scaler.mean) / scaler.std).abs() > _FAR).all(0).flatten())

    hooks = [scaler.register_forward_pre_hook(record) for scaler in scalers]
    try:
        recognition.scaler(recognition.prefilters(seen))
    finally:
        for hook in hooks:
            hook.remove()
    return torch.cat(far)


def shortfall(origin: Json, mean: float, error: float = 0.0, where: str = "here") -> str | None:
    """Says so if an agent's mean undiscounted return in training is far below its record."""
    if not (recorded := origin.get("recorded_return")):
        return None
    margin = max(2 * recorded["std"], _SHORTFALL * abs(recorded["mean"])) + 2 * error
    if mean >= recorded["mean"] - margin - 1e-6:
        return None
    return (
        f"The agent earns {mean:.4g} {where}, but its checkpoint recorded "
        f"{recorded['mean']:.4g} in training. Check the environment's version, arguments and "
        "wrappers, the observation statistics and --actions."
    )
