"""Whether this machine has a device. A cluster's workers may have one that it lacks."""

import torch

from regret._base.errors import InputError, describe


def check_device(device: str | torch.device) -> None:
    if reason := _why_unavailable(device):
        raise InputError(
            f"--device {device} is not available ({reason}). Use cpu, or a device that this build "
            "of torch supports."
        )


def or_cpu(device: str) -> str:
    """Where to try an agent before its jobs are sent off."""
    return "cpu" if _why_unavailable(device) else device


def _why_unavailable(device: str | torch.device) -> str | None:
    try:
        torch.zeros(1, device=device).cpu()
    except Exception as error:
        return describe(error).splitlines()[0]
    return None
