"""How closely a student acts as its teacher does, which ranks students without any play."""

import math

import torch
from torch import Tensor

from regret._agent import Decision
from regret._spaces.actions import Actions

_TRUSTS = (0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 0.97, 0.99, 1.0)  # A student's part in a mixture.


def policy_outputs(decision: Decision, actions: Actions, features: Tensor) -> Tensor:
    """[B, A]: the log-probability of each choice, or real actions within their bounds."""
    outputs = actions.parameters(decision, features)
    ends = [torch.as_tensor(end).to(outputs) for end in actions.bounds or ()]
    return outputs.clamp(*ends) if ends else outputs


def agreement(student: Tensor, teacher: Tensor, actions: Actions) -> float:
    """1 − ‖student − teacher‖₁ / ‖best constant − teacher‖₁, between two `policy_outputs`.

    Choices are compared by their probabilities. It is 1 where the two are the same, 0 for a student
    that is no closer than a constant policy, and never under −1.
    """
    if actions.choices:
        student, teacher = student.exp(), teacher.exp()
    distance = float((student - teacher).abs().mean())
    of_constant = float((teacher.median(0).values - teacher).abs().mean())
    return max(1 - distance / max(of_constant, 1e-6), -1) if math.isfinite(distance) else -1.0


def learned_share(student: Tensor, teacher: Tensor, actions: Actions) -> float:
    """How much a student's `policy_outputs` tell of the teacher's: from 0 for nothing, to 1.

    It is 1 − loss(student) / loss(best constant), with KL(teacher ‖ ·) for choices and the absolute
    error for real actions. A student with few examples is too sure of itself, which would hide what
    it has learned. So it is first mixed with that constant, in the proportion that loses least.
    """
    if actions.choices:
        student, teacher = student.exp(), teacher.exp()
    constant = teacher.mean(0) if actions.choices else teacher.median(0).values

    def loss(policy: Tensor) -> float:
        if not actions.choices:
            return float((policy - teacher).abs().mean())
        return float((teacher.xlogy(teacher) - teacher.xlogy(policy.clamp(min=1e-30))).mean())

    of_constant, mixed = loss(constant), [loss(constant.lerp(student, each)) for each in _TRUSTS]
    return 1 - min([of_constant, *filter(math.isfinite, mixed)]) / max(of_constant, 1e-6)
