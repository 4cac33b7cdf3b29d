"""The last step of a new head: taking out the exploration that training left in it."""

import math

import torch
from torch import nn

from regret._agent import Decision
from regret._base.record import weights_of
from regret._values.evaluator import Evaluator

_SHARPNESS = (1, 3, 1000)


@torch.no_grad()
def sharpen(decision: Decision, evaluator: Evaluator, value: float | None = None) -> None:
    """Make a new head less random, as far as that helps on the validation episodes.

    Training leaves some exploration in a head, and what that costs is no fault of the encoder.
    But where states look alike the best head may be a random one, so nothing is assumed.

    Args:
        value: Its validation value as it is, if that is known.
    """
    head = decision.head
    if evaluator.evaluation.task.greedy or not (
        isinstance(head, nn.Sequential) or _has_a_dial(head)
    ):
        return
    trained, values = weights_of(decision), {} if value is None else {1: value}

    def set_to(factor: int) -> None:
        decision.load_state_dict(trained)
        if decision.log_std is not None:
            decision.log_std.sub_(math.log(factor))
        elif _has_a_dial(head):
            head.get_buffer("sharpness").mul_(factor)
        else:
            for weight in [*head.children()][-1].parameters():
                weight.mul_(factor)

    for factor in _SHARPNESS[len(values) :]:
        set_to(factor)
        values[factor] = evaluator.returns(decision, "validate").mean()
    set_to(max(reversed(_SHARPNESS), key=values.__getitem__))  # A tie goes to the sharper.


def _has_a_dial(head: nn.Module) -> bool:
    return "sharpness" in dict(head.named_buffers(recurse=False))
