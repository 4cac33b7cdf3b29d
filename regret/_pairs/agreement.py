"""How closely a student acts as its teacher does, which ranks students without any play."""

import math

import torch
from torch import Tensor

from regret._agent import Decision
from regret._spaces.actions import Actions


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


def information_share(student: Tensor, teacher: Tensor) -> float:
    """1 − KL(teacher ‖ student) / KL(teacher ‖ its mean), between log-probabilities of choices.

    It has the ends of `agreement`, and shows sooner that a student of a random teacher is learning.
    """
    policy = teacher.exp()
    divergence = float((policy * (teacher - student)).sum(-1).mean())
    of_mean = float((policy * (teacher - policy.mean(0).clamp(min=1e-30).log())).sum(-1).mean())
    return max(1 - divergence / max(of_mean, 1e-6), -1) if math.isfinite(divergence) else -1.0
